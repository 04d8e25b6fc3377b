// Keeps what a copy says about its samples true, or refuses the copy.
#pragma once

#include "io/drivers/hdf5/input.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe {

/// What the file says, without the config's rates, starts and start time. Nothing if it cannot be read without them.
std::optional<Signal> stated_signal(const Hdf5Input& input);

/// Plans the edits to scale factors, units, names and axes.
void renew_description(formats::WriteBack& file, const Hdf5Input& input);

/// For one of framepipe's own outputs: refuses a result that its tables and other additions would misdescribe.
void check_additions(const Hdf5Input& input, const Signal& result);

}  // namespace framepipe
