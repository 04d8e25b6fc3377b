#include <doctest/doctest.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// The samples are 1 ms apart, so at 1000 m/s a metre is a sample.
struct Setup {
  std::vector<double> elements;  ///< Empty for a pitch of 1.3 m.
  std::vector<double> angles{0};
  std::vector<double> delays{0};
  double f_number = 0;
  double carrier = 0;
  double top = 3.1;  ///< The pixels are x = -9.7 + 0.83 i for 21 i, and z = top + 1.57 j for 37 j.

  Value pixel(const Array& data, Index image, double x, double z) const {
    Value sum;
    const Index vectors = data.shape.vector;
    for (Index a = 0; a < std::ssize(angles); ++a) {
      for (Index v = 0; v < vectors; ++v) {
        const double e = elements.empty() ? 0.65 * static_cast<double>(2 * v - vectors + 1) : elements[v];
        const double t = (z * std::cos(angles[a]) + x * std::sin(angles[a]) + std::hypot(x - e, z)) / 1000 + delays[a];
        const double place = t / test_step;
        if (2 * f_number * std::abs(x - e) > z || place < 0 || place >= static_cast<double>(data.shape.sample - 1))
          continue;
        const Value* samples = &data(image * std::ssize(angles) + a, v, static_cast<Index>(place));
        const Value value = samples[0] + (samples[1] - samples[0]) * (place - std::floor(place));
        if (is_gap(value)) continue;
        sum += data.complex ? value * std::polar(1.0, 2 * std::numbers::pi * carrier * t) : value;
      }
    }
    return sum;
  }

  Array operator()(const Array& data) const {
    Array images({data.shape.frame / std::ssize(angles), 21, 37}, data.complex);
    for (int image = 0; image < images.shape.frame; ++image) {
      for (int i = 0; i < 21; ++i) {
        for (int j = 0; j < 37; ++j) images(image, i, j) = pixel(data, image, -9.7 + 0.83 * i, top + 1.57 * j);
      }
    }
    return images;
  }
};

const std::string across = R"(beamform sound_speed=1000 x={"start":-9.7,"stop":6.9,"count":21} )";
const std::string grid = across + R"(z={"start":3.1,"stop":59.62,"count":37} )";

const StageCases cases{
    {.arguments = grid + "pitch=1.3 f_number=1.234 carrier=730",
     .on_array = Setup{.f_number = 1.234, .carrier = 730},
     .data = Data::both,
     .gaps = Gaps::bridged,
     .shapes = {{1, 24, 130}, {5, 1, 90}, {18, 9, 70}, {1, 150, 200}},
     .float32_tolerance = 1e-4},
    {.arguments = grid + "elements=[4,-3,0.5,9,-8] f_number=0 carrier=250 angles=[-0.2,0.3] delays=[-0.02,0.004]",
     .on_array = Setup{{4, -3, 0.5, 9, -8}, {-0.2, 0.3}, {-0.02, 0.004}, 0, 250},
     .data = Data::both,
     .shapes = {{2, 5, 100}, {26, 5, 64}},
     .float32_tolerance = 1e-4},
};

BACKEND_TEST("beamform keeps its precision for late echoes") {
  const Array data = random_array({1, 6, 200200}, true);
  const std::string stage = across + R"(z={"start":100000.1,"stop":100056.62,"count":37} pitch=1.3 carrier=730)";
  const Setup setup{.f_number = 1.5, .carrier = 730, .top = 100000.1};
  CHECK(relative_error(run_stages(stage, data, {backend}).array, setup(data)) < 1e-4);
}

TEST_CASE("beamform gives axes in metres") {
  const Signal signal = run_stages(grid + "pitch=1 angles=[0,0.1]", random_array({4, 3, 50})).signal;
  CHECK(signal.axes.vector.start == -9.7);
  CHECK(signal.axes.sample.step.value_or(0) == doctest::Approx(1.57));
  CHECK(signal.axes.sample.unit == "m");
  CHECK(signal.axes.frame.step.value_or(0) == doctest::Approx(2 * test_step));
}

TEST_CASE("beamform refuses a geometry that does not fit the data") {
  const auto refused = [](const char* options, const char* words) {
    CHECK_THROWS_WITH_AS(run_stages(grid + options, random_array({4, 3, 50})), doctest::Contains(words), UsageError);
  };
  refused("f_number=1", "give pitch");
  refused("elements=[0,1]", "2 element positions for 3 vectors");
  refused("pitch=1 angles=[0,0.1,0.2]", "4 frames");
  refused("pitch=1 angles=[0,0.1] delays=[0,0,0]", "3 delays for 2 angles");
}

}  // namespace
}  // namespace framepipe::test
