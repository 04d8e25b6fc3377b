#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

using Rows = std::vector<Line>;

Value dot(const Line& a, const Line& b, std::size_t size) {
  Value sum;
  for (std::size_t i = 0; i < size; ++i) sum += a[i] * std::conj(b[i]);
  return sum;
}

/// Multiplies each singular component by `gain(its rank, all squared singular values)`. Jacobi rotations make the rows
/// orthogonal, and an identity beside them records how. Missing values are bridged already, or count as 0.
Rows with_gains(Rows rows, const std::function<double(std::size_t, const std::vector<double>&)>& gain) {
  const std::size_t size = rows.size();
  const std::size_t length = rows[0].size();
  for (std::size_t i = 0; i < size; ++i) {
    std::replace_if(rows[i].begin(), rows[i].end(), is_gap, 0);
    rows[i].resize(length + size);
    rows[i][length + i] = 1;
  }
  for (int sweep = 0, turns = 1; turns > 0 && sweep < 20; ++sweep) {
    turns = 0;
    for (auto a = rows.begin(); a != rows.end(); ++a) {
      for (auto b = a + 1; b != rows.end(); ++b) {
        const Value both = dot(*a, *b, length);
        const double first = dot(*a, *a, length).real();
        const double second = dot(*b, *b, length).real();
        if (std::norm(both) <= 1e-28 * first * second || std::norm(both) < 1e-40) continue;
        const double angle = std::atan(2 * std::abs(both) / (first - second)) / 2;
        const Value sine = std::polar(1.0, std::arg(both)) * std::sin(angle);
        const double cosine = std::cos(angle);
        for (std::size_t i = 0; i < length + size; ++i) {
          const Value x = (*a)[i];
          (*a)[i] = cosine * x + sine * (*b)[i];
          (*b)[i] = cosine * (*b)[i] - std::conj(sine) * x;
        }
        ++turns;
      }
    }
  }
  std::ranges::sort(rows, std::greater(), [&](const Line& row) { return dot(row, row, length).real(); });
  std::vector<double> squares;
  for (const Line& row : rows) squares.push_back(dot(row, row, length).real());
  Rows result(size, Line(length));
  for (std::size_t k = 0; k < size; ++k) {
    for (std::size_t i = 0; i < size; ++i) {
      const Value weight = std::conj(rows[k][length + i]) * gain(k, squares);
      for (std::size_t j = 0; j < length; ++j) result[i][j] += weight * rows[k][j];
    }
  }
  return result;
}

/// Replaces each run of `size` x `length` values, but for the missing ones.
Array in_matrices(Array x, Index size, Index length, const std::function<Rows(Rows)>& filter) {
  for (auto first = x.values.begin(); first != x.values.end(); first += size * length) {
    Rows rows;
    for (Index i = 0; i < size; ++i) rows.emplace_back(first + i * length, first + (i + 1) * length);
    rows = filter(rows);
    for (Index i = 0; i < size * length; ++i) first[i] = is_gap(first[i]) ? first[i] : rows[i / length][i % length];
  }
  return x;
}

auto svd_filter(std::size_t drop, Index group = 0) {
  return [=](const Array& x) {
    return in_matrices(x, group > 0 ? group : x.shape.frame, x.shape.vector * x.shape.sample, [&](Rows rows) {
      for (std::size_t j = 0; j < rows[0].size(); ++j) {
        Line line;
        for (const Line& row : rows) line.push_back(row[j]);
        line = bridged(line);
        for (std::size_t i = 0; i < rows.size(); ++i) rows[i][j] = line[i];
      }
      return with_gains(rows, [&](std::size_t k, const auto& /*squares*/) { return k < drop ? 0 : 1; });
    });
  };
}

auto decorrelate(double epsilon) {
  return [=](const Array& x) {
    return in_matrices(x, x.shape.vector, x.shape.sample, [&](Rows rows) {
      std::ranges::transform(rows, rows.begin(), bridged);
      return with_gains(rows, [&](std::size_t k, const std::vector<double>& squares) {
        const double mean = std::reduce(squares.begin(), squares.end()) / static_cast<double>(squares.size());
        return 1 / std::sqrt((squares[k] + epsilon * mean) / static_cast<double>(x.shape.sample));
      });
    });
  };
}

