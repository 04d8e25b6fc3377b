#include <cmath>

#include "tests/pipeline/library/support.hpp"

namespace framepipe::test {
namespace {

/// Gives each sample the value of the one `delay` before it, and the first ones their own. It runs on either back end.
StepFunction delay_by(Index delay) {
  return [delay](const ArrayView& in, const ArrayView& out) {
    const std::unique_ptr<GpuQueue> gpu = in.gpu ? open_gpu(*in.gpu, in.stream) : nullptr;
    const std::unique_ptr<Context> cpu = make_cpu_context();
    for (const Index shift : {Index{0}, std::min(delay, in.shape[2])}) {
      StridedCopy copy{static_cast<std::byte*>(in.data), static_cast<std::byte*>(out.data) + 4 * shift * out.strides[2],
                       4, 3};
      for (std::size_t d = 0; d < 3; ++d) copy.extents.at(d) = {in.shape[d], 4 * in.strides[d], 4 * out.strides[d]};
      copy.extents[2].size -= shift;
      copy_strided(gpu ? gpu->context() : *cpu, copy);
    }
  };
}

void fill_with(const ArrayView& out, float value) {
  for (Index v = 0; v < out.shape[1]; ++v)
    std::fill_n(static_cast<float*>(out.data) + v * out.strides[1], out.shape[2], value);
}

}  // namespace

BACKEND_TEST("library: a caller's step gets its margins in every block") {
  Array input = random_array({1, 4, 100'000});
  input(0, 2, 5000) = NAN;
  Array want = input;
  for (Index v = 0; v < 4; ++v) {
    for (Index s = 0; s < 100'000; ++s) want(0, v, s) = 2.0 * input(0, v, s < 300 ? s : s - 300);
  }
  Caller caller(backend);
  const Recording doubled = chain_of({"gain", "factor=2"})(caller.lend(floats_of(input), {4, 100'000}));
  std::atomic<Index> calls{0};
  const StepFunction counted = [&, delay = delay_by(300)](const ArrayView& in, const ArrayView& out) {
    ++calls;
    delay(in, out);
  };
  const Recording cut = doubled.map(counted, {{"sample", "0.3 s"}, {"vector", 0}});
  CHECK(relative_error(caller.computed(cut, {.memory = 512 << 10}), want) == 0);
  CHECK(calls > 4);
  CHECK(relative_error(caller.computed(cut, {}, {.sample = {5200, 5400}}), part_of(want, {0, 4}, {5200, 5400})) == 0);

  calls = 0;
  CHECK(relative_error(caller.computed(doubled.map(counted)), want) == 0);
  CHECK(calls == 1);
  CHECK(mentions(error_of([&] { caller.computed(doubled.map(counted), {.memory = 512 << 10}); }), "`memory="));
}

TEST_CASE("library: what goes wrong in a caller's step comes back") {
  Caller caller(Backend::cpu);
  const Recording ones = Recording::array(caller.lend(std::vector<float>(64, 1), {2, 32}));
  const auto throwing = [](const ArrayView&, const ArrayView&) { throw std::domain_error("mine"); };
  CHECK_THROWS_AS(caller.computed(ones.map(throwing)), std::domain_error);
  for (const float value : {NAN, INFINITY}) {
    const Recording lost = ones.map([=](const ArrayView&, const ArrayView& out) { fill_with(out, value); });
    CHECK(mentions(error_of([&] { caller.computed(lost.then("demean")); }), "map: the function gave"));
  }
  CHECK(mentions(error_of([&] { ones.map(throwing, {{"samples", 3}}); }), "did you mean 'sample'"));
  CHECK(mentions(error_of([&] { Pipeline().map(throwing).to_yaml(); }), "no YAML"));
}

}  // namespace framepipe::test
