#include "pipeline/batch/delivery.hpp"

#include <utility>

#include "pipeline/batch/dense_pieces.hpp"
#include "pipeline/batch/holes.hpp"
#include "pipeline/batch/spilled.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {

Delivery::Delivery(Target target, const Part& own, bool by_stretches, std::string scratch)
    : target_(std::move(target)),
      own_(own),
      spills_((by_stretches || !target_.holes.empty()) && output_access(target_.options).sequential),
      scratch_(std::move(scratch)),
      values_left_(values_to_write()) {}

Index Delivery::values_to_write() const {
  Shape shape = target_.signal.shape();
  for (const Range hole : target_.holes) shape.sample -= hole.size();
  return count(shape);
}

Access Delivery::access() const { return spills_ ? Access{} : output_access(target_.options); }

std::shared_ptr<InputSource> Delivery::original() const {
  const OutputLayout layout = target_.options.layout;
  if (own_.recording || (layout != OutputLayout::source && layout != OutputLayout::prodml)) return own_.recording;
  return open_input(own_.path, own_.resolved->options);
}

std::vector<std::string> Delivery::check() const {
  return check_output(target_.options, target_.signal, original().get());
}

void Delivery::unless_failed(FunctionRef<void()> work) {
  if (const std::scoped_lock lock(mutex_); failure_) return;
  const std::exception_ptr failure = failure_of(work);
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = failure;
}

void Delivery::throw_any_failure() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Delivery::open() {
  unless_failed([&] {
    const std::scoped_lock lock(mutex_);
    if (sink_) return;
    original_ = original();
    std::unique_ptr<Sink> sink = create_output(target_.options, target_.signal, original_.get());
    if (spills_) {
      Signal stored = target_.signal;
      stored.type.scalar = target_.options.encoding.scalar;
      sink = spilled(std::move(sink), stored, scratch_);
    }
    sink_ = std::move(sink);
  });
}

bool Delivery::write(const View& from, Role role, Index origin, const Shape& block, Index cache_bytes) {
  open();
  unless_failed([&] {
    std::unique_lock lock(mutex_);
    if (!begun_) {
      block_ = block;
      block_[role] = std::min(block[role], target_.signal.axes[role].size);
      sink_->begin(block_, cache_bytes);
      begun_ = true;
    }
    lock.unlock();
    transfer_densely(from, role, origin, Transfer::write, target_.options.compression != Compression::none,
                     [&](const View& piece) { sink_->write(piece); });
  });
  const std::scoped_lock lock(mutex_);
  values_left_ -= count(from.box);
  return values_left_ == 0;
}

void Delivery::commit(const std::vector<SideArray>& tables) {
  throw_any_failure();
  const Signal& signal = target_.signal;
  for (const Range hole : target_.holes) {
    write_missing(*sink_, {target_.options.encoding.scalar, signal.type.complex}, signal.order(),
                  with_range(whole(signal.shape()), Role::sample, hole), block_);
  }
  sink_->commit(tables);
  discard();
}

void Delivery::discard() {
  sink_.reset();
  original_.reset();
}

}  // namespace framepipe
