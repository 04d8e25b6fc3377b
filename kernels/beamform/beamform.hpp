// Plane-wave delay-and-sum.
#pragma once

#include <vector>

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// In metres, seconds and radians.
struct PlaneWaves {
  std::vector<double> x;  ///< The pixels, evenly spaced.
  std::vector<double> z;
  std::vector<double> elements;  ///< One per vector, in any order.
  std::vector<double> angles;    ///< One per frame of an image.
  std::vector<double> delays;    ///< One per angle.
  double sound_speed = 0;
  double f_number = 0;
  double carrier = 0;
  double sample_start = 0;
  double sample_step = 0;
};

/// Each `angles.size()` frames give one image, whose vectors are x and whose samples are z.
std::shared_ptr<const Operation> beamform(const ArrayInfo& array, const PlaneWaves& waves);

}  // namespace framepipe
