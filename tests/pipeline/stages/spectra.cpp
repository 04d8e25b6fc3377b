#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "tests/pipeline/stages/spectra_references.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// Small whole numbers, which read back exactly.
Line taps_of(int count, bool complex) {
  Line taps;
  for (int j = 0; j < count; ++j) taps.emplace_back((j * j + 3) % 7 - 2, complex ? j * j % 5 * j % 5 - 2 : 0);
  return taps;
}

std::string listed(const Line& taps, bool complex) {
  std::string text;
  for (const Value tap : taps) {
    text += complex ? fmt::format(",{}{:+}j", tap.real(), tap.imag()) : fmt::format(",{}", tap.real());
  }
  return "[" + text.substr(1) + "]";
}

enum class Form : std::uint8_t { same, causal, matched };

StageCase convolution(Form form, int count, bool complex) {
  const Line taps = taps_of(count, complex);
  const auto reference = [=](const Line& x) {
    Line y(x.size());
    for (Index k = 0; k < std::ssize(x); ++k) {
      for (Index j = 0; j < count; ++j) {
        const Index i = form == Form::matched ? k + j : k - j + (form == Form::same ? (count - 1) / 2 : 0);
        if (i >= 0 && i < std::ssize(x)) y[k] += x[i] * (form == Form::matched ? std::conj(taps[j]) : taps[j]);
      }
    }
    return y;
  };
  const char* stage = form == Form::matched ? "matched_filter template="
                      : form == Form::same  ? "fir taps="
                                            : "fir causal=true taps=";
  return {.arguments = stage + listed(taps, complex),
          .on_line = reference,
          .data = Data::both,
          .gaps = Gaps::bridged_restored,
          .longest = 6000};
}

constexpr Index longest = 540;  // The reference takes n * n steps at a prime length.
const std::vector<Shape> fan_shapes{{2, 45, 101}, {1, 64, 128}, {3, 17, 60}, {1, 2, 8}, {2, 6, 3}, {1, 250, 75}};

const StageCases cases{
    {.arguments = "fft", .on_line = fft(0, Data::real), .gaps = Gaps::bridged, .longest = longest},
    {.arguments = "fft size=600", .on_line = fft(600, Data::real), .gaps = Gaps::bridged, .longest = longest},
    {.arguments = "fft size=128", .on_line = fft(128, Data::complex), .data = Data::complex, .longest = longest},
    {.arguments = "fft shift=true", .on_line = fft(0, Data::complex, true), .data = Data::complex, .longest = longest},
    {.arguments = "analytic", .on_line = hilbert(0, false), .gaps = Gaps::bridged_restored, .longest = longest},
    {.arguments = "envelope", .on_line = hilbert(0, true), .gaps = Gaps::bridged_restored, .longest = longest},
    {.arguments = "envelope pad=99", .on_line = hilbert(99, true), .longest = longest},
    {.arguments = "psd size=64",
     .on_line = welch(64, -1, Data::real),
     .gaps = Gaps::seen_by_reference,
     .shortest = 2,
     .longest = 20000},
    {.arguments = "psd size=45 overlap=4", .on_line = welch(45, 4, Data::real), .shortest = 5, .longest = longest},
    {.arguments = "psd size=14 overlap=0",
     .on_line = welch(14, 0, Data::complex),
     .data = Data::complex,
     .gaps = Gaps::seen_by_reference,
     .shortest = 2,
     .longest = 20000},
    {.arguments = "psd",
     .on_line = welch(256, -1, Data::complex),
     .data = Data::complex,
     .shortest = 2,
     .longest = longest},
    {.arguments = "whiten low=20.01 high=600",
     .on_line = whitened,
     .gaps = Gaps::bridged_restored,
     .shortest = 2,
     .longest = longest},
    convolution(Form::same, 6, false),
    convolution(Form::same, 150, false),
    convolution(Form::causal, 131, false),
    convolution(Form::matched, 5, false),
    convolution(Form::matched, 37, true),
    {.arguments = "correlate reference=2 max_lag=40",
     .on_array = correlation(2, 40),
     .data = Data::both,
     .gaps = Gaps::bridged,
     .shapes = {{2, 19, 1001}, {1, 3, 41}, {3, 33, 200}, {1, 7, 9000}}},
    {.arguments = "correlate reference=0 max_lag=0", .on_array = correlation(0, 0), .shapes = {{5, 1, 1}, {2, 9, 300}}},
    {.arguments = "fk_filter velocities=[0.3,0.5,2,4]",
     .on_array = fan(false),
     .gaps = Gaps::bridged_restored,
     .shapes = fan_shapes},
    {.arguments = "fk_filter velocities=[0.3,0.5,2,4] reject=true", .on_array = fan(true), .shapes = fan_shapes},
};

