// Under `output.tables`: which points of each table's array belong to each output, and what they depend on.
#pragma once

#include "pipeline/batch/cutouts.hpp"
#include "pipeline/batch/lineage.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {

/// A step that makes tables, in one stretch.
struct TableStep {
  std::size_t step = 0;
  const Tabulator* tabulator = nullptr;
  Chain head;  ///< Makes the array that it observes.
  Role time = Role::sample;
  Range present;    ///< That array's points, less those of deleted inputs.
  Index shift = 0;  ///< From a point to its index in the tables.
};

/// What an output's share of a stretch depends on.
struct Needs {
  Range samples;
  // Whether an event reaches to the stretch's ends.
  bool open_at_start = false;
  bool open_at_end = false;
};

/// The smallest range that holds the points of both, of which one may be empty.
constexpr Range joined(Range a, Range b) { return a.empty() ? b : b.empty() ? a : hull(a, b); }

class TablePlan {
 public:
  /// Both lists outlive it. Indices go on from stretch to stretch, unless those are `apart`.
  TablePlan(const std::deque<StretchPlan>& stretches, const std::vector<Cutout>& cutouts, bool apart);

  const std::vector<TableStep>& steps(const StretchPlan& stretch) const { return stretches_.at(&stretch).steps; }
  /// The points at which the share's rows start. It holds a point of the result.
  Range tile(const Share& share, const TableStep& table) const;

  /// The samples that some points of the result depend on, apart from the tables.
  Range samples_for(const StretchPlan& stretch, Range points) const;
  static Range samples_for(const StretchPlan& stretch, const TableStep& table, Range points);
  Needs needs(const Share& share, Overhang overhang) const;
  void add_tiles(const Share& share, Fingerprint& digest) const;

 private:
  struct OfStretch {
    Chain without_tables;
    std::vector<TableStep> steps;
  };
  /// In samples of the stretch. Absent at its ends.
  struct Bounds {
    std::optional<double> begin;
    std::optional<double> end;
  };

  std::map<const StretchPlan*, OfStretch> stretches_;
  std::map<const Share*, Bounds> bounds_;
};

/// The first steps of a chain, with each operation that makes tables replaced by what `replace` gives, or left out.
Chain with_tables_replaced(
    const Chain& chain, std::size_t steps,
    FunctionRef<std::shared_ptr<const Operation>(const std::shared_ptr<const Operation>&)> replace);

}  // namespace framepipe
