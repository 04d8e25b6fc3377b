#include "kernels/runtime/items.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/walk.hpp"
#include "kernels/vectors/items.hpp"
#include "kernels/vectors/vectors.hpp"

namespace framepipe {
namespace {

using namespace vectors;

/// Memory bounds this loop, so wider instructions would gain nothing.
template <class T>
void differences_on_cpu(const Call& call, Index span, T factor) {
  const Walk walk = walk_of(call.in.slice(call.out.box), call.out);
  const Index ahead = span * call.in.stride.vector;
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      const T* __restrict from = walk.in_at<T>(i, j);
      T* __restrict to = walk.out_at<T>(i, j);
      for (Index k = 0; k < walk.size[2]; ++k) {
        to[k * walk.out_stride[2]] = (from[k * walk.in_stride[2] + ahead] - from[k * walk.in_stride[2]]) * factor;
      }
    }
  }
}

class DifferenceOver final : public LineOperation {
 public:
  DifferenceOver(const ArrayInfo& array, Index span, double factor)
      : LineOperation("strain", array, resized(array, Role::vector, array.shape.vector - span, array.type),
                      Role::vector, Need::margin, {.bridging = local_bridging(Role::vector)}),
        span_(span),
        factor_(factor) {
    own_traits().bridging->delays = Table(std::vector<Index>{-(span / 2)});
    own_traits().bridging->ignores_offsets = true;
  }

  Range input_range(Range out) const override { return {out.begin, out.end + span_}; }
  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return with_frames_slowest(at_hand); }

  void run(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) {
      const Differences<T> job{Runs(call.out), frames_of<const T>(call.in), frames_of<T>(call.out), span_,
                               static_cast<T>(factor_)};
      FRAMEPIPE_ON_BACKEND(context, differences_on_cpu(call, span_, job.factor), run_items_gpu(context, job));
    });
  }

 private:
  Index span_;
  double factor_;
};

}  // namespace

std::shared_ptr<const Operation> difference_over(const ArrayInfo& array, Index span, double factor) {
  return std::make_shared<DifferenceOver>(array, span, factor);
}

}  // namespace framepipe
