// Every method fills the SIMD lanes with separate transforms, so that no butterfly needs a shuffle. With the real and
// imaginary parts swapped on the way in and out, the forward transform gives the inverse one.
#include "kernels/fft/line_plan.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/fft/butterflies.hpp"
#include "kernels/fft/line_tables.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft/line_plan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// After highway.h.
#include "kernels/fft/vectors-inl.hpp"
// After vectors-inl.hpp.
#include "kernels/fft/line_passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {
namespace {

/// Adjacent values, one in each lane. Their order is the one that is quickest to make: see `value_in_lane`.
template <class T>
HWY_INLINE Points<T> load_values(const Complex<T>* from) {
  Points<T> x{load(&from->re), load(&from[lanes_of<T> / 2].re)};
  Shuffles<lanes_of<T>>::unzip(x.re, x.im);
  return x;
}

template <class T>
HWY_INLINE void store_values(Complex<T>* to, Vector<T> re, Vector<T> im) {
  Shuffles<lanes_of<T>>::zip(re, im);
  store(&to->re, re);
  store(&to[lanes_of<T> / 2].re, im);
}

template <class T>
constexpr int value_in_lane(int lane) {
  return Shuffles<lanes_of<T>>::unzipped(lane) / 2;
}

/// The members of `Points` that hold a line's real and imaginary parts.
template <class T>
struct Parts {
  explicit Parts(bool inverse)
      : re(inverse ? &Points<T>::im : &Points<T>::re), im(inverse ? &Points<T>::re : &Points<T>::im) {}

  Vector<T> Points<T>::*re;
  Vector<T> Points<T>::*im;
};

/// Short lines, one in each lane.
template <class T>
class ShortPlan final : public LinePlan<T> {
 public:
  explicit ShortPlan(const LineMethod& method) : length_(method.points), passes_(length_) {}

  void run(Complex<T>* lines, Index count, Index pitch, bool inverse, Workspace work) const override {
    auto* points = reinterpret_cast<Points<T>*>(work.blocks);
    for (Index first = 0; first < count; first += lanes) {
      Complex<T>* own[lanes];  // Lanes that are left over repeat the last line.
      for (int lane = 0; lane < lanes; ++lane) own[lane] = lines + std::min(first + lane, count - 1) * pitch;
      read(own, points, Parts<T>(inverse));
      transform_lanes(passes_, points);
      write(points, own, Parts<T>(inverse));
    }
  }

 private:
  static constexpr int lanes = lanes_of<T>;
  /// The values of a line in one vector. The last such chunk overlaps the one before.
  static constexpr int chunk = lanes / 2;

  HWY_INLINE void read(Complex<T>* const* lines, Points<T>* points, Parts<T> parts) const {
    const Index length = length_;
    for (Index k = 0; k < length && length < chunk; ++k) {
      for (int lane = 0; lane < lanes; ++lane) {
        (points[k].*parts.re)[lane] = lines[lane][k].re;
        (points[k].*parts.im)[lane] = lines[lane][k].im;
      }
    }
    for (Index next = 0; next < length && length >= chunk; next += chunk) {
      const Index first = std::min(next, length - chunk);
      Vector<T> v[lanes];
      FRAMEPIPE_UNROLL
      for (int lane = 0; lane < lanes; ++lane) v[lane] = load(&lines[lane][first].re);
      transpose(v);
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) points[first + i / 2].*(i % 2 == 0 ? parts.re : parts.im) = v[i];
    }
  }

  HWY_INLINE void write(const Points<T>* points, Complex<T>* const* lines, Parts<T> parts) const {
    const Index length = length_;
    const int* places = passes_.bin_places.data();
    for (Index k = 0; k < length && length < chunk; ++k) {
      const Points<T>& bins = points[places[k]];
      for (int lane = 0; lane < lanes; ++lane) lines[lane][k] = {(bins.*parts.re)[lane], (bins.*parts.im)[lane]};
    }
    for (Index next = 0; next < length && length >= chunk; next += chunk) {
      const Index first = std::min(next, length - chunk);
      Vector<T> v[lanes];
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) v[i] = points[places[first + i / 2]].*(i % 2 == 0 ? parts.re : parts.im);
      transpose(v);
      FRAMEPIPE_UNROLL
      for (int lane = 0; lane < lanes; ++lane) store(&lines[lane][first].re, v[lane]);
    }
  }

  Index length_;
  Passes<T> passes_;
};

/// A line as a matrix. Its columns are transformed, multiplied by twiddles and transposed into the work area, and the
/// columns of that are transformed back into the line. A strip is as many columns as there are lanes.
template <class T>
class MatrixPlan final : public LinePlan<T> {
 public:
  explicit MatrixPlan(const LineMethod& method) : method_(method), first_(method.height), second_(method.width) {
    const Roots roots(method.size);
    lane_twiddles_.resize(static_cast<std::size_t>(method.height));
    strip_twiddles_.reserve(static_cast<std::size_t>(ceil_div(method.width, lanes) * method.height));
    for (Index bin = 0; bin < method.height; ++bin) {
      Complex<T> twiddles[lanes];
      for (int column = 0; column < lanes; ++column) twiddles[column] = roots.at<T>(bin * column);
      lane_twiddles_[static_cast<std::size_t>(bin)] = load_values(twiddles);
    }
    for (Index strip = 0; strip * lanes < method.width; ++strip) {
      const Index column = first_column(strip, method.width);
      for (Index bin = 0; bin < method.height; ++bin) strip_twiddles_.push_back(roots.at<T>(bin * column));
    }
  }

