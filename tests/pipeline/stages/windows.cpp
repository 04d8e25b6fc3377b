#include <doctest/doctest.h>

#include "base/error.hpp"
#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

using Reference = std::function<Line(const Line&)>;

Value mean_of(const Line& window) {
  Value sum = 0;
  for (const Value& x : window) sum += x;
  return sum / static_cast<double>(window.size());
}

Value rms_of(const Line& window) {
  double sum = 0;
  for (const Value& x : window) sum += std::norm(x);
  return std::sqrt(sum / static_cast<double>(window.size()));
}

Value median_of(const Line& window) { return quantile_of(window, 0.5); }

Reference moving(Index size, Value (*statistic)(const Line&)) {
  return [=](const Line& line) {
    Line result = line;
    Line window;
    for (Index i = 0; i < std::ssize(line); ++i) {
      if (std::isnan(line[i].real())) continue;
      window.clear();
      std::copy_if(line.begin() + std::max<Index>(i - size / 2, 0),
                   line.begin() + std::min(i + (size - 1) / 2 + 1, std::ssize(line)), std::back_inserter(window),
                   [](Value x) { return !std::isnan(x.real()); });
      result[i] = statistic(window);
    }
    return result;
  };
}

Reference less(const Reference& baseline) {
  return [=](Line line) {
    std::transform(line.begin(), line.end(), baseline(line).begin(), line.begin(), std::minus{});
    return line;
  };
}

Reference agc(Index size) {
  return [=](Line line) {
    const Line rms = moving(size, rms_of)(line);
    for (std::size_t i = 0; i < line.size(); ++i) line[i] = rms[i] == 0.0 ? 0 : line[i] / rms[i].real();
    return line;
  };
}

Reference despike(Index size, double threshold) {
  return [=](Line line) {
    const Line median = moving(size, median_of)(line);
    Line distance = line;
    for (std::size_t i = 0; i < line.size(); ++i) distance[i] = std::abs(line[i] - median[i]);
    const Line usual = moving(size, median_of)(distance);
    for (std::size_t i = 0; i < line.size(); ++i) {
      if (distance[i].real() > threshold * usual[i].real()) line[i] = median[i];
    }
    return line;
  };
}

Reference sta_lta(Index short_size, Index long_size) {
  return [=](const Line& line) {
    Line result(line.size());
    for (Index end = 1; end <= std::ssize(line); ++end) {
      const auto power = [&](Index size) {
        Line window(line.begin() + end - size, line.begin() + end);
        std::erase_if(window, [](Value x) { return std::isnan(x.real()); });
        return 2 * std::ssize(window) < size ? 0 : std::norm(rms_of(window));
      };
      const double usual = end < long_size ? 0 : power(long_size);
      result[end - 1] = std::isnan(line[end - 1].real()) ? NAN : usual == 0 ? 0 : power(short_size) / usual;
    }
    return result;
  };
}

StageCase skipping(const char* arguments, const Reference& reference, Data data, Index longest = 3000) {
  return {
      .arguments = arguments, .on_line = reference, .data = data, .gaps = Gaps::seen_by_reference, .longest = longest};
}

const StageCases cases{
    skipping("smooth window=4", moving(4, mean_of), Data::both, 70001),
    skipping("smooth window=37 method=rms", moving(37, rms_of), Data::both),
    skipping("demean window=150", less(moving(150, mean_of)), Data::both),
    skipping("agc window=21", agc(21), Data::both),
    skipping("smooth window=5 method=median", moving(5, median_of), Data::real),
    skipping("demean window=24 method=median", less(moving(24, median_of)), Data::real, 1100),
    skipping("despike window=9 threshold=2.7", despike(9, 2.7), Data::real, 1100),
    {.arguments = "sta_lta short=5 long=130",
     .on_line = sta_lta(5, 130),
     .data = Data::both,
     .gaps = Gaps::seen_by_reference,
     .shortest = 130,
     .longest = 3000},
};

double with_gaps(double noise, Index vector, Index sample) {
  return vector % 2 == 1 && (sample % 11 == 3 || (sample > 200 && sample < 420)) ? NAN : noise;
}

BACKEND_TEST("moving sums at each window where the method changes") {
  const Array whole = random_array({1, 9, 1500});
  const Array gappy = changed_noise(whole.shape, with_gaps);
  for (const Index size : {2, 15, 16, 17, 32, 80, 81, 128, 700, 1100, 5000}) {
    CAPTURE(size);
    for (const Array* input : {&whole, &gappy}) {
      const Array want = on_vectors(*input, less(moving(size, mean_of)));
      CHECK(error_in_both_orders("demean window=" + std::to_string(size), *input, want, backend) < 2e-6);
    }
  }
}

BACKEND_TEST("moving medians at each window where the method changes") {
  for (const Index size : {1, 2, 4, 5, 10, 11, 22, 23, 46, 47, 94, 95, 190, 191, 200, 201}) {
    CAPTURE(size);
    const Array input = changed_noise(
        {1, 9, 700}, [](double x, Index v, Index s) { return with_gaps(v < 4 ? std::round(3 * x) : x, v, s); });
    const Array want = on_vectors(input, moving(size, median_of));
    CHECK(error_in_both_orders("smooth method=median window=" + std::to_string(size), input, want, backend) < 1e-7);
  }
}

