#include "pipeline/engine/staging.hpp"

namespace framepipe {

View Staging::piece(Index turn, Type type, const Box& box, const Order& order) {
  const auto slot = static_cast<std::size_t>(turn % marks);
  wait(turn);
  if (const Index bytes = count(box) * type.bytes(); bytes > bytes_.at(slot)) {
    memory_.at(slot).reset();
    bytes_.at(slot) = 0;
    memory_.at(slot) = gpu_ != nullptr ? gpu_->allocate_pinned(bytes) : make_cpu_context()->allocate(bytes);
    bytes_.at(slot) = bytes;
  }
  return dense_view(memory_.at(slot).get(), type, box, order);
}

void Staging::copy(Index turn, const View& from, const View& to) {
  if (gpu_ == nullptr) return copy_values(from, to);
  gpu_->copy(from, to);
  gpu_->set_mark(static_cast<int>(turn % marks));
}

void Staging::wait(Index turn) {
  if (gpu_ != nullptr) gpu_->wait_for_mark(static_cast<int>(turn % marks));
}

void Couriers::with_one(FunctionRef<void(Staging&)> work) {
  const CurrentGpuGuard threads_gpu;
  std::unique_ptr<Courier> courier;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    courier = std::move(idle_.back());  // It has the warmest pieces.
    idle_.pop_back();
  }
  if (!courier) courier = std::make_unique<Courier>(open_gpu(device_));
  courier->gpu->bind_thread();
  work(courier->staging);
  courier->gpu->context().synchronize();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(courier));
}

}  // namespace framepipe
