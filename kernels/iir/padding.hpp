// The odd extension that a zero-phase filter runs over: a line mirrored through each of its end points.
#pragma once

#include "kernels/runtime/call.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// Adds `points` points at each end of real lines, or takes them away if negative. Missing values inside the line stay
/// missing, and are bridged for the extension.
std::shared_ptr<const Operation> odd_padding(const ArrayInfo& real_array, Role along, Index points);

template <class T>
struct PaddingJob {
  Lines<const T> in;
  Lines<T> out;
  Index points;
  Index last;  ///< The index of the whole input line's last point.

  FRAMEPIPE_HD void write(Index line, Index own) const {
    const Index point = out.first + own - points;
    const Index end = point < 0 ? 0 : last;
    out.line(line)[own * out.point_stride] =
        point >= 0 && point <= last ? at(line, point) : 2 * at(line, end) - at(line, 2 * end - point);
  }

  FRAMEPIPE_HD T at(Index line, Index point) const { return in.line(line)[(point - in.first) * in.point_stride]; }
};

}  // namespace framepipe
