// Where `output.tables` puts each table.
#pragma once

#include "pipeline/batch/lineage.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {

class TablePaths {
 public:
  /// `text` may hold {name}. A folder stands for FOLDER/{name}-{stem}.csv, with {time} for outputs cut `by_clock`.
  TablePaths(std::string text, bool by_clock);

  /// The pattern of one table's files. Throws UsageError for a name that would lead elsewhere.
  std::string pattern_of(const std::string& table) const;
  std::string path_of(const std::string& table, const OutputName& name) const;
  /// Throws UsageError unless each table gets a path of its own.
  void check_tells_apart(const std::vector<std::string>& tables) const;

 private:
  std::string text_;
};

[[noreturn]] void refuse_no_tables();

/// What an output's files recorded, given the lineage of its `main` one. They are out of date unless all agree.
Lineage joint_lineage(Lineage main, const std::vector<std::string>& tables);

}  // namespace framepipe
