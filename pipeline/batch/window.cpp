#include "pipeline/batch/window.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "pipeline/batch/journal.hpp"

namespace framepipe {
namespace {

constexpr Index least_margin = 2;

/// The sample at which the result's next point will lie, once the stretch goes on.
double next_point(const StretchPlan& plan) {
  const Index points = plan.points_before(plan.chain().steps().size());
  const Axis& grid = plan.map()->result().axis;
  return grid.step ? grid.coordinate(points) : static_cast<double>(plan.stretch().samples().end);
}

Index part_holding(const Stretch& stretch, double sample) {
  const Index inside = stretch.sample_near(sample);
  return stretch.piece(stretch.pieces_holding({inside, inside + 1}).begin).part;
}

template <class T>
void lower(std::optional<T>& least, const T& value) {
  if (!least || value < *least) least = value;
}

Range parts_needed(const SeriesPlan& plan, Index output) {
  return plan.points(output) > 0 ? plan.reach(output).parts : plan.parts_of(output);
}

/// Whether a stage along `frame` takes the last frame for the share, and so might take the next one too.
bool takes_last_frame(const Share& share) {
  const StretchPlan& plan = *share.plan;
  const std::vector<ChainStep>& steps = plan.chain().steps();
  for (std::size_t step = 0; step < steps.size() && !share.points.empty(); ++step) {
    const TimeGrid& frames = plan.map()->before(step);
    const auto mixes = [](const auto& operation) { return operation->need(Role::frame) != Need::point; };
    if (frames.role != Role::frame || !steps[step].table.group.empty() ||
        std::ranges::none_of(steps[step].operations, mixes))
      continue;
    const Index last_start = std::llround(frames.axis.coordinate(frames.axis.size - 1));
    return plan.needed_samples(share.points).end >= last_start + frames.span;
  }
  return false;
}

/// Whether more samples after the series would change the output.
bool is_open(const SeriesPlan& plan, Index output) {
  const StretchPlan& last = plan.stretches().back();
  const Index parts = plan.series().size();
  if (last.map() == nullptr || last.stretch().pieces.back().part + 1 < parts) return false;
  const bool in_last = !plan.shares(output).empty() && plan.shares(output).back().plan == &last;
  if (in_last && (!last.shortfall().empty() || takes_last_frame(plan.shares(output).back()))) return true;
  if (in_last && plan.points(output) > 0) {
    if (const Reach reach = plan.reach(output); reach.beyond_end && reach.parts.end == parts) return true;
  }
  const double next = next_point(last);
  if (plan.by_clock()) {
    const Moment end{plan.cutout(output).name.time.value_or(0) + plan.every()};
    return next < last.sample_at(end) - 1e-3;
  }
  return next < static_cast<double>(last.stretch().samples().end) - 1e-3 &&
         part_holding(last.stretch(), next) < plan.parts_of(output).end;
}

}  // namespace

bool Window::Key::operator<(const Key& other) const {
  return start != other.start ? start < other.start : natural_less(path, other.path);
}

const Part& Window::add(const std::string& path, Journal& journal) {
  Part part = opener_.open(config_, path, journal);
  const Key key{part.moment(0).counted_from({}), path};
  if (!files_.empty() && !(files_.rbegin()->first < key)) renamed_to_ = files_.rbegin()->first;
  remove(path);
  has_grid_ = has_grid_ && part.axis().coordinates.empty() && !part.access.sequential;
  lower(changed_from_, key);
  starts_[key.path] = key.start;
  files_[key] = {};
  return opened_[key.path] = std::move(part);
}

void Window::add_hole(const std::string& path) {
  remove(path);
  holes_.insert(path);
}

void Window::remove(const std::string& path) {
  if (starts_.contains(path)) files_.erase(key_of(path));
  starts_.erase(path);
  opened_.erase(path);
  holes_.erase(path);
}

bool Window::begin_round(bool last) {
  last_ = last;
  if (files_.empty() || (!changed_from_ && !last)) return false;
  // An output records which input followed its own, so the one before the change counts too.
  const auto changed = changed_from_ ? files_.lower_bound(*changed_from_) : files_.end();
  const auto& [key, before] = *(changed == files_.begin() ? changed : std::prev(changed));
  // So do those that depended on that one, whatever they depend on from now on.
  changed_from_ = before.needed_from.value_or(key);
  margin_ = std::max(least_margin, margin_ - (margin_ + 7) / 8);
  return true;
}

std::vector<std::string> Window::inputs() {
  const Key changed = changed_from_.value_or(Key{});
  auto first = has_grid_ ? files_.lower_bound(std::min(changed, held_.from.value_or(changed))) : files_.begin();
  for (Index left = margin_; left > 0 && first != files_.begin(); --left) --first;
  cut_ = first != files_.begin();
  std::erase_if(opened_, [&](const auto& entry) { return key_of(entry.first) < first->first; });
  still_held_ = {};

  std::vector<std::string> paths;
  for (auto file = first; file != files_.end(); ++file) paths.push_back(file->first.path);
  std::ranges::copy_if(holes_, std::back_inserter(paths),
                       [&](const std::string& path) { return natural_less(first->first.path, path); });
  return paths;
}

bool Window::was_wide_enough() {
  if (std::exchange(too_narrow_, false)) {
    margin_ *= 2;
    return false;
  }
  for (const std::string& path : std::exchange(damaged_, {})) add_hole(path);
  held_ = std::move(still_held_);
  changed_from_.reset();
  if (!held_.from || renamed_to_ < held_.from) renamed_to_.reset();
  return true;
}

const Part& Window::part(const std::string& path) {
  if (const auto found = opened_.find(path); found != opened_.end()) return found->second;
  Journal told_before(nullptr);
  return opened_[path] = opener_.open(config_, path, told_before);
}

void Window::survey(const Timeline& timeline, const std::set<std::string>& damaged) {
  damaged_.insert(damaged.begin(), damaged.end());
  if (timeline.series.empty()) return;
  oldest_ = newest_ = key_of(timeline.series.front().parts.front().path);
  for (const Series& series : timeline.series) {
    oldest_ = std::min(oldest_, key_of(series.parts.front().path));
    newest_ = std::max(newest_, key_of(series.parts.back().path));
  }
}

void Window::place(Series& series, const PathPattern& output, FunctionRef<void()> find) {
  const std::string pattern = output.for_stem("");
  const auto placement = [&](const Key& key) -> const Placement* {
    const auto& all = files_.at(key).placements;
    return all.contains(pattern) ? &all.at(pattern) : nullptr;
  };
  const Placement* leading = placement(oldest_);
  const Placement* own = placement(key_of(series.part(0).path));
  const bool leads = series.part(0).path == oldest_.path;
  // Only the outputs tell whether a file still continues the one that it did, and which outputs a late file renames.
  const bool unknown = leading == nullptr || !has_grid_ || (!leads && own != nullptr && own->place.has_past());
  if (unknown) renamed_to_ = newest_;
  if (unknown || (renamed_to_ && output.has_time())) find();
  if (leading == nullptr) {
    lacks_before(series);
  } else if (leads && has_grid_) {
    series.past = leading->place.has_past() ? leading->place : GridPlace{};
    series.recording_start = leading->recording_start;
  } else if (series.recording_start && has_grid_) {
    series.recording_start = leading->recording_start ? leading->recording_start : leading->place.start;
  }
  if (!too_narrow_) remember(series, pattern);
}

void Window::remember(const Series& series, const std::string& pattern) {
  const std::vector<PartPlaces> places = series.places_in(series.stretches());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i].end.sample == 0) continue;
    // A batch that begins with this file has no earlier one to overlap it.
    GridPlace place = places[i].begin;
    place.sample -= std::exchange(place.skipped, 0);
    files_.at(key_of(series.parts[i].path)).placements[pattern] = {place, series.recording_start};
  }
}

