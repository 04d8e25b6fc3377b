// Extracellular recordings through multiplexed converters.
#include <fmt/core.h>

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

/// The lowest 16 electrodes on each of two shanks of a Neuropixels 2.0 probe, as SpikeGLX saves them.
namespace probe {

constexpr double rate = 30000;
constexpr Index samples = 6000;
constexpr Index per_shank = 16;
constexpr Index saved = 2 * per_shank;
constexpr Index wired_per_shank = 48;

struct Electrode {
  Index channel;
  Index shank;
  double x, y;  ///< In um, on its shank.
  double lag;

  explicit Electrode(Index vector)
      : channel(vector / per_shank * wired_per_shank + vector % per_shank),
        shank(vector / per_shank),
        x(vector % 2 == 0 ? 27 : 59),
        y(15 * std::floor(static_cast<double>(vector % per_shank) / 2)),
        lag(std::floor(static_cast<double>(channel % 32) / 2) / 16 / rate) {}
};

std::string header() {
  std::string wiring = "(2013,384)";
  for (Index c = 0; c < 384; ++c) {
    wiring += fmt::format("({} {} 0 0 {})", c, c / wired_per_shank % 2,
                          c / (2 * wired_per_shank) * wired_per_shank + c % wired_per_shank);
  }
  std::string names = "(384,0,1)";
  std::string places = "(NP2013,4,250,70)";
  for (Index v = 0; v < saved; ++v) {
    const Electrode at(v);
    names += fmt::format("(AP{0};{0}:{0})", at.channel);
    places += fmt::format("({}:{}:{}:1)", at.shank, at.x, at.y);
  }
  return fmt::format(
      "acqApLfSy=384,0,1\nfileName=run_g0_t0.imec0.ap.bin\nfileSizeBytes={}\nfirstSample=0\nimAiRangeMax=0.62\n"
      "imChan0apGain=100\nimDatPrb_pn=NP2013\nimDatPrb_type=2013\nimMaxInt=2048\nimSampRate={}\nnSavedChans={}\n"
      "snsApLfSy={},0,1\nsnsSaveChanSubset=0:15,48:63,384\ntypeThis=imec\n~imroTbl={}\n~snsChanMap={}(SY0;384:384)\n"
      "~snsGeomMap={}\n",
      2 * samples * (saved + 1), rate, saved + 1, saved, wiring, names, places);
}

/// In counts of 3 uV.
Scene signals(Random& random) {
  Scene scene({.vector = {saved}, .sample = time_axis(samples, rate)}, {Role::sample, Role::vector});
  for (Index tone = 0; tone < 24; ++tone) {
    const double frequency = random.uniform(400, 6000);
    const double phase = random.uniform(0, tau);
    scene.add([&](double v, double t) {
      const Electrode at(static_cast<Index>(v));
      return at.shank == tone % 2 ? 5 * std::sin(tau * frequency * (t + at.lag) + phase) : 0;
    });
  }
  scene.add([](double v, double t) { return 150 * std::sin(tau * 8 * t + Electrode(static_cast<Index>(v)).y / 40); });
  for (Index spike = 0; spike < 16; ++spike) {
    const Electrode cell(std::array{4, 13, 19, 28}[static_cast<std::size_t>(spike % 4)]);
    const double time = 0.0115 * static_cast<double>(spike + 1) + random.uniform(-0.003, 0.003);
    for (Index v = cell.shank * per_shank; v < (cell.shank + 1) * per_shank; ++v) {
      const Electrode at(v);
      const double size = -60 * bell(std::hypot(at.x - cell.x, at.y - cell.y), 18);
      scene.add_pulse(0, v, time - at.lag, 1e-3, [&](double t) { return size * ricker(t, 1300); });
    }
  }
  return scene;
}

std::map<std::string, std::string> files(Random& random) {
  constexpr Index dead = 9;
  constexpr Index noisy = 23;
  Scene scene = signals(random);
  std::vector<std::int16_t> rows(static_cast<std::size_t>(samples * (saved + 1)));
  for (Index v = 0; v < saved; ++v) {
    const std::vector<double> white = random.normals(samples + 2, v == noisy ? 200 : 5);
    for (Index s = 0; s < samples && v != dead; ++s) {
      const auto near = white.begin() + s;  // Amplifiers pass little at Nyquist.
      const double value = scene.at(0, v, s).real() + (near[0] + 2 * near[1] + near[2]) / 4;
      rows[static_cast<std::size_t>(s * (saved + 1) + v)] = static_cast<std::int16_t>(std::lround(value));
    }
  }
  return {{"run_g0_t0.imec0.ap.meta", header()},
          {"run_g0_t0.imec0.ap.bin", {reinterpret_cast<const char*>(rows.data()), 2 * rows.size()}}};
}

}  // namespace probe
}  // namespace

std::vector<Kind> electrode_kinds() {
  return {{"electrodes", "15 spikes of -120 uV on channels 1, 5 and 9, in shared noise", spikes},
          {.name = "electrodes-sorter",
           .content = "SpikeGLX: four cells on two shanks; channel 9 is dead and 23 noisy",
           .make_files = probe::files}};
}

}  // namespace framepipe::synth
