// The stage that cuts samples into frames, evenly or around events.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/reshape/reshape.hpp"
#include "pipeline/stages/time_line.hpp"

namespace framepipe {
namespace {

constexpr Index most_listed_frames = Index{1} << 24;

class Split final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("size", size_, "The length of the new frames.").required().above(0);
    options.add("overlap", overlap_, "How much neighbouring frames share.").at_least(0);
    options.add("at", at_, "Instead, one frame for each of these coordinates along sample, or instants.").or_instant();
    options.add("before", before_, "With at: how much of each frame lies ahead of its event.").defaults_to("0");
  }

  void plan(Chain& chain) const override {
    const Index size = chain.points("size", size_, Role::sample);
    const Index overlap = chain.points("overlap", overlap_, Role::sample, 0);
    if (at_.empty() && before_) throw OptionError("before", "before counts from the events; give at too");
    if (!at_.empty() && overlap > 0) throw OptionError("overlap", "give either at, or overlap");
    at_.empty() ? plan_evenly(chain, size, size - overlap) : plan_events(chain, size);
    chain.place().whole.reset();
    chain.signal().stacked = 0;
  }

 private:
  void plan_evenly(Chain& chain, Index size, Index hop) const {
    if (hop < 1) throw OptionError("overlap", fmt::format("overlap must be less than size ({} points)", size));
    start_on_grid(chain, Role::sample, hop);
    Signal& signal = chain.signal();
    const Axis samples = signal.axes.sample;
    if (size > samples.size) {
      throw TooShort(Role::sample, "size",
                     fmt::format("size is {} points, but a vector has only {}; make it smaller", size, samples.size));
    }
    if (const Index dropped = (samples.size - size) % hop; dropped > 0) {
      chain.note(fmt::format("{} {} samples of each vector, which do not fill a frame", dropped_end_note, dropped));
    }
    const Index pieces = (samples.size - size) / hop + 1;
    const Geometry geometry = pieces > 1 ? without_transmits(signal.geometry) : signal.geometry;
    LinePlace& place = chain.place();
    const bool one_line = signal.axes.frame.size == 1;
    // Such a line begins anywhere in its recording. The frames tell where, so that all stretches' samples are alike.
    const bool rebased = one_line && (place.whole || place.windowed) && samples.step && samples.coordinates.empty();
    if (pieces > 1 || rebased) signal.axes.frame = times_of_pieces(signal.axes.frame, samples, pieces, hop);
    if (rebased) signal.axes.frame.start += std::exchange(signal.axes.sample.start, 0);
    if (!place.frame_origin)
      place.frame_origin = samples.coordinates.empty() || pieces == 1 ? signal.axes.sample.coordinate(0) : 0;
    if (!samples.coordinates.empty()) {
      signal.axes.sample = pieces > 1 ? Axis{} : samples.part({0, size});
      signal.axes.sample.size = samples.size;
    }
    chain.add(split_frames(chain.array(), size, hop));
    signal.geometry = geometry;
  }

  void plan_events(Chain& chain, Index size) const {
    const Index before = before_ ? chain.points("before", *before_, Role::sample, INT64_MIN) : 0;
    const std::vector<Index> events = nearest_samples(chain, "at", at_);
    check_events(chain, events, {-before, size - before});
    Signal& signal = chain.signal();
    Axis& samples = signal.axes.sample;
    signal.axes.frame = times_of_events(signal.axes.frame, samples, events);
    samples.start = static_cast<double>(-before) * chain.step(Role::sample);
    std::vector<Index> starts = events;
    for (Index& start : starts) start -= before;
    const Geometry geometry = events.size() > 1 ? without_transmits(signal.geometry) : signal.geometry;
    chain.add(cut_frames(chain.array(), size, std::move(starts)));
    signal.geometry = geometry;
    chain.place().frame_origin = 0;
  }

