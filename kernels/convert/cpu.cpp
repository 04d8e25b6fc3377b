#include "kernels/convert/maths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convert/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace conversion;

void widen_values(const View& in, const View& out) {
  with_stored_type(in.type.scalar, [&]<class Stored>(Stored) {
    with_precision(out.type.scalar, [&]<class T>(T) { map_values(in, out, Widen<Stored, T>{}); });
  });
}

void calibrate_values(const View& in, const View& out, const Calibration& with) {
  const bool alike = with.lengths == nullptr && with.scale_stride == 0 && with.offset_stride == 0;
  with_value_type(out.type, [&]<class V>(V) {
    with_mark_test<RealOf<V>>(with.marks, [&]<class Test>(const Test& test) {
      if constexpr (!is_complex<V>) {
        if (alike) return map_values(in, out, CalibrateAlike<V, Test>{*with.scale, *with.offset, test});
      }
      map_values(in, out, Calibrate<V, Test>{with, test});
    });
  });
}

void narrow_values(const View& in, const View& out, double scale, LossCounts* losses) {
  with_stored_type(out.type.scalar, [&]<class Stored>(Stored) {
    with_precision(in.type.scalar, [&]<class T>(T) { map_values(in, out, Narrow<T, Stored>{scale, losses}); });
  });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(widen_values);
HWY_EXPORT(calibrate_values);
HWY_EXPORT(narrow_values);

void conversion::widen_cpu(const View& in, const View& out) { HWY_DYNAMIC_DISPATCH(widen_values)(in, out); }

void conversion::calibrate_cpu(const View& in, const View& out, const Calibration& calibration) {
  HWY_DYNAMIC_DISPATCH(calibrate_values)(in, out, calibration);
}

void conversion::narrow_cpu(const View& in, const View& out, double scale, LossCounts* losses) {
  HWY_DYNAMIC_DISPATCH(narrow_values)(in, out, scale, losses);
}

}  // namespace framepipe
#endif
