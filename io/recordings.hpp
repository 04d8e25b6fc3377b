// Which paths are recordings, and which of them are the same one.
#pragma once

#include <cstdint>
#include <string>

namespace framepipe {

/// The path that stands for all those which open the same recording, such as the samples for their header.
std::string main_file(const std::string& path);

/// What its samples take on disk: the size of the main file, or of all files in a folder.
std::int64_t recording_bytes(const std::string& path);

/// Whether a folder of inputs gives this entry. `raw` is whether `input.raw` is set.
bool is_taken_from_folder(const std::string& path, bool raw);

/// What it gives, for a message: ".h5 .hdf5".
std::string taken_from_folders(bool raw);

}  // namespace framepipe
