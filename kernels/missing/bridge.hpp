// Bridges the missing values of a block for an operation, and marks its result again.
#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "base/view.hpp"
#include "kernels/missing/suspects.hpp"
#include "kernels/runtime/bridging.hpp"
#include "kernels/runtime/call.hpp"
#include "kernels/runtime/walk.hpp"

namespace framepipe {

/// A value and its index in the whole line.
struct Knot {
  Index point = -1;
  double re = 0;
  double im = 0;  ///< Repeats `re` in real data.

  FRAMEPIPE_HD bool found() const { return point >= 0; }
};

/// The first and last values of a part of a line, or the nearest ones beyond it.
struct Knots {
  Knot first;
  Knot last;
};

struct LineExtent {
  Position start;
  Knots values;
};

/// Where the values of each line of a block begin and end.
std::vector<LineExtent> extents_of(Context& context, const View& block, Role along);

/// For each start, the nearest value of its line from there on, or back.
using FindKnots = FunctionRef<std::vector<Knot>(const std::vector<Position>& starts, bool forward)>;

/// Lives within one ScratchScope.
class Bridge {
 public:
  /// Surveys the suspect lines of `in`, whose whole lines have `length` points.
  Bridge(Context& context, const Bridging& bridging, const View& in, const Suspects& suspects, Index length);
  ~Bridge();
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;

  bool any_missing() const;
  /// Asks for the values beyond the block, of those lines that need them.
  void look_beyond(FindKnots find);
  /// False if only lines with no values are missing, and these may stay so.
  bool changes_values() const;
  /// The input itself if no value changes, else a copy in scratch.
  View bridged() const;
  /// Adds `sign` times the offsets that `bridged` took off to the carried states of the block's lines.
  void move_states(std::byte* states, Index state_bytes, double sign) const;
  void restore(const View& out) const;

  struct Survey;

 private:
  void subtract_offsets(const View& copy) const;
  void fill(const View& copy) const;

  Context& context_;
  Bridging bridging_;
  View in_;
  Index length_;
  std::vector<Survey> surveys_;  ///< One for each range of suspects.
};

/// For a transform that ignores offsets in all but one result per line, which is the first number of each line of `to`:
/// adds `factor` times what bridging took off the call's whole, real lines.
void add_offsets_back(Context& context, const Call& call, Role along, const View& to, Role to_along, Index factor);

}  // namespace framepipe
