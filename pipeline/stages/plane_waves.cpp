#include "pipeline/stages/plane_waves.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/options.hpp"

namespace framepipe {
namespace {

const char* description_of(double wavefront) {
  if (wavefront == number_of(Wavefront::curved)) return "a diverging or focused (spherical) wave";
  if (wavefront == number_of(Wavefront::absent)) return "photoacoustic, with no wave sent";
  if (wavefront == number_of(Wavefront::oblique)) return "steered out of the plane of x and z";
  return "of another kind";
}

}  // namespace

void require_plane_waves(const Geometry& geometry, bool angles_given) {
  const std::vector<double> fronts = list_of(geometry, "wavefronts");
  for (std::size_t i = 0; i < fronts.size(); ++i) {
    const bool mixed = fronts[i] == number_of(Wavefront::mixed);
    if (fronts[i] == number_of(Wavefront::plane) || (mixed && angles_given)) continue;
    if (mixed) {
      throw OptionError("",
                        "an earlier stage mixed or cut frames, so they no longer match the input's angles and "
                        "delays; put that stage after beamform, select one angle before it, or give angles and delays");
    }
    const bool some_plane = std::ranges::count(fronts, number_of(Wavefront::plane)) > 0;
    throw OptionError("", fmt::format("it forms images from plane waves only, but transmit {} is {}; {}", i,
                                      description_of(fronts[i]),
                                      some_plane ? "select the plane waves along frame first"
                                                 : "form this recording's images with another program"));
  }
}

double depth_of_row(const Geometry& geometry, double tolerance) {
  const auto middle = [&](const char* name, const char* fault, const char* remedy) {
    const std::vector<double> values = list_of(geometry, name);
    if (values.empty()) return 0.0;
    const auto [low, high] = std::ranges::minmax(values);
    if (high - low <= 2 * tolerance) return (low + high) / 2;
    throw OptionError("", fmt::format("it needs a linear probe, whose elements lie in a straight row along x, but "
                                      "these spread over {:.3g} mm {}; {}",
                                      (high - low) * 1e3, fault, remedy));
  };
  middle("elements_y", "in y, as in a matrix probe", "select one row along vector first");
  return middle("elements_z", "in z, as in a curved or tilted probe",
                "form this recording's images with another program");
}

}  // namespace framepipe
