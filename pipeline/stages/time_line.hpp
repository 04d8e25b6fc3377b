// For stages that find points by their coordinates, or that change the grid along time. They keep `Chain::place` true.
#pragma once

#include "pipeline/stage.hpp"

namespace framepipe {

/// How the note begins that tells of samples which are left over at the end of a line.
constexpr std::string_view dropped_end_note = "split drops the last";

/// How far apart two instants may be and yet count as one, since stamps are rounded to nanoseconds.
double instant_slack(const Axis& time);

/// The runs of points whose coordinates c have from <= c < to, in order. One on the shared grid may reach past the
/// line. Throws if there is none.
std::vector<Range> points_between(Chain& chain, Role along, const std::optional<Length>& from,
                                  const std::optional<Length>& to);

/// The nearest sample to each coordinate or instant, on an even axis. They may lie outside the line.
std::vector<Index> nearest_samples(Chain& chain, const char* option, const std::vector<Length>& places);

/// A coordinate as the user wrote it, and the span of an axis in the same terms.
std::string to_string(const Length& place);
std::string span_of(const Chain& chain, Role along, bool as_instants);

/// Under `input.gaps: missing`, if time still runs along that role: the one array that all stretches form.
std::optional<Range> shared_grid(const Chain& chain, Role along);

/// Drops the samples before the first one that is a multiple of `period` into the shared grid, if there is one.
void start_on_grid(Chain& chain, Role along, Index period);

/// Drops the samples before the first one that is the nearest to a multiple of `factor` steps since 1970.
void start_on_clock(Chain& chain, Role along, Index factor);

/// Notes that `down` points become `up`, from the line's first on.
void rescale_grid(Chain& chain, Role along, Index up, Index down);

}  // namespace framepipe
