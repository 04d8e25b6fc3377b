#include "io/formats/zea_transmits.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace framepipe::formats {
namespace {

using Values = std::span<const double>;

/// The format fixes it.
constexpr double waveform_rate = 250e6;

/// Row `i` of a table of `rows`; empty if the table has another number.
Values row_of(const std::vector<double>& table, std::size_t rows, std::size_t i) {
  if (table.size() % rows != 0) return {};
  return Values(table).subspan(i * (table.size() / rows), table.size() / rows);
}

double value_at(const std::vector<double>& list, std::size_t i, double absent = 0) {
  return list.empty() ? absent : list[i % list.size()];
}

/// Where the envelope is highest. The Hilbert transform's taps are cut off far beyond a pulse's period.
double time_to_peak(Values waveform) {
  constexpr Index reach = 1024;
  const Index size = std::ssize(waveform);
  const auto at = [&](Index i) { return i >= 0 && i < size ? waveform[static_cast<std::size_t>(i)] : 0; };
  Index peak = 0;
  double highest = 0;
  for (Index i = 0; i < size; ++i) {
    double quadrature = 0;
    for (Index k = 1; k < std::min(reach, size); k += 2) quadrature += (at(i - k) - at(i + k)) / static_cast<double>(k);
    const double envelope = std::hypot(at(i), quadrature * 2 / std::numbers::pi);
    if (envelope > highest) peak = i;
    highest = std::max(highest, envelope);
  }
  return static_cast<double>(peak) / waveform_rate;
}

/// One for each waveform. Older files have a dataset for each, and newer ones a table, whose rows mostly repeat.
std::vector<double> times_to_peak(const Node& scan) {
  std::vector<double> times = numbers_in(scan["t_peak"], "s");
  if (!times.empty()) return times;
  const Node waveforms = scan["waveforms_two_way"];
  for (const Node& waveform : waveforms.children()) times.push_back(time_to_peak(waveform.numbers()));
  const std::vector<double> table = waveforms.numbers();
  const std::size_t rows = table.empty() ? 0 : waveforms.dims().size() < 2 ? 1 : waveforms.dims()[0];
  for (std::size_t i = 0; i < rows; ++i) {
    const bool repeated = i > 0 && std::ranges::equal(row_of(table, rows, i), row_of(table, rows, i - 1));
    times.push_back(repeated ? times.back() : time_to_peak(row_of(table, rows, i)));
  }
  return times;
}

/// When each element that takes part fires, against its x.
class Firing {
 public:
  /// `slowness_in_z` takes out what the elements' depths add.
  Firing(const Probe& probe, Values times, Values weights, double slowness_in_z) {
    for (std::size_t i = 0; times.size() == probe.x.size() && i < times.size(); ++i) {
      if (!std::isfinite(times[i]) || (weights.size() == times.size() && weights[i] == 0)) continue;
      points_.push_back({probe.x[i], times[i] - value_at(probe.z, i) * slowness_in_z});
    }
  }

  std::size_t elements() const { return points_.size(); }

  /// The mean instant at x = 0 of a wave with this slope.
  double intercept(double slope) const {
    double sum = 0;
    for (const Point& point : points_) sum += point.time - slope * point.x;
    return sum / static_cast<double>(points_.size());
  }

  /// How far the times stray from such a wave.
  double misfit(double slope) const {
    const double start = intercept(slope);
    double most = 0;
    for (const Point& point : points_) most = std::max(most, std::abs(point.time - slope * point.x - start));
    return most;
  }

  /// Between the outermost elements.
  double slope() const {
    const auto [left, right] = std::ranges::minmax(points_, {}, &Point::x);
    return right.x > left.x ? (right.time - left.time) / (right.x - left.x) : 0;
  }

 private:
  struct Point {
    double x;
    double time;
  };
  std::vector<Point> points_;
};

/// zea forms its images from the firing times, so they overrule the stated angle and focus.
void follow_firing(const Firing& firing, double speed, double tolerance, Transmit& transmit) {
  if (firing.elements() == 0) return;
  double slope = std::sin(transmit.angle) / speed;
  // Some converters leave the times at 0.
  if (firing.misfit(slope) > tolerance && firing.misfit(0) > 0) {
    slope = firing.slope();
    const bool plane = firing.misfit(slope) <= tolerance && std::abs(slope * speed) < 1;
    if (plane) transmit.angle = std::asin(slope * speed);
    if (!plane) transmit.front = Wavefront::curved;
  }
  if (firing.elements() == 1) transmit.front = Wavefront::curved;
  transmit.arrival += firing.intercept(slope);
}

}  // namespace

std::vector<Transmit> zea_transmits(const Node& scan, const Probe& probe) {
  const std::vector<double> polar = numbers_in(scan["polar_angles"], "rad");
  const std::vector<double> azimuths = numbers_in(scan["azimuth_angles"], "rad");
  const std::vector<double> foci = scan["focus_distances"].numbers();
  const std::vector<double> times = numbers_in(scan["t0_delays"], "s");
  const std::vector<double> weights = scan["tx_apodizations"].numbers();
  const std::vector<double> peaks = times_to_peak(scan);
  const std::vector<double> waveform_of = scan["tx_waveform_indices"].numbers();
  const double speed = fact_in(scan["sound_speed"], "m/s").value.value_or(1540);
  // An eighth of a period, which is above the steps of any transmitter's clock.
  const double tolerance = 0.125 / std::max(fact_in(scan["center_frequency"], "Hz").value.value_or(5e6), 1.0);

  std::vector<Transmit> transmits(
      std::max({polar.size(), foci.size(), probe.x.empty() ? 0 : times.size() / probe.x.size()}));
  for (std::size_t i = 0; i < transmits.size(); ++i) {
    Transmit& transmit = transmits[i];
    const double waveform = value_at(waveform_of, i, static_cast<double>(i));
    transmit.arrival = value_at(peaks, waveform >= 0 && waveform < 1e9 ? static_cast<std::size_t>(waveform) : 0);
    const double tilt = value_at(polar, i);
    const double azimuth = value_at(azimuths, i);
    transmit.angle = std::cos(azimuth) < 0 ? -tilt : tilt;
    if (const double focus = value_at(foci, i); focus != 0 && std::isfinite(focus)) {
      transmit.front = Wavefront::curved;
    } else if (std::abs(std::sin(tilt) * std::sin(azimuth)) > 1e-6) {
      transmit.front = Wavefront::oblique;
    } else {
      const Firing firing(probe, row_of(times, transmits.size(), i), row_of(weights, transmits.size(), i),
                          std::cos(tilt) / speed);
      follow_firing(firing, speed, tolerance, transmit);
    }
  }
  return transmits;
}

}  // namespace framepipe::formats
