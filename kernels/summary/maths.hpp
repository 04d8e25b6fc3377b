#pragma once

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::summing {

/// All zeros is the summary of nothing. The extremes of complex values are those of their magnitudes.
struct alignas(16) Summary {
  double n, re, im, squares, lowest, highest;

  /// Without `Full`, only what a mean needs.
  template <bool Full, class V>
  FRAMEPIPE_HD void add(V x) {
    const bool skip = is_missing(x);
    const double x_re = skip ? RealOf<V>{} : real_part(x);
    const double x_im = skip ? RealOf<V>{} : imaginary_part(x);
    if constexpr (Full) {
      const double size = is_complex<V> ? magnitude(x) : real_part(x);
      const double lower = size < lowest ? size : lowest;
      const double higher = size > highest ? size : highest;
      squares += is_complex<V> ? x_re * x_re + x_im * x_im : x_re * x_re;
      lowest = n == 0 ? size : lower;
      highest = n == 0 ? size : higher;
    }
    n += skip ? 0.0 : 1.0;
    re += x_re;
    if constexpr (is_complex<V>) im += x_im;
  }

  FRAMEPIPE_HD Summary operator+(const Summary& other) const {
    if (n == 0 || other.n == 0) return n == 0 ? other : *this;
    return {n + other.n,
            re + other.re,
            im + other.im,
            squares + other.squares,
            other.lowest < lowest ? other.lowest : lowest,
            other.highest > highest ? other.highest : highest};
  }

  template <class V>
  FRAMEPIPE_HD V mean() const {
    return make_value<V>(re / n, is_complex<V> ? im / n : 0);
  }
};

/// Group g holds the points g * size ... (g + 1) * size - 1 of a whole line. Each line has a summary for each of
/// `groups`.
struct Grouping {
  Role along;
  Index size;
  Range groups;

  /// A group's points within a block's lines.
  template <class T>
  FRAMEPIPE_HD Range points(Index group, const Lines<T>& lines) const {
    return intersect(Range{group * size - lines.first, (group + 1) * size - lines.first}, Range{0, lines.length});
  }
  /// The groups that a block's lines touch.
  template <class T>
  Range touched(const Lines<T>& lines) const {
    return {lines.first / size, ceil_div(lines.first + lines.length, size)};
  }
};

/// Where the sums go: added to `summaries`, or, if that is null, as means into `means`.
struct Target {
  Summary* summaries = nullptr;
  bool full = false;
  View means;
};

void summarize_cpu(const View& in, const Grouping& grouping, const Target& target);
void summarize_gpu(Context& context, const View& in, const Grouping& grouping, const Target& target);
void write_means_gpu(Context& context, const Summary* summaries, const View& out, Role along);

/// The GPU shares out longer groups in pieces, each with a summary of its own.
inline constexpr Index shortest_piece = 128;
inline constexpr Index most_pieces = 1 << 19;

}  // namespace framepipe::summing
