// A batch of independent inputs, several of which are under way at once.
#include <atomic>

#include "base/text.hpp"
#include "io/posix.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/batch/runner.hpp"

namespace framepipe {
namespace {

/// An input that is open and planned.
struct Task {
  Task(const Config& config, const std::string& path, const std::string& output)
      : input(config, path),
        recipe(config.recipe(input.recording->signal(), input.resolved, lookup_in(path, input.files))),
        target{path, recipe.output, recipe.chain.signal(), input.resolved.options} {
    target.options.path = output;
    target.options.fingerprint = input.files.add(to_yaml(recipe.settings)).text();
    target.signal.history.push_back(recipe.history({path}, output));
  }

  Input input;
  Recipe recipe;
  Target target;
};

class SeparateBatch {
 public:
  SeparateBatch(Runner& runner, std::vector<std::string> inputs, const PathPattern& output)
      : runner_(runner), inputs_(std::move(inputs)), output_(output) {}

  /// Returns the inputs that were put off because they need more than a share of the memory.
  std::vector<std::string> run() {
    // The first input that needs work stands for the rest in the choice of back end.
    std::unique_ptr<Task> first = next_task();
    if (!first) return {};
    const auto left = static_cast<Index>(inputs_.size() - next_ + 1);
    const int jobs = runner_.start_engine(first->recipe.chain, left, left);
    {
      std::vector<std::jthread> helpers;
      for (int i = 1; i < jobs && !runner_.options().dry_run; ++i) helpers.emplace_back([this] { work(nullptr); });
      work(std::move(first));
    }
    if (interrupted_) throw Interrupted();
    return std::move(put_off_);
  }

 private:
  void work(std::unique_ptr<Task> task) {
    try {
      while (task || (task = next_task())) {
        execute(*task);
        task.reset();
      }
    } catch (const Interrupted&) {
      interrupted_ = true;
    }
  }

  /// Passes over inputs that fail or whose outputs are current. Null at the end.
  std::unique_ptr<Task> next_task() {
    for (std::size_t i = next_++; i < inputs_.size(); i = next_++) {
      check_interrupt();
      const std::string& path = inputs_[i];
      try {
        auto task = std::make_unique<Task>(runner_.config(), path, output_.for_input(path));
        if (!runner_.keep(task->target)) {
          check_output(task->target.options, task->target.signal, task->input.recording.get());
          return task;
        }
        runner_.succeeded(task->target, Outcome::Status::current);
      } catch (const std::exception&) {
        runner_.failed(path, output_.for_input(path));
      }
      runner_.skip_bytes(stamp_of(path).bytes);
    }
    return nullptr;
  }

  void execute(Task& task) {
    const Target& target = task.target;
    Recording& recording = *task.input.recording;
    runner_.note(target.input, recording.facts().notes);
    runner_.note(target.input, task.recipe.chain.notes());
    const std::vector<std::string>& tables = recording.facts().tables;
    if (!tables.empty() && target.options.layout == OutputLayout::plain &&
        same_file(target.input, target.options.path)) {
      runner_.warn(target.input,
                   "replacing it drops its tables (" + join(tables, ", ") + "); output.layout: source keeps them");
    }
    const auto exact_chain = [&] {
      Fingerprint unused;
      const Lookup lookup = lookup_in(target.input, unused);
      return runner_.config().recipe(recording.signal(), task.input.resolved, lookup, Scalar::f64).chain;
    };
    const auto make_sink = [&] { return create_output(target.options, target.signal, &recording); };
    try {
      runner_.execute({target.input, task.input.stamp.bytes, task.recipe.chain, recording, target.options, std::nullopt,
                       exact_chain, make_sink});
      runner_.succeeded(target, runner_.options().dry_run ? Outcome::Status::planned : Outcome::Status::written);
    } catch (const NeedsAllMemory&) {
      const std::scoped_lock lock(mutex_);
      put_off_.push_back(target.input);
    } catch (const std::exception&) {
      runner_.failed(target.input, target.options.path);
    }
  }

  Runner& runner_;
  std::vector<std::string> inputs_;
  const PathPattern& output_;
  std::mutex mutex_;
  std::vector<std::string> put_off_;
  std::atomic<std::size_t> next_{0};
  std::atomic<bool> interrupted_{false};
};

}  // namespace

void run_separately(Runner& runner, const std::vector<std::string>& inputs, const PathPattern& output) {
  const Range share = runner.options().shard.share(static_cast<Index>(inputs.size()));
  std::vector own(inputs.begin() + share.begin, inputs.begin() + share.end);
  Index bytes = 0;
  for (const std::string& path : own) bytes += stamp_of(path).bytes;
  runner.begin(share.size(), bytes);

  std::vector<std::string> large = SeparateBatch(runner, std::move(own), output).run();
  if (large.empty()) return;
  runner.stop_sharing_memory();
  SeparateBatch(runner, std::move(large), output).run();
}

}  // namespace framepipe
