#include "kernels/fft/split_plan.hpp"

#include <algorithm>
#include <array>

#include "base/parallel.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/runtime/copy_matrix.hpp"

namespace framepipe::fft {
namespace {

constexpr Index shortest_line_bytes = 1 << 20;
constexpr Index shortest_factor = 64;
/// Adjacent columns that move together, so that whole cache lines are used.
constexpr Index group = 32;
/// Rows of the matrix may all fall in one cache set, so each few are finished before the next are begun.
constexpr Index rows_at_once = 4;
/// Twiddles are made in runs of this many, each as the product of two roots.
constexpr Index twiddle_run = 32;
constexpr int near_bits = 11;

/// The largest factor that is not above the square root.
Index lesser_factor(Index points) {
  auto factor = static_cast<Index>(std::sqrt(static_cast<double>(points)));
  while (points % factor != 0) --factor;
  return factor;
}

/// Transforms the columns of a matrix of `length` rows, and calls `store(columns, their bins)` for each group of them.
template <class T, class Store>
void transform_columns(const FftwPlan<T>& plan, const Complex<T>* matrix, Index length, Index columns, Store store) {
  const Index pitch = round_up(length, 16) + 8;  // Keeps the columns in different cache sets.
  const Index groups = ceil_div(columns, group);
  const Index shares = std::clamp<Index>(groups / 2, 1, thread_limit());
  parallel_ranges(columns, ceil_div(groups, shares) * group, [&](Range share) {
    const auto buffer = std::make_unique_for_overwrite<Complex<T>[]>(static_cast<std::size_t>((group + 1) * pitch));
    Complex<T>* bins = buffer.get();
    Complex<T>* points = bins + pitch;  // Each column's bins take the place of the column before.
    for (Index first = share.begin; first < share.end; first += group) {
      const Index width = std::min(group, share.end - first);
      copy_matrix<Complex<T>>({matrix + first, columns, 1}, {points, 1, pitch}, length, width);
      for (Index i = 0; i < width; ++i) plan.run(points + i * pitch, bins + i * pitch);
      store(Range{first, first + width}, Matrix<const Complex<T>>{bins, 1, pitch});
    }
  });
}

}  // namespace

template <class T>
bool SplitPlan<T>::suits(Index points) {
  return points * Index{sizeof(Complex<T>)} >= shortest_line_bytes && lesser_factor(points) >= shortest_factor;
}

template <class T>
SplitPlan<T>::SplitPlan(Index points, bool inverse)
    : first_length_(points / lesser_factor(points)),
      second_length_(points / first_length_),
      first_(first_length_, inverse),
      second_(second_length_, inverse) {
  const Index sign = inverse ? -1 : 1;
  for (Index k = 0; k < 1 << near_bits; ++k) near_roots_.push_back(root_of_unity<double>(sign * k, points));
  for (Index k = 0; k < points; k += 1 << near_bits) far_roots_.push_back(root_of_unity<double>(sign * k, points));
}

template <class T>
Complex<T> SplitPlan<T>::root(Index k) const {
  const auto number = static_cast<std::size_t>(k);
  const Complex<double> product = far_roots_[number >> near_bits] * near_roots_[number % (1U << near_bits)];
  return make_value<Complex<T>>(product.re, product.im);
}

template <class T>
void SplitPlan<T>::twiddle(Index column, const Complex<T>* __restrict from, Complex<T>* __restrict to) const {
  std::array<T, twiddle_run> re;
  std::array<T, twiddle_run> im;
  for (std::size_t k = 0; k < twiddle_run; ++k) {
    const Complex<T> near = root(column * static_cast<Index>(k));
    re[k] = near.re;
    im[k] = near.im;
  }
  for (Index first = 0; first < first_length_; first += twiddle_run, from += twiddle_run, to += twiddle_run) {
    const Complex<T> far = root(column * first);
    const auto length = static_cast<std::size_t>(std::min(twiddle_run, first_length_ - first));
    for (std::size_t k = 0; k < length; ++k) to[k] = from[k] * (far * Complex<T>{re[k], im[k]});
  }
}

template <class T>
void SplitPlan<T>::run(const Complex<T>* in, Complex<T>* out) const {
  transform_columns(first_, in, first_length_, second_length_, [&](Range columns, Matrix<const Complex<T>> bins) {
    for (Index column = columns.begin; column < columns.end; ++column, bins.data += bins.line_stride) {
      twiddle(column, bins.data, out + column * first_length_);
    }
  });
  transform_columns(second_, out, second_length_, first_length_, [&](Range columns, Matrix<const Complex<T>> bins) {
    for (Index row = 0; row < second_length_; row += rows_at_once) {
      copy_matrix<Complex<T>>({bins.data + row, 1, bins.line_stride},
                              {out + row * first_length_ + columns.begin, first_length_, 1},
                              std::min(rows_at_once, second_length_ - row), columns.size());
    }
  });
}

template class SplitPlan<float>;
template class SplitPlan<double>;

}  // namespace framepipe::fft
