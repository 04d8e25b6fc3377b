#include "pipeline/batch/runner.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/text.hpp"
#include "io/posix.hpp"
#include "io/write/pending_file.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {
namespace {

constexpr double verify_limit = 1e-3;

std::string shape_and_type(const Target& target) {
  std::vector<std::string> sizes;
  for (const Dimension& dimension : target.signal.dimensions) {
    sizes.push_back(fmt::format("{} {}{}", dimension.size, name_of(dimension.role), dimension.size == 1 ? "" : "s"));
  }
  const Type stored{target.options.encoding.scalar, target.signal.type.complex};
  return fmt::format("{}, {}", join(sizes, " x "), name_of(stored));
}

/// Adds the tables that came down a pipe.
std::vector<SideArray> with_inherited(std::vector<SideArray> arrays, const Source& source) {
  const auto* recording = dynamic_cast<const Recording*>(&source);
  if (recording == nullptr) return arrays;
  std::vector<SideArray> inherited = recording->side_arrays();
  for (const SideArray& own : arrays) {
    if (std::ranges::none_of(inherited, [&](const SideArray& array) { return array.group == own.group; })) continue;
    throw UsageError(
        fmt::format("a table named {} came down the pipe already; give one of the two stages another `name`",
                    printable(own.group)));
  }
  for (SideArray& array : inherited) arrays.push_back(std::move(array));
  return arrays;
}

/// Every failure names its input. A config's location stays in front, where editors look for it.
std::string naming_input(const std::exception& error, const std::string& input) {
  const std::string name = input == "-" ? "standard input" : input;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return name + ": out of memory; lower --memory";
  std::string message = error.what();
  if (message.find(name) != std::string::npos) return message;
  const auto* in_config = dynamic_cast<const ConfigError*>(&error);
  if (in_config != nullptr && in_config->in_file()) return fmt::format("{} (for {})", message, name);
  return fmt::format("{}: {}", name, message);
}

}  // namespace

Runner::Runner(const Config& config, const BatchOptions& options, Monitor& monitor)
    : config_(config), options_(options), monitor_(monitor) {
  if (options.backend != Backend::cuda) return;
  // The driver starts while the first inputs are opened.
  gpu_start_ = std::jthread([this] {
    try {
      open_gpu(device());
    } catch (const std::exception&) {
      return;  // The engine meets the same failure, and reports it.
    }
  });
}

int Runner::device() const {
  const auto rank = static_cast<int>(options_.shard.local_rank);
  return options_.device ? *options_.device : rank == 0 ? 0 : rank % std::max(gpu_count(), 1);
}

int Runner::start_engine(const Chain& chain, Index inputs, Index most_at_once) {
  if (!engine_) {
    EngineOptions setup;
    const int wanted_device = options_.device.value_or(static_cast<int>(options_.shard.local_rank));
    setup.backend = options_.backend ? *options_.backend : faster_backend(chain, inputs, wanted_device);
    setup.device = setup.backend == Backend::cuda ? device() : 0;
    setup.memory = options_.memory;
    setup.fusion = options_.fusion;
    setup.jobs = static_cast<int>(std::min<Index>(most_at_once, useful_jobs(chain, setup)));
    result_.engine = engine_ = std::make_shared<Engine>(setup);
    result_.backend = setup.backend;
  }
  return engine_->options().jobs;
}

void Runner::stop_sharing_memory() {
  EngineOptions setup = engine_->options();
  setup.jobs = 1;
  result_.engine = engine_ = nullptr;
  result_.engine = engine_ = std::make_shared<Engine>(setup);
}

std::shared_ptr<const Plan> Runner::plan_for(const Job& job) const {
  try {
    return engine_->plan(job);
  } catch (const UsageError&) {
    if (engine_->options().jobs > 1) throw NeedsAllMemory{};
    throw;
  }
}

std::vector<StageError> Runner::verified(const Work& work, const Job& job) {
  if (work.source.access().sequential) {
    throw UsageError("--verify reads its input twice, which a pipe does not allow; use a file");
  }
  std::vector<StageError> errors = verify(*engine_, job, work.exact_chain());
  std::string table = fmt::format("{}: relative L2 error of each stage against float64 on the CPU\n", work.name);
  for (const StageError& error : errors) table += fmt::format("  {:<16}{:.2e}\n", error.stage, error.relative_error);
  const std::scoped_lock lock(mutex_);
  monitor_.print(table);
  for (const StageError& error : errors) {
    if (error.relative_error <= verify_limit) continue;
    throw RunError(fmt::format("--verify found {} off by {:.2e}, which is above {:g}; set precision: float64",
                               error.stage, error.relative_error, verify_limit));
  }
  return errors;
}