BACKEND_TEST("despike on lines of several tiles") {
  const Array input = changed_noise({1, 9, 4500}, with_gaps);
  const Array few = changed_noise({1, 2, 4500}, with_gaps);
  for (const Index size : {4, 21, 40, 95, 191}) {
    CAPTURE(size);
    const Array& some = size < 50 ? input : few;
    const std::string stage = "despike threshold=2.7 window=" + std::to_string(size);
    const Array want = on_vectors(some, despike(size, 2.7));
    CHECK(error_in_both_orders(stage, some, want, backend) < 1e-7);
    CHECK(error_in_both_orders(stage, some, want, backend, 0, Scalar::f64) < 1e-15);
  }
}

/// The mean square of each window i - before ... i + after. It subtracts sums, so the values must be of one size.
std::vector<double> powers_of(const Line& line, Index before, Index after) {
  std::vector<double> totals{0};
  for (const Value& x : line) totals.push_back(totals.back() + std::norm(x));
  std::vector<double> powers;
  for (Index i = 0; i < std::ssize(line); ++i) {
    const Range window = intersect(Range{i - before, i + after + 1}, {0, std::ssize(line)});
    powers.push_back((totals[window.end] - totals[window.begin]) / static_cast<double>(window.size()));
  }
  return powers;
}

BACKEND_TEST("moving powers of long lines, among them tiny, huge and silent ones") {
  const Array input = changed_noise({1, 35, 20011}, [](double x, Index v, Index) {
    return x * (v == 1 ? 1e-25 : v == 2 ? 1e25 : v == 3 ? 1e-13 : v == 33 ? 0 : 1);
  });
  for (const auto& sizes : {std::pair<Index, Index>{3, 31}, {16, 144}, {25, 300}, {200, 4000}, {4099, 17001}}) {
    const Index brief = sizes.first;
    const Index size = sizes.second;
    CAPTURE(size);
    const Array ratios = on_vectors(input, [&](Line line) {
      const std::vector<double> above = powers_of(line, brief - 1, 0);
      const std::vector<double> below = powers_of(line, size - 1, 0);
      for (Index i = 0; i < std::ssize(line); ++i) line[i] = i < size - 1 || below[i] == 0 ? 0 : above[i] / below[i];
      return line;
    });
    const Array gained = on_vectors(input, [&](Line line) {
      const std::vector<double> powers = powers_of(line, size / 2, (size - 1) / 2);
      for (Index i = 0; i < std::ssize(line); ++i) line[i] *= powers[i] == 0 ? 0 : 1 / std::sqrt(powers[i]);
      return line;
    });
    const std::string sta_lta = "sta_lta short=" + std::to_string(brief) + " long=" + std::to_string(size);
    CHECK(error_in_both_orders(sta_lta, input, ratios, backend) < 5e-7);
    CHECK(error_in_both_orders("agc window=" + std::to_string(size), input, gained, backend) < 5e-7);
  }
}

BACKEND_TEST("moving medians of long windows") {
  const Array input = changed_noise({1, 1, 9500}, [](double x, Index, Index s) { return with_gaps(x, 1, s); });
  for (const Index size : {301, 4500}) {
    CAPTURE(size);
    const std::string stage = "smooth method=median window=" + std::to_string(size);
    const Array want = on_vectors(input, moving(size, median_of));
    CHECK(relative_error(run_stages(stage, input, {backend}).array, want) < 1e-7);
    CHECK(relative_error(run_stages(stage, input, {backend, Scalar::f64}).array, want) < 1e-15);
  }
}

BACKEND_TEST("a moving rms returns to 1 after a burst") {
  const Array input = array_of({1, 9, 4000}, [](Index, Index v, Index s) { return s == 700 + v ? 1e5 : 1; });
  for (const Index size : {5, 50, 1000}) {
    const Array got = run_stages("smooth method=rms window=" + std::to_string(size), input, {backend}).array;
    double worst = 0;
    for (Index v = 0; v < 9; ++v) {
      for (Index s = 701 + v + size / 2; s < 4000; ++s) worst = std::max(worst, std::abs(got(0, v, s) - 1.0));
    }
    CHECK(worst < 1e-6);
  }
}

BACKEND_TEST("a windowed demean is accurate on a large, drifting offset") {
  const Array input = changed_noise({1, 9, 2500}, [](double x, Index v, Index s) {
    return with_gaps(x + 1e5 + 0.01 * static_cast<double>(s), v, s);
  });
  for (const Index size : {6, 40, 600}) {
    const Array want = on_vectors(input, less(moving(size, mean_of)));
    CHECK(error_in_both_orders("demean window=" + std::to_string(size), input, want, backend) < 5e-6);
  }
  const Array want = on_vectors(input, less(moving(10, median_of)));
  CHECK(error_in_both_orders("demean method=median window=10", input, want, backend) < 1e-6);
}

BACKEND_TEST("silence gives zeros, not missing values") {
  const Array silence({1, 2, 300});
  for (const char* stage : {"agc window=9", "sta_lta short=2 long=20", "smooth method=rms window=9"}) {
    CHECK(run_stages(stage, silence, {backend}).array.values == silence.values);
  }
}

TEST_CASE("window stages refuse what has no meaning") {
  CHECK_THROWS_AS(run_stages("sta_lta short=50 long=5", random_array({1, 1, 99})), UsageError);
  CHECK_THROWS_AS(run_stages("smooth window=0", random_array({1, 1, 99})), UsageError);
  CHECK_THROWS_AS(run_stages("smooth window=3 method=median", random_array({1, 1, 99}, true)), UsageError);
  CHECK_THROWS_AS(run_stages("despike window=3", random_array({1, 1, 99}, true)), UsageError);
}

}  // namespace
}  // namespace framepipe::test
