// Tells which vectors of a small view hold a value of some magnitude, without draining a GPU's queue.
#pragma once

#include <vector>

#include "kernels/summary/search.hpp"

namespace framepipe {

/// A context has one glance under way at a time.
class Glance {
 public:
  static constexpr Index most_vectors = 1 << 14;

  /// The view has one frame.
  Glance(Context& context, const View& view, Magnitudes wanted);
  /// One flag per vector. Waits for the glance alone, and not for work that was queued after it.
  std::vector<std::uint8_t> found() &&;

 private:
  Context& context_;
  std::vector<std::uint8_t> found_;
};

/// An item is a vector.
template <class T>
struct VectorGlance {
  VectorSearch<T> search;

  FRAMEPIPE_HD Index size() const { return search.values.size.vector; }
  FRAMEPIPE_HD void operator()(Index vector) const {
    search.found[vector] = search.holds_wanted(0, vector, {0, search.values.size.sample}) ? 1 : 0;
  }
};

/// Pinned memory of the context for `most_vectors` flags, which kernels write to directly.
std::uint8_t* glance_flags_gpu(Context& context);
void mark_glance_gpu(Context& context);
void collect_glance_gpu(Context& context, std::span<std::uint8_t> found);

}  // namespace framepipe
