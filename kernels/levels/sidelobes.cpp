#include "kernels/levels/sidelobes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace framepipe {

// The weights are the coefficients of T_n(x0 cos t) as a sum of cos(m t). Chebyshev's differential equation gives each
// from those further out, as a sum of positive terms, so no transform is needed and nothing cancels.
std::vector<double> chebyshev_window(Index points, double sidelobes) {
  std::vector<double> window(static_cast<std::size_t>(points), 1);
  const auto n = static_cast<double>(points - 1);
  const double alpha = std::pow(std::tanh(std::acosh(std::pow(10, sidelobes / 20)) / n), 2);
  double moment = 0;
  double curvature = 0;
  for (std::size_t i = 1; 2 * i < window.size(); ++i) {
    const double m = n - 2 * static_cast<double>(i);
    moment += (m + 2) * window[i - 1];
    curvature += 4 * (m + 1) * moment;
    window[i] = window[window.size() - 1 - i] = alpha * curvature / ((n - m) * (n + m));
  }
  const double peak = std::ranges::max(window);
  for (double& weight : window) weight /= peak;
  return window;
}

std::vector<double> taylor_window(Index points, double sidelobes) {
  constexpr int terms = 4;
  const double spread = std::acosh(std::pow(10, sidelobes / 20)) / std::numbers::pi;
  const auto null_squared = [&](int j) { return spread * spread + (j - 0.5) * (j - 0.5); };
  std::vector<double> window(static_cast<std::size_t>(points), 1);
  double centre = 1;
  for (int m = 1; m < terms; ++m) {
    double amplitude = m % 2 == 1 ? 1 : -1;
    for (int j = 1; j < terms; ++j) {
      amplitude *= 1 - m * m * null_squared(terms) / (terms * terms * null_squared(j));
      if (j != m) amplitude /= 1 - static_cast<double>(m * m) / (j * j);
    }
    centre += amplitude;
    for (Index i = 0; i < points; ++i) {
      const double turns = static_cast<double>(2 * i + 1 - points) / static_cast<double>(points);
      window[static_cast<std::size_t>(i)] += amplitude * std::cos(std::numbers::pi * m * turns);
    }
  }
  for (double& weight : window) weight /= centre;
  return window;
}

}  // namespace framepipe
