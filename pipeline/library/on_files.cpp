// A recording in files is planned like a batch with one output, which then goes to memory.
#include <fmt/core.h>

#include <algorithm>

#include "base/setting.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/output_signal.hpp"
#include "pipeline/batch/survey.hpp"
#include "pipeline/failure.hpp"
#include "pipeline/library/subject.hpp"

namespace framepipe {
namespace {

class OnFiles final : public Subject {
 public:
  OnFiles(std::shared_ptr<const Config> config, std::vector<std::string> paths)
      : config_(std::move(config)),
        paths_(std::move(paths)),
        series_(opened()),
        plan_(*config_, series_, one_output_, 0) {
    if (plan_.points(0) == 0) throw UsageError("the result has no points; give a longer recording");
    signal_ = output_signal(plan_, 0);
  }

  std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const override {
    return plan_on_files(std::move(config), paths_);
  }
  const Config& config() const override { return *config_; }
  const Signal& signal() const override { return signal_; }

  std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const override {
    Journal& journal = executor.journal();
    for (const Warning& warning : warnings_) journal.warn(warning.input, warning.text);
    Index bytes = 0;
    for (const Part& part : series_.parts) {
      journal.record(gaps_inside(part));
      bytes += part.bytes;
    }
    journal.tell([&](Monitor& monitor) { monitor.begin(1, bytes); });
    executor.start(plan_.longest_stretch().chain(), 1, 1);

    const std::string& name = series_.parts.front().path;
    const std::string scratch = executor.scratch_folder();
    const bool all = wanted == whole(signal_.shape());
    OpenParts parts(series_, scratch);
    Tables tables;
    for (const Share& share : plan_.shares(0)) {
      const StretchPlan& stretch = *share.plan;
      const Role role = stretch.role();
      const Index shift = share.at - share.points.begin;
      const Range points = intersect(share.points, {wanted[role].begin - shift, wanted[role].end - shift});
      if (points.empty()) continue;
      const Line& line = stretch.line();
      JoinedSource source(parts, series_, stretch, line, stretch.needed_samples(points));
      const Computation job{
          stretch.chain(), source, {signal_.type.scalar}, {}, scratch, with_range(wanted, role, points)};
      const double part_bytes =
          static_cast<double>(bytes) * static_cast<double>(points.size()) / static_cast<double>(wanted[role].size());
      LentSink sink(out, role, shift);
      warn_if_short(journal, series_, stretch);
      if (stretch.shortfall().empty()) journal.note(name, stretch.chain().notes());
      std::optional<RunRecord> run =
          executor.execute({name, part_bytes, job, [&] { return stretch.exact_chain(line); }}, sink, [] {});
      if (!run) continue;
      if (!stretch.shortfall().empty()) run->result.warnings.clear();  // They would blame the input.
      if (all) tables.add(stretch, std::move(run->result.side_arrays));
      journal.record(std::move(*run));
    }
    return tables.joined();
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
      throw UsageError("standard input can be read only once; save it to a file, or use Pipeline::run");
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
    Batch batch{*config_, options, one_output_, journal, executor};
    Timeline timeline = survey(batch, inputs);
    Report report = executor.take_report();
    throw_any_failure(report);
    warnings_ = std::move(report.warnings);
    return std::move(timeline.series.front());
  }

  std::shared_ptr<const Config> config_;
  std::vector<std::string> paths_;
  PathPattern one_output_{"result.h5", ".h5"};
  std::vector<Warning> warnings_;
  Series series_;
  SeriesPlan plan_;
  Signal signal_;
};

}  // namespace

std::shared_ptr<const Subject> plan_on_files(std::shared_ptr<const Config> config, std::vector<std::string> paths) {
  return std::make_shared<OnFiles>(std::move(config), std::move(paths));
}

}  // namespace framepipe
