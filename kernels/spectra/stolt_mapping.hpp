// The change of frequencies in Stolt's migration. A spectrum is read between its bins as in a non-uniform FFT: through
// a short window, whose transform the samples were divided by beforehand.
#pragma once

#include "kernels/spectra/phasor.hpp"
#include "kernels/spectra/sweep.hpp"

namespace framepipe::fft {

template <class T>
struct BinWindow {
  static constexpr int taps = sizeof(T) == 4 ? 6 : 12;
  static constexpr int terms = taps + 2;
  /// Each tap as a polynomial, highest power first, in the distance from the middle of the taps. The other half of the
  /// taps are mirror images.
  T polynomials[taps / 2][terms];
};

/// An item is a frame, a wavenumber, and a frequency of either sign. Frequencies are in bins of the result.
template <class T>
struct StoltMapping {
  static constexpr int taps = BinWindow<T>::taps;

  Extents size;
  const T* spectra;  ///< Rows of `fine` complex bins, of lines that lie in the middle of their padding.
  T* mapped;         ///< Rows of 2 * `samples` complex bins by falling frequency, so a forward transform undoes them.
  int fine;
  int samples;
  Index first_wavenumber;
  double per_wavenumber;  ///< The frequency of a horizontal wave.
  double fine_per_bin;
  double start;   ///< The time of a line's first sample, in periods of bin 1.
  double middle;  ///< Likewise, from there to the middle of the padding.
  T scale;
  BinWindow<T> window;

  FRAMEPIPE_HD void operator()(Index frame, Index wavenumber, int bin) const {
    const double frequency = bin;
    const double lateral = static_cast<double>(first_wavenumber + wavenumber) * per_wavenumber;
    const double wanted = std::sqrt(frequency * frequency + lateral * lateral);
    const double source = wanted < samples ? wanted : samples;
    const T obliquity = lateral == 0 ? 1 : static_cast<T>(bin) / static_cast<T>(source);
    const int below = static_cast<int>(source * fine_per_bin);
    const auto distance = static_cast<T>(source * fine_per_bin - below - 0.5);

    T weights[taps];
    FRAMEPIPE_UNROLL
    for (int tap = 0; tap < taps / 2; ++tap) {
      T even = 0;
      T odd = 0;
      FRAMEPIPE_UNROLL
      for (int term = 0; term < BinWindow<T>::terms; term += 2) {
        odd = odd * (distance * distance) + window.polynomials[tap][term];
        even = even * (distance * distance) + window.polynomials[tap][term + 1];
      }
      weights[tap] = even + odd * distance;
      weights[taps - 1 - tap] = even - odd * distance;
    }

    const Index row = frame * size[1] + wavenumber;
    const T* from = spectra + 2 * row * fine;
    Complex<T> positive{};
    Complex<T> negative{};
    FRAMEPIPE_UNROLL
    for (int tap = 0; tap < taps; ++tap) {
      const int at = below + 1 - taps / 2 + tap;
      const T weight =
          tap % 2 == 0 ? weights[tap] : -weights[tap];  // The padding before a line turns every second bin.
      positive += get(from, at < 0 ? at + fine : at) * weight;
      negative += get(from, at > 0 ? fine - at : -at) * weight;
    }
    const T gain = wanted > samples ? 0 : obliquity * ((below + 1 - taps / 2) % 2 == 0 ? scale : -scale);
    const Complex<T> factor = phasor<T>((frequency - source) * start - source * middle) * gain;
    T* to = mapped + 4 * row * samples;
    put(to, bin == 0 ? 0 : 2 * samples - bin, positive * factor);
    put(to, bin, negative * conjugate(factor));
  }

 private:
  // A GPU moves a whole value at once, whereas a CPU's compiler vectorises only the parts.
  FRAMEPIPE_HD static Complex<T> get(const T* row, int bin) {
#ifdef __CUDA_ARCH__
    return reinterpret_cast<const Complex<T>*>(row)[bin];
#else
    return {row[2 * bin], row[2 * bin + 1]};
#endif
  }
  FRAMEPIPE_HD static void put(T* row, int bin, Complex<T> value) {
#ifdef __CUDA_ARCH__
    reinterpret_cast<Complex<T>*>(row)[bin] = value;
#else
    row[2 * bin] = value.re;
    row[2 * bin + 1] = value.im;
#endif
  }
};

}  // namespace framepipe::fft
