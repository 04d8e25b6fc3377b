// Creates any output through its writer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/input.hpp"
#include "io/stream.hpp"

namespace framepipe {

/// `automatic` is `source` where the output replaces its input file, else `plain`.
enum class OutputLayout : std::uint8_t { plain, source, automatic, prodml };
enum class Compression : std::uint8_t { none, gzip, zstd };

struct OutputOptions {
  std::string path;    ///< "-" is standard output.
  std::string format;  ///< That of a writer. Empty: the path's suffix decides.
  OutputLayout layout = OutputLayout::automatic;
  Encoding encoding;
  bool scale_given = false;  ///< Whether the user chose `encoding.scale`.
  Compression compression = Compression::none;
  bool overwrite = false;
  bool sync = true;         ///< Flush to disk before the rename.
  std::string fingerprint;  ///< Stored with the output, so that `--resume` can tell whether it is current.
  /// The files that the values come from, the output's own input first. It gives no access that they deny.
  std::vector<std::string> inputs;
  std::vector<std::string> tables;  ///< The names of those that the stages make.
};

struct Writer;
using Writers = std::vector<const Writer*>;

/// In the order in which they are asked.
const Writers& all_writers();

/// Refuses what cannot be written (an existing file, no room, a shape that the layout cannot hold) and writes nothing.
/// `signal` describes the result; `input` is the recording that `layout: source` copies, and may otherwise be null.
/// Gives warnings for the user.
std::vector<std::string> check_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                      const Writers& writers = all_writers());

/// For one run with the result `signal`. Null where no value can be lost, or the user accepts that by giving a scale
/// for a new file.
std::shared_ptr<RoundingGauge> rounding_gauge(const OutputOptions& options, const Signal& signal);

Access output_access(const OutputOptions& options);

/// For outputs that are given only a folder: ".h5" unless `format` names another.
const char* output_suffix(const std::string& format);

/// Whether the suffix is that of an output which is a folder.
bool names_folder_output(const std::string& path);

/// The output's path, and that of any file which appears with it.
std::vector<std::string> files_of_output(const OutputOptions& options);

/// Checks likewise, then starts a temporary file beside the output.
std::unique_ptr<Sink> create_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                    const Writers& writers = all_writers());

/// The fingerprint of an output that framepipe wrote (it may be empty); nothing for any other file.
std::optional<std::string> read_fingerprint(const std::string& path);

/// Whether the output at `path` has the plain layout, which needs no options to be read.
bool has_plain_layout(const std::string& path);

/// Removes all of an output that has a fingerprint. Without `allowed` it refuses, as for any output that exists.
void remove_output(const std::string& path, bool allowed, bool dry_run);

/// Removes the temporary files that a killed run left for this one output.
void remove_leftovers(const std::string& path);

}  // namespace framepipe
