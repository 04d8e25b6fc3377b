// An operation declares what it needs of its input; the planner cuts the blocks and the engine supplies them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/side_array.hpp"
#include "base/view.hpp"
#include "kernels/runtime/bridging.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

/// The shape and type of a whole array.
struct ArrayInfo {
  Shape shape;
  Type type;
};

inline ArrayInfo resized(ArrayInfo array, Role along, Index length, Type type) {
  array.shape[along] = length;
  array.type = type;
  return array;
}

/// What an output point depends on, along one role.
enum class Need : std::uint8_t {
  point,           ///< The input point of the same index.
  margin,          ///< The range that `input_box` names.
  carry,           ///< All earlier points, through a state that passes from block to block.
  carry_backward,  ///< All later points, likewise.
  statistic,       ///< The point itself, and a state gathered from the whole line.
  reduction,       ///< Only a state gathered from the whole line. The output is never cut along this role.
  whole,           ///< The whole line at once.
};

/// What becomes of the missing values that `Operation::bridging` leaves.
enum class Missing : std::uint8_t {
  handled,  ///< By the kernel, which may take a faster path when `Call::missing` is false.
  removed,  ///< Likewise, and its output has none.
  unfused,  ///< The engine runs the operations that this one was fused from.
};

/// One block of work. `in` and `out` never overlap, and may be unaligned slices of larger buffers.
struct Call {
  View in;               ///< Exactly `input_box(out.box)`; in `gather`, `gather_box(own)`.
  View out;              ///< Unused in `gather`.
  bool missing = false;  ///< Whether `in` may hold missing values.

  /// Null when the block holds whole lines along the roles that carry or gather. Otherwise `state_bytes()` for each
  /// line (or frame) of the block, numbered as by `lines_of`, in the back end's memory, and zero before first use.
  std::byte* state = nullptr;
  Box own;        ///< In `gather`: the part of the input that this call accounts for.
  int round = 0;  ///< In `gather`.
  View raw;       ///< For an operation that bridges, if `missing`: `in` as it was before.
};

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

class Operation;
using Operations = std::vector<std::shared_ptr<const Operation>>;

/// Immutable, and called from many threads at once. On the CPU the engine cuts blocks into cache-sized tiles along
/// `point` and `margin` roles and spreads those over the threads, so a kernel needs `parallel_for` only to share out
/// one very long line or one frame. On the GPU one call fills the chip, and queues its work without waiting for it.
class Operation {
 public:
  Operation(std::string name, const ArrayInfo& input, const ArrayInfo& output)
      : name_(std::move(name)), input_(input), output_(output) {}
  virtual ~Operation() = default;

  const std::string& name() const { return name_; }
  const ArrayInfo& input() const { return input_; }
  const ArrayInfo& output() const { return output_; }

  virtual void run(Context& context, const Call& call) const = 0;

  virtual Need need(Role /*role*/) const { return Need::point; }
  virtual Missing missing() const { return Missing::handled; }
  virtual std::optional<Bridging> bridging() const { return std::nullopt; }

  /// The input that `out` needs, within the array. Only the `margin` roles of the result are used.
  virtual Box input_box(const Box& out) const { return out; }
  /// Whether input ranges do not advance steadily with the output's, or depend on its range along another role.
  virtual bool mixes_roles() const { return false; }

  /// The memory order that the kernel wants, given the one at hand. The planner transposes if they differ.
  virtual Order input_order(Backend /*backend*/, const Order& at_hand) const { return at_hand; }
  virtual Order output_order(Backend /*backend*/, const Order& input) const { return input; }

  /// An upper bound on what one call takes from `Context::scratch` (or holds otherwise), beyond a free 64 KiB.
  virtual Index scratch_bytes(Backend /*backend*/, const Shape& /*in*/, const Shape& /*out*/) const { return 0; }
  /// The fewest lines that a CPU tile should hold for the kernel to fill its SIMD lanes.
  virtual Index lines_wanted() const { return 1; }
  /// The rough time per input value, in copies; it guides the choice of back end and of blocks.
  virtual double cost() const { return 1; }

  /// Per line, or per frame if two roles gather. A multiple of 16.
  virtual Index state_bytes() const { return 0; }
  /// For `statistic` and `reduction` when lines are cut: in each round, `gather` sees all blocks of the lines in order,
  /// then `end_round` is called (with the last call's `state` and `round`, and `own`). After the last, `run` is.
  virtual int gather_rounds() const { return 1; }
  virtual Box gather_box(const Box& own) const { return own; }
  virtual void gather(Context& /*context*/, const Call& /*call*/) const {}
  virtual void end_round(Context& /*context*/, const Call& /*call*/) const {}

  /// Operations with the same result and smaller needs, for when this one's smallest block does not fit in memory.
  virtual Operations decomposed() const { return {}; }
  /// One operation that does this and then `next` with fewer trips through memory, if there is one.
  virtual std::shared_ptr<const Operation> fused_with(Backend /*backend*/, const Operation& /*next*/) const {
    return nullptr;
  }
  /// Likewise, for an operation that can do the work of the one before it as it reads.
  virtual std::shared_ptr<const Operation> after(const Operation& /*previous*/) const { return nullptr; }
  /// An operation that has an observer passes its input on unchanged, and `run` is never called.
  virtual std::unique_ptr<Observer> make_observer() const { return nullptr; }

 private:
  std::string name_;
  ArrayInfo input_;
  ArrayInfo output_;
};

/// Whether the need is met by a state when lines are cut.
constexpr bool keeps_state(Need need) { return need != Need::point && need != Need::margin && need != Need::whole; }

/// The number of lines, or frames, in a box of the operation's input that each have a state.
inline Index state_count(const Operation& operation, const Box& box) {
  Index states = 1;
  for (const Role role : all_roles) states *= keeps_state(operation.need(role)) ? 1 : box[role].size();
  return states;
}

/// A pitched view of new scratch memory.
inline View scratch_view(Context& context, Type type, const Box& box, const Order& order) {
  View view = pitched_view(nullptr, type, box, order);
  view.data = context.scratch<std::byte>(span_bytes(view));
  return view;
}

/// An operation that treats each line along one role on its own.
class LineOperation : public Operation {
 public:
  LineOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output, Role along, Need need)
      : Operation(std::move(name), input, output), along_(along), need_(need) {}

  Role along() const { return along_; }
  Need need(Role role) const override { return role == along_ ? need_ : Need::point; }

  /// For `Need::margin`: the input points that `out` needs. They are cut off at the line's ends for you.
  virtual Range input_range(Range out) const { return out; }
  Box input_box(const Box& out) const override {
    Box in = out;
    in[along_] = intersect(input_range(out[along_]), {0, input().shape[along_]});
    return in;
  }

  /// False if the result depends on which line it is, as with one delay per vector.
  virtual bool treats_lines_alike() const { return true; }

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
  Need need_;
};

}  // namespace framepipe
