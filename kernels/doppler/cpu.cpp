#include "base/parallel.hpp"
#include "kernels/doppler/maths.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/doppler/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

template <class T>
void run_doppler_row(const flow::Pass<T>& given, Index frame, Index vector) {
  constexpr int strip = 32;
  const flow::Pass<T> pass = given;  // A local copy cannot alias the output.
  const Range samples = pass.to.box.sample;
  if (samples.size() < strip) {
    for (Index s = samples.begin; s < samples.end; ++s) pass.template run<1>(frame, vector, s);
    return;
  }
  // The last strip overlaps the one before.
  for (Index s = samples.begin; s < samples.end; s += strip) {
    pass.template run<strip>(frame, vector, std::min(s, samples.end - strip));
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::flow {

template <class T>
void run_on_cpu(const Pass<T>& pass) {
  const Box& box = pass.to.box;
  const auto run_row = FRAMEPIPE_DISPATCH(run_doppler_row<T>);
  const Index rows_per_task = ceil_div(Index{1} << 17, box.sample.size() * pass.group);
  parallel_ranges(box.frame.size() * box.vector.size(), rows_per_task, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      run_row(pass, box.frame.begin + row / box.vector.size(), box.vector.begin + row % box.vector.size());
    }
  });
}
template void run_on_cpu(const Pass<float>&);
template void run_on_cpu(const Pass<double>&);

}  // namespace framepipe::flow
#endif
