#include "pipeline/engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "io/posix.hpp"
#include "io/write/pending_file.hpp"
#include "pipeline/engine/precedent.hpp"
#include "pipeline/engine/resident.hpp"
#include "pipeline/engine/result_watch.hpp"
#include "pipeline/engine/run.hpp"

namespace framepipe {
namespace {

/// A pass holds the scratch files that it reads and writes at once.
Index scratch_file_bytes(const Plan& plan) {
  Index most = 0;
  Index read = 0;
  for (const Pass& pass : plan.passes) {
    const Boundary& out = plan.boundaries[pass.last];
    const Index written = pass.to == Place::scratch ? count(out.needed) * out.array.type.bytes() : 0;
    most = std::max(most, std::exchange(read, written) + written);
  }
  return most;
}

}  // namespace

void check_scratch_room(const Plan& plan, const std::string& folder) {
  const Index needed = scratch_file_bytes(plan);
  if (needed == 0) return;
  const std::string place = folder.empty() ? "." : folder;
  const std::optional<Index> room = free_disk_bytes(existing_folder(place + "/file"));
  if (!room || needed <= *room) return;
  throw RunError(
      fmt::format("the chain needs {} of scratch files, but {} has {} free; name another folder with {}, or "
                  "raise {}",
                  format_bytes(needed), place, format_bytes(*room), setting("scratch"), setting("memory")));
}

Request Engine::request_of(const Computation& job) const {
  Request request = request_for(job.chain, job.source.signal(), job.source.decoding(), job.encoding);
  request.wanted = job.wanted.value_or(request.wanted);
  request.source = job.source.access();
  request.sink = job.sink_access;
  request.portions = job.portions;
  request.backend = options().backend;
  request.fusion = options().fusion;
  request.budget = budget(request.source, request.sink);
  return request;
}

std::shared_ptr<const Plan> Engine::plan(const Computation& job) const {
  Precedent* precedent = job.resident ? job.resident->precedent : nullptr;
  if (auto known = precedent != nullptr ? precedent->plan_for(job, options_) : nullptr) return known;
  Request request = request_of(job);
  make_resident(request, job);
  auto plan = std::make_shared<Plan>(make_plan(request));
  check_scratch_room(*plan, job.scratch_folder);
  if (precedent != nullptr && scratch_file_bytes(*plan) == 0 && request.resident) precedent->keep(job, options_, plan);
  return plan;
}

RunResult Engine::run(const Computation& job, const Plan& plan, Sink& sink,
                      const std::function<void(double)>& progress) {
  job.source.set_cache(plan.request.budget.source_cache);
  ResultWatch watch(sink, plan, job);
  const std::shared_ptr<Crew> crew = crews_->hire(options_);
  const Ends ends{.source = &job.source,
                  .sink = &watch,
                  .scratch_folder = job.scratch_folder,
                  .gauge = job.encoding.gauge,
                  .reading = reading_.get()};
  RunResult result =
      plan.request.resident ? run_resident(plan, *crew, job, watch, progress) : run_plan(plan, *crew, ends, progress);
  watch.finish(result);
  return result;
}

}  // namespace framepipe
