#include "kernels/values/values.hpp"

#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/values/maths.hpp"

namespace framepipe {
namespace {

using namespace pointwise;

class RealFunction final : public Operation {
 public:
  RealFunction(const ArrayInfo& array, ValueFunction function)
      : Operation(names.at(static_cast<std::size_t>(function)), array, {array.shape, array.type.as_real()}),
        function_(function) {
    if (function == ValueFunction::power) own_traits().least_safe_input = least_to_square(array.type.scalar);
  }

  ValueFunction function() const { return function_; }
  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, to_real_cpu(call.in, call.out, function_),
                         to_real_gpu(context, call.in, call.out, function_));
  }

 private:
  static constexpr std::array names{"abs", "power", "sign", "real", "imag", "phase"};
  ValueFunction function_;
};

class AddNoise final : public Operation {
 public:
  AddNoise(const ArrayInfo& array, const Noise& noise)
      : Operation("noise", array, array, {.cost = 6, .uses_position = {true, true, true}}), noise_(noise) {}

  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, noise_cpu(call.in, call.out, noise_), noise_gpu(context, call.in, call.out, noise_));
  }

 private:
  Noise noise_;
};

class MixDown final : public Operation {
 public:
  MixDown(const ArrayInfo& array, const Oscillator& oscillator)
      : Operation("demodulate", array, {array.shape, array.type.as_complex()}, {.cost = 2}), oscillator_(oscillator) {
    std::vector<Complex<double>> rotations(256);
    const Oscillator from_zero{oscillator.along, 0, oscillator.cycles_per_point};
    for (std::size_t k = 0; k < rotations.size(); ++k)
      rotations[k] = rotation_by(from_zero.cycles_at(static_cast<Index>(k)));
    first_rotations_ = Table(std::move(rotations));
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return backend == Backend::cpu ? in[oscillator_.along] * output().type.bytes() : 0;
  }
  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, mix_cpu(context, call.in, call.out, oscillator_, first_rotations_),
                         mix_gpu(context, call.in, call.out, oscillator_));
  }

 private:
  Oscillator oscillator_;
  Table<Complex<double>> first_rotations_;
};

template <class T>
class ComplexGain final : public Operation {
 public:
  ComplexGain(const ArrayInfo& array, Role along, const std::vector<double>& real, const std::vector<double>& imaginary)
      : Operation("gain", array, {array.shape, array.type.as_complex()}) {
    std::vector<Complex<T>> factors(real.size());
    for (std::size_t i = 0; i < real.size(); ++i) factors[i] = make_value<Complex<T>>(real[i], imaginary[i]);
    factors_ = Table(std::move(factors));
    if (real.size() > 1) along_ = along;
    own_traits().uses_position[along] = along_.has_value();
  }

  void run(Context& context, const Call& call) const override {
    const Complex<T>* factors = context.table(factors_) + (along_ ? call.out.box[*along_].begin : 0);
    FRAMEPIPE_ON_BACKEND(context, multiply_cpu(call.in, call.out, along_, factors),
                         multiply_gpu(context, call.in, call.out, along_, factors));
  }

 private:
  std::optional<Role> along_;
  Table<Complex<T>> factors_;
};

}  // namespace

std::shared_ptr<const Operation> complex_gain(const ArrayInfo& array, Role along, const std::vector<double>& real,
                                              const std::vector<double>& imaginary) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<ComplexGain<T>>(array, along, real, imaginary);
  });
}

std::shared_ptr<const Operation> real_function(const ArrayInfo& array, ValueFunction function) {
  return std::make_shared<RealFunction>(array, function);
}

std::optional<ValueFunction> real_function_of(const Operation& operation) {
  const auto* made = dynamic_cast<const RealFunction*>(&operation);
  return made == nullptr ? std::nullopt : std::optional(made->function());
}

std::shared_ptr<const Operation> add_noise(const ArrayInfo& array, double sigma, std::uint64_t seed) {
  return std::make_shared<AddNoise>(array, Noise{sigma, seed});
}

std::shared_ptr<const Operation> mix_down(const ArrayInfo& array, Role along, double first_cycles,
                                          double cycles_per_point) {
  const auto fraction = [](double cycles) { return cycles - std::rint(cycles); };
  return std::make_shared<MixDown>(array, Oscillator{along, fraction(first_cycles), fraction(cycles_per_point)});
}

}  // namespace framepipe
