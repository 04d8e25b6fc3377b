#pragma once

#include <optional>
#include <string>

#include "base/sites.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// What a peak must be the largest of.
struct Neighbourhood {
  Index samples = 1;                      ///< To each side.
  std::optional<Neighbourhoods> vectors;  ///< Each with itself. Absent: one to each side.
};

struct EventRule {
  std::string table;
  double threshold = 0;
  double off = 0;  ///< An event lasts while its values are above this, which is at most `threshold`.
  std::optional<Neighbourhood> peaks;
  std::optional<Index> coincidence;  ///< The fewest vectors in a row of the second table.

  std::string coincidence_table() const { return table + "_coincidence"; }
};

/// Passes real data on, and lists its events in side arrays. `signal` describes that data.
std::shared_ptr<const Operation> detect(const Signal& signal, EventRule rule);

}  // namespace framepipe
