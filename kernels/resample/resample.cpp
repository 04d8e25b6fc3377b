#include "kernels/resample/resample.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "kernels/resample/polyphase.hpp"

namespace framepipe {
namespace {

/// By its power series, which is several times faster than std::cyl_bessel_i for the small arguments here.
double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-17 * sum; ++k) {
    term *= x * x / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

/// sinc(x) under a Kaiser window that ends at x = +-reach, up to a constant factor.
double windowed_sinc(double x, double reach, double beta) {
  if (x == std::round(x)) return x == 0 ? bessel_i0(beta) : 0;
  const double angle = std::numbers::pi * x;
  return std::sin(angle) / angle * bessel_i0(beta * std::sqrt(1 - (x / reach) * (x / reach)));
}

void append_scaled(std::vector<double>& to, const std::vector<double>& taps, double wanted_sum) {
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (const double tap : taps) to.push_back(tap / sum * wanted_sum);
}

}  // namespace

std::shared_ptr<const Operation> resample(const ArrayInfo& real_array, Role along, Index up, Index down) {
  constexpr Index zero_crossings = 10;
  constexpr double beta = 5;
  const Index rate = std::max(up, down);
  const Index half = zero_crossings * rate;
  // SciPy has one more tap in front. It is zero, and without it each phase has a round number of them.
  std::vector<double> taps;
  for (Index j = 1 - half; j <= half; ++j) {
    taps.push_back(windowed_sinc(static_cast<double>(j) / static_cast<double>(rate), zero_crossings, beta));
  }
  Polyphase filter{.advances = {half - 1}, .up = up, .down = down, .hold_ends = true};
  append_scaled(filter.taps, taps, static_cast<double>(up));
  return polyphase(up == 1 ? "decimate" : "resample", real_array, along, std::move(filter));
}

std::shared_ptr<const Operation> shift(const ArrayInfo& real_array, Role along, const std::vector<double>& delays) {
  constexpr Index reach = 20;
  constexpr double beta = 12;  // Keeps the error near 1e-6 up to 0.8 of Nyquist.
  const bool whole_points = std::all_of(delays.begin(), delays.end(), [](double d) { return d == std::round(d); });
  const Index length = whole_points ? 1 : 2 * reach;
  const Index centre = (length - 1) / 2;
  // Any longer delay gives the same line of zeros.
  const auto longest = static_cast<double>(real_array.shape[along] + length);

  Polyphase filter;
  std::vector<double> taps(static_cast<std::size_t>(length));
  std::vector<Index> whole_delays;
  for (const double given : delays) {
    const double delay = std::clamp(given, -longest, longest);
    const double points = std::floor(delay);
    for (Index j = 0; j < length; ++j) {
      taps[static_cast<std::size_t>(j)] =
          windowed_sinc(static_cast<double>(j - centre) - (delay - points), reach, beta);
    }
    append_scaled(filter.taps, taps, 1);
    filter.advances.push_back(centre - static_cast<Index>(points));
    whole_delays.push_back(static_cast<Index>(std::rint(delay)));
  }
  filter.delays = Table(std::move(whole_delays));
  return polyphase("shift", real_array, along, std::move(filter));
}

}  // namespace framepipe
