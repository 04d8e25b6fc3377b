// Stages that move values onto another grid, and CFAR by rank.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// Missing outside the line, and where the nearest point is.
Value value_at(const Line& line, double place) {
  if (std::abs(place - std::round(place)) < 1e-9) place = std::round(place);
  if (place < 0 || place > static_cast<double>(line.size() - 1)) return NAN;
  const Value low = line[static_cast<std::size_t>(place)];
  const Value high = line[static_cast<std::size_t>(std::ceil(place))];
  const double fraction = place - std::floor(place);
  return is_gap(low) || is_gap(high) ? (fraction < 0.5 ? low : high) : low + (high - low) * fraction;
}

Line vector_of(const Array& x, Index f, Index v) { return {&x(f, v, 0), &x(f, v, 0) + x.shape.sample}; }

Array filled(const Shape& shape, const std::function<Value(Index, Index, Index)>& value) {
  Array y(shape);
  const Tiling points(whole(shape), {1, 1, 1}, all_roles);
  for (Index i = 0; i < points.size(); ++i) {
    const auto [f, v, s] = corner(points[i]);
    y(f, v, s) = value(f, v, s);
  }
  return y;
}

Line regridded(const Line& line) {
  Line result;
  for (double k = 0; k * 0.6667 <= static_cast<double>(line.size() - 1); ++k)
    result.push_back(value_at(line, k * 0.6667));
  return result;
}

/// The points lie at 1, 1, 1.7, 4, 4 and 4.
Line regridded_unevenly(const Line& x) {
  const auto mean = [&](Index first, Index last) {
    Value sum = 0;
    double present = 0;
    for (Index i = first; i <= last; ++i) sum += is_gap(x[i]) ? 0 : x[i], present += is_gap(x[i]) ? 0 : 1;
    return sum / present;
  };
  Line result;
  for (const double place : {0.0, 0.6 / 0.7, 1 + 0.5 / 2.3, 1 + 1.1 / 2.3, 1 + 1.7 / 2.3, 2.0}) {
    result.push_back(value_at({mean(0, 1), x[2], mean(3, 5)}, place));
  }
  return result;
}

Array hung(const Array& x) {
  const std::array delays{10.3, 0.0, 17.6, 5.0};
  Array y({x.shape.frame, 4, x.shape.sample + 18});
  for (Index line = 0; line < 4 * x.shape.frame; ++line) {
    const Line values = vector_of(x, line / 4, line % 4);
    for (Index s = 0; s < y.shape.sample; ++s)
      y(line / 4, line % 4, s) = value_at(values, static_cast<double>(s) - delays.at(line % 4));
  }
  return y;
}

Array aligned(const Array& x) {
  Array y(x.shape);
  for (Index line = 0; line < x.shape.frame * x.shape.vector; ++line) {
    const Line values = vector_of(x, 0, line);
    double peak = NAN;
    for (const Value& value : values) peak = std::fmax(peak, std::abs(value));
    const auto onset = std::ranges::find_if(values, [&](Value value) { return std::abs(value) >= 0.9 * peak; });
    const Index shift = onset == values.end() ? 0 : onset - values.begin() - 2;
    for (Index s = 0; s < x.shape.sample; ++s)
      y(0, line, s) = s + shift >= 0 && s + shift < x.shape.sample ? values[s + shift] : 0;
  }
  return y;
}

/// Beams go round backwards from 170 degrees in steps of 10, so that 36 close the circle.
Array scanned(const Array& x) {
  return filled({x.shape.frame, 13, 19}, [&](Index f, Index i, Index k) -> Value {
    const double across = -0.31 + 0.05 * static_cast<double>(i);
    const double down = -0.43 + 0.05 * static_cast<double>(k) + 0.02;
    const double beam = std::fmod(17 - std::atan2(across, down) * 18 / std::numbers::pi + 36, 36);
    Line ring;
    for (Index v = 0; v < x.shape.vector; ++v)
      ring.push_back(value_at(vector_of(x, f, v), (std::hypot(across, down) - 0.05) / 0.01));
    if (ring.size() == 36) ring.push_back(ring[0]);
    return value_at(ring, beam);
  });
}

