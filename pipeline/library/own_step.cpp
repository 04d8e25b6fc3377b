#include "pipeline/library/own_step.hpp"

#include "base/compute_error.hpp"
#include "base/parallel.hpp"
#include "kernels/arrays/arrays.hpp"
#include "kernels/copy/copy.hpp"
#include "pipeline/library/lent_array.hpp"

namespace framepipe {
namespace {

/// Absent: the whole line.
using Margins = PerRole<std::optional<Index>>;

ArrayView lend(Context& context, const View& view) {
  ArrayView array{view.data, dtype_of(view.type)};
  for (const Role role : all_roles) {
    array.shape.push_back(view.size(role));
    array.strides.push_back(view.stride[role]);
  }
  if (const std::optional<GpuPlace> place = gpu_place(context)) {
    array.gpu = place->device;
    array.stream = place->stream;
  }
  return array;
}

class OwnOperation final : public Operation {
 public:
  OwnOperation(const ArrayInfo& array, StepFunction function, const Margins& margins)
      : Operation("map", array, array, {.wide_tiles = true}), function_(std::move(function)), margins_(margins) {
    for (const Role role : all_roles) {
      // The function may spread a missing value to any vector of its block, which `point` would deny.
      const bool alone = margins[role] == 0 && role != Role::vector;
      own_traits().needs[role] = !margins[role] ? Need::whole : alone ? Need::point : Need::margin;
    }
  }

  Box input_box(const Box& out) const override {
    Box in = whole(input().shape);
    for (const Role role : all_roles) {
      if (const std::optional<Index> margin = margins_[role]) {
        in[role] = intersect(in[role], {out[role].begin - *margin, out[role].end + *margin});
      }
    }
    return in;
  }

  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }

  /// For the result with its margins, and as much again for the function itself.
  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return 2 * span_bytes(pitched_view(nullptr, input().type, whole(in), all_roles));
  }

  void run(Context& context, const Call& call) const override {
    const bool direct = call.in.box == call.out.box;
    const View result = direct ? call.out : scratch_view(context, call.in.type, call.in.box, all_roles);
    const ArrayView in = lend(context, call.in);
    const ArrayView out = lend(context, result);
    try {
      const FlushDenormals as_elsewhere(false);
      function_(in, out);
    } catch (...) {
      throw OwnStepFailure{std::current_exception()};
    }
    if (!direct) copy_view(context, result.slice(call.out.box), call.out);
    // Later stages would take such values for numbers.
    const Findings found = inspect_values(context, call.out);
    if (found.infinite || (found.missing > 0 && !call.missing)) {
      throw ComputeError("map: the function gave infinities, or NaN where its input has none; make it return numbers");
    }
  }

 private:
  StepFunction function_;
  Margins margins_;
};

class OwnStage final : public Stage {
 public:
  explicit OwnStage(StepFunction function) : function_(std::move(function)) {}

  void declare(OptionTable& options) override {
    for (const Role role : all_roles) {
      options.add(name_of(role), margins_[role], "The margin on each side.").at_least(0).or_word("whole");
    }
  }

  void plan(Chain& chain) const override {
    Margins points;
    for (const Role role : all_roles) {
      if (const std::optional<Length>& margin = margins_[role])
        points[role] = chain.points(name_of(role), *margin, role, 0);
    }
    chain.add(std::make_shared<OwnOperation>(chain.array(), function_, points));
  }

 private:
  StepFunction function_;
  PerRole<std::optional<Length>> margins_;
};

}  // namespace

StageInfo own_step(StepFunction function) {
  if (!function) throw UsageError("map has no function; give one that fills `out` from `in`");
  return {"map", StageGroup::arrays, "A caller's function.", "", maker<OwnStage>(std::move(function))};
}

}  // namespace framepipe
