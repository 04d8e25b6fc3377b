#include "io/formats/zea_transmits.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "io/formats/firing.hpp"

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

struct Stated {
  double tilt;
  double azimuth;
  double focus;
  Place origin;
};

/// zea forms its images from the firing times, so they overrule the stated angle and focus.
Transmit transmit_of(const Stated& stated, const Firing& firing, double peak) {
  const double aside = std::sin(stated.tilt);
  const Place way{aside * std::cos(stated.azimuth), aside * std::sin(stated.azimuth), std::cos(stated.tilt)};
  const bool oblique = std::abs(way.y) > 1e-6;
  const double in_plane = std::cos(stated.azimuth) < 0 ? -stated.tilt : stated.tilt;
  Transmit transmit{Wavefront::curved, oblique ? std::atan2(way.x, way.z) : in_plane, peak};
  if (stated.focus != 0 && std::isfinite(stated.focus)) {
    if (firing.follow_source(stated.origin, way, stated.focus, transmit)) return transmit;
  } else if (oblique && firing.tells_nothing()) {
    return {Wavefront::oblique, transmit.angle, peak, std::asin(way.y)};
  } else if (!oblique && firing.follow_plane(transmit)) {
    return {Wavefront::plane, transmit.angle, transmit.arrival};
  }
  firing.follow_times(transmit);
  return transmit;
}

}  // namespace

std::vector<Transmit> zea_transmits(const Node& scan, const Probe& probe) {
  const std::vector<double> polar = numbers_in(scan["polar_angles"], "rad");
  const std::vector<double> azimuths = numbers_in(scan["azimuth_angles"], "rad");
  const std::vector<double> foci = scan["focus_distances"].numbers();
  const std::vector<double> origins = numbers_in(scan["transmit_origins"], "m");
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
    const double waveform = value_at(waveform_of, i, static_cast<double>(i));
    const Stated stated{value_at(polar, i),
                        value_at(azimuths, i),
                        value_at(foci, i),
                        {value_at(origins, 3 * i), value_at(origins, 3 * i + 1), value_at(origins, 3 * i + 2)}};
    const Firing firing(probe, row_of(times, transmits.size(), i), row_of(weights, transmits.size(), i), speed,
                        tolerance);
    transmits[i] = transmit_of(
        stated, firing, value_at(peaks, waveform >= 0 && waveform < 1e9 ? static_cast<std::size_t>(waveform) : 0));
  }
  return transmits;
}

}  // namespace framepipe::formats
