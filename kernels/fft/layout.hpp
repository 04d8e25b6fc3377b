// The plan of an in-place transform in a tile of fast memory, and the choice of fast sizes.
#pragma once

#include <vector>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

/// Whether `points` has no prime factor above `largest_prime`.
bool is_smooth(Index points, Index largest_prime = 5);

/// exp(-2 pi i * k / n)
template <class T>
Complex<T> root_of_unity(Index k, Index n);

/// `root_of_unity(row * column, n)`, row by row.
Table<Complex<float>> twiddle_table(Index rows, Index columns, Index n);

/// The forward passes decimate in frequency and the backward ones undo them, so bins stay in digit-reversed order and
/// nothing is ever sorted. Odd strides keep the legs of a butterfly in different memory banks and cache sets.
struct Layout {
  struct Pass {
    int radix;
    int span;    ///< Points between the legs of a butterfly.
    int stride;  ///< Slots between them.
  };

  /// `points` must be smooth and at least 2. `widest` is the largest power of two to use as a radix.
  explicit Layout(Index points, int widest = 16);

  std::vector<Pass> passes;
  int slots = 0;
  std::vector<int> point_slots;
  std::vector<int> bin_slots;  ///< With a spare slot at the end, for the Nyquist bin of real data.
};

/// The rough time of one transform of a smooth size, in arbitrary units.
double transform_cost(Index size, bool complex);

/// The even, smooth sizes from `least` to `most`.
std::vector<Index> smooth_sizes(Index least, Index most);

/// The size of at least `least` points that is quickest to transform.
Index fast_size(Index least, bool complex);

}  // namespace framepipe::fft
