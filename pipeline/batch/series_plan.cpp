#include "pipeline/batch/series_plan.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <tuple>

#include "base/time.hpp"
#include "io/posix.hpp"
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

const Piece& piece_of(const StretchPlan& plan, Index place) {
  return plan.stretch().pieces[static_cast<std::size_t>(place)];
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
  if (output.has_time() && (!series.part(0).signal.start_time || (by_clock() && !Clock::exists(series)))) {
    throw UsageError(fmt::format("{} needs the time of each sample, which is not known; set input.start_time{}",
                                 by_clock() ? "output.every" : "{time} in the output path",
                                 Clock::exists(series) ? "" : " and input.sample_rate"));
  }
  const std::vector<Stretch> stretches = series.stretches();
  place_parts(stretches);
  const Moment& own_start = stretches.front().start;
  const double start = series.recording_start.value_or(own_start).counted_from(own_start.start_time);
  StretchSetting setting{config, series, std::max(longest, series.longest_stretch())};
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
  overhangs_.resize(cutouts_.size());
  const bool has_tables = std::ranges::any_of(stretches_.front().chain().steps(), writes_table);
  if (has_tables && !config.tables_path().empty()) {
    tables_.emplace(stretches_, cutouts_, config.continuous() && output.per_input());
  }
  for (Index each = 0; each < outputs() && has_tables && !tables_; ++each) {
    if (points(each) > 0) table_holder_ = each;
  }
  pointwise_ = is_pointwise();
  settings_ = all_settings();
  ConfigNode own = settings_;
  own.erase("input");
  settings_digest_ = Fingerprint().add(to_yaml(own)).value();
  stages_digest_ = digest_of_stages(own);
}

