#include "kernels/cfar/thresholds.hpp"

#include <algorithm>

#include "base/function_ref.hpp"

namespace framepipe::ring {
namespace {

/// The logarithm of the false-alarm probability, and its derivative by the logarithm of the factor.
struct Odds {
  double log;
  double slope;
};

/// Newton's method, from the root for one cell fewer. The odds are concave, so it finds each from anywhere.
std::vector<double> solved(Index most_cells, double pfa, FunctionRef<Odds(double cells, double factor)> odds_of) {
  constexpr int most_steps = 1000;
  std::vector<double> factors{NAN};
  double log_factor = 0;
  for (Index cells = 1; cells <= most_cells; ++cells) {
    for (int i = 0; i < most_steps; ++i) {
      const Odds odds = odds_of(static_cast<double>(cells), std::exp(log_factor));
      const double step = std::clamp((odds.log - std::log(pfa)) / std::max(-odds.slope, 1e-300), -1.0, 1.0);
      log_factor = std::min(log_factor + step, 700.0);
      if (std::abs(step) < 1e-8) break;
    }
    factors.push_back(std::exp(log_factor));
  }
  return factors;
}

/// The incomplete beta function over x^a (1 - x)^b / (a B(a, b)), as a continued fraction. x is below the mean.
double beta_fraction(double a, double b, long double x) {
  constexpr int most_terms = 100000;
  long double value = 1;
  long double above = 1;
  long double below = 0;
  for (int term = 1; term < most_terms; ++term) {
    const double m = std::floor(term / 2.0);
    const long double numerator =
        x * (term % 2 == 0 ? m : -(a + m)) * (term % 2 == 0 ? b - m : a + b + m) / (a + term - 1) / (a + term);
    above = 1 + numerator / above;
    below = 1 / (1 + numerator * below);
    value *= above * below;
    if (std::abs(above * below - 1) < 1e-15) break;
  }
  return static_cast<double>(1 / value);
}

}  // namespace

// The cells' sum over that sum plus the tested cell has a beta distribution.
std::vector<double> factors_for_looks(Index most_cells, double looks, double pfa) {
  return solved(most_cells, pfa, [looks](double cells, double factor) -> Odds {
    const double shape = cells * looks;
    const long double log_beta = std::lgamma(static_cast<long double>(shape)) +
                                 std::lgamma(static_cast<long double>(looks)) -
                                 std::lgamma(static_cast<long double>(shape) + looks);
    const double log_density =
        -shape * std::log1p(factor) - looks * std::log1p(1 / factor) - static_cast<double>(log_beta);
    const long double x = 1 / (1.0L + factor);
    if (x < (shape + 1) / (shape + looks + 2)) {
      const double ratio = beta_fraction(shape, looks, x) / shape;
      return {log_density + std::log(ratio), -1 / ratio};
    }
    const double rest = std::exp(log_density) * beta_fraction(looks, shape, x * factor) / looks;
    return {std::log1p(-rest), -std::exp(log_density) / (1 - rest)};
  });
}

std::vector<double> factors_for_rank(Index most_cells, double rank, double pfa) {
  return solved(most_cells, pfa, [rank](double cells, double factor) {
    Odds odds{0, 0};
    double product = 1;
    for (int i = place_of(rank, static_cast<int>(cells)); i-- > 0;) {
      const double share = 1 / (cells - i + factor);
      odds.slope -= factor * share;
      product *= (cells - i) * share;
      if (product > 1e-4 && i > 0) continue;
      odds.log += std::log(product);
      product = 1;
    }
    return odds;
  });
}

}  // namespace framepipe::ring
