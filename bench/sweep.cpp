// Times every stage over memory orders, roles and shapes, to find cliffs. Prints a Markdown table of copies.
// Usage: framepipe_sweep cpu|cuda LOG2_VALUES [STAGE...]
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <sstream>

#include "base/error.hpp"
#include "pipeline/config/arguments.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe {
namespace {

/// Options that suit lines of 16 points, where that is possible. Every axis runs at 1 kHz.
const std::vector<std::string> stages{
    "demean",
    "demean method=median",
    "demean window=101",
    "detrend",
    "gain factor=2 offset=1",
    "time_gain power=1.5",
    "normalize method=zscore",
    "taper",
    "clip percentile=99",
    "db",
    "abs",
    "fill method=linear",
    "noise sigma=1",
    "select step=2",
    "stack",
    "stack size=4",
    "stats",
    "lowpass cutoff=100",
    "bandpass low=1 high=40",
    "highpass cutoff=1 zero_phase=false",
    "fir taps=[1,-2,1]",
    "decimate factor=10",
    "resample up=2 down=3",
    "shift by=0.3",
    "smooth window=101",
    "smooth window=11 method=median",
    "agc window=101",
    "despike window=11",
    "sta_lta short=2 long=12",
    "differentiate",
    "integrate",
    "unwrap",
    "envelope",
    "demodulate frequency=100",
    "fft",
    "psd size=16",
    "split size=16",
    "whiten low=10 high=200",
    "correlate reference=0 max_lag=8",
    "fk_filter velocities=[0.1,0.5,2,4]",
    "mean_frequency",
    "cfar train=[2,4] guard=[1,1] pfa=1e-6",
    "detect threshold=5",
};

struct Layout {
  Index length;
  Role along;
  bool columns;
  bool complex = false;

  std::string title() const {
    const auto points = static_cast<std::uint64_t>(length);
    const std::string size =
        std::has_single_bit(points) ? fmt::format("2^{}", std::countr_zero(points)) : std::to_string(points);
    return fmt::format("{}{} {}", complex ? "complex " : "",
                       along != Role::sample ? name_of(along)
                       : columns             ? "column"
                                             : "row",
                       size);
  }
};

Signal signal_for(const Layout& layout, int log2_values) {
  const Role across = layout.along == Role::sample ? Role::vector : Role::sample;
  Signal signal;
  signal.type = {Scalar::f32, layout.complex};
  for (const Role role : all_roles) signal.axes[role].step = 1e-3;
  signal.axes[layout.along].size = layout.length;
  signal.axes[across].size = (Index{1} << log2_values) / layout.length / signal.type.parts();
  for (const Role role : {layout.columns ? layout.along : across, layout.columns ? across : layout.along}) {
    signal.dimensions.push_back({role, signal.axes[role].size});
  }
  return signal;
}

std::string copies(Engine& engine, const std::string& stage, const Layout& layout, int log2_values) {
  // Its table would be larger than the data, and the time that of filling the host's memory.
  if (stage == "stats" && layout.length < 4096) return "";
  std::vector<std::string> words;
  std::istringstream text(stage);
  for (std::string word; text >> word;) words.push_back(word);
  if (layout.along != Role::sample) words.push_back(fmt::format("along={}", name_of(layout.along)));
  const Signal signal = signal_for(layout, log2_values);
  try {
    Engine::Timing timing = engine.bench(chain_from_arguments(words, signal, Scalar::f32), signal, 3);
    std::sort(timing.seconds.begin(), timing.seconds.end());
    return fmt::format("{:.1f}", timing.seconds[1] / timing.copy_seconds);
  } catch (const UsageError&) {
    return "";  // The stage does not take this role or type.
  }
}

void sweep(const std::vector<std::string>& arguments) {
  Engine engine({.backend = arguments.at(0) == "cuda" ? Backend::cuda : Backend::cpu});
  const int log2_values = std::stoi(arguments.at(1));
  const Index values = Index{1} << log2_values;
  std::vector<Layout> layouts{{values, Role::sample, false}};
  for (const bool columns : {false, true}) {
    for (const Index length : std::vector<Index>{values / 16, 65536, 60000, 4096, 1100, 256, 16}) {
      layouts.push_back({length, Role::sample, columns});
    }
  }
  layouts.insert(layouts.end(),
                 {{4096, Role::vector, true}, {16, Role::frame, true}, {4096, Role::sample, false, true}});

  std::string rule = "| --- |";
  fmt::print("| Stage |");
  for (const Layout& layout : layouts) {
    fmt::print(" {} |", layout.title());
    rule += " ---: |";
  }
  fmt::print("\n{}\n", rule);
  for (const std::string& stage : stages) {
    const auto names_it = [&](const std::string& name) { return stage.starts_with(name); };
    if (arguments.size() > 2 && std::none_of(arguments.begin() + 2, arguments.end(), names_it)) continue;
    fmt::print("| `{}` |", stage);
    for (const Layout& layout : layouts) fmt::print(" {} |", copies(engine, stage, layout, log2_values));
    fmt::print("\n");
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace framepipe

int main(int argc, char** argv) {
  try {
    framepipe::sweep({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "\n%s\nusage: framepipe_sweep cpu|cuda LOG2_VALUES [STAGE...]\n", error.what());
    return 1;
  }
}
