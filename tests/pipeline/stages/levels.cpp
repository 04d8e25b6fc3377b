#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

constexpr double pi = std::numbers::pi;

bool present(const Value& x) { return !std::isnan(x.real()); }

/// The mean of `f(x, i)` over the values that are present.
template <class F>
Value mean_of(const Line& line, const F& f) {
  Value sum;
  double values = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (!present(line[i])) continue;
    sum += f(line[i], static_cast<double>(i));
    ++values;
  }
  return values > 0 ? sum / values : Value(NAN);
}

Value mean(const Line& line) {
  return mean_of(line, [](Value x, double) { return x; });
}

/// `f(x, i)` for the values that are present.
template <class F>
Line changed(Line line, const F& f) {
  for (std::size_t i = 0; i < line.size(); ++i)
    line[i] = present(line[i]) ? Value(f(line[i], static_cast<double>(i))) : line[i];
  return line;
}

Line demeaned(const Line& line) {
  return changed(line, [m = mean(line)](Value x, double) { return x - m; });
}

Line detrended(const Line& line) {
  const Line x = demeaned(line);
  const double centre = mean_of(x, [](Value, double i) { return i; }).real();
  const double spread = mean_of(x, [&](Value, double i) { return (i - centre) * (i - centre); }).real();
  const Value slope = spread > 0 ? mean_of(x, [&](Value v, double i) { return v * (i - centre); }) / spread : 0;
  return changed(x, [&](Value v, double i) { return v - slope * (i - centre); });
}

Line divided(const Line& line, double size) {
  return changed(line, [size](Value x, double) { return size > 0 ? x / size : 0; });
}

Line by_rms(const Line& line) {
  return divided(line, std::sqrt(mean_of(line, [](Value x, double) { return std::norm(x); }).real()));
}

double peak_of(const Line& line) {
  double peak = 0;
  for (const Value& x : line) peak = present(x) ? std::max(peak, std::abs(x)) : peak;
  return peak;
}

auto weighted(double (*weight)(double u), double single) {
  return [=](const Line& line) {
    const auto last = static_cast<double>(line.size() - 1);
    return changed(line, [&](Value x, double i) { return x * (last > 0 ? weight(i / last) : single); });
  };
}

double tukey(double u) { return std::min(u, 1 - u) < 0.2 ? std::pow(std::sin(pi * std::min(u, 1 - u) / 0.4), 2) : 1; }

auto each_value(Value (*f)(Value)) {
  return [f](Array array) {
    array.values = changed(array.values, [f](Value x, double) { return f(x); });
    return array;
  };
}

auto stacked(std::size_t size) {
  return [size](const Line& line) {
    Line means;
    for (std::size_t i = 0; i < line.size(); i += size) {
      means.push_back(mean({line.begin() + Index(i), line.begin() + Index(std::min(i + size, line.size()))}));
    }
    return means;
  };
}

auto sliced(Index first, Index step) {
  return [=](const Line& line) {
    Line picked;
    const auto size = static_cast<Index>(line.size());
    for (Index i = first < 0 ? size + first : first; i >= 0 && i < size; i += step)
      picked.push_back(line[std::size_t(i)]);
    return picked;
  };
}

Array below_peak(Array array) {
  const Index frame_size = array.shape.vector * array.shape.sample;
  for (auto first = array.values.begin(); first != array.values.end(); first += frame_size) {
    const Line frame(first, first + frame_size);
    const Line levels = changed(divided(frame, peak_of(frame)),
                                [](Value x, double) { return std::max(20 * std::log10(std::abs(x)), -40.0); });
    std::copy(levels.begin(), levels.end(), first);
  }
  return array;
}

auto pieces_of(Index size, Index hop) {
  return [=](const Array& in) {
    const Index pieces = (in.shape.sample - size) / hop + 1;
    Array out({in.shape.frame * pieces, in.shape.vector, size});
    for (Index f = 0; f < out.shape.frame; ++f) {
      for (Index v = 0; v < out.shape.vector; ++v) {
        for (Index s = 0; s < size; ++s) out(f, v, s) = in(f / pieces, v, f % pieces * hop + s);
      }
    }
    return out;
  };
}

