#include "pipeline/batch/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/compute_error.hpp"
#include "base/rounding.hpp"
#include "base/run.hpp"
#include "base/setting.hpp"
#include "kernels/runtime/devices.hpp"
#include "pipeline/batch/errand.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/engine/fork.hpp"
#include "pipeline/engine/lane.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

constexpr double verify_limit = 1e-3;

}  // namespace

Executor::Executor(const Config& config, const RunOptions& options, Journal& journal)
    : options_(options),
      journal_(journal),
      backend_(options.backend),
      crews_(options.session ? options.session->crews_ : Session().crews_) {
  // A caller's function gets memory of a GPU only if the caller expects that.
  if (config.has_own_step() && !backend_) backend_ = Processor::cpu;
  if (backend_ != Processor::cuda || options.session) return;
  // The driver starts while the first inputs are opened.
  gpu_start_ = start_thread([this] {
    try {
      open_gpu(device());
    } catch (const std::exception&) {
      return;  // The engine meets the same failure, and reports it.
    }
  });
}

int Executor::device() const {
  const auto rank = static_cast<int>(options_.shard.local_rank);
  return options_.device ? *options_.device : rank == 0 ? 0 : rank % std::max(gpu_count(), 1);
}

int Executor::start(const Chain& chain, Index inputs, Index most_at_once) {
  if (!engine_ || (!begun_ && engine_->options().backend == Backend::cpu)) {
    EngineOptions setup;
    const int wanted_device = options_.device.value_or(static_cast<int>(options_.shard.local_rank));
    setup.backend = backend_ ? backend_of(*backend_) : faster_backend(chain, inputs, wanted_device);
    setup.device = setup.backend == Backend::cuda ? device() : 0;
    setup.memory = options_.memory;
    setup.fusion = options_.fusion;
    if (most_at_once > 1) setup.jobs = static_cast<int>(std::min<Index>(most_at_once, useful_jobs(chain, setup)));
    if (!engine_ || setup.backend == Backend::cuda) engine_.emplace(setup, crews_);
  }
  return engine_->options().jobs;
}

void Executor::stop_sharing_memory() {
  EngineOptions setup = engine_->options();
  setup.jobs = 1;
  crews_->dismiss_idle();
  engine_.emplace(setup, crews_);
}

Report Executor::take_report() {
  Report report = journal_.take_report();
  if (engine_) report.backend = engine_->options().backend == Backend::cuda ? Processor::cuda : Processor::cpu;
  return report;
}

std::string Executor::scratch_folder() const {
  if (options_.scratch.empty()) {
    // Few runs spill, so the folder is not looked at here.
    const char* temporary = std::getenv("TMPDIR");
    return temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
  }
  make_folder(options_.scratch);
  return options_.scratch;
}

std::shared_ptr<const Plan> Executor::plan_for(const Computation& job) const {
  try {
    return engine_->plan(job);
  } catch (const UsageError&) {
    if (engine_->options().jobs > 1) throw NeedsAllMemory{};
    throw;
  }
}

std::vector<StageError> Executor::verified(const Work& work) {
  if (work.job.source.access().sequential) {
    throw UsageError(setting("verify") + " reads its input twice, which a pipe does not allow; use a file");
  }
  std::vector<StageError> errors = verify(*engine_, work.job, work.exact_chain());
  const auto judge = [&](Comparison comparison, const std::vector<StageError>& found, const std::string& remedy) {
    if (found.empty()) return;
    journal_.tell([&](Monitor& monitor) { monitor.verified(work.name, comparison, found); });
    for (const StageError& error : found) {
      if (error.relative_error <= verify_limit) continue;
      throw ComputeError(fmt::format("{} found {} off by {:.2e}, which is above {:g}; {}", setting("verify"),
                                     error.stage, error.relative_error, verify_limit, remedy));
    }
  };
  judge(Comparison::stages_with_float64, errors, "set precision: float64");
  judge(Comparison::fused_with_parts, verify_fusions(*engine_, work.job), "turn fusion off, or set precision: float64");
  return errors;
}

void Executor::tell_plan(const std::string& name, const std::string& text) {
  journal_.tell([&](Monitor& monitor) {
    if (text != last_plan_) monitor.planned(name, text);
    last_plan_ = text;
  });
}

std::function<void(double)> Executor::progress_of(double bytes) {
  return [this, bytes, reported = std::make_shared<std::atomic<double>>(0)](double fraction) {
    double before = *reported;
    while (before < fraction && !reported->compare_exchange_weak(before, fraction)) {
    }
    journal_.advance(std::max(fraction - before, 0.0) * bytes, true);
  };
}

void Executor::execute_together(const std::vector<Errand*>& errands, std::size_t steps) {
  begun_ = true;
  std::vector<const Computation*> jobs;
  std::vector<std::string> names;
  for (Errand* errand : errands) {
    errand->started = std::chrono::steady_clock::now();
    jobs.push_back(&errand->work->job);
    names.push_back(errand->from.output);
  }
  const Fork fork(*engine_, jobs, steps);
  if (fork.members().empty()) return;
  if (options_.dry_run) tell_plan(errands.front()->work->name, fork.describe(names));
  std::vector<Recipient> recipients(errands.size());
  double bytes = 0;
  for (const std::size_t member : fork.members()) {
    Errand& errand = *errands[member];
    RunRecord run{errand.work->name};
    errand.shared = true;
    bytes += errand.work->file_bytes;
    errand.failure = failure_of([&] {
      if (options_.dry_run) return errand.finish(std::nullopt);
      if (options_.verify) run.errors = verified(*errand.work);
    });
    recipients[member] = {errand.sink, errand.starting,
                          [&errand, run](RunResult result) mutable {
                            check_interrupt();
                            if (errand.work->job.encoding.gauge) errand.work->job.encoding.gauge->check();
                            run.result = std::move(result);
                            errand.finish(std::move(run));
                          },
                          errand.failure};
  }
  if (options_.dry_run) return;
  const std::function<void(double)> progress = progress_of(bytes);
  fork.run(recipients, progress);
  progress(1);
  for (const std::size_t member : fork.members()) errands[member]->failure = recipients[member].failure;
}

std::optional<RunRecord> Executor::execute(const Work& work, Sink& sink, FunctionRef<void()> starting) {
  begun_ = true;
  const std::shared_ptr<const Plan> plan = plan_for(work.job);
  if (options_.dry_run) {
    tell_plan(work.name, describe(*plan));
    return std::nullopt;
  }

  RunRecord run{work.name};
  if (options_.verify) run.errors = verified(work);
  const std::function<void(double)> progress = progress_of(work.file_bytes);
  starting();
  run.result = engine_->run(work.job, *plan, sink, progress);
  check_interrupt();
  if (work.job.encoding.gauge) work.job.encoding.gauge->check();
  progress(1);
  return run;
}

}  // namespace framepipe
