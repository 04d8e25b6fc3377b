// Stages on the spectra of whole frames, and the variants that prepare noise and onsets for them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "tests/pipeline/stages/spectra_references.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

constexpr double tau = 2 * std::numbers::pi;

Line vector_at(const Array& x, Index frame, Index vector) {
  const auto first = x.values.begin() + static_cast<Index>(x.place(frame, vector, 0));
  return {first, first + x.shape.sample};
}

/// Each frame is padded to `vectors` and transformed across them. `rule(line, k)` gives the new line of wavenumber k.
Array by_wavenumber(Array x, Index vectors, const std::function<Line(Line, Index)>& rule) {
  for (Index f = 0; f < x.shape.frame; ++f) {
    std::vector<Line> lines(vectors, Line(x.shape.sample));
    for (Index s = 0; s < x.shape.sample; ++s) {
      Line across(vectors);
      for (Index v = 0; v < x.shape.vector; ++v) across[v] = x(f, v, s);
      across = dft(across);
      for (Index k = 0; k < vectors; ++k) lines[k][s] = across[k];
    }
    for (Index k = 0; k < vectors; ++k) lines[k] = rule(lines[k], 2 * k < vectors ? k : k - vectors);
    for (Index s = 0; s < x.shape.sample; ++s) {
      Line across;
      for (const Line& line : lines) across.push_back(line[s] / static_cast<double>(vectors));
      across = dft(across, 1);
      for (Index v = 0; v < x.shape.vector; ++v) x(f, v, s) = across[v].real();
    }
  }
  return x;
}

/// `speed` is in vectors per sample, and `start` in samples.
auto stolt(double speed, double start = 0) {
  return [=](const Array& x) {
    const Index samples = x.shape.sample;
    return by_wavenumber(x, 2 * x.shape.vector, [&](Line line, Index k) {
      const double lateral = speed / 2 * static_cast<double>(k) / static_cast<double>(2 * x.shape.vector);
      Line bins(2 * samples);
      for (Index bin = -samples; bin < samples; ++bin) {
        const double f = static_cast<double>(bin) / static_cast<double>(2 * samples);
        const double source = std::copysign(std::hypot(f, lateral), f);
        if (std::abs(source) > 0.5) continue;
        Value sum;
        const Value turn = std::polar(1.0, -tau * source);
        for (Index s = samples; s-- > 0;) sum = sum * turn + line[s];
        bins[bin < 0 ? bin + 2 * samples : bin] =
            sum * std::polar(k == 0 ? 1 : f / source, tau * (f - source) * start) / static_cast<double>(2 * samples);
      }
      return dft(bins, 1);
    });
  };
}

/// For corners of 0.3, 0.5, 2 and 4 vectors per sample. `direction` is 1 for up, -1 for down, and 0 for both.
auto padded_fan(Index pad_vectors, Index pad_samples, int direction, bool reject) {
  return [=](const Array& x) {
    const Index vectors = x.shape.vector + pad_vectors;
    const Index samples = x.shape.sample + pad_samples;
    return by_wavenumber(x, vectors, [&](Line line, Index k) {
      line.resize(samples);
      return filtered(line, [&](Value bin, Index f) {
        const double speed = k == 0 ? 0 : static_cast<double>(-f * vectors) / static_cast<double>(k * samples);
        const bool nyquist = 2 * f == -samples || 2 * k == -vectors;
        const double counted = direction == 0 ? std::abs(speed) : nyquist ? 0 : direction * speed;
        const double gain = std::clamp(std::min((counted - 0.3) / 0.2, (4 - counted) / 2), 0.0, 1.0);
        return bin * (reject ? 1 - gain : gain);
      });
    });
  };
}

auto smoothly_whitened(double low, double width) {
  return [=](const Line& x) {
    const Line bins = dft(x);
    const double duration = static_cast<double>(x.size()) * test_step;
    const Index window = std::max<Index>(std::llrint(width * duration), 1);
    Line y = filtered(x, [&](Value bin, Index signed_k) -> Value {
      const Index k = std::abs(signed_k);
      const Range near = intersect(Range{k - window / 2, k + (window + 1) / 2}, {0, std::ssize(x) / 2 + 1});
      double sum = 0;
      for (Index i = near.begin; i < near.end; ++i) sum += std::abs(bins[i]);
      const double frequency = static_cast<double>(k) / duration;
      return frequency < low || frequency > 300.01 || sum == 0 ? 0 : bin * static_cast<double>(near.size()) / sum;
    });
    for (Value& value : y) value = value.real();
    return y;
  };
}

