// For each pixel, the delays are computed with elements in the SIMD lanes, and the sums with images in them. The ways
// back to the elements are found once, and serve all transmits.
#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/beamform/maths.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/beamform/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using beams::Scene;
using beams::spare_elements;

template <class V>
constexpr int parts_of = is_complex<V> ? 2 : 1;

/// Calls `f(i)` for `count` elements and a few spare ones, in loops that vectorise.
template <class F>
HWY_INLINE void for_elements(int count, const F& f) {
  for (int first = 0; first < count; first += spare_elements) {
#pragma GCC unroll 1
#pragma GCC ivdep
    for (int lane = 0; lane < spare_elements; ++lane) f(first + lane);
  }
}

/// The paths from one pixel to the elements that hear it, as arrays.
template <class V>
class Paths {
 public:
  using T = RealOf<V>;

  HWY_NOINLINE void find(const Scene<V>& scene, beams::Point place) {
    const beams::Pixel<V> pixel(scene, place);
    pixel_ = pixel;
    heard_ = pixel.aperture();
    const int first = first_ = heard_.begin;
    const int count = std::max(heard_.end - first, 0);
    stride_ = count + spare_elements;
    if (std::ssize(numbers_) < 3 * stride_) numbers_.resize(3 * stride_);
    T* detours = numbers_.data();
    T* weights = detours + stride_;
    const auto keep = [&](int i, beams::Path<T> path) {
      detours[i] = path.detour;
      weights[i] = path.weight;
    };
    if (scene.shaped) {
      const Scene<V> own = scene;  // A local copy cannot alias the arrays.
      for_elements(count, [&](int i) { keep(i, pixel.template rough_path<true>(own, first + i)); });
      for (int i = 0; i < count; ++i) {
        if (weights[i] == pixel.doubtful) weights[i] = pixel.decided_weight(scene, first + i);
      }
      while (heard_.begin < heard_.end && weights[heard_.begin - first] == 0) ++heard_.begin;
      while (heard_.begin < heard_.end && weights[heard_.end - 1 - first] == 0) --heard_.end;
    } else {
      for_elements(count, [&](int i) { keep(i, pixel.template rough_path<false>(scene, first + i)); });
    }
    if constexpr (is_complex<V>) {
      T* imaginary = weights + stride_;
      const T cycles_per_sample = scene.detour_cycles;
      for_elements(count, [&](int i) {
        const V turn = beams::turned<V>(weights[i], detours[i] * cycles_per_sample);
        weights[i] = turn.re;
        imaginary[i] = turn.im;
      });
    }
  }

  HWY_NOINLINE beams::Arrival<T> arrival(const Scene<V>& scene, int transmit) const {
    return pixel_.template arrival<spare_elements>(scene, transmit);
  }

  const beams::Aperture& heard() const { return heard_; }

  /// The paths from some element on.
  struct From {
    const T* detours;
    Index stride;

    HWY_INLINE V weight(int i) const { return make_value<V>(detours[stride + i], detours[parts_of<V> * stride + i]); }
  };
  From from(int element) const { return {numbers_.data() + element - first_, stride_}; }

 private:
  beams::Pixel<V> pixel_;
  beams::Aperture heard_;
  int first_ = 0;
  Index stride_ = 0;
  std::vector<T> numbers_;
};

/// The taps of some neighbouring elements, as arrays: each adds one weight times sample `index`, and one times the
/// next.
template <class V>
struct Taps {
  using T = RealOf<V>;
  using From = typename Paths<V>::From;
  static constexpr int most = 128;
  static constexpr int parts = parts_of<V>;
  int index[most];
  T weights[2][parts][most];  ///< [early, late][part][element]

