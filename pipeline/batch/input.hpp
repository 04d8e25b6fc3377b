// One input, opened as a config says.
#pragma once

#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/config/config.hpp"

namespace framepipe {

/// Reads a config's references from `input`, or from the files that they name, which it adds to `used`.
Lookup lookup_in(const std::string& input, Fingerprint& used);

struct Input {
  Input(const Config& config, const std::string& path);

  FileStamp stamp;    ///< From before the file was opened.
  Fingerprint files;  ///< Of every file that the samples and their description come from.
  ResolvedInput resolved;
  std::unique_ptr<InputSource> recording;
};

}  // namespace framepipe
