// A map takes up to three passes: sums over each ensemble, and a window along each role. The sums are in double, which
// holds the square of any float32. W neighbouring samples go together: the SIMD lanes on the CPU, and one on the GPU.
#pragma once

#include <numbers>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"
#include "kernels/runtime/walk.hpp"

namespace framepipe::flow {

/// std::atan2 to the precision of T, in a form that vectorises.
template <class T>
FRAMEPIPE_HD double angle_of(double re, double im) {
  using std::numbers::pi;
  const bool steep = std::abs(im) > std::abs(re);
  const double low = std::abs(steep ? re : im);
  const double high = std::abs(steep ? im : re);
  const bool turned = low > (std::numbers::sqrt2 - 1) * high;  // By 45 degrees, which keeps the series short.
  const double tangent = (turned ? low - high : low) / (turned ? low + high : high == 0 ? 1 : high);
  double series = 0;
#ifndef __CUDACC__
#pragma GCC unroll 20
#endif
  for (int k = sizeof(T) == 4 ? 8 : 19; k >= 0; --k) series = 1. / (2 * k + 1) - tangent * tangent * series;
  const double octant = tangent * series + (turned ? pi / 4 : 0);
  const double quadrant = steep ? pi / 2 - octant : octant;
  return std::copysign(re < 0 ? pi - quadrant : quadrant, im);
}

/// The moments of a pixel. A missing one has zeros, and any other a `presence` of 1.
enum Moment : std::uint8_t { lag_re, lag_im, power, presence, moments };

/// Moments of the pixels in `box`, one array after another.
struct Planes {
  double* data = nullptr;
  Box box;
  Index stride = 0;

  /// The pixel's first moment.
  FRAMEPIPE_HD double* at(Index f, Index v, Index s) const {
    const Index row = (f - box.frame.begin) * box.vector.size() + v - box.vector.begin;
    return data + row * box.sample.size() + s - box.sample.begin;
  }
};

/// Indices are those of the whole result.
template <class T>
struct Pass {
  using V = Complex<T>;

  Frames<const V> in;
  Index group;
  bool missing;
  bool velocity;
  double speed_per_radian;
  Planes sums;

  const double* weights = nullptr;  ///< Null in the pass that sums.
  int window = 1;
  bool across_vectors = false;
  Index length = 0;  ///< Of the whole line under the window.
  Planes from;

  Planes to;  ///< Without data in the last pass, which writes `out`.
  Frames<T> out;
  bool with_amplitude;  ///< Whether `out` is pairs of a value and the root of its power.

  template <int W>
  FRAMEPIPE_HD void run(Index f, Index v, Index s) const {
    double m[moments][W]{};
    if (weights != nullptr) {
      smooth(f, v, s, m);
    } else if (missing) {
      sum<true>(f, v, s, m);
    } else {
      sum<false>(f, v, s, m);
    }
    if (to.data == nullptr) return finish(f, v, s, m);
    double* plane = to.at(f, v, s);
    for (int k = 0; k < moments; ++k, plane += to.stride) {
      if (!needed(k)) continue;
      for (int i = 0; i < W; ++i) plane[i] = m[k][i];
    }
  }

  FRAMEPIPE_HD bool needed(int moment) const {
    return moment == presence ? missing : moment == power ? with_amplitude || !velocity : velocity;
  }

 private:
  template <bool gaps, int W>
  FRAMEPIPE_HD void sum(Index f, Index v, Index s, double (&m)[moments][W]) const {
    const V* x = in.vector((f - sums.box.frame.begin) * group, v - sums.box.vector.begin) + s - sums.box.sample.begin;
    double last_re[W]{};
    double last_im[W]{};
    double last_present[W]{};
    double values[W]{};
    double pairs[W]{};
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (Index n = 0; n < group; ++n, x += in.stride.frame) {
      for (int i = 0; i < W; ++i) {
        const V value{x[i].re, x[i].im};  // A copy of the whole would not vectorise.
        const bool absent = gaps && is_missing(value);
        const double re = absent ? 0 : real_part(value);
        const double im = absent ? 0 : imaginary_part(value);
        m[lag_re][i] += re * last_re[i] + im * last_im[i];
        m[lag_im][i] += im * last_re[i] - re * last_im[i];
        m[power][i] += re * re + im * im;
        last_re[i] = re;
        last_im[i] = im;
        if constexpr (gaps) {
          pairs[i] += absent ? 0 : last_present[i];
          last_present[i] = absent ? 0 : 1;
          values[i] += last_present[i];
        }
      }
    }
    for (int i = 0; i < W; ++i) {
      const bool present = !gaps || (velocity ? pairs[i] : values[i]) > 0;
      if constexpr (gaps) {
        m[lag_re][i] /= pairs[i] > 0 ? pairs[i] : 1;
        m[lag_im][i] /= pairs[i] > 0 ? pairs[i] : 1;
        m[power][i] = present ? m[power][i] / values[i] : 0;
      } else {
        m[power][i] *= 1 / static_cast<double>(group);
      }
      m[presence][i] = present ? 1 : 0;
    }
  }

