// Groups of consecutive frames, such as Doppler ensembles and radar bursts.
#pragma once

#include "pipeline/stage.hpp"

namespace framepipe {

void declare_group(OptionTable& options, std::optional<Index>& group);

/// For a stage that has `along`, and was given a group.
void require_along_frame(Role along);

/// All frames if `group` is absent. Throws if it does not divide them.
Index frames_per_group(const Chain& chain, std::optional<Index> group);

/// The axis of one result per group of `size` frames.
Axis group_centres(const Axis& frames, Index size);

/// The axis of the first group, if all are spaced alike. Otherwise it has no coordinates.
Axis axis_within_groups(const Axis& frames, Index size);

/// `groups` times the same axis, which keeps its step.
Axis repeated(const Axis& axis, Index groups);

/// Gives the option `group` to a stage that has `along`.
StageInfo with_groups(StageInfo stage);

}  // namespace framepipe
