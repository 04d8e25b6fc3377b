// Deals the blocks of a sweep out to the lanes, and keeps in order the phases that must be.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "base/function_ref.hpp"
#include "base/shape.hpp"

namespace framepipe {

class BlockQueue {
 public:
  enum class Phase : std::uint8_t { read, compute, write };

  struct Ticket {
    Index number;
    Box box;
  };

  /// The role along which a block must be halved, if it is too large.
  using Halving = std::function<std::optional<Role>(const Box&)>;

  BlockQueue(const Tiling& blocks, bool backward, Halving halving);

  /// Nothing once the blocks are used up, or a lane has failed.
  std::optional<Ticket> take();

  /// Runs `work`; if `ordered`, only after every earlier ticket has done this phase.
  void in_turn(const Ticket& ticket, Phase phase, bool ordered, FunctionRef<void()> work);

  /// Runs `work(0)` ... `work(lanes - 1)` side by side, and rethrows the first failure.
  void run_lanes(int lanes, FunctionRef<void(int)> work);

 private:
  Tiling blocks_;
  bool backward_;
  Halving halving_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Index next_block_ = 0;
  Index next_ticket_ = 0;
  std::vector<Box> halves_;
  std::array<Index, 3> turns_{};
  std::exception_ptr failure_;
};

}  // namespace framepipe
