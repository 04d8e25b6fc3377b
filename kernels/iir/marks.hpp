// A filter that runs as several operations still needs its own values at the missing points until the last of them.
// Between the operations, the lowest bit of each value therefore marks whether the point is missing.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/runtime/call.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

class LineOperation;

/// Makes filters that keep the line's length act as one that bridges missing values and then restores them.
Operations as_one_filter(const std::vector<std::shared_ptr<const LineOperation>>& filters);

/// Passes on which points are missing, from an operation's input to its output.
template <class T>
struct MarkJob {
  Lines<const T> in;
  Lines<T> out;
  bool in_marked;  ///< Or else missing values are NaN there.
  bool out_marked;

  FRAMEPIPE_HD void write(Index line, Index point) const {
    const T& source = in.line(line)[point * in.point_stride];
    T& target = out.line(line)[point * out.point_stride];
    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> bits = 0;
    std::memcpy(&bits, &source, sizeof(T));
    const bool missing = in_marked ? (bits & 1U) != 0 : is_missing(source);
    if (out_marked) {
      std::memcpy(&bits, &target, sizeof(T));
      bits = (bits >> 1U << 1U) | (missing ? 1U : 0U);
      std::memcpy(&target, &bits, sizeof(T));
    } else if (missing) {
      target = missing_value<T>();
    }
  }
};

}  // namespace framepipe
