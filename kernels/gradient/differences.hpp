#pragma once

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// One block of a gradient. `in` has a point more than `out` at each side, except at the line's ends.
template <class V>
struct Differences {
  Lines<const V> in;
  Lines<V> out;
  RealOf<V> per_step;

  FRAMEPIPE_HD Index offset() const { return out.first - in.first; }
  FRAMEPIPE_HD V central(V before, V after) const { return (after - before) * (per_step / 2); }
  FRAMEPIPE_HD V one_sided(V before, V after) const { return (after - before) * per_step; }
};

template <class V>
void differences_on_cpu(const Differences<V>& job);
template <class V>
void differences_on_gpu(Context& context, const Differences<V>& job);

}  // namespace framepipe
