// Adds up partial results in double, in a fixed order.
#pragma once

#include "kernels/fft/segments.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/spectra/lost_terms.hpp"

namespace framepipe::fft {

/// Each of `lines * width` scalars is its state, if any, plus its partial results. It goes to `out`, else to the state.
template <class T>
struct Totals {
  Index lines;
  Index width;
  const T* partials;  ///< [line][piece][width]
  Index pieces;
  double* states;  ///< [line][state_width], or null.
  Index state_width;
  Segments<T> out;
  Index terms;  ///< Of a mean, before any are lost.

  /// The sum of pieces `first`, `first + step`, ...
  FRAMEPIPE_HD double sum(Index line, Index place, Index first, Index step) const {
    double total = 0;
    for (Index piece = first; piece < pieces; piece += step) total += partials[(line * pieces + piece) * width + place];
    return total;
  }

  FRAMEPIPE_HD double for_lost_terms(Index line) const {
    const LostTerms lost{reinterpret_cast<std::byte*>(states), state_width * Index{sizeof(double)}};
    const Index kept = terms - static_cast<Index>(*lost.of(line));
    return kept == 0 ? missing_value<double>() : static_cast<double>(terms) / static_cast<double>(kept);
  }

  FRAMEPIPE_HD void store(Index line, Index place, double total) const {
    if (states != nullptr) total += states[line * state_width + place];
    if (out.lines.data == nullptr) {
      states[line * state_width + place] = total;
      return;
    }
    if (states != nullptr) total *= for_lost_terms(line);
    const Index point = out.complex ? place / 2 : place;
    out.lines.line(line)[point * out.lines.point_stride + (out.complex ? place % 2 : 0)] = static_cast<T>(total);
  }
};

template <class T>
void add_up_cpu(const Totals<T>& totals) {
  for (Index line = 0; line < totals.lines; ++line) {
    for (Index place = 0; place < totals.width; ++place) totals.store(line, place, totals.sum(line, place, 0, 1));
  }
}

template <class T>
void add_up_gpu(Context& context, const Totals<T>& totals);

}  // namespace framepipe::fft
