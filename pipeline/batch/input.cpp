#include "pipeline/batch/input.hpp"

#include "io/hdf5/trail.hpp"

namespace framepipe {

Lookup lookup_in(const std::string& input, Fingerprint& used) {
  return [input, &used](const Reference& reference) {
    const std::string& path = reference.file.empty() ? input : reference.file;
    if (path == "-") throw UsageError("a pipe has no datasets or attributes; add 'file:', or give the value itself");
    const hdf5::Trail trail;  // The value may lie behind a link to yet another file.
    StoredValue value = read_value(path, reference.location);
    for (const auto& [file, state] : trail.files()) used.add_file(file, stamp_of(file));
    return value;
  };
}

Input::Input(const Config& config, const std::string& path) : stamp(stamp_of(path)) {
  files.add_file(path, stamp);
  resolved = config.resolve_input(lookup_in(path, files));
  recording = open_recording(path, resolved.options);
  for (const std::string& other : recording->facts().other_files) files.add_file(other, stamp_of(other));
}

}  // namespace framepipe
