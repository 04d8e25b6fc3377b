// An extracellular recording through one multiplexed converter.
#include <cmath>

#include "app/synth/scene.hpp"

namespace framepipe::synth {
namespace {

std::vector<Scene> spikes(Random& random) {
  constexpr double rate = 30000;
  constexpr double volts_per_count = 0.5e-6;
  constexpr double spike_counts = -240;
  constexpr Index channels = 12;
  Scene scene({.vector = {channels}, .sample = time_axis(6000, rate)}, {Role::sample, Role::vector});
  scene.signal.unit = "V";
  scene.scale = volts_per_count;

  // The converter visits the channels in turn, so each is sampled a part of a step after the one before.
  std::vector<double> lags;
  for (Index v = 0; v < channels; ++v) lags.push_back(static_cast<double>(v) / channels);
  const auto lag_of = [&](double channel) { return lags[static_cast<std::size_t>(channel)] / rate; };
  const auto add_tone = [&](double frequency, double amplitude) {
    const double phase = random.uniform(0, tau);
    scene.add([&](double channel, double t) {
      return amplitude * std::sin(tau * frequency * (t + lag_of(channel)) + phase);
    });
  };
  add_tone(50, 500);
  for (int tone = 0; tone < 24; ++tone) add_tone(random.uniform(400, 6000), 45);

  const std::vector<double> field_potentials = random.normals(channels, 400);
  scene.add([&](double channel, double t) {
    return field_potentials[static_cast<std::size_t>(channel)] * (1 + std::sin(tau * 8 * t + channel / 4));
  });

  std::vector<double> spike_channels;
  std::vector<double> spike_times;
  for (Index spike = 0; spike < 15; ++spike) {
    const Index channel = 1 + 4 * (spike % 3);
    const double time = 0.012 * static_cast<double>(spike + 1) + random.uniform(-0.004, 0.004);
    scene.add_pulse(0, channel, time - lag_of(static_cast<double>(channel)), 1e-3,
                    [](double t) { return spike_counts * ricker(t, 1300); });
    spike_channels.push_back(static_cast<double>(channel));
    spike_times.push_back(time);
  }
  scene.add_noise(random, 10);
  scene.attach("converter", "lags", lags);
  scene.state("channel", spike_channels);
  scene.state("time", spike_times);
  scene.state("amplitude", {spike_counts * volts_per_count});
  scene.state("noise", {10 * volts_per_count});
  return {scene};
}

}  // namespace

std::vector<Kind> electrode_kinds() {
  return {{"electrodes", "15 spikes of -120 uV on channels 1, 5 and 9, in shared noise", spikes}};
}

}  // namespace framepipe::synth
