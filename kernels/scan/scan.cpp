#include "kernels/scan/scan.hpp"

#include <numbers>

#include "kernels/scan/operation.hpp"

namespace framepipe {

std::shared_ptr<const Operation> integrate(const ArrayInfo& array, Role along, double step) {
  return with_value_type(array.type, [&]<class V>(V) {
    const scan::Integral<V> rule{{}, static_cast<RealOf<V>>(step / 2)};
    return make_scan("integrate", rule, array.shape, along, Missing::zero_restored);
  });
}

std::shared_ptr<const Operation> unwrap(const ArrayInfo& array, Role along, double period) {
  return with_precision(array.type.scalar, [&]<class T>(T) {
    const scan::Unwrapping<T> rule{{}, period, static_cast<T>(period), static_cast<T>(1 / period)};
    return make_scan("unwrap", rule, array.shape, along, Missing::zero_restored);
  });
}

std::shared_ptr<const Operation> mean_frequency(const ArrayInfo& array, Role along, double step) {
  return with_value_type(array.type, [&]<class V>(V) {
    const scan::MeanFrequency<V> rule{{}, 1 / (2 * std::numbers::pi * step)};
    return make_scan("mean frequency", rule, array.shape, along, Missing::zero);
  });
}

}  // namespace framepipe
