// Quantiles of sets too large for a block: each round counts one digit of the keys in a pass over memory.
#include <algorithm>

#include "kernels/order/selection.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::order {
namespace {

constexpr int warp_size = 32;
constexpr int threads = 256;
constexpr int loads_in_flight = 8;

/// A block takes a patch of one row set, or of up to 32 neighbouring column sets.
struct Patches {
  int sets;      ///< Threads side by side on different sets.
  int width;     ///< Threads side by side on one fold; the others take further folds.
  Index points;  ///< Per patch, and likewise:
  Index folds;
  unsigned across;  ///< The number of patches across the sets, and likewise:
  unsigned along;
  unsigned down;

  unsigned blocks(Index outer) const { return across * along * down * static_cast<unsigned>(outer); }
};

template <class T>
Patches cut_patches(const Sets<const T>& in, Index values) {
  const Lines<const T>& lines = in.lines;
  Patches patches{1, 1};
  while (!lines.rows() && patches.sets < warp_size && patches.sets < lines.inner) patches.sets *= 2;
  // Each thread keeps enough points of a fold for several loads at once: a few until a warp shares it, then many.
  const auto is_long = [&] {
    return in.folds == 1 || (patches.width < warp_size ? 4 : 32) * patches.width <= lines.length;
  };
  while (patches.sets * patches.width < threads && is_long()) patches.width *= 2;
  patches.points = std::min(lines.length, values / patches.sets);
  patches.folds = round_up(values / patches.sets / patches.points, threads / patches.sets / patches.width);
  patches.across = blocks_for(lines.inner, patches.sets);
  patches.along = blocks_for(lines.length, patches.points);
  patches.down = blocks_for(in.folds, patches.folds);
  return patches;
}

/// One thread's share of its block's patch.
struct Share {
  Index outer;
  Index inner;
  Range points;
  Range folds;
  int point_step;
  int fold_step;

  template <class T>
  __device__ Share(const Sets<const T>& in, const Patches& patches)
      : point_step(patches.width), fold_step(threads / patches.sets / patches.width) {
    unsigned block = blockIdx.x;
    inner = Index{block % patches.across} * patches.sets + threadIdx.x % patches.sets;
    block /= patches.across;
    const Index point = block % patches.along * patches.points;
    block /= patches.along;
    const Index fold = block % patches.down * patches.folds;
    outer = block / patches.down;
    const int thread = threadIdx.x / patches.sets;
    points = {point + thread % patches.width, min(point + patches.points, in.lines.length)};
    folds = {fold + thread / patches.width, min(fold + patches.folds, in.folds)};
  }

