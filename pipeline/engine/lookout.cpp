#include "pipeline/engine/lookout.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace framepipe {
namespace {

/// Most gaps are short. Each further look goes `growth` times as far.
constexpr Index first_reach = 64;
constexpr Index growth = 8;

}  // namespace

void Lookout::EmptyStretches::add(Range points) {
  auto known = ends_.upper_bound(points.end);
  while (known != ends_.begin() && std::prev(known)->second >= points.begin) {
    --known;
    points = hull(points, {known->first, known->second});
    known = ends_.erase(known);
  }
  ends_.emplace(points.begin, points.end);
}

Index Lookout::EmptyStretches::skip(Index point, bool forward) const {
  const auto later = ends_.upper_bound(point);
  if (later == ends_.begin() || std::prev(later)->second <= point) return point;
  return forward ? std::prev(later)->second : std::prev(later)->first - 1;
}

class Lookout::Search {
 public:
  Search(Lookout& lookout, const Site& site, const Operation& operation, const std::vector<Position>& starts,
         bool forward)
      : lookout_(lookout),
        site_(site),
        operation_(operation),
        along_(operation.traits().bridging->along),
        all_(whole(operation.input().shape)),
        forward_(forward),
        knots_(starts.size()) {
    for (const Position& start : starts) open_.emplace(key_of(start), Open{open_.size(), start});
  }

  std::vector<Knot> run(Context& context) {
    const Index farthest = std::max(first_reach, lookout_.recomputer_.block_length(site_, along_) / 4);
    for (Index reach = first_reach; skip_known(); reach = std::min(growth * reach, farthest)) {
      const Tiling pieces = lookout_.recomputer_.pieces(site_, next_box(reach), along_);
      for (Index i = 0; i < pieces.size(); ++i) {
        check_interrupt();
        const ScratchScope scope(context);
        const Block block = lookout_.recomputer_.input(context, site_, pieces[i]);
        take(extents_of(context, block.view, along_), pieces[i][along_]);
      }
    }
    return std::move(knots_);
  }

 private:
  struct Open {
    std::size_t number;
    Position next;  ///< The first point that is not known to be missing.
  };

  LineKey key_of(Position line) const {
    line[along_] = 0;
    return {line.frame, line.vector, line.sample};
  }

  /// Returns whether any line is left to search.
  bool skip_known() {
    const std::lock_guard lock(lookout_.mutex_);
    const auto& known = lookout_.known_[&operation_];
    const auto settle = [&](const LineKey& key, Open& line) {
      Index& next = line.next[along_];
      if (const auto entry = known.find(key); entry != known.end()) {
        next = entry->second.empty.skip(next, forward_);
        const auto knot = entry->second.knots.find(next);
        if (knot != entry->second.knots.end()) knots_[line.number] = knot->second;
      }
      return knots_[line.number].found() || next < 0 || next >= all_[along_].end;
    };
    for (auto line = open_.begin(); line != open_.end();) {
      line = settle(line->first, line->second) ? open_.erase(line) : std::next(line);
    }
    return !open_.empty();
  }

  Box next_box(Index reach) const {
    const auto nearer = [&](const auto& a, const auto& b) {
      return forward_ ? a.second.next[along_] < b.second.next[along_] : a.second.next[along_] > b.second.next[along_];
    };
    const Position nearest = std::min_element(open_.begin(), open_.end(), nearer)->second.next;
    Box box;
    for (const Role role : all_roles) box[role] = {nearest[role], nearest[role] + 1};
    (forward_ ? box[along_].end : box[along_].begin) += forward_ ? reach - 1 : 1 - reach;
    for (const auto& [key, line] : open_) {
      if (std::abs(line.next[along_] - nearest[along_]) >= reach) continue;
      for (const Role role : all_roles) box[role] = hull(box[role], {line.next[role], line.next[role] + 1});
    }
    // Where vectors are interleaved, a few cost as much to read as many. A long look then serves the other tiles too.
    if (reach > first_reach && along_ != Role::vector && lookout_.recomputer_.interleaves_vectors()) {
      const Block* origin = site_.origin;
      if (origin != nullptr && origin->suspects.any()) box.vector = hull(box.vector, origin->suspects.span());
    }
    return intersect(box, all_);
  }

  void take(const std::vector<LineExtent>& lines, Range points) {
    const std::lock_guard lock(lookout_.mutex_);
    auto& known = lookout_.known_[&operation_];
    for (const auto& [start, values] : lines) {
      const bool empty = !values.first.found();
      const Range before{points.begin, empty ? points.end : values.first.point};
      const Range after{empty ? points.end : values.last.point + 1, points.end};
      for (const Range stretch : {before, after}) {
        if (stretch.size() >= std::min(first_reach, points.size())) known[key_of(start)].empty.add(stretch);
      }
      const auto line = open_.find(key_of(start));
      if (empty || line == open_.end()) continue;
      const Knot& knot = knots_[line->second.number] = forward_ ? values.first : values.last;
      if (const auto entry = known.find(line->first); entry != known.end()) entry->second.knots[knot.point] = knot;
      open_.erase(line);
    }
  }

  Lookout& lookout_;
  const Site& site_;
  const Operation& operation_;
  Role along_;
  Box all_;
  bool forward_;
  std::vector<Knot> knots_;
  std::map<LineKey, Open> open_;
};

std::vector<Knot> Lookout::find(Context& context, const Site& site, const Operation& operation,
                                const std::vector<Position>& starts, bool forward) {
  return Search(*this, site, operation, starts, forward).run(context);
}

}  // namespace framepipe
