// Where the line that a chain is planned on lies in its recording.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/shape.hpp"
#include "pipeline/batch/moment.hpp"

namespace framepipe {

/// The defaults describe a line that is the whole recording. Stages keep it true through pipeline/stages/time_line.hpp.
struct LinePlace {
  /// The input sample at a moment by the files' own clocks, with its fraction. It may lie outside the line.
  std::function<double(const Moment&)> sample_at;
  /// Of the recording's first sample. Coordinates along time count from its `start_time`.
  std::optional<Moment> recording_start;
  /// Under `input.gaps: missing`: the one array that all stretches form, counted from the line's first sample.
  std::optional<Range> whole;
  /// Once samples are cut into frames: the coordinate along `sample` from which those of the frames count.
  std::optional<double> frame_origin;
  bool windowed = false;  ///< Whether a stage has chosen its points by time.

  /// The points that stages have looked up by their coordinates, in order.
  std::vector<Index> found;
  /// Set where the axis is a stand-in: the stages then get the points that are in `found`, from this one on.
  std::optional<std::size_t> replayed;
};

}  // namespace framepipe
