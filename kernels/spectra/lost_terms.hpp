// Leaves terms with too much missing out of a mean over segments or frames, and counts them for each line.
#pragma once

#include "kernels/missing/points.hpp"
#include "kernels/runtime/map.hpp"

namespace framepipe::fft {

/// One count at the end of each line's state.
struct LostTerms {
  std::byte* states;
  Index state_bytes;

  FRAMEPIPE_HD unsigned long long* of(Index line) const {
    return reinterpret_cast<unsigned long long*>(states + (line + 1) * state_bytes) - 1;
  }
};

/// Lays segments of bridged lines end to end. Those of which over a tenth was missing become zeros.
template <class T>
struct KeepSegments {
  gaps::Points<T> raw;
  gaps::Points<T> bridged;
  gaps::Points<T> out;
  Index first;  ///< In the block.
  Index hop;
  Index length;
  LostTerms lost;

  FRAMEPIPE_HD Index size() const { return out.lines.count() * (out.lines.length / length); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index line = item % out.lines.count();
    const Index number = item / out.lines.count();
    const Index start = first + number * hop;
    const bool kept = 10 * raw.lacking(raw.lines.line(line), {start, start + length}) <= length;
    if (!kept) add_to_counter(lost.of(line), 1);
    T* from = bridged.lines.line(line);
    T* to = out.lines.line(line);
    for (Index p = 0; p < length; ++p) {
      const T* value = bridged.at(from, start + p);
      out.set(to, number * length + p, kept ? value[0] : 0, kept ? value[bridged.parts - 1] : 0);
    }
  }
};

/// Counts, for each vector, the frames in which it or the reference has no values.
template <class T>
struct CountEmptyFrames {
  Frames<const T> bridged;  ///< Strides in scalars.
  Index reference;
  LostTerms lost;

  FRAMEPIPE_HD Index size() const { return bridged.size.vector; }
  FRAMEPIPE_HD void operator()(Index vector) const {
    for (Index f = 0; f < bridged.size.frame; ++f) {
      *lost.of(vector) += int{is_missing(*bridged.vector(f, vector)) || is_missing(*bridged.vector(f, reference))};
    }
  }
};

}  // namespace framepipe::fft
