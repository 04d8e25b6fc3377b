// The CSV files of one output on their way.
#pragma once

#include <map>

#include "io/write/csv.hpp"
#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/table_paths.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {

/// The roles of each table's dimensions, by its name.
using TableShapes = std::map<std::string, std::vector<Role>>;
TableShapes table_shapes(const Chain& chain);

class OutputTables {
 public:
  /// What the outputs of a series have in common.
  struct Setting {
    const TablePaths& paths;
    const RunOptions& options;
    TableShapes shapes;
    bool copied = false;  ///< Whether the file of samples holds the tables too.

    std::vector<std::string> paths_of(const OutputName& name) const;
  };

  /// The rows come from `shares` stretches. Refuses what cannot be written.
  OutputTables(const Setting& setting, const Target& target, const InputSource* input, Index shares, bool replaces_own);

  /// Some rows of a table that `step` makes, from the `points` along `time` as the tables count them. A failure
  /// is kept for `finish`, so that the run goes on for the other outputs.
  void add(const ChainStep& step, std::vector<SideArray> columns, Role time, Range points);
  /// All rows of a share have been added, and depended on these points beyond it.
  void end_share(Overhang overhang);
  bool complete() const { return shares_done_ == shares_; }
  Overhang overhang() const { return overhang_; }

  /// Ends the files, and writes the chain's `others` that came whole, and those of a pipe. Returns the tables that the
  /// samples take along.
  std::vector<SideArray> finish(std::vector<SideArray> others);
  /// Whether some were too large for that.
  bool outgrew_copy() const { return copied_bytes_ > most_copied_bytes_; }
  void publish(const std::string& fingerprint);
  /// Back to no rows at all.
  void discard();

  /// How far beyond its own points a run must look, as earlier attempts have shown.
  Overhang margins;

 private:
  /// A table whose parts are joined in memory.
  struct Held {
    const ChainStep* step = nullptr;
    Role time = Role::sample;
    std::vector<TablePart> parts;
  };

  OutputOptions options_of(const std::string& table) const;
  CsvFile& file_of(const std::string& table);

  const Setting& setting_;
  const Target& target_;
  const InputSource* input_;
  Index shares_;
  bool replaces_own_;
  Index most_copied_bytes_;

  std::map<std::string, CsvFile> files_;
  std::map<std::string, Held> held_;
  Index copied_bytes_ = 0;
  Index shares_done_ = 0;
  Overhang overhang_;
  std::exception_ptr failure_;
};

}  // namespace framepipe
