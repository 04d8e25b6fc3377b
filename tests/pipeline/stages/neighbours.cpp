#include <doctest/doctest.h>

#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

/// Applies a reference to the vectors at each sample.
auto across(const std::function<Line(const Line&)>& reference) {
  return [reference](const Array& in) {
    Line line(static_cast<std::size_t>(in.shape.vector));
    Array out({in.shape.frame, std::ssize(reference(line)), in.shape.sample}, in.complex);
    for (Index f = 0; f < in.shape.frame; ++f) {
      for (Index s = 0; s < in.shape.sample; ++s) {
        for (Index v = 0; v < in.shape.vector; ++v) line[v] = in(f, v, s);
        const Line result = reference(line);
        for (Index v = 0; v < out.shape.vector; ++v) out(f, v, s) = result[v];
      }
    }
    return out;
  };
}

Value median_of(const Line& values) { return quantile_of(values, 0.5); }

Value mean_of(Line values) {
  std::erase_if(values, is_gap);
  Value sum = 0;
  for (const Value& x : values) sum += x;
  return values.empty() ? Value(NAN) : sum / static_cast<double>(values.size());
}

auto less_neighbours(Index inner, Index outer, const std::function<Value(const Line&)>& average) {
  return across([=](const Line& x) {
    Line y = x;
    for (Index v = 0; v < std::ssize(x); ++v) {
      Line near;
      for (Index u = std::max<Index>(v - outer, 0); u <= v + outer && u < std::ssize(x); ++u) {
        if (std::abs(u - v) > inner) near.push_back(x[u]);
      }
      y[v] -= average(near);
    }
    return y;
  });
}

auto filled(double distance, double empty) {
  return across([=](const Line& x) {
    Line y = x;
    for (Index v = 0; v < std::ssize(x); ++v) {
      if (!is_gap(x[v])) continue;
      const auto exponent = [&](Index u) { return std::pow(static_cast<double>(std::abs(u - v)) / distance, 1.3); };
      double least = INFINITY;
      for (Index u = 0; u < std::ssize(x); ++u) least = is_gap(x[u]) ? least : std::min(least, exponent(u));
      Value sum = 0;
      double total = 0;
      for (Index u = 0; u < std::ssize(x); ++u) {
        const double weight = is_gap(x[u]) ? 0 : std::exp(least - exponent(u));
        sum += is_gap(x[u]) ? 0 : weight * x[u];
        total += weight;
      }
      y[v] = total > 0 ? sum / total : empty;
    }
    return y;
  });
}

Line strain_over_3(const Line& x) {
  const Line whole = bridged(x);
  Line y(x.size() - 3);
  for (std::size_t v = 0; v < y.size(); ++v)
    y[v] = is_gap(x[v + 1]) ? NAN : (whole[v + 3] - whole[v]) / (3 * test_step);
  return y;
}

Line by_median_deviation(Line line) {
  const Value median = median_of(line);
  Line sizes;
  for (Value& x : line) sizes.emplace_back(std::abs(x -= median));
  const double deviation = quantile_of(sizes, 0.5) / 0.6744897501960817;
  for (Value& x : line) x *= deviation == 0 ? 0 : 1 / deviation;
  return line;
}

/// The harness makes the second line constant.
Array without_constants(Array array) {
  return on_vectors(std::move(array), [](const Line& line) {
    return std::ranges::count(line, Value{0}) == std::ssize(line) ? Line(line.size(), NAN) : line;
  });
}

const std::vector<Shape> few{{2, 9, 70}, {1, 37, 33}, {1, 5, 1}, {1, 131, 17}, {3, 6, 130}};
const std::vector<Shape> many{{1, 150, 9}, {2, 70, 5}};
constexpr Gaps seen = Gaps::seen_by_reference;

