// The geometry of delay-and-sum, for both back ends. Times and distances are in samples unless said otherwise.
//
// The large part of a delay depends only on the pixel, and is computed once in double. What each element adds is
// small, so float32 holds it however late the echo is.
#pragma once

#include <numbers>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/quick_maths.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::beams {

/// A plane wave reaches (x, z), in metres, at x * per_x + z * per_z + delay, counted from the line's sample 0.
struct Transmit {
  double per_x;
  double per_z;
  double delay;
};

/// Tables of positions have this many spare entries, so that SIMD loops need no remainder.
inline constexpr int spare_elements = 16;

/// Each packed line ends in at least two zeros, where echoes from outside the recording are sent. An odd length spreads
/// the elements over the cache's sets.
constexpr Index packed_length_of(Index samples) { return (samples + 2) | 1; }

/// One block of work.
template <class V>
struct Scene {
  using T = RealOf<V>;
  Frames<V> in;
  Frames<V> out;
  const double* x;  ///< The block's pixels, in metres.
  const double* z;
  int elements;
  const double* element_x;  ///< Sorted, in metres.
  const int* vector_of;     ///< The vector of each sorted element.
  const T* positions;       ///< `element_x` less `centre`, in samples.
  double centre;
  int angles;
  const Transmit* transmits;
  double per_metre;
  double twice_f_number;
  double first_sample;  ///< That of the block.
  double first_cycles;  ///< The carrier's phase there.
  double cycles_per_sample;

  FRAMEPIPE_HD Index packed_length() const { return packed_length_of(in.size.sample); }
  FRAMEPIPE_HD V sample(Index image, int angle, int element, Index s) const {
    return image < out.size.frame && s < in.size.sample ? in(image * angles + angle, vector_of[element], s) : V{};
  }
};

/// Images that share each delay: the more there are, the less the geometry costs.
constexpr int images_at_once(Index images) { return images >= 12 ? 16 : images >= 3 ? 4 : 1; }

template <class F>
void with_images_at_once(Index images, const F& f) {
  if (images_at_once(images) == 16) return f(std::integral_constant<int, 16>{});
  if (images_at_once(images) == 4) return f(std::integral_constant<int, 4>{});
  f(std::integral_constant<int, 1>{});
}

struct Aperture {
  int begin;
  int end;
};

/// In double, since on regular grids many elements lie just on the aperture's edge.
template <class V>
FRAMEPIPE_HD Aperture aperture_of(const Scene<V>& scene, double x, double z) {
  if (scene.twice_f_number == 0) return {0, scene.elements};
  Aperture aperture{0, 0};
  for (int step = 1 << 30; step > 0; step /= 2) {
    if (step > scene.elements) continue;
    const int left = aperture.begin + step;
    const int right = aperture.end + step;
    if (left <= scene.elements && scene.twice_f_number * (x - scene.element_x[left - 1]) > z) aperture.begin = left;
    if (right <= scene.elements && scene.twice_f_number * (scene.element_x[right - 1] - x) <= z) aperture.end = right;
  }
  return aperture;
}

/// exp(2 pi i * cycles), for cycles from -0.5 to 0.5; in float32, within 1e-5.
template <class T>
FRAMEPIPE_HD Complex<T> phasor(T cycles) {
  const T half = std::numbers::pi_v<T> * cycles;
  if constexpr (sizeof(T) == 8) {
    return {std::cos(2 * half), std::sin(2 * half)};
  } else {
#ifdef __CUDA_ARCH__
    return {__cosf(2 * half), __sinf(2 * half)};
#else
    const T s = half * half;
    const T sine = half * (1 + s * (-1.F / 6 + s * (1.F / 120 + s * (-1.F / 5040 + s * (1.F / 362880)))));
    const T cosine = 1 + s * (-1.F / 2 + s * (1.F / 24 + s * (-1.F / 720 + s * (1.F / 40320 - s * (1.F / 3628800)))));
    return {cosine * cosine - sine * sine, 2 * sine * cosine};
#endif
  }
}

/// An element adds `early` times sample `index` and `late` times the next.
template <class V>
struct Tap {
  int index;
  V early;
  V late;
};

/// One pixel under one plane wave.
template <class V>
class Echo {
 public:
  using T = RealOf<V>;

  FRAMEPIPE_HD Echo(const Scene<V>& scene, double x, double z, int angle)
      : x_(static_cast<T>((x - scene.centre) * scene.per_metre)),
        z_(static_cast<T>(std::abs(z) * scene.per_metre)),
        cycles_per_sample_(static_cast<T>(scene.cycles_per_sample)),
        last_(static_cast<int>(scene.in.size.sample) - 1) {
    const Transmit wave = scene.transmits[angle];
    const double time =
        x * wave.per_x + z * wave.per_z + std::abs(z) * scene.per_metre + wave.delay - scene.first_sample;
    const double whole = std::floor(time);
    whole_ = static_cast<int>(whole < -farthest ? -farthest : whole > farthest ? farthest : whole);
    fraction_ = static_cast<T>(time - whole);
    const double cycles = scene.first_cycles + time * scene.cycles_per_sample;
    cycles_ = static_cast<T>(cycles - std::floor(cycles));
  }

  /// Free of branches, so that it vectorises.
  FRAMEPIPE_HD Tap<V> at(T position, bool in_aperture = true) const {
    const T detour = detour_of(x_ - position);
    const T time = fraction_ + (detour < T{farthest} ? detour : T{farthest});
    const int steps = static_cast<int>(time);
    const T late = time - static_cast<T>(steps);
    const int index = whole_ + steps;
    const bool recorded = in_aperture & (index >= 0) & (index + (late > 0 ? 1 : 0) <= last_);
    if constexpr (is_complex<V>) {
      const T cycles = cycles_ + detour * cycles_per_sample_;
      const V turn = phasor(cycles - std::rint(cycles));
      return {recorded ? index : last_ + 1, turn * (1 - late), turn * late};
    } else {
      return {recorded ? index : last_ + 1, 1 - late, late};
    }
  }

 private:
  static constexpr int farthest = 1 << 29;  ///< Keeps indices within an int.

  /// hypot(dx, z) - z, without cancellation.
  FRAMEPIPE_HD T detour_of(T dx) const {
    const T square = dx * dx;
    return quick_quotient(square, quick_root(square + z_ * z_) + z_ + T{1e-30F});
  }

  T x_;
  T z_;
  T cycles_per_sample_;
  int last_;
  int whole_;
  T fraction_;
  T cycles_;
};

template <class V>
void form_images_cpu(Context& context, const Scene<V>& scene);
template <class V>
void form_images_gpu(Context& context, const Scene<V>& scene);

}  // namespace framepipe::beams
