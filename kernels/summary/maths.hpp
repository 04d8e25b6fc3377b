#pragma once

#include <algorithm>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/squares.hpp"

namespace framepipe::summing {

/// The sum of a float64 constant is not exact, so its mean comes from the extremes.
template <bool Full, class V>
inline constexpr bool has_extremes = Full || std::is_same_v<V, double>;

/// All zeros is the summary of nothing. The extremes of complex values are those of their magnitudes. The squares are
/// scaled as the extremes ask, which those of float32 never do.
struct alignas(16) Summary {
  double n, re, im, squares, lowest, highest;

  /// Without `Full`, only what a mean needs.
  template <bool Full, class V>
  FRAMEPIPE_HD void add(V x) {
    const bool skip = is_missing(x);
    const double x_re = skip ? RealOf<V>{} : real_part(x);
    const double x_im = skip ? RealOf<V>{} : imaginary_part(x);
    const Size before = size();
    if constexpr (has_extremes<Full, V>) {
      const double value = is_complex<V> ? magnitude(x) : real_part(x);
      const double lower = value < lowest ? value : lowest;
      const double higher = value > highest ? value : highest;
      lowest = n == 0 ? value : lower;
      highest = n == 0 ? value : higher;
    }
    if constexpr (Full) {
      const double scale = is_float64<V> ? scale_of<double>(size()) : 1;
      if constexpr (is_float64<V>) squares = rescaled(squares, before, size());
      squares += is_complex<V> ? squared(x_re * scale) + squared(x_im * scale) : squared(x_re * scale);
    }
    n += skip ? 0.0 : 1.0;
    re += x_re;
    if constexpr (is_complex<V>) im += x_im;
  }

  /// Summaries of float32 may also be taken as those of float64.
  template <class V = double>
  FRAMEPIPE_HD Summary plus(const Summary& other) const {
    if (n == 0 || other.n == 0) return n == 0 ? other : *this;
    Summary both{n + other.n,
                 re + other.re,
                 im + other.im,
                 squares + other.squares,
                 other.lowest < lowest ? other.lowest : lowest,
                 other.highest > highest ? other.highest : highest};
    if constexpr (is_float64<V>) {
      both.squares = rescaled(squares, size(), both.size()) + rescaled(other.squares, other.size(), both.size());
    }
    return both;
  }

  template <class V>
  FRAMEPIPE_HD V mean() const {
    const bool constant = has_extremes<false, V> && n > 0 && lowest == highest;
    return make_value<V>(constant ? lowest : re / n, is_complex<V> ? im / n : 0);
  }

  double rms() const { return std::sqrt(squares / n) * inverse_scale_of<double>(size()); }

  FRAMEPIPE_HD Size size() const { return size_of_squares(squared(-lowest > highest ? lowest : highest)); }

  FRAMEPIPE_HD static double rescaled(double sum, Size from, Size to) {
    const double undo = inverse_scale_of<double>(from);
    return from == to ? sum : sum * undo * scale_of<double>(to) * undo * scale_of<double>(to);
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

/// The scratch that summing up a block takes.
inline Index piece_bytes(Backend backend, const Shape& in) {
  return backend == Backend::cuda ? 3 * std::min(count(in) / shortest_piece, most_pieces) * Index{sizeof(Summary)} : 0;
}

inline Summary* empty_summaries(Context& context, Index entries) {
  auto* summaries = context.scratch<Summary>(entries);
  context.fill_bytes(summaries, 0, entries * Index{sizeof(Summary)});
  return summaries;
}

}  // namespace framepipe::summing
