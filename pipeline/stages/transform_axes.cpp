#include "pipeline/stages/transform_axes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/sites.hpp"
#include "pipeline/options.hpp"

namespace framepipe {
namespace {

/// Exactly so, as the indices are that `select` lists on an axis without a rate.
bool evenly_spaced(const Coordinates& coordinates) {
  for (std::size_t i = 2; i < coordinates.size(); ++i) {
    if (coordinates[i] - coordinates[i - 1] != coordinates[1] - coordinates[0]) return false;
  }
  return coordinates.size() < 2 || coordinates[1] != coordinates[0];
}

}  // namespace

void begin_transform(Chain& chain, Role along, Index used) {
  Signal& signal = chain.signal();
  const Axis& axis = signal.axes[along];
  if (!evenly_spaced(axis.coordinates)) chain.step(along);  // Refuses uneven points.
  if (along == Role::vector) forget_positions(signal.geometry);
  if (along == Role::frame) {
    signal.geometry = without_transmits(std::move(signal.geometry));
    signal.frame_centre.reset();
  }
  if (along != Role::sample) return;
  if (!signal.frame_centre && !signal.lagged && axis.step && axis.unit == signal.axes.frame.unit) {
    signal.frame_centre = (axis.coordinate(0) + axis.coordinate(std::min(used, axis.size) - 1)) / 2;
  }
  signal.lagged = false;
}

void make_frequencies(Axis& axis, Index size, Index first) {
  if (axis.step) axis.step = 1 / (static_cast<double>(size) * *axis.step);
  axis.start = static_cast<double>(first) * axis.step.value_or(1);
  axis.unit = axis.step ? reciprocal_unit(axis.unit) : "";
  axis.regridded = true;
  axis.coordinates.clear();
}

Range frequency_band(const Chain& chain, const Frequency& lowest, const Frequency& highest, Role along) {
  const double low = chain.frequency("low", lowest, along);
  const double high = chain.frequency("high", highest, along);
  if (low > high) throw OptionError("low", fmt::format("low ({:g}) is above high ({:g}); swap them", low, high));
  const Index length = chain.array().shape[along];
  const double spacing = 1 / (static_cast<double>(length) * std::abs(chain.step(along)));
  // Each bin's frequency is rounded as in `rfftfreq`, so that a limit that falls on a bin acts as it does there.
  const auto bins_below = [&](double limit) {
    auto bin = static_cast<Index>(std::clamp(limit / spacing - 1, 0.0, static_cast<double>(length)));
    while (bin <= length / 2 && static_cast<double>(bin) * spacing < limit) ++bin;
    return std::min(bin, length / 2 + 1);
  };
  const Range band{bins_below(low), bins_below(std::nextafter(high, INFINITY))};
  if (band.empty()) {
    const double nyquist = spacing * static_cast<double>(length) / 2;
    const std::string message = fmt::format(
        "no frequency lies from {:g} to {:g}: lines of {} points have one every "
        "{:g}, up to the Nyquist frequency of {:g}; widen or lower the band",
        low, high, length, spacing, nyquist);
    if (low <= nyquist) throw TooShort(along, "low", message);
    throw OptionError("low", message);
  }
  return band;
}

}  // namespace framepipe
