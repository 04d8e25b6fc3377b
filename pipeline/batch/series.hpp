// The unit of work: files that follow each other without a break between them. A separate input is a series of one.
#pragma once

#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/part.hpp"

namespace framepipe {

/// The samples of one file between two breaks in its axis.
struct Piece {
  Index part = 0;
  Range in_file;
  Range samples;  ///< Within its stretch.
};

/// Pieces with no gap between them: one line to the stages.
struct Stretch {
  std::vector<Piece> pieces;

  /// The samples before these were in inputs that have been deleted.
  Range samples() const { return {pieces.front().samples.begin, pieces.back().samples.end}; }
  /// The places in `pieces` of those that hold any of the samples.
  Range pieces_holding(Range samples) const;
};

/// The breaks in a file's axis that are more than drift. Each ends a stretch.
std::vector<Gap> gaps_inside(const Part& part);

struct Series {
  std::vector<Part> parts;
  bool timed = false;  ///< Whether each part states its own start.
  GridPlace past;      ///< Where the first sample lies, if --resume continues outputs whose inputs are gone.
  // Whether outputs of version 0.1, whose inputs are gone, lead up to it or go on from it.
  bool lacks_earlier = false;
  bool lacks_later = false;

  const Part& part(Index place) const { return parts[static_cast<std::size_t>(place)]; }
  Index size() const { return std::ssize(parts); }

  std::vector<Stretch> stretches() const;
  Index longest_stretch() const;

  /// The stretch as one array with an axis of no breaks, its deleted samples included.
  Signal signal_of(const Stretch& stretch) const;
};

}  // namespace framepipe
