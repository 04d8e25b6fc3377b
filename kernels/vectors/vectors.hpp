// Operations that compare or combine the vectors at each sample. They take real data unless they say otherwise.
#pragma once

#include <string>

#include "base/side_array.hpp"
#include "base/sites.hpp"
#include "kernels/runtime/call.hpp"

namespace framepipe {

enum class Average : std::uint8_t { median, mean };

/// x less the average of its neighbours, of which each vector has at least one.
std::shared_ptr<const Operation> subtract_neighbours(const ArrayInfo& array, const Neighbourhoods& near,
                                                     Average average);

/// x less the average of all vectors. A mean takes complex data too.
std::shared_ptr<const Operation> subtract_common(const ArrayInfo& array, Average average);

/// x less the average of its group. Groups count from 0.
std::shared_ptr<const Operation> subtract_groups(const ArrayInfo& array, const std::vector<std::int32_t>& groups,
                                                 Average average);

/// A missing value becomes the mean of the present ones in its group, weighted by exp(-(d / distance)^1.3), or
/// `empty_value` if there are none.
std::shared_ptr<const Operation> fill_nearby(const ArrayInfo& array, const Sites& sites, double distance,
                                             double empty_value);

/// (x[v + span] - x[v]) * factor.
std::shared_ptr<const Operation> difference_over(const ArrayInfo& array, Index span, double factor);

// For real or complex data.

/// Makes these vectors missing.
std::shared_ptr<const Operation> blank_vectors(const ArrayInfo& array, const std::vector<Index>& vectors);

/// Makes the vectors of each frame missing whose standard deviation is 0, or over `ratio` times above or below the
/// moving median of the deviations.
std::shared_ptr<const Operation> blank_outliers(const ArrayInfo& array, double ratio, Index window);

/// Directly after one of those two: passes its input on, and lists the blanked `frame` and `vector` in `group`.
std::shared_ptr<const Operation> list_blanked(const ArrayInfo& array, std::string group);

/// That table, from sorted rows.
std::vector<SideArray> blanked_columns(const std::string& group, const std::vector<std::array<Index, 2>>& rows);

}  // namespace framepipe
