#include "pipeline/batch/series_plan.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "io/posix.hpp"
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

GridPlace place_in(const StretchPlan& plan, Index sample) {
  const Axis& axis = plan.line().signal.axes.sample;
  return {sample, axis.start, axis.step.value_or(0)};
}

/// Whether no point of the result depends on more than one instant.
bool is_pointwise(const StretchPlan& plan) {
  if (plan.map() == nullptr) return false;
  const Index points = plan.map()->result().axis.size;
  return points > 2 && plan.needed_samples({points / 2, points / 2 + 1}).size() == 1;
}

}  // namespace

SeriesPlan::SeriesPlan(const Config& config, const Series& series, const PathPattern& output, Index longest)
    : series_(series), output_(output) {
  longest = std::max(longest, series.longest_stretch());
  for (Stretch& stretch : series.stretches()) stretches_.emplace_back(config, series, std::move(stretch), longest);
  map_time(config.continuous());
  share_out(output.per_input());
  if (outputs() > most_listed_parts) one_per_audience_ = one_per_audience(series);
  pointwise_ = is_pointwise(longest_stretch());

  const Recipe& recipe = stretches_.front().line().recipe;
  const auto writes_table = [](const ChainStep& step) { return !step.table.group.empty(); };
  for (Index each = 0; each < outputs() && std::ranges::any_of(recipe.chain.steps(), writes_table); ++each) {
    if (points(each) > 0) table_holder_ = each;
  }
  ConfigNode settings = recipe.settings;
  settings.erase("input");
  settings_ = Fingerprint().add(to_yaml(settings)).value();
  stages_ = digest_of_stages(settings);
}

void SeriesPlan::map_time(bool continuous) {
  StretchPlan& first = stretches_.front();
  const bool shared_out = (output_.per_input() && series_.size() > 1) || series_.past.sample > 0;
  if (!continuous && stretches_.size() == 1 && first.stretch().pieces.size() == 1) return;
  try {
    for (StretchPlan& stretch : stretches_) stretch.map_time();
  } catch (const NoTimeAxis& error) {
    if (stretches_.size() > 1) {
      throw UsageError(
          fmt::format("there is {}, and {}, so its sides cannot share an output; put split before "
                      "that stage for a result per window, keep one side with input.trim, or raise input.tolerance if "
                      "no sample is lost",
                      gaps_inside(series_.part(first.stretch().pieces.back().part)).front().description, error.what()));
    }
    if (shared_out) {
      throw UsageError(
          fmt::format("{}, so the result cannot be shared out among the inputs; write one output (a path "
                      "without {{stem}}), or turn input.continuous off",
                      error.what()));
    }
    if (!first.shortfall().empty()) throw UsageError(first.shortfall());
  }
}

void SeriesPlan::share_out(bool per_input) {
  shares_.resize(per_input ? series_.parts.size() : 1);
  for (const StretchPlan& plan : stretches_) {
    for (Index place = 0; place < std::ssize(plan.stretch().pieces); ++place) {
      const Piece& piece = piece_of(plan, place);
      if (piece.in_file.begin == 0) {
        const Digest placed =
            Fingerprint().add_digest(series_.part(piece.part).digest).add(piece.samples.begin).value();
        part_sums_.push_back(part_sums_.back() + placed);
      }
      std::vector<Share>& own = shares_[per_input ? static_cast<std::size_t>(piece.part) : 0];
      if (own.empty() || own.back().plan != &plan) {
        own.push_back({&plan, {place, place}, {}, own.empty() ? 0 : own.back().at + own.back().points.size()});
      }
      own.back().pieces.end = place + 1;
      own.back().points = plan.points_of(own.back().pieces);
    }
  }
}

const StretchPlan& SeriesPlan::longest_stretch() const {
  return *std::ranges::max_element(stretches_, {},
                                   [](const StretchPlan& plan) { return plan.stretch().samples().end; });
}

