#include <doctest/doctest.h>

#include <cmath>

#include "base/error.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

bool mentions(const Outcome& outcome, const char* text) { return outcome.plan.find(text) != std::string::npos; }

BACKEND_TEST("a frame that fits is one block, read once") {
  const Outcome got =
      run_stages("demean lowpass cutoff=50 demean along=vector", random_array({1, 40, 3000}), {backend});
  CHECK(mentions(got, "pass 1 of 1: input -> output, 1 sweep, 1 block"));
}

BACKEND_TEST("steps that need different cuts meet in a scratch file") {
  const Array input = random_array({1, 300, 2000});
  const char* stages = "envelope demean along=vector method=median envelope";
  const Outcome cut = run_stages(stages, input, {backend, Scalar::f32, time_major, 2 << 20});
  INFO(cut.plan);
  CHECK(mentions(cut, "scratch file"));
  CHECK_LE(relative_error(cut.array, run_stages(stages, input, {backend}).array), 2e-5);
}

BACKEND_TEST("a line longer than the memory is swept twice for its mean") {
  const Array input = random_array({1, 1, 400000});
  const Outcome cut = run_stages("demean integrate", input, {.backend = backend, .memory = 1 << 20});
  CHECK(mentions(cut, "2 sweeps"));
  CHECK_LE(relative_error(cut.array, run_stages("demean integrate", input, {backend}).array), 2e-5);
}

BACKEND_TEST("a sweep does not follow a split of several frames, whose blocks are uneven") {
  const Array input = random_array({3, 1, 200000});
  const char* stages = "split size=1000 demean along=frame";
  const Outcome cut = run_stages(stages, input, {.backend = backend, .memory = 1 << 20});
  CHECK(mentions(cut, "scratch file"));
  CHECK_LE(relative_error(cut.array, run_stages(stages, input, {backend}).array), 2e-5);
}

BACKEND_TEST("an FFT that cannot fit is refused with the remedy") {
  const RunSetup small{.backend = backend, .memory = 1 << 20};
  CHECK_THROWS_WITH_AS(run_stages("fft", Array({1, 1, 500000}), small), doctest::Contains("split"), UsageError);
}

BACKEND_TEST("filters warn once that they bridged missing values") {
  Array input = random_array({1, 4, 500});
  CHECK(run_stages("lowpass cutoff=50", input, {backend}).warnings.empty());
  input(0, 3, 17) = NAN;
  const Outcome got = run_stages("lowpass cutoff=50 envelope", input, {backend});
  REQUIRE_EQ(got.warnings.size(), 1);
  CHECK_NE(got.warnings[0].find("fill"), std::string::npos);
  CHECK(run_stages("fill lowpass cutoff=50", input, {backend}).warnings.empty());
}

}  // namespace
}  // namespace framepipe::test
