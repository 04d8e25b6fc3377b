#include "pipeline/batch/past.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/text.hpp"
#include "io/posix.hpp"
#include "pipeline/batch/clock.hpp"
#include "pipeline/batch/continuity.hpp"

namespace framepipe {
namespace {

/// Names mostly sort as times do, so an archive's many old outputs need not all be opened.
constexpr Index most_outputs_tried = 8;

bool input_is_gone(const Lineage& orphan) {
  std::error_code ignored;
  return !orphan.sources.empty() && !std::filesystem::exists(orphan.sources.back().path, ignored);
}

/// Without a clock, only the name says that an output came before. It must then be of the same folder and config.
bool precedes(const Lineage& orphan, const Series& series) {
  const Part& first = series.parts.front();
  if (first.axis().step && !same_step(*first.axis().step, orphan.end.step, 0)) return false;
  if (series.timed) return std::abs(first.moment(0) - orphan.end_moment) <= first.tolerance();
  return orphan.reading == first.reading &&
         folder_of(orphan.sources.front().path) == folder_of(absolute_path(first.path));
}

/// Where a series begins that follows an output after a gap, on the grid of that.
std::optional<GridPlace> across_gap(const Lineage& orphan, const Series& series) {
  const Part& first = series.parts.front();
  const GridPlace& end = orphan.end;
  if (!series.has_grid() || !series.timed || series.recording_start || !end.start) return std::nullopt;
  if (!same_step(first.axis().step.value_or(0), end.step, 0) || first.end() - orphan.end_moment <= 0)
    return std::nullopt;
  const Moment ended{orphan.end_moment.start_time, orphan.end_moment.coordinate + end.snap};
  const GridPlace next = placed_after(end, ended, first.moment(0));
  GridPlace past = end;
  past.snap = next.snap;
  past.skipped = std::max<Index>(end.sample - next.sample, 0);
  if (next.sample <= end.sample) return past;
  past.start = {end.start->start_time, first.moment(0).counted_from(end.start->start_time) + next.snap};
  past.first += next.sample;
  past.sample = 0;
  return past;
}

/// An end of a part whose place an output has recorded.
struct Anchor {
  Index part = 0;
  bool at_end = false;
  GridPlace recorded;
};

/// Its stretch's number, and its place there.
std::pair<std::size_t, Index> locate(const Anchor& anchor, const std::vector<Stretch>& stretches) {
  std::pair<std::size_t, Index> found;
  for (std::size_t number = 0; number < stretches.size(); ++number) {
    for (const Piece& piece : stretches[number].pieces) {
      if (piece.part > anchor.part) return found;
      if (piece.part == anchor.part && !anchor.at_end) {
        return {number, piece.samples.begin - piece.in_file.begin + anchor.recorded.skipped};
      }
      found = {number, piece.samples.end};
    }
  }
  return found;
}

/// Where a series must begin for the anchor to be where it was.
GridPlace past_from(const Anchor& anchor, const Series& series) {
  const GridPlace& recorded = anchor.recorded;
  GridPlace past = recorded;
  if (anchor.part > 0 || !series.has_grid()) past.skipped = 0;
  if (const auto [stretch, sample] = locate(anchor, series.stretches({.skipped = past.skipped}));
      stretch == 0 && recorded.sample >= sample) {
    past.sample -= sample;
    // How much an overlap takes off depends on the grid.
    past.sample += recorded.sample - locate(anchor, series.stretches(past)).second;
    if (past.sample > 0 || (past.sample == 0 && past.first > 0)) return past;
    return {.start = recorded.start};
  }
  if (!series.has_grid() || !recorded.start) return {};
  const Moment start = series.part(0).moment(0);
  const double exact = (start - *recorded.start) / recorded.step;
  past = {.step = recorded.step, .snap = (std::round(exact) - exact) * recorded.step};
  past.start = {recorded.start->start_time, start.counted_from(recorded.start->start_time) + past.snap};
  const std::vector<Stretch> placed = series.stretches(past);
  const auto [stretch, sample] = locate(anchor, placed);
  past.first = recorded.first + recorded.sample - sample - placed[stretch].first;
  return past.first > 0 ? past : GridPlace{};
}

/// The past as an interval's output tells it, if its first or last input is one of the series.
std::optional<GridPlace> past_by_ends(const Lineage& output, const Series& series) {
  if (output.revision == 0 || output.sources.empty()) return std::nullopt;
  const std::string last = stem_of(output.sources.back().path);
  for (Index place = 0; place < series.size(); ++place) {
    const Part& part = series.part(place);
    // Files in different folders may agree in name, size and time of change.
    const Lineage::Source& first = output.sources.front();
    if (part.own_digest == first.digest && absolute_path(part.path) == first.path)
      return past_from({place, false, output.begin}, series);
    if (part.end() - output.end_moment != 0 || stem_of(part.path) != last) continue;
    return series.timed || output.reading == part.reading ? past_from({place, true, output.end}, series) : GridPlace{};
  }
  return std::nullopt;
}

}  // namespace

void PastFinder::keep_first_start_time(Series& series) {
  const std::optional<Moment> recorded = series.has_past() ? series.past.start : std::exchange(series.past.start, {});
  Moment start = series.recording_start.value_or(series.part(0).moment(0));
  if (!series.timed || !start.start_time) return;
  for (const std::optional<std::int64_t>& earlier :
       {recorded ? recorded->start_time : std::nullopt, first_start_time_}) {
    if (!earlier || earlier >= start.start_time) continue;
    start.start_time = first_start_time_ = earlier;
    if (!series.has_past()) series.recording_start = start;
  }
}

void PastFinder::find(Series& series) {
  if (output_.has_time() && config_.every() == 0) find_own_outputs(series);
  const Part& first = series.parts.front();
  // Uneven samples have no grid, and a saved stream cannot be read as another type, which missing values need.
  if (!first.axis().coordinates.empty() || first.access.sequential) return;
  const std::optional<GridPlace> recorded = config_.every() > 0 ? from_intervals(series) : from_own_outputs(series);
  series.past = recorded ? *recorded : from_orphans(series);
  if (!series.has_grid()) {
    series.past.first = 0;
    series.past.snap = 0;
  }
  keep_first_start_time(series);
  const auto unrecorded = [](const Part& part) { return part.earlier && part.earlier->revision == 0; };
  if (std::ranges::none_of(series.parts, unrecorded)) return;
  const auto lacks = [&](Side side) {
    return std::ranges::any_of(orphans_beside(series, side),
                               [&](const Orphan& orphan) { return adjoins(orphan.path, series, side); });
  };
  series.lacks_earlier = lacks(Side::before);
  series.lacks_later = lacks(Side::after);
}

std::optional<GridPlace> PastFinder::from_own_outputs(const Series& series) const {
  const std::vector<Stretch> stretches = series.stretches();
  for (std::size_t number = 0; number < (series.has_grid() ? stretches.size() : 1); ++number) {
    for (const Piece& piece : stretches[number].pieces) {
      const Part& part = series.part(piece.part);
      const std::shared_ptr<const Lineage>& earlier = part.earlier;
      if (piece.in_file.begin > 0 || !earlier || earlier->revision == 0) continue;
      // The input that came before may be there still, beyond a break that was not seen then.
      const bool broken_off = piece.part == 0 && roster_.contains(earlier->previous);
      if (broken_off || (!series.timed && earlier->reading != part.reading)) return GridPlace{};
      return past_from({piece.part, false, earlier->begin}, series);
    }
  }
  return std::nullopt;
}

std::optional<GridPlace> PastFinder::from_intervals(const Series& series) {
  const auto told_by = [&](const std::string& path) -> std::optional<GridPlace> {
    const std::optional<Lineage> lineage = read_lineage(path);
    return lineage ? past_by_ends(*lineage, series) : std::nullopt;
  };
  if (!series.timed) {
    for (const auto& [time, path] : timed_.all()) {
      if (const std::optional<GridPlace> past = told_by(path)) return past;
    }
    return std::nullopt;
  }
  // Asking for them by name spares listing the outputs of years.
  const std::int64_t every = config_.every();
  std::optional<std::int64_t> last;
  for (const Part& part : series.parts) {
    for (const Index sample : {Index{0}, part.axis().size - 1}) {
      const std::int64_t start = interval_of(instant_of(part.moment(sample)).value_or(0), every) * every;
      if (std::exchange(last, start) == start) continue;
      if (const std::optional<GridPlace> past = told_by(output_.path_of({.time = start}))) return past;
    }
  }
  for (const Orphan& earlier : outputs_before(series)) {
    if (const std::optional<GridPlace> past = past_by_ends(earlier.lineage, series)) return past;
  }
  return std::nullopt;
}

std::vector<PastFinder::Orphan> PastFinder::outputs_before(const Series& series) {
  const auto& all = timed_.all();
  const std::optional<std::int64_t> start = instant_of(series.part(0).moment(0));
  auto next =
      std::ranges::partition_point(all, [&](const auto& entry) { return !series.timed || entry.time <= start; });
  std::vector<Orphan> found;
  for (Index tried = 0; next != all.begin() && tried < most_outputs_tried; ++tried) {
    --next;
    if (std::optional<Lineage> lineage = read_lineage(next->path)) found.push_back({next->path, std::move(*lineage)});
  }
  return found;
}

void PastFinder::find_own_outputs(Series& series) {
  std::multimap<std::string, Part*> by_stem;
  for (Part& part : series.parts) by_stem.emplace(stem_of(part.path), &part);
  // A stretch that was moved onto the grid may begin a little before its file.
  const auto lies_in = [&](const std::optional<std::int64_t>& time, const Part& first, const Part& last) {
    const Moment moment{time};
    return !series.timed || !time ||
           (moment - first.moment(0) >= -first.axis().step.value_or(0) && last.end() - moment >= 0);
  };
  for (const auto& [time, path] : timed_.all()) {
    if (!lies_in(time, series.parts.front(), series.parts.back())) continue;
    const std::optional<Lineage> lineage = read_lineage(path);
    if (!lineage || lineage->sources.size() != 1) continue;
    for (auto [entry, end] = by_stem.equal_range(stem_of(lineage->sources.front().path)); entry != end; ++entry) {
      Part& part = *entry->second;
      if (lineage->end_moment.start_time != part.start_time || !lies_in(time, part, part)) continue;
      part.earlier = std::make_shared<const Lineage>(*lineage);
      part.earlier_path = path;
    }
  }
}

GridPlace PastFinder::from_orphans(const Series& series) {
  const Part& first = series.parts.front();
  for (const auto& [path, lineage] : orphans_beside(series, Side::before)) {
    if (lineage.revision > 0 && precedes(lineage, series)) {
      GridPlace past = lineage.end;
      past.skipped = 0;
      return past;
    }
    if (const std::optional<GridPlace> past = across_gap(lineage, series)) return *past;
    if (lineage.revision == 0 && adjoins(path, series, Side::before)) {
      return unrecorded_past(config_, series, path, lineage, first.earlier ? output_.for_input(first.path) : "");
    }
    if (!series.timed) break;
  }
  return {};
}

std::vector<PastFinder::Orphan> PastFinder::orphans_beside(const Series& series, Side side) {
  if (output_.has_time()) {
    std::vector<Orphan> orphans = side == Side::before ? outputs_before(series) : std::vector<Orphan>{};
    std::erase_if(orphans, [](const Orphan& orphan) { return !input_is_gone(orphan.lineage); });
    return orphans;
  }
  if (outputs_.empty()) {
    for (const auto& [stem, place] : roster_) claimed_.insert(output_.for_stem(stem));
    outputs_ = output_.existing();
    std::erase_if(outputs_, [&](const std::string& path) { return claimed_.contains(path); });
    outputs_.insert(outputs_.end(), claimed_.begin(), claimed_.end());
    std::ranges::sort(outputs_, natural_less);
  }
  const Part& edge = side == Side::before ? series.parts.front() : series.parts.back();
  const Index own = std::ranges::lower_bound(outputs_, output_.for_input(edge.path), natural_less) - outputs_.begin();
  std::vector<Orphan> orphans;
  for (Index distance = 1; distance <= most_outputs_tried; ++distance) {
    const Index place = side == Side::before ? own - distance : own + distance;
    if (place < 0 || place >= std::ssize(outputs_)) break;
    const std::string& path = outputs_[static_cast<std::size_t>(place)];
    if (claimed_.contains(path) && !series.timed) break;
    std::optional<Lineage> lineage = claimed_.contains(path) ? std::nullopt : read_lineage(path);
    if (lineage && (series.timed || input_is_gone(*lineage))) orphans.push_back({path, std::move(*lineage)});
  }
  return orphans;
}

}  // namespace framepipe
