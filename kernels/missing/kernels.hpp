#pragma once

#include "base/coding.hpp"
#include "base/view.hpp"

namespace framepipe::gaps {

/// Stored numbers that are not finite, or that `marks` names.
Index count_marked_cpu(const View& stored, const MissingMarks& marks);

}  // namespace framepipe::gaps
