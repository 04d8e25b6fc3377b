// The change of frequencies in Stolt's migration. A spectrum is read between its bins as in a non-uniform FFT: through
// a short window, whose transform the samples were divided by beforehand.
#pragma once

#include <algorithm>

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
  const Complex<T>* spectra;  ///< Rows of `fine` bins by rising frequency, of lines in the middle of their padding.
  Complex<T>*
      mapped;  ///< Rows of 2 * `samples` bins by falling frequency, which a forward transform takes back to time.
  int fine;
  int samples;
  Index first_wavenumber;
  double per_wavenumber;  ///< The frequency of a horizontal wave.
  double fine_per_bin;
  double start;   ///< The time of a line's first sample, in periods of bin 1.
  double middle;  ///< Likewise, from there to the middle of the padding.
  T scale;
  BinWindow<T> window;

  /// A bin of the result is the weighted sum of the taps from `first` on, times the factor.
  struct Reading {
    int first;
    T weights[taps];
    Complex<T> factor;
  };

  FRAMEPIPE_HD void operator()(Index frame, Index wavenumber, int bin) const {
    read(frame * size[1] + wavenumber, bin, reading_of(lateral_of(wavenumber), bin));
  }

  /// For a CPU, whose SIMD lanes work out the readings of many bins before those are gathered one by one.
  inline __attribute__((always_inline)) void whole_row(Index frame, Index wavenumber) const {
    constexpr int at_once = 64;
    const double lateral = lateral_of(wavenumber);
    for (int begin = 0; begin <= samples; begin += at_once) {
      const int count = std::min(at_once, samples + 1 - begin);
      int firsts[at_once];
      T numbers[taps + 2][at_once];
      for (int i = 0; i < at_once; ++i) {
        const Reading reading = reading_of(lateral, begin + i);
        firsts[i] = reading.first;
        FRAMEPIPE_UNROLL
        for (int tap = 0; tap < taps; ++tap) numbers[tap][i] = reading.weights[tap];
        numbers[taps][i] = reading.factor.re;
        numbers[taps + 1][i] = reading.factor.im;
      }
      for (int i = 0; i < count; ++i) {
        Reading reading{firsts[i], {}, {numbers[taps][i], numbers[taps + 1][i]}};
        FRAMEPIPE_UNROLL
        for (int tap = 0; tap < taps; ++tap) reading.weights[tap] = numbers[tap][i];
        read(frame * size[1] + wavenumber, begin + i, reading);
      }
    }
  }

 private:
  FRAMEPIPE_HD double lateral_of(Index wavenumber) const {
    return static_cast<double>(first_wavenumber + wavenumber) * per_wavenumber;
  }

  FRAMEPIPE_HD Reading reading_of(double lateral, int bin) const {
    // The trace keeps 0 / 0 from the origin, where the ratio of the frequencies is 1.
    const double frequency = bin + (lateral == 0 ? 1e-30 : 0);
    const double wanted = std::sqrt(frequency * frequency + lateral * lateral);
    const double source = wanted < samples ? wanted : samples;
    const int below = static_cast<int>(source * fine_per_bin);
    const auto distance = static_cast<T>(source * fine_per_bin - below - 0.5);
    Reading reading;
    reading.first = below + 1 - taps / 2;
    FRAMEPIPE_UNROLL
    for (int tap = 0; tap < taps / 2; ++tap) {
      T even = window.polynomials[tap][1];
      T odd = window.polynomials[tap][0];
      FRAMEPIPE_UNROLL
      for (int term = 2; term < BinWindow<T>::terms; term += 2) {
        odd = odd * (distance * distance) + window.polynomials[tap][term];
        even = even * (distance * distance) + window.polynomials[tap][term + 1];
      }
      // The padding before a line changes the sign of every second bin.
      reading.weights[tap] = tap % 2 == 0 ? even + odd * distance : -even - odd * distance;
      reading.weights[taps - 1 - tap] = tap % 2 == 0 ? odd * distance - even : even - odd * distance;
    }
    const auto sign = static_cast<T>(1 - 2 * (reading.first & 1));
    const T ratio = static_cast<T>(wanted > samples ? 0 : frequency) / static_cast<T>(source);
    const Complex<T> turn = phasor<T>((frequency - source) * start - source * middle);
    reading.factor.re = turn.re * (sign * scale * ratio);
    reading.factor.im = turn.im * (sign * scale * ratio);
    return reading;
  }

  FRAMEPIPE_HD void read(Index row, int bin, const Reading& reading) const {
    const Complex<T>* zero = spectra + row * fine + fine / 2;
    const bool inside = reading.first + taps <= fine / 2;
    Complex<T> positive{};
    Complex<T> negative{};
    const auto add = [&](int tap, int above, int below) {
      positive += zero[above] * reading.weights[tap];
      negative += zero[below] * reading.weights[tap];
    };
    if (inside) {
      FRAMEPIPE_UNROLL
      for (int tap = 0; tap < taps; ++tap) add(tap, reading.first + tap, -reading.first - tap);
    } else {
      FRAMEPIPE_UNROLL
      for (int tap = 0; tap < taps; ++tap) {
        const int at = reading.first + tap;
        add(tap, at < fine / 2 ? at : at - fine, at <= fine / 2 ? -at : fine - at);
      }
    }
    Complex<T>* to = mapped + 2 * row * samples;
    to[bin == 0 ? 0 : 2 * samples - bin] = positive * reading.factor;
    to[bin] = negative * conjugate(reading.factor);
  }
};

}  // namespace framepipe::fft