/// Every `spacing`th weight is not 0.
StageCase mix_case(Index rows, Index columns, Index spacing, bool complex = false) {
  const auto weight = [=](Index row, Index column) {
    if ((row + column) % spacing != 0) return Value{};
    return Value(static_cast<double>((row * 7 + column * column) % 11) - 5.5,
                 complex ? static_cast<double>(row - column) : 0);
  };
  std::string text = "mix matrix=[";
  for (Index i = 0; i < rows * columns; ++i) {
    const Value value = weight(i / columns, i % columns);
    text += fmt::format("{}{}{}{}", i % columns == 0 ? "[" : "", value.real(),
                        complex ? fmt::format("{:+}j", value.imag()) : "",
                        i + 1 == rows * columns  ? "]]"
                        : (i + 1) % columns == 0 ? "],"
                                                 : ",");
  }
  const auto reference = [=](const Array& x) {
    Array y({x.shape.frame, rows, x.shape.sample});
    for (Index i = 0; i < count(y.shape); ++i) {
      const Index line = i / x.shape.sample;
      for (Index v = 0; v < columns; ++v) {
        const Value factor = weight(line % rows, v);
        if (factor != 0.0) y.values[i] += factor * x(line / rows, v, i % x.shape.sample);
      }
    }
    return y;
  };
  return {.arguments = text,
          .on_array = reference,
          .data = Data::both,
          .gaps = Gaps::seen_by_reference,
          .shapes = {{2, columns, 101}, {1, columns, 1}, {19, columns, 3}, {1, columns, 1500}, {3, columns, 64}}};
}

/// Projects out each power of the position, made orthogonal to the lower ones.
auto detrend(int order) {
  return [=](Line line) {
    Line x = line;
    std::replace_if(x.begin(), x.end(), is_gap, 0);
    const auto present = std::ranges::count_if(line, std::not_fn(is_gap));
    Rows basis;
    const auto remove_basis = [&](Line& from) {
      for (const Line& unit : basis) {
        const Value amount = dot(from, unit, x.size());
        for (std::size_t i = 0; i < x.size(); ++i) from[i] -= amount * unit[i];
      }
    };
    for (int k = 0; k <= order && k < present; ++k) {
      Line next(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) {
        next[i] = is_gap(line[i]) ? 0 : k == 0 ? 1 : basis.back()[i] * static_cast<double>(i);
      }
      remove_basis(next);
      remove_basis(next);
      const double length = std::sqrt(dot(next, next, x.size()).real());
      for (Value& value : next) value /= length;
      basis.push_back(next);
    }
    remove_basis(x);
    for (std::size_t i = 0; i < x.size(); ++i) line[i] = is_gap(line[i]) ? line[i] : x[i];
    return line;
  };
}

const StageCases cases{
    mix_case(3, 5, 1),
    mix_case(3, 5, 1, true),
    mix_case(4, 3, 2, true),
    mix_case(24, 27, 13),
    mix_case(37, 45, 2),
    {.arguments = "decorrelate epsilon=0.001",
     .on_array = decorrelate(1e-3),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .shapes = {{2, 5, 301}, {1, 3, 20001}, {1, 1, 9}, {3, 9, 4}, {1, 34, 60}}},
    {.arguments = "svd_filter drop=2",
     .on_array = svd_filter(2),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .shapes = {{9, 5, 67}, {5, 7, 2001}, {3, 1, 40}, {66, 2, 2}, {21, 4, 1}}},
    {.arguments = "svd_filter drop=1 group=4",
     .on_array = svd_filter(1, 4),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .shapes = {{12, 5, 67}, {8, 9, 1001}, {40, 1, 3}}},
    {.arguments = "detrend order=3", .on_line = detrend(3), .gaps = Gaps::seen_by_reference, .longest = 5003},
    {.arguments = "detrend order=8",
     .on_line = detrend(8),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .longest = 20001},
};

