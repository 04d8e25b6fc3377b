// The part of a series' plan that tells what each output depends on.
#include <algorithm>

#include "io/posix.hpp"
#include "pipeline/batch/series_plan.hpp"

namespace framepipe {

void SeriesPlan::prepare_lineages(const std::vector<Stretch>& stretches) {
  overhangs_.resize(cutouts_.size());
  pointwise_ = is_pointwise();
  ConfigNode own = settings_;
  own.erase("input");
  settings_digest_ = Fingerprint().add(to_yaml(own)).value();
  stages_digest_ = digest_of_stages(own);
  places_ = series_.places_in(stretches);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    part_sums_.push_back(part_sums_.back() +
                         Fingerprint().add_digest(series_.parts[i].digest).add(places_[i].begin.sample).value());
  }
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
      reach.parts.begin = std::min(reach.parts.begin, stretch.piece(pieces.begin).part);
      reach.parts.end = std::max(reach.parts.end, stretch.piece(pieces.end - 1).part + 1);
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
    if (plan.role() == Role::frame && plan.result().axes.frame.size == 1 && config_.continuous())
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
  whole.add_digest(digest_of_shares(output, {})).add(first.start_time.value_or(0));
  lineage.whole = whole.add(own.end == series_.size() && !by_clock() ? "last" : "").value();
  return lineage;
}

}  // namespace framepipe