auto frames_from(const std::vector<Index>& starts, Index size) {
  return [=](const Array& in) {
    const Index events = std::ssize(starts);
    Array out({in.shape.frame * events, in.shape.vector, size});
    for (Index f = 0; f < out.shape.frame; ++f) {
      for (Index v = 0; v < out.shape.vector; ++v) {
        for (Index s = 0, at = starts[static_cast<std::size_t>(f % events)]; s < size; ++s, ++at) {
          out(f, v, s) = at >= 0 && at < in.shape.sample ? in(f / events, v, at) : NAN;
        }
      }
    }
    return out;
  };
}

StageCase on_lines(std::string arguments, std::function<Line(const Line&)> reference, Index shortest = 1) {
  return {std::move(arguments), std::move(reference), {}, Data::both, Gaps::seen_by_reference, shortest};
}

StageCase on_arrays(std::string arguments, std::function<Array(const Array&)> reference, Data data = Data::both,
                    Index shortest = 1) {
  return {std::move(arguments), {}, std::move(reference), data, Gaps::seen_by_reference, shortest};
}

const StageCases level_cases{
    on_lines("demean", demeaned),
    on_lines("detrend", detrended),
    on_lines("normalize", [](const Line& line) { return divided(line, peak_of(line)); }),
    on_lines("normalize method=rms", by_rms),
    on_lines("normalize method=zscore", [](const Line& line) { return by_rms(demeaned(line)); }),
    on_lines("gain factor=-2.5",
             [](const Line& line) { return changed(line, [](Value x, double) { return x * -2.5; }); }),
    on_lines("gain factor=3 offset=7",
             [](const Line& line) { return changed(line, [](Value x, double) { return x * 3.0 + 7.0; }); }),
    on_lines("time_gain power=1.5 db=20", weighted([](double u) { return std::pow(u, 1.5) * std::pow(10, u); }, 0)),
    on_lines("taper fraction=0.2", weighted(tukey, 1)),
    on_lines("taper window=hann", weighted([](double u) { return std::pow(std::sin(pi * u), 2); }, 1)),
    on_lines("taper window=hamming", weighted([](double u) { return 0.54 - 0.46 * std::cos(2 * pi * u); }, 1)),
    on_lines("taper window=blackman",
             weighted([](double u) { return 0.42 - 0.5 * std::cos(2 * pi * u) + 0.08 * std::cos(4 * pi * u); }, 1)),
    on_lines("demodulate frequency=1337.1",
             [](const Line& line) {
               return changed(line,
                              [](Value x, double i) { return x * std::polar(1.0, -2 * pi * 1337.1 * test_step * i); });
             }),
    on_lines("select start=2", sliced(2, 1), 3),
    on_lines("select start=1 step=3", sliced(1, 3), 2),
    on_lines("select start=-2 step=-2", sliced(-2, -2), 2),
    on_lines(
        "select indices=[-1,0,2,2]",
        [](const Line& x) {
          return Line{x.back(), x[0], x[2], x[2]};
        },
        3),
    on_lines("stack", stacked(1 << 30)),
    on_lines("stack size=3", stacked(3)),
    on_lines("stack size=200", stacked(200)),
    on_lines("stack size=4500", stacked(4500)),
    on_lines("stats", [](const Line& line) { return line; }),
    on_arrays("abs", each_value([](Value x) -> Value { return std::abs(x); })),
    on_arrays("power", each_value([](Value x) -> Value { return std::norm(x); })),
    on_arrays("sign", each_value([](Value x) { return x == 0.0 ? x : x / std::abs(x); })),
    on_arrays("real", each_value([](Value x) -> Value { return x.real(); })),
    on_arrays("imag", each_value([](Value x) -> Value { return x.imag(); })),
    on_arrays("phase", each_value([](Value x) -> Value { return std::arg(x); })),
    on_arrays("clip min=-0.5 max=1", each_value([](Value x) -> Value { return std::clamp(x.real(), -0.5, 1.0); }),
              Data::real),
    on_arrays("db reference=2 power=true range=9",
              each_value([](Value x) -> Value { return std::max(10 * std::log10(std::abs(x) / 2), -9.0); })),
    on_arrays("db range=40", below_peak),
    on_arrays("fill value=4",
              [](Array array) {
                std::replace_if(
                    array.values.begin(), array.values.end(), [](const Value& x) { return !present(x); }, 4);
                return array;
              }),
    on_arrays("split size=3", pieces_of(3, 3), Data::both, 3),
    on_arrays("split size=50 overlap=20", pieces_of(50, 30), Data::both, 50),
    on_arrays("split at=[0.03,0.011,0.012,0.001,0.049] before=4 size=40", frames_from({26, 7, 8, -3, 45}, 40),
              Data::both, 50),
};

