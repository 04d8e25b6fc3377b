// From a wanted part of the output back to the input that it needs. Planner and runner share this arithmetic.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// An operation with the memory orders that the planner chose for it.
struct Step {
  std::shared_ptr<const Operation> operation;
  Order in_order;
  Order out_order;
  bool observes = false;
  Operations parts;  ///< The chain's operations that it stands for: several if fused, none for a transposition.
  Box observed;      ///< The part of its input that an observer must be shown.

  const Operation* operator->() const { return operation.get(); }
};
using Steps = std::span<const Step>;

Step step_of(const std::shared_ptr<const Operation>& operation, const Order& in_order, const Order& out_order,
             Operations parts = {});

constexpr Box hull(const Box& a, const Box& b) {
  return {hull(a.frame, b.frame), hull(a.vector, b.vector), hull(a.sample, b.sample)};
}

/// How a pass cuts its arrays into blocks.
struct Cut {
  /// Blocks are a power of two long, or whole. That lets the tiles of a spill serve both its writer and its reader.
  Shape halvings;
  /// Roles that are cut although a step carries or gathers along them. Their blocks run in order and share a state.
  PerRole<bool> swept;
  bool backward = false;
  /// Observers get their whole input in the pass's one block. Otherwise the blocks tile it.
  bool whole_observers = false;

  bool sweeps() const { return swept.frame || swept.vector || swept.sample; }
  bool has_state(const Operation& operation) const;
  bool gathers(const Operation& operation) const;

  /// The block shape for the array of `shape` that `steps` produce.
  Shape block(Steps steps, const Shape& shape) const;
};

struct Slot {
  Box in;
  Box out;    ///< May be more than the next step needs.
  Box shown;  ///< To the step's observer.
};

Slot slot_for(const Step& step, const Box& wanted, const Cut& cut);

/// One slot per step. Steps before a gathered reduction have empty boxes.
std::vector<Slot> trace(Steps steps, const Box& wanted, const Cut& cut);

inline Box input_of(const std::vector<Slot>& slots, const Box& wanted) { return slots.empty() ? wanted : slots[0].in; }

/// The role of the steps' output along which blocks advance when their input does along `role`, if there is one.
std::optional<Role> role_after(Steps steps, Role role, const Cut& cut);

/// A tile from the middle of a tiling, which has margins on all sides.
Box middle_tile(const Box& box, const Shape& tile);

Index pitched_bytes(Type type, const Box& box, const Order& order);

/// Scratch that one call of a step takes, with the engine's own copy for missing values.
Index step_scratch_bytes(const Step& step, const Slot& slot, Backend backend, bool missing);

/// Results alternate between two buffers.
class PingPong {
 public:
  /// Adds the next array, and returns the number of its buffer.
  std::size_t add(Index bytes) {
    next_ ^= 1U;
    bytes_.at(next_) = std::max(bytes_.at(next_), bytes);
    return next_;
  }
  Index bytes(std::size_t buffer) const { return bytes_.at(buffer); }
  Index total() const { return bytes_[0] + bytes_[1]; }

 private:
  std::array<Index, 2> bytes_{};
  std::size_t next_ = 1;
};

/// What a block needs of a back end's memory. Arrays that are already there, or go straight to their place, are free.
struct Footprint {
  Backend backend = Backend::cpu;
  bool missing = false;
  Index input_bytes = 0;
  bool keeps_output = true;

  Index of(Steps steps, const std::vector<Slot>& slots) const;
};

}  // namespace framepipe
