#include "app/batch_command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "app/plot/fonts.hpp"
#include "app/plot/picture.hpp"
#include "app/progress.hpp"
#include "app/report.hpp"
#include "base/text.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/shard.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

/// 0; 1 if an input failed; 2 if the config fits none of them.
int exit_status(const Report& report) {
  if (report.interrupted) return 1;
  const auto failed = [](const Outcome& outcome) { return outcome.error.has_value(); };
  if (std::ranges::none_of(report.outcomes, failed)) return 0;
  return fits_no_input(report) ? 2 : 1;
}

double seconds_in(const std::string& idle) {
  const Quantity time = parse_quantity(idle);
  if (!time.imaginary && (time.unit.empty() || time.unit == "s")) return time.value;
  throw UsageError(fmt::format("--idle takes seconds, or a time such as '10 min', not '{}'", printable(idle)));
}

}  // namespace

void BatchCommand::declare(Flags& flags) {
  declare_arguments(flags, files_);
  flags.push_back(set_flag(overrides_));
  flags.push_back(
      {"--overwrite", &options_.overwrite, "", "Replaces existing outputs. The output may then be the input itself."});
  flags.push_back({"--resume", &options_.resume, "",
                   "Skips outputs whose config and inputs are unchanged, and remakes framepipe's other ones."});
  flags.push_back({"--watch", &options_.watch, "", "Resumes, and goes on as files arrive, until a signal or --idle."});
  flags.push_back({"--idle", &idle_, "SECONDS", "Ends --watch once no file has come for this long."});
  flags.push_back({"--dry-run", &options_.dry_run, "", "Checks everything, prints the plan and writes nothing."});
  flags.push_back(
      {"--verify", &options_.verify, "",
       "Also computes each stage in float64 on the CPU, prints the relative errors, and fails above 1e-3."});
  engine_.declare(flags);
  flags.push_back({"--scratch", &options_.scratch, "DIR",
                   "Where data is spilled when it does not fit. Default: beside the output."});
  flags.push_back({"--shard", &shard_, "I/N", "Takes share I, from 0, of N. auto reads both from MPI or Slurm."});
  flags.push_back({"--report", &report_, "FILE", "Writes times, counts, gaps and failures as JSON."});
  flags.push_back({"-q,--quiet", &quiet_, "", "Prints only warnings and errors."});
}

/// Under MPI or Slurm all shards have the same command line, yet each needs a report of its own.
std::string BatchCommand::report_path() const {
  if (report_.empty() || shard_ != "auto" || options_.shard.count == 1) return report_;
  const std::size_t end = report_.size() - (report_.ends_with(".json") ? 5 : 0);
  return report_.substr(0, end) + "." + std::to_string(options_.shard.index) + report_.substr(end);
}

int BatchCommand::run() {
  if (!shard_.empty()) options_.shard = parse_shard(shard_);
  if (!idle_.empty()) options_.idle = seconds_in(idle_);
  options_.report = report_path();
  const std::string report = options_.dry_run ? "" : options_.report;
  if (!holds_report(report)) return run_and_report(report);
  // However this run ends, even by a kill, it leaves no report of an earlier one.
  write_report(report, {.interrupted = true}, options_.shard, 0);
  try {
    return run_and_report(report);
  } catch (const std::exception& error) {
    write_report(report, {.outcomes = {{.status = Outcome::Status::failed, .error = as_error(error)}}}, options_.shard,
                 0);
    throw;
  }
}

int BatchCommand::run_and_report(const std::string& report) {
  options_.backend = engine_.backend();
  options_.device = engine_.device();
  options_.memory = engine_.memory();
  options_.fusion = engine_.fusion();
  options_.threads = engine_.threads();
  const Pipeline pipeline = make_pipeline(overrides_, files_);
  if (pipeline.plots()) plot::add_pictures(options_);
  if (!report.empty()) check_report_path(report);

  const bool data_on_stdout = is_standard_stream(files_.output.empty() ? pipeline.output_path() : files_.output);
  const bool watching = options_.watch && !options_.dry_run;
  Progress progress(quiet_, data_on_stdout && !options_.dry_run, watching);
  if (pipeline.plots() && !plot::load_fonts()) progress.note("", plot::no_font_note);
  options_.monitor = &progress;
  const Report result = pipeline.run(files_.inputs, files_.output, options_);
  progress.summarize(result);
  if (!report.empty()) write_report(report, result, options_.shard, progress.seconds());
  return watching ? 0 : exit_status(result);
}

}  // namespace framepipe
