#include "io/formats/nwb_references.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "io/hdf5/imitate.hpp"
#include "io/hdf5/references.hpp"

namespace framepipe::formats {
namespace {

/// NWB's first index and count for a row that has no samples.
constexpr double no_samples = -1;

bool leads_to(const Node& link, const Node& target) { return link && link.identity() == target.identity(); }

/// A column of (idx_start, count, timeseries), as in trials, epochs and intracellular recordings.
void follow_intervals(WriteBack& file, const Node& table) {
  const std::vector<hdf5::Identity> targets = hdf5::column_targets(table, "timeseries");
  const hdf5::Identity series = file.samples().parent().identity();
  if (std::ranges::find(targets, series) == targets.end()) return;
  std::vector<double> firsts = table.column("idx_start").value_or(StoredValue{}).numbers;
  std::vector<double> counts = table.column("count").value_or(StoredValue{}).numbers;
  if (firsts.size() != targets.size() || counts.size() != targets.size()) return;
  if (file.restated(Role::sample)) {
    file.refuse(
        fmt::format("{} ties its samples to the times that input.sample_rate, input.sample_start or "
                    "input.start_time replaces",
                    printable(table.path())));
  }
  if (file.only_shifted(Role::sample)) return;
  if (!file.keeps_order(Role::sample)) {
    file.refuse(fmt::format("{} names runs of its samples, which come in another order", printable(table.path())));
  }
  for (std::size_t row = 0; row < targets.size(); ++row) {
    if (targets[row] != series || firsts[row] < 0) continue;
    const Range kept{file.points_before(Role::sample, firsts[row]),
                     file.points_before(Role::sample, firsts[row] + counts[row])};
    firsts[row] = kept.empty() ? no_samples : static_cast<double>(kept.begin);
    counts[row] = kept.empty() ? no_samples : static_cast<double>(kept.size());
  }
  file.set_column(table, "idx_start", std::move(firsts));
  file.set_column(table, "count", std::move(counts));
}

/// For a group other than the series.
void check_links(const WriteBack& file, const Node& group) {
  const Node series = file.samples().parent();
  const auto refuse = [&](const char* relation) {
    file.refuse(fmt::format("{} {}, and cannot follow the change", printable(group.path()), relation));
  };
  const bool other_samples = !file.only_shifted(Role::sample);
  if (leads_to(group["data"], file.samples())) refuse("shares its samples");
  if (other_samples && group["source_idx"] && leads_to(group["source_electricalseries"], series)) {
    refuse("names its samples by index");
  }
  if (other_samples && leads_to(group["indexed_timeseries"], series)) refuse("names its samples by index");
  if (file.moved(Role::vector) && !group["source_channels"] && leads_to(group["source_timeseries"], series)) {
    refuse("takes its channels from the series");
  }
}

}  // namespace

void follow_nwb_references(WriteBack& file) {
  const Node series = file.samples().parent();
  file.root().walk([&](const Node& node) {
    if (node.is_group() && !leads_to(node, series)) check_links(file, node);
    if (node.is_dataset() && file.changed(Role::sample)) follow_intervals(file, node);
  });
}

}  // namespace framepipe::formats
