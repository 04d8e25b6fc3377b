// Takes the envelope of two tones in memory, saves it, and reads a part of it back in decibels.
#include <cmath>
#include <framepipe/framepipe.hpp>
#include <iostream>
#include <numbers>

namespace fp = framepipe;

int main() try {
  std::vector<float> tones;
  for (const double amplitude : {1.0, 10.0}) {
    for (int i = 0; i < 4000; ++i) tones.push_back(float(5 + amplitude * std::sin(0.1 * std::numbers::pi * i)));
  }

  const fp::Pipeline chain = fp::Pipeline().then("bandpass", {{"low", 20}, {"high", "0.12 kHz"}}).then("envelope");
  const fp::Recording envelope = chain({tones.data(), fp::Dtype::float32, {2, 4000}}, {{"sample_rate", 1000}});

  std::vector<float> result(tones.size());
  envelope.compute({result.data(), fp::Dtype::float32, envelope.description().shape}, {.threads = 2});
  std::cout << "amplitudes " << std::lround(result[2000]) << " and " << std::lround(result[6000]) << '\n';

  envelope.save("envelope.h5", {{"compression", "zstd"}}, {.overwrite = true});
  float levels[2];
  const fp::Recording decibels = fp::Recording::open({"envelope.h5"}).then("db", {{"reference", 1}});
  decibels.compute({levels, fp::Dtype::float32, {2, 1}}, {}, {.sample = {2000, 2001}});
  std::cout << std::lround(levels[1] - levels[0]) << " dB apart\n";
} catch (const fp::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
