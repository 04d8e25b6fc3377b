#include "pipeline/batch/past.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "io/posix.hpp"

namespace framepipe {
namespace {

/// Names mostly sort as times do, so an archive's many old outputs need not all be opened.
constexpr std::ptrdiff_t most_orphans_tried = 8;

/// Without a clock, only the name says that an output came before. It must then be of the same folder and config.
bool precedes(const Lineage& orphan, const Series& series) {
  const Part& first = series.parts.front();
  if (orphan.sources.size() != 1) return false;
  if (series.timed) return std::abs(first.moment(0) - orphan.end_moment) <= first.tolerance();
  const std::string& input = orphan.sources.front().path;
  std::error_code ignored;
  return orphan.reading == first.reading && folder_of(input) == folder_of(absolute_path(first.path)) &&
         !std::filesystem::exists(input, ignored);
}

}  // namespace

void PastFinder::find(Series& series) {
  const Part& first = series.parts.front();
  // Uneven samples have no grid, and a saved stream cannot be read as another type, which missing values need.
  if (!first.axis().coordinates.empty() || first.access.sequential) return;
  const std::optional<GridPlace> recorded = from_own_outputs(series);
  series.past = recorded ? *recorded : from_orphans(series);
  if (std::ranges::none_of(series.parts, [](const Part& part) { return part.earlier && part.earlier->revision == 0; }))
    return;
  series.lacks_earlier = has_unrecorded_neighbour(series, Side::before);
  series.lacks_later = has_unrecorded_neighbour(series, Side::after);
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
  for (const std::string& path : orphans_beside(first, Side::before)) {
    const std::optional<Lineage> orphan = read_lineage(path);
    if (!orphan) continue;
    if (orphan->revision > 0 && precedes(*orphan, series)) return orphan->end;
    if (orphan->revision == 0 && adjoins(path, series, Side::before)) {
      return unrecorded_past(config_, series, path, *orphan, first.earlier ? output_.for_input(first.path) : "");
    }
    if (!series.timed) break;
  }
  return {};
}

bool PastFinder::has_unrecorded_neighbour(const Series& series, Side side) {
  const Part& edge = side == Side::before ? series.parts.front() : series.parts.back();
  return std::ranges::any_of(orphans_beside(edge, side), [&](const std::string& path) {
    return read_lineage(path) && adjoins(path, series, side);
  });
}

std::vector<std::string> PastFinder::orphans_beside(const Part& part, Side side) {
  if (!orphans_) {
    std::set<std::string> claimed;
    for (const auto& [stem, place] : roster_) claimed.insert(output_.for_stem(stem));
    orphans_ = output_.existing();
    std::erase_if(*orphans_, [&](const std::string& path) { return claimed.contains(path); });
  }
  const auto place = std::ranges::lower_bound(*orphans_, output_.for_input(part.path), natural_less);
  if (side == Side::after) return {place, place + std::min(most_orphans_tried, orphans_->end() - place)};
  const std::reverse_iterator nearest(place);
  return {nearest, nearest + std::min(most_orphans_tried, orphans_->rend() - nearest)};
}

}  // namespace framepipe
