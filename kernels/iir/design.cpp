#include "kernels/iir/design.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

namespace framepipe {
namespace {

using std::numbers::pi;

struct Quadratic {
  double square;
  double linear;
  double constant;
};

/// From polynomials in d = z - 1.
Section<double> from_delta(const Quadratic& above, const Quadratic& below) {
  return {.rate = below.constant / below.square,
          .damping = below.linear / below.constant,
          .high = above.square / below.square,
          .band = above.linear / below.constant,
          .low = above.constant / below.constant};
}

/// From polynomials in s, by the bilinear transform s = d / (d + 2).
Section<double> from_analogue(const Quadratic& above, const Quadratic& below) {
  const bool first_order = below.square == 0;
  const auto in_delta = [&](const Quadratic& q) -> Quadratic {
    // A first-order section gets a pole and a zero at z = 0.
    if (first_order) return {q.linear + q.constant, q.linear + 3 * q.constant, 2 * q.constant};
    return {q.square + q.linear + q.constant, 2 * q.linear + 4 * q.constant, 4 * q.constant};
  };
  return from_delta(in_delta(above), in_delta(below));
}

Quadratic with_conjugate(std::complex<double> pole) { return {1, -2 * pole.real(), std::norm(pole)}; }

std::complex<double> prototype_pole(Index number, Index order) {
  return std::polar(1.0, pi / 2 + pi * static_cast<double>(2 * number + 1) / static_cast<double>(2 * order));
}

IirDesign one_edge(bool lowpass, Index order, double edge) {
  IirDesign design{.padding = 3 * (order + 1)};
  for (Index k = 0; k < order / 2; ++k) {
    design.sections.push_back(from_analogue(lowpass ? Quadratic{0, 0, edge * edge} : Quadratic{1, 0, 0},
                                            with_conjugate(edge * prototype_pole(k, order))));
  }
  if (order % 2 == 1) {
    design.sections.push_back(from_analogue(lowpass ? Quadratic{0, 0, edge} : Quadratic{0, 1, 0}, {0, 1, edge}));
  }
  return design;
}

IirDesign two_edges(bool bandpass, Index order, double lower, double upper) {
  const double width = upper - lower;
  const double centre_squared = lower * upper;
  const Quadratic stop{1, 0, centre_squared};
  IirDesign design{.padding = 3 * (2 * order + 1)};
  for (Index k = 0; k < order / 2; ++k) {
    const std::complex<double> mean = prototype_pole(k, order) * (width / 2);
    const std::complex<double> root = std::sqrt(mean * mean - centre_squared);
    const std::complex<double> fast = std::norm(mean + root) > std::norm(mean - root) ? mean + root : mean - root;
    design.sections.push_back(
        from_analogue(bandpass ? Quadratic{1, 0, 0} : stop, with_conjugate(centre_squared / fast)));
    design.sections.push_back(from_analogue(bandpass ? Quadratic{0, 0, width * width} : stop, with_conjugate(fast)));
  }
  if (order % 2 == 1) {
    design.sections.push_back(from_analogue(bandpass ? Quadratic{0, width, 0} : stop, {1, width, centre_squared}));
  }
  return design;
}

}  // namespace

IirDesign butterworth(Passband pass, Index order, double cutoff, double upper) {
  const double warped = std::tan(pi * cutoff);
  if (pass == Passband::lowpass || pass == Passband::highpass)
    return one_edge(pass == Passband::lowpass, order, warped);
  return two_edges(pass == Passband::bandpass, order, warped, std::tan(pi * upper));
}

IirDesign notch(double frequency, double q) {
  const double width = std::tan(pi * frequency / q);
  const double chord_squared = std::pow(2 * std::sin(pi * frequency), 2);
  return {{from_delta({1, chord_squared, chord_squared}, {1 + width, chord_squared + 2 * width, chord_squared})}, 9};
}

IirDesign from_coefficients(std::span<const double> rows) {
  const auto in_delta = [](std::span<const double> z) { return Quadratic{z[0], 2 * z[0] + z[1], z[0] + z[1] + z[2]}; };
  IirDesign design;
  Index short_numerators = 0;
  Index short_denominators = 0;
  for (; !rows.empty(); rows = rows.subspan(6)) {
    design.sections.push_back(from_delta(in_delta(rows), in_delta(rows.subspan(3))));
    short_numerators += rows[2] == 0 ? 1 : 0;
    short_denominators += rows[5] == 0 ? 1 : 0;
  }
  design.padding = 3 * (2 * std::ssize(design.sections) + 1 - std::min(short_numerators, short_denominators));
  return design;
}

bool is_stable(const Section<double>& section) {
  return section.rate > 0 && section.damping > 1 && section.rate * (2 * section.damping - 1) < 4;
}

}  // namespace framepipe
