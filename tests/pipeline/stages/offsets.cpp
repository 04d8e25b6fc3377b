// Small signals on a large offset, as raw counts have.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// Scattered gaps, a long one, and a dead vector. The first vector has none.
Array counts_with_gaps(const Shape& shape, bool complex = false) {
  Array x = random_array(shape, complex);
  for (Index i = 0; i < count(shape); ++i) {
    const Index vector = i / shape.sample % shape.vector;
    const Index sample = i % shape.sample;
    const Value offset(30000.0 + 8 * static_cast<double>(vector), complex ? -20000 : 0);
    x.values[i] = std::complex<float>(x.values[i] + offset);
    const bool in_long_gap = vector == 3 && sample > shape.sample / 4 && sample < shape.sample / 2;
    if (vector > 0 && (sample % 32 == 30 - vector % 2 || in_long_gap || vector == 5)) x.values[i] = NAN;
  }
  return x;
}

/// In float64 the offset leaves room for the bridges.
void check_against_float64(const std::string& stage, const Array& x, const RunSetup& setup) {
  INFO(stage, " with memory ", setup.memory);
  CHECK_LT(relative_error(run_stages(stage, x, setup).array, run_stages(stage, x, {.precision = Scalar::f64}).array),
           4e-6);
}

BACKEND_TEST("an offset costs the bridges over gaps no precision") {
  const Array x = counts_with_gaps({2, 8, 1000});
  for (const char* stage :
       {"fk_filter velocities=[0.2,0.5,2,4]", "bandpass low=10 high=100", "differentiate", "strain gauge=0.002m",
        "psd size=64", "whiten low=0 high=100", "whiten low=1 high=100 smooth=9",
        R"(dispersion velocities={"start":1,"stop":2,"count":3} low=0 high=100)"}) {
    for (const Order& order : {all_roles, time_major}) check_against_float64(stage, x, {backend, Scalar::f32, order});
  }
}

BACKEND_TEST("lines across the vectors lose their offset in all of them") {
  Array x = random_array({2, 40, 20});
  for (Value& value : x.values) value = static_cast<float>(value.real() + 30000);
  for (Index frame = 0; frame < 2; ++frame) std::fill_n(&x(frame, 17, 5), 50, NAN);
  for (const char* stage : {"strain gauge=0.002m", "differentiate along=vector", "highpass cutoff=50 along=vector",
                            "whiten low=0 high=300 along=vector", "fk_filter velocities=[0.2,0.5,2,4]"}) {
    for (const Order& order : {all_roles, time_major}) check_against_float64(stage, x, {backend, Scalar::f32, order});
  }
}

BACKEND_TEST("an offset costs bridges no precision in lines that are cut") {
  for (const bool complex : {false, true}) {
    const Array x = counts_with_gaps({1, 4, 60000}, complex);
    // The second filter's margin does not fit, so it carries a state.
    for (const char* stage : {"bandpass low=10 high=100", "bandpass low=0.02 high=100"}) {
      check_against_float64(stage, x, {backend, Scalar::f32, complex ? time_major : all_roles, 400 << 10});
    }
  }
}

BACKEND_TEST("an offset costs a montage no precision") {
  // Each vector less the mean of the next few, or of all.
  for (const auto& [vectors, others] : {std::pair{40, 3}, {3, 3}, {24, 24}}) {
    std::vector<std::string> rows;
    for (int row = 0; row < vectors; ++row) {
      std::vector<double> weights(vectors);
      weights[row] = 1;
      for (int k = 1; k <= others; ++k) weights[(row + k) % vectors] -= 1.0 / others;
      rows.push_back(fmt::format("[{}]", fmt::join(weights, ",")));
    }
    const std::string stage = fmt::format("mix matrix=[{}]", fmt::join(rows, ","));
    for (const bool complex : {false, true}) {
      Array x = random_array({2, vectors, 75}, complex);
      for (Value& value : x.values) value = std::complex<float>(value + 30000.0);
      if (complex) x(1, 0, 7) = x(0, 2, 9) = NAN;
      Array want = x;
      for (Index i = 0; i < count(x.shape); ++i) {
        const Index line = i / 75;
        for (int k = 1; k <= others; ++k)
          want.values[i] -= x(line / vectors, (line + k) % vectors, i % 75) / double(others);
      }
      for (const Order& order : {all_roles, time_major}) {
        CHECK_LT(relative_error(run_stages(stage, x, {backend, Scalar::f32, order}).array, want), 4e-6);
      }
    }
  }
}

}  // namespace
}  // namespace framepipe::test
