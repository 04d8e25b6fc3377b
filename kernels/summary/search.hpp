// Finds the vectors that hold a value of some magnitude, and stops looking at each as soon as it has one.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// Both ends are included.
struct Magnitudes {
  double least;
  double most;
};

/// `found` has an entry for each `group` vectors of the whole array, from the view's first on. It is set to 1 if they
/// hold a value, or a part of one, of those magnitudes. Entries that are set already are not searched.
void search_vectors(Context& context, const View& view, Magnitudes wanted, Index group, std::span<std::uint8_t> found);

/// An item is a stretch of one vector.
template <class T>
struct VectorSearch {
  static constexpr Index stretch = 256;

  Frames<const T> values;  ///< With strides in scalars.
  Index parts;
  Magnitudes wanted;
  Index skipped;  ///< The vectors of the first group that come before the view.
  Index group;
  std::uint8_t* found;

  FRAMEPIPE_HD Index stretches() const { return ceil_div(values.size.sample, stretch); }
  FRAMEPIPE_HD Index size() const { return values.size.frame * stretches() * values.size.vector; }

  FRAMEPIPE_HD void operator()(Index item) const {
    const Index vector = item % values.size.vector;
    const Index rest = item / values.size.vector;
#ifdef __CUDA_ARCH__
    volatile std::uint8_t& flag = found[(skipped + vector) / group];
#else
    const std::atomic_ref flag(found[(skipped + vector) / group]);
#endif
    if (flag != 0) return;
    const Index first = rest % stretches() * stretch;
    const Index end = first + stretch < values.size.sample ? first + stretch : values.size.sample;
    if (holds_wanted(rest / stretches(), vector, {first, end})) flag = 1;
  }

  FRAMEPIPE_HD bool holds_wanted(Index frame, Index vector, Range samples) const {
    const T* line = values.vector(frame, vector);
    for (Index sample = samples.begin; sample < samples.end; ++sample) {
      const T* value = line + sample * values.stride.sample;
      if (is_wanted(value[0]) || is_wanted(value[parts - 1])) return true;
    }
    return false;
  }

  FRAMEPIPE_HD bool is_wanted(double x) const { return std::abs(x) >= wanted.least && std::abs(x) <= wanted.most; }
};

template <class T>
VectorSearch<T> search_in(const View& view, Magnitudes wanted, Index group, std::uint8_t* found) {
  VectorSearch<T> search{
      frames_of<const T>(view), view.type.parts(), wanted, view.box.vector.begin % group, group, found};
  for (const Role role : all_roles) search.values.stride[role] *= search.parts;
  return search;
}

}  // namespace framepipe
