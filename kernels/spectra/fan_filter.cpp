// The f-k filter: a transform along each vector, a filter across the vectors, and the transform back.
#include "kernels/spectra/fan_filter.hpp"

#include <algorithm>

#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/spectra/planes.hpp"

namespace framepipe {
namespace fft {
namespace {

template <class T>
FanRule<T> rule_of(const Fan& fan, Index vectors, Index samples) {
  const auto size = static_cast<double>(vectors);
  const double in_bins = static_cast<double>(samples) / size;
  constexpr double huge = 1e18;  // Its square is finite in float32.
  const auto speed = [&](double value) { return static_cast<T>(std::min(value * in_bins, huge)); };
  const auto slope = [&](double width) { return static_cast<T>(1 / std::clamp(width * in_bins, 1 / huge, huge)); };
  // At a positive frequency, a wave that goes up has a negative wavenumber. At Nyquist, it has no direction.
  const Index last_frequency = fan.direction == Fan::Direction::both ? samples : (samples - 1) / 2;
  return {.slowest = speed(fan.speeds[0]),
          .rise = slope(fan.speeds[1] - fan.speeds[0]),
          .fastest = speed(fan.speeds[3]),
          .fall = slope(fan.speeds[3] - fan.speeds[2]),
          .offset = static_cast<T>(fan.reject ? 1 / size : 0),
          .scale = static_cast<T>((fan.reject ? -1 : 1) / size),
          .last_frequency = static_cast<T>(last_frequency),
          .bins = {fan.direction == Fan::Direction::up ? vectors / 2 + 1 : 1,
                   fan.direction == Fan::Direction::down ? (vectors + 1) / 2 : vectors}};
}

template <class T>
class FanSteps final : public PlaneSteps {
 public:
  // No fan includes 0 Hz, so unless the rest is kept or zeros follow, an offset can go before it costs precision.
  FanSteps(const ArrayInfo& array, const Fan& fan)
      : PlaneSteps(array, Role::sample, array.shape.sample + fan.pad_samples, !fan.reject && fan.pad_samples == 0),
        across_(array.shape.vector + fan.pad_vectors, array.type.as_complex()),
        rule_(rule_of<T>(fan, across_.size(), transform().size())) {}

  void filter(Context& context, const View& from, const View& to) const override {
    const Segments<T> in = whole_lines<T>(from, Role::vector);
    FilterJob<T> job{.rows = rows_of(in), .in = in, .out = whole_lines<T>(to, Role::vector), .rule = Rule::fan};
    job.rows.run = from.size(Role::sample);
    job.fan = rule_;
    job.fan.first_frequency = static_cast<T>(from.box.sample.begin);
    across_.run<T>(context, job);
  }

  Index filter_scratch_bytes(Backend backend, const Shape& bins) const override {
    return across_.scratch_bytes(backend, bins.frame * bins.sample);
  }
  bool reads_any_order(Backend backend) const override {
    return transposes(backend) || array().shape.vector >= transform().fewest_columns(backend);
  }
  Order bins_order(Backend backend, const Order& input) const override {
    return transposes(backend) && !quick_in_place(backend) ? time_major : input;
  }

 private:
  /// Whether the transforms along the samples can give the filter across the vectors rows, from either order.
  bool transposes(Backend backend) const {
    return array().shape.vector >= 16 && transform().transposes_freely(backend);
  }
  /// Whether that is not worth it: a vector's transform takes one trip as a row, and the filter no more on columns.
  bool quick_in_place(Backend backend) const {
    return transform().points() <= most_shared_points && is_smooth(transform().size()) && is_smooth(across_.size()) &&
           across_.fewest_columns(backend) != LineOperation::rows_only;
  }

  Transform across_;
  FanRule<T> rule_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> fan_filter(const ArrayInfo& array, const Fan& fan) {
  return with_precision(array.type.scalar, [&]<class T>(T) {
    return fft::plane_filter("fk_filter", std::make_shared<fft::FanSteps<T>>(array, fan));
  });
}

}  // namespace framepipe
