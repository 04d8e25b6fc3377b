// A chain under construction: each stage turns the description so far into the next one, and adds its operations.
#pragma once

#include <string>
#include <vector>

#include "base/signal.hpp"
#include "kernels/runtime/operation.hpp"
#include "pipeline/line_place.hpp"
#include "pipeline/step_table.hpp"

namespace framepipe {

struct Frequency;
struct Length;

/// "Hz" for "s", "1/m" for "m", and the reverse; else empty.
std::string reciprocal_unit(const std::string& unit);

/// One stage after planning.
struct ChainStep {
  std::string stage;
  Operations operations;
  Signal output;
  StepTable table;

  /// Whether any of its operations has the trait.
  bool has(bool Traits::*trait) const;
  bool has(PerRole<bool> Traits::*trait, Role along) const;
};

class Chain {
 public:
  /// `stored` describes the input as read; stages see it in `precision`.
  Chain(const Signal& stored, Scalar precision, LinePlace place = {});

  /// The description after the operations so far. Stages keep its axes and unit true; `add` keeps shape and type.
  Signal& signal() { return signal_; }
  const Signal& signal() const { return signal_; }
  ArrayInfo array() const { return {signal_.shape(), signal_.type}; }

  LinePlace& place() { return place_; }
  const LinePlace& place() const { return place_; }

  /// Appends an operation whose input is `array()`.
  void add(std::shared_ptr<const Operation> operation);
  /// Appends a linear operation made for `real_array()`; complex data goes through it part by part.
  void add_linear(std::shared_ptr<const Operation> on_real);
  ArrayInfo real_array() const { return {signal_.shape(), signal_.type.as_real()}; }

  /// Something the user should know that is no error.
  void note(std::string text);
  /// Claims a group of the output for the stage's table; refuses a name that is taken or unusable.
  void claim_group(const std::string& name, JoinTables join);

  // These throw an OptionError that names the remedy.
  double step(Role role) const;
  /// Checks the unit against the axis, and returns cycles per unit of the axis.
  double frequency(const char* option, const Frequency& frequency, Role role) const;
  /// Converts to points, unrounded; for shifts.
  double exact_points(const char* option, const Length& length, Role role) const;
  /// Converts to the nearest count of points, which must be at least `least`.
  Index points(const char* option, const Length& length, Role role, Index least = 1) const;
  void require_real() const;

  /// Closes the step that holds everything added since the last call.
  void end_step(std::string stage);

  /// Goes on with the steps of a chain that was planned on an array like `array()`.
  void append(const Chain& rest);

  /// The description that the first stage sees.
  const Signal& input() const { return input_; }
  const std::vector<ChainStep>& steps() const { return steps_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  Signal input_;
  Signal signal_;
  LinePlace place_;
  Operations pending_;
  StepTable table_;
  std::vector<ChainStep> steps_;
  std::vector<std::string> notes_;
};

}  // namespace framepipe