const StageCases cases{
    {.arguments = "reference", .on_array = less_neighbours(-1, 200, median_of), .gaps = seen, .shapes = {{2, 9, 70}}},
    {.arguments = "reference outer=8mm", .on_array = less_neighbours(0, 8, median_of), .gaps = seen, .shapes = few},
    {.arguments = "reference inner=1mm outer=3mm",
     .on_array = less_neighbours(1, 3, median_of),
     .gaps = seen,
     .shapes = few},
    {.arguments = "reference outer=45mm", .on_array = less_neighbours(0, 45, median_of), .gaps = seen, .shapes = many},
    {.arguments = "reference method=mean outer=5mm",
     .on_array = less_neighbours(0, 5, mean_of),
     .data = Data::both,
     .gaps = seen,
     .shapes = few},
    {.arguments = "fill method=nearby distance=1.5mm value=2",
     .on_array = filled(1.5, 2),
     .data = Data::both,
     .gaps = seen,
     .shapes = few},
    {.arguments = "strain gauge=3", .on_array = across(strain_over_3), .data = Data::both, .gaps = seen, .shapes = few},
    {.arguments = "normalize method=mad", .on_line = by_median_deviation, .gaps = seen, .longest = 9000},
    {.arguments = "bad_vectors ratio=50",
     .on_array = without_constants,
     .data = Data::both,
     .gaps = seen,
     .shapes = {{2, 9, 70}, {1, 37, 333}, {1, 4, 9001}}},
};

BACKEND_TEST("a local median is exact for each size of network, with ties, offsets and gaps") {
  for (const bool gaps : {false, true}) {
    const Array input = changed_noise({1, 140, 5}, [&](double x, Index v, Index s) {
      return gaps && (x > 0.8 || (s == 3 && v > 20)) ? NAN : s == 0 ? std::round(2 * x) : s == 1 ? 1e4 + x : x;
    });
    for (const Index reach : {1, 2, 4, 6, 9, 10, 12, 16, 20, 24, 32, 33, 48, 64, 139}) {
      CAPTURE(reach);
      const std::string stage = "reference outer=" + std::to_string(reach) + "mm";
      CHECK(error_in_both_orders(stage, input, less_neighbours(0, reach, median_of)(input), backend) < 2e-7);
    }
  }
}

BACKEND_TEST("fill reaches values whose weights are below the range of a double") {
  const Array input = changed_noise(
      {1, 300, 4}, [](double x, Index v, Index s) { return s == 3 || (v > 2 && v < 297 - 40 * s) ? NAN : x; });
  CHECK(error_in_both_orders("fill method=nearby distance=0.4mm value=7", input, filled(0.4, 7)(input), backend) <
        1e-6);
}

BACKEND_TEST("bad vectors are judged by their deviation in each frame, whatever the offset, scale and memory") {
  struct Variant {
    Scalar precision;
    double offset, scale;
    Index memory;
  };
  const Shape shape{2, 12, 12000};
  const Array noise = random_array(shape);
  for (const auto [precision, offset, scale, memory] :
       {Variant{Scalar::f32, 1e5, 1, 1 << 20}, {Scalar::f32, 0, 1e-25, 0}, {Scalar::f64, 1e11, 1e190, 1 << 20}}) {
    Array input = noise;
    for (Index s = 0; s < shape.sample; ++s) {
      input(0, 2, s) *= 6;
      input(0, 5, s) *= 4;
      input(1, 0, s) /= 6;
      input(1, 7, s) = 0.3;
      input(1, 9, s) = NAN;
      input(1, 11, s) = s < shape.sample / 2 ? -1 : 1;  // Constant in most blocks.
    }
    for (Value& x : input.values) x = (x + offset) * scale;
    for (const Order& order : {all_roles, time_major}) {
      const Outcome got = run_stages("bad_vectors", input, {backend, precision, order, memory});
      const auto column = [&](std::size_t c) {
        const auto* first = reinterpret_cast<const Index*>(got.side_arrays.at(c).bytes.data());
        return std::vector(first, first + got.side_arrays[c].shape[0]);
      };
      CHECK((column(0) == std::vector<Index>{0, 1, 1}));
      CHECK((column(1) == std::vector<Index>{2, 0, 7}));
      CHECK(std::ranges::count_if(got.array.values, is_gap) == 4 * shape.sample);
    }
  }
}

}  // namespace
}  // namespace framepipe::test
