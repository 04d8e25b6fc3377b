#include "pipeline/engine/block_queue.hpp"

#include "base/run.hpp"

namespace framepipe {

BlockQueue::BlockQueue(const Tiling& blocks, bool backward, Halving halving)
    : blocks_(blocks), backward_(backward), halving_(std::move(halving)) {}

std::optional<BlockQueue::Ticket> BlockQueue::take() {
  const std::lock_guard lock(mutex_);
  if (failure_ || (halves_.empty() && next_block_ == blocks_.size())) return std::nullopt;
  if (halves_.empty()) {
    halves_.push_back(blocks_[backward_ ? blocks_.size() - 1 - next_block_ : next_block_]);
    ++next_block_;
  }
  Box box = halves_.back();
  halves_.pop_back();
  while (const std::optional<Role> role = halving_(box)) {
    halves_.push_back(box);
    halves_.back()[*role].begin = box[*role].end = box[*role].begin + box[*role].size() / 2;
  }
  return Ticket{next_ticket_++, box};
}

void BlockQueue::in_turn(const Ticket& ticket, Phase phase, bool ordered, FunctionRef<void()> work) {
  if (!ordered) return work();
  Index& turn = turns_.at(static_cast<std::size_t>(phase));
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || turn == ticket.number; });
  if (failure_) std::rethrow_exception(failure_);
  lock.unlock();
  work();
  lock.lock();
  ++turn;
  changed_.notify_all();
}

void BlockQueue::run_lanes(int lanes, FunctionRef<void(int)> work) {
  const auto guarded = [&](int lane) {
    try {
      work(lane);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      changed_.notify_all();
    }
  };
  {
    std::vector<std::jthread> others;
    for (int lane = 1; lane < lanes; ++lane) others.push_back(start_thread([&, lane] { guarded(lane); }));
    guarded(0);
  }
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace framepipe
