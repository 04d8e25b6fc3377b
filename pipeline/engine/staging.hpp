// Pinning costs more than a copy, so blocks reach a GPU through a few small pieces of host memory.
#pragma once

#include <array>
#include <mutex>

#include "base/function_ref.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {

/// Two pieces that take turns: one is filled or emptied while the other is on the bus.
class Staging {
 public:
  /// The queue's marks below this number are taken.
  static constexpr int marks = 2;

  /// Without a GPU, the memory is not pinned.
  explicit Staging(GpuQueue* gpu) : gpu_(gpu) {}

  /// Waits until the piece of this turn is off the bus.
  View piece(Index turn, Type type, const Box& box, const Order& order);
  /// Queues a copy of `to.box`, from or to the piece of this turn.
  void copy(Index turn, const View& from, const View& to);
  void wait(Index turn);

 private:
  GpuQueue* gpu_;
  std::array<Memory, marks> memory_;
  std::array<Index, marks> bytes_{};
};

/// Streams with pieces of their own, for the threads that fill the blocks of one GPU. All its lanes share them, so
/// there are only as many pieces as threads, and they stay in cache between the file and the bus.
class Couriers {
 public:
  explicit Couriers(int device) : device_(device) {}

  /// Lends one to this thread, and waits for the copies that `work` has queued. Several threads may call at once.
  void with_one(FunctionRef<void(Staging&)> work);

 private:
  struct Courier {
    explicit Courier(std::unique_ptr<GpuQueue> queue) : staging(queue.get()), gpu(std::move(queue)) {}
    Staging staging;
    std::unique_ptr<GpuQueue> gpu;  ///< Ends first, which waits for its copies.
  };

  int device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Courier>> idle_;
};

}  // namespace framepipe
