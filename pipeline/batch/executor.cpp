#include "pipeline/batch/executor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/rounding.hpp"
#include "base/run.hpp"
#include "base/setting.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {
namespace {

constexpr double verify_limit = 1e-3;

}  // namespace

Executor::Executor(const BatchOptions& options, Journal& journal) : options_(options), journal_(journal) {
  if (options.backend != Backend::cuda) return;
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
  if (!engine_) {
    EngineOptions setup;
    const int wanted_device = options_.device.value_or(static_cast<int>(options_.shard.local_rank));
    setup.backend = options_.backend ? *options_.backend : faster_backend(chain, inputs, wanted_device);
    setup.device = setup.backend == Backend::cuda ? device() : 0;
    setup.memory = options_.memory;
    setup.fusion = options_.fusion;
    setup.jobs = static_cast<int>(std::min<Index>(most_at_once, useful_jobs(chain, setup)));
    engine_ = std::make_shared<Engine>(setup);
  }
  return engine_->options().jobs;
}

void Executor::stop_sharing_memory() {
  EngineOptions setup = engine_->options();
  setup.jobs = 1;
  engine_ = nullptr;
  engine_ = std::make_shared<Engine>(setup);
}

std::shared_ptr<const Plan> Executor::plan_for(const Job& job) const {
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
  const auto judge = [&](const std::vector<StageError>& found, const char* comparison, const std::string& remedy) {
    if (found.empty()) return;
    std::string table = fmt::format("{}: relative L2 error of {}\n", work.name, comparison);
    for (const StageError& error : found) table += fmt::format("  {:<15} {:.2e}\n", error.stage, error.relative_error);
    journal_.tell([&](Monitor& monitor) { monitor.print(table); });
    for (const StageError& error : found) {
      if (error.relative_error <= verify_limit) continue;
      throw RunError(fmt::format("{} found {} off by {:.2e}, which is above {:g}; {}", setting("verify"), error.stage,
                                 error.relative_error, verify_limit, remedy));
    }
  };
  judge(errors, "each stage against float64 on the CPU", "set precision: float64");
  judge(verify_fusions(*engine_, work.job), "each fused step against its parts",
        "turn fusion off, or set precision: float64");
  return errors;
}

std::optional<RunRecord> Executor::execute(const Work& work, Sink& sink, FunctionRef<void()> starting) {
  const std::shared_ptr<const Plan> plan = plan_for(work.job);
  if (options_.dry_run) {
    const std::string text = describe(*plan);
    journal_.tell([&](Monitor& monitor) {
      if (text != last_plan_)
        monitor.print(fmt::format("{}:\n{}{}", work.name, text, text.ends_with('\n') ? "" : "\n"));
      last_plan_ = text;
    });
    return std::nullopt;
  }

  RunRecord run{work.name};
  if (options_.verify) run.errors = verified(work);
  double reported = 0;
  const auto progress = [&](double fraction) {
    journal_.tell([&](Monitor& monitor) {
      monitor.advance(std::max(fraction - reported, 0.0) * work.file_bytes, true);
      reported = std::max(fraction, reported);
    });
  };
  starting();
  run.result = engine_->run(work.job, *plan, sink, progress);
  check_interrupt();
  if (work.job.encoding.gauge) work.job.encoding.gauge->check();
  progress(1);
  return run;
}

}  // namespace framepipe
