#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "base/error.hpp"
#include "kernels/iir/analysis.hpp"
#include "kernels/iir/design.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

using std::numbers::pi;

/// The reference filter is a chain of complex first-order factors, (z - zero) / (z - pole) * gain.
struct Factor {
  Value zero;
  Value pole;
  Value gain = 1;
};

struct Reference {
  std::vector<Factor> factors;
  std::size_t padding;
};

Line run_factors(const Reference& filter, Line line, bool steady) {
  for (const Factor& factor : filter.factors) {
    Value before = steady ? line[0] : 0;
    Value output = before * (1.0 - factor.zero) / (1.0 - factor.pole);
    for (Value& value : line) {
      output = factor.pole * output + (value - factor.zero * before);
      before = value;
      value = output * factor.gain;
    }
  }
  return line;
}

std::function<Line(const Line&)> causal(const Reference& filter) {
  return [=](const Line& line) { return run_factors(filter, line, false); };
}

std::function<Line(const Line&)> zero_phase(const Reference& filter) {
  return [=](const Line& line) {
    const std::size_t padding = std::min(filter.padding, line.size() - 1);
    Line padded;
    for (std::size_t i = padding; i > 0; --i) padded.push_back(2.0 * line[0] - line[i]);
    padded.insert(padded.end(), line.begin(), line.end());
    for (std::size_t i = 1; i <= padding; ++i) padded.push_back(2.0 * line.back() - line[line.size() - 1 - i]);
    for (int run = 0; run < 2; ++run) {
      padded = run_factors(filter, padded, true);
      std::reverse(padded.begin(), padded.end());
    }
    const auto cut = static_cast<std::ptrdiff_t>(padding);
    return Line(padded.begin() + cut, padded.end() - cut);
  };
}

/// The textbook design: move the analogue prototype's poles, then map them to z.
Reference butter(Passband pass, int order, double low, double high = 0) {
  const double edge = std::tan(pi * low * test_step);
  const double width = std::tan(pi * high * test_step) - edge;
  const double centre = std::sqrt(std::abs(edge * (edge + width)));
  const auto to_z = [](Value s) { return (1.0 + s) / (1.0 - s); };
  const Value at_centre = to_z({0, centre});
  const Value passed = pass == Passband::highpass ? -1 : pass == Passband::bandpass ? at_centre : 1;
  Reference filter;
  const auto add = [&](Value zero, Value s) {
    filter.factors.push_back({zero, to_z(s), (passed - to_z(s)) / (passed - zero)});
  };
  for (int k = 0; k < order; ++k) {
    // Conjugates follow each other, which keeps the signals between the factors tame.
    const int number = k % 2 == 0 ? k / 2 : order - 1 - k / 2;
    const Value prototype = std::polar(1.0, pi / 2 + pi * (2 * number + 1) / (2 * order));
    if (pass == Passband::lowpass || pass == Passband::highpass) {
      add(pass == Passband::lowpass ? -1 : 1, edge * prototype);
    } else {
      const Value mean = prototype * width / 2.0;
      const Value root = std::sqrt(mean * mean - centre * centre);
      add(pass == Passband::bandpass ? 1 : at_centre, mean + root);
      add(pass == Passband::bandpass ? -1 : std::conj(at_centre), mean - root);
    }
  }
  filter.padding = 3 * (filter.factors.size() + 1);
  return filter;
}

using Row = std::array<double, 6>;

Reference from_rows(const std::vector<Row>& rows, std::size_t padding) {
  Reference filter{{}, padding};
  for (const Row& row : rows) {
    for (const double sign : {-1.0, 1.0}) {
      const auto root = [&](const double* q) {
        return (-q[1] + sign * std::sqrt(Value(q[1] * q[1] - 4 * q[0] * q[2]))) / (2 * q[0]);
      };
      filter.factors.push_back({root(row.data()), root(row.data() + 3), sign < 0 ? row[0] / row[3] : 1});
    }
  }
  return filter;
}

Reference notch_at(double frequency, double q) {
  const double angle = 2 * pi * frequency * test_step;
  const double width = std::tan(angle / q / 2);
  return from_rows({{1, -2 * std::cos(angle), 1, 1 + width, -2 * std::cos(angle), 1 - width}}, 9);
}

