// The work around the products of all-pairs correlation. The frames of the spectra are the terms of the sum.
#pragma once

#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"
#include "kernels/spectra/sweep.hpp"

namespace framepipe::fft {

/// Gathers the conjugate spectra of some sources, times a factor for each bin; missing ones become 0. An item is a bin,
/// a source and a term.
template <class T>
struct PackSources {
  Extents size;
  Frames<const Complex<T>> spectra;
  const Index* sources;
  const Complex<T>* factors;
  Frames<Complex<T>> packed;

  FRAMEPIPE_HD void operator()(Index bin, Index source, int term) const {
    const Complex<T> value = conjugate(spectra(term, sources[source], bin)) * factors[bin];
    Complex<T>& to = (&packed(0, source, bin))[term];
    to.re = is_missing(value) ? T{0} : value.re;
    to.im = is_missing(value) ? T{0} : value.im;
  }
};

/// For each source and vector: all the terms over those in which both have values. For `run_items`.
template <class T>
struct CountPairs {
  Frames<const Complex<T>> spectra;
  const Index* sources;
  Index source_count;
  Range vectors;
  T* weights;

  FRAMEPIPE_HD Index size() const { return source_count * vectors.size(); }
  FRAMEPIPE_HD void operator()(Index pair) const {
    const Index source = sources[pair / vectors.size()];
    const Index vector = vectors.begin + pair % vectors.size();
    Index present = 0;
    for (Index term = 0; term < spectra.size.frame; ++term) {
      present += int{!is_missing(spectra(term, source, 0)) && !is_missing(spectra(term, vector, 0))};
    }
    weights[pair] = present == 0 ? missing_value<T>() : static_cast<T>(spectra.size.frame) / static_cast<T>(present);
  }
};

/// An item is a source, a bin and a vector.
template <class T>
struct WeighPairs {
  Extents size;
  Frames<Complex<T>> products;
  const T* weights;

  FRAMEPIPE_HD void operator()(Index source, Index bin, int vector) const {
    Complex<T>& value = products(source, vector, bin);
    value = value * weights[source * size[2] + vector];
  }
};

/// Gives pairs the correlations of their reverses. An item is a source, a vector and a lag.
template <class T>
struct MirrorPairs {
  Extents size;
  Frames<const T> from;
  Frames<T> to;
  T sign;

  FRAMEPIPE_HD void operator()(Index source, Index vector, int lag) const {
    to(source, vector, lag) = sign * from(vector, source, size[2] - 1 - lag);
  }
};

}  // namespace framepipe::fft
