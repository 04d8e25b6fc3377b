#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// An operation that is built around another. It starts with all of that one's traits, boxes, orders and scratch, so a
/// subclass states only what differs. It neither gathers nor observes, whatever the inner one does.
template <class Inner = Operation>
class Wrapper : public Operation {
 public:
  Wrapper(std::string name, const ArrayInfo& input, const ArrayInfo& output, const std::shared_ptr<const Inner>& inner)
      : Operation(std::move(name), input, output, inner->traits()), inner_(inner) {}

  Box input_box(const Box& out) const override { return inner_->input_box(out); }
  Order input_order(Backend backend, const Order& at_hand) const override {
    return inner_->input_order(backend, at_hand);
  }
  Order output_order(Backend backend, const Order& order) const override {
    return inner_->output_order(backend, order);
  }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    return inner_->scratch_bytes(backend, in, out);
  }

 protected:
  const Inner& inner() const { return *inner_; }

 private:
  std::shared_ptr<const Inner> inner_;
};

}  // namespace framepipe