  void run(Complex<T>* lines, Index count, Index pitch, bool inverse, Workspace work) const override {
    auto* transposed = reinterpret_cast<Points<T>*>(work.blocks);
    Points<T>* buffers = transposed + ceil_div(method_.height, lanes) * method_.width;
    const Parts<T> parts(inverse);
    const Index shares = std::min(method_.shares, work.threads);
    for (Index i = 0; i < count; ++i) {
      Complex<T>* line = lines + i * pitch;
      for_each_bundle(method_.width, shares, [&](Index share, Range strips) {
        first_round(line, strips, buffers + share * method_.bundle * method_.height, transposed, parts);
      });
      for_each_bundle(method_.height, shares,
                      [&](Index /*share*/, Range strips) { second_round(transposed, strips, line, parts); });
    }
  }

 private:
  static constexpr int lanes = lanes_of<T>;
  /// Rows lie too far apart for the processor to foresee.
  static constexpr Index rows_ahead = 8;

  /// The last strip overlaps the one before.
  static Index first_column(Index strip, Index columns) { return std::min(strip * lanes, columns - lanes); }

  /// The last share has at least two strips, so that no two threads write the same place.
  template <class Work>
  void for_each_bundle(Index columns, Index shares, const Work& work) const {
    const Index strips = ceil_div(columns, lanes);
    parallel_for(shares, [&](Index share) {
      const Index end = strips * (share + 1) / shares;
      for (Index first = strips * share / shares; first < end; first += method_.bundle) {
        check_interrupt();
        work(share, Range{first, std::min(first + method_.bundle, end)});
      }
    });
  }

  static HWY_INLINE void prefetch(const Complex<T>* values) {
    for (int i = 0; i < lanes; i += 64 / sizeof(Complex<T>)) __builtin_prefetch(values + i);
  }

  HWY_NOINLINE void first_round(const Complex<T>* line, Range strips, Points<T>* buffer, Points<T>* transposed,
                                Parts<T> parts) const {
    const Index height = method_.height;
    const Index width = method_.width;
    const auto read = [&](Index row, Index strip) HWY_ATTR {
      const Points<T> x = load_values(line + row * width + first_column(strip, width));
      Points<T>& to = buffer[(strip - strips.begin) * height + row];
      to.*parts.re = x.re;
      to.*parts.im = x.im;
    };
    if (method_.bundle == 1) {
      for (Index row = 0; row < height; ++row) read(row, strips.begin);
    } else {
      for (Index row = 0; row < height; ++row) {
        const Complex<T>* ahead = line + std::min(row + rows_ahead, height - 1) * width;
        for (Index strip = strips.begin; strip < strips.end; ++strip) {
          prefetch(ahead + first_column(strip, width));
          read(row, strip);
        }
      }
    }
    for (Index strip = strips.begin; strip < strips.end; ++strip, buffer += height) {
      transform_lanes(first_, buffer);
      twiddle_and_transpose(buffer, strip, transposed);
    }
  }

  HWY_INLINE void twiddle_and_transpose(const Points<T>* bins, Index strip, Points<T>* transposed) const {
    const Index height = method_.height;
    const Index width = method_.width;
    const int* places = first_.bin_places.data();
    const Points<T>* of_lane = lane_twiddles_.data();
    const Complex<T>* of_strip = strip_twiddles_.data() + strip * height;
    Points<T>* to = transposed + first_column(strip, width);
    for (Index next = 0; next < height; next += lanes, to += width) {
      const Index first = std::min(next, height - lanes);
      Vector<T> re[lanes];
      Vector<T> im[lanes];
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) {
        const Index bin = first + value_in_lane<T>(i);
        const Points<T>& x = bins[places[bin]];
        const Points<T> y = Points<T>{x.re, x.im} * times(of_lane[bin], of_strip[bin]);
        re[i] = y.re;
        im[i] = y.im;
      }
      transpose(re);
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) to[value_in_lane<T>(i)].re = re[i];
      transpose(im);
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) to[value_in_lane<T>(i)].im = im[i];
    }
  }

  HWY_NOINLINE void second_round(Points<T>* transposed, Range strips, Complex<T>* line, Parts<T> parts) const {
    const Index rows = method_.width;
    const Index columns = method_.height;
    const int* places = second_.bin_places.data();
    for (Index strip = strips.begin; strip < strips.end; ++strip) transform_lanes(second_, transposed + strip * rows);
    const auto write = [&](Index row, Index strip) HWY_ATTR {
      const Points<T>& x = transposed[strip * rows + places[row]];
      store_values(line + row * columns + first_column(strip, columns), x.*parts.re, x.*parts.im);
    };
    if (method_.bundle == 1) {
      for (Index row = 0; row < rows; ++row) write(row, strips.begin);
    } else {
      for (Index row = 0; row < rows; ++row) {
        const Complex<T>* ahead = line + std::min(row + rows_ahead, rows - 1) * columns;
        for (Index strip = strips.begin; strip < strips.end; ++strip) {
          prefetch(ahead + first_column(strip, columns));
          write(row, strip);
        }
      }
    }
  }

  LineMethod method_;
  Passes<T> first_;
  Passes<T> second_;
  /// A twiddle is the product of one for the column's lane and one for its strip, which keeps the tables short.
  std::vector<Points<T>> lane_twiddles_;
  std::vector<Complex<T>> strip_twiddles_;
};

