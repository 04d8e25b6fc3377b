#include "io/recording.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "io/file_recording.hpp"
#include "io/pipe/pipe.hpp"

namespace framepipe {

std::unique_ptr<Recording> inspect_recording(const std::string& path, const InputOptions& options) {
  if (is_stream(path)) return open_stream(path, options);
  return std::make_unique<FileRecording>(path, options);
}

std::unique_ptr<Recording> open_recording(const std::string& path, const InputOptions& options) {
  std::unique_ptr<Recording> recording = inspect_recording(path, options);
  std::vector<std::string> problems;
  for (const claims::Dispute& dispute : recording->facts().claims.disputes()) problems.push_back(dispute.text());
  if (!problems.empty()) throw RunError(fmt::format("{}: {}", path, fmt::join(problems, " Also, ")));
  return recording;
}

}  // namespace framepipe
