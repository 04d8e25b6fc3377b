#pragma once

#include "kernels/runtime/lines.hpp"

namespace framepipe::fft {

/// Adds bin 0 to lines that were whitened without it. An item is a point.
template <class T>
struct AddMeanSign {
  Lines<const T> means;
  Lines<T> lines;

  FRAMEPIPE_HD Index size() const { return lines.count() * lines.length; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index line = lines.rows() ? item / lines.length : item % lines.count();
    const Index point = lines.rows() ? item % lines.length : item / lines.count();
    const T mean = *means.line(line);
    const T sign = mean > 0 ? 1 : mean < 0 ? -1 : 0;
    lines.line(line)[point * lines.point_stride] += sign / static_cast<T>(lines.length);
  }
};

}  // namespace framepipe::fft
