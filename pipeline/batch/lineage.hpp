// What an output records of its making, so that a later --resume can tell whether to keep it and how to continue it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/batch/moment.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {

/// Raise it with each release that corrects a result: --resume then remakes the outputs of earlier ones.
inline constexpr Index results_revision = 1;

/// A sample's place in an unbroken stretch, and that stretch's axis.
struct GridPlace {
  Index sample = 0;
  double origin = 0;
  double step = 0;
  /// Of the stretch's sample 0, counted from the start time of the recording's first file. Older outputs lack it.
  std::optional<Moment> start;
  // Under `input.gaps: missing`.
  Index first = 0;    ///< The place of sample 0 on the whole recording's grid.
  double snap = 0;    ///< By how much the stretch was moved onto that grid, in seconds.
  Index skipped = 0;  ///< The first samples of the input at this place, which an earlier one holds too.

  /// Whether samples of the recording come before it.
  bool has_past() const { return sample > 0 || first > 0; }
};

/// The points on each side of an output's own that decide its events, as only making it shows.
struct Overhang {
  Index before = 0;
  Index after = 0;
};

struct Lineage {
  struct Source {
    std::string path;  ///< Absolute.
    Digest digest = 0;
  };

  /// 0 for an output of version 0.1. Only `stages`, `folder` and the paths are then known, from its history.
  Index revision = results_revision;
  Digest whole = 0;     ///< Of everything that the output depends on.
  Digest onward = 0;    ///< Of the files that it depends on, from its own input on.
  Digest settings = 0;  ///< Of the config, less its `input` section.
  Digest stages = 0;
  Digest reading = 0;  ///< Of that section.

  std::string folder;           ///< Where the output was written.
  std::vector<Source> sources;  ///< The inputs that it stands for.
  Index samples = 0;            ///< Of those.

  // In a continuous recording. Inputs go by their names, so that the archive may move.
  std::string first_needed;
  std::string last_needed;
  Index needed = 0;      ///< The number of inputs from the first to the last that it depends on.
  std::string previous;  ///< The input that its own followed without a break, if any.
  std::string next;
  GridPlace begin;  ///< Of its input's first sample.
  GridPlace end;    ///< Of the sample after its last, or 0 if no output can continue this one.
  Moment end_moment;

  // Of a table. The needed inputs take the overhang in, and `whole` does not.
  Overhang overhang;
  Digest beyond = 0;  ///< Of all that it depends on with that; 0 without one.

  /// One line of ASCII.
  std::string text() const;
};

/// Nothing unless framepipe wrote the file at `output`.
std::optional<Lineage> read_lineage(const std::string& output);

/// `settings` is a resolved config.
Digest digest_of_stages(const ConfigNode& settings);

}  // namespace framepipe
