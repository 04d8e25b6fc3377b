// An IIR filter that has absorbed its neighbours gives what the stages give apart, in float64.
#include <doctest/doctest.h>

#include <cmath>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// On a GPU, the plan must have the `fused` step.
void check(const std::string& arguments, const Array& input, const RunSetup& setup, const std::string& fused) {
  CAPTURE(arguments);
  CAPTURE(setup.memory);
  CAPTURE(input.shape.sample);
  const Outcome together = run_stages(arguments, input, setup);
  const Outcome apart = run_stages(arguments, input, {Backend::cpu, Scalar::f64, setup.order, 0, false});
  CAPTURE(together.plan);
  CHECK(relative_error(together.array, apart.array) < 2e-5);
  CHECK(together.warnings == apart.warnings);
  if (setup.backend == Backend::cuda) CHECK(together.plan.find(fused) != std::string::npos);
}

void check_both_orders(const std::string& arguments, const Array& input, RunSetup setup, const std::string& fused) {
  check(arguments, input, setup, fused);
  setup.order = time_major;
  check(arguments, input, setup, fused);
}

Array with_gaps(Array array) {
  array(0, 3, 7000) = array(1, 18, array.shape.sample - 1) = NAN;
  for (Index sample = 0; sample < array.shape.sample; ++sample) array(0, 9, sample) = NAN;
  return array;
}

/// Whole numbers on an offset and a steep ramp.
Array drifting_counts(const Shape& shape) {
  Array array = random_array(shape);
  for (std::size_t i = 0; i < array.values.size(); ++i) {
    const double along = static_cast<double>(static_cast<Index>(i) % shape.sample) / static_cast<double>(shape.sample);
    array.values[i] = std::round(20 * array.values[i].real() - 9000 + 30000 * along);
  }
  return array;
}

BACKEND_TEST("a filter and a decimation give together what they give apart") {
  const Array noise = random_array({2, 19, 20003});
  for (const char* arguments :
       {"bandpass low=1 high=40 decimate factor=10", "lowpass cutoff=30 order=3 zero_phase=false decimate factor=4",
        "bandpass low=2 high=60 order=7 decimate factor=7", "highpass cutoff=1 decimate factor=100"}) {
    check_both_orders(arguments, noise, {backend}, "pass+decimate");
  }
  check("bandpass low=1 high=40 decimate factor=10", with_gaps(noise), {backend, Scalar::f32, time_major},
        "pass+decimate");
  check("bandpass low=10 high=40 decimate factor=10", random_array({1, 1, 900001}),
        {backend, Scalar::f32, all_roles, 2 << 20}, "");
}

BACKEND_TEST("a filter and short taps give together what they give apart") {
  const Array noise = random_array({2, 19, 20003});
  std::string delays = "-300.5";
  for (int vector = 1; vector < 19; ++vector) delays += "," + std::to_string(vector * vector * 1.37 - 90);
  for (const std::string& taps : std::initializer_list<std::string>{
           "shift by=0.3", "shift by=-700", "shift by=900.25", "shift by=[" + delays + "]", "fir taps=[1,-2,0.5]"}) {
    check_both_orders("highpass cutoff=10 order=3 " + taps, noise, {backend}, "highpass+");
  }
  check_both_orders("lowpass cutoff=90 zero_phase=false shift by=0.3", random_array({1, 70, 641}), {backend},
                    "lowpass+shift");
  check_both_orders("bandpass low=20 high=200 order=6 shift by=2.5", with_gaps(noise), {backend}, "bandpass+shift");
  check("highpass cutoff=10 shift by=40.3", random_array({1, 1, 900001}), {backend, Scalar::f32, all_roles, 2 << 20},
        "");
}

BACKEND_TEST("levels and widening before a filter give together what they give apart") {
  for (const Index samples : {40, 1000, 20003}) {
    const Array counts = drifting_counts({2, 19, samples});
    for (const bool int16 : {false, true}) {
      const RunSetup setup{.backend = backend, .int16 = int16};
      check_both_orders("detrend taper bandpass low=1 high=40 decimate factor=10", counts, setup, "taper+bandpass");
      check_both_orders("detrend bandstop low=49.9 high=50.1", counts, setup, "detrend+bandstop");
      check_both_orders("demean taper window=hann lowpass cutoff=100 shift by=0.5", counts, setup, "taper+lowpass");
      check_both_orders("taper lowpass cutoff=100 zero_phase=false", counts, setup, "taper+lowpass");
    }
    check_both_orders("lowpass cutoff=100", counts, {.backend = backend, .int16 = true}, "convert+lowpass");
  }
  const Array noise = random_array({2, 19, 20003});
  check_both_orders("detrend taper lowpass cutoff=100", with_gaps(noise), {backend}, "taper+lowpass");
  check("detrend along=vector lowpass cutoff=100 along=vector", noise, {backend}, "detrend+lowpass");
  Array line = random_array({1, 1, 900001});
  line(0, 0, 450000) = NAN;
  check("taper lowpass cutoff=30 shift by=0.5", line, {backend, Scalar::f32, all_roles, 2 << 20}, "lowpass+shift");
  // Such a line must be cut, which a fused trend would forbid.
  check("detrend taper lowpass cutoff=30 decimate factor=10", random_array({1, 1, 900001}),
        {backend, Scalar::f32, all_roles, 2 << 20}, "lowpass+decimate");
  check("taper lowpass cutoff=30", random_array({1, 1, 900001}), {backend, Scalar::f32, all_roles, 2 << 20},
        "taper+lowpass");
}

}  // namespace
}  // namespace framepipe::test
