// The geometry of delay-and-sum, for both back ends. Times and distances are in samples unless said otherwise.
//
// The large part of a delay depends only on the pixel and the wave, and is computed once in double. What each element
// adds, its detour, is at most the probe's size, so float32 holds it however late the echo is.
#pragma once

#include <numbers>

#include "kernels/beamform/scene.hpp"
#include "kernels/runtime/quick_maths.hpp"

namespace framepipe::beams {

/// exp(2 pi i * cycles); in float32, within 1e-5.
template <class T>
FRAMEPIPE_HD Complex<T> phasor(T cycles) {
  const T half = std::numbers::pi_v<T> * (cycles - std::rint(cycles));
  if constexpr (sizeof(T) == 8) {
#ifdef __CUDA_ARCH__
    Complex<T> turn;
    sincospi(2 * cycles, &turn.im, &turn.re);
    return turn;
#else
    return {std::cos(2 * half), std::sin(2 * half)};
#endif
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

/// A weight, turned by the carrier if the data is complex.
template <class V>
FRAMEPIPE_HD V turned(RealOf<V> weight, [[maybe_unused]] RealOf<V> cycles) {
  if constexpr (is_complex<V>) {
    return phasor(cycles) * weight;
  } else {
    return weight;
  }
}

/// A time that lies `late` after sample `index`.
template <class T>
struct Tap {
  int index;
  T late;

  /// `fraction` must be within 2^22.
  FRAMEPIPE_HD Tap(int whole, T fraction) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) == 4) {
      // The sum's last bits are the floor. Conversions would run at an eighth of the rate.
      constexpr float shift = 0x1.8p23F;
      const float shifted = __fadd_rd(fraction, shift);
      index = whole + (__float_as_int(shifted) - __float_as_int(shift));
      late = fraction - (shifted - shift);
      return;
    }
#endif
    const T steps = std::floor(fraction);
    index = whole + static_cast<int>(steps);
    late = fraction - steps;
  }

  /// The index, or that of the zeros behind the line. Free of branches, so that it vectorises.
  FRAMEPIPE_HD int index_within(int samples) const {
    return (index >= 0) & (index + (late > 0 ? 1 : 0) < samples) ? index : samples;
  }
};

/// Between a pixel and an element.
template <class T>
struct Path {
  T detour;
  T weight;
};

/// When a transmit's echo from a pixel would reach an element with no detour.
template <class T>
struct Arrival {
  int whole;
  T fraction;
  T cycles;
  T weight;
};

/// The elements that may have a weight.
struct Aperture {
  int begin = 0;
  int end = 0;

  FRAMEPIPE_HD bool holds(int element) const { return (element >= begin) & (element < end); }
};

template <class V>
class Pixel {
 public:
  using T = RealOf<V>;
  using Row = Places<T>;

  /// A weight that T cannot decide, since the element lies on the aperture's edge or nearly so.
  static constexpr T doubtful = -1;

  Pixel() = default;
  FRAMEPIPE_HD Pixel(const Scene<V>& scene, Point place) : place_(place) {
    Point from = (place - scene.origin) * scene.per_metre;
    const double x = from.x < -scene.half_width  ? -scene.half_width
                     : from.x > scene.half_width ? scene.half_width
                                                 : from.x;
    from.x -= x;
    range_ = std::sqrt(dot(from, from));
    x_ = static_cast<T>(x);
    rest_of_x_ = static_cast<T>(x - x_);
    beyond_ = static_cast<T>(from.x);
    y_ = static_cast<T>(from.y);
    z_ = static_cast<T>(from.z);
    off_row_ = y_ * y_ + z_ * z_;
    rough_range_ = static_cast<T>(range_) + T{1e-30F};
    find_aperture(scene);
    share_ = static_cast<T>(scene.gain);
    if (!scene.shares_beams) return;
    int beams = 0;
    for (int i = 0; i < scene.waves; ++i) {
      beams += scene.transmits[i].front == Front::focused && in_beam(scene, scene.transmits[i]) ? 1 : 0;
    }
    share_ /= static_cast<T>(beams > 0 ? beams : 1);
  }

