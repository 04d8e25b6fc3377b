#include "pipeline/watch/local_stages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/setting.hpp"
#include "pipeline/batch/series_plan.hpp"
#include "pipeline/batch/window.hpp"

namespace framepipe {
namespace {

bool is_local(const Operation& operation, Role time) {
  const Traits& traits = operation.traits();
  const bool near = operation.need(time) == Need::point || operation.need(time) == Need::margin;
  return operation.make_observer() != nullptr || (near && !traits.uses_length[time] && !traits.spans_gaps[time]);
}

/// `stage` is an entry of the resolved config.
bool counts_from_end(const ConfigNode& stage, Role time) {
  const ConfigNode* select = stage.find("select");
  const auto option = [&](const char* name, const char* absent) -> std::string {
    const ConfigNode* value = select != nullptr ? select->find(name) : nullptr;
    return value != nullptr ? value->text : absent;
  };
  return option("along", "sample") == name_of(time) &&
         (option("start", "").starts_with('-') || option("stop", "").starts_with('-'));
}

void require_local(const SeriesPlan& plan) {
  const auto refuse = [](const ChainStep& step, const char* remedy) {
    throw NeedsWholeRecording(fmt::format("{} needs the whole recording, which has no end under {}; {}", step.stage,
                                          setting("watch"), remedy));
  };
  Role time = Role::sample;
  auto stage = plan.settings().find("stages")->items.begin();
  for (const ChainStep& step : plan.stretches().front().chain().steps()) {
    if (!step.table.group.empty() && plan.table_holder()) {
      refuse(step, "write its table in parts, with output.tables and {stem} or {time}");
    }
    if (!std::ranges::all_of(step.operations, [&](const auto& each) { return is_local(*each, time); })) {
      refuse(step, time == Role::sample ? "use a filter or a window in its place, or put split before it"
                                        : "give it a group of frames, or average over intervals with output.every");
    }
    if (counts_from_end(*stage++, time)) refuse(step, "count from its start, or use from and to");
    if (step.has(&Traits::cuts_into_frames)) time = Role::frame;
  }
}

}  // namespace

bool require_local_stages(const Config& config, const Part& part) {
  const Series series{.parts = {part}, .timed = true, .fills_gaps = config.fills_gaps()};
  bool planned = true;
  for (const Config* each : config.per_output()) {
    const Config& own = *each;
    const PathPattern output(own.every() > 0 ? "{time}" : "{stem}", "");
    std::optional<SeriesPlan> plan;
    try {
      plan.emplace(own, series, output, endless_length(part.axis().coordinates.empty()));
    } catch (const UsageError&) {
      planned = false;
      continue;
    }
    require_local(*plan);
  }
  return planned;
}

}  // namespace framepipe
