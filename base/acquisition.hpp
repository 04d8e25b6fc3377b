// The lists of a `Geometry` that tell more of a pulse-echo recording than plane waves and a straight probe.
#pragma once

#include <array>

#include "base/geometry.hpp"

namespace framepipe {

/// The x, y and z of some points.
using PointLists = std::array<const char*, 3>;

/// One value per element: where it lies, and the way it faces. Each vector is an element unless there are pairs.
inline constexpr PointLists element_lists{"elements", "elements_y", "elements_z"};
inline constexpr PointLists normal_lists{"normals_x", "normals_y", "normals_z"};

/// One value per vector: the indices of the element that sent and the one that heard.
inline constexpr std::array pair_lists{"transmitters", "receivers"};

/// One value per transmit. A curved wave has a source and its beam's angle from z, or else a row of `firing_table`.
inline constexpr PointLists source_lists{"sources_x", "sources_y", "sources_z"};
inline constexpr const char* direction_list = "directions";
inline constexpr const char* firing_row_list = "firing_rows";  ///< -1 for none.
inline constexpr const char* elevation_list = "elevations";    ///< Of oblique plane waves, towards y.

/// Rows of one time for each emitter. Emitters have positions of their own, since stages may drop receivers.
inline constexpr const char* firing_table = "firing_times";
inline constexpr PointLists emitter_lists{"emitters_x", "emitters_y", "emitters_z"};
/// The firing time of a silent element. Attributes and JSON cannot all hold NaN.
inline constexpr double never_fires = 1e30;

/// One value each. Images keep them, for `doppler`.
inline constexpr const char* speed_list = "sound_speed";
inline constexpr const char* frequency_list = "centre_frequency";

/// For vectors that are no longer those of single pairs.
void forget_pairs(Geometry& geometry);

}  // namespace framepipe
