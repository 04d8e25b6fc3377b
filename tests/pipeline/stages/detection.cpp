#include <doctest/doctest.h>
#include <fmt/core.h>

#include "base/error.hpp"
#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

struct Ring {
  Index train_vectors;
  Index train_samples;
  Index guard_vectors;
  Index guard_samples;
  bool wrap;

  std::string stage() const {
    return fmt::format("abs cfar train=[{},{}] guard=[{},{}] pfa=1e-4 wrap={}", train_vectors, train_samples,
                       guard_vectors, guard_samples, wrap);
  }

  double threshold(const Array& x, Index f, Index v, Index s) const {
    const Shape& shape = x.shape;
    const Index reach = train_samples + guard_samples;
    double sum = 0;
    double cells = 0;
    for (Index dv = -train_vectors - guard_vectors; dv <= train_vectors + guard_vectors; ++dv) {
      const Index row = wrap ? ((v + dv) % shape.vector + shape.vector) % shape.vector : v + dv;
      if (row < 0 || row >= shape.vector) continue;
      for (Index column = std::max<Index>(s - reach, 0); column <= std::min(s + reach, shape.sample - 1); ++column) {
        if (std::abs(dv) <= guard_vectors && std::abs(column - s) <= guard_samples) continue;
        if (std::isnan(x(f, row, column).real())) continue;
        sum += std::abs(x(f, row, column).real());
        ++cells;
      }
    }
    return cells == 0 ? NAN : (std::pow(1e-4, -1 / cells) - 1) * sum;
  }

  Array operator()(const Array& x) const {
    Array y(x.shape);
    for (Index f = 0; f < x.shape.frame; ++f) {
      for (Index v = 0; v < x.shape.vector; ++v) {
        for (Index s = 0; s < x.shape.sample; ++s) {
          const double limit = threshold(x, f, v, s);
          y(f, v, s) = std::abs(x(f, v, s).real()) * (limit == 0 ? 0 : 1 / limit);
        }
      }
    }
    return y;
  }
};

StageCase case_of(const Ring& ring) {
  std::vector<Shape> shapes{{3, 1, 40}, {2, 5, 1}, {2, 3, 7}, {2, 37, 301}, {2, 260, 5}};
  std::erase_if(shapes, [&](const Shape& shape) {
    const bool across = ring.train_vectors > 0 && shape.vector > (ring.wrap ? 1 : 2 * ring.guard_vectors + 1);
    return !across && (ring.train_samples == 0 || shape.sample <= 2 * ring.guard_samples + 1);
  });
  return {.arguments = ring.stage(), .on_array = ring, .gaps = Gaps::seen_by_reference, .shapes = shapes};
}

const StageCases cases{case_of({2, 5, 1, 2, false}), case_of({3, 4, 1, 0, true}), case_of({0, 17, 0, 9, false}),
                       case_of({18, 0, 8, 1, true})};

BACKEND_TEST("cfar is accurate at every cell beside a target 1e9 times stronger") {
  const Array input =
      changed_noise({1, 20, 300}, [](double x, Index v, Index s) { return v == 1 && s == 50 ? 1e9 : x * x + 0.01; });
  const Ring ring{2, 20, 1, 2, true};
  const Array want = ring(input);
  for (const Order& order : {all_roles, time_major}) {
    const Array got = run_stages(ring.stage(), input, {.backend = backend, .order = order}).array;
    double worst = 0;
    for (std::size_t i = 0; i < got.values.size(); ++i)
      worst = std::max(worst, std::abs(got.values[i] / want.values[i] - 1.0));
    CHECK(worst < 3e-6);
  }
}

BACKEND_TEST("cfar with boxes larger than a tile or the frame") {
  const Array input = random_array({1, 2, 2500});
  for (const Ring& ring : {Ring{1, 150, 0, 20, false}, Ring{5, 700, 0, 3, false}}) {
    CHECK(error_in_both_orders(ring.stage(), input, ring(input), backend) < 2e-6);
  }
}

BACKEND_TEST("cfar along long rows alone") {
  const Array input = changed_noise({2, 3, 2500}, [](double x, Index, Index) { return x * x + 0.01; });
  for (const Ring& ring : {Ring{0, 3, 0, 0, false}, Ring{0, 24, 0, 3, false}, Ring{0, 200, 0, 40, false}}) {
    const Array want = ring(input);
    CHECK(error_in_both_orders(ring.stage(), input, want, backend) < 1e-6);
    CHECK(error_in_both_orders(ring.stage(), input, want, backend, 0, Scalar::f64) < 1e-14);
  }
}

TEST_CASE("cfar refuses what has no meaning") {
  const Array input = random_array({1, 4, 50});
  for (const char* stage :
       {"cfar train=[0,0] guard=[1,1] pfa=0.1", "cfar train=[4] guard=[1,1] pfa=0.1",
        "cfar train=[1,4] guard=[1,1] pfa=1", "cfar train=[9999,4] guard=[1,1] pfa=0.1 wrap=true"}) {
    CAPTURE(stage);
    CHECK_THROWS_AS(run_stages(stage, input), UsageError);
  }
}

}  // namespace
}  // namespace framepipe::test
