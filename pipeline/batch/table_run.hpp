// One run of the engine over some outputs: hands each its rows as soon as they are certain.
#pragma once

#include <mutex>
#include <set>

#include "pipeline/batch/output_tables.hpp"
#include "pipeline/batch/table_plan.hpp"

namespace framepipe {

class TableRun {
 public:
  struct Entry {
    const Share* share = nullptr;
    OutputTables* tables = nullptr;
  };

  /// `finished` is called, from any thread, with the number of each entry but the last that has its rows, and its
  /// samples if the run is `with_samples`. One whose events reach beyond what this run sees gets no rows, but wider
  /// `margins` for the next.
  TableRun(const TablePlan& plan, const StretchPlan& stretch, std::vector<Entry> entries, bool with_samples,
           const std::string& scratch, std::function<void(std::size_t)> finished);
  ~TableRun();

  /// The stretch's, with this run's observers. Without samples it ends at the last of those.
  const Chain& chain() const { return *chain_; }
  /// Those that the tables read.
  Range samples() const;
  /// Leaves one point of the result, so that nothing comes back from a GPU.
  void ask_for_no_samples(Computation& job) const;

  /// Until then the observers ignore their blocks, since verifying runs the chain too.
  void start();
  void samples_written(std::size_t entry);
  /// After the engine's run, if that has started.
  void finish();

 private:
  class Scan;
  class Tap;
  class RowsOnDisk;

  void observe(Scan& scan, Context& context, const View& block);
  /// Takes the rows of the waiting entries that have become certain, and tells of those.
  void hand_out(std::unique_lock<std::mutex> lock);
  bool take_rows(std::size_t entry);

  const StretchPlan& stretch_;
  std::vector<Entry> entries_;
  std::function<void(std::size_t)> finished_;
  std::unique_ptr<RowsOnDisk> overflow_;
  std::vector<std::unique_ptr<Scan>> scans_;
  std::optional<Chain> chain_;

  std::mutex mutex_;
  bool started_ = false;
  std::set<std::size_t> waiting_;  ///< For their rows alone.
};

}  // namespace framepipe