/// Noise under three components, of which two are equally strong.
Array under_tissue(const Shape& shape, double strength) {
  Array x = random_array(shape, true);
  const Index values = shape.vector * shape.sample;
  for (Index i = 0; i < count(shape); ++i) {
    const Index frame = i / values;
    const double phase = 2 * M_PI *
                         (static_cast<double>(frame) / static_cast<double>(shape.frame) +
                          static_cast<double>(i % values) / static_cast<double>(values));
    x.values[i] += strength * (std::polar(1.0, phase) + std::polar(1.0, 2 * phase) + std::polar(0.1, 3 * phase));
    x.values[i] = std::complex<float>(x.values[i]);
  }
  return x;
}

BACKEND_TEST("svd_filter tells noise apart under strong tissue") {
  const Array x = under_tissue({70, 9, 11}, 800);
  CHECK_LT(relative_error(run_stages("svd_filter drop=40", x, {backend}).array, svd_filter(40)(x)), 1e-3);
}

BACKEND_TEST("svd_filter tells noise apart under tissue of any strength") {
  const Array weak = under_tissue({10, 9, 11}, 1);
  const Array strong = under_tissue({10, 9, 11}, 1e5);
  Array both({20, 9, 11}, true);
  std::ranges::copy(strong.values, std::ranges::copy(weak.values, both.values.begin()).out);
  const Array wide = under_tissue({6, 9, 2000}, 1e5);
  const Array want = svd_filter(4)(wide);
  for (const Scalar precision : {Scalar::f32, Scalar::f64}) {
    const double tolerance = precision == Scalar::f32 ? 2e-5 : 1e-9;
    CHECK_LT(relative_error(run_stages("svd_filter drop=5 group=10", both, {backend, precision}).array,
                            svd_filter(5, 10)(both)),
             tolerance);
    CHECK_LT(
        relative_error(run_stages("svd_filter drop=4", wide, {backend, precision, all_roles, 1 << 20}).array, want),
        tolerance);
  }
}

BACKEND_TEST("svd_filter leaves nothing of fewer components than it drops") {
  Array x({7, 3, 5});
  std::ranges::fill(x.values, 0.3);
  const Array got = run_stages("svd_filter drop=3", x, {backend, Scalar::f64}).array;
  CHECK(std::ranges::all_of(got.values, [](Value value) { return std::abs(value) < 1e-15; }));
}

BACKEND_TEST("decorrelate takes one source in fewer samples than vectors") {
  Array x = random_array({1, 40, 20});
  for (Index i = 20; i < count(x.shape); ++i) x.values[i] = std::complex<float>(x.values[i % 20] * std::cos(i / 20));
  CHECK_LT(relative_error(run_stages("decorrelate", x, {backend}).array, decorrelate(1e-8)(x)), 1e-5);
}

BACKEND_TEST("decorrelate keeps apart the many faint components under an offset") {
  Array x = random_array({1, 100, 110});
  for (Value& value : x.values) value += 3e5;
  CHECK_LT(relative_error(run_stages("decorrelate", x, {backend, Scalar::f64}).array, decorrelate(1e-8)(x)), 2e-6);
}

BACKEND_TEST("decorrelate with no epsilon takes dead vectors, and stops at copies") {
  Array x = random_array({1, 4, 50});
  std::fill_n(&x(0, 1, 0), 50, 0);
  CHECK_LT(relative_error(run_stages("decorrelate epsilon=0", x, {backend}).array, decorrelate(1e-12)(x)), 1e-5);
  std::copy_n(&x(0, 0, 0), 50, &x(0, 1, 0));
  CHECK_THROWS_WITH_AS(run_stages("decorrelate epsilon=0", x, {backend}), doctest::Contains("raise epsilon"), RunError);
}

BACKEND_TEST("decorrelate takes vectors that are not independent") {
  Array x = random_array({1, 70, 80});
  for (Index i = 160; i < count(x.shape); ++i) x.values[i] = std::complex<float>(x.values[i % 160] * std::cos(i / 80));
  std::fill_n(&x(0, 7, 0), 80, 0);
  const Array got = run_stages("decorrelate", x, {backend}).array;
  CHECK_LT(relative_error(got, decorrelate(1e-8)(x)), 1e-5);
  CHECK(got(0, 7, 3) == Value{});
}

