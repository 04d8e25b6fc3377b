// The Neuropixels probes in the settings.xml that Open Ephys saves above its recordings.
#pragma once

#include <string>

#include "io/claims/description.hpp"
#include "io/watched_files.hpp"

namespace framepipe {

/// Claims the positions, shanks and delays of a stream's channels, which `found.signal.vector_ids` names, if the
/// settings tell for certain which they are. `structure` is the path of the recording's structure.oebin.
void describe_openephys_probe(const std::string& structure, const std::string& stream, double rate, WatchedFiles& files,
                              claims::Description& found);

}  // namespace framepipe
