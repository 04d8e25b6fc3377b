#include "kernels/fft/line_tables.hpp"

#include <bit>
#include <numbers>

#include "kernels/fft/line_method.hpp"

namespace framepipe::fft {
namespace {

/// exp(-2 pi i k / n) - `less`. Whole quarter turns are exact.
Complex<double> precise_root(Index k, Index n, int less) {
  const Index quarters = (8 * k + n) / (2 * n);
  const long double angle = std::numbers::pi_v<long double> * (4 * k - quarters * n) / (2 * n);
  Complex<long double> root{std::cos(angle), -std::sin(angle)};
  for (Index turn = 0; turn < quarters; ++turn) root = {root.im, -root.re};
  return {static_cast<double>(root.re - less), static_cast<double>(root.im)};
}

}  // namespace

Roots::Roots(Index n)
    : near_bits_(n < 256 ? 0 : static_cast<int>(std::bit_width(static_cast<std::size_t>(n))) / 2 - 1) {
  const Index near_count = Index{1} << near_bits_;
  for (Index k = 0; k < near_count; ++k) near_less_one_.push_back(precise_root(k, n, 1));
  for (Index k = 0; k < n; k += near_count) far_.push_back(precise_root(k, n, 0));
}

template <class T>
Passes<T>::Passes(Index points) : bin_places{0} {
  const Roots roots(points);
  Index span = points;
  for (const int radix : pass_radices(points)) {
    const Index blocks = points / span;
    span /= radix;
    Pass pass{radix, span};
    for (Index j = 1; j < span; ++j) {
      for (Index leg = 1; leg < radix; ++leg) pass.twiddles.push_back(roots.at<T>(j * leg * blocks));
    }
    const int odd = radix >> std::countr_zero(static_cast<unsigned>(radix));
    for (int bin = 1; 2 * bin < odd; ++bin) {
      for (int leg = 1; 2 * leg < odd; ++leg) pass.roots.push_back(roots.at<T>(bin * leg % odd * (points / odd)));
    }
    passes.push_back(std::move(pass));
    for (Index bin = blocks; bin < blocks * radix; ++bin) {
      bin_places.push_back(bin_places[static_cast<std::size_t>(bin - blocks)] + static_cast<int>(span));
    }
  }
}
template struct Passes<float>;
template struct Passes<double>;

template <class T>
std::vector<Complex<T>> chirp_of(Index n) {
  const Roots roots(2 * n);
  std::vector<Complex<T>> chirp(static_cast<std::size_t>(n));
  Index square = 0;  // Modulo 2 n, so that it is exact and cannot overflow.
  for (Index k = 0; k < n; ++k) {
    chirp[static_cast<std::size_t>(k)] = roots.at<T>(square);
    square += 2 * k + 1;
    if (square >= 2 * n) square -= 2 * n;
  }
  return chirp;
}
template std::vector<Complex<float>> chirp_of(Index);
template std::vector<Complex<double>> chirp_of(Index);

}  // namespace framepipe::fft