Array each_vector(const Array& x, const std::function<Line(const Line&)>& reference) {
  Array y(x.shape);
  y.values.clear();
  for (auto line = x.values.begin(); line != x.values.end(); line += x.shape.sample) {
    const Line result = reference({line, line + x.shape.sample});
    y.values.insert(y.values.end(), result.begin(), result.end());
    y.shape.sample = std::ssize(result);
  }
  return y;
}

Array vector_of(const Array& x, Index vector) {
  Array y({1, 1, x.shape.sample}, x.complex);
  for (Index s = 0; s < x.shape.sample; ++s) y(0, 0, s) = x(0, vector, s);
  return y;
}

BACKEND_TEST("transforms are right at every mix of radices") {
  for (const Index size :
       {4, 6, 10, 15, 16, 32, 40, 64, 75, 128, 200, 256, 400, 640, 486, 1024, 2000, 4096, 5120, 16384}) {
    CAPTURE(size);
    const Array x = random_array({1, size > 1000 ? 6 : 17, size});
    const Array pairs = random_array(x.shape, true);
    const Array envelope = each_vector(x, hilbert(0, true));
    const Array spectrum = each_vector(pairs, fft(0, Data::complex));
    for (const Order& order : {all_roles, time_major}) {
      const RunSetup setup{.backend = backend, .order = order};
      CHECK(relative_error(run_stages("envelope", x, setup).array, envelope) < 2e-6);
      CHECK(relative_error(run_stages("fft", pairs, setup).array, spectrum) < 2e-6);
    }
  }
}

BACKEND_TEST("lines beyond one tile are right at every radix of a matrix") {
  // The last size is for a library, since it has no shape as a matrix.
  for (const Index size : {8 * 6561, 10 * 5625, 65536, 60000, 2 * 15625, 7 * 4096, 11 * 13 * 240, 4 * 19683}) {
    const Array x = random_array({1, size == 60000 ? 17 : 2, size});
    const std::vector<std::pair<const char*, Array>> wanted{{"analytic", each_vector(x, hilbert(0, false))},
                                                            {"fft", each_vector(x, fft(0, Data::real))},
                                                            {"whiten low=20.01 high=600", each_vector(x, whitened)}};
    for (const auto& [stage, want] : wanted) {
      const std::string trial = fmt::format("{} on {} samples", stage, size);
      INFO(trial);
      for (const Order& order : {all_roles, time_major}) {
        CHECK(relative_error(run_stages(stage, x, {.backend = backend, .order = order}).array, want) < 5e-6);
      }
    }
  }
}

BACKEND_TEST("long transforms absorb their neighbours and take any rule") {
  const std::string long_taps = listed(taps_of(20001, true), true);
  const std::string fan_speeds = "fk_filter velocities=[0.2,0.5,2,4]";
  const std::vector<std::pair<std::string, Shape>> chains{
      {"demean envelope", {2, 17, 40000}},
      {"demean analytic", {1, 3, 65536}},
      {"envelope", {1, 17, 20011}},
      {"envelope pad=999", {1, 3, 47001}},
      {"sign taper whiten low=20 high=400", {1, 17, 36000}},
      {"taper fft abs", {1, 17, 36000}},
      {"fft power", {3, 2, 36001}},
      {"analytic fft shift=true", {1, 17, 20000}},
      {"split size=33000 overlap=999 fft", {2, 3, 100000}},
      {"matched_filter template=" + long_taps, {1, 17, 150000}},
      {"analytic fir taps=" + long_taps, {1, 2, 150000}},
      {"analytic fir taps=" + listed(taps_of(128, true), true), {1, 17, 1850}},
      {"envelope", {1, 2, 13 * 14000}},
      {"select start=1 envelope", {1, 2, 42001}},
      {fan_speeds, {2, 17, 36000}},
      {fan_speeds, {1, 131, 2400}},
      {fan_speeds, {1, 2304, 64}},
      {fan_speeds, {2, 4096, 34}},
      {fan_speeds + " reject=true", {2, 20000, 34}}};
  for (const auto& [chain, shape] : chains) {
    Array x = random_array(shape);
    for (Value& value : x.values) value = static_cast<float>(value.real() + 0.5);
    const Array want = run_stages(chain, x, {.precision = Scalar::f64, .fusion = false}).array;
    for (const RunSetup& setup :
         {RunSetup{backend}, RunSetup{backend, Scalar::f32, time_major},
          RunSetup{backend, Scalar::f32, all_roles, 16 << 20}, RunSetup{backend, Scalar::f64}}) {
      const Outcome got = run_stages(chain, x, setup);
      INFO(got.plan);
      CHECK(relative_error(got.array, want) < (setup.precision == Scalar::f32 ? 5e-6 : 1e-12));
    }
  }
}

