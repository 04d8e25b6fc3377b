// Febus A1: blocks of (time, channel), of which neighbours may repeat samples, or of (frequency, channel).
#include <fmt/core.h>

#include <algorithm>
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

/// Block times jitter by a few hundredths of a block.
constexpr double block_jitter = 0.05;

Series block_times(const Node& zone) { return stamps(zone.parent()["time"], "s").since(0); }

/// The rows from one block to the next, by the blocks' times. Some blocks may be lost. Since the times jitter, they
/// give `expected` if enough of them fit it, and else the simplest overlap that does.
std::optional<double> rows_between(const Series& times, double step, double rows, std::optional<double> expected) {
  constexpr Index most_blocks = 1000;
  std::vector<double> intervals;
  const std::vector<double> first = times.size < 2 ? intervals : times.read(0, std::min(times.size, most_blocks), 1);
  for (std::size_t i = 1; i < first.size(); ++i) {
    if (first[i] > first[i - 1]) intervals.push_back(times.unit.to_base(first[i] - first[i - 1]) / step);
  }
  if (intervals.empty()) return std::nullopt;
  const auto near = [](double wanted) {
    return [wanted](double interval) { return std::abs(interval - wanted) <= block_jitter * wanted; };
  };
  if (expected && 3 * std::ranges::count_if(intervals, near(*expected)) >= std::ssize(intervals)) return expected;
  std::ranges::sort(intervals);
  const double median = intervals[(intervals.size() - 1) / 2];
  std::erase_if(intervals, std::not_fn(near(median)));
  const double spread = intervals.size() == 1 ? block_jitter * median : intervals.back() - intervals.front();
  for (const double fraction : {10, 20, 100}) {
    const double simple = rows * fraction / std::round(fraction * rows / median);
    if (std::abs(simple - median) <= spread + 0.5) return simple;
  }
  return median;
}

/// The rows of each block that its neighbours do not repeat.
Index kept_rows(const Node& zone, const Series& times, double step, Description& found) {
  const auto rows = static_cast<double>(found.dims[1]);
  Fact overlap = setting(zone, "Overlap").value ? setting(zone, "Overlap") : setting(zone, "BlockOverlap");
  Fact block_rate = setting(zone, "BlockRate");
  if (overlap.value) overlap.value = rows / (1 + *overlap.value / 100);
  if (block_rate.value) block_rate.value = 1000 / *block_rate.value / step;  // It is in millihertz.
  Fact timed{rows_between(times, step, rows, overlap.value ? overlap.value : block_rate.value), times.origin};
  // Blocks that are farther apart than they are long, or closer than their overlap allows, cast doubt on the rate.
  if (timed.value > rows * (1 + block_jitter) || timed.value < overlap.value.value_or(0) * (1 - block_jitter))
    timed = {};
  const auto kept =
      found.choose("rows_per_block", {overlap.supporting(), block_rate.supporting(), timed}, block_jitter);
  return kept >= 1 && kept < rows ? std::llround(*kept) : found.dims[1];
}

void describe_blocks(const Node& zone, Description& found) {
  found.set_axes({StoredRole::sample, StoredRole::sample, StoredRole::vector});
  const bool versioned = zone.has_attribute("Version") || zone.parent().has_attribute("Version");
  const Fact rate = setting(zone, "SamplingRate");
  const Fact spacing = setting(zone, "Spacing", 1).times(1e-3);
  const bool by_rate = !versioned && rate.value > 0 && rate.value < 1e8;  // Otherwise it is the digitiser's.
  if (by_rate) found.set_rate(Role::sample, rate);
  found.set_step(Role::sample, by_rate ? spacing.supporting() : spacing);

  const double step = std::max(by_rate ? 1 / *rate.value : spacing.value.value_or(0), 0.0);
  Series times = block_times(zone);
  times.points_each = step > 0 ? kept_rows(zone, times, step, found) : found.dims[1];
  if (const Index repeated = found.dims[1] - times.points_each; repeated > 0) {
    found.trim = {repeated / 2, repeated - repeated / 2};
    found.notes.push_back(fmt::format("the blocks overlap, so input.trim is [{}, {}]", found.trim[0], found.trim[1]));
  }
  if (step > 0) found.set_tolerance({static_cast<double>(times.points_each) * step / 2, "half a block"});
  times.offset = setting(zone, "Origin", 1).value.value_or(0) * 1e-3 + static_cast<double>(found.trim[0]) * step;
  times.origin += fmt::format(" with an overlap of {} rows", found.trim[0] + found.trim[1]);
  found.set_coordinates(Role::sample, times);
}

/// Each block is a spectrum. The file is not known to state the frequencies of its rows.
void describe_spectra(const Node& zone, Description& found) {
  found.set_axes({StoredRole::frame, StoredRole::sample, StoredRole::vector});
  found.set_axis(Role::sample, {.unit = "Hz"}, "the dataset's name");
  Series times = block_times(zone);
  if (times.size == 0 || !std::isfinite(times.coordinate(0))) return;
  found.set_start_time({times.coordinate(0), times.origin});
  times.offset = -times.coordinate(0);
  found.set_coordinates(Role::frame, times);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node zone = samples.parent();
  const std::string name = samples.name();
  if (found.dims.size() != 3) return;
  claim_gauge_length(setting(zone, "GaugeLength"), found);
  if (name.starts_with("Strain")) {
    claim_quantity(name.find("Rate") == std::string::npos ? "Strain" : "Strain rate", samples.path(), found);
  }
  name.starts_with("PSD") ? describe_spectra(zone, found) : describe_blocks(zone, found);

  const Fact spacing = setting(zone, "Spacing");
  found.set_step(Role::vector, spacing);
  const Fact origin = setting(zone, "Origin");
  const Fact first = setting(zone, "Extent").times(spacing);
  if (origin.value || first.value) {
    found.set_start(Role::vector,
                    {origin.value.value_or(0) + first.value.value_or(0), origin.origin + " + " + first.origin});
  }
  // "Strain Rate [nStrain|s]", since a name cannot hold a slash.
  if (const std::size_t bracket = name.find('['); bracket != std::string::npos && name.ends_with(']')) {
    std::string unit = name.substr(bracket + 1, name.size() - bracket - 2);
    std::ranges::replace(unit, '|', '/');
    found.set_unit(unit, "the dataset's name");
  }
}

void write_quantity(WriteBack& file) {
  if (file.after().same_quantity) return;
  file.refuse("the result is another quantity than the one that the dataset is named after");
}

}  // namespace

extern const Format febus{"febus", find, describe, nullptr, nullptr, write_quantity};

}  // namespace framepipe::formats
