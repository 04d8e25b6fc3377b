// A recording in files is planned like a batch with one output, which then goes to memory.
#include <fmt/core.h>

#include <algorithm>

#include "base/setting.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/survey.hpp"
#include "pipeline/failure.hpp"
#include "pipeline/library/stretches.hpp"
#include "pipeline/library/subject.hpp"

namespace framepipe {
namespace {

/// What opening the files showed.
struct OpenedFiles {
  Series series;
  std::vector<Warning> warnings;
  bool narrowed = false;  ///< Whether a window in time has left out other series.
};

OpenedFiles opened(const Config& config, const std::vector<std::string>& paths) {
  std::vector<GivenPath> given;
  given.reserve(paths.size());
  for (const std::string& path : paths) given.push_back({path, {}});
  const std::vector<std::string> inputs = expand_inputs(given, config.reads_raw());
  if (inputs.empty()) throw UsageError("there is no input; name a file");
  if (std::ranges::any_of(inputs, is_standard_stream)) {
    throw UsageError("standard input can be read only once; save it to a file, or run the pipeline as a batch");
  }
  if (inputs.size() > 1 && !config.continuous()) {
    throw UsageError(fmt::format("there are {} files; open one, or join them with {}", inputs.size(),
                                 setting("input.continuous", "true")));
  }
  if (inputs.size() == 1) {
    Series series{.timed = true, .fills_gaps = config.fills_gaps()};
    series.parts.emplace_back(config, inputs.front()).recording = nullptr;
    return {std::move(series), {}};
  }
  const RunOptions options;
  Journal journal(nullptr);
  Executor executor(config, options, journal);
  Batch batch{config, options, Stretches::one_output(), journal, executor};
  Timeline timeline = survey(batch, inputs);
  Report report = executor.take_report();
  throw_any_failure(report);
  const bool narrowed = timeline.series.front().size() < std::ssize(timeline.roster);
  return {std::move(timeline.series.front()), std::move(report.warnings), narrowed};
}

std::string input_section(const Config& config) {
  const ConfigNode* section = config.tree().find("input");
  return section != nullptr ? to_yaml(*section) : "";
}

/// Such values may differ from file to file.
bool takes_values_from_files(const Config& config, const Part& part) {
  try {
    config.look_up_values(*part.resolved, [](const Reference& /*wanted*/) -> StoredValue { throw UsageError(""); });
    return false;
  } catch (const UsageError&) {
    return true;
  }
}

class OnFiles final : public Subject {
 public:
  OnFiles(std::shared_ptr<const Config> config, std::vector<std::string> paths,
          std::shared_ptr<const OpenedFiles> files)
      : config_(std::move(config)),
        paths_(std::move(paths)),
        files_(std::move(files)),
        plan_(*config_, files_->series) {}

  /// There may be thousands of files, so they are opened again only if the new config could read them otherwise.
  std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const override {
    if (files_->narrowed || input_section(*config) != input_section(*config_) ||
        takes_values_from_files(*config, files_->series.part(0))) {
      for (const Part& part : files_->series.parts) part.require_unchanged();
      return plan_on_files(std::move(config), paths_);
    }
    return std::make_shared<OnFiles>(std::move(config), paths_, files_);
  }
  const Config& config() const override { return *config_; }
  const Signal& signal() const override { return plan_.signal(); }
  const Chain& chain() const override { return plan_.chain(); }

  std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const override {
    Journal& journal = executor.journal();
    for (const Warning& warning : files_->warnings) journal.warn(warning.input, warning.text);
    LentSink sink(out);
    return plan_.compute(executor, files_->series,
                         {wanted, sink, {signal().type.scalar}, {}, executor.scratch_folder()});
  }

  Report save(const std::string& path, const RunOptions& options) const override {
    return run_batch(*config_, paths_, path, options);
  }

 private:
  std::shared_ptr<const Config> config_;
  std::vector<std::string> paths_;
  std::shared_ptr<const OpenedFiles> files_;
  Stretches plan_;
};

}  // namespace

std::shared_ptr<const Subject> plan_on_files(std::shared_ptr<const Config> config, std::vector<std::string> paths) {
  auto files = std::make_shared<const OpenedFiles>(opened(*config, paths));
  return std::make_shared<OnFiles>(std::move(config), std::move(paths), std::move(files));
}

}  // namespace framepipe
