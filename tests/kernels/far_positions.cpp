// Filters on a few points of a line that is far too long to hold.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "kernels/iir/iir.hpp"
#include "kernels/resample/resample.hpp"
#include "kernels/runtime/devices.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// A multiple of each `down` below, so that outputs repeat along with the input.
constexpr Index period = 1000;
constexpr Index outputs = 3000;
const ArrayInfo long_line{{1, 1, period * 10'000'000}, {Scalar::f32}};

std::vector<float> outputs_from(Context& context, const Operation& operation, Index first) {
  const Box out{{0, 1}, {0, 1}, {first, first + outputs}};
  const Box in = operation.input_box(out);
  const Array pattern = random_array({1, 1, period});
  std::vector<float> values;
  for (Index i = in.sample.begin; i < in.sample.end; ++i) {
    values.push_back(static_cast<float>(pattern(0, 0, i % period).real()));
  }
  const ScratchScope scope(context);
  const Call call{scratch_view(context, long_line.type, in, all_roles),
                  scratch_view(context, long_line.type, out, all_roles)};
  context.upload(call.in.data, values.data(), count(in) * long_line.type.bytes());
  operation.run(context, call);
  values.resize(outputs);
  context.download(values.data(), call.out.data, outputs * long_line.type.bytes());
  return values;
}

BACKEND_TEST("filters keep their phase beyond point 2^32") {
  const auto gpu = backend == Backend::cuda ? open_gpu(0) : nullptr;
  const auto cpu = make_cpu_context();
  Context& context = gpu ? gpu->context() : *cpu;
  for (const auto& operation :
       {resample(long_line, Role::sample, 1, 10), resample(long_line, Role::sample, 441, 1000),
        shift(long_line, Role::sample, {2.5}),
        iir("bandpass", long_line, Role::sample, butterworth(Passband::bandpass, 4, 0.02, 0.2), true)[0]}) {
    CAPTURE(operation->name());
    const Ratio ratio = operation->traits().bridging->ratio;
    const Index outputs_per_period = period * ratio.up / ratio.down;
    const std::vector<float> near = outputs_from(context, *operation, 5 * outputs_per_period + 7);
    const std::vector<float> far = outputs_from(context, *operation, 9'000'001 * outputs_per_period + 7);
    CHECK(*std::max_element(near.begin(), near.end()) > 0.1F);
    CHECK(std::equal(near.begin(), near.end(), far.begin(), [](float a, float b) { return std::abs(a - b) < 1e-5F; }));
  }
}

}  // namespace
}  // namespace framepipe::test
