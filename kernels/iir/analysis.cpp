#include "kernels/iir/analysis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>

namespace framepipe {
namespace {

using std::numbers::pi;
using Value = std::complex<double>;

struct Pole {
  double angle;
  double decay;  ///< Per point: -log |z|.
};

std::array<Pole, 2> poles_of(const Section<double>& section) {
  const double half = section.rate * section.damping / 2;
  const Value far = -half - std::sqrt(Value(half * half - section.rate));
  const auto at = [](Value delta) {
    const double decay = -std::log1p(std::max(2 * delta.real() + std::norm(delta), -0.98)) / 2;
    return Pole{std::abs(std::arg(1.0 + delta)), std::max(decay, 1e-17)};
  };
  return {at(far), at(section.rate / far)};
}

/// A frequency at which responses are evaluated.
struct Probe {
  Value delta;    ///< z - 1
  double weight;  ///< Its share of all frequencies.
};

/// They crowd around each pole, so that a few hundred resolve any cascade.
std::vector<Probe> probes_for(const Sections& sections) {
  std::vector<double> angles;
  for (int i = 1; i < 32; ++i) angles.push_back(pi * i / 32);
  for (const Section<double>& section : sections) {
    for (const Pole pole : poles_of(section)) {
      angles.push_back(pole.angle);
      for (double distance = pole.decay / 4; distance < 1;) {
        angles.insert(angles.end(), {pole.angle - distance, pole.angle + distance});
        distance *= 2;
      }
    }
  }
  std::erase_if(angles, [](double angle) { return angle <= 0 || angle >= pi; });
  std::sort(angles.begin(), angles.end());
  std::vector<Probe> probes;
  for (std::size_t i = 0; i < angles.size(); ++i) {
    const double from = i == 0 ? 0 : (angles[i - 1] + angles[i]) / 2;
    const double to = i + 1 == angles.size() ? pi : (angles[i] + angles[i + 1]) / 2;
    const double half_chord = std::sin(angles[i] / 2);
    if (to > from) probes.push_back({{-2 * half_chord * half_chord, std::sin(angles[i])}, (to - from) / pi});
  }
  return probes;
}

/// From a section's input to its inner signals and its output.
struct Response {
  Value curvature;
  Value slope;
  Value level;
  Value output;
};

Response response_of(const Section<double>& section, Value delta) {
  const Value level = section.rate / (delta * delta + section.rate * (section.damping * delta + 1.0));
  const Value slope = delta * level;
  const Value curvature = delta * slope / section.rate;
  return {curvature, slope, level, section.high * curvature + section.band * slope + section.low * level};
}

Value response_of(const Sections& sections, Value delta) {
  Value product = 1;
  for (const Section<double>& section : sections) product *= response_of(section, delta).output;
  return product;
}

/// The largest gain on the circle |z| = exp(-shrink).
double peak_gain(const Sections& sections, const std::vector<Probe>& probes, double shrink = 0) {
  const double inward = std::expm1(-shrink);
  double peak = 0;
  for (const Probe& probe : probes) {
    peak = std::max(peak, std::norm(response_of(sections, probe.delta + inward * (1.0 + probe.delta))));
  }
  return std::sqrt(peak);
}

/// Lowest with highest, as each then undoes much of the other's tilt.
Sections alternated(Sections sections) {
  const auto pitch = [](const Section<double>& s) { return s.rate / (4 - s.rate * (2 * s.damping - 1)); };
  std::stable_sort(sections.begin(), sections.end(), [&](const auto& a, const auto& b) { return pitch(a) < pitch(b); });
  Sections result;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    result.push_back(sections[i % 2 == 0 ? i / 2 : sections.size() - 1 - i / 2]);
  }
  return result;
}

void divide_output(Section<double>& section, double divisor) {
  for (double* weight : {&section.high, &section.band, &section.low}) *weight /= divisor;
}

/// A signal that is rounded at every point: its power, and the power gain from there to the cascade's output.
struct RoundedSignal {
  double power = 0;
  double gain = 0;

