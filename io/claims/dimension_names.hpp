// What the name of a dimension tells of its role.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace framepipe::claims {

/// Whether each of its points is a line of samples: a channel, a station or a trace.
bool names_vectors(const std::string& name);

/// Whether it is the time within one echo, as against that from one to the next.
bool names_fast_time(const std::string& name);

/// The place of the dimension that `names` show to be `sample`.
std::optional<std::size_t> sample_dimension(const std::vector<std::string>& names);

}  // namespace framepipe::claims
