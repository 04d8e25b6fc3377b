#include <algorithm>

#include "kernels/values/maths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/values/cpu.cpp"
#include <hwy/foreach_target.h>
//
#include <hwy/contrib/math/math-inl.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace pointwise;

/// Highway's functions work on whole vectors, so values pass through padded batches of this many.
constexpr int batch = 256;

/// Calls `f(i, j, k, values)` for each batch of a row.
template <class F>
void for_each_batch(const Walk& walk, const F& f) {
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      for (Index k = 0; k < walk.size[2]; k += batch)
        f(i, j, k, static_cast<int>(std::min<Index>(batch, walk.size[2] - k)));
    }
  }
}

template <class T>
void complex_phase(const View& in, const View& out) {
  constexpr T pi = std::numbers::pi_v<T>;
  const hn::ScalableTag<T> d;
  const Walk walk = merged(walk_of(in, out));
  HWY_ALIGN std::array<T, batch> angles{};
  for_each_batch(walk, [&](Index i, Index j, Index k, int values) {
    const auto* from = walk.in_at<Complex<T>>(i, j, k);
    T* to = walk.out_at<T>(i, j, k);
    for (int e = 0; e < values; ++e) {
      const T larger = std::max(std::abs(from[e].re), std::abs(from[e].im));
      angles[e] = std::min(std::abs(from[e].re), std::abs(from[e].im)) / (larger > 0 ? larger : 1);
    }
    for (int e = 0; e < values; e += static_cast<int>(hn::Lanes(d))) {
      hn::Store(hn::Atan(d, hn::Load(d, &angles[e])), d, &angles[e]);
    }
    for (int e = 0; e < values; ++e) {
      const T quadrant = std::abs(from[e].im) > std::abs(from[e].re) ? pi / 2 - angles[e] : angles[e];
      const T half = std::copysign(T{1}, from[e].re) < 0 ? pi - quadrant : quadrant;
      to[e] = is_missing(from[e]) ? missing_value<T>() : std::copysign(half, from[e].im);
    }
  });
}

void to_real_values(const View& in, const View& out, ValueFunction function) {
  with_to_real(in.type, function, [&]<class V, ValueFunction F>(ToReal<V, F> f) {
    if constexpr (is_complex<V> && F == ValueFunction::phase) {
      complex_phase<RealOf<V>>(in, out);
    } else {
      map_values(in, out, f);
    }
  });
}

/// Box-Muller: fills `first` and `second` with independent standard normal numbers.
void normal_batch(const Walk& walk, Index i, Index j, Index k, int values, Noise noise, float* first, float* second) {
  const Position start = walk.position(i, j, k);
  Position step{};
  step[walk.role[2]] = 1;
  for (int e = 0; e < values; ++e) {
    const auto [u, v] =
        noise.uniforms({start.frame + e * step.frame, start.vector + e * step.vector, start.sample + e * step.sample});
    first[e] = u;
    second[e] = (2 * v - 1) * std::numbers::pi_v<float>;
  }
  const hn::ScalableTag<float> d;
  for (int e = 0; e < values; e += static_cast<int>(hn::Lanes(d))) {
    const auto radius = hn::Sqrt(hn::Abs(hn::Mul(hn::Set(d, 2.0F), hn::Log(d, hn::Load(d, first + e)))));
    const auto angle = hn::Load(d, second + e);
    hn::Store(hn::Mul(radius, hn::Cos(d, angle)), d, first + e);
    hn::Store(hn::Mul(radius, hn::Sin(d, angle)), d, second + e);
  }
}

void noise_values(const View& in, const View& out, const Noise& noise) {
  const Walk walk = walk_of(in, out);
  HWY_ALIGN std::array<float, batch> first{};
  HWY_ALIGN std::array<float, batch> second{};
  for_each_batch(walk, [&](Index i, Index j, Index k, int values) {
    normal_batch(walk, i, j, k, values, noise, first.data(), second.data());
    with_value_type(in.type, [&]<class V>(V) {
      const V* from = walk.in_at<V>(i, j, k);
      V* to = walk.out_at<V>(i, j, k);
      const auto sigma = static_cast<RealOf<V>>(noise.sigma);
      for (int e = 0; e < values; ++e) to[e] = from[e] + make_value<V>(first[e], second[e]) * sigma;
    });
  });
}

template <class V, class Z>
HWY_NOINLINE void multiply_typed(const View& in, const View& out, std::optional<Role> along, const Z* factors) {
  const Walk walk = walk_of(in, out);
  const int dimension = along ? walk.dimension(*along) : -1;
  for_each_batch(walk, [&](Index i, Index j, Index k, int values) {
    const V* __restrict from = walk.in_at<V>(i, j, k);
    Z* __restrict to = walk.out_at<Z>(i, j, k);
    if (dimension == 2) {
      for (int e = 0; e < values; ++e) to[e] = factors[k + e] * from[e];
    } else {
      const Z factor = factors[dimension == 1 ? j : dimension == 0 ? i : 0];
      for (int e = 0; e < values; ++e) to[e] = factor * from[e];
    }
  });
}

template <class V>
void mix_typed(Context& context, const View& in, const View& out, const Oscillator& oscillator,
               const Table<Complex<double>>& first_rotations) {
  using Z = Complex<RealOf<V>>;
  const Range points = in.box[oscillator.along];
  Z* rotations = context.scratch<Z>(points.size());
  for (Index start = 0; start < points.size(); start += first_rotations.size()) {
    const Complex<double> base = rotation_by(oscillator.cycles_at(points.begin + start));
    const Complex<double>* further = first_rotations.host();
    const Index values = std::min(first_rotations.size(), points.size() - start);
    for (Index k = 0; k < values; ++k) {
      const Complex<double> rotation = base * further[k];
      rotations[start + k] = make_value<Z>(rotation.re, rotation.im);
    }
  }
  multiply_typed<V>(in, out, oscillator.along, rotations);
}

void multiply_values(const View& in, const View& out, std::optional<Role> along, const void* factors) {
  with_value_type(
      in.type, [&]<class V>(V) { multiply_typed<V>(in, out, along, static_cast<const Complex<RealOf<V>>*>(factors)); });
}

void mix_values(Context& context, const View& in, const View& out, const Oscillator& oscillator,
                const Table<Complex<double>>& first_rotations) {
  with_value_type(in.type, [&]<class V>(V) { mix_typed<V>(context, in, out, oscillator, first_rotations); });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(to_real_values);
HWY_EXPORT(noise_values);
HWY_EXPORT(mix_values);
HWY_EXPORT(multiply_values);

void pointwise::multiply_cpu(const View& in, const View& out, std::optional<Role> along, const void* factors) {
  HWY_DYNAMIC_DISPATCH(multiply_values)(in, out, along, factors);
}

void pointwise::to_real_cpu(const View& in, const View& out, ValueFunction function) {
  HWY_DYNAMIC_DISPATCH(to_real_values)(in, out, function);
}

void pointwise::noise_cpu(const View& in, const View& out, const Noise& noise) {
  HWY_DYNAMIC_DISPATCH(noise_values)(in, out, noise);
}

void pointwise::mix_cpu(Context& context, const View& in, const View& out, const Oscillator& oscillator,
                        const Table<Complex<double>>& first_rotations) {
  HWY_DYNAMIC_DISPATCH(mix_values)(context, in, out, oscillator, first_rotations);
}

}  // namespace framepipe
#endif