auto recursive_sta_lta(double short_points, double long_points) {
  return [=](Line x) {
    const std::array points{short_points, long_points};
    std::array<double, 2> power{};
    std::array<double, 2> weight{1, 1};
    for (std::size_t i = 0; i < x.size(); ++i) {
      for (std::size_t m = 0; m < 2; ++m) {
        power[m] += ((is_gap(x[i]) ? 0 : std::norm(x[i])) - power[m]) / points[m];
        weight[m] += ((is_gap(x[i]) ? 0 : 1) - weight[m]) / points[m];
      }
      const bool known = static_cast<double>(i) >= long_points - 1 && std::min(weight[0], weight[1]) >= 0.5;
      x[i] = is_gap(x[i]) ? NAN : known && power[1] > 0 ? power[0] / weight[0] / (power[1] / weight[1]) : 0;
    }
    return x;
  };
}

/// Of all vectors, if there are no `sources`.
auto stacked_pairs(const std::vector<Index>& sources, Index lags) {
  return [=](const Array& x) {
    Array y({sources.empty() ? x.shape.vector : std::ssize(sources), x.shape.vector, 2 * lags + 1}, x.complex);
    for (Index j = 0; j < y.shape.frame; ++j) {
      const Array each = correlation(sources.empty() ? j : sources[j], lags)(x);
      for (Index v = 0; v < x.shape.vector; ++v) {
        double frames = 0;
        for (Index f = 0; f < x.shape.frame; ++f) {
          if (is_gap(each(f, v, lags))) continue;
          ++frames;
          for (Index lag = 0; lag < y.shape.sample; ++lag) y(j, v, lag) += each(f, v, lag);
        }
        for (Index lag = 0; lag < y.shape.sample; ++lag) y(j, v, lag) *= 1 / frames;
      }
    }
    return y;
  };
}

/// For 7 velocities from 0.5 to 2, up to 310 Hz.
auto phase_shift(double low) {
  return [=](const Array& x) {
    const double duration = static_cast<double>(x.shape.sample) * test_step;
    const auto first = static_cast<Index>(std::ceil(low * duration));
    Array y({x.shape.frame, 7, static_cast<Index>(310 * duration) + 1 - first});
    for (Index f = 0; f < x.shape.frame; ++f) {
      Array sums({1, 7, y.shape.sample});
      double present = 0;
      for (Index v = 0; v < x.shape.vector; ++v) {
        if (is_gap(x(f, v, 0))) continue;
        ++present;
        const Line bins = dft(vector_at(x, f, v));
        for (Index i = 0; i < std::ssize(sums.values); ++i) {
          const Index k = first + i % y.shape.sample;
          const Index speed = i / y.shape.sample;
          const double delay = static_cast<double>(v) * test_step / (0.5 + 0.25 * static_cast<double>(speed));
          const double angle = std::arg(bins[k]) + tau * static_cast<double>(k) / duration * delay;
          if (bins[k] != Value{}) sums.values[i] += std::polar(1.0, angle);
        }
      }
      for (Index i = 0; i < std::ssize(sums.values); ++i) {
        y.values[y.place(f, 0, 0) + i] = std::abs(sums.values[i]) / present;
      }
    }
    return y;
  };
}

const std::vector<Shape> planes{{2, 21, 37}, {1, 32, 64}, {3, 17, 30}, {1, 2, 8}, {2, 6, 3}};
const std::vector<Shape> gathers{{2, 19, 101}, {1, 5, 64}, {20, 3, 30}};