  /// `around` are the samples of a frame, counted from its event.
  void check_events(Chain& chain, const std::vector<Index>& events, Range around) const {
    const Range line{0, chain.signal().axes.sample.size};
    // The stage is planned again on the array that all stretches form.
    if (shared_grid(chain, Role::sample).value_or(line) != line) return;
    const auto is_outside = [&](Index event) {
      return intersect({event + around.begin, event + around.end}, line).empty();
    };
    const auto first = std::ranges::find_if(events, is_outside);
    if (first == events.end()) return;
    const Index outside = std::ranges::count_if(events, is_outside);
    const Length& given = at_[static_cast<std::size_t>(first - events.begin())];
    const std::string message = fmt::format("{} of the {} events lie outside the recording, the first at {}", outside,
                                            events.size(), to_string(given));
    if (outside == std::ssize(events) && chain.place().sample_at) throw OutsideLine("at", message);
    throw OptionError("at", fmt::format("{}; its samples lie {}. Leave those events out, or set input.gaps: missing "
                                        "if the recording goes on after a gap",
                                        message, span_of(chain, Role::sample, given.instant.has_value())));
  }

  static Axis times_of_events(const Axis& frames, const Axis& samples, const std::vector<Index>& events) {
    Axis result{.size = frames.size};
    const bool alike = frames.unit == samples.unit && (frames.step || !frames.coordinates.empty());
    if ((frames.size > 1 && !alike) || frames.size > most_listed_frames / std::ssize(events)) return result;
    for (Index frame = 0; frame < frames.size; ++frame) {
      for (const Index event : events) {
        result.coordinates.push_back((alike ? frames.coordinate(frame) : 0) + samples.coordinate(event));
      }
    }
    result.start = result.coordinates.front();
    result.unit = samples.unit;
    return result;
  }

  /// A value's instant is its frame's coordinate plus its sample's. Uneven samples lose theirs, so the frame takes all
  /// of its first one's. The size is left for the operation to change.
  static Axis times_of_pieces(const Axis& frames, const Axis& samples, Index pieces, Index hop) {
    Axis result{.size = frames.size};
    const bool even = samples.step && samples.coordinates.empty();
    const bool alike = frames.unit == samples.unit;
    const bool placed = frames.size == 1 || (alike && (frames.step || !frames.coordinates.empty()));
    if (!placed || (!even && (samples.coordinates.empty() || samples.unit.empty()))) return result;

    const auto time_of = [&](Index frame, Index piece) {
      return (alike ? frames.coordinate(frame) : 0) + samples.coordinate(piece * hop) - (even ? samples.start : 0);
    };
    const double stride = samples.step.value_or(0) * static_cast<double>(hop);
    const double span = stride * static_cast<double>(pieces);
    const bool seamless = frames.size == 1 || (frames.coordinates.empty() &&
                                               std::abs(frames.step.value_or(0) - span) <= 1e-12 * std::abs(span));
    if (even && seamless) return {frames.size, time_of(0, 0), stride, samples.unit};
    if (frames.size > most_listed_frames / pieces) return result;
    for (Index i = 0; i < frames.size * pieces; ++i) result.coordinates.push_back(time_of(i / pieces, i % pieces));
    result.start = result.coordinates.front();
    result.unit = samples.unit;
    result.unlist_if_even();
    return result;
  }

  Length size_;
  Length overlap_;
  std::vector<Length> at_;
  std::optional<Length> before_;
};

}  // namespace

std::vector<StageInfo> split_stages() {
  return {{"split", StageGroup::filters, "Cuts each frame along sample into shorter frames.",
           "Frames of `size` samples that start `size - overlap` apart. An incomplete last one is dropped. With `at`, "
           "one frame for each event, in the order given, from `before` ahead of its nearest sample; the sample axis "
           "then starts at `-before`, and parts outside the recording are missing.",
           maker<Split>()}};
}

}  // namespace framepipe
