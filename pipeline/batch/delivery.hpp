#pragma once

#include <mutex>

#include "base/function_ref.hpp"
#include "pipeline/batch/series.hpp"

namespace framepipe {

/// An output on its way, which one run of the engine or several may fill. Its file exists from its first value on.
class Delivery {
 public:
  /// `own` is the input that `layout: source` copies. A pipe that is filled `by_stretches` goes through `scratch`.
  Delivery(Target target, const Part& own, bool by_stretches, std::string scratch);

  const Target& target() const { return target_; }
  Access access() const;
  /// Refuses what cannot be written, and writes nothing. Gives warnings.
  std::vector<std::string> check() const;

  /// Creates the file, unless that is done.
  void open();
  /// If opening or writing has failed. Those keep the failure for this or `commit`, so that the run can go on for the
  /// other outputs.
  void throw_any_failure();
  /// `block` and `cache_bytes` are for the sink's `begin`. Returns whether these were the output's last values.
  bool write(const View& from, Role role, Index origin, const Shape& block, Index cache_bytes);
  bool full() const { return values_left_ == 0; }
  void commit(const std::vector<SideArray>& tables);
  /// Closes the file, which then does not appear.
  void discard();

 private:
  std::shared_ptr<InputSource> original() const;
  Index values_to_write() const;
  void unless_failed(FunctionRef<void()> work);

  Target target_;
  const Part& own_;
  bool spills_;
  std::string scratch_;
  std::mutex mutex_;
  std::shared_ptr<InputSource> original_;  ///< Open for as long as its copy is being written.
  std::unique_ptr<Sink> sink_;
  std::exception_ptr failure_;
  bool begun_ = false;
  Shape block_;
  Index values_left_;
};

}  // namespace framepipe
