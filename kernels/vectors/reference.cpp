// Subtracts what the vectors around each one have in common.
#include <algorithm>
#include <cmath>

#include "kernels/copy/copy.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/order/order.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/vectors/items.hpp"
#include "kernels/vectors/operation.hpp"
#include "kernels/vectors/vectors.hpp"

namespace framepipe {
namespace {

using namespace vectors;

/// Up to this size, a group is quicker as each member's neighbourhood than as a narrow array of its own.
constexpr std::size_t largest_listed_group = 16;

/// Without the steps that the middle does not depend on.
MedianNetwork median_network(Index values) {
  const auto size = static_cast<std::int32_t>(round_up(values, 2));
  std::vector<Exchange> all;
  for_each_exchange(0, size, [&](Exchange step) { all.push_back(step); });
  std::vector<bool> needed(size);
  needed[size / 2 - 1] = needed[size / 2] = true;
  MedianNetwork network{size};
  for (auto step = all.rbegin(); step != all.rend(); ++step) {
    if (!needed[step->low] && !needed[step->high]) continue;
    needed[step->low] = needed[step->high] = true;
    network.steps.push_back(*step);
  }
  std::ranges::reverse(network.steps);
  return network;
}

template <class T>
Bands bands_for(const Neighbourhoods& near, Average average) {
  constexpr auto sizes = network_sizes<T>();
  constexpr int warp = 32;
  constexpr int fewest_samples = 8;
  const Index longest = near.longest();
  const auto* network = std::ranges::lower_bound(sizes, longest);
  if (average == Average::median && network == sizes.end()) return {};
  const Index vectors = near.size();
  Bands bands{.width = static_cast<int>(round_up(ceil_div(vectors, ceil_div(vectors, Bands::widest)), warp)),
              .samples = static_cast<int>(128 / sizeof(T)),
              .size = average == Average::median ? *network : static_cast<int>(longest)};

  std::vector<Index> starts{0};
  std::vector<std::int32_t> sources;
  for (Index first = 0; first < vectors; first += bands.width) {
    const Index end = std::min(first + bands.width, vectors);
    std::vector<std::int32_t> used(near.vectors.begin() + near.starts[first], near.vectors.begin() + near.starts[end]);
    for (Index v = first; v < end; ++v) used.push_back(static_cast<std::int32_t>(v));
    std::ranges::sort(used);
    sources.insert(sources.end(), used.begin(), std::unique(used.begin(), used.end()));
    bands.most_slots =
        std::max(bands.most_slots, static_cast<int>(std::ssize(sources) - starts.back()) + Bands::padding_slots);
    starts.push_back(std::ssize(sources));
  }
  while ((bands.most_slots + bands.width) * Index{sizeof(T)} * (bands.samples + 1) > Bands::shared_bytes) {
    if ((bands.samples /= 2) < fewest_samples) return {};
  }

  std::vector<std::uint16_t> slots((bands.size + 2) * vectors);
  for (Index v = 0; v < vectors; ++v) {
    const auto begin = sources.begin() + starts[v / bands.width];
    const auto end = sources.begin() + starts[v / bands.width + 1];
    const auto slot_of = [&](Index vector) {
      return std::lower_bound(begin, end, vector) - begin + Bands::padding_slots;
    };
    const auto set = [&](Index row, Index value) { slots[row * vectors + v] = static_cast<std::uint16_t>(value); };
    const Index count = std::ssize(near.of(v));
    set(0, slot_of(v));
    set(1, count);
    for (Index k = 0; k < bands.size; ++k) set(k + 2, k < count ? slot_of(near.of(v)[k]) : (k - count) % 2);
  }
  bands.starts = Table(std::move(starts));
  bands.sources = Table(std::move(sources));
  bands.slots = Table(std::move(slots));
  return bands;
}

template <class T>
class SubtractNeighbours final : public OnNeighbours {
 public:
  SubtractNeighbours(const ArrayInfo& array, const Neighbourhoods& near, Average average)
      : OnNeighbours("reference", array, near),
        median_(average == Average::median),
        network_(median_ ? median_network(near.longest()) : MedianNetwork{}),
        bands_(bands_for<T>(near, average)) {
    own_traits().cost = 2 + static_cast<double>(median_ ? std::ssize(network_.steps) : near.longest()) / 16;
  }

