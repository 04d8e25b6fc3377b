#include "pipeline/engine/tiles.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/parallel.hpp"

namespace framepipe {
namespace {

constexpr Index smallest_tile_bytes = 32 << 10;
/// Beyond this, a shared tile saves no more than a trip through a block-sized buffer would cost.
constexpr Index largest_shared_tile_bytes = 32 << 20;
/// Adjacent values that a tile keeps together, so that it uses whole cache lines even of 16-bit data.
constexpr Index narrowest_tile = 32;
/// How much the margins of tiles may add to the work: little to stay in cache, more to use an idle thread.
constexpr double most_overlap = 1.12;
constexpr double most_overlap_for_threads = 1.5;

/// Two buffers of this size fit in a core's second-level cache.
Index cached_tile_bytes() {
  static const Index bytes = std::clamp<Index>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 4, 128 << 10, 512 << 10);
  return bytes;
}

Index tiles_wanted() { return thread_limit() == 1 ? 1 : 3 * thread_limit(); }

struct Tile {
  Shape shape;
  Index count = 1;
  Index bytes = 0;  ///< Of its largest array.
};

class TileChooser {
 public:
  /// With `gathering`, `box` is of the one step's input.
  TileChooser(Steps steps, const Box& box, const Cut& cut, bool gathering)
      : steps_(steps),
        box_(box),
        cut_(cut),
        gathering_(gathering),
        stateful_(gathering || cut.has_state(*steps[0].operation)) {
    for (const Step& step : steps) {
      lines_ = std::max(lines_, step->traits().lines_wanted);
      for (const Role role : all_roles) {
        const Need need = step->need(role);
        if (need != Need::point && needs_[role] != Need::whole) {
          needs_[role] = need == Need::margin && !stateful_ ? Need::margin : Need::whole;
        }
      }
      narrowest_[fastest_role(step.in_order, step->input().shape)] = narrowest_tile;
      narrowest_[fastest_role(step.out_order, step->output().shape)] = narrowest_tile;
    }
  }

  Tile choose() const { return shrink_to(cached_tile_bytes()); }

  /// For a step that sees to the cache itself: the widest tiles that keep all threads busy.
  Tile choose_wide() const { return shrink_to(INT64_MAX, thread_limit() == 1 ? 1 : 2 * thread_limit()); }

 private:
  struct Measure {
    Tile tile;
    double work = 0;          ///< Input values of all steps, per output value.
    bool fills_lanes = true;  ///< Whether each step gets the lines that it wants.
  };

  Measure measure(const Shape& shape) const {
    const Box box = middle_tile(box_, shape);
    Measure result{{shape, Tiling(box_, shape, all_roles).size(), 0}};
    const std::vector<Slot> slots = gathering_ ? std::vector<Slot>{{box, {}}} : trace(steps_, box, cut_);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      result.tile.bytes = std::max({result.tile.bytes, count(slots[i].in) * steps_[i]->input().type.bytes(),
                                    count(slots[i].out) * steps_[i]->output().type.bytes()});
      result.work += static_cast<double>(count(slots[i].in)) / static_cast<double>(count(box));
      result.fills_lanes &= lines_in(steps_[i], shape_of(slots[i].in)) >= steps_[i]->traits().lines_wanted;
    }
    return result;
  }

  static Index lines_in(const Step& step, const Shape& shape) {
    Index lines = 1;
    for (const Role role : all_roles) lines *= step->need(role) == Need::point ? shape[role] : 1;
    return lines;
  }

  /// The lines that all steps share.
  Index free_lines(const Shape& shape) const {
    Index lines = 1;
    for (const Role role : all_roles) lines *= needs_[role] == Need::point ? shape[role] : 1;
    return lines;
  }

