// Included by every CPU kernel after it has set HWY_TARGET_INCLUDE to its own path and included <hwy/foreach_target.h>.
// The kernel's file is then compiled once per instruction set, and HWY_DYNAMIC_DISPATCH picks one at run time.

// Highway's kind of include guard, which opens again for each instruction set.
#if defined(FRAMEPIPE_SIMD_TOGGLE) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMEPIPE_SIMD_TOGGLE
#undef FRAMEPIPE_SIMD_TOGGLE
#else
#define FRAMEPIPE_SIMD_TOGGLE
#endif
#include <hwy/highway.h>

#include "kernels/runtime/map.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// `map_on_cpu`, compiled for this instruction set.
template <class F>
HWY_NOINLINE void map_values(const View& in, const View& out, const F& f) {
  map_on_cpu(in, out, f);
}
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
