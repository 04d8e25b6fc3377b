#pragma once

#include <numbers>

#include "kernels/fft/butterflies.hpp"

namespace framepipe::fft {

/// exp(2 pi i * turns), as the square of the power series of half that angle. Unlike std::polar, it vectorises.
template <class T>
FRAMEPIPE_HD Complex<T> phasor(double turns) {
  constexpr int terms = sizeof(T) == 4 ? 6 : 10;
  const T half = static_cast<T>(turns - std::rint(turns)) * std::numbers::pi_v<T>;
  const T square = half * half;
  T cosine = 1;
  T sine = 1;
  FRAMEPIPE_UNROLL
  for (int n = 2 * terms; n > 0; n -= 2) {
    cosine = 1 - cosine * (square * (T{1} / static_cast<T>((n - 1) * n)));
    sine = 1 - sine * (square * (T{1} / static_cast<T>(n * (n + 1))));
  }
  sine *= half;
  return {cosine * cosine - sine * sine, 2 * cosine * sine};
}

}  // namespace framepipe::fft
