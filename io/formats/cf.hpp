// The CF conventions and HDF5's own dimension scales and labels, which files of any format may use.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/formats/format.hpp"

namespace framepipe::formats::cf {

/// The order of the dimensions and their coordinates. `bare_time` is the unit of a coordinate "time" that states none;
/// if that is empty too, it gives no rate.
void describe_axes(const Node& samples, const std::string& bare_time, Description& found);

/// Unit, packing, markers and valid range.
void describe_values(const Node& samples, Description& found);

/// `_FillValue` and `missing_value`.
void describe_markers(const Node& samples, Description& found);

/// What netCDF stores where nothing was written, unless the variable names another. Nothing for bytes.
std::optional<double> default_fill(const Node& variable);

/// The paths of those datasets that only describe others: coordinates, bounds, flags and time stamps.
std::set<std::string> helpers_among(const std::vector<Node>& datasets);

/// Resets what `describe_values` has applied.
void write_scale(WriteBack& file);
void write_quantity(WriteBack& file);

// Coordinate variables.

/// A scale may only name a dimension.
bool holds_values(const Node& scale);

/// Whether its attributes call it a time.
bool states_time(const Node& variable);

/// Whether its name is one that lists of time stamps have.
bool names_stamps(const std::string& name);

/// Unpacked, in its unit, and with its epoch.
Series coordinates_in(const Node& variable, Description& found);

/// Likewise for a variable that is known to hold times. `bare_time` is as above.
Series times_in(const Node& variable, const std::string& bare_time, Description& found);

/// The coordinates of a dimension, where `samples` has them as straight lines between tie points.
Series interpolated(const Node& samples, const std::string& dimension, Index size, Description& found);

/// The names in an attribute such as "time: time_indices time_values", without their colons.
std::vector<std::string> names_in(const Node& variable, const std::string& attribute);

}  // namespace framepipe::formats::cf
