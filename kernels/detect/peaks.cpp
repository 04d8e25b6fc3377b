// Only a value above the threshold can beat a peak, so the others are never looked at. Each block is sifted by itself,
// and keeps its peaks and the values that may beat one in another block. A second sifting of those decides.
#include <tuple>
#include <utility>

#include "kernels/detect/event_scan.hpp"
#include "kernels/detect/search.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {
namespace {

/// A block with more values above the threshold is cut up.
constexpr Index most_values_sifted = 1 << 17;

template <class Visit>
void for_each_neighbour(const Neighbourhood& near, Index vector, Index vectors, const Visit& visit) {
  if (near.vectors) {
    for (const Index other : near.vectors->of(vector)) visit(other);
    return;
  }
  for (Index other = std::max<Index>(vector - 1, 0); other < std::min(vector + 2, vectors); ++other) visit(other);
}

/// Takes values by time, and hands each on once all its neighbours have come: without a `peak` if one has beaten it.
class Sieve {
 public:
  Sieve(const Neighbourhood& near, Index vectors) : near_(near), queues_(static_cast<std::size_t>(vectors)) {}

  void add(Mark value, MarkSink sink) {
    while (!recent_.empty() && (recent_[0].frame != value.frame || value.start - recent_[0].start > near_.samples)) {
      release(sink);
    }
    for_each_neighbour(near_, value.vector, std::ssize(queues_), [&](Index vector) {
      const Queue& queue = queue_of(vector);
      if (queue.empty()) return;
      Mark& rival = numbered(queue.numbers[queue.head]);
      const bool wins = value.value > rival.value || (value.value == rival.value && value.vector < rival.vector);
      (wins ? rival : value).peak = Mark::none;
    });
    Queue& own = queue_of(value.vector);
    while (!own.empty() && numbered(own.numbers.back()).value < value.value) own.numbers.pop_back();
    own.numbers.push_back(released_ + std::ssize(recent_));
    recent_.push_back(value);
  }

  void finish(MarkSink sink) {
    while (!recent_.empty()) release(sink);
  }

 private:
  /// The recent values of one vector that no later one exceeds. The first is the largest, and has beaten the rest.
  struct Queue {
    std::vector<Index> numbers;
    std::size_t head = 0;

    bool empty() const { return head == numbers.size(); }
  };

  Queue& queue_of(Index vector) { return queues_[static_cast<std::size_t>(vector)]; }
  Mark& numbered(Index number) { return recent_[static_cast<std::size_t>(number - released_)]; }

  void release(MarkSink sink) {
    Queue& queue = queue_of(recent_[0].vector);
    if (!queue.empty() && queue.numbers[queue.head] == released_ && 2 * ++queue.head >= queue.numbers.size()) {
      queue.numbers.erase(queue.numbers.begin(),
                          queue.numbers.begin() + static_cast<Index>(std::exchange(queue.head, 0)));
    }
    sink(recent_[0]);
    recent_.pop_front();
    ++released_;
  }

  const Neighbourhood& near_;
  std::vector<Queue> queues_;
  std::deque<Mark> recent_;
  Index released_ = 0;
};

class PeakScan final : public EventScan {
 public:
  PeakScan(std::shared_ptr<const Detection> detection, TimeTiles tiles, Overflow* overflow, const Neighbourhood& near)
      : EventScan(std::move(detection), std::move(tiles), overflow, MarkList::Sorting::by_time),
        near_(near),
        margin_(cuts().time == Role::sample ? near.samples : 0),
        sieve_(near, signal().axes.vector.size),
        next_(cuts().own.begin) {}

  void observe(Context& context, Index number, const View& block) override {
    MarkPool in_memory;
    MarkList values(in_memory, MarkList::Sorting::by_time);
    if (const Index all = find_values(context, block, values); all > most_values_sifted) {
      Shape part = block.shape();
      const Role role = part.frame > 1 ? Role::frame : part.sample >= part.vector ? Role::sample : Role::vector;
      part[role] = ceil_div(part[role], ceil_div(2 * all, most_values_sifted));
      const Tiling parts(block.box, part, all_roles);
      for (Index i = 0; i < parts.size(); ++i) observe(context, number, block.slice(parts[i]));
      return;
    }
    sift(values, [&](const Mark& value) {
      if (value.is_event() || has_neighbour_outside(value, block.box)) keep(value, number);
    });
  }

  void close(Index number) override {
    const bool last = number + 1 == cuts().size();
    while (next_ < cuts().own.end && next_ <= number && (last || cuts()[next_].end + margin_ <= cuts()[number].end)) {
      decide(next_++);
    }
  }

  bool settled(Index number) const override { return number < next_; }

 private:
  /// Returns how many there are, even if that is too many to list.
  Index find_values(Context& context, const View& block, MarkList& values) const {
    Index all = 0;
    with_precision(block.type.scalar, [&]<class T>(T) {
      const T threshold = rounded_down<T>(rule().threshold);
      const ScratchScope scope(context);
      search_block(context, block, Levels<T>{threshold, threshold}, [&](const Hit<T>& hit, Shape at) {
        for (const T value : hit.values) {
          if (value > threshold && ++all <= most_values_sifted) {
            values.add({at.frame, at.vector, at.sample, at.sample + 1, at.sample, at.sample, value});
          }
          ++at.sample;
        }
      });
    });
    return all;
  }

  void sift(MarkList& values, MarkSink sink) {
    values.drain([&](const Mark& value) { sieve_.add(value, sink); });
    sieve_.finish(sink);
  }

  bool has_neighbour_outside(const Mark& value, const Box& block) const {
    const Shape all = signal().shape();
    const Range samples = intersect(Range{value.start - near_.samples, value.stop + near_.samples}, {0, all.sample});
    bool outside = intersect(samples, block.sample) != samples;
    if (outside || block.vector.size() == all.vector) return outside;
    for_each_neighbour(near_, value.vector, all.vector, [&](Index other) {
      outside = outside || other < block.vector.begin || other >= block.vector.end;
    });
    return outside;
  }

  /// In its own tile, and in those whose margins hold it.
  void keep(const Mark& value, Index own) {
    Range tiles{own, own + 1};
    while (margin_ > 0 && tiles.begin > 0 && value.start < cuts()[tiles.begin].begin + margin_) --tiles.begin;
    while (margin_ > 0 && tiles.end < cuts().size() && value.start >= cuts()[tiles.end].begin - margin_) ++tiles.end;
    tiles = intersect(tiles, cuts().own);
    for (Index number = tiles.begin; number < tiles.end; ++number) tile(number).found.add(value);
  }

  void decide(Index number) {
    Tile& own = tile(number);
    MarkList by_time(pool(), MarkList::Sorting::by_time);
    sift(own.found, [&](const Mark& value) {
      if (!value.is_event() || tile_of(value) != number) return;
      own.events.add(value);
      if (rule().coincidence) by_time.add(value);
    });
    find_coincidences(by_time, std::nullopt);
    own.reach = {own.reach.begin - margin_, own.reach.end + margin_};
  }

  const Neighbourhood& near_;
  Index margin_;  ///< Along time.
  Sieve sieve_;
  Index next_;  ///< The first tile that is not decided.
};

}  // namespace

std::unique_ptr<TableScan> scan_for_peaks(std::shared_ptr<const Detection> detection, TimeTiles tiles,
                                          Overflow* overflow, const Neighbourhood& near) {
  return std::make_unique<PeakScan>(std::move(detection), std::move(tiles), overflow, near);
}

}  // namespace framepipe