Array with_lines(Array array, const std::function<Line(const Line&)>& f) {
  for (auto first = array.values.begin(); first != array.values.end(); first += array.shape.sample) {
    const Line line = f({first, first + array.shape.sample});
    std::copy(line.begin(), line.end(), first);
  }
  return array;
}

BACKEND_TEST("fused level stages equal the stages one by one") {
  const auto reference = [](const Line& line) {
    const Line tapered = weighted(tukey, 1)(changed(detrended(line), [](Value x, double) { return 2.0 * x + 1.0; }));
    return changed(by_rms(demeaned(tapered)), [](Value x, double) { return std::min(std::abs(x), 1.5); });
  };
  // The lengths take the forms for a part of a warp, a block, teams of 5 and 13 blocks, and two passes.
  for (const Index length : {7, 100, 5000, 40000, 100000, 300001}) {
    const Array input = random_array({1, length > 10000 ? 2 : 45, length});
    const Array want = with_lines(input, reference);
    for (const RunSetup setup :
         {RunSetup{backend}, RunSetup{.backend = backend, .order = time_major},
          RunSetup{.backend = backend, .memory = 1 << 20}, RunSetup{.backend = backend, .fusion = false}}) {
      const Outcome got = run_stages(
          "detrend gain factor=2 offset=1 taper fraction=0.2 normalize method=zscore abs clip max=1.5", input, setup);
      INFO(got.plan);
      CHECK_LE(relative_error(got.array, want), 2e-5);
    }
  }
}

BACKEND_TEST("more long lines than the GPU holds at once") {
  const Array input = random_array({1, 330, 15000});
  const Array want = with_lines(input, [](const Line& line) { return by_rms(demeaned(detrended(line))); });
  for (const Scalar precision : {Scalar::f32, Scalar::f64}) {
    CHECK_LE(relative_error(run_stages("detrend normalize method=zscore", input, {backend, precision}).array, want),
             2e-6);
  }
}

BACKEND_TEST("a small signal survives a large offset and a steep ramp") {
  Array input = random_array({1, 3, 20000});
  for (std::size_t i = 0; i < input.values.size(); ++i)
    input.values[i] = static_cast<float>(input.values[i].real() + 30000.3);
  for (const Order order : {all_roles, time_major}) {
    CHECK_LE(
        relative_error(run_stages("demean", input, {backend, Scalar::f32, order}).array, with_lines(input, demeaned)),
        1e-6);
  }
  for (std::size_t i = 0; i < input.values.size(); ++i)
    input.values[i] = static_cast<float>(input.values[i].real() + 1.7 * double(i));
  CHECK_LE(relative_error(run_stages("detrend", input, {backend}).array, with_lines(input, detrended)), 1e-6);
}

BACKEND_TEST("a small complex signal survives a large offset") {
  for (const Index vectors : {2, 3, 9}) {
    Array input = random_array({1, vectors, 13}, true);
    for (Value& x : input.values) x = std::complex<float>(x + Value(30000, -20000));
    for (const Order order : {all_roles, time_major}) {
      const Array got = run_stages("demean", input, {backend, Scalar::f32, order}).array;
      CHECK_LE(relative_error(got, with_lines(input, demeaned)), 1e-6);
    }
  }
}

BACKEND_TEST("a window on a line too long for a table") {
  const Array input = random_array({1, 1, 600001});
  const Outcome got = run_stages("taper fraction=0.2", input, {.backend = backend, .memory = 4 << 20});
  CHECK_LE(relative_error(got.array, with_lines(input, weighted(tukey, 1))), 2e-5);
}

