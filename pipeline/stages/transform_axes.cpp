#include "pipeline/stages/transform_axes.hpp"

#include <algorithm>

#include "base/sites.hpp"

namespace framepipe {
namespace {

/// Exactly so, as the indices are that `select` lists on an axis without a rate.
bool evenly_spaced(const std::vector<double>& coordinates) {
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

}  // namespace framepipe
