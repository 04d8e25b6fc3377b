#include "app/report.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "app/engine_flags.hpp"
#include "app/json.hpp"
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
  constexpr std::array statuses{"written", "current", "planned", "empty", "failed", "failed"};
  Json entry = Json()
                   .set("input", distinct_utf8(outcome.input))
                   .set("output", outcome.output.empty() ? Json() : Json(distinct_utf8(outcome.output)));
  return entry.set("status", statuses.at(static_cast<std::size_t>(outcome.status)));
}

Json run_entry(const RunRecord& run) {
  Json steps = Json::list();
  for (const StepTime& time : run.result.times) steps.push(Json().set("step", time.step).set("seconds", time.seconds));
  Json entry;
  entry.set("input", distinct_utf8(run.input)).set("seconds", run.seconds).set("steps", steps);
  entry.set("missing_values", run.result.missing_values).set("clipped_values", run.result.clipped_values);
  entry.set("warnings", run.result.warnings);
  Json errors = Json::list();
  for (const StageError& error : run.errors)
    errors.push(Json().set("stage", error.stage).set("relative_error", error.relative_error));
  return run.errors.empty() ? entry : entry.set("verify", errors);
}

Json report(const BatchResult& result, const Shard& shard, double seconds) {
  Json outputs = Json::list();
  Json failures = Json::list();
  for (const Outcome& outcome : result.outcomes) {
    outputs.push(output_entry(outcome));
    if (outcome.failed()) failures.push(Json().set("input", distinct_utf8(outcome.input)).set("error", outcome.detail));
  }
  Json gaps = Json::list();
  for (const Gap& gap : result.gaps) {
    gaps.push(Json()
                  .set("before", distinct_utf8(gap.before))
                  .set("after", distinct_utf8(gap.after))
                  .set("seconds", gap.seconds)
                  .set("description", gap.description));
  }
  Json runs = Json::list();
  Index missing = 0;
  Index clipped = 0;
  for (const RunRecord& run : result.runs) {
    runs.push(run_entry(run));
    missing += run.result.missing_values;
    clipped += run.result.clipped_values;
  }
  Json all;
  all.set("framepipe", version()).set("backend", result.backend ? Json(backend_name(*result.backend)) : Json());
  all.set("shard", fmt::format("{}/{}", shard.index, shard.count)).set("seconds", seconds);
  all.set("interrupted", result.interrupted).set("missing_values", missing).set("clipped_values", clipped);
  return all.set("failures", failures).set("gaps", gaps).set("outputs", outputs).set("runs", runs);
}

/// The outputs stand for the linked files and streams behind the inputs.
std::vector<std::string> files_of(const BatchResult& result) {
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

void write_report(const std::string& path, const BatchResult& result, const Shard& shard, double seconds) {
  const std::string text = report(result, shard, seconds).text();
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
