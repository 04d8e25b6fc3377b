// Ground-penetrating and pulse-Doppler radar.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "app/synth/scene.hpp"

namespace framepipe::synth {
namespace {

std::vector<Scene> buried_pipe(Random& random) {
  constexpr double speed = 1e8;
  constexpr double frequency = 500e6;
  constexpr double position = 1.4;
  constexpr double depth = 0.8;
  Scene scene({.vector = space_axis(150, 0.02), .sample = time_axis(400, 10e9, -3e-9)}, {Role::sample, Role::vector});
  scene.add([](double x, double t) {
    const double path = std::hypot(x - position, depth);
    const double pipe = -90 * std::pow(depth / path, 4) * ricker(t - 2 * path / speed, frequency);
    const double flat = 9000 * ricker(t, frequency) - 900 * ricker(t - 7e-9, frequency) +
                        250 * ricker(t - 17e-9, frequency);  // The direct wave and two layers.
    return pipe + flat;
  });
  // Wow: the receiver recovers slowly from the direct wave, and a little differently each time.
  for (Index v = 0; v < scene.signal.axes.vector.size; ++v) {
    const double wow = 1500 + random.normal(100);
    scene.add_pulse(0, v, -3e-9, 1, [wow](double t) { return wow * std::exp(-t / 25e-9); });
  }
  scene.add_noise(random, 3);
  scene.state("position", {position});
  scene.state("depth", {depth});
  scene.state("speed", {speed});
  return {scene};
}

/// As a pulseEKKO writes a profile, with a surveyor's table beside it.
std::map<std::string, std::string> profile_over_a_hill(Random& random) {
  constexpr double speed = 1e8;
  constexpr double frequency = 250e6;
  constexpr double spacing = 0.05;
  constexpr double step = 0.4e-9;
  constexpr double water_table = 97.5;
  constexpr int traces = 241;
  constexpr int samples = 200;
  constexpr std::array<std::array<double, 2>, 3> pipes{{{2, 99.2}, {6, 98.6}, {9.5, 99.4}}};  // Place and height.
  const auto ground = [](double x) { return 100.3 - 0.3 * std::cos(tau * x / 12); };

  std::string stored;
  const auto append = [&](const auto& numbers) {
    stored.append(reinterpret_cast<const char*>(&numbers), sizeof numbers);
  };
  for (int v = 0; v < traces; ++v) {
    const double x = v * spacing;
    append(std::array<float, 32>{static_cast<float>(v + 1), static_cast<float>(x), samples, 0, 0, 2});
    const double time_zero = step * std::round(random.uniform(12, 18));  // It drifts from trace to trace.
    for (int s = 0; s < samples; ++s) {
      const double t = s * step - time_zero;
      double value = 4000 * ricker(t, frequency) + 300 * std::exp(-t / 40e-9) + random.normal(6) -
                     150 * ricker(t - 2 * (ground(x) - water_table) / speed, frequency);
      for (const auto& [place, height] : pipes) {
        const double path = std::hypot(x - place, ground(x) - height);
        value += 250 * std::pow((ground(place) - height) / path, 2) / path * ricker(t - 2 * path / speed, frequency);
      }
      append(static_cast<std::int16_t>(std::lround(value)));
    }
  }
  std::string table = "Distance (m),Elevation (m)\n";
  for (int v = 0; v < traces; v += 10) table += fmt::format("{:.1f},{:.3f}\n", v * spacing, ground(v * spacing));
  const std::string header = fmt::format(
      "NUMBER OF TRACES = {}\nNUMBER OF PTS/TRC = {}\nTOTAL TIME WINDOW = {:g}\nSTARTING POSITION = 0\n"
      "FINAL POSITION = {:g}\nSTEP SIZE USED = {}\nPOSITION UNITS = m\nNOMINAL FREQUENCY = {:g}\n",
      traces, samples, samples * step * 1e9, (traces - 1) * spacing, spacing, frequency / 1e6);
  return {{"LINE00.DT1", stored}, {"LINE00.HD", header}, {"elevations.csv", table}};
}

std::vector<Scene> moving_targets(Random& random) {
  constexpr double wavelength = 0.03;
  constexpr double gate = 15;
  constexpr Index chirp_points = 64;
  const std::vector<double> ranges{1800, 4500, 7200};
  const std::vector<double> speeds{18.75, -30, 45};  // Towards the radar.
  // Each vector is one pulse, and each sample one range gate.
  Scene scene({.vector = time_axis(65, 8000), .sample = space_axis(704, gate)}, {Role::vector, Role::sample}, true);

  std::vector<std::complex<double>> chirp;
  for (Index i = 0; i < chirp_points; ++i) {
    chirp.push_back(std::polar(1.0, tau / 2 * std::pow(i - chirp_points / 2, 2) / chirp_points));
  }
  const auto add_echo = [&](Index first, double speed, std::complex<double> amplitude) {
    for (Index v = 0; v < scene.signal.axes.vector.size; ++v) {
      const double phase = tau * 2 * speed * scene.signal.axes.vector.coordinate(v) / wavelength;
      for (Index i = 0; i < chirp_points; ++i) {
        scene.at(0, v, first + i) += amplitude * std::polar(1.0, phase) * chirp[static_cast<std::size_t>(i)];
      }
    }
  };
  for (std::size_t i = 0; i < ranges.size(); ++i) add_echo(std::lround(ranges[i] / gate), speeds[i], 1.5);
  // The ground returns far more than the targets do, but stands still.
  for (Index first = 0; first < 300; ++first) add_echo(first, 0, {random.normal(8), random.normal(8)});
  scene.add_noise(random, 5);
  scene.attach("pulse", "chirp", chirp);
  scene.state("range", ranges);
  scene.state("speed", speeds);
  scene.state("wavelength", {wavelength});
  return {scene};
}

}  // namespace

std::vector<Kind> radar_kinds() {
  return {{"radar-ground", "a B-scan: a pipe 0.8 m under the 1.4 m mark, below flat layers", buried_pipe},
          {"radar-hill", "a pulseEKKO profile and its elevations: three pipes, and water at 97.5 m", nullptr, false,
           profile_over_a_hill},
          {"radar-doppler", "IQ pulses: moving targets at 1.8, 4.5 and 7.2 km, in clutter", moving_targets}};
}

}  // namespace framepipe::synth
