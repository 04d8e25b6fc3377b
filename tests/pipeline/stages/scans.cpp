#include <doctest/doctest.h>

#include <numbers>

#include "base/error.hpp"
#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

Line gradient(const Line& x) {
  Line y(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t before = i == 0 ? 0 : i - 1;
    const std::size_t after = std::min(i + 1, x.size() - 1);
    y[i] = (x[after] - x[before]) / (static_cast<double>(after - before) * test_step);
  }
  return y;
}

Line integral(const Line& x) {
  Line y(x.size());
  for (std::size_t i = 1; i < x.size(); ++i) y[i] = y[i - 1] + (x[i - 1] + x[i]) * (test_step / 2);
  return y;
}

auto unwrapped(double period) {
  return [period](const Line& x) {
    Line y = x;
    std::optional<std::size_t> last;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (is_gap(x[i])) continue;
      if (last) {
        double jump = (x[i] - x[*last]).real();
        while (std::abs(jump) > period / 2) jump -= std::copysign(period, jump);
        y[i] = y[*last] + jump;
      }
      last = i;
    }
    return y;
  };
}

Line mean_frequency(const Line& x) {
  std::optional<Value> sum;
  for (std::size_t i = 1; i < x.size(); ++i) {
    if (!is_gap(x[i]) && !is_gap(x[i - 1])) sum = sum.value_or(0) + x[i] * std::conj(x[i - 1]);
  }
  return {sum ? std::arg(*sum) / (2 * std::numbers::pi * test_step) : NAN};
}

Line interpolated(const Line& x) {
  Line y = bridged(x);
  std::replace_if(y.begin(), y.end(), is_gap, Value{2.5});
  return y;
}

const StageCases cases{
    {.arguments = "differentiate",
     .on_line = gradient,
     .data = Data::both,
     .gaps = Gaps::bridged_restored,
     .shortest = 2},
    {.arguments = "integrate", .on_line = integral, .data = Data::both, .gaps = Gaps::bridged_restored},
    {.arguments = "unwrap period=1.7", .on_line = unwrapped(1.7), .gaps = Gaps::seen_by_reference},
    {.arguments = "mean_frequency",
     .on_line = mean_frequency,
     .data = Data::complex,
     .gaps = Gaps::seen_by_reference,
     .shortest = 2},
    {.arguments = "fill method=linear value=2.5",
     .on_line = interpolated,
     .data = Data::both,
     .gaps = Gaps::seen_by_reference},
};

BACKEND_TEST("integrate and unwrap do not drift on a long line") {
  const Array level = array_of({1, 1, 1500001}, [](Index, Index, Index) { return 0.1; });
  const Array phase = array_of(level.shape, [](Index, Index, Index s) {
    return std::remainder(2.9 * static_cast<double>(s), 2 * std::numbers::pi);
  });
  for (const Index memory : {Index{0}, Index{4} << 20}) {
    const RunSetup setup{.backend = backend, .memory = memory};
    const Array sums = run_stages("integrate", level, setup).array;
    CHECK(relative_error(sums, on_vectors(level, integral)) < 3e-7);
    CHECK(run_stages("integrate", level, setup).array.values == sums.values);
    CHECK(relative_error(run_stages("unwrap", phase, setup).array, on_vectors(phase, unwrapped(2 * std::numbers::pi))) <
          2e-7);
  }
}

BACKEND_TEST("unwrap keeps a jump of exactly half a period, and removes one just above") {
  const std::vector<double> degrees{0, 180, 0, -180, 360, 360};
  const Array ties = array_of({1, 1, 6}, [&](Index, Index, Index s) { return degrees[s]; });
  CHECK(run_stages("unwrap period=360", ties, {backend}).array.values == Line{0, 180, 0, -180, 0, 0});
  const Array rounded_up = array_of({1, 1, 2}, [](Index, Index, Index s) { return s == 0 ? 0 : std::numbers::pi; });
  CHECK(run_stages("unwrap", rounded_up, {backend}).array(0, 0, 1).real() == doctest::Approx(-std::numbers::pi));
}

BACKEND_TEST("linear fill bridges gaps longer than a block") {
  const Array input = changed_noise(
      {1, 2, 400000}, [](double x, Index v, Index s) { return v == 0 && (s == 90000 || s == 310000) ? x : NAN; });
  const Array want = on_vectors(input, interpolated);
  for (const Index memory : {Index{0}, Index{1} << 20}) {
    CHECK(error_in_both_orders("fill method=linear value=2.5", input, want, backend, memory) < 1e-6);
  }
}

TEST_CASE("scans keep the axis true, and refuse what has no meaning") {
  const Signal reduced = run_stages("mean_frequency", random_array({1, 2, 11}, true)).signal;
  CHECK(reduced.axes.sample.start == doctest::Approx(5 * test_step));
  CHECK_THROWS_AS(run_stages("differentiate", random_array({1, 5, 1})), UsageError);
  CHECK_THROWS_AS(run_stages("unwrap", random_array({1, 1, 9}, true)), UsageError);
}

}  // namespace
}  // namespace framepipe::test