  FRAMEPIPE_HD const Aperture& aperture() const { return aperture_; }

  /// Free of branches, so that it vectorises. If `shaped`, the weight may be `doubtful`.
  template <bool shaped>
  FRAMEPIPE_HD Path<T> rough_path(const Scene<V>& scene, int element) const {
    const Ray ray = ray_from<shaped>(scene.places, element);
    const T weight = shaped ? weight_of(scene, ray, element) : T{1};
    return {ray.detour, aperture_.holds(element) ? weight : T{0}};
  }

  /// Decides a `doubtful` weight in double, so that both precisions take the same elements. The edge is inside.
  FRAMEPIPE_HD T decided_weight(const Scene<V>& scene, int element) const {
    const Point ray = place_ - scene.elements[element].position;
    const Point& normal = scene.elements[element].normal;
    const double ahead = dot(ray, normal);
    const Point aside = (ray - normal * ahead) * scene.twice_f_number;
    return ahead > 0 && dot(aside, aside) <= ahead * ahead * (1 + 1e-12) ? 1 : 0;
  }

  template <bool shaped>
  FRAMEPIPE_HD Path<T> path(const Scene<V>& scene, int element) const {
    Path<T> found = rough_path<shaped>(scene, element);
    if (shaped && found.weight == doubtful) found.weight = decided_weight(scene, element);
    return found;
  }

  /// Of a wave or, for pairs, of a transmitter. On a diagonal it leaves the transmitter's path to the caller.
  /// `W` emitters go together, for SIMD lanes.
  template <int W>
  FRAMEPIPE_HD Arrival<T> arrival(const Scene<V>& scene, int transmit) const {
    const Transmit& wave = scene.transmits[scene.pairs ? 0 : transmit];
    double outward = range_;
    Path<T> more{0, static_cast<T>(scene.gain)};
    if (wave.front == Front::plane) {
      outward = dot(place_, wave.point) * scene.per_metre;
    } else if (wave.front == Front::fired) {
      more.detour = first_wavelet<W>(scene, wave.firing_row);
    } else if (wave.front != Front::element) {
      const Point ray = place_ - wave.point;
      const bool focused = wave.front == Front::focused;
      if (focused && scene.beam_spread > 0 && !in_beam(scene, wave)) return {};
      if (focused) more.weight = share_;
      outward = std::sqrt(dot(ray, ray)) * (!focused || ray.z > 0 ? 1 : ray.z < 0 ? -1 : 0) * scene.per_metre;
    } else if (!scene.diagonal) {
      const Path<T> out = scene.shaped ? path<true>(scene, transmit) : path<false>(scene, transmit);
      more = {out.detour, out.weight * more.weight};
    }
    const double time = outward + more.detour + range_ + wave.delay - scene.first_sample;
    const double whole = std::floor(time);
    if (!(std::abs(whole) < farthest)) return {};
    const double cycles = scene.first_cycles + time * scene.cycles_per_sample;
    return {static_cast<int>(whole), static_cast<T>(time - whole), static_cast<T>(cycles - std::floor(cycles)),
            more.weight};
  }

 private:
  static constexpr int farthest = 1 << 29;  ///< Keeps indices within an int.

  struct Ray {
    T x;
    T y;
    T z;
    T detour;
  };

  /// The detour is the ray's length less `range_`, without cancellation.
  template <bool shaped>
  FRAMEPIPE_HD Ray ray_from(const Places<T>& places, int element) const {
    const T within = (x_ - places(Row::x, element)) + (rest_of_x_ - places(Row::rest_of_x, element));
    Ray ray{within + beyond_, y_, z_};
    T gained = within * (ray.x + beyond_);
    T square = ray.x * ray.x + off_row_;
    if constexpr (shaped) {
      ray.y -= places(Row::y, element);
      ray.z -= places(Row::z, element);
      gained -= places(Row::y, element) * (ray.y + y_) + places(Row::z, element) * (ray.z + z_);
      square = ray.x * ray.x + ray.y * ray.y + ray.z * ray.z;
    }
    const T detour = quick_quotient(gained, quick_root(square) + rough_range_);
    ray.detour = std::abs(detour) < T{longest_detour} ? detour : T{longest_detour};
    return ray;
  }

