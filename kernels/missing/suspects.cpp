#include "kernels/missing/suspects.hpp"

#include <algorithm>
#include <functional>

namespace framepipe {

void Suspects::add(Range vectors) {
  if (vectors.empty()) return;
  const auto first =
      std::partition_point(ranges_.begin(), ranges_.end(), [&](Range known) { return known.end < vectors.begin; });
  const auto last = std::partition_point(first, ranges_.end(), [&](Range known) { return known.begin <= vectors.end; });
  if (first != last) vectors = hull(vectors, {first->begin, std::prev(last)->end});
  ranges_.insert(ranges_.erase(first, last), vectors);
}

void Suspects::add(const Suspects& others) {
  for (const Range vectors : others.ranges_) add(vectors);
}

Index Suspects::size() const {
  Index vectors = 0;
  for (const Range range : ranges_) vectors += range.size();
  return vectors;
}

Suspects Suspects::within(Range vectors) const {
  Suspects part;
  auto range =
      std::partition_point(ranges_.begin(), ranges_.end(), [&](Range known) { return known.end <= vectors.begin; });
  for (; range != ranges_.end() && range->begin < vectors.end; ++range) part.add(intersect(*range, vectors));
  return part;
}

Suspects Suspects::coarsened(std::size_t most) const {
  if (ranges_.size() <= most) return *this;
  std::vector<Index> spaces;
  for (std::size_t i = 1; i < ranges_.size(); ++i) spaces.push_back(ranges_[i].begin - ranges_[i - 1].end);
  std::sort(spaces.begin(), spaces.end(), std::greater{});
  Suspects joined(ranges_.front());
  for (const Range range : ranges_) {
    const Index end = joined.ranges_.back().end;
    joined.add({range.begin - end <= spaces[most - 1] ? end : range.begin, range.end});
  }
  return joined;
}

}  // namespace framepipe
