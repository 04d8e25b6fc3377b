// A batch whose inputs are one recording. Each unbroken segment runs as one long array.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "pipeline/batch/joined_source.hpp"
#include "pipeline/batch/routing_sink.hpp"
#include "pipeline/batch/segment_plan.hpp"

namespace framepipe {
namespace {

/// Makes some of the outputs of one segment.
class SegmentRun {
 public:
  SegmentRun(Runner& runner, const Segment& segment, const SegmentPlan& plan, bool per_input)
      : runner_(runner), segment_(segment), plan_(plan), per_input_(per_input) {}

  /// `samples_ahead` is the length of all that this process has to do, which decides the back end.
  void run(Range outputs, Index samples_ahead) {
    runner_.note(part(0).path, plan_.chain().notes());
    for (Index output = outputs.begin; output < outputs.end; ++output) consider(output);
    if (plan_.has_tables() && outputs.size() > 1 && !pending_.empty()) {
      runner_.note(part(0).path, {"the tables cover the whole unbroken recording, and are in its last output"});
    }
    const Index like_this = std::max<Index>(samples_ahead / segment_.signal.axes.sample.size, 1);
    if (!pending_.empty()) runner_.start_engine(plan_.chain(), like_this, 1);
    while (!pending_.empty()) run_next_stretch();
  }

 private:
  struct Pending {
    Index output;
    bool overwrite;
    bool done = false;
  };

  const Part& part(Index place) const { return segment_.parts[static_cast<std::size_t>(place)]; }

  /// `layout: source` copies the input; no other layout needs it open.
  std::shared_ptr<Recording> original(Index output, const Target& target) const {
    if (target.options.layout != OutputLayout::source) return nullptr;
    return open_recording(part(output).path, part(output).resolved.options);
  }

  void consider(Index output) {
    check_interrupt();
    if (plan_.points(output).empty()) {
      runner_.record({Outcome::Status::empty, part(output).path});
    } else {
      Target target = plan_.target(output);
      try {
        if (!runner_.keep(target)) {
          check_output(target.options, target.signal, original(output, target).get());
          pending_.push_back({output, target.options.overwrite});
          return;
        }
        runner_.succeeded(target, Outcome::Status::current);
      } catch (const std::exception&) {
        runner_.failed(target.input, target.options.path);
      }
    }
    runner_.skip_bytes(part(output).stamp.bytes);
  }

  /// How many of the pending outputs follow each other. Tables need the whole segment, so then all of them do.
  std::size_t stretch_length() const {
    std::size_t length = 1;
    while (length < pending_.size() && (plan_.has_tables() || plan_.points(pending_[length].output).begin ==
                                                                  plan_.points(pending_[length - 1].output).end)) {
      ++length;
    }
    return length;
  }

  /// Keeps the original open for as long as its copy is being written.
  std::unique_ptr<Sink> create(const Pending& pending, std::shared_ptr<Recording>& input) const {
    Target target = plan_.target(pending.output);
    target.options.overwrite = pending.overwrite;
    input = original(pending.output, target);
    return create_output(target.options, target.signal, input.get());
  }

  void finished(Pending& pending) {
    const bool planned = runner_.options().dry_run;
    runner_.succeeded(plan_.target(pending.output), planned ? Outcome::Status::planned : Outcome::Status::written);
    pending.done = true;
  }

  std::unique_ptr<Sink> routing_sink(std::vector<std::shared_ptr<Recording>>& originals, bool compressed) {
    std::vector<RoutingSink::Route> routes;
    routes.reserve(originals.size());
    for (std::size_t i = 0; i < originals.size(); ++i) {
      routes.push_back({plan_.points(pending_[i].output),
                        [this, i, &originals] { return create(pending_[i], originals[i]); },
                        [this, i, &originals] {
                          originals[i].reset();
                          finished(pending_[i]);
                        }});
    }
    return std::make_unique<RoutingSink>(plan_.chain().signal().shape(), plan_.role(), compressed, std::move(routes));
  }

  void run_next_stretch() {
    const std::size_t length = stretch_length();
    const Index first = pending_.front().output;
    const Index last = pending_[length - 1].output;
    const Range inputs = per_input_ ? Range{first, last + 1} : plan_.needed_parts(0);
    Index bytes = 0;
    for (Index place = inputs.begin; place < inputs.end; ++place) bytes += part(place).stamp.bytes;
    std::string name = part(inputs.begin).path;
    if (inputs.size() > 1) name += " to " + part(inputs.end - 1).path;

    JoinedSource source(segment_);
    const OutputOptions output = plan_.target(first).options;
    std::vector<std::shared_ptr<Recording>> originals(length);
    const auto make_sink = [&] {
      return per_input_ ? routing_sink(originals, output.compression != Compression::none)
                        : create(pending_.front(), originals.front());
    };
    const auto wanted = plan_.has_tables() ? std::nullopt : std::optional(plan_.box(first, last));
    Shape share{1, 1, 1};
    if (length > 1) {
      const Index points = plan_.points(last).end - plan_.points(first).begin;
      share[plan_.role()] = std::max<Index>(points / static_cast<Index>(length), 2);
    }
    try {
      runner_.execute(
          {name, bytes, plan_.chain(), source, output, wanted, [&] { return plan_.exact_chain(); }, make_sink, share});
      for (std::size_t i = 0; i < length; ++i) {
        if (!pending_[i].done) finished(pending_[i]);
      }
    } catch (const std::exception&) {
      give_up(length, source.failed_part());
    }
    std::erase_if(pending_, [](const Pending& pending) { return pending.done; });
  }

