#include "io/write/format_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace framepipe {

void FormatLimits::refuse(const std::string& what, const std::string& remedy) const {
  throw UsageError(
      fmt::format("{}: {} cannot hold {}. {}, or write plain HDF5.", options_.path, format_, what, remedy));
}

void FormatLimits::refuse_table(const std::string& name) const {
  refuse(fmt::format("the table '{}'", printable(name)), "Set output.tables to write it as CSV, write to a .zarr");
}

void FormatLimits::require_plain_layout() const {
  if (options_.layout == OutputLayout::plain || options_.layout == OutputLayout::automatic) return;
  throw UsageError(fmt::format("{}: output.layout: {} is for HDF5, and this output is {}. End its name in .h5.",
                               options_.path, options_.layout == OutputLayout::source ? "source" : "prodml", format_));
}

void FormatLimits::require_only_samples() const {
  require_plain_layout();
  if (!options_.tables.empty()) refuse_table(options_.tables.front());
  if (options_.compression != Compression::none) refuse("compressed chunks", "Leave output.compression out");
}

void FormatLimits::require_numpy_type() const {
  if (!signal_.type.complex || options_.encoding.scalar >= Scalar::f32) return;
  refuse(fmt::format("complex values of {}", name_of(options_.encoding.scalar)), "Leave output.dtype out");
}

void FormatLimits::require_real() const {
  if (signal_.type.complex) refuse("complex values", "End the chain with a stage such as `abs`");
}

void FormatLimits::require_type(std::initializer_list<Scalar> types) const {
  if (std::ranges::count(types, options_.encoding.scalar) > 0) return;
  std::string names;
  for (const Scalar type : types) names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(type));
  refuse(name_of(options_.encoding.scalar), "Set output.dtype to one of " + names);
}

void FormatLimits::require_unscaled() const {
  if (options_.encoding.scale == 1) return;
  refuse("the factor of output.scale", "Make counts with the stage `gain` and set output.scale to 1");
}

void FormatLimits::require_one_frame() const {
  if (signal_.axes.frame.size == 1) return;
  refuse(fmt::format("{} frames", signal_.axes.frame.size), "Keep one with `select` or `stack` along frame");
}

void FormatLimits::require_no_gaps() const {
  const std::vector<Break>& breaks = signal_.axes.sample.breaks;
  if (breaks.empty()) return;
  refuse(fmt::format("the gap in time before sample {}", breaks.front().point),
         "Set input.gaps: missing, or write the stretches between gaps to separate outputs");
}

double FormatLimits::time_step() const {
  const Axis& axis = signal_.axes.sample;
  if (!axis.unit.empty() && axis.unit != "s") {
    refuse(fmt::format("a sample axis in {}, which is not time", axis.unit), "End the chain on samples in time");
  }
  if (!axis.step || axis.unit.empty()) {
    refuse(axis.coordinates.empty() ? "samples of unknown rate" : "unevenly spaced samples", "Set input.sample_rate");
  }
  if (*axis.step < 0) refuse("samples that run backwards in time", "Keep their order");
  return *axis.step;
}

double FormatLimits::step_in_microsecond_stamps() const {
  const double step = time_step();
  if (step < 2e-6) refuse(fmt::format("a rate of {:g} Hz, as its times are microseconds", 1 / step), "Use `decimate`");
  return step;
}

bool FormatLimits::is_same_step(double step, double stored) const {
  const double error = std::abs(stored / step - 1);
  return error < 1e-6 && error * static_cast<double>(signal_.axes.sample.size) < 0.1;
}

std::int64_t FormatLimits::instant(Index sample) const {
  const Axis& frames = signal_.axes.frame;
  const double frame = frames.size == 1 && frames.unit == "s" ? frames.coordinate(0) : 0;
  const auto nanoseconds = add_seconds(signal_.start_time.value_or(0), frame + signal_.axes.sample.coordinate(sample));
  // Leaves room for rounding to a coarser unit.
  if (!nanoseconds || std::abs(static_cast<double>(*nanoseconds)) > 9.2e18) {
    refuse("times so far from 1970", "Check input.start_time and input.sample_start");
  }
  return nanoseconds.value_or(0);
}

}  // namespace framepipe
