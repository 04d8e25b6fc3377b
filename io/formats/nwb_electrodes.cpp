#include "io/formats/nwb_electrodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/sites.hpp"
#include "base/units.hpp"

namespace framepipe::formats {
namespace {

/// No array of electrodes is smaller, in m. Such numbers are placeholders, or not in the um that NWB asks for.
constexpr double least_extent = 5e-6;

/// Empty unless the column has all of the rows.
template <class T>
std::vector<T> picked(const std::vector<T>& column, const std::vector<double>& rows) {
  std::vector<T> own;
  for (const double row : rows) {
    if (!(row >= 0 && row < static_cast<double>(column.size()))) return {};
    own.push_back(column[static_cast<std::size_t>(row)]);
  }
  return own;
}

/// Whether the columns `prefix`x, y and z gave the positions.
bool claim_positions(const Node& table, const std::string& prefix, const std::vector<double>& rows,
                     Description& found) {
  std::vector<std::pair<std::vector<double>, std::string>> lists;
  double extent = 0;
  for (const char* axis : {"x", "y", "z"}) {
    const Node column = table[prefix + axis];
    std::vector<double> all = column.numbers();
    const std::string stated = unit_beside(column);
    const std::optional<Unit> unit = parse_stored_unit(stated.empty() ? "um" : stated);
    const std::vector<double> own = picked(all, rows);
    if (std::ranges::all_of(own, [](double value) { return std::isnan(value); })) continue;
    if (!unit || unit->base != "m" || !std::ranges::all_of(own, [](double value) { return std::isfinite(value); }))
      return false;
    for (double& value : all) value = unit->to_base(value);
    lists.emplace_back(picked(all, rows), column.path());
    std::erase_if(all, [](double value) { return !std::isfinite(value); });
    if (!all.empty()) extent = std::max(extent, std::ranges::max(all) - std::ranges::min(all));
  }
  if (extent < least_extent) return false;
  for (std::size_t c = 0; c < lists.size(); ++c)
    found.set_geometry(position_lists.at(c), lists[c].first, lists[c].second);
  return true;
}

/// Groups are numbered as the table first names them.
void claim_groups(const Node& table, const std::vector<double>& rows, Description& found) {
  std::map<std::string, double> numbers;
  std::vector<double> all;
  for (const std::string& name : table["group_name"].texts()) {
    all.push_back(numbers.emplace(name, static_cast<double>(numbers.size())).first->second);
  }
  if (numbers.size() > 1) found.set_geometry(group_list, picked(all, rows), table.path_of("group_name"));
}

}  // namespace

void describe_electrodes(const Node& root, const Node& series, Description& found) {
  const std::vector<double> rows = series["electrodes"].numbers();
  if (rows.empty()) return;
  const Node table = root["general/extracellular_ephys/electrodes"];
  const std::vector<std::string> ids = labels_of(table["id"].value());
  for (const double row : rows) {
    const bool listed = row >= 0 && row < static_cast<double>(ids.size());
    found.signal.vector_ids.push_back(listed ? ids[static_cast<std::size_t>(row)] : fmt::format("{}", row));
  }
  if (std::ssize(rows) != found.size(Role::vector)) return;
  // Those on the probe come before those in the brain.
  if (!claim_positions(table, "rel_", rows, found)) claim_positions(table, "", rows, found);
  claim_groups(table, rows, found);
}

}  // namespace framepipe::formats