  Tile shrink_to(Index bytes, Index tiles = tiles_wanted()) const {
    Measure current = measure(shape_of(box_));
    const double uncut_work = current.work;
    const auto small_enough = [&] {
      return current.tile.bytes <= smallest_tile_bytes || (current.tile.bytes <= bytes && current.tile.count >= tiles);
    };
    const auto halve_while_useful = [&](Role role) {
      while (!small_enough()) {
        Shape shape = current.tile.shape;
        const Index multiple = std::max(narrowest_[role], shape[role] >= 2 * lines_ ? lines_ : 1);
        shape[role] = round_up(ceil_div(shape[role], 2), multiple);
        if (shape[role] >= current.tile.shape[role]) return;
        const Measure next = measure(shape);
        if (needs_[role] == Need::point && !next.fills_lanes) return;
        const bool threads_idle = 2 * current.tile.count <= thread_limit();
        if (next.work > (threads_idle ? most_overlap_for_threads : most_overlap) * uncut_work) return;
        // Frames that are made from whole groups of others, as images are, count as lines.
        const bool grouped = role == Role::frame && needs_[role] == Need::margin && next.work <= current.work;
        if (grouped && shape.frame * free_lines(shape) < lines_) return;
        current = next;
      }
    };
    const Order& order = steps_[0].in_order;
    // Lines are dealt out before they are cut, unless that makes rows narrow.
    for (const Role role : order) {
      if (needs_[role] == Need::point && narrowest_[role] == 1) halve_while_useful(role);
      if (stateful_ && !keeps_state(steps_[0]->need(role)) && current.tile.shape[role] > 1) break;
    }
    for (const Role role : order) {
      if (needs_[role] != Need::whole) halve_while_useful(role);
      if (stateful_ && !keeps_state(steps_[0]->need(role)) && current.tile.shape[role] > 1) break;
    }
    return current.tile;
  }

  Steps steps_;
  Box box_;
  Cut cut_;
  bool gathering_;
  bool stateful_;
  PerRole<Need> needs_;
  Shape narrowest_{1, 1, 1};
  Index lines_ = 1;
};

}  // namespace

std::string Group::name(Steps steps) const {
  std::string joined;
  for (const Step& step : of(steps)) joined += (joined.empty() ? "" : "+") + step->name();
  return joined;
}

std::vector<Group> group_steps(Steps steps, const std::vector<Slot>& slots, const Cut& cut, Backend backend,
                               bool fusion) {
  const auto tile_of = [&](std::size_t first, std::size_t last) {
    return TileChooser(steps.subspan(first, last - first), slots[last - 1].out, cut, false).choose();
  };
  const auto stands_alone = [&](std::size_t i) { return steps[i].observes || cut.has_state(*steps[i].operation); };
  std::vector<Group> groups;
  Tile open;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (count(slots[i].out) == 0) continue;
    if (backend == Backend::cuda || steps[i].observes || count(slots[i].in) == 0) {
      groups.push_back({i, i + 1, shape_of(slots[i].out), false});
      continue;
    }
    const Tile own = tile_of(i, i + 1);
    if (fusion && !groups.empty() && !stands_alone(i) && !stands_alone(i - 1) && count(slots[i - 1].in) > 0) {
      const Tile joint = tile_of(groups.back().first, i + 1);
      const bool parallel = joint.count >= std::min<Index>(thread_limit(), std::max(own.count, open.count));
      const bool compact = joint.bytes <= std::max(largest_shared_tile_bytes, 2 * std::min(own.bytes, open.bytes));
      if (joint.count > 1 && parallel && compact) {
        groups.back() = {groups.back().first, i + 1, joint.shape, true};
        open = joint;
        continue;
      }
    }
    groups.push_back({i, i + 1, own.shape, own.count > 1});
    open = own;
  }
  for (Group& group : groups) {
    if (!group.tiled || group.last - group.first > 1 || !steps[group.first]->traits().wide_tiles) continue;
    const Tile wide = TileChooser(group.of(steps), slots[group.first].out, cut, false).choose_wide();
    group.tile = wide.shape;
    group.tiled = wide.count > 1;
  }
  return groups;
}

Shape gathering_tile(const Step& step, const Box& own) {
  const TileChooser chooser({&step, 1}, own, {}, true);
  return (step->traits().wide_tiles ? chooser.choose_wide() : chooser.choose()).shape;
}

Index state_offset(const Step& step, const Box& block, const Box& tile) {
  Index states = 0;
  for (const Role role : step.in_order) {
    if (!keeps_state(step->need(role))) states = states * block[role].size() + tile[role].begin - block[role].begin;
  }
  return states * step->traits().state_bytes;
}

}  // namespace framepipe
