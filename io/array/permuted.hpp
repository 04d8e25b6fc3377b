// Arrays that are stored with their dimensions in another order, such as Fortran's.
#pragma once

#include "io/array/slab.hpp"

namespace framepipe {

/// The same values with dimension `order[i]` in place i.
inline Slab permuted(const Slab& slab, const std::vector<std::size_t>& order) {
  Slab result = slab;
  for (std::size_t d = 0; d < slab.rank; ++d) result[d] = slab[order[d]];
  return result;
}

inline std::vector<std::size_t> fortran_order(std::size_t rank) {
  std::vector<std::size_t> order;
  while (order.size() < rank) order.push_back(rank - 1 - order.size());
  return order;
}

}  // namespace framepipe
