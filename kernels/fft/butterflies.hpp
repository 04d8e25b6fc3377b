// Transforms of 2 to 32 points held in registers. C is a Complex of floats (GPU) or of SIMD vectors (CPU).
#pragma once

#include <array>
#include <numbers>

#include "kernels/runtime/values.hpp"

#if defined(__CUDA_ARCH__)
#define FRAMEPIPE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define FRAMEPIPE_UNROLL
#else
#define FRAMEPIPE_UNROLL _Pragma("GCC unroll 20")
#endif

// Marks a template that runs on the host or the device, whichever its arguments are for.
#ifdef __CUDACC__
#define FRAMEPIPE_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define FRAMEPIPE_EITHER_SIDE
#endif

namespace framepipe::fft {

template <class C, class T>
FRAMEPIPE_HD C scaled(const C& x, T factor) {
  return {x.re * factor, x.im * factor};
}

/// x * w, where w is the same for all SIMD lanes of x.
template <class C, class T>
FRAMEPIPE_HD C times(const C& x, Complex<T> w) {
  return {x.re * w.re - x.im * w.im, x.re * w.im + x.im * w.re};
}

template <class C>
FRAMEPIPE_HD C times_minus_i(const C& x) {
  return {x.im, -x.re};
}

/// x * exp(-2 pi i * sixteenths / 16), for a constant from 0 to 11.
template <class C>
FRAMEPIPE_HD C turned(const C& x, int sixteenths) {
  constexpr float cosine = 0.92387953251128676F;
  constexpr float sine = 0.38268343236508977F;
  constexpr float root_half = 0.70710678118654752F;
  C y = x;
  if (sixteenths % 4 == 1) y = times(x, Complex<float>{cosine, -sine});
  if (sixteenths % 4 == 2) y = scaled(x + times_minus_i(x), root_half);
  if (sixteenths % 4 == 3) y = times(x, Complex<float>{sine, -cosine});
  if (sixteenths >= 4) y = times_minus_i(y);
  if (sixteenths >= 8) y = times_minus_i(y);
  return y;
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[2]) {
  const C difference = v[0] - v[1];
  v[0] = v[0] + v[1];
  v[1] = difference;
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[3]) {
  const C sum = v[1] + v[2];
  const C even = v[0] - scaled(sum, 0.5F);
  const C odd = times_minus_i(scaled(v[1] - v[2], 0.86602540378443865F));
  v[0] = v[0] + sum;
  v[1] = even + odd;
  v[2] = even - odd;
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[4]) {
  const C sum02 = v[0] + v[2];
  const C sum13 = v[1] + v[3];
  const C difference02 = v[0] - v[2];
  const C difference13 = times_minus_i(v[1] - v[3]);
  v[0] = sum02 + sum13;
  v[1] = difference02 + difference13;
  v[2] = sum02 - sum13;
  v[3] = difference02 - difference13;
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[5]) {
  constexpr float cos1 = 0.30901699437494742F;
  constexpr float cos2 = -0.80901699437494742F;
  constexpr float sin1 = 0.95105651629515357F;
  constexpr float sin2 = 0.58778525229247313F;
  const C sum14 = v[1] + v[4];
  const C sum23 = v[2] + v[3];
  const C difference14 = times_minus_i(v[1] - v[4]);
  const C difference23 = times_minus_i(v[2] - v[3]);
  const C even1 = v[0] + scaled(sum14, cos1) + scaled(sum23, cos2);
  const C even2 = v[0] + scaled(sum14, cos2) + scaled(sum23, cos1);
  const C odd1 = scaled(difference14, sin1) + scaled(difference23, sin2);
  const C odd2 = scaled(difference14, sin2) - scaled(difference23, sin1);
  v[0] = v[0] + sum14 + sum23;
  v[1] = even1 + odd1;
  v[2] = even2 + odd2;
  v[3] = even2 - odd2;
  v[4] = even1 - odd1;
}

/// exp(-2 pi i k / n) for each k below n, from the power series, so that unrolled code holds them as constants.
template <int n>
constexpr std::array<Complex<float>, n> constant_roots() {
  std::array<Complex<float>, n> roots{};
  for (int k = 0; k < n; ++k) {
    const double angle = 2 * std::numbers::pi * k / n;
    Complex<double> term{1, 0};
    Complex<double> sum{};
    for (int power = 1; power < 48; ++power) {
      sum = {sum.re + term.re, sum.im + term.im};
      term = {term.im * angle / power, -term.re * angle / power};
    }
    roots[k] = {static_cast<float>(sum.re), static_cast<float>(sum.im)};
  }
  return roots;
}

/// Any other odd size, from the sums and differences of mirrored points.
template <class C, int R>
requires(R % 2 == 1 && R > 5 && R < 15) FRAMEPIPE_HD void dft(C (&v)[R]) {
  constexpr auto roots = constant_roots<R>();
  const C first = v[0];
  C sums[R / 2];
  C differences[R / 2];
  FRAMEPIPE_UNROLL
  for (int r = 1; r <= R / 2; ++r) {
    sums[r - 1] = v[r] + v[R - r];
    differences[r - 1] = times_minus_i(v[R - r] - v[r]);
    v[0] = v[0] + sums[r - 1];
  }
  FRAMEPIPE_UNROLL
  for (int k = 1; k <= R / 2; ++k) {
    C even = first + scaled(sums[0], roots[k].re);
    C odd = scaled(differences[0], roots[k].im);
    FRAMEPIPE_UNROLL
    for (int r = 2; r <= R / 2; ++r) {
      even = even + scaled(sums[r - 1], roots[k * r % R].re);
      odd = odd + scaled(differences[r - 1], roots[k * r % R].im);
    }
    v[k] = even + odd;
    v[R - k] = even - odd;
  }
}

/// A transforms of B points, then B of A, where A is up to 4. With an odd B, no twiddles come between (Good and
/// Thomas).
template <int A, int B, class C>
FRAMEPIPE_HD void composite_dft(C (&v)[A * B]) {
  constexpr bool coprime = B % 2 == 1;
  C inner[A][B];
  FRAMEPIPE_UNROLL
  for (int a = 0; a < A; ++a) {
    FRAMEPIPE_UNROLL
    for (int b = 0; b < B; ++b) inner[a][b] = v[coprime ? (B * a + A * b) % (A * B) : a + A * b];
    dft(inner[a]);
  }
  FRAMEPIPE_UNROLL
  for (int b = 0; b < B; ++b) {
    C outer[A];
    FRAMEPIPE_UNROLL
    for (int a = 0; a < A; ++a) outer[a] = coprime ? inner[a][b] : turned(inner[a][b], a * b * 16 / (A * B));
    dft(outer);
    FRAMEPIPE_UNROLL
    for (int a = 0; a < A; ++a) v[b + B * (coprime ? (a + A * B - b) * B % A : a)] = outer[a];
  }
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[6]) {
  composite_dft<2, 3>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[8]) {
  composite_dft<2, 4>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[10]) {
  composite_dft<2, 5>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[12]) {
  composite_dft<4, 3>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[15]) {
  composite_dft<3, 5>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[16]) {
  composite_dft<4, 4>(v);
}
template <class C>
FRAMEPIPE_HD void dft(C (&v)[20]) {
  composite_dft<4, 5>(v);
}

template <class C>
FRAMEPIPE_HD void dft(C (&v)[32]) {
  constexpr auto roots = constant_roots<32>();
  C halves[2][16];
  FRAMEPIPE_UNROLL
  for (int r = 0; r < 16; ++r) {
    halves[0][r] = v[r] + v[r + 16];
    halves[1][r] = r % 2 == 0 ? turned(v[r] - v[r + 16], r / 2) : times(v[r] - v[r + 16], roots[r]);
  }
  dft(halves[0]);
  dft(halves[1]);
  FRAMEPIPE_UNROLL
  for (int r = 0; r < 32; ++r) v[r] = halves[r % 2][r / 2];
}

/// Without the factor 1 / R.
template <class C, int R>
FRAMEPIPE_HD void inverse_dft(C (&v)[R]) {
  FRAMEPIPE_UNROLL
  for (int r = 0; r < R; ++r) v[r] = C{v[r].im, v[r].re};
  dft(v);
  FRAMEPIPE_UNROLL
  for (int r = 0; r < R; ++r) v[r] = C{v[r].im, v[r].re};
}

template <int R>
using Radix = std::integral_constant<int, R>;

/// The radices that some code is compiled for.
template <int... R>
struct Radices {
  static constexpr std::array all{R...};

  /// Calls `f(Radix<radix>{})`, and returns whether that is one of them.
  FRAMEPIPE_EITHER_SIDE
  template <class F>
  FRAMEPIPE_HD static bool with(int radix, const F& f) {
    return ((radix == R && (f(Radix<R>{}), true)) || ...);
  }
};

}  // namespace framepipe::fft