void Runner::execute(const Work& work) {
  const auto started = std::chrono::steady_clock::now();
  const std::string scratch = options_.scratch.empty() ? folder_beside(work.output.path) : options_.scratch;
  Access sink_access = output_access(work.output);
  sink_access.chunk = work.share_of_a_file;
  const Job job{work.chain, work.source, work.output.encoding, sink_access, scratch, work.wanted};
  const std::shared_ptr<const Plan> plan = plan_for(job);
  if (options_.dry_run) {
    const std::string text = describe(*plan);
    const std::scoped_lock lock(mutex_);
    if (text != last_plan_) monitor_.print(fmt::format("{}:\n{}{}", work.name, text, text.ends_with('\n') ? "" : "\n"));
    last_plan_ = text;
    return;
  }

  RunRecord run{work.name};
  if (options_.verify) run.errors = verified(work, job);
  double reported = 0;
  const auto progress = [&](double fraction) {
    const std::scoped_lock lock(mutex_);
    monitor_.advance(std::max(fraction - reported, 0.0) * static_cast<double>(work.file_bytes), true);
    reported = std::max(fraction, reported);
  };
  const std::unique_ptr<Sink> sink = work.make_sink();
  run.result = engine_->run(job, *plan, *sink, progress);
  check_interrupt();
  if (run.result.coarse && same_file(work.name, work.output.path)) {
    throw RunError(
        fmt::format("rounding to {} would lose much of the values, and the output would replace the only copy; "
                    "set output.scale to a smaller count, or write to another file",
                    name_of(work.output.encoding.scalar)));
  }
  sink->commit(with_inherited(std::exchange(run.result.side_arrays, {}), work.source));
  progress(1);
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();

  const std::scoped_lock lock(mutex_);
  for (const std::string& warning : run.result.warnings) monitor_.warn(work.name, warning);
  result_.runs.push_back(std::move(run));
}

std::string Runner::picture_of(const Target& target) const {
  if (!config_.plot_path().empty()) return PathPattern(config_.plot_path(), ".png").for_input(target.input);
  return picture_beside(target.options.path);
}

bool Runner::keep(Target& target) const {
  if (options_.plot) check_place(picture_of(target), options_.overwrite || options_.resume);
  OutputOptions& output = target.options;
  output.overwrite = options_.overwrite;
  if (!options_.resume || output.path == "-") return false;
  if (!options_.dry_run) remove_leftovers(output.path);
  const std::optional<std::string> found = read_fingerprint(output.path);
  if (found) output.overwrite = true;
  return found == output.fingerprint;
}

void Runner::succeeded(const Target& target, Outcome::Status status) {
  if (options_.plot && !options_.dry_run) {
    const std::string picture = picture_of(target);
    if (status == Outcome::Status::written || ::access(picture.c_str(), F_OK) != 0) options_.plot(target, picture);
  }
  record({status, target.input, target.options.path, shape_and_type(target)});
}

void Runner::failed(const std::string& input, const std::string& output) {
  try {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    check_interrupt();  // Ctrl-C also ends the other side of a pipe, which is no fault of the input.
    const bool misfit = dynamic_cast<const UsageError*>(&error) != nullptr;
    record({misfit ? Outcome::Status::misfit : Outcome::Status::failed, input, output, naming_input(error, input)});
  }
}

void Runner::record(Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  monitor_.finished(outcome);
  result_.outcomes.push_back(std::move(outcome));
}

void Runner::record(Gap gap) {
  const std::scoped_lock lock(mutex_);
  monitor_.warn("", gap.description + "; nothing is filtered across it");
  result_.gaps.push_back(std::move(gap));
}

void Runner::begin(Index outputs, Index input_bytes) {
  const std::scoped_lock lock(mutex_);
  monitor_.begin(outputs, input_bytes);
}

void Runner::skip_bytes(Index bytes) {
  const std::scoped_lock lock(mutex_);
  monitor_.advance(static_cast<double>(bytes), false);
}

void Runner::note(const std::string& input, const std::vector<std::string>& texts) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& text : texts) monitor_.note(input, text);
}

void Runner::warn(const std::string& input, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  monitor_.warn(input, text);
}

}  // namespace framepipe
