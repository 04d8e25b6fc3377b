// The maths between the forward and the backward transform, for every kind of tile.
//
// A step is called as `step(z, k)` for each k of a range, in any order or at once. `z` is one row of a tile (on the
// CPU, one row per SIMD lane) and offers:
//   z[k], z.sum(k)      bin k, and a running sum for it
//   z.points            the length of the complex transform
//   z.twiddle(k)        exp(-2 pi i k / size), for real data in pairs
//   z.map(x, f)         f(value, lane) for each lane of x
//   z.piece, z.run, z.in_run(lane)   which row it is: see `Rows`
#pragma once

#include "kernels/fft/butterflies.hpp"
#include "kernels/fft/segments.hpp"
#include "kernels/runtime/exponent.hpp"
#include "kernels/runtime/quick_maths.hpp"

namespace framepipe::fft {

template <class T>
FRAMEPIPE_HD T modulus(Complex<T> x) {
  const Exponent<T> exponent(x);
  return quick_root(squared(x * exponent.inverse)) * exponent.power;
}

/// Bins k and `points` - k.
template <class C>
struct BinPair {
  C low;
  C high;
};

/// The bins of a real line, from the transform of its points in pairs.
template <class Z, class I>
FRAMEPIPE_HD auto untangled(const Z& z, I k) {
  const auto w = z.twiddle(k);
  constexpr decltype(w.re) half = 0.5;
  const auto a = z[k];
  const auto b = conjugate(z[k == 0 ? 0 : z.points - k]);
  const auto even = scaled(a + b, half);
  const auto odd = times(times_minus_i(a - b), w * half);
  return BinPair<std::remove_const_t<decltype(a)>>{even + odd, conjugate(even - odd)};
}

/// The reverse, times 2: the backward transform then gives `size` times the line, as it does for complex data.
template <class Z, class I, class C>
FRAMEPIPE_HD void tangle(const Z& z, I k, const C& low, const C& high) {
  const C even = low + conjugate(high);
  const C odd = times_minus_i(times(low - conjugate(high), conjugate(z.twiddle(k))));
  z[k] = even - odd;
  z[z.points - k] = conjugate(even + odd);
}

struct Untangle {
  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const auto bins = untangled(z, k);
    z[k] = bins.low;
    z[z.points - k] = bins.high;
  }
};

/// Prepares the half spectrum of a real line for the backward transform.
template <class T>
struct Complete {
  bool paired;
  T scale;

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const auto low = scaled(z[k], scale);
    if (paired) return tangle(z, k, low, scaled(z[z.points - k], scale));
    z[z.points - k] = conjugate(low);
    z[k] = low;
  }
};

// Rules give the new value of bin k. Each includes the factor 1 / size of the backward transform.

/// The `z` for a kernel that applies a rule to the bins of one row in its registers.
struct WholeRow {
  int points;
  float place_in_run;

  FRAMEPIPE_HD float in_run(int /*lane*/) const { return place_in_run; }
  template <class F>
  FRAMEPIPE_HD Complex<float> map(Complex<float> x, const F& f) const {
    return f(x, 0);
  }
};

template <class T>
struct GainRule {
  const Complex<T>* gains;

  template <class Z, class C, class I>
  FRAMEPIPE_HD C operator()(const Z& /*z*/, const C& x, I k) const {
    return times(x, gains[k]);
  }
};

template <class T>
struct WhitenRule {
  T scale;
  Index size;
  Range band;

  struct Normalize {
    T scale;
    FRAMEPIPE_HD Complex<T> operator()(Complex<T> x, int /*lane*/) const {
      x = x * Exponent<T>(x).inverse;
      constexpr T tiny = 1e-30F;  // Lost beside any scaled square but 0.
      return x * (scale * quick_inverse_root(squared(x) + tiny));
    }
  };

  template <class Z, class C, class I>
  FRAMEPIPE_HD C operator()(const Z& z, const C& x, I k) const {
    const I mirror = static_cast<I>(size) - k;
    const I bin = k < mirror ? k : mirror;
    return bin >= static_cast<I>(band.begin) && bin < static_cast<I>(band.end) ? z.map(x, Normalize{scale}) : C{};
  }
};

/// A trapezoid in speed, for transforms across vectors. Each line of a run holds one frequency.
template <class T>
struct FanRule {
  T first_frequency;  ///< That of a run's first line, in bins. Speeds are in frequency bins per wavenumber bin.
  T slowest, rise;
  T fastest, fall;
  T offset, scale;  ///< The gain is offset + scale * trapezoid.
  /// The trapezoid is 0 for higher frequencies, and for other bins. These leave out bin 0.
  T last_frequency;
  Range bins;

  template <class Z>
  struct Apply {
    const FanRule& fan;
    const Z& z;
    T per_wavenumber;
    FRAMEPIPE_HD Complex<T> operator()(Complex<T> x, int lane) const {
      const T frequency = fan.first_frequency + z.in_run(lane);
      const T speed = (frequency > fan.last_frequency ? T{0} : frequency) * per_wavenumber;
      const T rising = (speed - fan.slowest) * fan.rise;
      const T falling = (fan.fastest - speed) * fan.fall;
      T gain = rising < falling ? rising : falling;
      gain = gain < 1 ? gain : T{1};
      return x * (fan.offset + fan.scale * (gain > 0 ? gain : T{0}));
    }
  };

  template <class Z, class C, class I>
  FRAMEPIPE_HD C operator()(const Z& z, const C& x, I k) const {
    const I wavenumber = k < z.points - k ? k : z.points - k;
    const bool counts = k >= static_cast<I>(bins.begin) && k < static_cast<I>(bins.end);
    return z.map(x, Apply<Z>{*this, z, counts ? quick_quotient(T{1}, static_cast<T>(wavenumber)) : T{0}});
  }
};