const StageCases cases{
    {.arguments = "migrate speed=1.3", .on_array = stolt(1.3), .gaps = Gaps::bridged_restored, .shapes = planes},
    {.arguments = "axis start=40.5ms step=1ms migrate speed=5", .on_array = stolt(5, 40.5), .shapes = planes},
    {.arguments = "fk_filter velocities=[0.3,0.5,2,4] direction=up pad=[4,6]",
     .on_array = padded_fan(4, 6, 1, false),
     .gaps = Gaps::bridged_restored,
     .shapes = planes},
    {.arguments = "fk_filter velocities=[0.3,0.5,2,4] direction=down reject=true",
     .on_array = padded_fan(0, 0, -1, true),
     .shapes = planes},
    {.arguments = "whiten low=60.01 high=300.01 smooth=41.3",
     .on_line = smoothly_whitened(60.01, 41.3),
     .gaps = Gaps::bridged_restored,
     .shortest = 8,
     .longest = 300},
    {.arguments = "whiten low=0 high=300.01 smooth=30.1", .on_line = smoothly_whitened(0, 30.1), .longest = 256},
    {.arguments = "sta_lta short=5 long=70 method=recursive",
     .on_line = recursive_sta_lta(5, 70),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .shortest = 70},
    {.arguments = "correlate_all max_lag=9",
     .on_array = stacked_pairs({}, 9),
     .data = Data::both,
     .gaps = Gaps::bridged,
     .shapes = {{3, 7, 50}, {1, 1, 10}, {2, 5, 901}, {1, 70, 13}, {17, 4, 23}}},
    {.arguments = "correlate_all max_lag=0 sources=[2,0,2]",
     .on_array = stacked_pairs({2, 0, 2}, 0),
     .gaps = Gaps::bridged,
     .shapes = {{3, 19, 15}, {2, 3, 3000}}},
    {.arguments =
         "axis along=vector step=1mm dispersion velocities={\"start\":0.5,\"stop\":2,\"count\":7} low=41 high=310",
     .on_array = phase_shift(41),
     .gaps = Gaps::bridged,
     .shapes = gathers},
    {.arguments =
         "axis along=vector step=1mm dispersion velocities={\"start\":0.5,\"stop\":2,\"count\":7} low=0 high=310",
     .on_array = phase_shift(0),
     .shapes = gathers},
};

BACKEND_TEST("migration collapses a hyperbola to its apex") {
  Array x({1, 80, 120});
  for (Index v = 0; v < 80; ++v) {
    const double arrival = std::hypot(2 * static_cast<double>(v - 35) / 1.5, 60);
    for (Index s = 0; s < 120; ++s) {
      const double a = std::pow(0.3 * (static_cast<double>(s) - arrival), 2);
      x(0, v, s) = (1 - 2 * a) * std::exp(-a);
    }
  }
  const Array y = run_stages("migrate speed=1.5 envelope power", x, {backend}).array;
  const auto peak = std::ranges::max_element(y.values, {}, [](Value value) { return value.real(); });
  CHECK(static_cast<std::size_t>(peak - y.values.begin()) == y.place(0, 35, 60));
  double near = 0;
  double all = 0;
  for (Index v = 0; v < 80; ++v) {
    for (Index s = 0; s < 120; ++s) {
      all += y(0, v, s).real();
      if (std::abs(v - 35) <= 6 && std::abs(s - 60) <= 8) near += y(0, v, s).real();
    }
  }
  CHECK(near > 0.9 * all);
}

BACKEND_TEST("fk_filter's direction follows the coordinates") {
  Array up({1, 20, 40});
  for (Index v = 0; v < 20; ++v) {
    for (Index s = 0; s < 40; ++s) up(0, v, s) = std::cos(tau * static_cast<double>(s - v) / 5);
  }
  const std::string fan = "fk_filter velocities=[0.3,0.5,2,4] direction=";
  CHECK(relative_error(run_stages(fan + "up", up, {backend}).array, up) < 2e-6);
  CHECK(relative_error(
            run_stages("select along=vector step=-1 " + fan + "up select along=vector step=-1", up, {backend}).array,
            up) < 2e-6);
  CHECK(relative_error(run_stages(fan + "down", up, {backend}).array, Array(up.shape)) < 2e-6);
}

