// Deals out a block to the GPU's threads, as runs of a few samples of one vector.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/runtime/lines.hpp"

namespace framepipe::vectors {

/// The orders that this folder's kernels take.
inline Order with_frames_slowest(const Order& order) {
  const bool time_major = std::ranges::find(order, Role::sample) < std::ranges::find(order, Role::vector);
  return time_major ? Order{Role::frame, Role::sample, Role::vector} : all_roles;
}

/// Neighbouring threads take neighbouring memory, and the vectors at one time come before later samples, so that what
/// a thread reads of other vectors is in cache.
struct Runs {
  static constexpr int length = 8;

  struct Run {
    Index frame;
    Index vector;
    Index first;
    int size;
  };

  Shape shape;
  Index step;  ///< Between the samples of a run. So many runs interleave.
  Index stretches;

  explicit Runs(const View& view) : shape(view.shape()) {
    const auto filled = std::bit_floor(static_cast<std::size_t>(ceil_div(shape.sample, length)));
    step = view.stride.sample == 1 ? std::min<Index>(static_cast<Index>(filled), 128) : 1;
    stretches = ceil_div(shape.sample, step * length);
  }

  FRAMEPIPE_HD Index size() const { return shape.frame * stretches * shape.vector * step; }
  FRAMEPIPE_HD Run operator[](Index item) const {
    const Index row = item / step;
    const Index stretch = row / shape.vector;
    const Index frame = stretch / stretches;
    const Index first = (stretch - frame * stretches) * step * length + item - row * step;
    const Index left = shape.sample - first;
    const Index size = left > (length - 1) * step ? length : (left + step - 1) / step;
    return {frame, row - stretch * shape.vector, first, static_cast<int>(size)};
  }

  template <class T>
  FRAMEPIPE_HD void load(const Frames<const T>& from, const Run& run, Index vector, T (&values)[length]) const {
    const T* first = &from(run.frame, vector, run.first);
    for (int j = 0; j < length; ++j) values[j] = j < run.size ? first[j * step * from.stride.sample] : T{};
  }
  template <class T>
  FRAMEPIPE_HD void store(const Frames<T>& to, const Run& run, const T (&values)[length]) const {
    T* first = &to(run.frame, run.vector, run.first);
    for (int j = 0; j < length; ++j) {
      if (j < run.size) first[j * step * to.stride.sample] = values[j];
    }
  }
};

}  // namespace framepipe::vectors