BACKEND_TEST("kernels for one size are right at each of theirs") {
  std::vector<std::pair<std::string, Shape>> chains;
  for (Index size = 64; size <= 16384; size *= 2) {
    chains.emplace_back("demean envelope", Shape{1, 5, size});
    chains.emplace_back(fmt::format("psd size={} overlap=7", size), Shape{1, 3, 3 * size});
    chains.emplace_back(fmt::format("split size={0} overlap={1} psd size={0}", size, size / 2), Shape{1, 3, 2 * size});
  }
  // Powers of two, then primes for each length of chirp.
  for (const Index vectors : {512, 1024, 2048, 4096, 8192, 257, 1021, 1531, 2089, 3067, 4093, 5119, 8191}) {
    chains.emplace_back("fk_filter velocities=[0.2,0.5,2,4]", Shape{2, vectors, 6});
  }
  for (const auto& [chain, shape] : chains) {
    Array x = random_array(shape);
    for (Value& value : x.values) value = static_cast<float>(value.real() + 100);
    const Array want = run_stages(chain, x, {.precision = Scalar::f64, .fusion = false}).array;
    for (const Order& order : {all_roles, time_major}) {
      const Outcome got = run_stages(chain, x, {.backend = backend, .order = order});
      INFO(got.plan);
      CHECK(relative_error(got.array, want) < 2e-6);
    }
  }
}

BACKEND_TEST("a matched filter leaves no ghost at the line's end") {
  Array x({1, 1, 8});
  x.values[0] = x.values[1] = 1;
  Array want(x.shape);
  want.values[0] = 2;
  want.values[1] = 1;
  CHECK(run_stages("matched_filter template=[1,1,1]", x, {backend}).array.values == want.values);
  CHECK(relative_error(run_stages("matched_filter template=[1+0j,1,1-1e-9j]", x, {backend}).array, want) < 1e-6);
}

BACKEND_TEST("a loud vector leaks into neither a dead nor a faint one") {
  for (const Index size : {512, 1001, 1024}) {
    Array x = random_array({1, 16, size});
    for (Index s = 0; s < size; ++s) {
      x(0, 4, s) *= 0x1p80;
      x(0, 5, s) = 0;
      x(0, 6, s) *= 0x1p-80;
    }
    for (const auto& [stage, reference] :
         {std::pair<const char*, std::function<Line(const Line&)>>{"envelope", hilbert(0, true)},
          {"whiten low=20.01 high=600", whitened}}) {
      const Array got = run_stages(stage, x, {backend}).array;
      CHECK(vector_of(got, 5).values == Line(size));
      for (const Index v : {4, 6})
        CHECK(relative_error(vector_of(got, v), each_vector(vector_of(x, v), reference)) < 2e-5);
    }
  }
}

BACKEND_TEST("psd keeps its precision beside a large offset") {
  Array x = random_array({1, 8, 4000});
  for (Value& value : x.values) value = static_cast<float>(value.real() + 1e5);
  CHECK(relative_error(run_stages("psd", x, {backend}).array, each_vector(x, welch(256, -1, Data::real))) < 2e-5);
}

BACKEND_TEST("psd and correlate take lines and frames larger than memory") {
  const RunSetup small{.backend = backend, .memory = 1 << 20};
  const Array line = random_array({1, 2, 150000});
  CHECK(relative_error(run_stages("psd size=16", line, small).array, each_vector(line, welch(16, -1, Data::real))) <
        2e-6);
  CHECK(relative_error(run_stages("correlate reference=1 max_lag=5", line, small).array, correlation(1, 5)(line)) <
        2e-6);
  const Array frames = random_array({9, 4, 20000});
  const char* stacked = "correlate reference=1 max_lag=5 stack along=frame";
  const Array apart = run_stages(stacked, frames, {.precision = Scalar::f64, .fusion = false}).array;
  CHECK(relative_error(run_stages(stacked, frames, small).array, apart) < 2e-6);
  const Array wide = random_array({1, 3000, 101});
  CHECK(relative_error(run_stages("correlate reference=7 max_lag=30", wide, small).array, correlation(7, 30)(wide)) <
        2e-6);
}

BACKEND_TEST("fk_filter keeps missing values in a frame larger than memory") {
  Array x = random_array({1, 256, 1024});
  const std::vector<std::size_t> gaps{x.place(0, 0, 0), x.place(0, 9, 47), x.place(0, 9, 48), x.place(0, 255, 1023)};
  for (const std::size_t gap : gaps) x.values[gap] = NAN;
  const Array want = around_gaps(x, fan(false));
  const Outcome got = run_stages("fk_filter velocities=[0.3,0.5,2,4]", x, {.backend = backend, .memory = 1 << 20});
  CHECK(relative_error(got.array, want) < 2e-5);
  CHECK(got.warnings.size() == 1);
}

