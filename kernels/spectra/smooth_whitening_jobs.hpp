#pragma once

#include "kernels/fft/segments.hpp"
#include "kernels/spectra/sweep.hpp"

namespace framepipe::fft {

/// Gives bin 0 back what `Loading::centred` took off each line. For `run_items`.
template <class T>
struct RestoreBinZero {
  Segments<T> lines;
  Lines<Complex<T>> spectra;

  FRAMEPIPE_HD Index size() const { return spectra.count(); }
  FRAMEPIPE_HD void operator()(Index line) const {
    spectra.line(line)->re += lines.template at<Index>(line, 0).middle(Packing::real).re * static_cast<T>(lines.used);
  }
};

/// Divides the bins of a band by their levels, and clears the others. An item is a line and a bin.
template <class T>
struct DivideByLevels {
  Extents size;
  Frames<Complex<T>> spectra;
  Frames<const T> levels;  ///< Of the band.
  int first;
  int end;

  FRAMEPIPE_HD void operator()(Index /*frame*/, Index line, int bin) const {
    Complex<T>& value = spectra.vector(0, line)[bin];
    const T level = bin >= first && bin < end ? levels.vector(0, line)[bin - first] : T{0};
    value.re = level == 0 ? T{0} : value.re / level;
    value.im = level == 0 ? T{0} : value.im / level;
  }
};

}  // namespace framepipe::fft
