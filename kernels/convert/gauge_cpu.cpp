#include <algorithm>
#include <array>

#include "kernels/convert/gauge.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convert/gauge_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace conversion;

constexpr Index width = 64;

/// Extremes side by side, so that the loop over them vectorises.
class Strip {
 public:
  Strip() {
    lowest_.fill(Extremes{}.lowest);
    highest_.fill(Extremes{}.highest);
  }

  /// Point i along `across` goes to place i % width.
  template <class T, class Rounding>
  void add(const View& values, Role across, const Rounding rounding) {
    const Order order = with_fastest(values.order, across);
    const Index stride = values.stride[across];
    for (Index a = 0; a < values.size(order[0]); ++a) {
      for (Index b = 0; b < values.size(order[1]); ++b) {
        const T* row =
            reinterpret_cast<const T*>(values.data) + a * values.stride[order[0]] + b * values.stride[order[1]];
        for (Index left = values.size(across); left > 0; left -= width, row += width * stride) {
          add_run(row, stride, std::min(left, width), rounding);
        }
      }
    }
  }

  Extremes operator[](Index place) const {
    const auto i = static_cast<std::size_t>(place);
    return {lowest_[i], highest_[i], error_[i]};
  }

  Extremes joined() const { return {std::ranges::min(lowest_), std::ranges::max(highest_), std::ranges::max(error_)}; }

 private:
  template <class T, class Rounding>
  void add_run(const T* __restrict run, Index stride, Index points, const Rounding rounding) {
    for (Index i = 0; i < points; ++i) {
      const auto place = static_cast<std::size_t>(i);
      Extremes own = (*this)[i];
      include(run[i * stride], rounding, own);
      lowest_[place] = own.lowest;
      highest_[place] = own.highest;
      error_[place] = own.error;
    }
  }

  std::array<double, width> lowest_{};
  std::array<double, width> highest_{};
  std::array<double, width> error_{};
};

void gauge_values(const View& values, const Encoding& encoding) {
  const Role across = fastest_role(values.order, values.shape());
  const Index vectors_at_once = across == Role::vector ? width : 1;
  for (Index first = values.box.vector.begin; first < values.box.vector.end; first += vectors_at_once) {
    Box box = values.box;
    box.vector = intersect(box.vector, {first, first + vectors_at_once});
    Strip strip;
    with_precision(values.type.scalar, [&]<class T>(T) {
      with_rounding(encoding, [&](auto rounding) { strip.add<T>(values.slice(box), across, rounding); });
    });
    for (Index i = 0; i < box.vector.size(); ++i) {
      encoding.gauge->add(first + i, across == Role::vector ? strip[i] : strip.joined());
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(gauge_values);

void conversion::gauge_cpu(const View& values, const Encoding& encoding) {
  HWY_DYNAMIC_DISPATCH(gauge_values)(values, encoding);
}

}  // namespace framepipe
#endif
