// Each block gives the parts of events that it holds, and at its edges the samples above `off` that may prolong one.
// Closing a tile joins them, and keeps those that reach its end open for the next.
#include <tuple>
#include <utility>

#include "kernels/detect/event_scan.hpp"
#include "kernels/detect/search.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {
namespace {

/// The hits of this many lines may take turns, and their parts are still joined at once.
constexpr Index most_lines_in_turn = 1 << 14;

/// `samples` are the block's.
template <class T, class Take>
void parts_of_hit(const Hit<T>& hit, const Shape& place, Levels<T> levels, Range samples, const Take& take) {
  for (int j = 0; j < Hit<T>::size; ++j) {
    if (!(hit.values[j] > levels.off)) continue;
    const Index begin = place.sample + j - (j == 0 ? hit.between_before : 0);
    Mark part{place.frame, place.vector, begin, begin, Mark::none, begin - 1};
    for (; j < Hit<T>::size && hit.values[j] > levels.off; ++j) {
      if (!(hit.values[j] > levels.threshold)) continue;
      const Index sample = place.sample + j;
      if (!part.is_event()) {
        part.stop = sample;
        if (begin == samples.begin && begin < sample) take(part);
        part.start = sample;
      }
      if (!part.is_event() || hit.values[j] > part.value)
        std::tie(part.peak, part.value) = std::tuple(sample, hit.values[j]);
      part.decisive = sample;
    }
    part.stop = place.sample + j + (j == Hit<T>::size ? hit.between_after : 0);
    if (part.is_event() || begin == samples.begin || part.stop == samples.end) take(part);
  }
}

class RunScan final : public EventScan {
 public:
  RunScan(std::shared_ptr<const Detection> detection, TimeTiles tiles, Overflow* overflow)
      : EventScan(std::move(detection), std::move(tiles), overflow, MarkList::Sorting::by_vector) {}

  void observe(Context& context, Index number, const View& block) override {
    const bool in_turn = context.backend() == Backend::cpu && block.stride.sample != 1;
    const Index lines = block.size(Role::frame) * block.size(Role::vector);
    std::vector<std::optional<Mark>> latest(
        static_cast<std::size_t>(in_turn ? std::min(lines, most_lines_in_turn) : 1));
    MarkList& found = tile(number).found;
    with_precision(block.type.scalar, [&]<class T>(T) {
      const Levels<T> levels{rounded_down<T>(rule().threshold), rounded_down<T>(rule().off)};
      search_block(context, block, levels, [&](const Hit<T>& hit, const Shape& place) {
        std::optional<Mark>& own = latest[static_cast<std::size_t>(hit.line) % latest.size()];
        parts_of_hit(hit, place, levels, block.box.sample, [&](const Mark& part) {
          // What leads up to an event stays apart, since it may link it to one in an earlier block.
          if (own && own->is_event() && own->extend(part)) return;
          if (own) found.add(*own);
          own = part;
        });
      });
    });
    for (const std::optional<Mark>& part : latest) {
      if (part) found.add(*part);
    }
  }

  void close(Index number) override {
    const bool goes_on = cuts().time == Role::sample && number + 1 < cuts().size();
    const std::optional<Index> open_at = goes_on ? std::optional(cuts()[number].end) : std::nullopt;
    MarkList by_time(pool(), MarkList::Sorting::by_time);
    join(number, [&](const Mark& run) {
      if (run.is_event() && rule().coincidence) by_time.add(run);
      if (run.stop == open_at) return open_.push_back(run);
      if (run.is_event()) end(run);
    });
    find_coincidences(by_time, open_at);
    unsettled_.clear();
    for (const Mark& run : open_) {
      if (run.is_event()) unsettled_.insert(tile_of(run));
    }
  }

  bool settled(Index number) const override { return !unsettled_.contains(number) && !has_open_coincidence(number); }

 private:
  /// Joins a tile's parts with each other and with the open runs, and notes how far back that had to look.
  void join(Index number, MarkSink sink) {
    const std::vector<Mark> earlier = std::exchange(open_, {});
    auto next_earlier = earlier.begin();
    const Index seam = cuts().time == Role::sample ? cuts()[number].begin : Mark::none;
    Index& reach = tile(number).reach.begin;
    Index reach_of_all = reach;
    bool has_event = false;
    std::optional<Mark> run;
    std::optional<Index> decided_at;  // For a run that was under way at the seam, or might have been.
    const auto begin_run = [&](const Mark& first) {
      if (run) sink(*run);
      run = first;
    };
    tile(number).found.drain([&](const Mark& part) {
      const auto line_of = [](const Mark& mark) { return std::tie(mark.frame, mark.vector); };
      while (next_earlier != earlier.end() && line_of(*next_earlier) <= line_of(part)) begin_run(*next_earlier++);
      const Index decisive = run ? run->decisive : 0;
      const bool goes_on = run && run->extend(part);
      if (!goes_on) begin_run(part);
      if (part.start == seam) {
        decided_at = goes_on ? decisive : seam - 1;
      } else if (!goes_on) {
        decided_at.reset();
      }
      has_event = has_event || part.is_event();
      reach_of_all = std::min(reach_of_all, decided_at.value_or(reach));
      if (part.is_event()) reach = std::min(reach, decided_at.value_or(reach));
    });
    while (next_earlier != earlier.end()) begin_run(*next_earlier++);
    if (run) sink(*run);
    // An event that began earlier takes those that it overlaps into its own coincidence.
    if (has_event && rule().coincidence) reach = reach_of_all;
  }

  void end(const Mark& event) {
    const Index number = tile_of(event);
    if (!is_own(number)) return;
    Tile& holder = tile(number);
    if (cuts().time == Role::sample) holder.reach.end = std::max(holder.reach.end, event.stop + 1);
    holder.events.add(event);
  }

  std::vector<Mark> open_;     ///< The runs above `off` at the end of the last closed tile, by vector.
  std::set<Index> unsettled_;  ///< The tiles in which their events start.
};

}  // namespace

std::unique_ptr<TableScan> scan_for_runs(std::shared_ptr<const Detection> detection, TimeTiles tiles,
                                         Overflow* overflow) {
  return std::make_unique<RunScan>(std::move(detection), std::move(tiles), overflow);
}

}  // namespace framepipe
