// What a `Recording` is made of: a config, planned on files or on an array.
#pragma once

#include "pipeline/batch/executor.hpp"
#include "pipeline/library/lent_array.hpp"

namespace framepipe {

/// Immutable, and used by several runs at once. A member that computes records that in the executor's journal.
class Subject {
 public:
  virtual ~Subject() = default;
  /// The same data under other stages.
  virtual std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const = 0;

  virtual const Config& config() const = 0;
  /// Of the result.
  virtual const Signal& signal() const = 0;
  /// Of the result; that of the longest stretch if there are gaps.
  virtual const Chain& chain() const = 0;
  /// Null for files, and for an array that is not in memory.
  virtual const ArrayView* array() const { return nullptr; }

  /// Returns the tables. Without `out`, the values are dropped.
  virtual std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const = 0;
  virtual Report save(const std::string& path, const RunOptions& options) const = 0;
};

std::shared_ptr<const Subject> plan_on_files(std::shared_ptr<const Config> config, std::vector<std::string> paths);

/// Puts each block of a result into the array, or drops it if there is none.
class LentSink final : public Sink {
 public:
  explicit LentSink(LentArray* array) : array_(array) {}

  void write(const View& from) override {
    if (array_ != nullptr) array_->write(from);
  }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

 private:
  LentArray* array_;
};

}  // namespace framepipe
