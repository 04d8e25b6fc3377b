// Terra15 Treble, versions 4 to 6.
#include <fmt/core.h>

#include <cmath>

#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  if (!root.has_attribute("file_version") || !root.has_attribute("data_product")) return {};
  const Node samples = root["data_product/data"];
  // Version 4 names the group after the product.
  return dataset_paths({samples ? samples : root[root.text("data_product")]["data"]});
}

/// A file that was not finished ends in rows whose time is 0.
Index rows_with_times(const Node& times, Index rows) {
  const auto has_time = [&](Index row) { return times.points<double>(row, 1)[0] > 0; };
  if (times.dims() != Dims{rows} || !has_time(0)) return 0;
  Range unknown{has_time(rows - 1) ? rows : 1, rows};
  while (!unknown.empty()) {
    const Index middle = unknown.begin + unknown.size() / 2;
    unknown = has_time(middle) ? Range{middle + 1, unknown.end} : Range{unknown.begin, middle};
  }
  return unknown.begin;
}

void describe_time(const Node& root, const Node& samples, Description& found) {
  Fact nominal = fact(root, "dt_computer");
  if (!nominal.value) nominal = fact(samples, "dT");
  for (const char* clock : {"gps_time", "posix_time"}) {
    const Node times = samples.parent()[clock];
    const Index rows = rows_with_times(times, found.dims[0]);
    if (rows == 0) continue;
    if (rows < found.dims[0]) {
      found.trim[1] = found.dims[0] - rows;
      found.notes.push_back(fmt::format("the file is unfinished: leaving out its last {} rows", found.trim[1]));
    }
    const double first = times.points<double>(0, 1)[0];
    found.set_start_time({first, times.path()});
    // The clock is the better source, since the nominal step would leave gaps between files. But it can jump.
    const double measured = (times.points<double>(rows - 1, 1)[0] - first) / static_cast<double>(rows - 1);
    const double difference = std::abs(measured - nominal.value.value_or(0));
    const bool beyond_rounding = difference * static_cast<double>(rows) > 1e-6;
    if (!nominal.value || (beyond_rounding && difference < 0.002 * measured)) {
      found.set_step(Role::sample, {measured, times.path()});
    }
    break;
  }
  found.set_step(Role::sample, nominal);
  for (const char* start : {"file_start_gps_time", "file_start_computer_time"}) {
    if (root.number(start) > 0) found.set_start_time(fact(root, start));
  }
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_time_major();
  describe_time(root, samples, found);
  found.set_step(Role::vector, fact(root, "dx"));
  found.set_start(Role::vector, fact(root, "sensing_range_start"));
  found.set_unit(root, "data_product_units");
}

void write_quantity(WriteBack& file) {
  if (file.after().same_quantity) return;
  if (file.samples().parent().name() != "data_product") {
    file.refuse("the result is another quantity than the one that its group is named after");
  }
  file.update_text(file.root(), "data_product", "");
}

}  // namespace

extern const Format terra15{"terra15", find, describe, nullptr, nullptr, write_quantity};

}  // namespace framepipe::formats
