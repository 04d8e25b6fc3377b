#include "pipeline/batch/input.hpp"

namespace framepipe {

Lookup lookup_in(const std::string& input, Fingerprint& used) {
  return [input, &used](const Reference& reference) {
    const std::string& path = reference.file.empty() ? input : reference.file;
    StoredValue value = read_value(path, reference.location);
    for (const std::string& file : value.files) used.add_file(file, stamp_of(file));
    return value;
  };
}

Input::Input(const Config& config, const std::string& path) : stamp(stamp_of(path)) {
  files.add_file(path, stamp);
  resolved = config.resolve_input(lookup_in(path, files));
  recording = open_input(path, resolved.options);
  for (const std::string& other : recording->facts().other_files) files.add_file(other, stamp_of(other));
}

}  // namespace framepipe
