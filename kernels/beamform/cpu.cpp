// For each pixel, the delays are computed with elements in the SIMD lanes, and the sums with images in them.
#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/beamform/maths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/beamform/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using beams::Scene;

/// The taps of some neighbouring elements, as arrays.
template <class V>
struct Taps {
  static constexpr int most = 128;
  static constexpr int parts = is_complex<V> ? 2 : 1;
  int index[most];
  RealOf<V> weights[2][parts][most];  ///< [early, late][part][element]

  HWY_NOINLINE void compute(const beams::Echo<V> echo, const RealOf<V>* HWY_RESTRICT positions, int count) {
    for (int first = 0; first < count; first += beams::spare_elements) {
#pragma GCC unroll 1
      for (int lane = 0; lane < beams::spare_elements; ++lane) {
        const beams::Tap<V> tap = echo.at(positions[first + lane]);
        index[first + lane] = tap.index;
        if constexpr (is_complex<V>) {
          weights[0][0][first + lane] = tap.early.re;
          weights[0][1][first + lane] = tap.early.im;
          weights[1][0][first + lane] = tap.late.re;
          weights[1][1][first + lane] = tap.late.im;
        } else {
          weights[0][0][first + lane] = tap.early;
          weights[1][0][first + lane] = tap.late;
        }
      }
    }
  }
};

/// Adds `count` elements to `totals`: N images times the weights' real parts, then times their imaginary parts.
template <class V, int N>
HWY_INLINE void add_elements(const Taps<V>& taps, int count, const V* lines, Index length,
                             RealOf<V> (&totals)[Taps<V>::parts][N * Taps<V>::parts]) {
  using T = RealOf<V>;
  constexpr int parts = Taps<V>::parts;
  const hn::CappedTag<T, N * parts> d;
  constexpr int lanes = hn::MaxLanes(d);
  constexpr int vectors = N * parts / lanes;
  constexpr int chains = vectors * parts < 8 ? 2 : 1;  // Few sums would wait for each other.
  hn::Vec<decltype(d)> sums[chains][parts][vectors];
  for (auto& chain : sums) {
    for (auto& part : chain) {
      for (auto& sum : part) sum = hn::Zero(d);
    }
  }
  for (int e = 0; e < count; ++e, lines += length * N) {
    const T* samples = reinterpret_cast<const T*>(lines + Index{taps.index[e]} * N);
#pragma GCC unroll 32
    for (int i = 0; i < 2 * vectors; ++i) {
      const auto x = hn::LoadU(d, samples + i * lanes);
      for (int part = 0; part < parts; ++part) {
        auto& sum = sums[i / vectors % chains][part][i % vectors];
        sum = hn::MulAdd(hn::Set(d, taps.weights[i / vectors][part][e]), x, sum);
      }
    }
  }
  for (const auto& chain : sums) {
    for (int part = 0; part < parts; ++part) {
      for (int i = 0; i < vectors; ++i) {
        hn::StoreU(hn::Add(chain[part][i], hn::LoadU(d, totals[part] + i * lanes)), d, totals[part] + i * lanes);
      }
    }
  }
}

/// `packed` is [angle][element][sample][image].
template <class V, int N>
HWY_INLINE void form_pixel(const Scene<V>& scene, const V* packed, Index first_image, Index column, Index depth) {
  const beams::Aperture aperture = aperture_of(scene, scene.x[column], scene.z[depth]);
  RealOf<V> totals[Taps<V>::parts][N * Taps<V>::parts]{};
  Taps<V> taps;
  for (int angle = 0; angle < scene.angles; ++angle) {
    const beams::Echo<V> echo(scene, scene.x[column], scene.z[depth], angle);
    for (int first = aperture.begin; first < aperture.end; first += Taps<V>::most) {
      const int count = std::min(Taps<V>::most, aperture.end - first);
      taps.compute(echo, scene.positions + first, count);
      const V* lines = packed + (Index{angle} * scene.elements + first) * scene.packed_length() * N;
      add_elements<V, N>(taps, count, lines, scene.packed_length(), totals);
    }
  }
  for (Index i = 0; i < std::min<Index>(N, scene.out.size.frame - first_image); ++i) {
    V& pixel = scene.out(first_image + i, column, depth);
    if constexpr (is_complex<V>) {
      pixel = {totals[0][2 * i] - totals[1][2 * i + 1], totals[0][2 * i + 1] + totals[1][2 * i]};
    } else {
      pixel = totals[0][i];
    }
  }
}

template <class V, int N>
HWY_NOINLINE void form_patch(const Scene<V>& scene, const V* packed, const Box& patch) {
  for (Index depth = patch.sample.begin; depth < patch.sample.end; ++depth) {
    for (Index column = patch.vector.begin; column < patch.vector.end; ++column) {
      form_pixel<V, N>(scene, packed, patch.frame.begin, column, depth);
    }
  }
}

template <class V>
void form_patch_of(const Scene<V>& scene, const V* packed, const Box& patch) {
  const int at_once = beams::images_at_once(scene.out.size.frame);
  (at_once == 16 ? form_patch<V, 16> : at_once == 4 ? form_patch<V, 4> : form_patch<V, 1>)(scene, packed, patch);
}

}  // namespace

void form_rf_patch(const Scene<float>& scene, const float* packed, const Box& patch) {
  form_patch_of(scene, packed, patch);
}
void form_iq_patch(const Scene<Complex<float>>& scene, const Complex<float>* packed, const Box& patch) {
  form_patch_of(scene, packed, patch);
}

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(form_rf_patch);
HWY_EXPORT(form_iq_patch);

namespace beams {
namespace {

template <class V>
void pack_line(const Scene<V>& scene, Index first_image, int images, Index line, V* packed) {
  const auto angle = static_cast<int>(line / scene.elements);
  const auto element = static_cast<int>(line % scene.elements);
  V* to = packed + line * scene.packed_length() * images;
  for (int i = 0; i < images; ++i) {
    for (Index s = 0; s < scene.packed_length(); ++s)
      to[s * images + i] = scene.sample(first_image + i, angle, element, s);
  }
}

}  // namespace

template <class V>
void form_images_cpu(Context& context, const Scene<V>& scene) {
  const int at_once = images_at_once(scene.out.size.frame);
  const Index lines = Index{scene.angles} * scene.elements;
  V* packed = context.scratch<V>(lines * scene.packed_length() * at_once);
  for (Index first = 0; first < scene.out.size.frame; first += at_once) {
    parallel_for(lines, [&](Index line) { pack_line(scene, first, at_once, line, packed); });
    // The pixels of a narrow patch hear nearly the same samples, which so stay in the nearest cache.
    const Tiling patches({{first, first + 1}, {0, scene.out.size.vector}, {0, scene.out.size.sample}}, {1, 16, 32},
                         all_roles);
    parallel_for(patches.size(), [&](Index number) {
      if constexpr (std::is_same_v<V, float>) {
        HWY_DYNAMIC_DISPATCH(form_rf_patch)(scene, packed, patches[number]);
      } else if constexpr (std::is_same_v<V, Complex<float>>) {
        HWY_DYNAMIC_DISPATCH(form_iq_patch)(scene, packed, patches[number]);
      } else {
        HWY_STATIC_DISPATCH(form_patch_of)(scene, packed, patches[number]);
      }
    });
  }
}
template void form_images_cpu(Context&, const Scene<float>&);
template void form_images_cpu(Context&, const Scene<double>&);
template void form_images_cpu(Context&, const Scene<Complex<float>>&);
template void form_images_cpu(Context&, const Scene<Complex<double>>&);

}  // namespace beams
}  // namespace framepipe
#endif
