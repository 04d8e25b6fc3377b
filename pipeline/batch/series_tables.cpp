// The part of a series' run that `output.tables` adds.
#include <fmt/core.h>

#include "io/write/writer.hpp"
#include "pipeline/batch/series_run.hpp"

namespace framepipe {

void SeriesRun::plan_tables() {
  if (!batch_.tables || plan_.outputs() == 0) return;
  const bool in_tail = plan_.has_tail() && plan_.points(0) > 0;
  TableShapes shapes = in_tail ? table_shapes(plan_.tail(0).recipe.chain) : table_shapes(chain());
  std::vector<std::string> names;
  for (const auto& [name, dimensions] : shapes) names.push_back(name);
  if (!names.empty()) batch_.tables->check_tells_apart(names);
  const Writer& writer = writer_for({.path = plan_.path(0), .format = batch_.config.output_format()});
  tables_.emplace(
      OutputTables::Setting{*batch_.tables, batch_.options, std::move(shapes), writes_samples_ && writer.holds_tables});
}

Lineage SeriesRun::recall_tables(Index output, Lineage& earlier) {
  OutputName name = plan_.cutout(output).name;
  if (const auto time = batch_.output.time_in(first_part(output).earlier_path)) name.time = time;
  const std::vector<std::string> paths = tables_->paths_of(name);
  for (const std::string& path : batch_.options.dry_run ? std::vector<std::string>{} : paths) remove_leftovers(path);
  earlier = joint_lineage(earlier, paths);
  plan_.set_overhang(output, earlier.overhang);
  return plan_.lineage(output);
}

void SeriesRun::remove_files(const OutputName& name, const std::string& path, bool allowed) {
  // The output goes last: by it, a run after a kill finds the rest.
  for (const std::string& table : tables_ ? tables_->paths_of(name) : std::vector<std::string>{}) {
    if (table != path) remove_output(table, allowed, batch_.options.dry_run);
  }
  remove_output(path, allowed, batch_.options.dry_run);
  batch_.journal.retract(path);
}

std::shared_ptr<TableRun> SeriesRun::table_run_for(const StretchPlan& stretch, const Row& row) {
  if (plan_.tables() == nullptr) return nullptr;
  std::vector<TableRun::Entry> entries;
  for (const auto& [pending, share] : row) entries.push_back({share, &*pending->tables});
  return std::make_shared<TableRun>(*plan_.tables(), stretch, std::move(entries), writes_samples_, scratch_,
                                    [this, &row](std::size_t entry) { deliver(*row[entry].first, {}); });
}

void SeriesRun::commit_with_tables(Pending& pending, std::vector<SideArray> whole) {
  const Target& target = pending.delivery.target();
  const std::vector<SideArray> copies = pending.tables->finish(std::move(whole));
  if (plan_.tables() != nullptr && plan_.reach(pending.output).needs_deleted)
    warn_of_deleted(batch_.journal, target.input);
  if (pending.tables->outgrew_copy()) {
    batch_.journal.warn(target.input,
                        fmt::format("its tables are too large for {}, and are in CSV alone", target.options.path));
  }
  if (!batch_.only_tables) pending.delivery.commit(copies);
  pending.tables->publish(plan_.lineage(pending.output).text());
}

}  // namespace framepipe
