// An operation declares what it needs of its input; the planner cuts the blocks and the engine supplies them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/side_array.hpp"
#include "kernels/runtime/call.hpp"
#include "kernels/runtime/traits.hpp"

namespace framepipe {

/// Collects side arrays during one run. It is shown each input value once, a block at a time, in a repeatable order.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void observe(Context& context, const View& block) = 0;
  /// Called once.
  virtual std::vector<SideArray> finish() = 0;
  /// The most host memory that it will hold on the way to its side arrays, as far as it knows by now.
  virtual Index peak_bytes() const = 0;

 protected:
  /// Moves the columns, where a braced list would copy them.
  template <class... Columns>
  static std::vector<SideArray> side_arrays(Columns... columns) {
    std::vector<SideArray> arrays;
    (arrays.push_back(std::move(columns)), ...);
    return arrays;
  }
};

/// How an operation that needs a `statistic` or a `reduction` builds its state when lines are cut. In each round,
/// `gather` sees all blocks of the lines in order, and then `end_round` is called. After the last, `Operation::run` is.
class Gatherer {
 public:
  virtual ~Gatherer() = default;
  virtual int rounds() const { return 1; }
  /// The input that accounting for `own` takes.
  virtual Box gather_box(const Box& own) const { return own; }
  virtual void gather(Context& context, const Call& call) const = 0;
  /// The call has the last one's `state` and `round`, and all the lines as `own`.
  virtual void end_round(Context& /*context*/, const Call& /*call*/) const {}
};

/// Immutable, and called from many threads at once. On the CPU the engine cuts blocks into cache-sized tiles along
/// `point` and `margin` roles and spreads those over the threads, so a kernel needs `parallel_for` only to share out
/// one very long line or one frame. On the GPU one call fills the chip, and queues its work without waiting for it.
class Operation {
 public:
  Operation(std::string name, const ArrayInfo& input, const ArrayInfo& output, Traits traits = {})
      : name_(std::move(name)), input_(input), output_(output), traits_(std::move(traits)) {}
  virtual ~Operation() = default;

  /// For plans and messages only.
  const std::string& name() const { return name_; }
  const ArrayInfo& input() const { return input_; }
  const ArrayInfo& output() const { return output_; }
  const Traits& traits() const { return traits_; }
  Need need(Role role) const { return traits_.needs[role]; }

  virtual void run(Context& context, const Call& call) const = 0;

  /// The input that `out` needs, within the array. Only the `margin` roles of the result are used.
  virtual Box input_box(const Box& out) const { return out; }
  /// The memory order that the kernel wants, given the one at hand. The planner transposes if they differ.
  virtual Order input_order(Backend /*backend*/, const Order& at_hand) const { return at_hand; }
  virtual Order output_order(Backend /*backend*/, const Order& input) const { return input; }
  /// An upper bound on what one call takes from `Context::scratch` (or holds otherwise), beyond a free 64 KiB.
  virtual Index scratch_bytes(Backend /*backend*/, const Shape& /*in*/, const Shape& /*out*/) const { return 0; }
  /// Operations with the same result and smaller needs, for when this one's smallest block does not fit in memory.
  virtual Operations decomposed() const { return {}; }

  /// Must not be null if any need is `statistic` or `reduction`.
  virtual const Gatherer* gatherer() const { return nullptr; }
  /// An operation that has an observer passes its input on unchanged, and `run` is never called.
  virtual std::unique_ptr<Observer> make_observer() const { return nullptr; }

 protected:
  /// For constructors to complete.
  Traits& own_traits() { return traits_; }

 private:
  std::string name_;
  ArrayInfo input_;
  ArrayInfo output_;
  Traits traits_;
};

/// The number of lines, or frames, in a box of the operation's input that each have a state.
inline Index state_count(const Operation& operation, const Box& box) {
  Index states = 1;
  for (const Role role : all_roles) states *= keeps_state(operation.need(role)) ? 1 : box[role].size();
  return states;
}

/// An operation that treats each line along one role on its own.
class LineOperation : public Operation {
 public:
  LineOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output, Role along, Need need,
                Traits traits = {})
      : Operation(std::move(name), input, output, std::move(traits)), along_(along) {
    own_traits().needs[along] = need;
  }

  Role along() const { return along_; }

  /// For `Need::margin`: the input points that `out` needs. They are cut off at the line's ends for you.
  virtual Range input_range(Range out) const { return out; }
  Box input_box(const Box& out) const override {
    Box in = out;
    in[along_] = intersect(input_range(out[along_]), {0, input().shape[along_]});
    return in;
  }

  /// The fewest adjacent lines for which the kernel's column form pays. With fewer, the planner transposes to rows.
  /// A block may still have fewer, down to one. `rows_only` is for kernels without a column form.
  static constexpr Index rows_only = INT64_MAX;
  virtual Index fewest_columns(Backend /*backend*/) const { return 16; }
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Role fastest = fastest_role(at_hand, input().shape);
    const bool columns = fastest != along_ && input().shape[fastest] >= fewest_columns(backend);
    return columns ? at_hand : with_fastest(at_hand, along_);
  }

 private:
  Role along_;
};

}  // namespace framepipe
