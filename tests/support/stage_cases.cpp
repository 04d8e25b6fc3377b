#include "tests/support/stage_cases.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "base/error.hpp"

namespace framepipe::test {
namespace {

constexpr Order frames_last{Role::sample, Role::vector, Role::frame};

/// A shape as {other, across, along}, and the memory order in the same terms: the line's role is `sample`.
struct Trial {
  Shape shape;
  Order order;
  Role along;
  Scalar precision;
  Index memory;
};

constexpr Index tight = 1 << 20;
const std::array trials{
    Trial{{2, 5, 301}, all_roles, Role::sample, Scalar::f32, 0},
    Trial{{2, 37, 523}, time_major, Role::sample, Scalar::f32, 0},
    Trial{{1, 1, 1}, all_roles, Role::sample, Scalar::f32, 0},
    Trial{{1, 301, 3}, all_roles, Role::vector, Scalar::f32, 0},
    Trial{{3, 130, 17}, time_major, Role::vector, Scalar::f32, 0},
    Trial{{19, 3, 96}, frames_last, Role::frame, Scalar::f32, 0},
    Trial{{1, 3, 4096}, all_roles, Role::frame, Scalar::f32, 0},
    Trial{{1, 3, 1025}, time_major, Role::sample, Scalar::f32, 0},
    Trial{{1, 1, 70001}, all_roles, Role::sample, Scalar::f32, 0},
    Trial{{2, 3, 1100}, all_roles, Role::sample, Scalar::f64, 0},
    Trial{{1, 18, 333}, time_major, Role::vector, Scalar::f64, 0},
    Trial{{1, 2, 60013}, all_roles, Role::sample, Scalar::f32, tight},
    Trial{{1, 20, 5003}, time_major, Role::sample, Scalar::f32, tight},
};

/// Swaps `sample` and `along`.
Role renamed(Role role, Role along) { return role == Role::sample ? along : role == along ? Role::sample : role; }

Array along_lines(const Array& input, Role along, const std::function<Line(const Line&)>& reference) {
  const Order order = with_fastest(all_roles, along);
  Array output({});
  PerRole<Index> at;
  for (at[order[0]] = 0; at[order[0]] < input.shape[order[0]]; ++at[order[0]]) {
    for (at[order[1]] = 0; at[order[1]] < input.shape[order[1]]; ++at[order[1]]) {
      Line line;
      for (at[along] = 0; at[along] < input.shape[along]; ++at[along])
        line.push_back(input(at.frame, at.vector, at.sample));
      line = reference(line);
      Shape shape = input.shape;
      shape[along] = static_cast<Index>(line.size());
      if (output.values.empty()) output = Array(shape);
      at[along] = 0;
      for (const Value& value : line) {
        output(at.frame, at.vector, at.sample) = value;
        ++at[along];
      }
    }
  }
  return output;
}

/// Scattered gaps, a long one, a whole missing line and a dead one.
void add_gaps(Array& array, Role along) {
  Index number = 0;
  const bool complex = array.complex;
  array = along_lines(array, along, [&](Line line) {
    const auto size = static_cast<Index>(line.size());
    for (Index i = 0; i < size; ++i) {
      const bool gap = (number == 0 && (i % 97 == 5 || (i > size / 2 && i < size * 3 / 4))) || number == 2 ||
                       (number == 3 && (i < 2 || i >= size - 3));
      line[static_cast<std::size_t>(i)] = gap           ? Value(NAN, complex ? NAN : 0)
                                          : number == 1 ? 0
                                                        : line[static_cast<std::size_t>(i)];
    }
    ++number;
    return line;
  });
  array.complex = complex;
}

Array expected(const StageCase& row, const Array& input, Role along, const Signal& result) {
  Array seen = input;
  if (row.gaps == Gaps::bridged || row.gaps == Gaps::bridged_restored)
    seen.values = along_lines(seen, along, bridged).values;
  if (row.gaps == Gaps::bridged_restored && row.on_array) seen.values = along_lines(seen, Role::vector, bridged).values;
  Array want = row.on_line ? along_lines(seen, along, row.on_line) : row.on_array(seen);
  if (row.gaps != Gaps::bridged_restored) return want;
  const Tiling points(whole(want.shape), {1, 1, 1}, all_roles);
  for (Index i = 0; i < points.size(); ++i) {
    PerRole<Index> source = corner(points[i]);
    for (const Role role : all_roles) {
      const double ratio = result.axes[role].step.value_or(test_step) / test_step;
      source[role] = static_cast<Index>(static_cast<double>(source[role]) * ratio + 1e-6);
    }
    if (is_gap(input(source.frame, source.vector, source.sample))) want.values[static_cast<std::size_t>(i)] = NAN;
  }
  return want;
}

/// Raises a tight limit as far as the planner asks: an FFT needs its whole line.
Outcome run_within(const std::string& arguments, const Array& input, RunSetup setup) {
  for (;; setup.memory += setup.memory / 2) {
    try {
      return run_stages(arguments, input, setup);
    } catch (const UsageError& error) {
      if (setup.memory == 0 || std::string(error.what()).find("for its smallest block") == std::string::npos) throw;
    }
  }
}

void run_trial(const StageCase& row, Backend backend, const Trial& trial, const Shape& given, bool complex, bool gaps) {
  const Role along = row.on_line ? trial.along : Role::sample;
  Shape shape;
  Order order = trial.order;
  for (const Role role : all_roles) shape[renamed(role, along)] = given[role];
  for (Role& role : order) role = renamed(role, along);
  Array input = random_array(shape, complex, static_cast<unsigned>(count(shape)));
  for (Value& value : input.values) value = {static_cast<float>(value.real() + 0.5), value.imag()};
  if (gaps) add_gaps(input, along);

  const std::string arguments = row.arguments + (row.on_line ? fmt::format(" along={}", name_of(along)) : "");
  const std::string what = fmt::format("{} on {} {}{}, order {},{},{}, memory {}", arguments, to_string(shape),
                                       name_of(Type{trial.precision, complex}), gaps ? " with gaps" : "",
                                       name_of(order[0]), name_of(order[1]), name_of(order[2]), trial.memory);
  INFO(what);
  const Outcome outcome = run_within(arguments, input, {backend, trial.precision, order, trial.memory});
  INFO(outcome.plan);
  const double error = relative_error(outcome.array, expected(row, input, along, outcome.signal));
  CHECK_LE(error, trial.precision == Scalar::f32 ? row.float32_tolerance : 1e-9);
}

void run_case(const StageCase& row, Backend backend) {
  std::size_t number = 0;
  for (const Trial& trial : trials) {
    Shape shape = trial.shape;
    shape.sample = std::clamp(shape.sample, row.shortest, std::max(row.longest, row.shortest));
    if (!row.shapes.empty()) shape = row.shapes[number % row.shapes.size()];
    // Small trials take every kind of data; the large ones take turns.
    const bool small = count(shape) < 10000;
    for (unsigned kind = 0; kind < 4; ++kind) {
      const bool complex = row.data == Data::complex || (row.data == Data::both && (kind & 1U) != 0);
      const bool gaps = row.gaps != Gaps::untested && (kind & 2U) != 0;
      const bool repeated = ((kind & 1U) != 0 && row.data != Data::both) || ((kind & 2U) != 0 && !gaps);
      const bool its_turn = kind == (number % 2 == 0 ? 2 : 1) || kind == (number % 2 == 0 ? 0 : 2);
      if (!repeated && (small || its_turn || (kind == 0 && row.gaps == Gaps::untested))) {
        run_trial(row, backend, trial, shape, complex, gaps);
      }
    }
    ++number;
  }
}

struct Registered {
  StageCase row;
  Backend backend;
  std::string name;
};

std::deque<Registered>& table() {
  static std::deque<Registered> rows;
  return rows;
}

/// doctest takes plain functions, so each case finds its row by the number that it was registered under.
void run_current() {
  const Registered& current = table().at(static_cast<std::size_t>(doctest::getContextOptions()->currentTest->m_line));
  run_case(current.row, current.backend);
}

}  // namespace

StageCases::StageCases(std::initializer_list<StageCase> cases) {
  for (const StageCase& row : cases) {
    for (const Backend backend : {Backend::cpu, Backend::cuda}) {
      const char* suite = backend == Backend::cpu ? "cpu" : "gpu";
      const auto number = static_cast<unsigned>(table().size());
      table().push_back({row, backend, fmt::format("{}: {}", suite, row.arguments.substr(0, 100))});
      doctest::detail::regTest(
          doctest::detail::TestCase(run_current, __FILE__, number, doctest::detail::TestSuite() * suite) *
          table().back().name.c_str());
    }
  }
}

Line bridged(Line line) {
  Index last = -1;
  for (Index i = 0; i < std::ssize(line); ++i) {
    if (is_gap(line[i])) continue;
    const Value before = line[last < 0 ? i : last];
    for (Index k = last + 1; k < i; ++k) {
      line[k] = before + (line[i] - before) * (static_cast<double>(k - last) / static_cast<double>(i - last));
    }
    last = i;
  }
  if (last >= 0) std::fill(line.begin() + last + 1, line.end(), Value{line[last]});
  return line;
}

Array around_gaps(const Array& input, const std::function<Array(const Array&)>& filter) {
  return expected({.on_array = filter, .gaps = Gaps::bridged_restored}, input, Role::sample, {});
}

Array random_array(const Shape& shape, bool complex, unsigned seed) {
  Array array(shape, complex);
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  for (Value& value : array.values) value = {normal(engine), complex ? normal(engine) : 0};
  return array;
}

double relative_error(const Array& got, const Array& want) {
  if (got.shape != want.shape) return INFINITY;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < got.values.size(); ++i) {
    if (is_gap(got.values[i]) != is_gap(want.values[i])) return INFINITY;
    if (is_gap(want.values[i])) continue;
    error += std::norm(got.values[i] - want.values[i]);
    size += std::norm(want.values[i]);
  }
  // Inputs are of size 1, so a result that should be exactly zero may be off by their rounding.
  return std::sqrt(error / (size > 1e-20 ? size : static_cast<double>(got.values.size())));
}

}  // namespace framepipe::test
