// The back ends find the few short pieces of lines that have a value above the threshold; the host does the rest.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe {

template <class T>
struct Levels {
  T threshold;
  T off;

  FRAMEPIPE_HD bool differ() const { return off < threshold; }
  FRAMEPIPE_HD bool between(T value) const { return value > off && value <= threshold; }
};

/// A piece with a value above the threshold, or one that holds a line's first or last value if that is above `off`.
template <class T>
struct Hit {
  static constexpr int size = 16;
  Index line;
  Index start;
  T values[size];  ///< NaN past the line's end.
  // How many values in a row lie between the levels, next to a piece whose own end is above `off`.
  Index between_before;  ///< Only for a line's last piece.
  Index between_after;

  FRAMEPIPE_HD bool looks_back(Levels<T> levels, Index length) const {
    return start + size >= length && values[0] > levels.off;
  }
  FRAMEPIPE_HD bool looks_on(Levels<T> levels) const { return values[size - 1] > levels.off; }
};

/// Receives the hits of each line in order.
template <class T>
using HitSink = FunctionRef<void(const Hit<T>&)>;

template <class T>
void find_hits_on_cpu(const Lines<const T>& in, Levels<T> levels, HitSink<T> sink);
template <class T>
void find_hits_on_gpu(Context& context, const Lines<const T>& in, Levels<T> levels, HitSink<T> sink);

/// The GPU looks at this many pieces at once, and downloads this many hits at once.
inline constexpr Index pieces_per_search = Index{1} << 24;
inline constexpr Index hits_per_download = 4096;

}  // namespace framepipe
