#include "pipeline/describe/report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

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

}  // namespace

Json report_json(const Report& result, const Shard& shard, double seconds) {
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
  return {{"framepipe", FRAMEPIPE_VERSION},
          {"backend", result.backend ? Json(*result.backend == Processor::cpu ? "cpu" : "cuda") : Json()},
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

}  // namespace framepipe
