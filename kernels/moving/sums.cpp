#include "kernels/moving/sums.hpp"

#include "kernels/moving/moving.hpp"

namespace framepipe {
namespace {

using moving::Statistic;
using moving::Sums;
using moving::Window;

class MovingSums final : public LineOperation {
 public:
  MovingSums(const char* name, const ArrayInfo& array, const Sums& sums)
      : LineOperation(name, array, {array.shape, sums.real_result() ? array.type.as_real() : array.type}, sums.along,
                      Need::margin, {.cost = 2, .lines_wanted = moving::cpu_lanes}),
        sums_(sums) {}

  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, sums_on_cpu(context, sums_, call), sums_on_gpu(context, sums_, call));
  }

  Range input_range(Range out) const override { return sums_.window.around(out); }
  Index fewest_columns(Backend /*backend*/) const override { return moving::cpu_lanes / 2; }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    if (backend == Backend::cpu) return sums_scratch_on_cpu(sums_, input().type, in, out);
    if (sums_.window.size() <= moving::longest_direct_window) return 0;
    // A tree for each part or size and one for the counts, each with 4/3 doubles per run, for lines rounded up to a
    // strip.
    const Index trees =
        sums_.statistic >= Statistic::rms && input().type.scalar == Scalar::f64 ? 4 : input().type.parts() + 1;
    const Index lines = count(in) / std::max<Index>(in[along()], 1);
    const Index runs = in[along()] / (input().type.bytes() == 4 ? 16 : 8) + 2;
    return trees * std::min(2 * lines, lines + 128) * runs * 11;
  }

 private:
  Sums sums_;
};

std::shared_ptr<const Operation> centred(const char* name, Statistic statistic, const ArrayInfo& array, Role along,
                                         Index window) {
  return std::make_shared<MovingSums>(name, array, Sums{statistic, along, Window::centred(window, array.shape[along])});
}

}  // namespace

std::shared_ptr<const Operation> moving_mean(const ArrayInfo& array, Role along, Index window) {
  return centred("moving mean", Statistic::mean, array, along, window);
}

std::shared_ptr<const Operation> subtract_moving_mean(const ArrayInfo& array, Role along, Index window) {
  return centred("subtract moving mean", Statistic::residual, array, along, window);
}

std::shared_ptr<const Operation> moving_rms(const ArrayInfo& array, Role along, Index window) {
  return centred("moving rms", Statistic::rms, array, along, window);
}

std::shared_ptr<const Operation> divide_by_moving_rms(const ArrayInfo& array, Role along, Index window) {
  return centred("divide by moving rms", Statistic::gain_control, array, along, window);
}

std::shared_ptr<const Operation> trailing_power_ratio(const ArrayInfo& array, Role along, Index short_window,
                                                      Index long_window) {
  const Sums sums{Statistic::power_ratio,
                  along,
                  {long_window - 1, 0},
                  short_window,
                  static_cast<double>(long_window) / static_cast<double>(short_window)};
  return std::make_shared<MovingSums>("power ratio", array, sums);
}

}  // namespace framepipe
