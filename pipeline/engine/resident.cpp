#include "pipeline/engine/resident.hpp"

#include "base/compute_error.hpp"
#include "kernels/arrays/sentry.hpp"
#include "pipeline/engine/precedent.hpp"
#include "pipeline/engine/run.hpp"

namespace framepipe {
namespace {

/// Kernels need adjacent values, so any other view goes through scratch memory.
Index packed_copy_bytes(const View& view) {
  const bool has_rows = view.stride[fastest_role(view.order, view.shape())] == 1;
  return has_rows ? 0 : span_bytes(pitched_view(nullptr, view.type, view.box, view.order));
}

Findings inspect_input(Context& context, const Plan& plan, const View& input) {
  if (!plan.request.missing) return {};
  const Box needed = plan.boundaries.front().needed;
  Findings found = inspect_values(context, input.slice(needed));
  if (found.missing == 0 || needed == input.box) return found;
  // The search for the ends of a gap may lead anywhere.
  const Findings all = inspect_values(context, input);
  found.infinite = all.infinite;
  found.half_missing = all.half_missing;
  return found;
}

/// Kernels know one mark for a missing value, and the caller's memory must not change.
Plan with_marking(const Plan& plan) {
  Request request = plan.request;
  request.operations.insert(request.operations.begin(), mark_non_finite(request.stored));
  return make_plan(request);
}

class ResidentRun {
 public:
  ResidentRun(const Plan& plan, Crew& crew, const Computation& job, ResultWatch& watch,
              const std::function<void(double)>& progress)
      : plan_(plan), crew_(crew), job_(job), arrays_(*job.resident), watch_(watch), progress_(progress) {}

  RunResult run() {
    Lane& lane = crew_.lane(0);
    if (GpuQueue* gpu = lane.gpu()) {
      gpu->wait_for_stream(arrays_.streams[0]);
      if (arrays_.streams[1] != arrays_.streams[0]) gpu->wait_for_stream(arrays_.streams[1]);
#if FRAMEPIPE_CUDA
      if (std::optional<RunResult> result = run_as_if_whole(lane.context())) return std::move(*result);
#endif
    }
    const Findings found = inspect_input(lane.context(), plan_, arrays_.input);
    if (arrays_.precedent != nullptr) arrays_.precedent->had_missing = found.missing > 0;
    RunResult result = found.infinite || found.half_missing ? steps(with_marking(plan_), found) : steps(plan_, found);
    inspect_output(lane.context());
    return result;
  }

 private:
  RunResult steps(const Plan& plan, const Findings& found) {
    const Ends ends{.source = &job_.source,
                    .input = arrays_.input,
                    .findings = found,
                    .output = arrays_.output,
                    .scratch_folder = job_.scratch_folder};
    return run_plan(plan, crew_, ends, progress_);
  }

  void inspect_output(Context& context) {
    watch_.see(inspect_values(context, arrays_.output), count(arrays_.output.box));
  }

#if FRAMEPIPE_CUDA
  /// Most inputs lack no value, so the steps do not wait to hear that. Nothing if this one does, or is likely to.
  std::optional<RunResult> run_as_if_whole(Context& context) {
    const View input = arrays_.input.slice(plan_.boundaries.front().needed);
    const bool doubtful = !arrays_.repeatable || (arrays_.precedent != nullptr && arrays_.precedent->had_missing);
    if (!arrays_.output.dense() || (plan_.request.missing && (doubtful || !input.dense()))) return std::nullopt;
    Sentry sentry(context, plan_.request.missing ? std::optional(input) : std::nullopt);
    RunResult result;
    try {
      result = steps(plan_, {});
    } catch (const ComputeError&) {
      if (!plan_.request.missing) throw;
      context.synchronize();
      return std::nullopt;  // It may have taken an infinity of the input for an overflow.
    }
    const Sentry::Sightings seen = sentry.finish(arrays_.output, std::max<Index>(watch_.spacing(), 1));
    if (seen.non_finite_input) return std::nullopt;
    if (seen.non_finite_output || !seen.nonzero_output) {
      inspect_output(context);
    } else {
      watch_.see({.nonzero = true}, count(arrays_.output.box));
    }
    return result;
  }
#endif

  const Plan& plan_;
  Crew& crew_;
  const Computation& job_;
  const Resident& arrays_;
  ResultWatch& watch_;
  const std::function<void(double)>& progress_;
};

}  // namespace

void make_resident(Request& request, const Computation& job) {
  if (!job.resident || !job.source.decoding().lengths.empty()) return;
  const Index copies = packed_copy_bytes(job.resident->input) + packed_copy_bytes(job.resident->output);
  if (copies > request.budget.blocks / 2) return;
  request.budget.blocks -= copies;
  request.resident = true;
  request.in_order = job.resident->input.order;
  request.out_order = job.resident->output.order;
}

RunResult run_resident(const Plan& plan, Crew& crew, const Computation& job, ResultWatch& watch,
                       const std::function<void(double)>& progress) {
  try {
    return ResidentRun(plan, crew, job, watch, progress).run();
  } catch (...) {
    if (job.resident->precedent != nullptr) job.resident->precedent->forget();  // Less memory may be free by now.
    crew.synchronize();                                                         // The caller may free its arrays next.
    throw;
  }
}

}  // namespace framepipe
