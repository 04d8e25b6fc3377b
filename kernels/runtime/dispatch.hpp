// Run-time choice of instruction set for function templates, which HWY_EXPORT does not take.
#pragma once

#include <hwy/targets.h>

#include <type_traits>

namespace framepipe {

template <class Function>
Function best_supported(std::type_identity_t<Function> avx3, std::type_identity_t<Function> avx2, Function baseline) {
  static const auto supported = hwy::SupportedTargets();
  if (avx3 != nullptr && (supported & HWY_AVX3) != 0) return avx3;
  return avx2 != nullptr && (supported & HWY_AVX2) != 0 ? avx2 : baseline;
}

}  // namespace framepipe

/// Like HWY_DYNAMIC_DISPATCH, with no export: `FRAMEPIPE_DISPATCH(scale<T>)(values, size)`.
#define FRAMEPIPE_DISPATCH(function) \
  ::framepipe::best_supported(HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), &HWY_STATIC_DISPATCH(function))