BACKEND_TEST("long transforms and small memories change no wavefield") {
  struct Trial {
    const char* chain;
    Shape shape;
    Index memory;
    const char* planned;
  };
  for (const auto& [chain, shape, memory, planned] :
       {Trial{"migrate speed=1.3", {1, 300, 500}, 1 << 20, "pass 3"}, Trial{"migrate speed=1.3", {1, 1280, 18}, 0, ""},
        Trial{"migrate speed=9", {1, 17, 2500}, 0, ""},
        Trial{"fk_filter velocities=[0.3,0.5,2,4] pad=[12,2] direction=up", {1, 500, 6}, 0, ""},
        Trial{"fk_filter velocities=[0.3,0.5,2,4] pad=[21,0] direction=down", {1, 1000, 6}, 0, ""},
        Trial{"fk_filter velocities=[0.3,0.5,2,4] pad=[20,100]", {1, 300, 500}, 1 << 20, "pass 3"},
        Trial{"whiten low=0 high=100 smooth=2", {1, 17, 4000}, 0, ""},
        Trial{"sta_lta short=50 long=9000 method=recursive", {1, 1, 400000}, 1 << 20, ""},
        Trial{"correlate_all max_lag=1100", {2, 18, 2400}, 1 << 21, ""},
        Trial{"correlate_all max_lag=20", {2, 20, 9000}, 1 << 20, ""},
        Trial{"correlate_all max_lag=50", {100, 20, 150}, 1 << 20, "pass 2"}}) {
    Array x = random_array(shape);
    x(0, 0, 3) = NAN;
    for (Index s = 0; shape.vector > 1 && s < shape.sample; ++s) x(0, 2, s) = NAN;
    const Outcome got = run_stages(chain, x, {.backend = backend, .memory = memory});
    const std::string words = chain;
    INFO(words, got.plan);
    CHECK(got.plan.find(planned) != std::string::npos);
    CHECK(relative_error(got.array, run_stages(chain, x, {.precision = Scalar::f64}).array) < 1e-5);
  }
}

BACKEND_TEST("an offset costs neither smooth whitening nor dispersion any precision") {
  Array x = random_array({1, 18, 1000});
  for (Value& value : x.values) value = static_cast<float>(value.real() + 1e4);
  for (const char* stage :
       {"whiten low=2 high=100 smooth=9",
        "axis along=vector step=1mm dispersion velocities={\"start\":1,\"stop\":2,\"count\":5} low=2 high=100"}) {
    CHECK(relative_error(run_stages(stage, x, {backend}).array,
                         run_stages(stage, x, {.precision = Scalar::f64}).array) < 1e-5);
  }
}

BACKEND_TEST("all pairs stream to an output that is far larger than memory") {
  const Array x = random_array({2, 200, 60});
  const Outcome got = run_stages("correlate_all max_lag=10", x, {.backend = backend, .memory = 1 << 20});
  INFO(got.plan);
  CHECK(got.plan.find("2 x 200 x 41 complex64") != std::string::npos);
  CHECK(got.plan.find("200 x 200 x 41 complex64") == std::string::npos);
  CHECK(relative_error(got.array, stacked_pairs({}, 10)(x)) < 2e-6);
}

TEST_CASE("pairs and dispersion images have true axes") {
  const Array x = random_array({3, 6, 100});
  const Signal pairs = run_stages("correlate_all max_lag=4 sources=[5,0,1]", x).signal;
  CHECK(pairs.axes.frame.coordinate(0) == doctest::Approx(0.005));
  CHECK(pairs.axes.frame.coordinate(2) == doctest::Approx(0.001));
  CHECK(pairs.axes.frame.unit == pairs.axes.vector.unit);
  CHECK(pairs.axes.sample.start == doctest::Approx(-0.004));
  CHECK(pairs.stacked == 3);
  const Signal image =
      run_stages("axis along=vector step=1mm dispersion velocities={\"start\":1,\"stop\":2,\"count\":5} low=15 high=55",
                 x)
          .signal;
  CHECK(image.axes.vector.coordinate(4) == doctest::Approx(2));
  CHECK(image.axes.vector.unit == "m/s");
  CHECK(image.axes.sample.coordinate(3) == doctest::Approx(50));
}

TEST_CASE("wavefield stages refuse what does not fit") {
  for (const char* stage :
       {"correlate_all max_lag=100", "correlate_all max_lag=3 sources=[6]", "analytic migrate speed=1",
        "axis step=1mm migrate speed=1", "fk_filter velocities=[0.3,0.5,2,4] pad=5",
        "axis along=vector step=1mm dispersion velocities={\"start\":-1,\"stop\":2,\"count\":5} low=15 high=55",
        "axis along=vector step=1mm dispersion velocities={\"start\":1,\"stop\":2,\"count\":5} low=11 high=12"}) {
    CHECK_THROWS_AS(run_stages(stage, random_array({1, 6, 100})), UsageError);
  }
}

}  // namespace
}  // namespace framepipe::test
