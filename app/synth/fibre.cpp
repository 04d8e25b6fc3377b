// Distributed acoustic sensing: strain rate in counts, stored time first as interrogators do.
#include <cmath>

#include "app/synth/scene.hpp"
#include "base/time.hpp"

namespace framepipe::synth {
namespace {

Scene cable(Index channels, double spacing, Index samples, double rate) {
  Scene scene({.vector = space_axis(channels, spacing), .sample = time_axis(samples, rate)},
              {Role::sample, Role::vector});
  scene.signal.start_time = parse_time("2025-01-01T00:00:00Z");
  return scene;
}

/// Each channel's own offset and drift, and the laser's noise, which all channels share.
void add_interrogator(Scene& scene, Random& random, double offset, double common) {
  const Shape shape = scene.signal.shape();
  const std::vector<double> laser = random.normals(shape.sample, common);
  for (Index v = 0; v < shape.vector; ++v) {
    const double level = random.normal(offset);
    const double drift = random.normal(offset / 4) / static_cast<double>(shape.sample);
    for (Index s = 0; s < shape.sample; ++s) {
      scene.at(0, v, s) += level + drift * static_cast<double>(s) + laser[static_cast<std::size_t>(s)];
    }
  }
}

void add_wavelet(Scene& scene, Index channel, double arrival, double frequency, double amplitude) {
  scene.add_pulse(0, channel, arrival, 1.2 / frequency, [&](double t) { return amplitude * ricker(t, frequency); });
}

std::vector<Scene> hidden_event(Random& random) {
  constexpr double position = 520;
  constexpr double distance = 180;
  constexpr double origin = 0.35;
  struct Wave {
    double speed;
    double frequency;
    double amplitude;
  };
  constexpr std::array<Wave, 2> waves{{{1500, 16, 22}, {520, 11, 40}}};

  Scene scene = cable(192, 6, 600, 250);
  for (const Wave& wave : waves) {
    // The direct wave, then weaker copies that took a longer way.
    for (int echo = 0; echo < 4; ++echo) {
      const double lag = echo == 0 ? 0 : 0.1 * echo + random.uniform(0, 0.04);
      for (Index v = 0; v < scene.signal.axes.vector.size; ++v) {
        const double path = std::hypot(scene.signal.axes.vector.coordinate(v) - position, distance);
        add_wavelet(scene, v, origin + lag + path / wave.speed, wave.frequency,
                    wave.amplitude * std::pow(-0.5, echo) * std::sqrt(distance / path));
      }
    }
  }
  add_interrogator(scene, random, 500, 300);
  scene.add_noise(random, 4);
  scene.state("position", {position});
  scene.state("distance", {distance});
  scene.state("origin_time", {origin});
  scene.state("speeds", {waves[0].speed, waves[1].speed});
  return {scene};
}

std::vector<Scene> archive(Random& random) {
  constexpr double kept = 7;
  constexpr double removed = 190;
  constexpr double speed = 600;
  constexpr double amplitude = 40;
  Scene whole = cable(24, 4, 3011, 500);
  whole.add([](double x, double t) {
    return amplitude * (std::sin(tau * kept * (t - x / speed)) + std::sin(tau * removed * t));
  });
  whole.add_noise(random, 1);
  whole.state("frequency", {kept});
  whole.state("speed", {speed});
  whole.state("amplitude", {amplitude});
  // No part is a whole number of the usual decimation factors.
  return {whole.part({0, 1003}), whole.part({1003, 2004}), whole.part({2004, 3011})};
}

std::vector<Scene> earthquake(Random& random) {
  constexpr double onset = 13;
  constexpr double quake_speed = 2200;
  constexpr double traffic_speed = 250;
  Scene scene = cable(128, 8, 1500, 80);
  scene.add([](double x, double t) {
    const double since = t - onset - x / quake_speed;
    if (since < 0) return 0.0;
    return 9 * std::exp(-since / 0.9) * (std::sin(tau * 8 * since) + 0.7 * std::sin(tau * 11.3 * since));
  });
  // Two vehicles set off a burst of slow surface waves at each bump in the road.
  for (int bump = 0; bump < 7; ++bump) {
    const double direction = bump % 2 == 0 ? 1 : -1;
    const double time = 2 + 2.2 * bump + random.uniform(0, 0.6);
    const double place = 510 + direction * (18 * time - 290);
    scene.add([&](double x, double t) {
      const double since = t - time - direction * (x - place) / traffic_speed;
      return std::abs(since) > 1 ? 0 : 40 * bell(x - place, 70) * bell(since, 0.2) * std::cos(tau * 7 * since);
    });
  }
  add_interrogator(scene, random, 30, 10);
  scene.add_noise(random, 3);
  scene.state("onset", {onset});
  scene.state("speed", {quake_speed});
  scene.state("traffic_speed", {traffic_speed});
  return {scene};
}

std::vector<Scene> ambient_noise(Random& random) {
  constexpr double speed = 400;
  constexpr double duration = 120;
  Scene scene = cable(32, 10, 6000, 50);
  const Axis channels = scene.signal.axes.vector;
  const auto add_wave = [&](double direction, double wave_speed, double amplitude) {
    const double time = random.uniform(-1, duration + 1);
    for (Index v = 0; v < channels.size; ++v) {
      add_wavelet(scene, v, time + direction * channels.coordinate(v) / wave_speed, 7, amplitude);
    }
  };
  for (int source = 0; source < 2000; ++source) add_wave(source % 2 == 0 ? 1 : -1, speed, random.normal(3));
  // A few loud arrivals from the side, which would dominate a plain correlation.
  for (int source = 0; source < 6; ++source) add_wave(1, 1500, 300);
  scene.add_noise(random, 4);
  scene.state("speed", {speed});
  return {scene};
}

std::vector<Scene> dispersive_noise(Random& random) {
  // The phase velocity is slowest + excess * exp(-frequency / corner): long waves reach deeper, faster ground.
  constexpr double slowest = 250;
  constexpr double excess = 450;
  constexpr double corner = 6;
  Scene whole = cable(32, 8, 4800, 40);
  whole.signal.start_time = parse_time("2025-01-01T23:58:55Z");
  const Axis channels = whole.signal.axes.vector;
  for (int source = 0; source < 900; ++source) {
    const double frequency = random.uniform(1.5, 15);
    const double slowness = (source % 12 == 0 ? -1 : 1) / (slowest + excess * std::exp(-frequency / corner));
    const double time = random.uniform(-3, 123);
    const double amplitude = random.normal(6);
    for (Index v = 0; v < channels.size; ++v) {
      whole.add_pulse(0, v, time + slowness * channels.coordinate(v), 4,
                      [&](double t) { return amplitude * bell(t, 1.3) * std::cos(tau * frequency * t); });
    }
  }
  whole.add_noise(random, 3);
  whole.state("slowest", {slowest});
  whole.state("excess", {excess});
  whole.state("corner", {corner});
  return {whole.part({0, 1000}), whole.part({1000, 1200}), whole.part({1200, 3000}), whole.part({3000, 4800})};
}

std::vector<Scene> earthquakes(Random& random) {
  constexpr double speed = 1500;
  constexpr Index dead = 5;
  constexpr Index spiky = 14;
  const std::vector<double> onsets{17, 58.9, 79};
  Scene whole = cable(24, 20, 4500, 50);
  for (const double onset : onsets) {
    const double amplitude = random.uniform(14, 24);
    whole.add([&](double x, double t) {
      const double since = t - onset - x / speed;
      return since < 0
                 ? 0
                 : amplitude * std::exp(-since / 1.2) * (std::sin(tau * 6 * since) + 0.7 * std::sin(tau * 9.3 * since));
    });
  }
  // Something shakes three channels alone.
  for (Index v = 19; v < 22; ++v) add_wavelet(whole, v, 41, 8, 60);
  whole.add_noise(random, 3);
  for (int spike = 0; spike < 12; ++spike) add_wavelet(whole, spiky, random.uniform(1, 89), 10, 900);
  for (Index s = 0; s < whole.signal.axes.sample.size; ++s) whole.at(0, dead, s) = 0;
  whole.state("onsets", onsets);
  whole.state("bad_channels", {dead, spiky});
  return {whole.part({0, 1500}), whole.part({1500, 3000}), whole.part({3000, 4500})};
}

}  // namespace

std::vector<Kind> fibre_kinds() {
  return {{"fibre", "P and S waves from beside 520 m, under offsets and laser noise", hidden_event},
          {"fibre-archive", "three consecutive files: a 7 Hz wave and a 190 Hz hum", archive, true},
          {"fibre-earthquake", "an onset at 13 s that moves at 2200 m/s, and 250 m/s traffic", earthquake},
          {"fibre-catalogue", "three files with three earthquakes, a dead and a spiky channel", earthquakes, true},
          {"fibre-noise", "ambient waves at 400 m/s, and a few loud faster ones", ambient_noise},
          {"fibre-stacks", "four files across a midnight: dispersive ambient waves", dispersive_noise, true}};
}

}  // namespace framepipe::synth
