#include <doctest/doctest.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

struct Map {
  Index group;
  Index across = 1;
  Index down = 1;
  bool velocity = true;
  double threshold = -1000;

  struct Moments {
    Value lag;
    double power = 0;
    double weight = 0;
  };

  Moments of_pixel(const Array& x, Index g, Index v, Index s) const {
    Moments sums;
    double pairs = 0;
    double values = 0;
    for (Index f = g * group; f < (g + 1) * group; ++f) {
      if (is_gap(x(f, v, s))) continue;
      sums.power += std::norm(x(f, v, s));
      ++values;
      if (f == g * group || is_gap(x(f - 1, v, s))) continue;
      sums.lag += x(f, v, s) * std::conj(x(f - 1, v, s));
      ++pairs;
    }
    if ((velocity ? pairs : values) == 0) return {};
    return {sums.lag / std::max(pairs, 1.0), sums.power / values, 1};
  }

  Moments smoothed(const Array& x, Index g, Index v, Index s) const {
    const auto hamming = [](Index i, Index n) {
      return n == 1 ? 1 : 0.54 - 0.46 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / (n - 1.));
    };
    const auto mirrored = [](Index i, Index n) {
      i = (i + 16 * n) % (2 * n);
      return i < n ? i : 2 * n - 1 - i;
    };
    Moments sum;
    for (Index i = 0; i < across * down; ++i) {
      const Moments near = of_pixel(x, g, mirrored(v - across / 2 + i / down, x.shape.vector),
                                    mirrored(s - down / 2 + i % down, x.shape.sample));
      const double weight = hamming(i / down, across) * hamming(i % down, down);
      sum = {sum.lag + weight * near.lag, sum.power + weight * near.power, sum.weight + weight * near.weight};
    }
    return {sum.lag, of_pixel(x, g, v, s).weight == 0 ? NAN : sum.power / sum.weight};
  }

  Array operator()(const Array& x) const {
    Array maps({x.shape.frame / group, x.shape.vector, x.shape.sample});
    for (Index g = 0; g < maps.shape.frame; ++g) {
      std::vector<Moments> pixels;
      double peak = 0;
      for (Index i = 0; i < x.shape.vector * x.shape.sample; ++i) {
        peak = std::max(peak, pixels.emplace_back(smoothed(x, g, i / x.shape.sample, i % x.shape.sample)).power);
      }
      Value* out = &maps(g, 0, 0);
      for (const Moments& pixel : pixels) {
        const double speed = 1500 * std::arg(pixel.lag) / (4 * std::numbers::pi * 2e6 * test_step);
        *out++ = !(10 * std::log10(pixel.power / peak) >= threshold) ? NAN : velocity ? speed : pixel.power;
      }
    }
    return maps;
  }
};

StageCase row(const std::string& options, const Map& map) {
  return {.arguments = "doppler carrier=2e6 sound_speed=1500 " + options,
          .on_array = map,
          .data = Data::complex,
          .gaps = Gaps::seen_by_reference,
          .shapes = {{6, 1, 2}, {12, 7, 75}, {18, 37, 5}}};
}

const StageCases cases{
    row("group=6", {6}),
    row("group=3 window=[4,5] threshold=-3", {3, 4, 5, true, -3}),
    row("group=2 window=[1,6] output=power", {2, 1, 6, false}),
};

BACKEND_TEST("doppler finds the speed of echoes whose squares float32 cannot hold") {
  for (const double size : {1e-30, 1e30}) {
    Array x = random_array({4, 3, 40}, true);
    for (Value& value : x.values) value *= size;
    const Array got = run_stages("doppler carrier=2e6 sound_speed=1500 window=3 threshold=-3", x, {backend}).array;
    CHECK(relative_error(got, Map{4, 3, 3, true, -3}(x)) < 2e-5);
  }
}

BACKEND_TEST("later stages skip what doppler has masked") {
  const Array x = random_array({4, 1, 40}, true);
  double sum = 0;
  double kept = 0;
  for (const Value& value : Map{4, 1, 1, false, -3}(x).values) {
    sum += is_gap(value) ? 0 : value.real();
    kept += is_gap(value) ? 0 : 1;
  }
  CHECK(kept < 40);
  const Array mean = run_stages("doppler output=power threshold=-3 stack", x, {backend}).array;
  CHECK(mean.values.at(0).real() == doctest::Approx(sum / kept));
}

TEST_CASE("doppler refuses what gives no speed") {
  const auto refused = [](const char* stage, bool complex, const char* words) {
    CHECK_THROWS_WITH_AS(run_stages(stage, random_array({4, 3, 5}, complex)), doctest::Contains(words), UsageError);
  };
  refused("doppler carrier=2e6", false, "IQ");
  refused("doppler", true, "set carrier");
  refused("doppler carrier=77e9", true, "set sound_speed");
  refused("doppler carrier=2e6 group=1", true, "2 frames");
  refused("doppler carrier=2e6 group=3", true, "4");
}

}  // namespace
}  // namespace framepipe::test
