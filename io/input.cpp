#include "io/input.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "io/file_recording.hpp"
#include "io/pipe/pipe.hpp"

namespace framepipe {

std::unique_ptr<InputSource> inspect_input(const std::string& path, const InputOptions& options) {
  if (is_stream(path)) return open_stream(path, options);
  return std::make_unique<FileRecording>(path, options);
}

std::unique_ptr<InputSource> open_input(const std::string& path, const InputOptions& options) {
  std::unique_ptr<InputSource> recording = inspect_input(path, options);
  std::vector<std::string> problems;
  for (const claims::Dispute& dispute : recording->facts().claims.disputes()) problems.push_back(dispute.text());
  if (!problems.empty()) throw RunError(fmt::format("{}: {}", path, fmt::join(problems, " Also, ")));
  return recording;
}

bool is_container(const std::string& path) { return stamp_of(path).regular; }

std::vector<std::string> input_suffixes() {
  return {".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".nwb", ".mat", ".uff"};
}

}  // namespace framepipe
