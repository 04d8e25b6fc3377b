#include "pipeline/engine/resident.hpp"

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
  const auto& [input, output, streams] = *job.resident;
  Lane& lane = crew.lane(0);
  if (GpuQueue* gpu = lane.gpu()) {
    for (void* stream : streams) gpu->wait_for_stream(stream);
  }
  const Findings found = inspect_input(lane.context(), plan, input);
  const std::optional<Plan> marking =
      found.infinite || found.half_missing ? std::optional(with_marking(plan)) : std::nullopt;
  const Ends ends{
      .source = &job.source, .input = input, .findings = found, .output = output, .scratch_folder = job.scratch_folder};
  RunResult result;
  try {
    result = run_plan(marking ? *marking : plan, crew, ends, progress);
  } catch (...) {
    crew.synchronize();  // The caller may free its arrays next.
    throw;
  }
  watch.see(inspect_values(lane.context(), output), count(output.box));
  return result;
}

}  // namespace framepipe