std::string sos_arguments(const std::vector<Row>& rows) {
  std::string text;
  for (const Row& r : rows) text += fmt::format(",[{},{},{},{},{},{}]", r[0], r[1], r[2], r[3], r[4], r[5]);
  return "sos sections=[" + text.substr(1) + "]";
}

/// First order, no poles, real poles, and an a0 of 2.
const std::vector<Row> odd_rows{{1, 0.5, 0, 1, -0.8, 0}, {1, -1, 3, 1, 0, 0}, {2, 1, 1, 2, -0.6, -0.8}};

StageCase filter_case(std::string arguments, std::function<Line(const Line&)> reference, Data data = Data::real) {
  return {
      .arguments = std::move(arguments), .on_line = std::move(reference), .data = data, .gaps = Gaps::bridged_restored};
}

const StageCases cases{
    filter_case("lowpass cutoff=120 order=1", zero_phase(butter(Passband::lowpass, 1, 120))),
    filter_case("highpass cutoff=30 order=5 zero_phase=false", causal(butter(Passband::highpass, 5, 30))),
    filter_case("bandpass low=20 high=200", zero_phase(butter(Passband::bandpass, 4, 20, 200)), Data::both),
    filter_case("bandstop low=100 high=200 order=6", zero_phase(butter(Passband::bandstop, 6, 100, 200))),
    filter_case("notch frequency=50", zero_phase(notch_at(50, 30))),
    filter_case(sos_arguments(odd_rows), zero_phase(from_rows(odd_rows, 18))),
};

Array by_lines(const std::function<Line(const Line&)>& reference, Array array) {
  for (auto line = array.values.begin(); line != array.values.end(); line += array.shape.sample) {
    const Line result = reference(Line(line, line + array.shape.sample));
    std::transform(result.begin(), result.end(), line,
                   [&](Value value) { return array.complex ? value : value.real(); });
  }
  return array;
}

double error_of(const std::string& arguments, const std::function<Line(const Line&)>& reference, const Array& input,
                const RunSetup& setup) {
  return relative_error(run_stages(arguments, input, setup).array, by_lines(reference, input));
}

BACKEND_TEST("ones through a 0.1 Hz low-pass at 1 kHz end at 1") {
  Array ones({1, 1, 200000});
  std::fill(ones.values.begin(), ones.values.end(), 1);
  const Array got = run_stages("lowpass cutoff=0.1 zero_phase=false", ones, {backend}).array;
  CHECK(std::abs(got.values.back() - 1.0) < 1e-6);
  CHECK(relative_error(got, by_lines(causal(butter(Passband::lowpass, 4, 0.1)), ones)) < 2e-5);
}

BACKEND_TEST("IIR filters that float32 finds hard") {
  const Array noise = random_array({1, 9, 20011});
  const auto check = [&](const std::string& arguments, const Reference& filter) {
    CAPTURE(arguments);
    const Array want = by_lines(zero_phase(filter), noise);
    for (const Order& order : {all_roles, time_major}) {
      CHECK(relative_error(run_stages(arguments, noise, {backend, Scalar::f32, order}).array, want) < 2e-5);
    }
  };
  check("bandpass low=0.1 high=10", butter(Passband::bandpass, 4, 0.1, 10));
  check("bandpass low=49.9 high=50.1", butter(Passband::bandpass, 4, 49.9, 50.1));
  check("bandpass low=1 high=40 order=16", butter(Passband::bandpass, 16, 1, 40));
  check("bandstop low=5 high=300 order=8", butter(Passband::bandstop, 8, 5, 300));
  check("bandstop low=0.145 high=37.4", butter(Passband::bandstop, 4, 0.145, 37.4));
  check("highpass cutoff=499", butter(Passband::highpass, 4, 499));
}

BACKEND_TEST("a large offset and drift cost a band-pass no accuracy") {
  Array input = random_array({1, 2, 50000});
  for (std::size_t i = 0; i < input.values.size(); ++i) {
    input.values[i] = static_cast<float>(input.values[i].real() + 3e4 + 0.1 * static_cast<double>(i));
  }
  CHECK(error_of("bandpass low=1 high=40", zero_phase(butter(Passband::bandpass, 4, 1, 40)), input, {backend}) < 2e-5);
  const auto narrow = zero_phase(butter(Passband::bandpass, 4, 0.75, 0.8));
  input = random_array({1, 1, 50000});
  for (Value& value : input.values) value = static_cast<float>(value.real() + 100);
  CHECK(error_of("bandpass low=0.75 high=0.8", narrow, input, {backend}) < 2e-5);
}

