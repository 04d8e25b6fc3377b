// The axes of a Zarr array, by the names of its dimensions and the coordinates beside it.
#pragma once

#include "io/claims/description.hpp"
#include "io/drivers/zarr/metadata.hpp"

namespace framepipe::zarr {

/// `group` is the folder that holds the array and its coordinates; empty if there is none. It settles `found`, so it
/// comes after all other claims.
void describe_axes(const Array& samples, const std::string& group, WatchedFiles& files, claims::Description& found);

/// Of a real array, in C order. Those of `markers` are NaN, and integers are counted from `base`.
std::vector<double> read_numbers(const Array& array, const ArrayReader& reader, const Slab& box, std::int64_t base = 0);

}  // namespace framepipe::zarr
