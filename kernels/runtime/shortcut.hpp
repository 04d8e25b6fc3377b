// Fusions that the engine must know more about than `Operation` says.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// A second base of two operations in one, for blocks where nothing is missing. On other blocks the engine runs them in
/// turn.
class FusedPair {
 public:
  using Part = std::shared_ptr<const Operation>;
  /// Does one part as the engine would, and says whether its output may hold missing values.
  using RunPart = FunctionRef<bool(const Part&, const Call&)>;

  virtual ~FusedPair() = default;
  /// Says the same of the second part's output.
  virtual bool run_parts(Context& context, const Call& call, RunPart run) const = 0;
  /// The copies of the input that this takes beyond `Operation::scratch_bytes`.
  virtual Index copies_between() const { return 0; }
};

/// A pair whose second part needs whole lines along one role, and only the point itself along the others.
class Shortcut : public Operation, public FusedPair {
 public:
  Shortcut(Part first, std::shared_ptr<const LineOperation> second);

  bool run_parts(Context& context, const Call& call, RunPart run) const final;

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
