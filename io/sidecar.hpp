// NAME.SUFFIX.json, which describes an .npy or a .bin that framepipe wrote, with the keys of `info --json`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/claims/description.hpp"
#include "io/watched_files.hpp"

namespace framepipe {

struct Sidecar {
  std::string path;
  Type type;  ///< Little-endian.
  Dims shape;
  Index file_bytes = 0;  ///< Of the file that it describes.
  std::string fingerprint;
  bool has_probe_file = false;  ///< Whether framepipe wrote one beside it.
  /// Makes all claims on an array of that shape. The caller settles them.
  std::function<void(claims::Description&)> describe;
};

/// It lies beside the file itself, if `samples` is a link.
std::string sidecar_path(const std::string& samples);

/// That of the file `samples`, now watched. Nothing if there is none, or the JSON of that name is not framepipe's.
/// Throws RunError if it is damaged.
std::optional<Sidecar> read_sidecar(const std::string& samples, WatchedFiles& files);

/// Likewise from its text.
std::optional<Sidecar> parse_sidecar(std::string_view text, const std::string& path);

/// `format` is as `info` shows it.
std::string format_sidecar(const char* format, const Signal& signal, const Encoding& encoding, Index file_bytes,
                           const std::string& fingerprint, bool has_probe_file);

}  // namespace framepipe
