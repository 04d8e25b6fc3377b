// A lane takes one block at a time from reading to writing. Lanes run side by side, which overlaps those phases.
#pragma once

#include <map>
#include <mutex>

#include "pipeline/engine/plan.hpp"
#include "pipeline/engine/staging.hpp"

namespace framepipe {

class Lane {
 public:
  Lane(const EngineOptions& options, Couriers& couriers);

  Context& context() { return gpu_ ? gpu_->context() : *cpu_; }
  /// Null on the CPU.
  GpuQueue* gpu() { return gpu_.get(); }

  /// Contexts for the threads that work on a block's tiles. Together they hold at most `most_bytes`.
  std::span<const std::unique_ptr<Context>> workers(Index count, Index bytes_each, Index most_bytes);
  /// Gives back memory beyond `bytes`.
  void trim(Index bytes);

  /// Fills a view in the back end's memory (dense, on the CPU). `inspect` first gets every stored number on the host,
  /// in pieces and on several threads at once.
  void load(Source& source, const View& into, Index staging_bytes, FunctionRef<void(const View&)> inspect);
  void store(const View& from, Sink& sink, Index staging_bytes);

  /// Marks below this one are the lane's own.
  static constexpr int first_free_mark = Staging::marks;

 private:
  std::unique_ptr<GpuQueue> gpu_;
  std::unique_ptr<Context> cpu_;
  std::vector<std::unique_ptr<Context>> workers_;
  Staging staging_;
  Couriers& couriers_;
};

/// The lanes of one job. They are made when first needed, and serve job after job.
class Crew {
 public:
  /// Without `couriers` to share, it has its own.
  explicit Crew(const EngineOptions& options, std::shared_ptr<Couriers> couriers = nullptr);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// Its back end and device.
  const EngineOptions& options() const { return options_; }
  Lane& lane(int number);
  /// Keeps the first `lanes` within `bytes_each`, and empties the others.
  void trim(int lanes, Index bytes_each);
  /// What its GPU has free, or holds for this crew's lanes.
  Index gpu_bytes_at_hand();
  /// Waits for the work that is queued.
  void synchronize();

 private:
  EngineOptions options_;
  std::shared_ptr<Couriers> couriers_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

/// What a session keeps: the crews of all devices that no job is using. All members may be called from several threads.
class Crews {
 public:
  /// The crew comes back when the pointer is dropped.
  std::shared_ptr<Crew> hire(const EngineOptions& options);
  void dismiss_idle();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Crew>> idle_;
  std::map<int, std::weak_ptr<Couriers>> couriers_;  ///< By device.
};

}  // namespace framepipe