Reach SeriesPlan::reach(Index output) const {
  const bool deleted = series_.past.sample > 0;
  if (table_holder_ || points(output) == 0) return {{0, series_.size()}, true, true, deleted};
  Reach reach{parts_of(output)};
  for (const Share& share : shares(output)) {
    const Range needed = share.points.empty() ? Range{} : share.plan->needed_samples(share.points);
    if (needed.empty()) continue;
    const Stretch& stretch = share.plan->stretch();
    if (const Range pieces = stretch.pieces_holding(needed); !pieces.empty()) {
      reach.parts.begin = std::min(reach.parts.begin, piece_of(*share.plan, pieces.begin).part);
      reach.parts.end = std::max(reach.parts.end, piece_of(*share.plan, pieces.end - 1).part + 1);
    }
    if (share.plan == &stretches_.front()) {
      reach.needs_deleted = needed.begin < stretch.samples().begin;
      reach.beyond_start = deleted ? reach.needs_deleted : !pointwise_ && needed.begin == 0;
    }
    if (share.plan == &stretches_.back()) reach.beyond_end = !pointwise_ && needed.end == stretch.samples().end;
  }
  return reach;
}

Digest SeriesPlan::digest_of_parts(Range parts) const {
  return part_sums_[static_cast<std::size_t>(parts.end)] - part_sums_[static_cast<std::size_t>(parts.begin)];
}

Digest SeriesPlan::digest_of_shares(Index output) const {
  Fingerprint digest;
  for (const Share& share : shares(output)) {
    if (share.points.empty()) continue;
    const StretchPlan& plan = *share.plan;
    // A filter's edge may move with the line's end, however far away that is. The samples that it reads then change.
    const Range needed = plan.needed_samples(share.points);
    const GridPlace grid = place_in(plan, 0);
    digest.add(share.points.begin).add(share.points.end).add(needed.begin).add(needed.end);
    digest.add_real(grid.origin).add_real(grid.step).add(plan.shortfall().empty() ? "" : "too short");
    if (plan.map() == nullptr) continue;
    for (const Index length : plan.map()->lengths_used()) digest.add(length);
  }
  return digest.value();
}

Lineage SeriesPlan::lineage(Index output) const {
  const Range own = parts_of(output);
  const Range needed = reach(output).parts;
  const Part& first = series_.part(own.begin);
  const auto stem = [&](Index place) {
    return place >= 0 && place < series_.size() ? stem_of(series_.part(place).path) : "";
  };
  Lineage lineage{.settings = settings_, .stages = stages_, .reading = first.reading};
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
  const Share& head = shares(output).front();
  const Share& tail = shares(output).back();
  lineage.begin = place_in(*head.plan, piece_of(*head.plan, head.pieces.begin).samples.begin);
  if (tail.plan->map() != nullptr)
    lineage.end = place_in(*tail.plan, piece_of(*tail.plan, tail.pieces.end - 1).samples.end);
  lineage.end_moment = series_.part(own.end - 1).end();

  lineage.onward = Fingerprint().add_digest(digest_of_parts({own.begin, needed.end})).value();
  Fingerprint whole;
  whole.add(results_revision).add_digest(settings_).add_digest(digest_of_parts(needed));
  whole.add_digest(digest_of_shares(output)).add(first.signal.start_time.value_or(0));
  lineage.whole = whole.add(own.end == series_.size() ? "last" : "").value();
  return lineage;
}

std::vector<std::string> SeriesPlan::files_behind(Index output) const {
  std::vector<std::string> files;
  const auto add = [&](Index place) {
    for (const auto& file : series_.part(place).files) files.push_back(file.first);
  };
  add(output);
  const Range needed = reach(output).parts;
  if (outputs() > 1 && needed.size() > most_listed_parts) {
    files.insert(files.end(), one_per_audience_.begin(), one_per_audience_.end());
    return files;
  }
  for (Index place = needed.begin; place < needed.end; ++place) {
    if (place != output) add(place);
  }
  return files;
}

Target SeriesPlan::target(Index output, const Lineage& lineage) const {
  const Range own = parts_of(output);
  const Part& first = series_.part(own.begin);
  const Recipe& recipe = stretches_.front().line().recipe;
  Target target{first.path, recipe.output, output_signal(*this, output), first.resolved.options};
  target.options.path = path(output);
  target.options.fingerprint = lineage.text();

  target.options.inputs = files_behind(output);
  std::vector<std::string> inputs;
  for (Index place = own.begin; place < own.end; ++place) inputs.push_back(series_.part(place).path);
  target.signal.history = first.signal.history;
  target.signal.history.push_back(recipe.history(inputs, target.options.path));
  return target;
}

}  // namespace framepipe
