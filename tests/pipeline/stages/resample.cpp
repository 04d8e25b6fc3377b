#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

using std::numbers::pi;

std::vector<double> kaiser_taps(Index rate, double sum) {
  std::vector<double> taps;
  for (Index j = -10 * rate; j <= 10 * rate; ++j) {
    const double x = static_cast<double>(j) / static_cast<double>(rate);
    taps.push_back((j == 0 ? 1 : std::sin(pi * x) / (pi * x)) * std::cyl_bessel_i(0, 5 * std::sqrt(1 - x * x / 100)));
  }
  const double scale = sum / std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap *= scale;
  return taps;
}

std::function<Line(const Line&)> resampled(Index up, Index down) {
  return [=](const Line& line) {
    static std::vector<double> taps;  // Kept from line to line, as the design is slow.
    static std::pair<Index, Index> designed;
    if (std::exchange(designed, {up, down}) != std::pair{up, down}) {
      taps = kaiser_taps(std::max(up, down), static_cast<double>(up));
    }
    Line result;
    for (Index k = 0; k * down < std::ssize(line) * up; ++k) {
      const Index newest = k * down + std::ssize(taps) / 2;
      Value sum = 0;
      for (Index j = newest % up; j < std::ssize(taps); j += up) {
        const Index point = std::clamp<Index>((newest - j) / up, 0, std::ssize(line) - 1);
        sum += taps[static_cast<std::size_t>(j)] * line[static_cast<std::size_t>(point)];
      }
      result.push_back(sum);
    }
    return result;
  };
}

std::function<Line(const Line&)> delayed(Index by) {
  return [=](const Line& line) {
    if (std::all_of(line.begin(), line.end(), is_gap)) return line;
    Line result(line.size());
    for (Index k = std::max<Index>(by, 0); k < std::ssize(line) + std::min<Index>(by, 0); ++k) {
      result[static_cast<std::size_t>(k)] = line[static_cast<std::size_t>(k - by)];
    }
    return result;
  };
}

const StageCases cases{
    {.arguments = "decimate factor=10",
     .on_line = resampled(1, 10),
     .data = Data::both,
     .gaps = Gaps::bridged_restored},
    {.arguments = "decimate factor=3", .on_line = resampled(1, 3), .gaps = Gaps::bridged_restored},
    {.arguments = "decimate factor=67", .on_line = resampled(1, 67), .gaps = Gaps::bridged_restored},
    {.arguments = "resample up=6 down=4", .on_line = resampled(3, 2), .gaps = Gaps::bridged_restored},
    {.arguments = "resample rate=441", .on_line = resampled(441, 1000), .gaps = Gaps::bridged_restored},
    {.arguments = "shift by=5", .on_line = delayed(5), .gaps = Gaps::seen_by_reference, .float32_tolerance = 0},
    {.arguments = "shift by=-0.07s",
     .on_line = delayed(-70),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .float32_tolerance = 0},
};

BACKEND_TEST("a constant 100 stays 100 through decimate, at the ends too") {
  Array input({1, 9, 40001});
  std::fill(input.values.begin(), input.values.end(), 100);
  for (const char* arguments : {"decimate factor=10", "decimate factor=1000", "decimate factor=30000"}) {
    for (const Order& order : {all_roles, time_major}) {
      double worst = 0;
      for (const Value value : run_stages(arguments, input, {backend, Scalar::f32, order}).array.values) {
        worst = std::max(worst, std::abs(value - 100.0));
      }
      CHECK_MESSAGE(worst < 5e-4, arguments);
    }
  }
}

BACKEND_TEST("resampling by extreme ratios") {
  for (const auto& [up, down, length] :
       {std::array<Index, 3>{1, 700, 150000}, {9973, 10000, 25000}, {500, 1, 70}, {3, 2000, 90000}}) {
    const Array input = random_array({1, 1, length});
    const Line line = resampled(up, down)(input.values);
    Array want({1, 1, std::ssize(line)});
    want.values = line;
    const std::string arguments = "resample up=" + std::to_string(up) + " down=" + std::to_string(down);
    CHECK_MESSAGE(relative_error(run_stages(arguments, input, {backend}).array, want) < 2e-5, arguments);
  }
}

BACKEND_TEST("each vector is shifted by its own fraction") {
  const std::array by{0.0, 0.25, -0.5, 3.7, -17.01, 12.0, 0.999, -3.0, 9.5};
  for (const Index length : {90, 1500}) {
    Array input({2, 9, length});
    const auto tone = [](double point) { return std::sin(0.8 * pi * point); };
    for (Index i = 0; i < count(input.shape); ++i) {
      input.values[static_cast<std::size_t>(i)] = tone(static_cast<double>(i % length));
    }
    for (const Order& order : {all_roles, time_major}) {
      const Array got =
          run_stages("shift by=[0,0.25,-0.5,3.7,-17.01,12,0.999,-3,9.5]", input, {backend, Scalar::f32, order}).array;
      double worst = 0;
      for (Index vector = 0; vector < 9; ++vector) {
        for (Index sample = 40; sample < length - 40; ++sample) {
          const double want = tone(static_cast<double>(sample) - by[static_cast<std::size_t>(vector)]);
          worst = std::max(worst, std::abs(got(1, vector, sample) - want));
        }
      }
      CHECK(worst < 1e-5);
    }
  }
}

TEST_CASE("resampling keeps the start and scales the step") {
  const Axis axis = run_stages("resample rate=750", random_array({1, 1, 101})).signal.axes.sample;
  CHECK(axis.size == 76);
  CHECK(axis.start == 0);
  CHECK(axis.step.value_or(0) == doctest::Approx(1.0 / 750));
}

TEST_CASE("impossible ratios and shifts are refused") {
  for (const char* arguments :
       {"resample", "resample rate=500 up=2", "resample up=10001 down=7", "resample rate=0.01", "decimate factor=0",
        "decimate factor=100001", "shift by=[1,2]", "shift by=[1,2,3] along=vector"}) {
    CHECK_THROWS_AS_MESSAGE(run_stages(arguments, random_array({1, 3, 50})), UsageError, arguments);
  }
}

}  // namespace
}  // namespace framepipe::test
