#pragma once

#ifdef __CUDACC__
#define R123_CUDA_DEVICE __host__ __device__
#endif
#define R123_USE_SSE 0  // Only Philox is used, and the intrinsics' headers are slow to compile.
#include <Random123/philox.h>

#include <numbers>

#include "kernels/runtime/map.hpp"
#include "kernels/runtime/values.hpp"
#include "kernels/values/values.hpp"

namespace framepipe::pointwise {

template <class V, ValueFunction F>
struct ToReal {
  using In = V;
  using Out = RealOf<V>;

  FRAMEPIPE_HD Out operator()(V x) const {
    if (is_missing(x)) return missing_value<Out>();
    switch (F) {
      case ValueFunction::abs: return magnitude(x);
      case ValueFunction::power: return squared(x);
      case ValueFunction::real: return real_part(x);
      case ValueFunction::imag: return imaginary_part(x);
      default:
        if (is_complex<V>) return std::atan2(imaginary_part(x), real_part(x));
        return std::copysign(Out{1}, real_part(x)) < 0 ? std::numbers::pi_v<Out> : 0;
    }
  }
};

/// Calls `use` with the function object for that type and function.
template <class Use>
void with_to_real(Type type, ValueFunction function, const Use& use) {
  with_precision(type.scalar, [&]<class T>(T) {
    if (!type.complex) return use(ToReal<T, ValueFunction::phase>{});
    switch (function) {
      case ValueFunction::abs: return use(ToReal<Complex<T>, ValueFunction::abs>{});
      case ValueFunction::power: return use(ToReal<Complex<T>, ValueFunction::power>{});
      case ValueFunction::real: return use(ToReal<Complex<T>, ValueFunction::real>{});
      case ValueFunction::imag: return use(ToReal<Complex<T>, ValueFunction::imag>{});
      default: return use(ToReal<Complex<T>, ValueFunction::phase>{});
    }
  });
}

struct Noise {
  double sigma;
  std::uint64_t seed;

  /// Two uniform numbers, the first in (0, 1], that depend on the seed and the position alone.
  FRAMEPIPE_HD std::array<float, 2> uniforms(const Position& at) const {
    const auto low = [](auto value) { return static_cast<std::uint32_t>(value); };
    const philox4x32_ctr_t bits = philox4x32_R(
        10, {{low(at.sample), low(at.sample >> 32), low(at.vector), low(at.frame)}}, {{low(seed), low(seed >> 32U)}});
    const auto unit = [](std::uint32_t word) {
      return (static_cast<float>(static_cast<int>(word >> 1U)) + 0.5F) * 0x1p-31F;
    };
    return {unit(bits.v[0]), unit(bits.v[1])};
  }
};

struct Oscillator {
  Role along;
  double first_cycles;
  double cycles_per_point;

  /// Within half a cycle of 0. The fused product keeps the fraction exact however large the index is.
  FRAMEPIPE_HD double cycles_at(Index point) const {
    const auto index = static_cast<double>(point);
    const double cycles = std::fma(index, cycles_per_point, -std::rint(index * cycles_per_point)) + first_cycles;
    return cycles - std::rint(cycles);
  }
};

void to_real_cpu(const View& in, const View& out, ValueFunction function);
void to_real_gpu(Context& context, const View& in, const View& out, ValueFunction function);
void noise_cpu(const View& in, const View& out, const Noise& noise);
void noise_gpu(Context& context, const View& in, const View& out, const Noise& noise);
/// `first_rotations` holds exp(-2 pi i k cycles_per_point) for the first few k.
void mix_cpu(Context& context, const View& in, const View& out, const Oscillator& oscillator,
             const Table<Complex<double>>& first_rotations);
void mix_gpu(Context& context, const View& in, const View& out, const Oscillator& oscillator);
/// `factors` are complex, in the precision of `out`: one for each of its points `along`, or else one for all.
void multiply_cpu(const View& in, const View& out, std::optional<Role> along, const void* factors);
void multiply_gpu(Context& context, const View& in, const View& out, std::optional<Role> along, const void* factors);

inline Complex<double> rotation_by(double cycles) {
  return {std::cos(2 * std::numbers::pi * cycles), -std::sin(2 * std::numbers::pi * cycles)};
}

}  // namespace framepipe::pointwise
