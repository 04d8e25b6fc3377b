// Views of a block as matrices.
#pragma once

#include <optional>

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe {

/// One matrix for each point of the third role.
inline Matrices matrices_of(const View& view, Role rows, Role columns) {
  const auto third = static_cast<Role>(3 - static_cast<int>(rows) - static_cast<int>(columns));
  return {view.data,         view.type, view.size(rows), view.size(columns), view.stride[rows], view.stride[columns],
          view.stride[third]};
}

/// One matrix whose columns are all lines along `rows`, if these are evenly spaced.
inline std::optional<Matrices> flat_matrix(const View& view, Role rows) {
  const auto [outer, inner] = roles_across(view, rows);
  Matrices flat = matrices_of(view, rows, inner);
  if (view.size(outer) > 1 && flat.batch_stride != flat.columns * flat.column_stride) return std::nullopt;
  flat.columns *= view.size(outer);
  return flat;
}

}  // namespace framepipe
