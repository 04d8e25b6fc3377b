#include "kernels/beamform/packing.hpp"

#include <algorithm>

namespace framepipe::beams {
namespace {

enum class Arrangement : std::uint8_t { as_given, swapped, folded, diagonals };

/// A stripe's own work, in lines.
constexpr Index stripe_cost = 8;

struct Arranged {
  std::vector<Stripe> stripes;
  std::vector<int> first_origins;
  std::vector<Origin> origins;
  bool diagonal = false;

  Index cost() const { return std::ssize(first_origins) + stripe_cost * std::ssize(stripes); }
};

Arranged arrange(std::vector<Trace> traces, Arrangement how, int slots) {
  for (Trace& trace : traces) {
    const bool folds = how >= Arrangement::folded && trace.transmit > trace.receiver;
    if (folds || how == Arrangement::swapped) std::swap(trace.transmit, trace.receiver);
    if (how == Arrangement::diagonals) trace.transmit -= trace.receiver;
  }
  const auto place = [slots](const Trace& trace) {
    return std::array{trace.transmit - trace.transmit % slots, trace.receiver, trace.transmit % slots};
  };
  std::ranges::stable_sort(traces, {}, place);
  Arranged result{.diagonal = how == Arrangement::diagonals};
  for (auto trace = traces.begin(); trace != traces.end();) {
    const int transmit = place(*trace)[0];
    const int receiver = trace->receiver;
    if (result.stripes.empty() || result.stripes.back().transmit != transmit || result.stripes.back().end != receiver) {
      result.stripes.push_back({transmit, receiver, receiver, static_cast<int>(result.first_origins.size())});
    }
    ++result.stripes.back().end;
    for (int slot = 0; slot < slots; ++slot) {
      result.first_origins.push_back(static_cast<int>(result.origins.size()));
      for (; trace != traces.end() && place(*trace) == std::array{transmit, receiver, slot}; ++trace) {
        result.origins.push_back(trace->origin);
      }
    }
  }
  return result;
}

Arranged cheapest(const std::vector<Trace>& traces, bool reciprocal, int slots) {
  Arranged best = arrange(traces, Arrangement::as_given, slots);
  for (const Arrangement how : {Arrangement::swapped, Arrangement::folded, Arrangement::diagonals}) {
    if (!reciprocal || (how == Arrangement::diagonals && slots > 1)) break;
    if (Arranged other = arrange(traces, how, slots); other.cost() < best.cost()) best = std::move(other);
  }
  return best;
}

}  // namespace

Index Packing::most_lines() const {
  Index most = 0;
  for (const Part& part : parts) most = std::max(most, part.lines.size());
  return most;
}

Packing pack_traces(const std::vector<std::vector<Trace>>& parts, bool reciprocal, int slots) {
  Packing packing{.slots = slots};
  Arranged all;
  for (const std::vector<Trace>& traces : parts) {
    const Arranged own = cheapest(traces, reciprocal, slots);
    const auto after = [](const auto& known, const auto& more) {
      return Range{std::ssize(known), std::ssize(known) + std::ssize(more)};
    };
    packing.parts.push_back(
        {after(all.stripes, own.stripes), after(all.first_origins, own.first_origins), own.diagonal});
    for (const int first : own.first_origins) all.first_origins.push_back(first + static_cast<int>(all.origins.size()));
    all.stripes.insert(all.stripes.end(), own.stripes.begin(), own.stripes.end());
    all.origins.insert(all.origins.end(), own.origins.begin(), own.origins.end());
  }
  all.first_origins.push_back(static_cast<int>(all.origins.size()));
  packing.stripes = Table(std::move(all.stripes));
  packing.first_origins = Table(std::move(all.first_origins));
  packing.origins = Table(std::move(all.origins));
  return packing;
}

}  // namespace framepipe::beams