  void add(const Probe& probe, double power_there, Value to_output) {
    power += probe.weight * power_there;
    gain += probe.weight * std::norm(to_output);
  }
};

struct SectionRounding {
  RoundedSignal input;
  RoundedSignal slope;
  RoundedSignal level;
  RoundedSignal output;
};

/// The output's noise power for two inputs of power 1, in units of one rounding's relative power.
struct Noise {
  double white = 0;
  double constant = 0;
};

Noise rounding_noise(const Sections& sections, const std::vector<Probe>& probes, double run) {
  const std::size_t count = sections.size();
  std::vector<SectionRounding> roundings(count);
  std::vector<Response> responses(count);
  std::vector<Value> after(count);
  for (const Probe& probe : probes) {
    Value tail = 1;
    for (std::size_t j = count; j-- > 0;) {
      responses[j] = response_of(sections[j], probe.delta);
      after[j] = tail;
      tail *= responses[j].output;
    }
    double arriving = 1;
    for (std::size_t j = 0; j < count; ++j) {
      const Section<double>& s = sections[j];
      const Response& r = responses[j];
      const double terms = std::norm(s.high * r.curvature) + std::norm(s.band * r.slope) + std::norm(s.low * r.level);
      roundings[j].input.add(probe, arriving * (std::norm(1.0 - r.level) + std::norm(r.curvature)),
                             r.output * after[j]);
      roundings[j].slope.add(probe, arriving * std::norm(r.slope), (r.output - s.high) / s.rate * after[j]);
      roundings[j].level.add(probe, arriving * std::norm(r.level), (s.low - r.output) / probe.delta * after[j]);
      roundings[j].output.add(probe, arriving * 2 * terms, after[j]);
      arriving *= std::norm(r.output);
    }
  }
  Noise noise;
  double constant = sections.front().low == 0 ? 0 : 1;  // An anchor takes it away.
  for (std::size_t j = 0; j < count; ++j) {
    const auto [input, slope, level, output] = roundings[j];
    const auto [one, other] = poles_of(sections[j]);
    const double kept = std::min(1.0, 2 * run * std::min(one.decay, other.decay));
    noise.white += input.power * input.gain + output.power * output.gain +
                   kept * (slope.power * slope.gain + level.power * level.gain);
    noise.constant += kept * constant * level.gain;
    constant *= sections[j].low * sections[j].low;
    noise.constant += 2 * constant * output.gain;
  }
  return noise;
}

}  // namespace

Sections balanced(Sections sections) {
  sections = alternated(std::move(sections));
  const std::vector<Probe> probes = probes_for(sections);
  std::vector<Value> so_far(probes.size(), 1.0);
  double owed = 1;
  for (std::size_t j = 0; j + 1 < sections.size(); ++j) {
    Section<double>& section = sections[j];
    double peak = 0;
    for (std::size_t i = 0; i < probes.size(); ++i) {
      so_far[i] *= response_of(section, probes[i].delta).output;
      peak = std::max(peak, std::abs(so_far[i]));
    }
    if (peak == 0) break;
    const bool may_be_bare =
        j % 2 == 0 && section.band == 0 && section.low == 0 && std::abs(std::log2(peak / std::abs(section.high))) < 10;
    const double divisor = may_be_bare ? section.high : peak;
    divide_output(section, divisor);
    for (Value& value : so_far) value /= divisor;
    owed *= divisor;
  }
  divide_output(sections.back(), 1 / owed);
  return sections;
}

Index decay_length(const Sections& sections, double rounding) {
  const std::vector<Probe> probes = probes_for(sections);
  const double peak = peak_gain(sections, probes);
  if (peak == 0) return 0;
  double slowest = 2;
  for (const Section<double>& section : sections) {
    for (const Pole pole : poles_of(section)) slowest = std::min(slowest, pole.decay);
  }
  // Cauchy's bound, on a few circles that enclose the poles. Unlike the slowest decay alone, it holds for repeated
  // ones.
  double length = 1e15;
  for (const double share : {0.5, 0.75, 0.95}) {
    const double shrink = share * slowest;
    length = std::min(length, std::log(peak_gain(sections, probes, shrink) / peak / rounding) / shrink);
  }
  return static_cast<Index>(length) + 1;
}

double float32_error(const Sections& sections, double run) {
  constexpr double worst_rounding = 0x1p-24;
  constexpr double typical_rounding = 0.45 * worst_rounding;
  const std::vector<Probe> probes = probes_for(sections);
  const double peak = peak_gain(sections, probes);
  if (peak == 0) return 0;

  Sections rounded;
  double constant_gain = 1;
  double stalled = 0;  // A level stops short of a constant input once its slope is lost in rounding.
  for (const Section<double>& section : sections) {
    rounded.push_back(section.as<float>().as<double>());
    constant_gain *= std::abs(section.low);
    stalled += typical_rounding * std::min(section.damping, run / 8);
  }
  double power = 0;
  const Noise noise = rounding_noise(sections, probes, run);
  double error = typical_rounding * typical_rounding * noise.white;
  for (const Probe& probe : probes) {
    const Value exact = response_of(sections, probe.delta);
    power += probe.weight * std::norm(exact);
    error += probe.weight * std::norm(response_of(rounded, probe.delta) - exact);
  }
  return std::max(
      {std::sqrt(error / power), typical_rounding * std::sqrt(noise.constant) / peak, stalled * constant_gain / peak});
}

}  // namespace framepipe