  /// `out` counts only on a diagonal.
  template <bool diagonal>
  HWY_NOINLINE void compute(const beams::Arrival<T> arrival, const From back, const From out, int count, int samples) {
    for_elements(count, [&](int i) {
      const beams::Tap<T> tap(arrival.whole, arrival.fraction + back.detours[i] + (diagonal ? out.detours[i] : 0));
      const V weight = diagonal ? back.weight(i) * out.weight(i) : back.weight(i);
      index[i] = tap.index_within(samples);
      weights[0][0][i] = real_part(weight) * (1 - tap.late);
      weights[1][0][i] = real_part(weight) * tap.late;
      if constexpr (is_complex<V>) {
        weights[0][1][i] = weight.im * (1 - tap.late);
        weights[1][1][i] = weight.im * tap.late;
      }
    });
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

/// `packed` is [line][sample][image].
template <class V, int N>
HWY_INLINE void add_stripe(const Scene<V>& scene, const V* packed, const beams::Stripe& stripe, const Paths<V>& paths,
                           V (&pixels)[N]) {
  const int offset = scene.diagonal ? stripe.transmit : 0;
  const int begin = std::max({stripe.begin, paths.heard().begin, paths.heard().begin - offset});
  const int end = std::min({stripe.end, paths.heard().end, paths.heard().end - offset});
  if (begin >= end) return;
  const beams::Arrival<RealOf<V>> arrival = paths.arrival(scene, stripe.transmit);
  if (arrival.weight == 0) return;
  RealOf<V> totals[Taps<V>::parts][N * Taps<V>::parts]{};
  Taps<V> taps;
  const auto compute = scene.diagonal ? &Taps<V>::template compute<true> : &Taps<V>::template compute<false>;
  for (int first = begin; first < end; first += Taps<V>::most) {
    const int count = std::min(Taps<V>::most, end - first);
    (taps.*compute)(arrival, paths.from(first), paths.from(first + offset), count,
                    static_cast<int>(scene.in.size.sample));
    const V* lines = packed + Index{stripe.line + first - stripe.begin} * scene.packed_length() * N;
    add_elements<V, N>(taps, count, lines, scene.packed_length(), totals);
  }
  const V turn = beams::turned<V>(arrival.weight, arrival.cycles);
  for (int i = 0; i < N; ++i) {
    if constexpr (is_complex<V>) {
      pixels[i] += turn * V{totals[0][2 * i] - totals[1][2 * i + 1], totals[0][2 * i + 1] + totals[1][2 * i]};
    } else {
      pixels[i] += turn * totals[0][i];
    }
  }
}

/// The frames of `patch` are planes. A bundle of its pixels takes each stripe together, while that is in cache.
template <class V, int N>
HWY_NOINLINE void form_patch(const Scene<V>& scene, const V* packed, Index first_image, const Box& patch) {
  constexpr int most_pixels = 32;
  constexpr int most_paths = 1 << 13;
  const Index bundle = scene.stripe_count == 1 ? 1 : std::clamp(most_paths / scene.places.count, 1, most_pixels);
  const Index width = patch.vector.size();
  const Index plane = patch.frame.begin;
  std::array<Paths<V>, most_pixels> paths;
  V sums[most_pixels][N];
  for (Index first = 0; first < count(patch); first += bundle) {
    const Index pixels = std::min(bundle, count(patch) - first);
    const auto column = [&](Index p) { return patch.vector.begin + (first + p) % width; };
    const auto depth = [&](Index p) { return patch.sample.begin + (first + p) / width; };
    for (Index p = 0; p < pixels; ++p) {
      paths[p].find(scene, {scene.x[column(p)], scene.y[plane], scene.z[depth(p)]});
      std::fill_n(sums[p], N, V{});
    }
    for (int i = 0; i < scene.stripe_count; ++i) {
      for (Index p = 0; p < pixels; ++p) add_stripe<V, N>(scene, packed, scene.stripes[i], paths[p], sums[p]);
    }
    for (Index p = 0; p < pixels; ++p) {
      V* out = &scene.pixel(first_image, plane, column(p), depth(p));
      for (Index i = 0; i < std::min<Index>(N, scene.out.size.frame - first_image); ++i) {
        out[i * scene.out.stride.frame] = sums[p][i];
      }
    }
  }
}

template <class V>
void form_patch_of(const Scene<V>& scene, const V* packed, Index first_image, const Box& patch) {
  const int at_once = beams::images_at_once(scene.out.size.frame);
  const auto form = at_once == 16 ? form_patch<V, 16> : at_once == 4 ? form_patch<V, 4> : form_patch<V, 1>;
  form(scene, packed, first_image, patch);
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::beams {
namespace {

template <class V>
void pack_line(const Scene<V>& scene, Index first_image, int at_once, Index line, V* packed) {
  V* to = packed + line * scene.packed_length() * at_once;
  std::fill_n(to, scene.packed_length() * at_once, V{});
  for (int k = scene.first_origins[line]; k < scene.first_origins[line + 1]; ++k) {
    for (Index i = 0; i < std::min<Index>(at_once, scene.out.size.frame - first_image); ++i) {
      const V* from = scene.vector(first_image + i, scene.origins[k]);
      for (Index s = 0; s < scene.in.size.sample; ++s) to[s * at_once + i] += from[s];
    }
  }
}

}  // namespace

template <class V>
void form_images_cpu(Context& context, const Scene<V>& scene) {
  const int at_once = images_at_once(scene.out.size.frame);
  V* packed = context.scratch<V>(scene.lines * scene.packed_length() * at_once);
  const auto form = FRAMEPIPE_DISPATCH(form_patch_of<V>);
  // The pixels of a narrow patch hear nearly the same samples, which so stay in the nearest cache.
  const Tiling patches(whole({scene.planes, scene.out.size.vector, scene.out.size.sample}), {1, 16, 32}, all_roles);
  for (Index first = 0; first < scene.out.size.frame; first += at_once) {
    parallel_for(scene.lines, [&](Index line) { pack_line(scene, first, at_once, line, packed); });
    parallel_for(patches.size(), [&](Index number) { form(scene, packed, first, patches[number]); });
  }
}
template void form_images_cpu(Context&, const Scene<float>&);
template void form_images_cpu(Context&, const Scene<double>&);
template void form_images_cpu(Context&, const Scene<Complex<float>>&);
template void form_images_cpu(Context&, const Scene<Complex<double>>&);

}  // namespace framepipe::beams
#endif
