#include "kernels/scan/scan.hpp"

#include <numbers>

#include "kernels/scan/operation.hpp"

namespace framepipe {
namespace {

using scan::ScanOperation;

/// Whole lines with nothing missing take the quicker rule.
template <class T>
class MeanFrequencyOperation final : public ScanOperation<scan::MeanFrequencyOfPresent<T>> {
 public:
  using General = ScanOperation<scan::MeanFrequencyOfPresent<T>>;

  MeanFrequencyOperation(const scan::MeanFrequency<T>& rule, const Shape& shape, Role along)
      : General("mean frequency", {rule}, shape, along, std::nullopt), quick_("", rule, shape, along, std::nullopt) {}

  void run(Context& context, const Call& call) const override {
    call.missing || call.state != nullptr ? General::run(context, call) : quick_.run(context, call);
  }

 private:
  ScanOperation<scan::MeanFrequency<T>> quick_;
};

}  // namespace

std::shared_ptr<const Operation> integrate(const ArrayInfo& array, Role along, double step) {
  return with_value_type(array.type, [&]<class V>(V) -> std::shared_ptr<const Operation> {
    using Rule = scan::Integral<V>;
    const Rule rule{{}, static_cast<RealOf<V>>(step / 2)};
    return std::make_shared<ScanOperation<Rule>>("integrate", rule, array.shape, along, Bridging{.along = along});
  });
}

std::shared_ptr<const Operation> unwrap(const ArrayInfo& array, Role along, double period) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    using Rule = scan::Unwrapping<T>;
    const Rule rule{{}, period, static_cast<T>(period), static_cast<T>(1 / period)};
    const Bridging skipping{.along = along, .holds = true, .warns = false};
    return std::make_shared<ScanOperation<Rule>>("unwrap", rule, array.shape, along, skipping);
  });
}

std::shared_ptr<const Operation> mean_frequency(const ArrayInfo& array, Role along, double step) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    const scan::MeanFrequency<T> rule{1 / (2 * std::numbers::pi * step)};
    return std::make_shared<MeanFrequencyOperation<T>>(rule, array.shape, along);
  });
}

}  // namespace framepipe