template <class Rule>
struct ApplyToBins {
  Rule rule;

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    z[k] = rule(z, z[k], k);
  }
};

template <class Rule>
struct ApplyToPairs {
  Rule rule;

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const auto bins = untangled(z, k);
    tangle(z, k, rule(z, bins.low, k), rule(z, bins.high, z.points - k));
  }
};

/// The Hilbert transform of real data in pairs. It leaves the line's mean in both parts of the spare slot.
template <class T>
struct Hilbert {
  T scale;

  /// What is left of untangling, multiplying by -i and tangling. `w` is the bin's twiddle times twice the scale.
  template <class C>
  FRAMEPIPE_HD static C bin(const C& own, const C& mirror, Complex<T> w) {
    return scaled(conjugate(mirror), w.re) + scaled(times_minus_i(own), w.im);
  }

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const auto a = z[k];
    if (k == 0) {
      const auto mean = (a.re + a.im) * scale;
      z[z.points] = {mean, mean};
      z[k] = decltype(a){};
      return;
    }
    const Complex<T> w = z.twiddle(k) * (2 * scale);
    const auto b = z[z.points - k];
    z[k] = bin(a, b, w);
    z[z.points - k] = bin(b, a, {-w.re, w.im});
  }
};

/// Leaves each bin's power, or its magnitude, in the real part.
template <class T>
struct Detect {
  bool root;

  struct Modulus {
    FRAMEPIPE_HD Complex<T> operator()(Complex<T> x, int /*lane*/) const { return {modulus(x), 0}; }
  };

  FRAMEPIPE_HD T of(Complex<T> x) const { return root ? modulus(x) : squared(x); }

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    z[k].re = root ? z.map(z[k], Modulus{}).re : squared(z[k]);
  }
};

/// Adds the power of each bin after removing the mean and applying a periodic Hann window, which spans three bins.
template <class T>
struct AddPower {
  bool paired;
  bool first;
  T weight;  ///< Applied before the square, which so stays near the size of the result.

  template <class Z, class I>
  FRAMEPIPE_HD static auto bin(const Z& z, I k) {
    using C = std::remove_reference_t<decltype(z[k])>;
    return k == 0 ? C{} : z[k];
  }

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const I last = paired ? z.points : z.points - 1;
    auto below = bin(z, k > 0 ? k - 1 : paired ? I{1} : last);
    auto above = bin(z, k < last ? k + 1 : paired ? last - 1 : I{0});
    if (paired && k == 0) below = conjugate(below);
    if (paired && k == last) above = conjugate(above);
    const auto power = squared(scaled(bin(z, k), 2 * weight) - scaled(below + above, weight));
    z.sum(k).re = first ? power : z.sum(k).re + power;
  }
};

template <class T>
struct TakePower {
  T scale;
  Index doubled_end;  ///< Bins from 1 up to here stand for their negative frequencies too.

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    z[k].re = z.sum(k).re * (k > 0 && k < doubled_end ? 2 * scale : scale);
  }
};

/// Adds each bin times the conjugate of the same bin of the run's reference.
template <class T>
struct AddProduct {
  const Complex<T>* references;  ///< [run][segment][bin]
  Index segments;
  Index per_piece;
  Index turn;  ///< Which of the piece's segments this is.
  bool paired;

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    const Index segment = z.piece * per_piece + turn;
    // A segment past the last holds zeros, so any reference will do.
    const Complex<T>* reference =
        references + (z.run * segments + (segment < segments ? segment : 0)) * (z.points + (paired ? 1 : 0));
    if (!paired) {
      const auto product = times(z[k], conjugate(reference[k]));
      z.sum(k) = turn == 0 ? product : z.sum(k) + product;
      return;
    }
    const I mirror = z.points - k;
    const auto bins = untangled(z, k);
    auto low = times(bins.low, conjugate(reference[k]));
    auto high = times(bins.high, conjugate(reference[mirror]));
    if (turn > 0) {
      low += z.sum(k);
      high += z.sum(mirror);
    }
    z.sum(k) = low;
    z.sum(mirror) = high;
  }
};

template <class T>
struct TakeProduct {
  bool paired;
  T scale;

  template <class Z, class I>
  FRAMEPIPE_HD void operator()(const Z& z, I k) const {
    if (paired) return tangle(z, k, scaled(z.sum(k), scale), scaled(z.sum(z.points - k), scale));
    z[k] = scaled(z.sum(k), scale);
  }
};

/// What is stored after the backward transform. For the last two, that gave the Hilbert transform of real pairs.
enum class Finish : std::uint8_t { plain, analytic, envelope };

/// What is taken off the source for those: its middle point and then the mean of the rest, or nothing.
template <class C>
struct Baseline {
  C centre{};
  C mean{};
  FRAMEPIPE_HD C removed_from(const C& x) const { return (x - centre) - mean; }
};

/// Stores one slot. `source` is what the forward transform read.
template <class T, class I>
FRAMEPIPE_HD void store_slot(const Segment<T, I>& to, Packing packing, Finish finish, Complex<T> source, I slot,
                             Complex<T> value) {
  if (finish == Finish::analytic) {
    to.put(Packing::complex, 2 * slot, {source.re, value.re});
    to.put(Packing::complex, 2 * slot + 1, {source.im, value.im});
    return;
  }
  if (finish == Finish::envelope) value = {modulus<T>({source.re, value.re}), modulus<T>({source.im, value.im})};
  to.put(packing, slot, value);
}

}  // namespace framepipe::fft
