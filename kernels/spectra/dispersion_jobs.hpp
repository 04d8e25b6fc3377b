// The work around the products of a phase-shift image. An item's first index is a bin, and its last is adjacent.
#pragma once

#include "kernels/fft/steps.hpp"
#include "kernels/spectra/phasor.hpp"
#include "kernels/spectra/sweep.hpp"

namespace framepipe::fft {

/// For each frame and vector: U / |U|, or 0 if that is 0 or missing.
template <class T>
struct TakePhases {
  Extents size;
  Frames<const Complex<T>> spectra;
  Complex<T>* phases;

  FRAMEPIPE_HD void operator()(Index bin, Index frame, int vector) const {
    const Complex<T>& value = spectra(frame, vector, bin);
    const Complex<T> phase = typename WhitenRule<T>::Normalize{1}({value.re, value.im}, 0);
    Complex<T>& to = phases[(bin * size[1] + frame) * size[2] + vector];
    to.re = is_missing(phase) ? T{0} : phase.re;
    to.im = is_missing(phase) ? T{0} : phase.im;
  }
};

/// For each slowness and vector: what undoes the delay of a wave.
template <class T>
struct SteeringTerms {
  Extents size;
  Index first_bin;
  const double* slownesses;
  const double* distances;
  Complex<T>* terms;

  FRAMEPIPE_HD void operator()(Index bin, Index slowness, int vector) const {
    const Complex<T> term = phasor<T>(static_cast<double>(first_bin + bin) * slownesses[slowness] * distances[vector]);
    Complex<T>& to = terms[(bin * size[1] + slowness) * size[2] + vector];
    to.re = term.re;
    to.im = term.im;
  }
};

/// One over the vectors of each frame that have values. For `run_items`.
template <class T>
struct CountVectors {
  Frames<const Complex<T>> spectra;
  T* weights;

  FRAMEPIPE_HD Index size() const { return spectra.size.frame; }
  FRAMEPIPE_HD void operator()(Index frame) const {
    Index present = 0;
    for (Index vector = 0; vector < spectra.size.vector; ++vector)
      present += int{!is_missing(spectra(frame, vector, 0))};
    weights[frame] = present == 0 ? missing_value<T>() : 1 / static_cast<T>(present);
  }
};

/// For each frame and slowness: the magnitude of the mean.
template <class T>
struct TakeCoherence {
  Extents size;
  const Complex<T>* sums;
  const T* weights;
  Frames<T> image;

  FRAMEPIPE_HD void operator()(Index bin, Index frame, int slowness) const {
    const Complex<T>& sum = sums[(bin * size[1] + frame) * size[2] + slowness];
    image(frame, slowness, bin) = quick_root(sum.re * sum.re + sum.im * sum.im) * weights[frame];
  }
};

}  // namespace framepipe::fft