void SeriesPlan::place_parts(const std::vector<Stretch>& stretches) {
  places_.resize(series_.parts.size());
  Index last = -1;
  for (const Stretch& stretch : stretches) {
    GridPlace place = series_.grid_of(stretch);
    for (const Piece& piece : stretch.pieces) {
      Places& own = places_[static_cast<std::size_t>(piece.part)];
      if (series_.timed) place.snap = piece.shift;  // It changes at an overlap.
      if (std::exchange(last, piece.part) != piece.part) {
        place.sample = piece.samples.begin;
        place.skipped = piece.in_file.begin;
        own.begin = place;
      }
      place.sample = piece.samples.end;
      own.end = place;
      own.end.skipped = own.begin.skipped;
    }
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    part_sums_.push_back(part_sums_.back() +
                         Fingerprint().add_digest(series_.parts[i].digest).add(places_[i].begin.sample).value());
  }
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
  signal.clock_tolerance = head.outline().clock_tolerance;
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

/// Whether no point of the result depends on more than one instant.
bool SeriesPlan::is_pointwise() const {
  const StretchPlan& plan = longest_stretch();
  if (plan.map() == nullptr) return false;
  const Index points = plan.map()->result().axis.size;
  const Range middle{points / 2, points / 2 + 1};
  return points > 2 && (tables_ ? tables_->samples_for(plan, middle) : plan.needed_samples(middle)).size() == 1;
}

Needs SeriesPlan::needs(const Share& share, Overhang overhang) const {
  if (share.points.empty()) return {};
  return tables_ ? tables_->needs(share, overhang) : Needs{share.plan->needed_samples(share.points)};
}

Reach SeriesPlan::reach(Index output) const { return reach(output, overhangs_[static_cast<std::size_t>(output)]); }

Reach SeriesPlan::reach(Index output, Overhang overhang) const {
  const bool deleted = series_.past.sample > 0;
  if (table_holder_ || points(output) == 0) return {{0, series_.size()}, true, true, deleted};
  Reach reach{parts_of(output)};
  for (const Share& share : shares(output)) {
    const auto [needed, open_at_start, open_at_end] = needs(share, overhang);
    if (needed.empty()) continue;
    const Stretch& stretch = share.plan->stretch();
    if (const Range pieces = stretch.pieces_holding(needed); !pieces.empty()) {
      reach.parts.begin = std::min(reach.parts.begin, piece_of(*share.plan, pieces.begin).part);
      reach.parts.end = std::max(reach.parts.end, piece_of(*share.plan, pieces.end - 1).part + 1);
    }
    if (stretch.pieces.front().in_file.begin == 0 || stretch.samples().begin > 0) {
      const bool lacking = needed.begin < stretch.samples().begin;
      reach.needs_deleted |= lacking;
      reach.beyond_start |= stretch.samples().begin > 0 ? lacking : open_at_start || (!pointwise_ && needed.begin == 0);
    }
    const Piece& last = stretch.pieces.back();
    if (last.in_file.end == series_.part(last.part).axis().size) {
      reach.beyond_end |= open_at_end || (!pointwise_ && needed.end == stretch.samples().end);
    }
  }
  return reach;
}

Digest SeriesPlan::digest_of_parts(Range parts) const {
  return part_sums_[static_cast<std::size_t>(parts.end)] - part_sums_[static_cast<std::size_t>(parts.begin)];
}

Digest SeriesPlan::digest_of_shares(Index output, Overhang overhang) const {
  Fingerprint digest;
  for (const Share& share : shares(output)) {
    if (share.points.empty()) continue;
    const StretchPlan& plan = *share.plan;
    // A filter's edge may move with the line's end, however far away that is. The samples that it reads then change.
    const Range needed = needs(share, overhang).samples;
    const Axis& grid = plan.line().signal.axes.sample;
    digest.add(share.points.begin).add(share.points.end).add(needed.begin).add(needed.end);
    if (series_.has_grid()) {
      digest.add(plan.stretch().first).add(share.at).add(points(output));
    } else {
      digest.add_real(grid.start);
    }
    digest.add_real(grid.step.value_or(0)).add(plan.shortfall().empty() ? "" : "too short");
    if (tables_) tables_->add_tiles(share, digest);
    if (plan.map() == nullptr) continue;
    // An only frame has no time of its own until the next one comes.
    if (plan.role() == Role::frame && plan.outline().axes.frame.size == 1 && config_.continuous())
      digest.add("one frame");
    for (const Index length : plan.map()->lengths_used()) digest.add(length);
  }
  return digest.value();
}

Lineage SeriesPlan::lineage(Index output) const {
  const Range own = parts_of(output);
  const Range needed = reach(output).parts;
  const Part& first = series_.part(own.begin);
  const auto stem = [&](Index place) { return place >= 0 && place < series_.size() ? series_.part(place).name : ""; };
  Lineage lineage{.settings = settings_digest_, .stages = stages_digest_, .reading = first.reading};
  lineage.folder = absolute_path(folder_of(path(output)));
  for (Index place = own.begin; place < own.end; ++place) {
    lineage.sources.push_back({absolute_path(series_.part(place).path), series_.part(place).own_digest});
    lineage.samples += series_.part(place).axis().size;
  }
  lineage.first_needed = stem(needed.begin);
  lineage.last_needed = stem(needed.end - 1);
  lineage.needed = needed.size();
  lineage.previous = stem(own.begin - 1);
  lineage.next = stem(own.end);
  lineage.begin = places_[static_cast<std::size_t>(own.begin)].begin;
  if (stretches_.front().map() != nullptr) lineage.end = places_[static_cast<std::size_t>(own.end - 1)].end;
  lineage.end_moment = series_.part(own.end - 1).end();

  lineage.onward = Fingerprint().add_digest(digest_of_parts({own.begin, needed.end})).value();
  lineage.overhang = overhangs_[static_cast<std::size_t>(output)];
  const bool overhangs = lineage.overhang.before > 0 || lineage.overhang.after > 0;
  if (overhangs) {
    lineage.beyond = Fingerprint()
                         .add_digest(digest_of_parts(needed))
                         .add_digest(digest_of_shares(output, lineage.overhang))
                         .value();
  }
  Fingerprint whole;
  whole.add(results_revision).add_digest(settings_digest_);
  whole.add_digest(digest_of_parts(overhangs ? reach(output, {}).parts : needed));
  whole.add_digest(digest_of_shares(output, {})).add(first.signal.start_time.value_or(0));
  lineage.whole = whole.add(own.end == series_.size() && !by_clock() ? "last" : "").value();
  return lineage;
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
  Target target{first.path, stretches_.front().line().recipe.output, {}, first.resolved.options, cutout(output).name};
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
  target.signal.history = first.signal.history;
  target.signal.history.push_back(
      history_of(settings_, inputs, only_tables ? "" : target.options.path, config_.tables_path()));
  return target;
}

}  // namespace framepipe
