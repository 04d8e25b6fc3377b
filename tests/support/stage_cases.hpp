// The table of stage cases. Each case runs on every back end, in both precisions, in several memory orders and awkward
// shapes, with poisoned padding, whole and cut into small blocks, and is compared with its float64 reference.
#pragma once

#include <complex>
#include <functional>
#include <string>
#include <vector>

#include "base/coding.hpp"
#include "base/side_array.hpp"
#include "base/signal.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe::test {

inline constexpr Order time_major{Role::frame, Role::sample, Role::vector};

using Value = std::complex<double>;
using Line = std::vector<Value>;

/// Values in frame, vector, sample order. Real data has zero imaginary parts; a missing value has a NaN real part.
struct Array {
  Shape shape;
  bool complex = false;
  std::vector<Value> values;

  explicit Array(const Shape& size, bool is_complex = false)
      : shape(size), complex(is_complex), values(static_cast<std::size_t>(count(size))) {}
  std::size_t place(Index f, Index v, Index s) const {
    return static_cast<std::size_t>((f * shape.vector + v) * shape.sample + s);
  }
  Value& operator()(Index f, Index v, Index s) { return values[place(f, v, s)]; }
  const Value& operator()(Index f, Index v, Index s) const { return values[place(f, v, s)]; }
};

/// Every axis of a test array starts at 0 and has this step, so that a case means the same along any role.
inline constexpr double test_step = 0.001;

enum class Data { real, complex, both };
/// How a case is tried with missing values: the reference sees them, or the harness applies the rule for filters.
enum class Gaps { untested, seen_by_reference, bridged_restored, bridged };

struct StageCase {
  /// As on the command line: "demean method=median". It may hold several stages if `on_array` is used.
  std::string arguments;
  /// One of the two references. With `on_line`, the stage is tried along every role.
  std::function<Line(const Line&)> on_line;
  std::function<Array(const Array&)> on_array;
  Data data = Data::real;
  Gaps gaps = Gaps::untested;
  Index shortest = 1;     ///< The fewest points per line (for `on_array`, samples) that the stage takes.
  Index longest = 70001;  ///< Lower it for a slow reference.
  /// For `on_array`: the shapes to try instead of the usual ones.
  std::vector<Shape> shapes;
  double float32_tolerance = 2e-5;
};

/// Adds rows to the table, as `const StageCases filters{{...}, {...}};`. Each is a doctest case named
/// "cpu: ARGUMENTS" in suite "cpu" and "gpu: ARGUMENTS" in suite "gpu".
struct StageCases {
  StageCases(std::initializer_list<StageCase> cases);
};

inline bool is_gap(const Value& value) { return std::isnan(value.real()) || std::isnan(value.imag()); }
/// Straight lines across the gaps, and the ends held. A line with no values stays as it is.
Line bridged(Line line);
/// What a filter along `sample` that keeps the shape gives where values are missing.
Array around_gaps(const Array& input, const std::function<Array(const Array&)>& filter);

/// Seeded Gaussian values that float32 holds exactly.
Array random_array(const Shape& shape, bool complex = false, unsigned seed = 0);

struct RunSetup {
  Backend backend = Backend::cpu;
  Scalar precision = Scalar::f32;
  Order order = all_roles;
  Index memory = 0;
  bool fusion = true;
  bool int16 = false;  ///< The input is stored so, and must be real.
};

struct Outcome {
  Array array;
  Signal signal;
  std::vector<SideArray> side_arrays;
  std::vector<std::string> warnings;
  std::string plan;
};

/// Runs stages through the planner and engine, from and to memory.
Outcome run_stages(const std::string& arguments, const Array& input, const RunSetup& setup = {});

/// The relative L2 error; infinite if the shapes or the missing values differ.
double relative_error(const Array& got, const Array& want);

}  // namespace framepipe::test

/// Defines a test whose body sees `backend`, once for the CPU and once for the GPU (skipped without one).
#define FRAMEPIPE_BACKEND_TEST_NAMED(function, name)                                            \
  static void function(::framepipe::Backend backend);                                           \
  TEST_CASE("cpu: " name* doctest::test_suite("cpu")) { function(::framepipe::Backend::cpu); }  \
  TEST_CASE("gpu: " name* doctest::test_suite("gpu")) { function(::framepipe::Backend::cuda); } \
  static void function(::framepipe::Backend backend)
#define BACKEND_TEST(name) FRAMEPIPE_BACKEND_TEST_NAMED(DOCTEST_ANONYMOUS(backend_test_), name)
