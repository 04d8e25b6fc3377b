// Checks that a recording is what `beamform` assumes: plane waves, heard by a straight row of elements.
#pragma once

#include "base/geometry.hpp"

namespace framepipe {

/// Throws OptionError for other waves. Frames that a stage has blended pass if the user gave their angles.
void require_plane_waves(const Geometry& geometry, bool angles_given);

/// The z that all elements share. Throws OptionError if they stray from a line along x by more than `tolerance`.
double depth_of_row(const Geometry& geometry, double tolerance);

}  // namespace framepipe
