#include <doctest/doctest.h>

#include <fmt/format.h>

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

using Place = std::array<double, 3>;

/// Any probe and wave, by the definition. The pixels are those of `Setup`.
struct AnyProbe {
  std::vector<Place> elements;
  std::vector<Place> normals;
  std::vector<Place> sources;
  std::vector<double> directions;
  std::vector<std::vector<double>> firing;
  std::vector<std::size_t> transmitters;
  std::vector<std::size_t> receivers;
  std::vector<double> planes{0};
  double f_number = 0;
  bool hann = false;
  bool compound = true;

  static double way(const Place& a, const Place& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }
  std::size_t waves() const { return std::max({sources.size(), firing.size(), std::size_t{1}}); }

  double weight(const Place& p, std::size_t e) const {
    const Place normal = normals.empty() ? Place{0, 0, 1} : normals[e];
    double ahead = 0;
    for (std::size_t k = 0; k < 3; ++k) ahead += (p[k] - elements[e][k]) * normal[k] / way(normal, {});
    const double u = 2 * f_number * std::tan(std::acos(std::min(ahead / way(p, elements[e]), 1.0)));
    if (f_number > 0 && (ahead <= 0 || u > 1)) return 0;
    return hann ? std::pow(std::cos(std::numbers::pi * u / 2), 2) : 1;
  }

  /// For a transmit_f_number of 2 and a beam_width of 2.9.
  bool in_beam(const Place& p, std::size_t wave) const {
    const Place& s = sources[wave];
    const double along = (p[0] - s[0]) * std::sin(directions[wave]) + (p[2] - s[2]) * std::cos(directions[wave]);
    return std::sqrt(std::pow(way(p, s), 2) - along * along) <= std::max(std::abs(along) / 4, 1.45);
  }

  double outward(const Place& p, std::size_t wave, std::size_t vector) const {
    if (!transmitters.empty()) return way(p, elements[transmitters[vector]]);
    if (firing.empty()) {
      const Place& s = sources[wave];
      return s[2] <= 0 ? way(p, s) - way(s, {}) : way(s, {}) + std::copysign(way(p, s), p[2] - s[2]);
    }
    double first = INFINITY;
    for (std::size_t e = 0; e < elements.size(); ++e)
      first = std::fmin(first, 1000 * firing[wave][e] + way(p, elements[e]));
    return first;
  }

  Value pixel(const Array& data, Index frame, const Place& p) const {
    const std::size_t wave = static_cast<std::size_t>(frame) % waves();
    double beams = 1;
    if (!directions.empty()) {
      if (!in_beam(p, wave)) return 0;
      for (std::size_t other = 0; compound && other < waves(); ++other) beams += other != wave && in_beam(p, other);
    }
    Value sum;
    for (std::size_t v = 0; v < static_cast<std::size_t>(data.shape.vector); ++v) {
      const std::size_t e = receivers.empty() ? v : receivers[v];
      const double place = outward(p, wave, v) + way(p, elements[e]);
      if (place < 0 || place >= static_cast<double>(data.shape.sample - 1)) continue;
      const Value* samples = &data(frame, static_cast<Index>(v), static_cast<Index>(place));
      const Value value = (samples[0] + (samples[1] - samples[0]) * (place - std::floor(place))) * weight(p, e) *
                          (transmitters.empty() ? 1 : weight(p, transmitters[v]));
      if (!is_gap(value)) sum += data.complex ? value * std::polar(1.0, 2 * std::numbers::pi * 0.25 * place) : value;
    }
    return sum / beams;
  }

  Array operator()(const Array& data) const {
    const Index each = compound ? static_cast<Index>(waves()) : 1;
    Array images({data.shape.frame / each * std::ssize(planes), 21, 37}, data.complex);
    for (Index frame = 0; frame < data.shape.frame; ++frame) {
      Value* out = &images(frame / each * std::ssize(planes), 0, 0);
      for (const double y : planes) {
        for (int i = 0; i < 21; ++i) {
          for (int j = 0; j < 37; ++j) *out++ += pixel(data, frame, {-9.7 + 0.83 * i, y, 3.1 + 1.57 * j});
        }
      }
    }
    return images;
  }

  std::string arguments() const {
    std::string text = fmt::format("{}carrier=250 f_number={} apodization={} compound={} beam_width=2.9", grid,
                                   f_number, hann ? "hann" : "none", compound);
    const auto add_list = [&](const char* name, const auto& list) {
      if (!list.empty()) text += fmt::format(" {}=[{}]", name, fmt::join(list, ","));
    };
    const auto add_rows = [&](const char* name, const auto& table) {
      std::vector<std::string> rows(table.size());
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = fmt::format("[{}]", fmt::join(table[i], ","));
      add_list(name, rows);
    };
    add_rows("elements", elements);
    add_rows("normals", normals);
    add_rows("sources", sources);
    add_rows("firing_times", firing);
    add_list("directions", directions);
    add_list("transmitters", transmitters);
    add_list("receivers", receivers);
    return text +
           fmt::format(R"( y={{"start":{},"stop":{},"count":{}}})", planes.front(), planes.back(), planes.size());
  }
};

const std::vector<Place> arc{{-6, 0, -1.1}, {6, 0, -1.1}, {-3, 0, -0.3}, {0, 0, 0}, {3, 0, -0.3}};
const std::vector<Place> facing{{-3, 0, 8}, {3, 0, 8}, {-1, 0, 6}, {0, 0, 1}, {1, 0, 6}};
const std::vector<Place> square{{-2, -2, 0}, {2, -2, 0}, {-2, 2, 0}, {2, 2, 0}, {0, 0, 0}};
const std::vector<Place> behind{{0, 0, -9}, {2, 1, -5}, {-3, 0, 0}, {1, 0, -2}, {4, 0, -7}};

