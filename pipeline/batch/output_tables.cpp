#include "pipeline/batch/output_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "io/posix.hpp"
#include "pipeline/batch/tables.hpp"

namespace framepipe {
namespace {

constexpr Index always_copied_bytes = 128 << 20;
/// Joining a table's parts holds about this many copies of it.
constexpr Index copies_in_joining = 4;

std::vector<CsvIndex> indices_of(const std::vector<Role>& dimensions, Role time, Index first) {
  std::vector<CsvIndex> indices;
  indices.reserve(dimensions.size());
  for (const Role role : dimensions) indices.push_back({name_of(role), role == time ? first : 0});
  return indices;
}

}  // namespace

TableShapes table_shapes(const Chain& chain) {
  TableShapes shapes;
  for (const ChainStep& step : chain.steps()) {
    for (const std::string& table : tables_of(step)) shapes[table] = tabulator_of(step)->dimensions();
  }
  return shapes;
}

std::vector<std::string> OutputTables::Setting::paths_of(const OutputName& name) const {
  std::vector<std::string> all;
  for (const auto& [table, dimensions] : shapes) all.push_back(paths.path_of(table, name));
  return all;
}

OutputTables::OutputTables(const Setting& setting, const Target& target, const InputSource* input, Index shares,
                           bool replaces_own)
    : setting_(setting),
      target_(target),
      input_(input),
      shares_(shares),
      replaces_own_(replaces_own),
      most_copied_bytes_(std::max(setting.options.memory / copies_in_joining, always_copied_bytes)) {
  for (const auto& [table, dimensions] : setting.shapes) check_csv(options_of(table), input);
}

OutputOptions OutputTables::options_of(const std::string& table) const {
  OutputOptions options{.path = setting_.paths.path_of(table, target_.name),
                        .sync = target_.options.sync,
                        .inputs = target_.options.inputs};
  if (!options.inputs.empty() && same_file(options.inputs.front(), options.path)) {
    throw UsageError(fmt::format("the table {} would replace its input; write to another folder", options.path));
  }
  options.overwrite = setting_.options.overwrite || (replaces_own_ && read_fingerprint(options.path));
  return options;
}

CsvFile& OutputTables::file_of(const std::string& table) {
  const auto found = files_.find(table);
  if (found != files_.end()) return found->second;
  const OutputOptions options = options_of(table);
  check_csv(options, input_);
  return files_.try_emplace(table, options, input_).first->second;
}

void OutputTables::add(const ChainStep& step, std::vector<SideArray> columns, Role time, Range points) {
  const Tabulator& tabulator = *tabulator_of(step);
  const std::string table = columns.front().group;
  const bool pools = tabulator.pools(time);
  if (!pools) {
    try {
      if (!failure_)
        file_of(table).append(columns, indices_of(tabulator.dimensions(), time, points.begin / tabulator.grain(time)));
    } catch (const RunError&) {
      failure_ = std::current_exception();
    }
    for (const SideArray& column : columns) copied_bytes_ += setting_.copied ? std::ssize(column.bytes) : 0;
    if (!setting_.copied || outgrew_copy()) return;
  }
  Held& held = held_.try_emplace(table, Held{&step, time}).first->second;
  // The rows of a list are in their places already.
  held.parts.push_back({std::move(columns), tabulator.dimensions().empty() ? 0 : points.size()});
}

void OutputTables::end_share(Overhang overhang) {
  overhang_ = {std::max(overhang_.before, overhang.before), std::max(overhang_.after, overhang.after)};
  ++shares_done_;
}

std::vector<SideArray> OutputTables::finish(std::vector<SideArray> others) {
  if (failure_) std::rethrow_exception(failure_);
  std::vector<SideArray> copies;
  for (auto& [table, held] : held_) {
    const bool pools = tabulator_of(*held.step)->pools(held.time);
    if (!pools && outgrew_copy()) continue;
    const bool is_whole =
        held.parts.size() == 1 && (held.parts.front().points > 0 || setting_.shapes.at(table).empty());
    std::vector<SideArray> columns =
        is_whole ? std::move(held.parts.front().columns) : held.step->table.join(held.parts, held.time);
    std::ranges::move(columns, std::back_inserter(pools ? others : copies));
  }
  held_.clear();
  for (SideArray& column : input_ != nullptr ? input_->side_arrays() : std::vector<SideArray>{}) {
    if (setting_.shapes.contains(column.group)) refuse_inherited(column.group);
    others.push_back(std::move(column));
  }

  std::vector<std::string> tables;
  for (const auto& [table, file] : files_) tables.push_back(table);
  std::ranges::stable_sort(others, {}, &SideArray::group);
  for (auto first = others.begin(); first != others.end();) {
    const auto last = std::ranges::upper_bound(others, first->group, {}, &SideArray::group);
    tables.push_back(first->group);
    setting_.paths.check_tells_apart(tables);
    const auto known = setting_.shapes.find(first->group);
    std::vector<CsvIndex> indices =
        known != setting_.shapes.end() ? indices_of(known->second, Role::sample, 0) : std::vector<CsvIndex>{};
    // A pipe does not tell the roles of a table's dimensions.
    while (first->shape.size() > 1 && indices.size() < first->shape.size())
      indices.push_back({fmt::format("index_{}", indices.size())});
    file_of(first->group).append({first, last}, indices);
    first = last;
  }
  setting_.paths.check_tells_apart(tables);
  if (!setting_.copied) return {};
  std::ranges::move(others, std::back_inserter(copies));
  return copies;
}

void OutputTables::publish(const std::string& fingerprint) {
  for (auto& [table, file] : files_) file.publish(fingerprint, target_.signal.history);
  files_.clear();
}

void OutputTables::discard() {
  files_.clear();
  held_.clear();
  copied_bytes_ = shares_done_ = 0;
  overhang_ = {};
  failure_ = nullptr;
}

}  // namespace framepipe
