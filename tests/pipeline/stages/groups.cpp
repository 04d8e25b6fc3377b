// Groups of frames, and the stages that rearrange axes.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

Array frames_of(const Array& all, Index first, Index frames) {
  Array part({frames, all.shape.vector, all.shape.sample}, all.complex);
  std::copy_n(&all(first, 0, 0), part.values.size(), part.values.begin());
  return part;
}

/// What the stages give for each group as a recording of its own.
Array one_by_one(const std::string& arguments, const Array& input, Index size) {
  Array all({});
  for (Index first = 0; first < input.shape.frame; first += size) {
    const Array one = run_stages(arguments, frames_of(input, first, size), {.precision = Scalar::f64}).array;
    all.shape = {all.shape.frame + one.shape.frame, one.shape.vector, one.shape.sample};
    all.values.insert(all.values.end(), one.values.begin(), one.values.end());
  }
  return all;
}

BACKEND_TEST("each group of frames is a line of its own") {
  struct Trial {
    Shape shape;
    Order order;
    Index memory = 0;
  };
  const std::array trials{Trial{{36, 3, 20}, all_roles},
                          Trial{{36, 3, 67}, all_roles},
                          Trial{{24, 3, 1}, {Role::vector, Role::sample, Role::frame}},
                          Trial{{36, 3, 17}, {Role::vector, Role::frame, Role::sample}},
                          Trial{{72, 3, 5}, {Role::sample, Role::vector, Role::frame}},
                          Trial{{60, 3, 700}, all_roles, 1 << 20}};
  for (const std::string stages :
       {"detrend@ taper window=hann@ fft size=16@", "highpass cutoff=100 order=2@", "mean_frequency@",
        "decimate factor=5@", "select start=2 stop=9@", "shift by=[0.5,-2,1.25]@", "smooth window=3@"}) {
    const auto spelt = [&](const std::string& options) {
      std::string text;
      for (const char letter : stages) text += letter == '@' ? options : std::string(1, letter);
      return text;
    };
    for (const Trial& trial : trials) {
      INFO(fmt::format("{} on {}", stages, to_string(trial.shape)));
      Array input = random_array(trial.shape, trial.shape.sample != 20 || stages == "mean_frequency@");
      if (trial.shape.sample != 67) input(11, 1, 0) = input(12, 1, 0) = input(17, 2, 0) = NAN;
      const Array want = one_by_one(spelt(" along=frame"), input, 12);
      const Outcome got =
          run_stages(spelt(" along=frame group=12"), input, {backend, Scalar::f32, trial.order, trial.memory});
      CHECK_LE(relative_error(got.array, want), 2e-5);
    }
  }
}

BACKEND_TEST("stats has an entry for each group of frames") {
  const Array input = random_array({35, 2, 40});
  const Array want = run_stages("stack along=frame size=5", input, {.precision = Scalar::f64}).array;
  for (const Order& order : {all_roles, Order{Role::vector, Role::sample, Role::frame}}) {
    const SideArray means =
        run_stages("stats along=frame group=5", input, {backend, Scalar::f32, order}).side_arrays[0];
    REQUIRE(means.shape == std::vector<Index>{7, 2, 40});
    Array got(want.shape);
    for (std::size_t i = 0; i < got.values.size(); ++i)
      got.values[i] = reinterpret_cast<const double*>(means.bytes.data())[i];
    CHECK_LE(relative_error(got, want), 1e-6);
  }
}

TEST_CASE("groups keep true axes, and tell of bridged values") {
  Array input = random_array({24, 1, 2}, true);
  const auto frames = [&](const std::string& stages) {
    return run_stages("axis along=frame step=1ms " + stages, input).signal.axes.frame;
  };
  CHECK(frames("demean along=frame group=8") == frames("abs"));
  const Axis centres = frames("mean_frequency along=frame group=8");
  CHECK(centres.start == doctest::Approx(3.5 * test_step));
  CHECK(centres.step.value_or(0) == doctest::Approx(8 * test_step));
  CHECK(frames("decimate factor=3 along=frame group=8").coordinate(4) == doctest::Approx(11 * test_step));
  CHECK(frames("select stop=5 along=frame group=8 mean_frequency along=frame group=5").coordinate(2) ==
        doctest::Approx(18 * test_step));
  const Signal bursts = run_stages("swap roles=[frame,vector] group=8", input).signal;
  CHECK(bursts.axes.frame.coordinate(2) == doctest::Approx(16 * test_step));
  CHECK(bursts.axes.vector.step == test_step);
  CHECK_THROWS_WITH(frames("demean along=frame group=7"), doctest::Contains("24 frames do not make whole groups of 7"));
  CHECK_THROWS_WITH(frames("demean group=8"), doctest::Contains("set along: frame"));
  input(3, 0, 0) = NAN;
  CHECK(run_stages("fft along=frame group=8", input).warnings.size() == 1);
}

std::function<Array(const Array&)> swapped(Role first, Role second, Index group = 0) {
  return [=](const Array& x) {
    const Index size = group > 0 ? group : x.shape[first];
    Shape shape = x.shape;
    shape[first] = x.shape[first] / size * x.shape[second];
    shape[second] = size;
    Array y(shape);
    const Tiling points(whole(shape), {1, 1, 1}, all_roles);
    for (Index i = 0; i < points.size(); ++i) {
      const PerRole<Index> to = corner(points[i]);
      PerRole<Index> from = to;
      from[first] = to[first] / x.shape[second] * size + to[second];
      from[second] = to[first] % x.shape[second];
      y(to.frame, to.vector, to.sample) = x(from.frame, from.vector, from.sample);
    }
    return y;
  };
}

const std::vector<Shape> grouped_shapes{{6, 5, 31}, {90, 2, 7}, {3, 1, 1}, {60, 9, 2}, {30, 1, 70}, {21, 37, 150}};

const StageCases swaps{
    {.arguments = "swap roles=[sample,vector]",
     .on_array = swapped(Role::vector, Role::sample),
     .shapes = grouped_shapes},
    {.arguments = "swap roles=[frame,vector] group=3",
     .on_array = swapped(Role::frame, Role::vector, 3),
     .data = Data::complex,
     .shapes = grouped_shapes},
    {.arguments = "swap roles=[frame,sample] group=3",
     .on_array = swapped(Role::frame, Role::sample, 3),
     .gaps = Gaps::seen_by_reference,
     .shapes = grouped_shapes},
};

}  // namespace
}  // namespace framepipe::test