/// Each element hears those that are up to `band` places away, in a straight row.
AnyProbe pairs_of(std::size_t elements, std::size_t band, AnyProbe probe) {
  for (std::size_t a = 0; a < elements; ++a) {
    probe.elements.push_back({8 - 1.375 * static_cast<double>(a), 0, 0});
    for (std::size_t b = a - std::min(a, band); b < std::min(a + band + 1, elements); ++b) {
      probe.transmitters.push_back(a);
      probe.receivers.push_back(b);
    }
  }
  return probe;
}

StageCase row(const AnyProbe& probe, std::vector<Shape> shapes, Data data) {
  return {.arguments = probe.arguments(),
          .on_array = probe,
          .data = data,
          .shapes = std::move(shapes),
          .float32_tolerance = 1e-4};
}

const StageCases any_probe{
    row({arc, facing, {{0, 0, 20}, {2, 0, 25}}, {0, 0.1}, {}, {}, {}, {-0.5, 0.5}, 0.9, true}, {{6, 5, 110}},
        Data::complex),
    row({.elements = square, .sources = behind, .planes = {1}, .f_number = 1.1}, {{5, 5, 110}}, Data::both),
    row({.elements = arc,
         .firing = {{0, 2e-3, NAN, 1e-3, 0}, {NAN, NAN, -4e-3, NAN, NAN}},
         .planes = {0, 1, 2},
         .compound = false},
        {{6, 5, 90}}, Data::real),
    row(pairs_of(8, 8, {.f_number = 0.7, .hann = true}), {{1, 64, 100}}, Data::complex),
    row(pairs_of(12, 1, {.f_number = 0.8}), {{1, 34, 100}, {3, 34, 100}}, Data::complex),
};

BACKEND_TEST("beamform sums an image in pieces if its echoes do not fit in memory") {
  const AnyProbe pairs = pairs_of(40, 40, {.planes = {0, 1}});
  const Array data = random_array({1, 1600, 150}, true);
  const Array whole = run_stages(pairs.arguments(), data, {backend}).array;
  const Outcome cut = run_stages(pairs.arguments(), data, {.backend = backend, .memory = 2 << 20});
  CHECK(cut.plan.find("stack") != std::string::npos);
  CHECK(relative_error(cut.array, whole) < 1e-5);
}

BACKEND_TEST("beamform takes the same elements in both precisions where they lie on the aperture's edge") {
  const std::string stage = R"(beamform sound_speed=1000 x={"start":-3,"stop":3,"count":61} f_number=1 )"
                            R"(z={"start":1,"stop":9,"count":81} elements=[[-0.3,0],[0,0.1],[0.3,0]])";
  const Array data = random_array({1, 3, 30});
  CHECK(relative_error(run_stages(stage, data, {backend}).array,
                       run_stages(stage, data, {backend, Scalar::f64}).array) < 1e-5);
}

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
  const std::string volume = grid + R"(pitch=1 y={"start":-1,"stop":1,"count":3})";
  CHECK(run_stages(volume, random_array({1, 3, 50})).signal.axes.frame == Axis{3, -1, 1, "m"});
  CHECK(run_stages(volume, random_array({2, 3, 50})).signal.axes.frame.coordinate(3) == -1);
  CHECK(run_stages(grid + "pitch=1 y=0.5", random_array({2, 3, 50})).signal.axes.frame.step == test_step);
}

TEST_CASE("beamform refuses a geometry that does not fit the data") {
  const auto refused = [](const char* options, const char* words) {
    CHECK_THROWS_WITH_AS(run_stages(grid + options, random_array({4, 3, 50})), doctest::Contains(words), UsageError);
  };
  refused("f_number=1", "give pitch");
  refused("elements=[0,1]", "2 element positions for 3 vectors");
  refused("pitch=1 angles=[0,0.1,0.2]", "4 frames");
  refused("pitch=1 angles=[0,0.1] delays=[0,0,0]", "3 delays for 2 angles");
  refused("elements=[[0,0],[1,0]]", "2 element positions for 3 vectors");
  refused("pitch=1 normals=[[0,1],[0,1]]", "2 normals for 3 elements");
  refused("pitch=1 normals=[0,0]", "length 0");
  refused("pitch=1 angles=0 sources=[0,-1]", "angles and sources exclude each other");
  refused("pitch=1 sources=[[0,1],[0,2],[0,3]]", "4 frames do not divide into images of 3 transmits");
  refused("pitch=1 sources=[[0,1],[0,2]] directions=[0,0,0]", "3 directions for 2 transmits");
  refused("pitch=1 firing_times=[0,0]", "2 times for 3 elements");
  refused("pitch=1 firing_times=[.nan,.nan,.nan]", "no element fires");
  refused("pitch=1 delays=.nan", "finite");
  refused("pitch=1 transmitters=[0,1,2]", "3 transmitters and 0 receivers for 3 vectors");
  refused("elements=[0,1] transmitters=[0,1,2] receivers=[0,0,0]", "element 2, but there are 2");
  refused("pitch=1 transmitters=[0,1,2] receivers=[0,0,0] delays=1", "samples span");
  refused("pitch=1 y=100", "aperture");
}

}  // namespace
}  // namespace framepipe::test
