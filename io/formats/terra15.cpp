// Terra15 Treble, versions 4 to 6.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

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
  // One bad stamp at an end is no such row.
  if (rows == 0 || !(has_time(0) || has_time(std::min<Index>(1, rows - 1)))) return 0;
  Range unknown{has_time(rows - 1) || has_time(std::max<Index>(rows - 2, 0)) ? rows : 1, rows};
  while (!unknown.empty()) {
    const Index middle = unknown.begin + unknown.size() / 2;
    unknown = has_time(middle) ? Range{middle + 1, unknown.end} : Range{unknown.begin, middle};
  }
  return unknown.begin;
}

void describe_time(const Node& root, const Node& samples, Description& found) {
  // One is a copy of the other, so it has a vote only where it differs.
  const Fact nominal = fact(root, "dt_computer");
  const Fact copy = fact(samples, "dT");
  found.set_step(Role::sample, nominal);
  if (copy.value != nominal.value) found.set_step(Role::sample, copy);
  // The instrument loses only whole frames.
  const Fact frame = root.has_attribute("frame_size") ? fact(root, "frame_size") : fact(samples, "nT");
  found.set_tolerance({frame.times(nominal.value ? nominal : copy).times(0.5).value, "half a frame"});

  Standing standing = Standing::stated;
  for (const char* clock : {"gps_time", "posix_time"}) {
    const Node times = samples.parent()[clock];
    Series list = stamps(times, "s").since(0);
    const Index rows = rows_with_times(times, list.size);
    if (rows == 0) continue;
    list.standing = std::exchange(standing, Standing::supporting);
    list.beats_nominal = true;  // The nominal step would leave gaps between files.
    found.set_stamps(list);
    if (list.standing == Standing::stated && rows < list.size && list.size == found.size(Role::sample)) {
      found.trim[1] = list.size - rows;
      found.notes.push_back(fmt::format("the file is unfinished: leaving out its last {} rows", found.trim[1]));
    }
  }
  for (const char* start : {"file_start_gps_time", "file_start_computer_time"}) {
    if (root.number(start) > 0) found.set_start_time(fact(root, start).fallback());
  }
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_time_major();
  claim_gauge_length(measured(root, "gauge_length"), found);
  claim_quantity(root.text("data_product"), origin_of(root, "data_product"), found);
  found.set_length(Role::vector, fact(root, "nx").supporting());
  describe_time(root, samples, found);
  found.set_step(Role::vector, measured(root, "dx"));
  found.set_step(Role::vector, measured(samples, "dx"));
  found.set_start(Role::vector, measured(root, "sensing_range_start"));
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
