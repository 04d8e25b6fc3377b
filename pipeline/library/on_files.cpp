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

class OnFiles final : public Subject {
 public:
  OnFiles(std::shared_ptr<const Config> config, std::vector<std::string> paths)
      : config_(std::move(config)), paths_(std::move(paths)), series_(opened()), plan_(*config_, series_) {}

  std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const override {
    return plan_on_files(std::move(config), paths_);
  }
  const Config& config() const override { return *config_; }
  const Signal& signal() const override { return plan_.signal(); }
  const Chain& chain() const override { return plan_.chain(); }

  std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const override {
    Journal& journal = executor.journal();
    for (const Warning& warning : warnings_) journal.warn(warning.input, warning.text);
    LentSink sink(out);
    return plan_.compute(executor, series_, {wanted, sink, {signal().type.scalar}, {}, executor.scratch_folder()});
  }

  Report save(const std::string& path, const RunOptions& options) const override {
    return run_batch(*config_, paths_, path, options);
  }

 private:
  Series opened() {
    std::vector<GivenPath> given;
    for (const std::string& path : paths_) given.push_back({path, {}});
    const std::vector<std::string> inputs = expand_inputs(given);
    if (inputs.empty()) throw UsageError("there is no input; name a file");
    if (std::ranges::any_of(inputs, is_standard_stream)) {
      throw UsageError("standard input can be read only once; save it to a file, or run the pipeline as a batch");
    }
    if (inputs.size() > 1 && !config_->continuous()) {
      throw UsageError(fmt::format("there are {} files; open one, or join them with {}", inputs.size(),
                                   setting("input.continuous", "true")));
    }
    if (inputs.size() == 1) {
      Series series{.timed = true};
      series.parts.emplace_back(*config_, inputs.front()).recording = nullptr;
      return series;
    }
    const RunOptions options;
    Journal journal(nullptr);
    Executor executor(*config_, options, journal);
    Batch batch{*config_, options, Stretches::one_output(), journal, executor};
    Timeline timeline = survey(batch, inputs);
    Report report = executor.take_report();
    throw_any_failure(report);
    warnings_ = std::move(report.warnings);
    return std::move(timeline.series.front());
  }

  std::shared_ptr<const Config> config_;
  std::vector<std::string> paths_;
  std::vector<Warning> warnings_;
  Series series_;
  Stretches plan_;
};

}  // namespace

std::shared_ptr<const Subject> plan_on_files(std::shared_ptr<const Config> config, std::vector<std::string> paths) {
  return std::make_shared<OnFiles>(std::move(config), std::move(paths));
}

}  // namespace framepipe
