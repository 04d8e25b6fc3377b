#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "io/claims/reading.hpp"

namespace framepipe::claims {
namespace {

constexpr double step = 1e-3;

std::vector<double> even_times(Index size) {
  std::vector<double> times;
  for (Index i = 0; i < size; ++i) times.push_back(50 + static_cast<double>(i) * step);
  return times;
}

void delay(std::vector<double>& times, Index from, double seconds) {
  for (auto time = times.begin() + from; time != times.end(); ++time) *time += seconds;
}

Reading reading_of(std::vector<double> times, std::optional<double> rate = {}, const InputOptions& options = {}) {
  const Dims dims{std::ssize(times)};
  Description found(dims, 1, options);
  found.set_rate(Role::sample, {rate, "rate"});
  found.set_stamps(series_of(std::move(times), "stamps").in("s"));
  found.settle();
  return decide_reading(found, {"file", "samples", dims, {Scalar::f32}});
}

std::vector<Index> break_points(const Reading& reading) {
  std::vector<Index> points;
  for (const Break& next : reading.signal.axes.sample.breaks) points.push_back(next.point);
  return points;
}

void check_times(const Reading& reading, const std::vector<double>& times, double steps = 1e-6) {
  const Axis& axis = reading.signal.axes.sample;
  REQUIRE(axis.step.has_value());
  CHECK(reading.claims.disputes().empty());
  double worst = 0;
  for (Index i = 0; i < axis.size; ++i) worst = std::max(worst, std::abs(axis.coordinate(i) - times.begin()[i]));
  CHECK(worst <= steps * step);
}

TEST_CASE("claims: each gap is found at its place, under jitter and beside bad stamps") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](Index limit) { return static_cast<Index>(random() % static_cast<unsigned>(limit)); };
    std::vector<double> times = even_times(600);
    std::vector<Index> gaps;
    for (Index first = 20 + below(200); first < 560; first += 20 + below(300)) {
      gaps.push_back(first);
      delay(times, first, std::array{1.0, 2.0, 250.0, 6e4, -3.0, -150.0}.begin()[below(6)] * step);
    }
    std::vector<double> stamps = times;
    const double jitter = seed % 2 == 0 ? 0 : 0.2;
    for (double& stamp : stamps) stamp += jitter * step * static_cast<double>(below(201) - 100) / 100;
    stamps.begin()[gaps[0] + 10] = std::array{0.0, 1e9, double{NAN}, stamps.begin()[gaps[0] + 9]}.begin()[below(4)];
    const Reading reading = reading_of(stamps, seed % 4 < 2 ? std::optional(1 / step) : std::nullopt);
    CHECK(break_points(reading) == gaps);
    check_times(reading, times, jitter + 1e-6);
  }
}

TEST_CASE("claims: a bad stamp at either end costs neither the axis nor its start") {
  const std::vector<double> times = even_times(300);
  for (const double bad : {0.0, -1.0, 1e9, double{NAN}}) {
    for (const std::size_t place : {0U, 1U, 298U, 299U}) {
      CAPTURE(bad);
      CAPTURE(place);
      std::vector<double> stamps = times;
      stamps[place] = bad;
      check_times(reading_of(stamps), times);
    }
  }
}

TEST_CASE("claims: one lost sample is found in a list too long to read whole") {
  std::vector<double> times = even_times(700'001);
  delay(times, 333'334, step);
  delay(times, 699'999, 5);
  const Reading reading = reading_of(times);
  CHECK(break_points(reading) == std::vector<Index>{333'334, 699'999});
  check_times(reading, times, 1e-4);
}

TEST_CASE("claims: stamps that are coarser than the samples fit a stated rate") {
  const std::vector<double> times = even_times(1000);
  std::vector<double> stamps = times;
  for (double& stamp : stamps) stamp = std::floor(stamp * 100 + 1e-6) / 100;
  check_times(reading_of(stamps, 1 / step), times);
}

TEST_CASE("claims: a clock that drifts from the stated rate gives the step") {
  std::vector<double> times = even_times(20'000);
  for (double& time : times) time *= 1.0005;
  check_times(reading_of(times, 1 / step), times);
}

TEST_CASE("claims: a rate that changes is neither a rate nor a gap") {
  for (const double factor : {1.02, 2.0}) {
    std::vector<double> times = even_times(1000);
    for (Index i = 800; i < 1000; ++i) delay(times, i, (factor - 1) * step);
    CHECK(reading_of(times).signal.axes.sample.coordinates.size() == 1000);
    CHECK(reading_of(times, 1 / step).claims.disputes().size() == 1);
  }
}

TEST_CASE("claims: the tolerance tells a gap from jitter") {
  std::vector<double> times = even_times(3000);
  delay(times, 1000, 0.02);
  delay(times, 2000, 4);
  CHECK(break_points(reading_of(times)) == std::vector<Index>{1000, 2000});
  for (const ClockTolerance& tolerance : {ClockTolerance{0.03, "s"}, {30, ""}}) {
    CHECK(break_points(reading_of(times, {}, {.tolerance = tolerance})) == std::vector<Index>{2000});
  }
}

TEST_CASE("claims: a given rate makes uneven stamps even, and keeps their pauses") {
  std::vector<double> times = even_times(400);
  for (std::size_t i = 1; i < times.size(); i += 2) times[i] += 0.95 * step * static_cast<double>(i % 7) / 6;
  delay(times, 200, 3600);
  InputOptions options;
  options.overrides.sample.step = step;
  const Reading reading = reading_of(times, {}, options);
  CHECK(break_points(reading) == std::vector<Index>{200});
  check_times(reading, times, 1);
}

TEST_CASE("claims: a step in metres keeps the start and the gaps as counts of steps") {
  std::vector<double> times = even_times(100);
  delay(times, 40, 10 * step);
  InputOptions options;
  options.overrides.sample = {.step = 0.5, .unit = "m"};
  const Axis axis = reading_of(times, {}, options).signal.axes.sample;
  CHECK(axis.start == doctest::Approx(50 / step * 0.5));
  CHECK(axis.coordinate(40) - axis.start == doctest::Approx(25));
}

TEST_CASE("claims: a tie between stated claims is a dispute, which a third or the config ends") {
  const auto verdict = [](const std::vector<Fact>& steps, const InputOptions& options = {}) {
    Description found({100}, 1, options);
    for (const Fact& fact : steps) found.set_step(Role::sample, fact);
    found.settle();
    const Reading reading = decide_reading(found, {"file", "samples", {100}, {Scalar::f32}});
    return reading.claims.disputes().empty() ? reading.signal.axes.sample.step.value_or(0) : -1;
  };
  const Fact one{1, "a"};
  const Fact two{2, "b"};
  CHECK(verdict({one, two}) == -1);
  CHECK(verdict({one, two, two.fallback()}) == -1);
  CHECK(verdict({one, two, two.supporting()}) == 2);
  CHECK(verdict({one, two.supporting(), two.supporting()}) == 1);
  CHECK(verdict({one.fallback(), two.supporting()}) == 2);
  CHECK(verdict({one, Fact{1000, "c"}.in("ms")}) == 1);
  CHECK(verdict({one.in("cubit")}) == 0);
  InputOptions options;
  options.overrides.sample.step = 3;
  CHECK(verdict({one, two}, options) == 3);
}

}  // namespace
}  // namespace framepipe::claims
