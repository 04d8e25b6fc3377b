// Example data as a MATLAB file, in the form that the MUST toolbox uses.
#pragma once

#include <span>

#include "base/side_array.hpp"
#include "base/signal.hpp"

namespace framepipe::synth {

/// Writes `counts`, in frame, vector, sample order, as `RF`, and a struct for each group of real side arrays.
void write_must_file(const std::string& path, bool overwrite, const Shape& shape, std::span<const std::int16_t> counts,
                     const std::vector<SideArray>& side_arrays);

}  // namespace framepipe::synth