  Order input_order(Backend backend, const Order& at_hand) const override {
    return backend == Backend::cuda && bands_.samples == 0 ? all_roles : with_frames_slowest(at_hand);
  }
  Index scratch_bytes(Backend backend, const Shape& /*in*/, const Shape& /*out*/) const override {
    return backend == Backend::cpu ? panels_bytes() + network_.size * panel_bytes : 0;
  }

  void run(Context& context, const Call& call) const override {
    const WideReference<T> wide{frames_of<const T>(call.in), frames_of<T>(call.out), lists(context), median_};
    FRAMEPIPE_ON_BACKEND(
        context, subtract_on_cpu<T>(context, call, wide.near, network_),
        bands_.samples > 0 ? subtract_in_bands<T>(context, call, bands_, median_) : run_items_gpu(context, wide));
  }

 private:
  bool median_;
  MedianNetwork network_;
  Bands bands_;
};

/// Treats each group as an array. Groups that interleave are gathered first.
class SubtractGroups final : public LineOperation {
 public:
  SubtractGroups(const ArrayInfo& array, const std::vector<std::vector<std::int32_t>>& members, Average average)
      : LineOperation("reference", array, array, Role::vector, Need::whole) {
    std::vector<Index> sorted;
    for (const auto& group : members) {
      parts_.push_back(subtract_common(resized(array, Role::vector, std::ssize(group), array.type), average));
      sorted.insert(sorted.end(), group.begin(), group.end());
    }
    own_traits().lines_wanted = parts_.front()->traits().lines_wanted;
    own_traits().cost = parts_.front()->traits().cost;
    if (std::ranges::is_sorted(sorted)) return;
    own_traits().cost += 2;
    std::vector<Index> places(sorted.size());
    for (std::size_t i = 0; i < sorted.size(); ++i) places[sorted[i]] = static_cast<Index>(i);
    sorted_ = Table(std::move(sorted));
    places_ = Table(std::move(places));
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    Index most = 0;
    for (const auto& part : parts_) {
      const Shape own{in.frame, part->input().shape.vector, in.sample};
      most = std::max(most, part->scratch_bytes(backend, own, own));
    }
    const Index copy = count(in) * input().type.bytes();
    return most + (sorted_.empty() ? 0 : 2 * (copy + copy / 4));
  }

  void run(Context& context, const Call& call) const override {
    if (sorted_.empty()) return run_parts(context, call.in, call.out, call.missing);
    const View in = scratch_view(context, call.in.type, call.in.box, call.in.order);
    const View out = scratch_view(context, call.in.type, call.in.box, call.in.order);
    gather_points(context, call.in, in, Role::vector, context.table(sorted_));
    run_parts(context, in, out, call.missing);
    gather_points(context, out, call.out, Role::vector, context.table(places_));
  }

 private:
  void run_parts(Context& context, const View& in, const View& out, bool missing) const {
    Range group;
    const auto part_of = [&](const View& all) {
      View part = all.slice(with_range(all.box, Role::vector, group));
      part.box.vector = {0, group.size()};
      return part;
    };
    for (const auto& part : parts_) {
      const ScratchScope scope(context);
      group = {group.end, group.end + part->input().shape.vector};
      part->run(context, {part_of(in), part_of(out), missing});
    }
  }

  Operations parts_;
  Table<Index> sorted_;
  Table<Index> places_;
};

}  // namespace

std::shared_ptr<const Operation> subtract_common(const ArrayInfo& array, Average average) {
  return average == Average::median ? subtract_median(array, Role::vector)
                                    : remove_statistic(array, Role::vector, LineStatistic::mean);
}

std::shared_ptr<const Operation> subtract_neighbours(const ArrayInfo& array, const Neighbourhoods& near,
                                                     Average average) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<SubtractNeighbours<T>>(array, near, average);
  });
}

std::shared_ptr<const Operation> subtract_groups(const ArrayInfo& array, const std::vector<std::int32_t>& groups,
                                                 Average average) {
  std::vector<std::vector<std::int32_t>> members(std::ranges::max(groups) + 1);
  for (std::size_t v = 0; v < groups.size(); ++v) members[groups[v]].push_back(static_cast<std::int32_t>(v));
  if (std::ranges::any_of(members, [](const auto& group) { return group.size() > largest_listed_group; })) {
    return std::make_shared<SubtractGroups>(array, members, average);
  }
  Neighbourhoods near;
  for (const std::int32_t group : groups) {
    near.vectors.insert(near.vectors.end(), members[group].begin(), members[group].end());
    near.starts.push_back(std::ssize(near.vectors));
  }
  return subtract_neighbours(array, near, average);
}

}  // namespace framepipe
