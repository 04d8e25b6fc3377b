#include "base/signal.hpp"

#include <algorithm>

namespace framepipe {

Order Signal::order() const {
  Order result = all_roles;
  for (const Dimension& dimension : dimensions) result = with_fastest(result, dimension.role);
  return result;
}

void Signal::resize(Role role, Index size) {
  if (axes[role].size == size) return;
  axes[role].size = size;
  const auto has_role = [role](const Dimension& dimension) { return dimension.role == role; };
  const auto first = std::find_if(dimensions.begin(), dimensions.end(), has_role);
  if (first == dimensions.end()) {
    dimensions.insert(dimensions.begin(), {role, size});
    return;
  }
  first->size = size;
  dimensions.erase(std::remove_if(first + 1, dimensions.end(), has_role), dimensions.end());
}

}  // namespace framepipe
