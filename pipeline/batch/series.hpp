// The unit of work: files that follow each other without a break between them. A separate input is a series of one.
#pragma once

#include <map>
#include <span>

#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/part.hpp"

namespace framepipe {

/// The samples of one file between two breaks in its axis.
struct Piece {
  Index part = 0;
  Range in_file;
  Range samples;  ///< Within its stretch.
  /// Added to the file's times: to count on from files that have none of their own, and the stretch's `snap`.
  double shift = 0;
};

/// Pieces with no gap between them: one line to the stages.
struct Stretch {
  std::vector<Piece> pieces;
  // As in GridPlace.
  Moment start;
  Index first = 0;
  double snap = 0;

  const Piece& piece(Index place) const { return pieces[static_cast<std::size_t>(place)]; }
  /// The samples before these were in inputs that have been deleted.
  Range samples() const { return {pieces.front().samples.begin, pieces.back().samples.end}; }
  /// The places in `pieces` of those that hold any of the samples.
  Range pieces_holding(Range samples) const;
  /// The sample at a place with a fraction, or the nearest that an input holds.
  Index sample_near(double place) const;
};

/// In samples, the deleted ones included.
Index longest_of(const std::vector<Stretch>& stretches);

/// Of a part's first sample and of the one after its last. Both are 0 if earlier parts hold all its samples.
struct PartPlaces {
  GridPlace begin;
  GridPlace end;
};

/// The gap that its series spans before a file, and the breaks in its axis that are more than drift.
std::vector<Gap> gaps_inside(const Part& part);

/// Where samples that begin at `next` fall on the grid of a stretch whose samples end at `end`, at the moment `ended`.
/// The result's `sample` counts from that stretch's sample 0, and only `snap` is set beside it.
GridPlace placed_after(const GridPlace& end, const Moment& ended, const Moment& next);

struct Series {
  std::vector<Part> parts;
  bool timed = false;       ///< Whether each part states its own start.
  bool fills_gaps = false;  ///< `input.gaps: missing`.
  /// Of the first sample of the recording, if another series holds that.
  std::optional<Moment> recording_start;
  // Under `output.every`, for intervals that another series has points in too.
  std::map<std::int64_t, std::string> refused;  ///< Why, by their starts.
  bool named_by_start = false;                  ///< Whether its first output is named after its own start instead.
  GridPlace past;  ///< Where the first sample lies, if --resume continues outputs whose inputs are gone.
  // Whether outputs of version 0.1, whose inputs are gone, lead up to it or go on from it.
  bool lacks_earlier = false;
  bool lacks_later = false;

  const Part& part(Index place) const { return parts[static_cast<std::size_t>(place)]; }
  Index size() const { return std::ssize(parts); }

  /// Whether all stretches lie on one grid.
  bool has_grid() const { return fills_gaps && parts.front().axis().step > 0.0; }
  bool has_past() const { return past.has_past(); }
  Moment start_of(const Piece& piece) const;
  /// Where the sample after its last one is expected.
  Moment end_of(const Piece& piece) const;

  std::vector<Stretch> stretches() const { return stretches(past); }
  /// As they would be after another past.
  std::vector<Stretch> stretches(const GridPlace& from) const;
  /// The place of a stretch's sample 0.
  GridPlace grid_of(const Stretch& stretch) const;
  /// For each part, given the `stretches()`.
  std::vector<PartPlaces> places_in(const std::vector<Stretch>& all) const;

  /// The stretch as one array with an axis of no breaks, its deleted samples included.
  Signal signal_of(const Stretch& stretch) const;
};

}  // namespace framepipe
