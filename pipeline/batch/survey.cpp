#include "pipeline/batch/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/setting.hpp"
#include "base/text.hpp"
#include "pipeline/batch/rivals.hpp"
#include "pipeline/batch/strays.hpp"
#include "pipeline/batch/window.hpp"

namespace framepipe {
namespace {

Part opened(Batch& batch, const std::string& path) {
  if (batch.window != nullptr) return batch.window->part(path).for_config(batch.config);
  return batch.parts->open(batch.config, path, batch.journal);
}

std::vector<Part> readable_parts(Batch& batch, const std::vector<std::string>& inputs) {
  std::vector<Part> parts;
  parts.reserve(inputs.size());
  bool hole = false;
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const std::string& path = inputs[place];
    check_interrupt();
    if (batch.damaged.contains(path)) {
      hole = true;
      continue;
    }
    try {
      if (batch.window != nullptr && batch.window->is_hole(path)) {
        hole = hole || !is_named_after_neighbour(inputs, place);
        continue;
      }
      Part part = opened(batch, path);
      if (batch.output.has_time()) {
        part.name += fmt::format("@{}", instant_of(part.moment(0)).value_or(0));
      } else if (batch.options.resume && batch.output.per_input()) {
        if (std::optional<Lineage> earlier = read_lineage(batch.output.for_input(path)))
          part.earlier = std::make_shared<const Lineage>(std::move(*earlier));
      }
      part.follows_hole = std::exchange(hole, false);
      parts.push_back(std::move(part));
    } catch (const std::exception&) {
      hole = hole || !is_named_after_neighbour(inputs, place);
      if (batch.options.shard.index == 0) batch.journal.record_failure(path, batch.output.for_input(path));
    }
  }
  return parts;
}

std::string about(const Stray& stray, const PathPattern& output) {
  std::string text =
      fmt::format("{} is a {} {}, and is set aside", stray.path, stray.link ? "link to" : "copy of", stray.original);
  const std::string path = output.for_input(stray.path);
  if (output.per_input() && read_lineage(path)) text += fmt::format("; remove its earlier output {}", path);
  return text;
}

/// Whether a window in time keeps clear of both ends of a series, so that no file beyond them can matter.
bool keeps_clear_of_ends(const Batch& batch, const Series& series) {
  try {
    const SeriesPlan plan(batch.config, series, batch.output, 0);
    const Range needed = plan.reach(0).parts;
    return series.timed && needed.begin > 0 && needed.end < series.size();
  } catch (const std::runtime_error&) {
    check_interrupt();
    return false;
  }
}

}  // namespace

Timeline survey(Batch& batch, std::vector<std::string> inputs) {
  const bool one_output = !batch.output.per_input();
  if (one_output && batch.options.shard.count > 1) {
    throw UsageError("shards cannot share one output; put {stem} in the output path, or drop " + setting("shard"));
  }
  std::ranges::sort(inputs, natural_less);
  std::vector<Part> parts = readable_parts(batch, inputs);
  const auto refuse = [&](Error::Kind kind, const std::string& input, const std::string& reason) {
    batch.journal.record({Outcome::Status::failed, input, batch.output.for_input(input), Error(kind, reason)});
    return Timeline{};
  };
  if (parts.empty()) return {};
  const bool lacks_inputs = parts.size() < inputs.size();
  for (const Stray& stray : set_aside_strays(parts)) {
    if (batch.options.shard.index == 0) batch.journal.warn("", about(stray, batch.output));
  }
  Timeline timeline = make_timeline(std::move(parts), batch.config.fixes_start_time(), batch.config.fills_gaps());
  if (!one_output) return timeline;
  const std::string first = timeline.series.front().parts.front().path;
  std::vector<std::size_t> used{0};
  try {
    if (!timeline.gaps.empty()) used = series_with_points(batch, timeline);
  } catch (const NothingInLine& error) {
    TimeSpan span;
    for (const Series& series : timeline.series) span.add(series);
    return refuse(Error::Kind::config, first, span.explain(error).what());
  }
  Series& series = timeline.series[used.front()];
  const bool spans_holes = series.fills_gaps && series.timed;
  if (lacks_inputs && (used.size() > 1 || !(spans_holes || keeps_clear_of_ends(batch, series)))) {
    return refuse(Error::Kind::file, first,
                  "one output needs every input; leave out the files above, set input.gaps: missing to go on without "
                  "them, or put {stem} in the output path");
  }
  if (used.size() > 1) {
    const Gap& gap = timeline.gaps[used.back() - 1];
    return refuse(Error::Kind::config, gap.after,
                  refusal_to_span(gap, "take each side on its own, with select or by naming its files"));
  }
  Timeline one{.roster = std::move(timeline.roster)};
  one.series.push_back(std::move(series));
  return one;
}

}  // namespace framepipe
