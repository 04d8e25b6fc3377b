// Filtering and decimation are both linear, so a chunk's share of each decimated point is a weighted sum of its input
// points and of the states that enter it.
#include "kernels/iir/tapped_cascade.hpp"

namespace framepipe {
namespace {

/// With a smaller factor, a chunk has nearly as many readouts as points.
constexpr Index least_factor = 4;
constexpr std::size_t most_fused_sections = 8;

class DecimatingCascade final : public TappedCascade {
 public:
  explicit DecimatingCascade(const Neighbours& pair)
      : TappedCascade(pair), first_readout_(signed_ceil_div(-taps().advances[0], taps().down)) {
    const Polyphase& filter = taps();
    own_traits().bridging = local_bridging(along(), {1, filter.down});
    own_traits().cost *= 0.7;
    const auto newest = [&](Index k) { return k * filter.down + filter.advances[0]; };
    for (Index k = first_readout_; newest(k) - (filter.length() - 1) < form().points; ++k) {
      std::vector<double>& readout = own_form().readouts.emplace_back();
      for (Index point = 0; point < form().points; ++point) {
        const Index j = newest(k) - point;
        readout.push_back(j >= 0 && j < filter.length() ? filter.taps[static_cast<std::size_t>(j)] : 0);
      }
    }
  }

 private:
  void run_middle([[maybe_unused]] Context& context, const TappedJob& job, const Call& middle) const override {
    const Index factor = taps().down;
    [[maybe_unused]] const ChunkDecimation decimation{
        .out = lines_of<float>(middle.out, along()),
        .skipped = middle.out.box[along()].begin - job.filter.in.first / factor,
        .per_chunk = static_cast<int>(form().points / factor),
        .first_readout = static_cast<int>(first_readout_),
        .readouts = static_cast<int>(form().readouts.size())};
#if FRAMEPIPE_CUDA
    decimating_iir_gpu(context, job, decimation);
#endif
  }

  Index first_readout_;
};

}  // namespace

FusionRule filter_and_thin_rule() {
  const auto matches = [](const Neighbours& pair) {
    const Polyphase* taps = TappedCascade::taps_of(pair);
    return taps != nullptr && taps->down >= least_factor && taps->down <= most_chunk_points &&
           pair.first_as<Cascade>()->filter().sections.size() <= most_fused_sections;
  };
  const auto rewrite = [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
    return std::make_shared<DecimatingCascade>(pair);
  };
  return {"filter-and-thin", matches, rewrite};
}

}  // namespace framepipe