  FRAMEPIPE_HD T weight_of(const Scene<V>& scene, const Ray& ray, int element) const {
    const T nx = scene.places(Row::normal_x, element);
    const T ny = scene.places(Row::normal_y, element);
    const T nz = scene.places(Row::normal_z, element);
    const T ahead = ray.x * nx + ray.y * ny + ray.z * nz;
    const T x = ray.x - nx * ahead;
    const T y = ray.y - ny * ahead;
    const T z = ray.z - nz * ahead;
    const T twice_f = scene.slope;
    const T aside = twice_f * quick_root(x * x + y * y + z * z);
    // The positions' rounding grows with their distance from the origin.
    const T doubt = T{1e-5F} * (1 + twice_f) * (std::abs(ahead) + std::abs(y_) + std::abs(z_));
    T weight = std::abs(aside - ahead) <= doubt ? doubtful : aside < ahead ? T{1} : T{0};
#ifdef __CUDA_ARCH__
    if (!scene.hann) return twice_f == 0 ? T{1} : weight;
#endif
    const T taper = T{0.5} + T{0.5} * phasor(quick_quotient(aside, 2 * ahead)).re;
    weight = !scene.hann ? weight : aside < ahead ? std::abs(taper) : T{0};
    return twice_f == 0 ? T{1} : weight;
  }

  /// In double, since on regular grids many elements lie just on the aperture's edge.
  FRAMEPIPE_HD void find_aperture(const Scene<V>& scene) {
    const int count = scene.places.count;
    const double depth = scene.twice_f_number_in_x == 0 ? 0 : place_.z - scene.origin.z;
    const auto too_far = [&](double aside) { return scene.twice_f_number_in_x * aside > depth || aside > scene.reach; };
    int step = 1;
    while (step <= count / 2) step *= 2;
    for (; step > 0; step /= 2) {
      const int left = aperture_.begin + step;
      const int right = aperture_.end + step;
      if (left <= count && too_far(place_.x - scene.elements[left - 1].position.x)) aperture_.begin = left;
      if (right <= count && !too_far(scene.elements[right - 1].position.x - place_.x)) aperture_.end = right;
    }
  }

  /// On regular grids many pixels lie on a beam's edge, which is inside however they were rounded.
  FRAMEPIPE_HD bool in_beam(const Scene<V>& scene, const Transmit& beam) const {
    const Point ray = place_ - beam.point;
    const double across = ray.x * beam.cosine - ray.z * beam.sine;
    const double cone = std::abs(ray.x * beam.sine + ray.z * beam.cosine) * scene.beam_spread;
    const double half_width = cone > scene.beam_waist ? cone : scene.beam_waist;
    return across * across + ray.y * ray.y <= half_width * half_width * (1 + 1e-12);
  }

  template <int W>
  FRAMEPIPE_HD T first_wavelet(const Scene<V>& scene, int row) const {
    const T* times = scene.firing_times + Index{row} * scene.emitters.stride();
    T earliest[W];
    for (T& time : earliest) time = std::numeric_limits<T>::max();
    for (int first = 0; first < scene.emitters.count; first += W) {
#ifndef __CUDACC__
#pragma GCC unroll 1
#endif
      for (int i = 0; i < W; ++i) {
        const T time = times[first + i] + ray_from<true>(scene.emitters, first + i).detour;
        earliest[i] = time < earliest[i] ? time : earliest[i];
      }
    }
    for (const T time : earliest) earliest[0] = time < earliest[0] ? time : earliest[0];
    return earliest[0];
  }

  Point place_;   ///< In metres.
  double range_;  ///< From the nearest point of the line along x through the origin that is as wide as the probe.
  T x_;           ///< Of that point.
  T rest_of_x_;
  T beyond_;  ///< From there to the pixel.
  T y_;
  T z_;
  T off_row_;
  T rough_range_;
  T share_;  ///< The weight of a focused beam.
  Aperture aperture_;
};

}  // namespace framepipe::beams
