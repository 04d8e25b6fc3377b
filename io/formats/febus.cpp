// Febus A1: blocks of (time, channel), of which neighbours may repeat samples.
#include <fmt/core.h>

#include <cmath>

#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  std::vector<std::string> paths;
  for (const Node& host : root.groups()) {
    for (const Node& source : host.children("Source")) {
      for (const Node& zone : source.children("Zone")) {
        if (!zone.has_attribute("Spacing") && !source.has_attribute("WholeExtent")) continue;
        for (const Node& samples : zone.children()) {
          if (samples.dims().size() == 3) paths.push_back(samples.path());
        }
      }
    }
  }
  return paths;
}

/// Versions differ in whether the zone or its source has an attribute.
Fact setting(const Node& zone, const std::string& name, std::size_t index = 0) {
  const Node holder = zone.has_attribute(name) ? zone : zone.parent();
  const std::vector<double> values = holder.numbers(name);
  if (index >= values.size() || !std::isfinite(values[index])) return {};
  return {values[index], origin_of(holder, name)};
}

/// How many times longer a block is than the time from one block to the next.
double repetition(const Node& zone, double block_seconds) {
  for (const char* name : {"Overlap", "BlockOverlap"}) {
    if (const auto percent = setting(zone, name).value) return 1 + *percent / 100;
  }
  if (const auto millihertz = setting(zone, "BlockRate").value) return block_seconds * *millihertz / 1000;
  // The blocks' times jitter, so they only tell the overlap to the nearest tenth.
  const std::vector<double> times = zone.parent()["time"].numbers();
  if (times.size() < 2) return 1;
  return std::round(10 * block_seconds * static_cast<double>(times.size() - 1) / (times.back() - times.front())) / 10;
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node zone = samples.parent();
  found.set_axes({StoredRole::sample, StoredRole::sample, StoredRole::vector});
  const bool versioned = zone.has_attribute("Version") || zone.parent().has_attribute("Version");
  const Fact rate = setting(zone, "SamplingRate");
  if (!versioned && rate.value < 1e8) found.set_rate(Role::sample, rate);  // Otherwise it is the digitiser's.
  found.set_step(Role::sample, setting(zone, "Spacing", 1).times(1e-3));

  const Fact spacing = setting(zone, "Spacing");
  found.set_step(Role::vector, spacing);
  const Fact origin = setting(zone, "Origin");
  const Fact first = setting(zone, "Extent").times(spacing);
  if (origin.value || first.value) {
    found.set_start(Role::vector,
                    {origin.value.value_or(0) + first.value.value_or(0), origin.origin + " + " + first.origin});
  }

  const double step = found.signal.axes.sample.step.value_or(0);
  const Index rows = found.dims.size() == 3 ? found.dims[1] : 0;
  const double kept = std::round(static_cast<double>(rows) / repetition(zone, static_cast<double>(rows) * step));
  if (kept >= 1 && kept < static_cast<double>(rows)) {
    const Index repeated = rows - static_cast<Index>(kept);
    found.trim = {repeated / 2, repeated - repeated / 2};
    found.notes.push_back(fmt::format("the blocks overlap, so input.trim is [{}, {}]", found.trim[0], found.trim[1]));
  }
  Fact start = fact(zone.parent()["time"]);
  const double lead = setting(zone, "Origin", 1).value.value_or(0) * 1e-3 + static_cast<double>(found.trim[0]) * step;
  if (start.value) *start.value += lead;
  found.set_start_time(start);
}

void write_quantity(WriteBack& file) {
  if (file.after().same_quantity) return;
  file.refuse("the result is another quantity than the one that the dataset is named after");
}

}  // namespace

extern const Format febus{"febus", find, describe, nullptr, nullptr, write_quantity};

}  // namespace framepipe::formats
