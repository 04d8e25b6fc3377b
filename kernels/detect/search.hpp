// The hits of a block, on either back end, with their places in the whole array.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/detect/hits.hpp"

namespace framepipe {

/// The greatest T that is not above `level`: a T exceeds both or neither.
template <class T>
T rounded_down(double level) {
  constexpr T largest = std::numeric_limits<T>::max();
  const auto nearest = static_cast<T>(std::clamp<double>(level, -largest, largest));
  return nearest > level ? std::nextafter(nearest, -std::numeric_limits<T>::infinity()) : nearest;
}

/// Calls `take(hit, the place of its first value)`.
template <class T, class Take>
void search_block(Context& context, const View& block, Levels<T> levels, const Take& take) {
  const Lines<const T> in = lines_of<const T>(block, Role::sample);
  const std::array<Role, 2> across = roles_across(block, Role::sample);
  const auto record = [&](const Hit<T>& hit) {
    Shape place{block.box.frame.begin, block.box.vector.begin, in.first + hit.start};
    place[across[0]] += hit.line / in.inner;
    place[across[1]] += hit.line % in.inner;
    take(hit, place);
  };
  FRAMEPIPE_ON_BACKEND(context, find_hits_on_cpu<T>(in, levels, record),
                       find_hits_on_gpu<T>(context, in, levels, record));
}

}  // namespace framepipe