  /// Fails the outputs that need the bad file, and leaves the others to be tried again. Without one, fails them all.
  void give_up(std::size_t length, std::optional<Index> bad_part) {
    const auto stretch_end = pending_.begin() + static_cast<std::ptrdiff_t>(length);
    const auto needs_bad_part = [&](const Pending& pending) {
      const Range needed = plan_.needed_parts(pending.output);
      return !pending.done && bad_part && needed.begin <= *bad_part && *bad_part < needed.end;
    };
    const bool all = std::none_of(pending_.begin(), stretch_end, needs_bad_part);
    for (auto pending = pending_.begin(); pending != stretch_end; ++pending) {
      if (pending->done || !(all || needs_bad_part(*pending))) continue;
      runner_.failed(part(pending->output).path, plan_.target(pending->output).options.path);
      pending->done = true;
    }
  }

  Runner& runner_;
  const Segment& segment_;
  const SegmentPlan& plan_;
  bool per_input_;
  std::vector<Pending> pending_;
};

/// Opens every input once. Each shard does this alike, and the first reports the files that cannot be read.
std::vector<Part> survey(Runner& runner, std::vector<std::string> inputs, const PathPattern& output) {
  std::sort(inputs.begin(), inputs.end(), natural_less);
  std::vector<Part> parts;
  parts.reserve(inputs.size());
  Index unreadable = 0;
  for (const std::string& path : inputs) {
    check_interrupt();
    try {
      Input input(runner.config(), path);
      runner.note(path, input.recording->facts().notes);
      parts.emplace_back(path, std::move(input)).readable_run = unreadable;
    } catch (const std::exception&) {
      ++unreadable;
      if (runner.options().shard.index == 0) runner.failed(path, output.for_input(path));
    }
  }
  return parts;
}

/// `own` are the places in the segment of this shard's parts, and may reach past either end.
void run_segment(Runner& runner, const Segment& segment, Range own, const PathPattern& output, Index samples_ahead) {
  const Range all{0, output.per_input() ? static_cast<Index>(segment.parts.size()) : 1};
  own = intersect(own, all);
  if (own.empty()) return;
  std::optional<SegmentPlan> plan;
  try {
    plan.emplace(runner.config(), segment, output);
  } catch (const std::exception&) {
    for (Index place = own.begin; place < own.end; ++place) {
      const std::string& path = segment.parts[static_cast<std::size_t>(place)].path;
      runner.failed(path, output.for_input(path));
    }
    return;
  }
  // Tables come from one run over the whole segment, which falls to the shard that has its start.
  if (plan->has_tables() && own.begin > 0) return;
  SegmentRun(runner, segment, *plan, output.per_input()).run(plan->has_tables() ? all : own, samples_ahead);
}

}  // namespace

void run_continuous(Runner& runner, const std::vector<std::string>& inputs, const PathPattern& output) {
  const Shard& shard = runner.options().shard;
  if (!output.per_input() && shard.count > 1) {
    throw UsageError("shards cannot share one output; put {stem} in the output path, or drop --shard");
  }
  std::vector<Part> parts = survey(runner, inputs, output);
  if (parts.empty()) return;
  if (!output.per_input() && parts.size() < inputs.size()) {
    throw RunError("one output needs every input; leave out the files above, or put {stem} in the output path");
  }
  const Range share = shard.share(static_cast<Index>(parts.size()));
  const Timeline timeline = make_timeline(std::move(parts), runner.config().fixes_start_time());
  for (const std::string& warning : timeline.warnings) runner.warn("", warning);
  if (!output.per_input() && !timeline.gaps.empty()) {
    throw UsageError(
        fmt::format("there is {}, and one output cannot span it; put {{stem}} in the output path, or run "
                    "each side on its own",
                    timeline.gaps.front().description));
  }

  const auto is_own = [&](Index place) { return place >= share.begin && place < share.end; };
  Index place = 0;
  Index bytes = 0;
  Index samples = 0;
  for (std::size_t i = 0; i < timeline.segments.size(); ++i) {
    if (i > 0 && is_own(place)) runner.record(timeline.gaps[i - 1]);
    for (const Part& part : timeline.segments[i].parts) {
      if (!is_own(place++)) continue;
      bytes += part.stamp.bytes;
      samples += part.samples.size();
    }
  }
  runner.begin(output.per_input() ? share.size() : 1, bytes);
  place = 0;
  for (const Segment& segment : timeline.segments) {
    run_segment(runner, segment, {share.begin - place, share.end - place}, output, samples);
    place += static_cast<Index>(segment.parts.size());
  }
}

}  // namespace framepipe