BACKEND_TEST("transforms that absorb their neighbours give the same results and warnings") {
  const std::vector<std::pair<const char*, const char*>> chains{
      {"demean envelope", "demean+envelope"},
      {"demean analytic", "demean+analytic"},
      {"split size=250 overlap=51 sign taper whiten low=20 high=400", "split+sign+taper+whiten"},
      {"split size=77 taper fft size=75 abs", "split+taper+fft+abs"},
      {"split size=333 correlate reference=1 max_lag=21 stack along=frame", "correlate+stack"},
      {"split size=300 overlap=99 psd size=64", "split+psd"},
      {"split size=128 psd size=128 select start=3 stop=50", "split+psd"},
      {"select start=3 stop=963 taper fft power", "select+taper+fft+power"},
      {"select start=2 envelope", "select+envelope"},
      {"select start=1 along=vector fft along=vector abs", "select+fft+abs"},
      {"split size=200 fft select start=3 stop=50", "split+fft"},
      {"fft size=64 taper window=hann along=vector fft along=vector shift=true power", "fft+power"}};
  for (const auto& [chain, fused] : chains) {
    for (const Index frames : {1, 7}) {
      Array x = random_array({frames, frames == 1 ? 24 : 6, 1000});
      for (const bool gap : {false, true}) {
        x(0, 3, 210) = gap ? NAN : 0;
        const Outcome want = run_stages(chain, x, {.precision = Scalar::f64, .fusion = false});
        for (const RunSetup& setup :
             {RunSetup{backend}, RunSetup{backend, Scalar::f32, time_major, 1 << 20}, RunSetup{backend, Scalar::f64}}) {
          const Outcome got = run_stages(chain, x, setup);
          INFO(got.plan);
          CHECK(relative_error(got.array, want.array) < 1e-5);
          CHECK(got.warnings.empty() == !gap);
          CHECK((setup.memory > 0 || got.plan.find(fused) != std::string::npos));
        }
      }
    }
  }
}

BACKEND_TEST("demean and envelope keep their precision beside a large offset") {
  Array x = random_array({1, 8, 4096});
  for (Value& value : x.values) value = static_cast<float>(value.real() + 32768);
  const Array want = run_stages("demean envelope", x, {.precision = Scalar::f64, .fusion = false}).array;
  CHECK(relative_error(run_stages("demean envelope", x, {backend}).array, want) < 2e-6);
}

BACKEND_TEST("whiten and fk_filter keep their precision beside a large offset") {
  for (const Index samples : {3000, 375, 1001}) {
    Array x = random_array({2, 18, samples});
    for (Value& value : x.values) value = static_cast<float>(value.real() + 1e4);
    for (const char* stage : {"whiten low=10 high=100", "fk_filter velocities=[0.2,0.5,2,4]",
                              "fk_filter velocities=[0.2,0.5,2,4] reject=true"}) {
      const Array want = run_stages(stage, x, {.precision = Scalar::f64}).array;
      for (const Order& order : {all_roles, time_major}) {
        INFO(stage, " on ", samples, " samples");
        CHECK(relative_error(run_stages(stage, x, {backend, Scalar::f32, order}).array, want) < 5e-6);
      }
    }
  }
}

TEST_CASE("transforms keep their axes true") {
  const Array x = random_array({1, 2, 100}, true);
  const Axis shifted = run_stages("fft size=5 shift=true", x).signal.axes.sample;
  CHECK(shifted.start == doctest::Approx(-400));
  CHECK(shifted.step.value_or(0) == doctest::Approx(200));
  CHECK(run_stages("fft size=4", x).signal.axes.sample.coordinates == std::vector<double>{0, 250, -500, -250});
  CHECK(run_stages("psd size=10", x).signal.axes.sample.start == doctest::Approx(-500));
  CHECK(run_stages("correlate reference=0 max_lag=7", x).signal.axes.sample.start == doctest::Approx(-0.007));
}

TEST_CASE("impossible transforms are refused with their numbers") {
  const Array x = random_array({1, 3, 100});
  const auto refused = [&](const char* stage, const char* words) {
    CHECK_THROWS_WITH_AS(run_stages(stage, x), doctest::Contains(words), UsageError);
  };
  refused("fft shift=true", "negative frequencies");
  refused("psd size=10 overlap=10", "below the size of 10");
  refused("whiten low=600 high=700", "Nyquist frequency of 500");
  refused("whiten low=30 high=20", "above high");
  refused("correlate reference=3 max_lag=5", "from 0 to 2");
  refused("correlate reference=0 max_lag=100", "at most 99");
  refused("fk_filter velocities=[4,3,2,1]", "rising order");
  refused("select indices=[0,1,5] fft", "rate along sample");
  refused("select indices=[3,3,3] fft", "rate along sample");
  refused("fft analytic", "real data");
}

}  // namespace
}  // namespace framepipe::test
