// Lines that may have missing values, for code that goes point by point on either back end.
#pragma once

#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::gaps {

/// Real or complex lines, as scalars.
template <class T>
struct Points {
  Lines<T> lines;
  int parts;

  Points(const View& view, Role along) : lines(lines_of<T>(view, along)), parts(static_cast<int>(view.type.parts())) {
    for (Index* stride : {&lines.point_stride, &lines.outer_stride, &lines.inner_stride}) *stride *= parts;
  }
  FRAMEPIPE_HD T* at(T* line, Index point) const { return line + point * lines.point_stride; }
  FRAMEPIPE_HD bool lacks(T* line, Index point) const {
    return is_missing(at(line, point)[0]) || is_missing(at(line, point)[parts - 1]);
  }
  FRAMEPIPE_HD Index lacking(T* line, Range points) const {
    int found = 0;
    if (lines.rows()) {
      for (Index p = points.begin; p < points.end; ++p) found += int{is_missing(line[p])};
    } else {
      for (Index p = points.begin; p < points.end; ++p) found += int{lacks(line, p)};
    }
    return found;
  }
  FRAMEPIPE_HD Knot knot(T* line, Index point) const {
    return {lines.first + point, at(line, point)[0], at(line, point)[parts - 1]};
  }
  FRAMEPIPE_HD void set(T* line, Index point, double re, double im) const {
    at(line, point)[parts - 1] = static_cast<T>(im);
    at(line, point)[0] = static_cast<T>(re);
  }
};

}  // namespace framepipe::gaps