/// Bluestein's method: between two products with a chirp, the transform is a convolution with its conjugate.
template <class T>
class ChirpPlan final : public LinePlan<T> {
 public:
  explicit ChirpPlan(const LineMethod& method)
      : method_(method),
        convolution_(method),
        chirp_(chirp_of<T>(method.points)),
        gains_(static_cast<std::size_t>(method.size)) {
    const auto size = static_cast<double>(method.size);
    for (std::size_t lag = 0; lag < chirp_.size(); ++lag) {
      gains_[lag] = make_value<Complex<T>>(chirp_[lag].re / size, -chirp_[lag].im / size);
      if (lag > 0) gains_[gains_.size() - lag] = gains_[lag];
    }
    transform_alone(convolution_, method, gains_.data());
  }

  void run(Complex<T>* lines, Index count, Index pitch, bool inverse, Workspace work) const override {
    auto* padded = reinterpret_cast<Complex<T>*>(work.blocks + method_.work_blocks(work.threads)) - method_.size;
    const auto multiply = [&](const Complex<T>* from, const std::vector<Complex<T>>& factors, Complex<T>* to,
                              bool swap_before, bool swap_after) {
      const Index size = std::ssize(factors);
      parallel_ranges(size, work.threads > 1 ? values_in_share : size,
                      [&](Range part) { multiply_part(from, factors.data(), to, part, swap_before, swap_after); });
    };
    for (Index i = 0; i < count; ++i) {
      Complex<T>* line = lines + i * pitch;
      multiply(line, chirp_, padded, inverse, false);
      std::fill(padded + method_.points, padded + method_.size, Complex<T>{});
      convolution_.run(padded, 1, 0, false, work);
      multiply(padded, gains_, padded, false, false);
      convolution_.run(padded, 1, 0, true, work);
      multiply(padded, chirp_, line, false, inverse);
    }
  }

 private:
  static constexpr Index values_in_share = 1 << 17;

  static HWY_NOINLINE void multiply_part(const Complex<T>* from, const Complex<T>* factors, Complex<T>* to, Range part,
                                         bool swap_before, bool swap_after) {
    const auto product = [&](auto x, const auto& factor) HWY_ATTR {
      if (swap_before) x = {x.im, x.re};
      x = x * factor;
      if (swap_after) x = {x.im, x.re};
      return x;
    };
    Index k = part.begin;
    for (; k + lanes_of<T> <= part.end; k += lanes_of<T>) {
      const Points<T> x = product(load_values(from + k), load_values(factors + k));
      store_values(to + k, x.re, x.im);
    }
    for (; k < part.end; ++k) to[k] = product(from[k], factors[k]);
  }

  LineMethod method_;
  MatrixPlan<T> convolution_;
  std::vector<Complex<T>> chirp_;
  std::vector<Complex<T>> gains_;
};

template <class T>
std::unique_ptr<const LinePlan<T>> make_plan(const LineMethod& method) {
  if (method.by_chirp()) return std::make_unique<ChirpPlan<T>>(method);
  if (method.as_matrix()) return std::make_unique<MatrixPlan<T>>(method);
  return std::make_unique<ShortPlan<T>>(method);
}

}  // namespace

Index bytes_in_vector() { return vector_bytes; }
std::unique_ptr<const LinePlan<float>> make_float_plan(const LineMethod& method) { return make_plan<float>(method); }
std::unique_ptr<const LinePlan<double>> make_double_plan(const LineMethod& method) { return make_plan<double>(method); }

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::fft {

HWY_EXPORT(bytes_in_vector);
HWY_EXPORT(make_float_plan);
HWY_EXPORT(make_double_plan);

LineMethod line_method(Index points, Scalar precision, LineCount lines) {
  const Index bytes = Type{precision}.bytes();
  return {points, 2 * bytes, HWY_DYNAMIC_DISPATCH(bytes_in_vector)() / bytes, lines};
}

template <>
std::unique_ptr<const LinePlan<float>> make_line_plan(const LineMethod& method) {
  return HWY_DYNAMIC_DISPATCH(make_float_plan)(method);
}

template <>
std::unique_ptr<const LinePlan<double>> make_line_plan(const LineMethod& method) {
  return HWY_DYNAMIC_DISPATCH(make_double_plan)(method);
}

}  // namespace framepipe::fft
#endif