BACKEND_TEST("IIR state passes from block to block where the margin does not fit in memory") {
  Array input = random_array({1, 2, 300001});
  const RunSetup setup{.backend = backend, .memory = 1 << 20};
  CHECK(error_of("highpass cutoff=0.02 zero_phase=false", causal(butter(Passband::highpass, 4, 0.02)), input, setup) <
        2e-5);

  const auto reference = zero_phase(butter(Passband::bandpass, 2, 0.02, 5));
  for (const Index sample : {0, 3, 150000, 299999}) input(0, 1, sample) = NAN;
  const Array want = around_gaps(input, [&](const Array& x) { return by_lines(reference, x); });
  const Outcome outcome = run_stages("bandpass low=0.02 high=5 order=2", input, setup);
  CHECK(outcome.plan.find("crop") != std::string::npos);
  CHECK(relative_error(outcome.array, want) < 2e-5);
  CHECK(outcome.warnings.size() == 1);
}

BACKEND_TEST("sos takes more sections than one kernel holds") {
  std::vector<Row> rows(19);
  for (int i = 0; i < 19; ++i) rows[i] = {1, 0.1 * i - 1, 0.3, 1, 0.09 * i - 0.8, 0.4};
  const Reference filter = from_rows(rows, 3 * (2 * rows.size() + 1));
  for (const bool both_ways : {false, true}) {
    Array input = random_array({1, 9, 2500}, true);
    input(0, 2, 1000) = NAN;
    const Array want = around_gaps(
        input, [&](const Array& x) { return by_lines(both_ways ? zero_phase(filter) : causal(filter), x); });
    const std::string arguments = fmt::format("{} zero_phase={}", sos_arguments(rows), both_ways);
    for (const Order& order : {all_roles, time_major}) {
      CHECK(relative_error(run_stages(arguments, input, {backend, Scalar::f32, order}).array, want) < 2e-5);
    }
  }
}

TEST_CASE("the decay length bounds the impulse response, also with repeated poles") {
  const Sections repeated(8, butterworth(Passband::lowpass, 2, 0.01).sections[0]);
  for (const Sections& sections : {butterworth(Passband::bandpass, 4, 0.001, 0.04).sections, repeated}) {
    const Index length = decay_length(sections, 1e-7);
    std::vector<SectionState<double>> states(sections.size());
    double late = 0;
    double earlier = 0;
    for (Index point = 0; point < 3 * length; ++point) {
      double value = point == 0 ? 1 : 0;
      for (std::size_t j = 0; j < sections.size(); ++j) value = advance(sections[j], states[j], value);
      if (point >= length) late += std::abs(value);
      if (point >= length / 2) earlier += std::abs(value);
    }
    CHECK(late < 1e-7);
    CHECK(earlier > 1e-7);
  }
}

TEST_CASE("impossible IIR filters are refused with their numbers") {
  const auto refusal = [](const std::string& arguments) -> std::string {
    try {
      run_stages(arguments, random_array({1, 1, 100}));
    } catch (const UsageError& error) {
      return error.what();
    }
    return "accepted";
  };
  for (const auto& [arguments, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"lowpass cutoff=500", "Nyquist frequency 500"},
           {"decimate factor=10 bandpass low=1 high=60", "Nyquist frequency 50,"},
           {"bandstop low=9 high=3", "low = 9 is not below high = 3"},
           {"highpass cutoff=1e-8", "decimate first"},
           {"lowpass cutoff=5 order=17", "16"},
           {"notch frequency=400 q=0.5", "above 0.8"},
           {"sos sections=[[1,0,0,1,-2.5,1]]", "magnitude 2;"},
           {"sos sections=[[1,0,0,1,-1,0]]", "not stable"},
           {"sos sections=[[1,0,0,0,1,0]]", "a0"},
           {"sos sections=[1,2,3]", "row of 6"}}) {
    const std::string message = refusal(arguments);
    CHECK_MESSAGE(message.find(words) != std::string::npos, message);
  }
}

}  // namespace
}  // namespace framepipe::test