std::vector<std::string> Window::may_have_lapsed(FunctionRef<std::vector<std::string>()> list) const {
  if (too_narrow_) return {};
  return renamed_to_ ? list() : std::vector(held_.outputs.begin(), held_.outputs.end());
}

bool Window::is_live(const Series& series) const { return !last_ && series.parts.back().path == newest_.path; }

void Window::keep_from(const std::string& path) { lower(still_held_.from, key_of(path)); }

bool Window::holds_back(const SeriesPlan& plan, Index output) {
  if (!is_live(plan.series()) || !is_open(plan, output)) return false;
  still_held_.outputs.insert(plan.path(output));
  keep_from(plan.series().part(plan.parts_of(output).end - 1).path);
  return true;
}

bool Window::lacks_before(const Series& series) {
  const bool lacks = cut_ && series.part(0).path == oldest_.path;
  too_narrow_ = too_narrow_ || lacks;
  return lacks;
}

bool Window::is_due(const SeriesPlan& plan, Index output) {
  const Series& series = plan.series();
  // A frame that is not complete has no output yet, and may have begun many files ago.
  if (const StretchPlan& last = plan.stretches().back(); is_live(series) && last.map() != nullptr) {
    keep_from(series.part(part_holding(last.stretch(), next_point(last))).path);
  }
  if (holds_back(plan, output) || too_narrow_) return false;
  const bool changed = !(key_of(series.part(parts_needed(plan, output).end - 1).path) < changed_from_.value_or(Key{}));
  return (changed || held_.outputs.contains(plan.path(output))) && has_all_for(plan, output);
}

bool Window::has_all_for(const SeriesPlan& plan, Index output) {
  const std::scoped_lock lock(mutex_);
  const Series& series = plan.series();
  const Range parts = parts_needed(plan, output);
  if (holds_back(plan, output) || (parts.begin == 0 && lacks_before(series))) return false;
  const Index own = plan.parts_of(output).end - 1;
  const Key from = key_of(series.part(own).path);
  for (Index place = own + 1; place < parts.end; ++place) {
    lower(files_.at(key_of(series.part(place).path)).needed_from, from);
  }
  return true;
}

}  // namespace framepipe
