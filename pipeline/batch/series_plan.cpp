#include "pipeline/batch/series_plan.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <tuple>

#include "base/time.hpp"
#include "pipeline/batch/holes.hpp"
#include "pipeline/batch/output_signal.hpp"

namespace framepipe {
namespace {

/// Where each output depends on all inputs, listing them for each would take quadratic time.
constexpr Index most_listed_parts = 16;

/// One file for each owner, group and mode, which together limit an output's rights as all files do.
std::vector<std::string> one_per_audience(const Series& series) {
  std::set<std::tuple<uid_t, gid_t, mode_t>> seen;
  std::vector<std::string> files;
  for (const Part& part : series.parts) {
    for (const auto& [path, stamp] : part.files) {
      struct stat status {};
      const bool found = ::stat(path.c_str(), &status) == 0;
      if (found && seen.emplace(status.st_uid, status.st_gid, status.st_mode).second) files.push_back(path);
    }
  }
  return files;
}

bool writes_table(const ChainStep& step) { return !step.table.group.empty(); }

/// The sample of an even axis at a moment, by the true times that its breaks give.
double sample_on(const Signal& signal, const Moment& moment) {
  const Axis& axis = signal.axes.sample;
  const double coordinate = moment.counted_from(signal.start_time);
  const auto next = std::ranges::upper_bound(axis.breaks, coordinate, {}, &Break::coordinate);
  const Break from = next == axis.breaks.begin() ? Break{0, axis.start} : next[-1];
  return static_cast<double>(from.point) + (coordinate - from.coordinate) / axis.step.value_or(1);
}

/// It makes that one output again, so it cuts nothing.
std::string history_of(ConfigNode settings, const std::vector<std::string>& inputs, const std::string& path,
                       const std::string& tables) {
  ConfigNode output = *settings.find("output");
  output.erase("every");
  if (!tables.empty()) output.set(ConfigNode::scalar("tables"), ConfigNode::scalar(tables));
  settings.set(ConfigNode::scalar("output"), std::move(output));
  return Recipe{Chain({}, Scalar::f32), {}, std::move(settings)}.history(inputs, path);
}

/// Whether a step cuts a few frames out of a long line, and the chain then needs little of its input.
bool picks_sparsely(const Chain& chain, const ChainStep& step) {
  constexpr Index sparse = 8;
  const Index budget = count(chain.input().shape()) / sparse;
  if (!step.has(&Traits::cuts_into_frames) || std::ranges::any_of(chain.steps(), writes_table)) return false;
  Chain head(chain.input(), chain.input().type.scalar);
  for (const ChainStep* each = chain.steps().data(); each <= &step; ++each) {
    for (const auto& operation : each->operations) head.add(operation);
  }
  head.end_step("");
  const Box first = with_range(whole(step.output.shape()), Role::frame, {0, 1});
  return count(dependency(head, first)) < budget / step.output.axes.frame.size;
}

}  // namespace

SeriesPlan::SeriesPlan(const Config& config, const Series& series, const PathPattern& output, Index longest)
    : config_(config), series_(series), output_(output), every_(output.has_time() ? config.every() : 0) {
  if (output.has_time() && (!series.part(0).start_time || (by_clock() && !Clock::exists(series)))) {
    throw UsageError(fmt::format("{} needs the time of each sample, which is not known; set input.start_time{}",
                                 by_clock() ? "output.every" : "{time} in the output path",
                                 Clock::exists(series) ? "" : " and input.sample_rate"));
  }
  const std::vector<Stretch> stretches = series.stretches();
  const Moment& own_start = stretches.front().start;
  const double start = series.recording_start.value_or(own_start).counted_from(own_start.start_time);
  StretchSetting setting{config, series, std::max(longest, longest_of(stretches))};
  if (config.continuous() || by_clock() || stretches.size() > 1)
    setting.recording_start = {own_start.start_time, start};
  if (series.has_grid()) {
    if (Clock::exists(series)) setting.clock = std::make_shared<const Clock>(series, stretches);
    setting.grid_samples = stretches.back().first + stretches.back().samples().end;
  }
  plan_stretches(setting, stretches);
  try {
    map_time();
  } catch (const NoTimeAxis& error) {
    setting.stages = head_before(error, longest_stretch().chain());
    if (setting.stages != StageList::all) {
      tail_ = {setting.stages.end, StageList::all.end};
      plan_stretches(setting, stretches);
      map_time();
    }
  }
  cut();
  if (outputs() > 1 && series.size() > most_listed_parts) one_per_audience_ = one_per_audience(series);
  const bool has_tables = std::ranges::any_of(stretches_.front().chain().steps(), writes_table);
  if (has_tables && !config.tables_path().empty()) {
    tables_.emplace(stretches_, cutouts_, config.continuous() && output.per_input());
  }
  for (Index each = 0; each < outputs() && has_tables && !tables_; ++each) {
    if (points(each) > 0) table_holder_ = each;
  }
  settings_ = all_settings();
  prepare_lineages(stretches);
}

void SeriesPlan::plan_stretches(const StretchSetting& setting, const std::vector<Stretch>& stretches) {
  stretches_.clear();
  warnings_.clear();
  std::optional<NothingInLine> nothing;
  for (const Stretch& stretch : stretches) {
    check_interrupt();
    try {
      stretches_.emplace_back(setting, stretch);
    } catch (const NothingInLine& error) {
      if (!nothing) nothing.emplace(error);
    } catch (const RecordingTooShort& error) {
      // What a window or the grid leaves of this stretch may be too little, while another has enough.
      if (!error.in_window() && (!series_.has_grid() || stretches.size() == 1)) throw;
      nothing.emplace(error);
      warnings_.push_back(
          {series_.part(stretch.pieces.front().part).path,
           fmt::format("too little of it is left between gaps, so that has no result ({})", error.what())});
    }
  }
  if (stretches_.empty() && nothing) throw NothingInLine(*nothing);
  for (const StretchPlan& plan : stretches_) {
    if (plan.chain().signal().axes.vector.size == stretches_.front().chain().signal().axes.vector.size) continue;
    throw UsageError("the stretches between gaps give results of different shapes; take each on its own");
  }
}

void SeriesPlan::map_time() {
  const bool whole_file = stretches_.size() == 1 && stretches_.front().stretch().pieces.size() == 1 &&
                          series_.part(0).axis().breaks.empty();
  if (whole_file && !config_.continuous() && !output_.has_time()) return;
  for (StretchPlan& stretch : stretches_) stretch.map_time();
}

Range SeriesPlan::head_before(const NoTimeAxis& error, const Chain& chain) const {
  const StretchPlan& first = stretches_.front();
  const bool shared_out = !by_clock() && ((output_.per_input() && series_.size() > 1) || series_.has_past());
  const bool broken =
      stretches_.size() > 1 || (series_.has_grid() && first.stretch().samples().end < first.grid_samples());
  if (shared_out) {
    throw UsageError(
        fmt::format("{}, so the result cannot be shared out among the inputs; write one output (a path "
                    "without {{stem}}) or one per interval (output.every), with input.gaps: missing if "
                    "there are gaps, or turn input.continuous off",
                    error.what()));
  }
  if (broken && !series_.fills_gaps && !by_clock()) {
    throw UsageError(
        fmt::format("there is {}, and {}, so its sides cannot share an output; set input.gaps: missing to "
                    "join them, put split before that stage for a result per window, keep one side with "
                    "input.trim, or raise input.tolerance if no sample is lost",
                    gaps_inside(series_.part(first.stretch().pieces.back().part)).front().description, error.what()));
  }
  const std::vector<ChainStep>& steps = chain.steps();
  const auto removing = steps.begin() + error.step();
  if (!broken && !by_clock()) {
    if (!first.shortfall().empty()) throw UsageError(first.shortfall());
    // A tail reads only the files around its events.
    if (series_.size() == 1 || !picks_sparsely(chain, *removing)) return StageList::all;
  }
  if (by_clock() && removing->has(&Traits::cuts_into_frames)) {
    throw UsageError(fmt::format("{}, so output.every cannot cut the result; write one output", error.what()));
  }
  // Each output has its own tables, so the tail begins with the first, which takes one frame at a time.
  const auto table = std::find_if(steps.begin(), removing, writes_table);
  const auto in_frames = [](const ChainStep& step) { return step.has(&Traits::cuts_into_frames); };
  const auto mixes_frames = [](const ChainStep& step) {
    return std::ranges::any_of(step.operations,
                               [](const auto& each) { return each->need(Role::frame) != Need::point; });
  };
  if (table != removing &&
      (std::none_of(steps.begin(), table, in_frames) || std::any_of(table, removing, mixes_frames))) {
    throw UsageError(
        fmt::format("{}, so the table of {} cannot be kept across gaps or intervals; put that stage after "
                    "split, or make its table in an output of its own",
                    error.what(), table->stage));
  }
  return {0, table - steps.begin()};
}

void SeriesPlan::cut() {
  if (by_clock()) {
    cutouts_ = cut_by_clock(series_, stretches_, every_);
  } else {
    cutouts_ = output_.per_input() && config_.continuous() ? cut_by_input(series_, stretches_)
                                                           : std::vector{all_in_one(series_, stretches_)};
  }
  const auto has_points = [](const Cutout& cutout) { return cutout.points > 0; };
  if (stretches_.front().chain().place().windowed && !series_.has_past() &&
      std::ranges::none_of(cutouts_, has_points)) {
    throw NothingInLine({{}, "the window in time holds no point of the result"});
  }
  if (!by_clock() || cutouts_.empty()) return;
  if (has_tail()) drop_short_intervals();
  if (cutouts_.empty()) return;

  // The name stays when the series that the interval began with has been deleted.
  Moment start = stretches_.front().moment_at(-static_cast<double>(stretches_.front().stretch().first));
  if (series_.past.start && series_.past.first == 0) start = *series_.past.start;
  const OutputName own{.time = instant_of(start)};
  OutputName& first = cutouts_.front().name;
  std::error_code ignored;
  const bool taken_over = series_.named_by_start || std::filesystem::exists(output_.path_of(own), ignored);
  if (taken_over && (series_.named_by_start || own.time > first.time) && own.time < *first.time + every_) first = own;
}

void SeriesPlan::drop_short_intervals() {
  std::vector<Cutout> kept;
  std::optional<NothingInLine> nothing;
  for (Index output = 0; output < outputs(); ++output) {
    check_interrupt();
    try {
      tail(output);
      kept.push_back(cutout(output));
    } catch (const RecordingTooShort& error) {
      nothing.emplace(error);
      warnings_.push_back(
          {series_.part(parts_of(output).begin).path,
           fmt::format("there is too little for {}, which is not written ({})", path(output), error.what())});
    }
  }
  if (kept.empty() && nothing) throw NothingInLine(*nothing);
  cutouts_ = std::move(kept);
}

Line SeriesPlan::tail(Index output, std::optional<Scalar> precision) const {
  const auto joined = std::make_shared<const Signal>(output_signal(*this, output));
  const StretchPlan& head = *shares(output).front().plan;
  PlanScope scope{{.recording_start = head.chain().place().recording_start}, tail_.value_or(Range{})};
  if (head.role() == Role::frame) {
    scope.place.frame_origin = joined->axes.sample.unit == "s" && !joined->lagged ? joined->axes.sample.start : 0;
  } else if (joined->axes.sample.step) {
    scope.place.sample_at = [joined](const Moment& moment) { return sample_on(*joined, moment); };
  }
  Signal signal = *joined;
  signal.axes.sample.breaks.clear();
  signal.clock_tolerance = head.result().clock_tolerance;
  const Part& part = series_.part(parts_of(output).begin);
  Recipe recipe = plan_for(config_, part, signal, precision.value_or(signal.type.scalar), scope);
  return {std::move(signal), std::move(recipe)};
}

ConfigNode SeriesPlan::all_settings() const {
  ConfigNode all = stretches_.front().line().recipe.settings;
  if (!has_tail() || cutouts_.empty() || points(0) == 0) return all;
  ConfigNode stages = *all.find("stages");
  std::ranges::copy(tail(0).recipe.settings.find("stages")->items, std::back_inserter(stages.items));
  all.set(ConfigNode::scalar("stages"), std::move(stages));
  return all;
}

Range SeriesPlan::outputs_from(Range parts) const {
  if (!output_.per_input()) return {0, parts.begin <= 0 && parts.end > 0 ? outputs() : 0};
  const auto first_from = [&](Index part) {
    return std::ranges::partition_point(cutouts_, [&](const Cutout& each) { return each.parts.begin < part; }) -
           cutouts_.begin();
  };
  return {first_from(parts.begin), first_from(parts.end)};
}

const StretchPlan& SeriesPlan::longest_stretch() const {
  return *std::ranges::max_element(stretches_, {},
                                   [](const StretchPlan& plan) { return plan.stretch().samples().end; });
}

std::vector<std::string> SeriesPlan::files_behind(Index output) const {
  std::vector<std::string> files;
  const auto add = [&](Index place) {
    for (const auto& file : series_.part(place).files) files.push_back(file.first);
  };
  const Index own = parts_of(output).begin;
  add(own);
  const Range needed = reach(output).parts;
  if (outputs() > 1 && needed.size() > most_listed_parts) {
    files.insert(files.end(), one_per_audience_.begin(), one_per_audience_.end());
    return files;
  }
  for (Index place = needed.begin; place < needed.end; ++place) {
    if (place != own) add(place);
  }
  return files;
}

Target SeriesPlan::target(Index output, const Lineage& lineage, bool only_tables) const {
  const Range own = parts_of(output);
  const Part& first = series_.part(own.begin);
  const auto refusal = series_.refused.find(cutout(output).name.time.value_or(0));
  if (refusal != series_.refused.end()) throw UsageError(refusal->second);
  if (has_tail() && shares(output).size() > 1 && !series_.fills_gaps) {
    throw UsageError(
        "its interval holds a gap, and the chain removes the time axis; set input.gaps: missing to join the sides");
  }
  Target target{first.path, stretches_.front().line().recipe.output, {}, first.resolved->options, cutout(output).name};
  if (has_tail()) {
    const Line last = tail(output);
    target.options = last.recipe.output;
    target.signal = last.recipe.chain.signal();
  } else {
    target.signal = output_signal(*this, output);
    target.holes = cutout(output).holes();
  }
  if (!only_tables && !target.holes.empty() && is_integer(target.options.encoding.scalar))
    throw UsageError(no_integers_in_gaps);
  target.options.path = path(output);
  target.options.fingerprint = lineage.text();

  target.options.inputs = files_behind(output);
  std::vector<std::string> inputs;
  for (Index place = own.begin; place < own.end; ++place) inputs.push_back(series_.part(place).path);
  target.signal.history = first.history;
  target.signal.history.push_back(
      history_of(settings_, inputs, only_tables ? "" : target.options.path, config_.tables_path()));
  return target;
}

}  // namespace framepipe
