// What an ultrasound recording knows of its probe and its transmits, and how that follows the vectors and frames.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "base/shape.hpp"

namespace framepipe {

/// Lists by name, in SI units, as outputs and pipes carry them.
/// - One value per vector: `elements` (x), and `elements_y` and `elements_z` unless they are all 0.
/// - One value, or one per transmit, which the frames take in turn: `angles`, `delays`, and `wavefronts` unless all
///   are plane.
/// - One value: `sound_speed`.
using Geometry = std::map<std::string, std::vector<double>>;

/// The values of `wavefronts`. Outputs store these numbers.
enum class Wavefront : std::uint8_t {
  plane = 0,
  curved = 1,   ///< Diverging or focused.
  absent = 2,   ///< Photoacoustic.
  oblique = 3,  ///< Plane, but steered out of the image's plane.
  mixed = 4,    ///< A stage has blended plane waves that differ, or cut them up.
};

constexpr double number_of(Wavefront wavefront) { return static_cast<double>(wavefront); }

/// The list of that name; empty if it is not known.
std::vector<double> list_of(const Geometry& geometry, const std::string& name);

/// For `after` vectors made from `before`. Vector i lies at `place(i)` among the old ones, perhaps between two.
Geometry with_vectors(Geometry geometry, Index before, Index after, FunctionRef<double(Index)> place);

/// For `frames` new frames, each made from the old ones in `sources(i)`.
Geometry with_frames(Geometry geometry, Index frames, FunctionRef<Range(Index)> sources);

/// For frames that may each hold parts of all the old ones.
Geometry with_blended_frames(Geometry geometry);

/// For frames that are no longer whole transmits.
Geometry without_transmits(Geometry geometry);

}  // namespace framepipe
