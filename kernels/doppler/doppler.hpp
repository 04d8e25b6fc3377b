// Maps of flow from ensembles of frames, by the autocorrelation at lag one.
#pragma once

#include <optional>

#include "kernels/runtime/call.hpp"

namespace framepipe {

struct DopplerMap {
  Index group = 1;
  Index vector_window = 1;
  Index sample_window = 1;
  std::optional<double> speed_per_radian;  ///< Absent for a map of power.
  std::optional<double> threshold;         ///< In dB from each map's highest power.
};

/// Each `group` frames give one real frame.
Operations doppler_map(const ArrayInfo& array, const DopplerMap& map);

}  // namespace framepipe
