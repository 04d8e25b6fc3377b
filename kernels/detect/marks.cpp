#include "kernels/detect/marks.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/error.hpp"

namespace framepipe {
namespace {

constexpr Index most_held = 1 << 17;
constexpr Index mark_bytes = sizeof(Mark);

/// Reads one sorted part of the overflow, a few marks at a time.
struct Cursor {
  Range left;
  std::vector<Mark> marks;
  std::size_t next = 0;

  bool refill(Overflow& overflow, Index most) {
    const Index bytes = std::min(left.size(), most * mark_bytes);
    marks.resize(static_cast<std::size_t>(bytes / mark_bytes));
    if (bytes > 0) overflow.get(left.begin, marks.data(), bytes);
    left.begin += bytes;
    next = 0;
    return bytes > 0;
  }
};

/// A stable counting sort by frame and `key`, unless those are spread too thinly. Marks mostly come in the other
/// sorting, and then this is all that they need.
void deal_out(std::vector<Mark>& marks, Index Mark::*key) {
  constexpr Index most_places_per_mark = 2;
  Range frames{marks[0].frame, marks[0].frame};
  Range keys{marks[0].*key, marks[0].*key};
  for (const Mark& mark : marks) {
    frames = hull(frames, {mark.frame, mark.frame + 1});
    keys = hull(keys, {mark.*key, mark.*key + 1});
  }
  if (keys.size() > most_places_per_mark * std::ssize(marks) / frames.size()) return;
  std::vector<std::size_t> places(static_cast<std::size_t>(frames.size() * keys.size()));
  const auto place_of = [&](const Mark& mark) -> std::size_t& {
    return places[static_cast<std::size_t>((mark.frame - frames.begin) * keys.size() + mark.*key - keys.begin)];
  };
  for (const Mark& mark : marks) ++place_of(mark);
  std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
  std::vector<Mark> sorted(marks.size());
  for (const Mark& mark : marks) sorted[place_of(mark)++] = mark;
  marks = std::move(sorted);
}

}  // namespace

bool Mark::extend(const Mark& next) {
  if (next.frame != frame || next.vector != vector || next.start > stop || next.start < start) return false;
  stop = std::max(stop, next.stop);
  if (!next.is_event()) return true;
  if (!is_event()) start = next.start;
  if (!is_event() || next.value > value) std::tie(peak, value) = std::tie(next.peak, next.value);
  decisive = next.decisive;
  return true;
}

bool MarkList::before(const Mark& a, const Mark& b) const {
  return sorting_ == Sorting::by_vector ? std::tie(a.frame, a.vector, a.start) < std::tie(b.frame, b.vector, b.start)
                                        : std::tie(a.frame, a.start, a.vector) < std::tie(b.frame, b.start, b.vector);
}

void MarkList::add(const Mark& mark) {
  if (held_.empty()) pool_.holders.insert(this);
  held_.push_back(mark);
  ++size_;
  if (++pool_.held < most_held || pool_.overflow == nullptr) return;
  while (!pool_.holders.empty()) (*pool_.holders.begin())->spill();
}

std::vector<Mark> MarkList::release() {
  pool_.holders.erase(this);
  pool_.held -= std::ssize(held_);
  return std::exchange(held_, {});
}

std::vector<Mark> MarkList::release_sorted() {
  std::vector<Mark> marks = release();
  const auto in_order = [this](const Mark& a, const Mark& b) { return before(a, b); };
  if (std::is_sorted(marks.begin(), marks.end(), in_order)) return marks;
  deal_out(marks, sorting_ == Sorting::by_vector ? &Mark::vector : &Mark::start);
  if (!std::is_sorted(marks.begin(), marks.end(), in_order)) std::sort(marks.begin(), marks.end(), in_order);
  return marks;
}

void MarkList::spill() {
  const std::vector<Mark> marks = release_sorted();
  const Index bytes = std::ssize(marks) * mark_bytes;
  const Index offset = pool_.overflow->put(marks.data(), bytes);
  spilled_.push_back({offset, offset + bytes});
}

void MarkList::drain(MarkSink sink) {
  size_ = 0;
  if (!spilled_.empty()) return merge_spilled(sink);
  for (const Mark& mark : release_sorted()) sink(mark);
}

void MarkList::merge_spilled(MarkSink sink) {
  if (!held_.empty()) spill();
  const Index at_once = std::max<Index>(most_held / std::ssize(spilled_), 16);
  std::vector<Cursor> heap;
  for (const Range bytes : std::exchange(spilled_, {})) {
    heap.push_back({bytes, {}});
    heap.back().refill(*pool_.overflow, at_once);
  }
  const auto later = [this](const Cursor& a, const Cursor& b) { return before(b.marks[b.next], a.marks[a.next]); };
  std::make_heap(heap.begin(), heap.end(), later);
  while (!heap.empty()) {
    check_interrupt();
    std::pop_heap(heap.begin(), heap.end(), later);
    Cursor& first = heap.back();
    bool more = true;
    while (more && (heap.size() == 1 || !later(first, heap.front()))) {
      sink(first.marks[first.next]);
      more = ++first.next < first.marks.size() || first.refill(*pool_.overflow, at_once);
    }
    more ? std::push_heap(heap.begin(), heap.end(), later) : heap.pop_back();
  }
}

}  // namespace framepipe
