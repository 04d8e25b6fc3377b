#include "kernels/iir/fir_after.hpp"

#include <algorithm>

#include "kernels/iir/cascade.hpp"

namespace framepipe {

const Polyphase* fir_after_iir(const Neighbours& pair) {
  constexpr Index fewest_reaches = 8;  // On a shorter line, the ends are too much of the work.
  const auto cascade = pair.first_as<Cascade>();
  const Polyphase* taps = polyphase_of(*pair.second);
  if (!cascade || taps == nullptr) return nullptr;
  const Role along = cascade->along();
  const Index reach = std::max<Index>(first_reach_of(*taps).size(), most_chunk_points / 2);
  // Chunks round on the CPU as they do on the GPU.
  const bool fusable = cascade->is_whole_filter() && cascade->in_float32(Backend::cuda) &&
                       pair.second->need(along) == Need::margin && taps->up == 1 &&
                       pair.second->input().shape[along] >= fewest_reaches * reach;
  return fusable ? taps : nullptr;
}

bool decimates_after_iir(const Neighbours& pair) {
  constexpr Index least_factor = 4;  // Below it, a chunk has nearly as many shares as points.
  const Polyphase* taps = fir_after_iir(pair);
  return taps != nullptr && taps->hold_ends && taps->down >= least_factor && taps->down <= most_chunk_points;
}

Box chunks_input(const Cascade& cascade, const Operation& fir, const Box& out) {
  Box in = cascade.input_box(fir.input_box(out));
  in[cascade.along()].begin -= in[cascade.along()].begin % polyphase_of(fir)->down;
  return in;
}

Range first_reach_of(const Polyphase& taps) {
  const auto [least, most] = std::ranges::minmax(taps.advances);
  return {std::min<Index>(least - (taps.length() - 1), 0), std::max<Index>(most, 0) + 1};
}

Index first_share_of(const Polyphase& taps) { return signed_ceil_div(-taps.advances[0], taps.down); }

std::vector<std::vector<double>> share_weights(const Polyphase& taps, Index points) {
  std::vector<std::vector<double>> shares;
  const Index first_newest = first_share_of(taps) * taps.down + taps.advances[0];
  for (Index newest = first_newest; newest - (taps.length() - 1) < points; newest += taps.down) {
    std::vector<double>& weights = shares.emplace_back();
    for (Index point = 0; point < points; ++point) {
      const Index j = newest - point;
      weights.push_back(j >= 0 && j < taps.length() ? taps.taps[static_cast<std::size_t>(j)] : 0);
    }
  }
  return shares;
}

}  // namespace framepipe