  FRAMEPIPE_HD Index mirrored(Index point) const {
    while (point < 0 || point >= length) point = point < 0 ? -1 - point : 2 * length - 1 - point;
    return point;
  }

  template <int W>
  FRAMEPIPE_HD void smooth(Index f, Index v, Index s, double (&m)[moments][W]) const {
    const Index centre = across_vectors ? v : s;
    const Index first = centre - window / 2;
    const Index stride = across_vectors ? from.box.sample.size() : 1;
    const bool inside = first >= 0 && first + window + (across_vectors ? 0 : W - 1) <= length;
    const double* plane = from.at(f, v, s);
    for (int k = 0; k < moments; ++k, plane += from.stride) {
      if (!needed(k)) continue;
      if (inside) {
        const double* row = plane - window / 2 * stride;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
        for (int j = 0; j < window; ++j, row += stride) {
          for (int i = 0; i < W; ++i) m[k][i] += weights[j] * row[i];
        }
        continue;
      }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int j = 0; j < window; ++j) {
        if (across_vectors) {
          const double* row = plane + (mirrored(first + j) - centre) * stride;
          for (int i = 0; i < W; ++i) m[k][i] += weights[j] * row[i];
        } else {
          for (int i = 0; i < W; ++i) m[k][i] += weights[j] * plane[mirrored(first + j + i) - centre];
        }
      }
    }
  }

  template <int W>
  FRAMEPIPE_HD void finish(Index f, Index v, Index s, double (&m)[moments][W]) const {
    if (missing) {
      const double* own = weights == nullptr ? m[presence] : sums.at(f, v, s) + presence * sums.stride;
      for (int i = 0; i < W; ++i) m[power][i] = own[i] > 0 ? m[power][i] / m[presence][i] : missing_value<double>();
    }
    T values[W];
    for (int i = 0; i < W; ++i) values[i] = static_cast<T>(m[power][i]);
    if (velocity) {
      for (int i = 0; i < W; ++i) {
        const auto speed = static_cast<T>(speed_per_radian * angle_of<T>(m[lag_re][i], m[lag_im][i]));
        values[i] = is_missing(values[i]) ? values[i] : speed;
      }
    }
    T* row = out.vector(f - to.box.frame.begin, v - to.box.vector.begin);
    s -= to.box.sample.begin;
    if (with_amplitude) {
      for (int i = 0; i < W; ++i) {
        row[2 * (s + i)] = values[i];
        row[2 * (s + i) + 1] = static_cast<T>(std::sqrt(m[power][i]));
      }
    } else {
      for (int i = 0; i < W; ++i) row[s + i] = values[i];
    }
  }
};

/// Keeps the value of a pair unless its amplitude is below `share` of the frame's peak.
template <class T>
struct KeepStrong {
  using In = Complex<T>;
  using Out = T;
  static constexpr Index peak_bytes = 16;

  const std::byte* peaks;
  Index first_frame;
  T share;

  FRAMEPIPE_HD T operator()(In pair, const Position& place) const {
    const T peak = *reinterpret_cast<const T*>(peaks + (place.frame - first_frame) * peak_bytes);
    return pair.im < share * peak ? missing_value<T>() : pair.re;
  }
};

template <class T>
void run_on_cpu(const Pass<T>& pass);
template <class T>
void run_on_gpu(Context& context, const Pass<T>& pass);
template <class T>
void keep_strong_on_gpu(Context& context, const View& in, const View& out, const KeepStrong<T>& keep);

}  // namespace framepipe::flow
