#include "pipeline/batch/input.hpp"

namespace framepipe {

Lookup lookup_in(const std::string& input, Fingerprint& used) {
  return [input, &used](const Reference& reference) {
    const std::string& path = reference.file.empty() ? input : reference.file;
    if (path == "-") throw UsageError("a pipe has no datasets or attributes; add 'file:', or give the value itself");
    used.add_file(path, stamp_of(path));
    return read_value(path, reference.location);
  };
}

Input::Input(const Config& config, const std::string& path) : stamp(stamp_of(path)) {
  files.add_file(path, stamp);
  resolved = config.resolve_input(lookup_in(path, files));
  recording = open_recording(path, resolved.options);
  for (const std::string& other : recording->facts().other_files) files.add_file(other, stamp_of(other));
}

}  // namespace framepipe
