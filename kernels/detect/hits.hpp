// The back ends find the few short pieces of lines that have a value above the threshold; the host does the rest.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe {

template <class T>
struct Hit {
  static constexpr int size = 16;
  Index line;
  Index start;
  T values[size];  ///< NaN past the line's end.
};

/// Receives the hits of each line in order.
template <class T>
using HitSink = FunctionRef<void(const Hit<T>&)>;

template <class T>
void find_hits_on_cpu(const Lines<const T>& in, T threshold, HitSink<T> sink);
template <class T>
void find_hits_on_gpu(Context& context, const Lines<const T>& in, T threshold, HitSink<T> sink);

/// The GPU looks at this many pieces at once, and downloads this many hits at once.
inline constexpr Index pieces_per_search = Index{1} << 24;
inline constexpr Index hits_per_download = 4096;

}  // namespace framepipe
