#include <doctest/doctest.h>

#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

Line less_median(Line line) {
  const double median = quantile_of(line, 0.5);
  for (Value& x : line) x -= median;
  return line;
}

auto clipped(double percent) {
  return [percent](Array array) {
    const Index size = array.shape.vector * array.shape.sample;
    for (auto first = array.values.begin(); first != array.values.end(); first += size) {
      Line magnitudes(first, first + size);
      for (Value& x : magnitudes) x = std::abs(x.real());
      const double limit = quantile_of(magnitudes, percent / 100);
      std::for_each(first, first + size, [&](Value& x) { x = std::clamp(x.real(), -limit, limit); });
    }
    return array;
  };
}

const StageCases cases{
    {.arguments = "demean method=median", .on_line = less_median, .gaps = Gaps::seen_by_reference},
    {.arguments = "clip percentile=97.3", .on_array = clipped(97.3), .gaps = Gaps::seen_by_reference},
    {.arguments = "clip percentile=100", .on_array = clipped(100), .gaps = Gaps::seen_by_reference},
};

/// Each vector is awkward in its own way.
double awkward(double noise, Index vector, Index sample) {
  switch (vector % 9) {
    case 0: return std::round(2 * noise);
    case 1: return 1e4 + noise;
    case 2: return sample % 2 == 0 ? -1.0 : 3.0;
    case 3: return 7;
    case 4: return static_cast<double>(sample);
    case 5: return noise > 0.3 ? NAN : noise;
    case 6: return NAN;
    case 7: return sample % 5 == 0 ? NAN : std::round(300 * noise);
    default: return noise;
  }
}

BACKEND_TEST("median is exact at each length where the method changes, with ties, offsets and gaps") {
  for (const Index length : {2,   3,    4,    5,    16,   17,   32,   33,   64,    65,    128,  129,
                             300, 1025, 2048, 2049, 3000, 4096, 4097, 9000, 32768, 32769, 90000}) {
    const Array input = changed_noise({1, length < 2000 ? 37 : 9, length}, awkward);
    const Array want = on_vectors(input, less_median);
    CAPTURE(length);
    // Leaves out the ramp's large values, beside which the other vectors' errors would not show.
    const Array quiet =
        array_of(input.shape, [&](Index f, Index v, Index s) { return v % 9 == 4 ? 0 : input(f, v, s).real(); });
    CHECK(error_in_both_orders("demean method=median", quiet, on_vectors(quiet, less_median), backend) < 1e-7);
    CHECK(error_in_both_orders("demean method=median", input, want, backend, 0, Scalar::f64) < 1e-15);
  }
}

BACKEND_TEST("median and percentile of more values than fit in memory") {
  const Array input =
      changed_noise({1, 2, 300000}, [](double x, Index v, Index s) { return awkward(x, v == 0 ? 1 : 7, s); });
  for (const Index memory : {Index{0}, Index{1} << 20}) {
    CHECK(error_in_both_orders("demean method=median", input, on_vectors(input, less_median), backend, memory) < 1e-7);
    CHECK(error_in_both_orders("clip percentile=30", input, clipped(30)(input), backend, memory) < 1e-7);
  }
}

BACKEND_TEST("medians of long lines with ties, or almost no values") {
  const Array input =
      changed_noise({1, 9, 270000}, [](double x, Index v, Index s) { return v == 4 ? x : awkward(x, v, s); });
  CHECK(error_in_both_orders("demean method=median", input, on_vectors(input, less_median), backend) < 1e-7);
  const Array sparse = changed_noise({1, 1, 270000}, [](double x, Index, Index s) { return s % 50000 == 7 ? x : NAN; });
  CHECK(relative_error(run_stages("demean method=median", sparse, {backend}).array, on_vectors(sparse, less_median)) <
        1e-7);
  CHECK(relative_error(run_stages("clip percentile=100", input, {backend}).array, input) == 0);
}

BACKEND_TEST("infinite values are missing to a median") {
  for (const Index length : {7, 301}) {
    const Array input =
        array_of({1, 1, length}, [](Index, Index, Index s) { return s < 2 ? INFINITY : static_cast<double>(s); });
    const Array got = run_stages("demean method=median", input, {backend}).array;
    CHECK(got(0, 0, length / 2 + 1) == Value{0});
    CHECK(is_gap(got(0, 0, 0)));
  }
}

}  // namespace
}  // namespace framepipe::test
