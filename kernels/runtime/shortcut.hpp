// What the fusions of an operation with a transform share.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/fusion/rule.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {

/// Two operations in one. The second, which is the inner one, needs whole lines along one role and only the point
/// along the others.
class Shortcut : public Wrapper<LineOperation> {
 public:
  explicit Shortcut(const Neighbours& pair);

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const final;

 protected:
  const Operation& first() const { return *first_; }
  /// The second part's input for a box of its output.
  Box between(Box out) const;
  /// Calls `fill` with a view that holds whole lines: `out` itself, or scratch that is then copied to it.
  void through_whole_lines(Context& context, const View& out, FunctionRef<void(const View&)> fill) const;

 private:
  std::shared_ptr<const Operation> first_;
};

/// An operation that reads lines at any strides, so that they need not be gathered for it first.
class LineReader : public LineOperation {
 public:
  using LineOperation::LineOperation;
};

}  // namespace framepipe
