#include "kernels/gradient/gradient.hpp"

#include "kernels/gradient/differences.hpp"

namespace framepipe {
namespace {

class Gradient final : public LineOperation {
 public:
  Gradient(const ArrayInfo& array, Role along, double step)
      : LineOperation("differentiate", array, array, along, Need::margin, {.bridging = local_bridging(along)}),
        step_(step) {
    own_traits().bridging->ignores_offsets = true;
  }

  void run(Context& context, const Call& call) const override {
    with_value_type(input().type, [&]<class V>(V) {
      const Differences<V> job{lines_of<const V>(call.in, along()), lines_of<V>(call.out, along()),
                               static_cast<RealOf<V>>(1 / step_)};
      FRAMEPIPE_ON_BACKEND(context, differences_on_cpu(job), differences_on_gpu(context, job));
    });
  }

  Range input_range(Range out) const override { return {out.begin - 1, out.end + 1}; }
  Index fewest_columns(Backend /*backend*/) const override { return 4; }

 private:
  double step_;
};

}  // namespace

std::shared_ptr<const Operation> gradient(const ArrayInfo& array, Role along, double step) {
  return std::make_shared<Gradient>(array, along, step);
}

}  // namespace framepipe
