// Linear filling is two scans: one forward for the last value before each gap, and one backward for the next.
#include "kernels/fill/fill.hpp"

#include "kernels/copy/copy.hpp"
#include "kernels/scan/operation.hpp"

namespace framepipe {
namespace {

template <class V>
class FillLinear final : public LineOperation {
 public:
  FillLinear(const ArrayInfo& array, Role along, double empty_value)
      : LineOperation("fill linear", array, array, along, Need::whole), empty_value_(static_cast<T>(empty_value)) {}

  void run(Context& context, const Call& call) const override {
    if (!call.missing) return copy_view(context, call.in, call.out);
    View last_values = pitched_view(nullptr, type_of<Complex<T>>, call.in.box, call.in.order);
    last_values.data = context.scratch<std::byte>(span_bytes(last_values));
    const Index parts = input().type.parts();
    for (Index part = 0; part < parts; ++part) {
      Lines<T> out = lines_of<T>(call.out, along());
      out.data += part;
      for (Index* stride : {&out.point_stride, &out.outer_stride, &out.inner_stride}) *stride *= parts;
      scan::run_scan<scan::LookBack<V>>(
          context,
          {{{}, part == 1}, lines_of<const V>(call.in, along()), lines_of<Complex<T>>(last_values, along()), nullptr});
      scan::run_scan<scan::Interpolate<T>>(
          context,
          {{{}, part == 0 ? empty_value_ : 0}, lines_of<const Complex<T>>(last_values, along()), out, nullptr});
    }
  }

  /// What passes between the scans is a pair of reals, so complex lines cannot be cut.
  Operations decomposed() const override {
    if (is_complex<V>) return {};
    return {make_scan("find last values", scan::LookBack<T>{}, input().shape, along(), Missing::handled),
            make_scan("interpolate", scan::Interpolate<T>{{}, empty_value_}, input().shape, along(), Missing::removed)};
  }

  Missing missing() const override { return Missing::removed; }
  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return count(in) * Index{sizeof(Complex<T>)} * 6 / 5;  // With row padding and the scans' own.
  }
  Index fewest_columns(Backend /*backend*/) const override { return 8; }
  Index lines_wanted() const override { return 16; }
  double cost() const override { return 3; }

 private:
  using T = RealOf<V>;
  T empty_value_;
};

}  // namespace

std::shared_ptr<const Operation> fill_linear(const ArrayInfo& array, Role along, double empty_value) {
  return with_value_type(array.type, [&]<class V>(V) -> std::shared_ptr<const Operation> {
    return std::make_shared<FillLinear<V>>(array, along, empty_value);
  });
}

}  // namespace framepipe
