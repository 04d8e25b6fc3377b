#pragma once

#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"
#include "kernels/spectra/sweep.hpp"

namespace framepipe::fft {

/// An item is a line and a bin.
template <class T>
struct DivideByLevels {
  Extents size;
  Frames<Complex<T>> spectra;
  Frames<const T> levels;

  FRAMEPIPE_HD void operator()(Index frame, Index line, int bin) const {
    Complex<T>& value = spectra.vector(frame, line)[bin];
    const T level = levels.vector(frame, line)[bin];
    const T divisor = level == 0 ? T{1} : level;
    value.re /= divisor;
    value.im /= divisor;
  }
};

}  // namespace framepipe::fft