BACKEND_TEST("Gram matrices neither overflow nor vanish") {
  const Array x = random_array({3, 3, 9000});
  for (const auto& [precision, factor] :
       {std::pair{Scalar::f32, 0x1p-90}, {Scalar::f64, 0x1p-700}, {Scalar::f64, 0x1p700}}) {
    for (const std::string stage : {"decorrelate", "svd_filter drop=1"}) {
      const std::string scaled =
          fmt::format("gain factor={} {} gain factor={}", factor, stage, stage == "decorrelate" ? 1 : 1 / factor);
      CAPTURE(scaled);
      const RunSetup setup{backend, precision, all_roles, 1 << 20};
      CHECK_LT(relative_error(run_stages(scaled, x, setup).array, run_stages(stage, x).array), 1e-5);
    }
  }
}

BACKEND_TEST("detrend fits a short run of a long line, and leaves 0 of a constant") {
  Array x = random_array({1, 2, 40000});
  std::fill_n(&x(0, 0, 300), 39700, NAN);
  std::fill_n(&x(0, 1, 0), 40000, 1234.5);
  for (const Index memory : {0, 400 << 10}) {
    const Array got = run_stages("detrend order=8", x, {backend, Scalar::f64, all_roles, memory}).array;
    const Line want = detrend(8)(Line(&x(0, 0, 0), &x(0, 0, 300)));
    CHECK(std::equal(want.begin(), want.end(), &got(0, 0, 0), [](Value a, Value b) { return std::abs(a - b) < 1e-9; }));
    CHECK(std::count(got.values.begin(), got.values.end(), Value{}) == 40000);
  }
}

BACKEND_TEST("detrend keeps a small signal on a steep polynomial") {
  Array x = random_array({1, 1, 20});
  for (Index i = 0; i < 20; ++i) x.values[i] += 1e4 * std::pow(static_cast<double>(i) / 19, 7);
  Array want = x;
  want.values = detrend(8)(x.values);
  CHECK_LT(relative_error(run_stages("detrend order=8", x, {backend, Scalar::f64}).array, want), 1e-9);
}

BACKEND_TEST("detrend fits values that lie far apart") {
  Array x = random_array({1, 4, 20000});
  std::fill_n(&x(0, 0, 100), 19800, NAN);
  std::fill_n(&x(0, 1, 200), 19799, NAN);
  std::fill_n(&x(0, 2, 1), 19987, NAN);
  for (Index i = 0; i < 20000; ++i) x(0, 3, i) = i % 6000 == 7 || std::abs(i - 9216) < 20 ? x(0, 3, i) : NAN;
  Array want = x;
  for (Index v = 0; v < 4; ++v) std::ranges::copy(detrend(8)(Line(&x(0, v, 0), &x(0, v, 0) + 20000)), &want(0, v, 0));
  for (const RunSetup& setup : {RunSetup{backend, Scalar::f64}, {backend, Scalar::f64, time_major, 200 << 10}}) {
    CHECK_LT(relative_error(run_stages("detrend order=8", x, setup).array, want), 1e-11);
  }
}

TEST_CASE("mix keeps the vectors' axis only where it stays true") {
  const Array x = random_array({1, 2, 5});
  CHECK(run_stages("mix matrix=[[2,-1],[0,1]]", x).signal.axes.vector.step == test_step);
  CHECK_FALSE(run_stages("mix matrix=[[0,1],[1,0]]", x).signal.axes.vector.step);
  CHECK(run_stages("mix matrix=[1,-1]", x).signal.shape() == Shape{1, 1, 5});
}

TEST_CASE("matrix stages refuse what does not fit the data") {
  const auto refused = [](const char* stage, const char* words) {
    CHECK_THROWS_WITH_AS(run_stages(stage, random_array({6, 3, 5})), doctest::Contains(words), UsageError);
  };
  refused("mix matrix=[[1,2],[3,4],[5,6]]", "3 x 2, but there are 3 vectors");
  refused("mix matrix=[1,1e39,0]", "precision: float64");
  refused("svd_filter drop=3 group=3", "3 frames of 15 values have 3 components");
  refused("svd_filter drop=1 group=4", "6 frames do not make whole groups of 4");
}

}  // namespace
}  // namespace framepipe::test