BACKEND_TEST("gain takes one number per point") {
  const Array input = random_array({2, 3, 700});
  Array want = input;
  for (std::size_t i = 0; i < want.values.size(); ++i)
    want.values[i] = want.values[i] * double(i / 700 % 3 + 1) - double(i / 700 % 3);
  for (const Order order : {all_roles, time_major}) {
    const Outcome got =
        run_stages("gain along=vector factor=[1,2,3] offset=[0,-1,-2]", input, {backend, Scalar::f32, order});
    CHECK_LE(relative_error(got.array, want), 1e-6);
  }
  CHECK_THROWS_WITH(run_stages("gain factor=[1,2,3]", input, {backend}), doctest::Contains("along: vector"));
}

BACKEND_TEST("noise is Gaussian, and depends only on the seed and the position") {
  const Array zeros({2, 40, 2000});
  const Array noise = run_stages("noise sigma=2 seed=5", zeros, {backend}).array;
  const auto moment = [&](int order) {
    return mean_of(noise.values, [&](Value x, double) { return std::pow(x.real() / 2, order); }).real();
  };
  CHECK_LE(std::abs(moment(1)), 0.01);
  CHECK_LE(std::abs(moment(2) - 1), 0.015);
  CHECK_LE(std::abs(moment(4) - 3), 0.1);
  const RunSetup other{Backend::cpu, Scalar::f32, time_major, 1 << 20};
  CHECK_LE(relative_error(run_stages("noise sigma=2 seed=5", zeros, other).array, noise), 2e-5);
  CHECK_GE(relative_error(run_stages("noise sigma=2 seed=6", zeros, {backend}).array, noise), 1.4);
}

BACKEND_TEST("stats sees every value once, whatever follows it") {
  Array input = random_array({2, 21, 9001});
  for (Index s = 0; s < 9001; ++s) input(1, 4, s) = NAN;
  input(0, 2, 77) = NAN;
  for (const RunSetup setup : {RunSetup{backend}, RunSetup{backend, Scalar::f32, time_major, 1 << 20},
                               RunSetup{.backend = backend, .memory = 1 << 20}}) {
    const Outcome got = run_stages("stats select start=5 stop=9", input, setup);
    REQUIRE_EQ(got.side_arrays.size(), 5);
    const auto entry = [&]<class T>(std::size_t column, Index line, T value) {
      std::memcpy(&value, got.side_arrays[column].bytes.data() + line * 8, 8);
      return value;
    };
    const Line line(&input(0, 2, 0), &input(0, 3, 0));
    CHECK_EQ(entry(0, 2, 0.0), doctest::Approx(mean(line).real()));
    CHECK_EQ(entry(1, 2, 0.0), doctest::Approx(std::abs(line[0] / by_rms(line)[0])));
    CHECK_EQ(std::max(-entry(2, 2, 0.0), entry(3, 2, 0.0)), peak_of(line));
    CHECK_EQ(entry(4, 2, Index{}), 1);
    CHECK(std::isnan(entry(3, 25, 0.0)));
    CHECK_EQ(entry(4, 25, Index{}), 9001);
  }
}

TEST_CASE("axes stay true through select, stack and split") {
  const Array input({1, 4, 100});
  const Axis sliced_axis = run_stages("select start=10 step=2 stack size=3", input).signal.axes.sample;
  CHECK_EQ(sliced_axis.start, doctest::Approx(12 * test_step));
  CHECK_EQ(sliced_axis.step.value_or(0), doctest::Approx(6 * test_step));
  const Axis picked = run_stages("select indices=[7,1,2]", input).signal.axes.sample;
  CHECK_FALSE(picked.step);
  CHECK_EQ(picked.coordinate(2), doctest::Approx(2 * test_step));
  const Axis frames = run_stages("split size=30 overlap=10", input).signal.axes.frame;
  CHECK_EQ(frames.size, 4);
  CHECK_EQ(frames.step.value_or(0), doctest::Approx(20 * test_step));
}

}  // namespace
}  // namespace framepipe::test