/// Trains on `vectors` x 4 cells to each side, around a guard of 0 x 1, and wraps.
std::function<Array(const Array&)> ranked(Index vectors) {
  return [=](const Array& x) {
    std::vector<double> factors(1000);
    return filled(x.shape, [&](Index f, Index v, Index s) -> Value {
      std::vector<double> cells;
      for (Index dv = -vectors; dv <= vectors; ++dv) {
        for (Index at = std::max<Index>(s - 5, 0); at <= std::min(s + 5, x.shape.sample - 1); ++at) {
          const Value cell = x(f, (v + dv + 10 * x.shape.vector) % x.shape.vector, at);
          if ((dv != 0 || std::abs(at - s) > 1) && !is_gap(cell)) cells.push_back(std::abs(cell));
        }
      }
      const std::size_t place = (3 * cells.size() + 3) / 4;
      if (place == 0) return NAN;
      double& factor = factors[cells.size()];
      for (double step = factor == 0 ? 1024 : 0; step > 1e-14; step /= 2) {
        double pfa = 1;
        for (std::size_t i = 0; i < place; ++i) pfa /= 1 + (factor + step) / static_cast<double>(cells.size() - i);
        factor += pfa > 1e-3 ? step : 0;
      }
      std::ranges::nth_element(cells, cells.begin() + static_cast<Index>(place) - 1);
      return std::abs(x(f, v, s)) * (cells[place - 1] == 0 ? 0 : 1 / (factor * cells[place - 1]));
    });
  };
}

constexpr Gaps seen = Gaps::seen_by_reference;
const std::vector<Shape> small_frames{{2, 3, 37}, {1, 20, 6}, {3, 1, 18}};

const StageCases warps{
    {.arguments = "regrid step=0.0006667",
     .on_line = regridded,
     .data = Data::both,
     .gaps = seen,
     .shortest = 2,
     .longest = 5003},
    {.arguments = "regrid step=0.6m coordinates=[1,1,1.7,4,4,4]",
     .on_line = regridded_unevenly,
     .data = Data::both,
     .gaps = seen,
     .shortest = 6,
     .longest = 6},
    {.arguments = "axis step=0.1m topography elevation=[100,101.03,99.27,100.53]",
     .on_array = hung,
     .data = Data::both,
     .gaps = seen,
     .shapes = {{2, 4, 50}, {3, 4, 1}, {1, 4, 9001}}},
    {.arguments = "align fraction=0.9 to=2",
     .on_array = aligned,
     .data = Data::both,
     .gaps = seen,
     .shortest = 3,
     .longest = 5003},
    {.arguments = "axis along=vector start=170deg step=-10deg axis start=3cm step=1cm scan_convert radius=0.02 "
                  "x={\"start\":-0.31,\"stop\":0.29,\"count\":13} z={\"start\":-0.43,\"stop\":0.47,\"count\":19}",
     .on_array = scanned,
     .data = Data::both,
     .gaps = seen,
     .shapes = {{2, 36, 40}, {19, 5, 30}, {1, 21, 33}}},
    {.arguments = "abs cfar train=[1,4] guard=[0,1] pfa=1e-3 rank=0.75 wrap=true",
     .on_array = ranked(1),
     .gaps = seen,
     .shapes = small_frames},
    {.arguments = "abs cfar train=[10,4] guard=[0,1] pfa=1e-3 rank=0.75 wrap=true",
     .on_array = ranked(10),
     .gaps = seen,
     .shapes = small_frames},
};

BACKEND_TEST("scan_convert gives the same picture in small blocks") {
  const std::string stages =
      "axis along=vector start=-40deg step=1deg axis step=0.1mm scan_convert "
      "x={\"start\":-0.2,\"stop\":0.2,\"count\":300} "
      "z={\"start\":0,\"stop\":0.3,\"count\":400}";
  const Array input = random_array({1, 81, 3000});
  const Array whole = run_stages(stages, input, {backend}).array;
  CHECK_LE(relative_error(run_stages(stages, input, {.backend = backend, .memory = 1 << 20}).array, whole), 1e-6);
}

}  // namespace
}  // namespace framepipe::test
