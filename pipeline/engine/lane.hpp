// A lane takes one block at a time from reading to writing. Lanes run side by side, which overlaps those phases.
#pragma once

#include <mutex>

#include "base/function_ref.hpp"
#include "kernels/runtime/devices.hpp"
#include "pipeline/engine/plan.hpp"

namespace framepipe {

class Lane {
 public:
  explicit Lane(const EngineOptions& options);

  Context& context() { return gpu_ ? gpu_->context() : *cpu_; }
  /// Null on the CPU.
  GpuQueue* gpu() { return gpu_.get(); }

  /// Contexts for the threads that work on a block's tiles. Together they hold at most `most_bytes`.
  std::span<const std::unique_ptr<Context>> workers(Index count, Index bytes_each, Index most_bytes);
  /// Gives back memory beyond `bytes`.
  void trim(Index bytes);

  /// Fills a view in the back end's memory (dense, on the CPU). `inspect` first gets every stored number on the host.
  void load(Source& source, const View& into, Index staging_bytes, FunctionRef<void(const View&)> inspect);
  void store(const View& from, Sink& sink, Index staging_bytes);

  /// Marks below this one are the lane's own.
  static constexpr int first_free_mark = 2;

 private:
  View staging(Index piece, Type type, const Box& box, const Order& order);

  std::unique_ptr<GpuQueue> gpu_;
  std::unique_ptr<Context> cpu_;
  std::vector<std::unique_ptr<Context>> workers_;
  std::array<Memory, 2> staging_;
  std::array<Index, 2> staging_bytes_{};
};

/// The lanes of one job. They are made when first needed, and serve job after job.
class Crew {
 public:
  explicit Crew(const EngineOptions& options) : options_(options) {}
  const EngineOptions& options() const { return options_; }
  Lane& lane(int number);
  /// Keeps the first `lanes` within `bytes_each`, and empties the others.
  void trim(int lanes, Index bytes_each);

 private:
  EngineOptions options_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

/// The engine's crews and its share of the machine's memory.
class Lanes {
 public:
  explicit Lanes(const EngineOptions& options);

  const EngineOptions& options() const { return options_; }
  Budget budget(const Access& source, const Access& sink) const;

  /// The crew comes back when the pointer is dropped.
  std::shared_ptr<Crew> hire();

 private:
  EngineOptions options_;
  Index host_bytes_;
  Index gpu_bytes_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Crew>> idle_;
};

/// `--memory`, or else a safe share of what the machine and the process's control group have free.
Index host_memory_limit(const EngineOptions& options);

}  // namespace framepipe
