#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.hpp"
#include "tests/pipeline/stages/windows_support.hpp"

namespace framepipe::test {
namespace {

using Row = std::vector<double>;

template <class... Numbers>
Row row_of(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

/// The first columns of a table, which hold indices or float32.
std::vector<Row> table_of(const Outcome& outcome, const std::string& name = "events", std::size_t columns = 6) {
  std::vector<Row> rows;
  for (const SideArray& column : outcome.side_arrays) {
    if (column.group != name || columns == 0) continue;
    --columns;
    rows.resize(static_cast<std::size_t>(column.shape[0]));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto read = [&](auto value) {
        std::memcpy(&value, column.bytes.data() + i * sizeof value, sizeof value);
        return static_cast<double>(value);
      };
      rows[i].push_back(column.name == "value" ? read(float{}) : read(Index{}));
    }
  }
  REQUIRE(columns == 0);
  return rows;
}

std::vector<Row> runs_above(const Array& x, double threshold, double off) {
  std::vector<Row> rows;
  for (Index f = 0; f < x.shape.frame; ++f) {
    for (Index v = 0; v < x.shape.vector; ++v) {
      for (Index start = 0, stop = 0; start < x.shape.sample; start = stop + 1) {
        Index peak = start;
        for (stop = start; stop < x.shape.sample && x(f, v, stop).real() > (stop == start ? threshold : off); ++stop) {
          if (x(f, v, stop).real() > x(f, v, peak).real()) peak = stop;
        }
        if (stop > start) rows.push_back(row_of(f, v, start, stop, peak, x(f, v, peak).real()));
      }
    }
  }
  return rows;
}

std::vector<Row> coincidences_of(std::vector<Row> events, std::size_t least) {
  std::ranges::sort(events, {}, [](const Row& event) { return std::pair(event[0], event[2]); });
  std::vector<Row> rows;
  for (auto next = events.begin(); next != events.end();) {
    Row row{(*next)[0], (*next)[2], (*next)[3], 0};
    std::set<double> vectors;
    for (; next != events.end() && (*next)[0] == row[0] && (*next)[2] < row[2]; ++next) {
      row[2] = std::max(row[2], (*next)[3]);
      vectors.insert((*next)[1]);
    }
    row[3] = static_cast<double>(vectors.size());
    if (vectors.size() >= least) rows.push_back(row);
  }
  return rows;
}

std::vector<Row> peaks_above(const Array& x, double threshold, Index samples) {
  const auto is_peak = [&](Index f, Index v, Index s) {
    for (Index w = std::max<Index>(v - 1, 0); w < std::min(v + 2, x.shape.vector); ++w) {
      for (Index t = std::max<Index>(s - samples, 0); t < std::min(s + samples + 1, x.shape.sample); ++t) {
        const double excess = x(f, w, t).real() - x(f, v, s).real();
        if (excess > 0 || (excess == 0 && std::pair(w, t) < std::pair(v, s))) return false;
      }
    }
    return true;
  };
  std::vector<Row> rows;
  for (Index f = 0; f < x.shape.frame; ++f) {
    for (Index v = 0; v < x.shape.vector; ++v) {
      for (Index s = 0; s < x.shape.sample; ++s) {
        if (x(f, v, s).real() > threshold && is_peak(f, v, s))
          rows.push_back(row_of(f, v, s, s + 1, s, x(f, v, s).real()));
      }
    }
  }
  return rows;
}

void for_each_setup(Backend backend, const std::function<void(const RunSetup&)>& check) {
  for (const Order& order : {all_roles, time_major, Order{Role::sample, Role::vector, Role::frame}}) {
    for (const Index memory : {Index{0}, Index{1} << 20}) check({backend, Scalar::f32, order, memory});
  }
}

/// Whole numbers, so that there are ties. The second vector is always above any threshold here.
Array steps_and_gaps(const Shape& shape) {
  return changed_noise(shape, [](double x, Index v, Index s) {
    return v == 1 ? 2 : s % 97 == 0 ? NAN : std::round(x);
  });
}

BACKEND_TEST("detect gives one row per run, however the data is stored and cut") {
  for (const Shape& shape : {Shape{3, 21, 3001}, Shape{1, 2, 300000}, Shape{20, 3, 1}}) {
    const Array input = steps_and_gaps(shape);
    const std::vector<Row> want = runs_above(input, 1, 1);
    for_each_setup(backend, [&](const RunSetup& setup) {
      const Outcome outcome = run_stages("detect threshold=1", input, setup);
      CHECK(table_of(outcome) == want);
      CHECK(relative_error(outcome.array, input) == 0);
    });
  }
}

BACKEND_TEST("detect follows events down to off, and joins those that overlap") {
  // Vector 0 stays between the levels for long, before and after its only value above the threshold.
  const auto values = [](double x, Index v, Index s) {
    if (v == 0 && s < 90000) return s == 40000 ? 9.0 : 0.0;
    return s % 997 == 0 ? NAN : std::round(x);
  };
  for (const Shape& shape : {Shape{2, 37, 3001}, Shape{1, 3, 120007}, Shape{20, 3, 1}}) {
    const Array input = changed_noise(shape, values);
    const std::vector<Row> want = runs_above(input, 2, -1.5);
    for_each_setup(backend, [&](const RunSetup& setup) {
      const Outcome outcome = run_stages("detect threshold=2 off=-1.5 coincidence=2", input, setup);
      CHECK(table_of(outcome) == want);
      CHECK(table_of(outcome, "events_coincidence", 4) == coincidences_of(want, 2));
    });
  }
}

BACKEND_TEST("detect keeps the first of the largest values in each neighbourhood") {
  for (const Shape& shape : {Shape{2, 70, 1501}, Shape{1, 3, 100000}, Shape{20, 3, 1}}) {
    const Array input = steps_and_gaps(shape);
    const std::vector<Row> near = peaks_above(input, 0, 1);
    const std::vector<Row> far = peaks_above(input, 1, 40);
    for_each_setup(backend, [&](const RunSetup& setup) {
      CHECK(table_of(run_stages("detect threshold=0 peaks=true", input, setup)) == near);
      CHECK(table_of(run_stages("detect threshold=1 peaks=true dead_time=40", input, setup)) == far);
    });
  }
}

BACKEND_TEST("detect compares with the threshold as given, and may find nothing") {
  const Array tenth = array_of({1, 1, 3}, [](Index, Index, Index) { return 0.1; });  // Rounds up in float32.
  CHECK(table_of(run_stages("detect threshold=0.1", tenth, {backend})).size() == 1);
  CHECK(table_of(run_stages("detect threshold=0.2", tenth, {backend})).empty());
}

TEST_CASE("detect refuses what has no meaning") {
  const Array input = random_array({1, 4, 50});
  for (const char* stage :
       {"detect threshold=1 name=data", "detect threshold=1 detect threshold=2", "detect threshold=1 off=2",
        "detect threshold=1 off=0 peaks=true", "detect threshold=1 dead_time=3", "detect threshold=1 coincidence=5",
        "stats name=events_coincidence detect threshold=1 coincidence=2"}) {
    CAPTURE(stage);
    CHECK_THROWS_AS(run_stages(stage, input), UsageError);
  }
}

}  // namespace
}  // namespace framepipe::test
