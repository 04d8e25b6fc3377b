#include "app/report.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"
#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/describe/report.hpp"

namespace framepipe {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// The outputs stand for the linked files and streams behind the inputs.
std::vector<std::string> files_of(const Report& result) {
  std::vector<std::string> files;
  for (const Outcome& outcome : result.outcomes) {
    files.push_back(outcome.input);
    if (!is_standard_stream(outcome.output)) files.push_back(outcome.output);
  }
  return files;
}

/// Such as a named pipe, or /dev/stdout wherever that leads.
bool is_device(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_other(path, absent) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

void write_to_device(const std::string& path, const std::string& text) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fputs(text.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0) fail_to_write(path, errno);
}

}  // namespace

void check_report_path(const std::string& path) {
  make_folder(path.substr(0, path.rfind('/') + 1));
  if (stamp_of(path).bytes == 0 || path.ends_with(".json")) return;
  const File file(std::fopen(path.c_str(), "rb"));
  if (file && std::fgetc(file.get()) == '{') return;
  throw UsageError(fmt::format("--report would replace {}, which is no report; give a name that ends in .json", path));
}

bool holds_report(const std::string& path) {
  if (stamp_of(path).bytes == 0) return false;
  std::string head(32, '\0');
  std::ifstream(path).read(head.data(), std::ssize(head));
  return head.starts_with('{') && head.find("\"framepipe\"") != std::string::npos;
}

void write_report(const std::string& path, const Report& result, const Shard& shard, double seconds) {
  const std::string text = json_text(report_json(result, shard, seconds));
  try {
    if (is_device(path)) return write_to_device(path, text);
    PendingFile pending(path, files_of(result));
    pending.file().write_at(0, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
    pending.publish(true, false);
  } catch (const RunError& error) {
    throw RunError(fmt::format("cannot write the report, but the outputs are not affected: {}", error.what()));
  }
}

}  // namespace framepipe
