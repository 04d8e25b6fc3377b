#include "kernels/gradient/differences.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/runtime/line_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gradient/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

template <class V>
void take_differences(const Differences<V>& given) {
  const Differences<V> job = given;  // A local copy cannot alias the output.
  const Index offset = job.offset();
  const Index length = job.out.length;
  const Range interior{offset == 0 ? 1 : 0, offset + length == job.in.length ? length - 1 : length};
  const auto x = [&](Index o, Index i, Index p) { return point_of(job.in, o, i, offset + p); };
  visit_points(job.out, interior, [&](Index o, Index i, Index p) {
    point_of(job.out, o, i, p) = job.central(x(o, i, p - 1), x(o, i, p + 1));
  });
  visit_points(job.out, {0, interior.begin}, [&](Index o, Index i, Index p) {
    point_of(job.out, o, i, p) = job.one_sided(x(o, i, p), x(o, i, p + 1));
  });
  visit_points(job.out, {interior.end, length}, [&](Index o, Index i, Index p) {
    point_of(job.out, o, i, p) = job.one_sided(x(o, i, p - 1), x(o, i, p));
  });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

template <class V>
void differences_on_cpu(const Differences<V>& job) {
  FRAMEPIPE_DISPATCH(take_differences<V>)(job);
}

template void differences_on_cpu(const Differences<float>&);
template void differences_on_cpu(const Differences<double>&);
template void differences_on_cpu(const Differences<Complex<float>>&);
template void differences_on_cpu(const Differences<Complex<double>>&);

}  // namespace framepipe
#endif
