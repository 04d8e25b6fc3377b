// Finding and opening GPUs. Usable without CUDA's headers, and without a driver.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/view.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

/// "CUDA 13.0", or empty in a build without CUDA.
std::string cuda_version();

/// 0 without a driver or a device. Starts the driver, which takes tenths of a second.
int gpu_count();

/// What the engine needs of a GPU queue beyond running operations. Marks are numbered by the caller, from 0.
class GpuQueue {
 public:
  virtual ~GpuQueue() = default;
  virtual Context& context() = 0;

  /// Makes this queue's GPU the calling thread's current one, as it must be for all other calls.
  virtual void bind_thread() = 0;
  virtual std::string device_name() const = 0;
  virtual Index free_bytes() = 0;

  /// Page-locked host memory, which the bus reads and writes at full speed.
  virtual Memory allocate_pinned(Index bytes) = 0;
  /// Queues a copy of `to.box` between views of one type and order, each on the GPU or in pinned memory.
  virtual void copy(const View& from, const View& to) = 0;

  /// Later work waits for what a `cudaStream_t` of this GPU holds now. A null one is the default stream.
  virtual void wait_for_stream(void* stream) = 0;

  virtual void set_mark(int mark) = 0;
  /// Waits for the work queued before the mark was last set.
  virtual void wait_for_mark(int mark) = 0;
  virtual double seconds_between(int first_mark, int second_mark) = 0;
};

/// Throws RunError, with the reason and the remedy, if that GPU cannot be used. The queue has a stream of its own,
/// unless it is lent a `cudaStream_t` of that GPU, which must outlive it. A null one is the default stream.
std::unique_ptr<GpuQueue> open_gpu(int device, std::optional<void*> stream = std::nullopt);

/// Puts back the calling thread's current GPU when it ends, on that same thread. Starts no driver and no GPU.
class CurrentGpuGuard {
 public:
  CurrentGpuGuard();
  ~CurrentGpuGuard();
  CurrentGpuGuard(const CurrentGpuGuard&) = delete;
  CurrentGpuGuard& operator=(const CurrentGpuGuard&) = delete;

 private:
  void* context_;
};

/// Names a stretch of work for NVIDIA's profilers.
class ProfileRange {
 public:
  explicit ProfileRange(const char* name);
  ~ProfileRange();
  ProfileRange(const ProfileRange&) = delete;
  ProfileRange& operator=(const ProfileRange&) = delete;
};

}  // namespace framepipe
