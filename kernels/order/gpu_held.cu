// Quantiles of sets that fit in a block's registers: one read and one write of memory.
#include <algorithm>
#include <cub/warp/warp_scan.cuh>

#include "kernels/order/selection.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::order {
namespace {

constexpr int warp_size = 32;
constexpr int sorting_threads = 128;
template <class T>
constexpr int longest_sorted = 256 / sizeof(T);

/// Batcher's odd-even merge sort. Every index is a constant, so the values stay in registers.
template <int size, int merged = 1, int gap = 1, class T>
__device__ __forceinline__ void sort_registers(T (&x)[size]) {
#pragma unroll
  for (int i = gap % merged; i + gap < size; ++i) {
    if ((i - gap % merged) / gap % 2 == 0 && (i ^ (i + gap)) < 2 * merged) {
      const T low = fmin(x[i], x[i + gap]);
      x[i + gap] = fmax(x[i], x[i + gap]);
      x[i] = low;
    }
  }
  if constexpr (gap > 1) {
    sort_registers<size, merged, gap / 2>(x);
  } else if constexpr (2 * merged < size) {
    sort_registers<size, 2 * merged, 2 * merged>(x);
  }
}

/// A thread sorts each line. The lines pass through shared memory, so that rows too are read and written coalesced.
template <class T, int size>
__global__ void __launch_bounds__(sorting_threads)
    subtract_sorted_median(Lines<const T> in, Lines<T> out, unsigned blocks_per_outer) {
  __shared__ T tile[sorting_threads][size + 1];
  const Index outer = blockIdx.x / blocks_per_outer;
  const Index first = Index{blockIdx.x % blocks_per_outer} * sorting_threads;
  const bool rows = in.rows();
  const int lines = static_cast<int>(min(Index{sorting_threads}, (rows ? in.inner : in.count()) - first));
  const int length = static_cast<int>(in.length);
  const int first_line = rows ? threadIdx.x / size : threadIdx.x;
  const int first_point = rows ? threadIdx.x % size : 0;
  const int line_step = rows ? sorting_threads / size : 0;
  const int point_step = rows ? 0 : 1;

  T x[size];
  const Index number = outer * in.inner + first + first_line;
  const T* from = in.line(number) + first_point * in.point_stride;
  const Index from_step = rows ? line_step * in.inner_stride : in.point_stride;
  const int turns = first_line >= lines || first_point >= length ? 0
                    : rows                                       ? (lines - first_line - 1) / line_step + 1
                                                                 : length;
#pragma unroll
  for (int k = 0; k < size; ++k) x[k] = k < turns ? from[k * from_step] : missing_value<T>();
  T* const staged = &tile[first_line][first_point];
  const int staged_step = line_step * (size + 1) + point_step;
#pragma unroll
  for (int k = 0; k < size; ++k) staged[k * staged_step] = x[k];
  __syncthreads();

  // Missing values become -inf and +inf in turn, which keeps the median in the middle.
  T* const own = tile[threadIdx.x];
  T padding = std::numeric_limits<T>::infinity();
#pragma unroll
  for (int k = 0; k < size; ++k) {
    const T value = own[k];
    x[k] = is_missing(value) ? padding : value;
    padding = is_missing(value) ? -padding : padding;
  }
  sort_registers<size>(x);
  const Level<T> level = level_between(x[size / 2 - 1], x[size / 2], padding > 0 ? T{0.5} : T{0});
#pragma unroll
  for (int k = 0; k < size; ++k) own[k] = level.subtracted_from(own[k]);
  __syncthreads();

  T* to = out.line(number) + first_point * out.point_stride;
  const Index to_step = rows ? line_step * out.inner_stride : out.point_stride;
#pragma unroll 4
  for (int k = 0; k < turns; ++k) to[k * to_step] = staged[k * staged_step];
}

template <class T, int size = 4>
void launch_sorting(GpuContext& gpu, const Lines<const T>& in, const Lines<T>& out) {
  if constexpr (size < longest_sorted<T>) {
    if (in.length > size) return launch_sorting<T, 2 * size>(gpu, in, out);
  }
  // A thread steps from row to row by one stride, so a block of rows stays within one outer index.
  const unsigned blocks = blocks_for(in.rows() ? in.inner : in.count(), sorting_threads);
  const auto outers = static_cast<unsigned>(in.rows() ? in.outer : 1);
  gpu.launch(subtract_sorted_median<T, size>, blocks * outers, sorting_threads, 0, in, out, blocks);
}

/// One set's search in shared memory. Its size is an odd multiple of 16 bytes, which spreads sets over the banks.
template <class T>
struct alignas(16) HeldSearch {
  unsigned counts[digits];
  KeyOf<T> prefix;
  KeyOf<T> split;  ///< Once `found`: the wanted value is the greatest up to this key, and the next the least above.
  KeyOf<T> low;
  KeyOf<T> high;
  T weight;
  int rank;
  int found;
  int padding[sizeof(T) == 4 ? 5 : 8];
};
static_assert(sizeof(HeldSearch<float>) % 32 == 16 && sizeof(HeldSearch<double>) % 32 == 16);

/// A warp ends one set's round, and clears its counts. Returns whether the search goes on.
template <class T>
__device__ bool narrow_held(HeldSearch<T>& search, Quantile quantile, int round) {
  constexpr int per_lane = digits / warp_size;
  using Scan = cub::WarpScan<int>;
  const int lane = threadIdx.x % warp_size;
  const bool found = search.found != 0;
  int rank = search.rank;
  __syncwarp();
  if (found) return false;

  int4* const mine = reinterpret_cast<int4*>(search.counts + lane * per_lane);
  const int counts[per_lane] = {mine[0].x, mine[0].y, mine[0].z, mine[0].w, mine[1].x, mine[1].y, mine[1].z, mine[1].w};
  mine[0] = mine[1] = int4{};
  int sum = 0;
  for (const int count : counts) sum += count;
  typename Scan::TempStorage by_shuffles;
  int before = 0;
  int values = 0;
  Scan(by_shuffles).ExclusiveSum(sum, before, values);
  if (round == 0) {
    const Rank wanted = rank_of(quantile, values);
    rank = static_cast<int>(wanted.index);
    if (lane == 0) search.weight = static_cast<T>(wanted.weight);
    if (lane == 0 && values == 0) search.found = 1;
  }
  rank -= before;
  if (rank < 0 || rank >= sum) return false;

  int digit = lane * per_lane;
  int count = counts[0];
#pragma unroll
  for (int k = 1; k < per_lane; ++k) {
    if (rank >= count) {
      rank -= count;
      count = counts[k];
      ++digit;
    }
  }
  const int shift = Bucket<T>(0, round).shift;
  const KeyOf<T> prefix = search.prefix + (static_cast<KeyOf<T>>(digit) << shift);
  search.prefix = prefix;
  search.rank = rank;
  if (rank == count - 1) {
    search.split = min(prefix + ((KeyOf<T>{1} << shift) - 1), missing_key<T> - 1);
  } else if (shift == 0) {
    search.split = search.high = prefix;
  } else {
    return true;
  }
  search.found = 1;
  return false;
}

/// How a block's threads share its sets.
struct Sharing {
  int sets;
  int threads_per_set;
  unsigned blocks_per_outer;
};

template <class T>
__device__ __forceinline__ Index offset_of(const Sets<T>& sets, unsigned point) {
  if (sets.folds == 1) return point * sets.lines.point_stride;
  const auto length = static_cast<unsigned>(sets.lines.length);
  return point / length * sets.fold_stride + point % length * sets.lines.point_stride;
}

/// A radix selection on keys in registers. It stops as soon as a digit's edge parts the two middle values.
template <class T, bool clips>
__global__ void __launch_bounds__(Selector<T, Backend::cuda>::most_threads)
    select_held(Sets<const T> in, Sets<T> out, double share, Sharing sharing) {
  using Key = KeyOf<T>;
  constexpr int held = Selector<T, Backend::cuda>::values_per_thread;
  const Quantile quantile{share, clips};
  extern __shared__ int4 shared[];
  auto* const searches = reinterpret_cast<HeldSearch<T>*>(shared);

  const int threads = sharing.threads_per_set;
  const int set = in.lines.rows() ? threadIdx.x / threads : threadIdx.x % sharing.sets;
  const int first = in.lines.rows() ? threadIdx.x % threads : threadIdx.x / sharing.sets;
  const Index outer = blockIdx.x / sharing.blocks_per_outer;
  const Index inner = Index{blockIdx.x % sharing.blocks_per_outer} * sharing.sets + set;
  const int turns = inner < in.lines.inner ? (static_cast<int>(in.size()) - first + threads - 1) / threads : 0;
  HeldSearch<T>& search = searches[set];

  const T* const from = in.lines.line(outer, inner);
  Key keys[held];
  {
    T x[held];
    const T* next = from + first * in.lines.point_stride;
#pragma unroll
    for (int k = 0; k < held; ++k, next += threads * in.lines.point_stride) {
      x[k] = k < turns ? *(clips ? from + offset_of(in, first + k * threads) : next) : missing_value<T>();
    }
    const int words = sharing.sets * static_cast<int>(sizeof(HeldSearch<T>) / sizeof(int4));
    for (int i = threadIdx.x; i < words; i += blockDim.x) shared[i] = int4{};
#pragma unroll
    for (int k = 0; k < held; ++k) keys[k] = key_of(quantile.ordered(x[k]));
  }
  __syncthreads();
  if (first == 0) search.high = missing_key<T>;

  bool searching = true;
  for (int round = 0; searching; ++round) {
    if (search.found == 0) {
      const Bucket<T> bucket(search.prefix, round);
#pragma unroll
      for (const Key key : keys) {
        if (bucket.holds(key)) atomicAdd(&search.counts[bucket.digit(key)], 1U);
      }
    }
    __syncthreads();
    searching = false;
    for (int i = threadIdx.x / warp_size; i < sharing.sets; i += blockDim.x / warp_size) {
      searching |= narrow_held(searches[i], quantile, round);
    }
    searching = __syncthreads_or(searching) != 0;
  }

  // In wrapping arithmetic from just above the split, the least key is the next value and the greatest the wanted one.
  const Key origin = search.split + 1;
  Key least = missing_key<T>;
  Key greatest = 0;
#pragma unroll
  for (const Key key : keys) {
    least = min(least, key - origin);
    greatest = max(greatest, key - origin);
  }
  if (greatest + origin < origin) atomicMax(&search.low, greatest + origin);
  if (least + origin >= origin) atomicMin(&search.high, least + origin);
  __syncthreads();

  const Level<T> level = level_between(value_of<T>(search.low), value_of<T>(search.high), search.weight);
  T* const to = out.lines.line(outer, inner);
  if constexpr (clips) {
#pragma unroll 4
    for (int k = 0; k < turns; ++k) {
      const unsigned point = first + k * threads;
      to[offset_of(out, point)] = quantile.applied(from[offset_of(in, point)], level);
    }
  } else {
    T* next = to + first * out.lines.point_stride;
#pragma unroll
    for (int k = 0; k < held; ++k, next += threads * out.lines.point_stride) {
      if (k < turns) *next = level.subtracted_from(value_of<T>(keys[k]));
    }
  }
}

template <class T>
Sharing share_sets(const Sets<const T>& in) {
  using Limits = Selector<T, Backend::cuda>;
  constexpr int sector = Limits::fewest_columns;
  const int needed = static_cast<int>(ceil_div(in.size(), Limits::values_per_thread));
  int sets = 0;
  int threads = 0;
  if (in.lines.rows()) {
    threads = static_cast<int>(needed > warp_size ? round_up(needed, warp_size) : round_up(needed, sector));
    sets = threads > warp_size ? std::max(1, 128 / threads) : threads == sector ? 128 / sector : 8;
  } else {
    sets = warp_size;
    while (sets > sector && (sets * needed > 512 || sets / 2 >= in.lines.inner)) sets /= 2;
    threads = static_cast<int>(round_up(needed, warp_size / sets));
  }
  return {sets, threads, blocks_for(in.lines.inner, sets)};
}

}  // namespace

template <class T>
void Selector<T, Backend::cuda>::run_held(Context& context, const Sets<const T>& in, const Sets<T>& out,
                                          Quantile quantile, bool /*missing*/) {
  GpuContext& gpu = gpu_of(context);
  if (!quantile.clips && in.size() <= longest_sorted<T>) return launch_sorting(gpu, in.lines, out.lines);
  const Sharing sharing = share_sets(in);
  gpu.launch(quantile.clips ? select_held<T, true> : select_held<T, false>,
             sharing.blocks_per_outer * static_cast<unsigned>(in.lines.outer), sharing.sets * sharing.threads_per_set,
             sharing.sets * Index{sizeof(HeldSearch<T>)}, in, out, quantile.share, sharing);
}

template void Selector<float, Backend::cuda>::run_held(Context&, const Sets<const float>&, const Sets<float>&, Quantile,
                                                       bool);
template void Selector<double, Backend::cuda>::run_held(Context&, const Sets<const double>&, const Sets<double>&,
                                                        Quantile, bool);

}  // namespace framepipe::order
