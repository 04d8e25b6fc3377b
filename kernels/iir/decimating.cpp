// Filtering and decimation are both linear, so a chunk's share of each decimated point is a weighted sum of its input
// points and of the states that enter it.
#include "kernels/iir/tapped_cascade.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_fused_sections = 8;

class DecimatingCascade final : public TappedCascade {
 public:
  explicit DecimatingCascade(const Neighbours& pair) : TappedCascade(pair) {
    own_traits().bridging = local_bridging(along(), {1, taps().down});
    own_traits().cost *= 0.7;
    own_form().readouts = share_weights(taps(), form().points);
  }

 private:
  void run_middle([[maybe_unused]] Context& context, const TappedJob& job, const Call& middle) const override {
    const Index factor = taps().down;
    [[maybe_unused]] const ChunkDecimation decimation{
        .out = lines_of<float>(middle.out, along()),
        .skipped = middle.out.box[along()].begin - job.filter.in.first / factor,
        .per_chunk = static_cast<int>(form().points / factor),
        .first_readout = static_cast<int>(first_share_of(taps())),
        .readouts = static_cast<int>(form().readouts.size())};
#if FRAMEPIPE_CUDA
    decimating_iir_gpu(context, job, decimation);
#endif
  }
};

}  // namespace

FusionRule filter_and_thin_rule() {
  const auto matches = [](const Neighbours& pair) {
    return pair.backend == Backend::cuda && decimates_after_iir(pair) &&
           pair.first_as<Cascade>()->filter().sections.size() <= most_fused_sections;
  };
  const auto rewrite = [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
    return std::make_shared<DecimatingCascade>(pair);
  };
  return {"filter-and-thin", matches, rewrite};
}

}  // namespace framepipe
