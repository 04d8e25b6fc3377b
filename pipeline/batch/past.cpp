#include "pipeline/batch/past.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/text.hpp"
#include "io/posix.hpp"
#include "pipeline/batch/continuity.hpp"

namespace framepipe {
namespace {

/// Names mostly sort as times do, so an archive's many old outputs need not all be opened.
constexpr Index most_outputs_tried = 8;

bool input_is_gone(const Lineage& orphan) {
  std::error_code ignored;
  return orphan.sources.size() == 1 && !std::filesystem::exists(orphan.sources.front().path, ignored);
}

/// Without a clock, only the name says that an output came before. It must then be of the same folder and config.
bool precedes(const Lineage& orphan, const Series& series) {
  const Part& first = series.parts.front();
  if (first.axis().step && !same_step(*first.axis().step, orphan.end.step, 0)) return false;
  if (series.timed) return std::abs(first.moment(0) - orphan.end_moment) <= first.tolerance();
  return orphan.reading == first.reading &&
         folder_of(orphan.sources.front().path) == folder_of(absolute_path(first.path));
}

}  // namespace

void PastFinder::find(Series& series) {
  const Part& first = series.parts.front();
  // Uneven samples have no grid, and a saved stream cannot be read as another type, which missing values need.
  if (!first.axis().coordinates.empty() || first.access.sequential) return;
  const std::optional<GridPlace> recorded = from_own_outputs(series);
  series.past = recorded ? *recorded : from_orphans(series);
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
  for (const Piece& piece : stretches.front().pieces) {
    const Part& part = series.part(piece.part);
    const std::optional<Lineage>& earlier = part.earlier;
    if (piece.in_file.begin > 0 || !earlier || earlier->revision == 0) continue;
    // The input that came before may be there still, beyond a break that was not seen then.
    const bool broken_off = piece.part == 0 && roster_.contains(earlier->previous);
    if (broken_off || (!series.timed && earlier->reading != part.reading)) return GridPlace{};
    GridPlace place = earlier->begin;
    place.sample = std::max<Index>(place.sample - piece.samples.begin, 0);
    return place;
  }
  return std::nullopt;
}

GridPlace PastFinder::from_orphans(const Series& series) {
  const Part& first = series.parts.front();
  for (const auto& [path, lineage] : orphans_beside(series, Side::before)) {
    if (lineage.revision > 0 && precedes(lineage, series)) return lineage.end;
    if (lineage.revision == 0 && adjoins(path, series, Side::before)) {
      return unrecorded_past(config_, series, path, lineage, first.earlier ? output_.for_input(first.path) : "");
    }
    if (!series.timed) break;
  }
  return {};
}

std::vector<PastFinder::Orphan> PastFinder::orphans_beside(const Series& series, Side side) {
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
