#include "pipeline/library/lent_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/run.hpp"
#include "kernels/arrays/arrays.hpp"
#include "kernels/copy/copy.hpp"

namespace framepipe {
namespace {

/// Small enough that all threads share in a piece on its way to or from a GPU.
constexpr Index host_piece_bytes = Index{512} << 10;
constexpr Index gpu_piece_bytes = Index{8} << 20;
constexpr Index most_values = Index{1} << 48;

Range bytes_spanned(const Slab& slab) {
  const auto first = reinterpret_cast<Index>(slab.data);
  Range bytes{first, first + slab.item_bytes};
  for (std::size_t d = 0; d < slab.rank; ++d) {
    (slab[d].stride < 0 ? bytes.begin : bytes.end) += (slab[d].range.size() - 1) * slab[d].stride;
  }
  return bytes;
}

StridedCopy copy_between(const Slab& from, const Slab& to) {
  static_assert(max_rank <= StridedCopy::most_dimensions);
  StridedCopy copy{from.data, to.data, to.item_bytes, static_cast<int>(to.rank)};
  for (std::size_t d = 0; d < to.rank; ++d) copy.extents.at(d) = {to[d].range.size(), from[d].stride, to[d].stride};
  return copy;
}

[[noreturn]] void refuse_array(const char* what, const Dims& shape, const char* problem) {
  throw UsageError(fmt::format("{} ({}) {}", what, to_string(shape), problem));
}

std::optional<View> block_on_gpu(const ArrayView& block) {
  const ArrayLayout layout(default_axes(block.shape.size()), block.shape);
  return LentArray(block, layout, type_for(block.dtype), whole(layout.shape())).view(Backend::cuda, *block.gpu);
}

}  // namespace

Tiling pieces_within(const View& view, Index bytes) {
  return {view.box, run_shape(view.shape(), view.order, bytes / view.type.bytes()), view.order};
}

Type type_for(Dtype dtype) {
  if (dtype < Dtype::complex64) return {static_cast<Scalar>(dtype)};
  return {dtype == Dtype::complex64 ? Scalar::f32 : Scalar::f64, true};
}

Dtype dtype_of(Type type) {
  static_assert(static_cast<int>(Dtype::float64) == static_cast<int>(Scalar::f64));
  if (!type.complex) return static_cast<Dtype>(type.scalar);
  return type.scalar == Scalar::f32 ? Dtype::complex64 : Dtype::complex128;
}

Dims dims_of(const ArrayView& array, const char* what) {
  Dims shape = array.shape.empty() ? Dims{1} : array.shape;
  const auto refuse = [&](const char* problem) { refuse_array(what, shape, problem); };
  if (shape.size() > max_rank) refuse("has too many dimensions; merge those of its frames");
  Index values = 1;
  for (const Index size : shape) {
    if (size < 1) refuse("is empty; give one with values");
    if (size > most_values / values) refuse("is too large to be in memory; check its shape");
    values *= size;
  }
  return shape;
}

Slab slab_of(const ArrayView& array, const char* what) {
  const Dims shape = dims_of(array, what);
  const auto refuse = [&](const char* problem) { refuse_array(what, shape, problem); };
  if (array.data == nullptr) refuse("has no data; give the address of its first value");
  if (!array.strides.empty() && array.strides.size() != shape.size()) refuse("needs one stride per dimension, or none");
  if (array.gpu.value_or(0) < 0) refuse("is on no GPU; they count from 0");
  Slab slab = dense_slab(static_cast<std::byte*>(array.data), type_for(array.dtype).bytes(), shape);
  for (std::size_t d = 0; d < array.strides.size(); ++d) slab[d].stride = array.strides[d] * slab.item_bytes;
  return slab;
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  return !intersect(bytes_spanned(slab_of(a, "an array")), bytes_spanned(slab_of(b, "an array"))).empty();
}

void copy_array(const ArrayView& from, const ArrayView& to) {
  const Slab source = slab_of(from, "the array");
  const Slab target = slab_of(to, "its copy");
  if (source.dims() != target.dims() || from.dtype != to.dtype || from.gpu != to.gpu) {
    throw UsageError("an array's copy must have its shape, type and device");
  }
  if (!to.gpu) return copy_overlap(source, target);
  const CurrentGpuGuard callers_gpu;
  const std::unique_ptr<GpuQueue> gpu = open_gpu(*to.gpu, to.stream);
  gpu->bind_thread();
  if (from.stream != to.stream) gpu->wait_for_stream(from.stream);
  if (const auto in = block_on_gpu(from), out = block_on_gpu(to); in && out) {
    copy_view(gpu->context(), *in, *out);
  } else {
    copy_strided(gpu->context(), copy_between(source, target));
  }
  gpu->context().synchronize();
}

LentArray::LentArray(const ArrayView& array, ArrayLayout layout, Type type, const Box& box)
    : array_(array), slab_(slab_of(array, "the array")), layout_(std::move(layout)), type_(type), box_(box) {}

std::optional<View> LentArray::view(Backend backend, int device) const {
  if (array_.gpu != (backend == Backend::cuda ? std::optional(device) : std::nullopt)) return std::nullopt;
  View view{slab_.data, type_, box_, {}};
  for (std::size_t d = 0; d < slab_.rank; ++d) view.data += layout_.used[d].begin * slab_[d].stride;
  if (reinterpret_cast<Index>(view.data) % type_.bytes() != 0) return std::nullopt;
  for (const std::size_t d : layout_.dimensions_of(StoredRole::complex)) {
    if (slab_[d].stride != slab_.item_bytes) return std::nullopt;
  }
  for (const Role role : all_roles) {
    // The dimensions of one role must continue each other.
    Index stride = 0;
    for (const std::size_t d : layout_.dimensions_of(stored_role(role))) {
      const Index size = layout_.used[d].size();
      if (size == 1) continue;
      if (slab_[d].stride <= 0 || slab_[d].stride % type_.bytes() != 0) return std::nullopt;
      if (stride != 0 && stride != size * slab_[d].stride) return std::nullopt;
      stride = slab_[d].stride;
    }
    view.stride[role] = stride / type_.bytes();
  }
  std::ranges::stable_sort(view.order, std::greater{},
                           [&](Role role) { return view.size(role) == 1 ? INT64_MAX : view.stride[role]; });
  // Kernels take rows that do not overlap, as those of a sliding window do.
  Index spanned = 1;
  for (auto role = view.order.rbegin(); role != view.order.rend(); ++role) {
    if (view.size(*role) == 1) view.stride[*role] = spanned;
    if (view.stride[*role] < spanned) return std::nullopt;
    spanned += (view.size(*role) - 1) * view.stride[*role];
  }
  return view;
}

void LentArray::map_pages() const {
  constexpr Index page_bytes = 4096;
  constexpr Index task_bytes = Index{16} << 20;
  const Range spanned = bytes_spanned(slab_);
  // A part of a larger array is left alone, and so is a mapped file that would not stay in memory.
  if (array_.gpu || spanned.size() < 4 * task_bytes || spanned.size() != count(box_) * type_.bytes()) return;
  if (spanned.size() > Run::current().free_memory() / 2) return;
  auto* first = reinterpret_cast<unsigned char*>(slab_.data + (spanned.begin - reinterpret_cast<Index>(slab_.data)));
  parallel_ranges(spanned.size(), task_bytes, [&](Range part) {
    check_interrupt();
    for (Index at = part.begin; at < part.end; at += page_bytes)
      std::atomic_ref(first[at]).fetch_or(0, std::memory_order_relaxed);
  });
}

void LentArray::transfer(View host, bool reading) {
  for (const Role role : all_roles) {
    host.box[role] = {host.box[role].begin - box_[role].begin, host.box[role].end - box_[role].begin};
  }
  if (count(host.box) == 0) return;
  if (array_.gpu) return transfer_on_gpu(host, reading);
  const Tiling pieces = pieces_within(host, host_piece_bytes);
  parallel_for(pieces.size(), [&](Index i) {
    for (const Slab& slab : layout_.slabs(host.slice(pieces[i]))) {
      copy_overlap(reading ? slab_ : slab, reading ? slab : slab_);
    }
  });
}

void LentArray::transfer_on_gpu(const View& host, bool reading) {
  const std::scoped_lock lock(mutex_);
  const CurrentGpuGuard lanes_gpu;
  if (!gpu_) gpu_ = open_gpu(*array_.gpu, array_.stream);
  gpu_->bind_thread();
  Context& context = gpu_->context();
  const Tiling pieces = pieces_within(host, gpu_piece_bytes);
  for (Index i = 0; i < pieces.size(); ++i) {
    const ScratchScope scope(context);
    const View piece = host.slice(pieces[i]);
    const Index bytes = count(piece.box) * type_.bytes();
    const View packed = dense_view(context.scratch<std::byte>(bytes), type_, piece.box, piece.order);
    if (!reading) context.upload(packed.data, piece.data, bytes);
    for (const Slab& slab : layout_.slabs(packed)) {
      const Slab lent = slab_.within(slab);
      copy_strided(context, reading ? copy_between(lent, slab) : copy_between(slab, lent));
    }
    if (reading) context.download(piece.data, packed.data, bytes);
  }
  context.synchronize();
}

}  // namespace framepipe