  /// Calls `visit(value, fold, point)`.
  template <class T, class Visit>
  __device__ __forceinline__ void for_each(const Sets<const T>& in, Visit visit) const {
    const Index stride = point_step * in.lines.point_stride;
    for (Index fold = folds.begin; fold < folds.end; fold += fold_step) {
      const T* from = in.lines.line(outer, inner) + fold * in.fold_stride + points.begin * in.lines.point_stride;
      Index p = points.begin;
      for (; p + (loads_in_flight - 1) * point_step < points.end; p += loads_in_flight * point_step) {
        T x[loads_in_flight];
#pragma unroll
        for (int k = 0; k < loads_in_flight; ++k, from += stride) x[k] = *from;
#pragma unroll
        for (int k = 0; k < loads_in_flight; ++k) visit(x[k], fold, p + k * point_step);
      }
      const int left = static_cast<int>(points.end - p);
      T x[loads_in_flight - 1];
#pragma unroll
      for (int k = 0; k < loads_in_flight - 1; ++k, from += stride) x[k] = k * point_step < left ? *from : T{};
#pragma unroll
      for (int k = 0; k < loads_in_flight - 1; ++k) {
        if (k * point_step < left) visit(x[k], fold, p + k * point_step);
      }
    }
  }
};

template <class T>
__global__ void __launch_bounds__(threads)
    count_digits(Sets<const T> in, Patches patches, Search<T>* searches, Quantile quantile, int round) {
  // Each lane counts in its own bank, so the speed does not depend on the data.
  __shared__ unsigned counts[digits][warp_size];
  static_assert(threads == digits);
  const int lane = threadIdx.x % warp_size;
  for (int k = 0; k < warp_size; ++k) counts[threadIdx.x][(k + lane) % warp_size] = 0;
  __syncthreads();

  const Share share(in, patches);
  Search<T>* const search = searches + share.outer * in.lines.inner + share.inner;
  KeyOf<T> above = missing_key<T>;
  if (share.inner < in.lines.inner) {
    const Bucket<T> bucket(search->prefix, round);
    share.for_each(in, [&](T x, Index, Index) {
      const KeyOf<T> key = key_of(quantile.ordered(x));
      if (bucket.holds(key)) atomicAdd(&counts[bucket.digit(key)][lane], 1U);
      if (key > bucket.last()) above = min(above, key);
    });
  }
  if (round == radix_rounds<T> - 1) {
    for (int gap = patches.sets; gap < warp_size; gap *= 2) above = min(above, __shfl_xor_sync(~0U, above, gap));
    if (lane < patches.sets && above != missing_key<T>) atomicMax(&search->above_inverted, ~above);
  }
  __syncthreads();

  Search<T>* const first = search - threadIdx.x % patches.sets;
  for (int k = 0; k < patches.sets; ++k) {
    const int set = (k + lane) % patches.sets;
    unsigned sum = 0;
    for (int copy = 0; copy < warp_size; copy += patches.sets)
      sum += counts[threadIdx.x][(copy + k + lane) % warp_size];
    if (sum != 0) atomicAdd(&first[set].counts[threadIdx.x], static_cast<unsigned long long>(sum));
  }
}

template <class T>
__global__ void narrow_searches(Search<T>* searches, Quantile quantile, int round) {
  __shared__ unsigned long long counts[digits];
  Search<T>& search = searches[blockIdx.x];
  for (int digit = threadIdx.x; digit < digits; digit += warp_size) {
    counts[digit] = search.counts[digit];
    search.counts[digit] = 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) narrow(search, counts, quantile, round);
}

template <class T>
__global__ void __launch_bounds__(threads)
    apply_levels(Sets<const T> in, Sets<T> out, Patches patches, const Search<T>* searches, Quantile quantile) {
  const Share share(in, patches);
  if (share.inner >= in.lines.inner) return;
  const Level<T> level = searches[share.outer * in.lines.inner + share.inner].level;
  T* const to = out.lines.line(share.outer, share.inner);
  share.for_each(in, [&](T x, Index fold, Index point) {
    to[fold * out.fold_stride + point * out.lines.point_stride] = quantile.applied(x, level);
  });
}

}  // namespace

template <class T>
void Selector<T, Backend::cuda>::count(Context& context, const Sets<const T>& in, Search<T>* searches,
                                       Quantile quantile, int round) {
  GpuContext& gpu = gpu_of(context);
  // Large patches spread the cost of adding up their counts, as long as there are enough to fill the chip.
  const Index fair_share = in.size() * in.lines.count() / (Index{24} * gpu.properties().multiprocessors);
  const Patches patches = cut_patches(in, std::clamp<Index>(round_up(fair_share, 1 << 14), 1 << 14, 1 << 18));
  gpu.launch(count_digits<T>, patches.blocks(in.lines.outer), threads, 0, in, patches, searches, quantile, round);
}

template <class T>
void Selector<T, Backend::cuda>::end_round(Context& context, Search<T>* searches, Index sets, Quantile quantile,
                                           int round) {
  gpu_of(context).launch(narrow_searches<T>, static_cast<unsigned>(sets), warp_size, 0, searches, quantile, round);
}

template <class T>
void Selector<T, Backend::cuda>::apply(Context& context, const Sets<const T>& in, const Sets<T>& out,
                                       const Search<T>* searches, Quantile quantile) {
  const Patches patches = cut_patches(in, 1 << 13);
  gpu_of(context).launch(apply_levels<T>, patches.blocks(in.lines.outer), threads, 0, in, out, patches, searches,
                         quantile);
}

template struct Selector<float, Backend::cuda>;
template struct Selector<double, Backend::cuda>;

}  // namespace framepipe::order
