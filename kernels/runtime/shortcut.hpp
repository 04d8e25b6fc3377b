// What the fusions of an operation with a transform share.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Two operations in one, of which the second needs whole lines along one role and only the point along the others.
class Shortcut : public Operation {
 public:
  using Part = std::shared_ptr<const Operation>;

  Shortcut(Part first, std::shared_ptr<const LineOperation> second);

  Missing missing() const final { return Missing::unfused; }
  Order input_order(Backend backend, const Order& at_hand) const final {
    return second_->input_order(backend, at_hand);
  }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const final;
  Index lines_wanted() const final { return second_->lines_wanted(); }
  double cost() const final { return second_->cost(); }

 protected:
  const Operation& first() const { return *first_; }
  const LineOperation& second() const { return *second_; }
  /// The second part's input for a box of its output.
  Box between(Box out) const;
  /// Calls `fill` with a view that holds whole lines: `out` itself, or scratch that is then copied to it.
  void through_whole_lines(Context& context, const View& out, FunctionRef<void(const View&)> fill) const;

 private:
  Part first_;
  std::shared_ptr<const LineOperation> second_;
};

/// An operation that reads lines at any strides, so that they need not be gathered for it first.
class LineReader : public LineOperation, public std::enable_shared_from_this<LineReader> {
 public:
  using LineOperation::LineOperation;
};

}  // namespace framepipe
