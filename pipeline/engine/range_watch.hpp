// Stops a run in which a step's results vanish or overflow, as the powers of 1e-21 do in float32.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/compute_error.hpp"
#include "base/function_ref.hpp"
#include "pipeline/engine/trace.hpp"

namespace framepipe {

/// The error for `what`, such as "the results of psd", lying outside the range of `precision`.
ComputeError out_of_range(const std::string& what, Scalar precision);

/// Whether any of the step's parts is `Shrinking`.
bool may_leave_range(const Step& step);

/// Whether a step's input is so small that its sums need subnormal numbers, which the CPU otherwise takes as 0 for
/// speed. A few values decide, so a filter's decayed tail seldom does.
bool is_faint(const Context& context, const Step& step, const View& in);

/// Judges each vector of such a step over the whole run, so that neither a loud neighbour hides a lost vector, nor a
/// filter's decayed tail condemns a sound one. A glance at one ordinary input settles a vector, and only the others are
/// searched. All members may be called from several threads.
class RangeWatch {
 public:
  /// `work` must leave `in` as it is. A GPU runs it while the glance is judged.
  void see_input(Context& context, const Step& step, const View& in, FunctionRef<void()> work);
  /// Throws if there are infinities.
  void see_output(Context& context, const Step& step, const View& out);
  /// Throws if a vector had only extreme inputs, and none of its results is in range.
  void finish() const;

 private:
  enum class Verdict : std::uint8_t { open, tiny, huge, sound };
  using Flags = std::vector<std::uint8_t>;

  struct Record {
    std::string name;
    Scalar precision;
    Index group;  ///< The neighbouring vectors that share a verdict.
    std::vector<Verdict> verdicts;

    Range groups_of(const View& view) const {
      return {view.box.vector.begin / group, ceil_div(view.box.vector.end, group)};
    }
  };

  Record& record_of(const Step& step);
  /// Flags for the view's groups, set for those that have another verdict; none if all have.
  Flags all_but(Verdict verdict, const Record& record, const View& view) const;
  /// Gives the verdict `to` to the groups that have `from`, and of which `search` finds the flag.
  void promote(Record& record, const View& view, Verdict from, Verdict to, FunctionRef<void(Flags&)> search);

  mutable std::mutex mutex_;
  std::map<const Operation*, Record> records_;
};

}  // namespace framepipe
