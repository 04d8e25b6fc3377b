#include "pipeline/describe/overview.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "base/time.hpp"
#include "pipeline/batch/survey.hpp"
#include "pipeline/config/wildcards.hpp"
#include "pipeline/describe/report.hpp"

namespace framepipe {
namespace {

/// The gaps inside a series part its stretches, in the same order.
void add_series(Overview& overview, const Series& series, const std::string& break_before) {
  std::vector<Gap> gaps;
  for (const Part& part : series.parts) std::ranges::move(gaps_inside(part), std::back_inserter(gaps));
  std::size_t number = 0;
  for (const Stretch& stretch : series.stretches()) {
    const Piece& first = stretch.pieces.front();
    const Piece& last = stretch.pieces.back();
    const Part& part = series.part(first.part);
    Shape shape = part.form->shape();
    shape.sample = stretch.samples().size();
    const std::optional<double> step = part.axis().step;
    overview.stretches.push_back({series.start_of(first), series.end_of(last), last.part - first.part + 1, part.path,
                                  series.part(last.part).path, shape,
                                  step && part.axis().unit == "s" ? std::optional(1 / *step) : std::nullopt,
                                  number == 0             ? break_before
                                  : number <= gaps.size() ? gaps[number - 1].description
                                                          : ""});
    ++number;
  }
  std::ranges::move(gaps, std::back_inserter(overview.report.gaps));
}

Json instant_json(const Moment& moment) {
  const std::optional<std::int64_t> instant = instant_of(moment);
  return instant ? Json(format_time(*instant)) : Json();
}

}  // namespace

bool names_several(const std::string& path, bool raw) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return input_pattern({path, {}}, raw).whole_folder;
  return path.find_first_of(input_wildcards) != std::string::npos;
}

Overview overview_of(const Config& config, const std::string& path) {
  const RunOptions options;
  const PathPattern each("{stem}", "");
  Journal journal(nullptr);
  Executor executor(config, options, journal);
  Batch batch(config, options, each, journal, executor);
  Timeline timeline = survey(batch, expand_inputs({{path, {}}}, config.reads_raw()));
  Overview overview{.report = executor.take_report()};
  for (std::size_t i = 0; i < timeline.series.size(); ++i) {
    if (i > 0) overview.report.gaps.push_back(timeline.gaps[i - 1]);
    add_series(overview, timeline.series[i], i > 0 ? timeline.gaps[i - 1].description : "");
  }
  return overview;
}

Json overview_json(const Overview& overview) {
  Json stretches = Json::array();
  for (const Overview::Stretch& stretch : overview.stretches) {
    stretches.push_back({{"start", instant_json(stretch.start)},
                         {"end", instant_json(stretch.end)},
                         {"files", stretch.files},
                         {"first_file", distinct_utf8(stretch.first_file)},
                         {"last_file", distinct_utf8(stretch.last_file)},
                         {"frames", stretch.shape.frame},
                         {"vectors", stretch.shape.vector},
                         {"samples", stretch.shape.sample},
                         {"sample_rate", or_null(stretch.rate)}});
  }
  const Json report = report_json(overview.report, {}, 0);
  return {{"stretches", stretches}, {"gaps", report["gaps"]}, {"failures", report["failures"]}};
}

}  // namespace framepipe
