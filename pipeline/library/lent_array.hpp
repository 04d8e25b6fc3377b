// A caller's array, on the host or on a GPU, as the engine's source or sink.
#pragma once

#include <mutex>

#include "include/framepipe/framepipe.hpp"
#include "io/array/layout.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {

Type type_for(Dtype dtype);
Dtype dtype_of(Type type);

/// The array in its own dimensions. Both throw UsageError, which calls it `what`, if the description makes no sense.
Dims dims_of(const ArrayView& array, const char* what);
Slab slab_of(const ArrayView& array, const char* what);

/// Whether the bytes between the first and the last value of each overlap.
bool may_overlap(const ArrayView& a, const ArrayView& b);

/// Within the host or one GPU. Returns when the values are there.
void copy_array(const ArrayView& from, const ArrayView& to);

/// Cuts a dense view into runs of at most `bytes`.
Tiling pieces_within(const View& view, Index bytes);

/// All members may be called from several threads.
class LentArray {
 public:
  /// The array holds the `box` of a signal, with values of `type`.
  LentArray(const ArrayView& array, ArrayLayout layout, Type type, const Box& box);

  /// If the back end's kernels can take the memory as it lies.
  std::optional<View> view(Backend backend, int device) const;
  void* stream() const { return array_.stream; }

  /// Has all threads map the pages of a new host array, which a few lanes would do one by one as they write to it.
  void map_pages() const;

  // Between the array and a dense host view of a part of the box.
  void read(const View& into) { transfer(into, true); }
  void write(const View& from) { transfer(from, false); }

 private:
  void transfer(View host, bool reading);
  void transfer_on_gpu(const View& host, bool reading);

  ArrayView array_;
  Slab slab_;
  ArrayLayout layout_;
  Type type_;
  Box box_;
  std::mutex mutex_;
  std::unique_ptr<GpuQueue> gpu_;
};

}  // namespace framepipe
