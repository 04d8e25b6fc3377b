#include "pipeline/engine/run.hpp"

#include <algorithm>

#include "pipeline/engine/backlog.hpp"
#include "pipeline/engine/pass_runner.hpp"

namespace framepipe {

std::unique_ptr<Holder> destination(const Plan& plan, std::size_t number, Context& context, const Ends& ends) {
  const Pass& pass = plan.passes[number];
  const Boundary& boundary = plan.boundaries[pass.last];
  auto holder = std::make_unique<Holder>();
  if (number + 1 == plan.passes.size()) {
    holder->sink = ends.sink;
    if (plan.request.resident) holder->resident = ends.output;
  } else if (pass.to == Place::memory) {
    holder->memory = context.allocate(boundary.bytes(boundary.needed));
    holder->resident = pitched_view(holder->memory.get(), boundary.array.type, boundary.needed, boundary.order);
  } else {
    holder->spill = std::make_unique<Spill>(ends.scratch_folder, boundary.array.type, boundary.needed, boundary.order);
    holder->spill->expect_reads(plan.passes[number + 1].read);
    holder->source = holder->spill.get();
    holder->sink = holder->spill.get();
  }
  if (holder->sink != nullptr) holder->sink->begin(pass.block, plan.request.budget.sink_cache);
  return holder;
}

RunResult run_passes(const Plan& plan, std::size_t first, std::unique_ptr<Holder> from, Crew& crew, const Ends& ends,
                     Tally& tally, const std::function<void(double)>& progress) {
  std::vector<SideArray> side_arrays;
  double total_cost = 0;
  for (const Pass& pass : plan.passes) total_cost += pass.cost;
  std::atomic<double> done{0};
  for (std::size_t i = first; i < plan.passes.size(); ++i) {
    const Pass& pass = plan.passes[i];
    crew.trim(plan.forks(pass) ? 2 * pass.lanes : pass.lanes, pass.lane_bytes);
    std::unique_ptr<Holder> to = destination(plan, i, crew.lane(0).context(), ends);
    Observers observers(plan, pass);
    PassRunner(plan, pass, *from, *to, observers, ends, tally, crew.options()).run(crew, [&] {
      if (progress) progress(std::min(1.0, done += pass.cost / total_cost / static_cast<double>(pass.blocks)));
    });
    observers.finish(side_arrays);
    // A later pass may have read on, to the end of a gap.
    const bool read_on = i + 1 == plan.passes.size() && from->suspects().any();
    if ((i == 0 || read_on) && ends.source != nullptr) ends.source->finish();
    from = std::move(to);
  }
  RunResult result = tally.result();
  result.side_arrays = std::move(side_arrays);
  result.clipped_values = tally.losses().clipped;
  result.coarse = tally.losses().rounded && !tally.losses().large;
  return result;
}

RunResult run_plan(const Plan& plan, Crew& crew, const Ends& given, const std::function<void(double)>& progress) {
  Ends ends = given;
  const auto backlog = ends.source != nullptr ? Backlog::for_plan(plan, *ends.source, ends.scratch_folder) : nullptr;
  if (backlog) ends.source = backlog.get();
  Tally tally;
  tally.losses().gauge = ends.gauge;
  auto from = std::make_unique<Holder>();
  if (plan.request.resident) {
    from->resident = ends.input;
    from->suspect(ends.findings.suspects);
    tally.add_missing(ends.findings.missing);
    if (ends.findings.missing > 0) tally.met_missing();
    if (ends.findings.infinite) tally.met_infinities();
  } else {
    from->source = ends.source;
  }
  return run_passes(plan, 0, std::move(from), crew, ends, tally, progress);
}

}  // namespace framepipe
