#include "pipeline/batch/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/setting.hpp"
#include "base/text.hpp"
#include "pipeline/batch/strays.hpp"

namespace framepipe {
namespace {

std::vector<Part> readable_parts(Batch& batch, const std::vector<std::string>& inputs) {
  std::vector<Part> parts;
  parts.reserve(inputs.size());
  bool hole = false;
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const std::string& path = inputs[place];
    check_interrupt();
    try {
      Part part(batch.config, path);
      batch.journal.note(path, std::exchange(part.recording, nullptr)->facts().notes);
      if (batch.options.resume && batch.output.per_input()) part.earlier = read_lineage(batch.output.for_input(path));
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
  if (one_output && parts.size() < inputs.size()) {
    return refuse(Error::Kind::file, parts.front().path,
                  "one output needs every input; leave out the files above, or put {stem} in the output path");
  }
  for (const Stray& stray : set_aside_strays(parts)) {
    if (batch.options.shard.index == 0) batch.journal.warn("", about(stray, batch.output));
  }
  Timeline timeline = make_timeline(std::move(parts), batch.config.fixes_start_time());
  if (!one_output || timeline.gaps.empty()) return timeline;
  const Gap& gap = timeline.gaps.front();
  return refuse(Error::Kind::config, gap.after,
                fmt::format("there is {}, and one result cannot span it; take each side on its own, or run a batch "
                            "with {{stem}} in the output path{}",
                            gap.description, gap.seconds ? ". If only the clock is off, raise input.tolerance" : ""));
}

}  // namespace framepipe
