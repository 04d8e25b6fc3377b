// A short FIR filter or a shift after an IIR filter works on each chunk before that is stored.
#include <algorithm>

#include "kernels/iir/tapped_cascade.hpp"

namespace framepipe {
namespace {

class SlidingCascade final : public TappedCascade {
 public:
  explicit SlidingCascade(const Neighbours& pair) : TappedCascade(pair) {
    // What a shift brings into a line depends on values that may lie outside the block, even if it has none inside.
    if (!taps().delays.empty()) own_traits().bridging.reset();
    own_traits().cost += 0.3;
    if (!taps().per_vector()) std::ranges::copy(taps().taps, common_.emplace().rbegin());
  }

 private:
  void run_middle(Context& context, const TappedJob& job, const Call& middle) const override {
    const Range reach = reach_of(middle.out.box[along()]);
    [[maybe_unused]] const Range points{reach.begin - job.filter.in.first, reach.end - job.filter.in.first};
    [[maybe_unused]] const PhaseJob<float> phases = phase_job_of(fir(), context, middle);
#if FRAMEPIPE_CUDA
    sliding_iir_gpu(context, job, phases, common_, points);
#endif
  }

  std::optional<SlidingTaps> common_;
};

}  // namespace

FusionRule filter_and_slide_rule() {
  const auto matches = [](const Neighbours& pair) {
    const Polyphase* taps = fir_after_iir(pair);
    return pair.backend == Backend::cuda && taps != nullptr && taps->down == 1 && taps->length() <= most_sliding_taps;
  };
  const auto rewrite = [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
    return std::make_shared<SlidingCascade>(pair);
  };
  return {"filter-and-slide", matches, rewrite};
}

}  // namespace framepipe
