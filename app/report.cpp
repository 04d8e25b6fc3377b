#include "app/report.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "app/engine_flags.hpp"
#include "app/json_text.hpp"
#include "app/wording.hpp"
#include "base/text.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"
#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

Json output_entry(const Outcome& outcome) {
  constexpr std::array statuses{"written", "current", "planned", "empty", "failed"};
  return {{"input", distinct_utf8(outcome.input)},
          {"output", outcome.output.empty() ? Json() : Json(distinct_utf8(outcome.output))},
          {"status", statuses.at(static_cast<std::size_t>(outcome.status))}};
}

Json run_entry(const RunSummary& run) {
  Json steps = Json::array();
  for (const StepTime& time : run.times) steps.push_back({{"step", time.step}, {"seconds", time.seconds}});
  Json entry{{"input", distinct_utf8(run.input)},
             {"seconds", run.seconds},
             {"steps", steps},
             {"missing_values", run.missing_values},
             {"clipped_values", run.clipped_values},
             {"warnings", run.warnings}};
  for (const StageError& error : run.errors) {
    entry["verify"].push_back({{"stage", error.stage}, {"relative_error", error.relative_error}});
  }
  return entry;
}

Json report(const Report& result, const Shard& shard, double seconds) {
  Json outputs = Json::array();
  Json failures = Json::array();
  for (const Outcome& outcome : result.outcomes) {
    outputs.push_back(output_entry(outcome));
    if (outcome.error)
      failures.push_back({{"input", distinct_utf8(outcome.input)}, {"error", failure_text(*outcome.error)}});
  }
  Json gaps = Json::array();
  for (const Gap& gap : result.gaps) {
    gaps.push_back({{"before", distinct_utf8(gap.before)},
                    {"after", distinct_utf8(gap.after)},
                    {"seconds", or_null(gap.seconds)},
                    {"description", gap.description}});
  }
  Json runs = Json::array();
  Index missing = 0;
  Index clipped = 0;
  for (const RunSummary& run : result.runs) {
    runs.push_back(run_entry(run));
    missing += run.missing_values;
    clipped += run.clipped_values;
  }
  return {{"framepipe", version()},
          {"backend", result.backend ? Json(backend_name(*result.backend)) : Json()},
          {"shard", fmt::format("{}/{}", shard.index, shard.count)},
          {"seconds", seconds},
          {"interrupted", result.interrupted},
          {"missing_values", missing},
          {"clipped_values", clipped},
          {"failures", failures},
          {"gaps", gaps},
          {"outputs", outputs},
          {"runs", runs}};
}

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
  const std::string text = json_text(report(result, shard, seconds));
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
