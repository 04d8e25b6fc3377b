// Quantiles of sets that fit in a block's registers and shared memory: one read and one write of memory.
#include <algorithm>
#include <optional>

#include "kernels/order/networks.cuh"
#include "kernels/order/selection.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::order {
namespace {

constexpr int warp_size = 32;
constexpr int sorting_threads = 128;
template <class T>
constexpr int longest_sorted = 256 / sizeof(T);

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

  T* const own = tile[threadIdx.x];
  Padding<T> padding;
#pragma unroll
  for (int k = 0; k < size; ++k) x[k] = padding.applied(own[k]);
  sort_registers<size>(x);
  const Level<T> level = padding.median(x[size / 2 - 1], x[size / 2]);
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

/// The threads that end one set's round together.
constexpr int team = 8;

/// The sum of `x` over this thread and the earlier ones of its team.
__device__ __forceinline__ int running_sum(int x) {
#pragma unroll
  for (int gap = 1; gap < team; gap *= 2) {
    const int earlier = __shfl_up_sync(~0U, x, gap, team);
    if (threadIdx.x % team >= gap) x += earlier;
  }
  return x;
}

/// Each `active` team of a warp ends its set's round, and clears the counts. It finds the eighth of the digits that
/// holds the rank, and then the digit. Returns whether the search goes on.
template <class T>
__device__ bool narrow_held(HeldSearch<T>& search, bool active, Quantile quantile, int round) {
  constexpr int per_lane = 4;
  static_assert(digits == team * team * per_lane);
  if (!__any_sync(~0U, active)) return false;
  const int lane = threadIdx.x % team;
  int rank = search.rank;
  int4* const fours = reinterpret_cast<int4*>(search.counts);
  const auto sum_of = [](int4 four) { return four.x + four.y + four.z + four.w; };
  int sum = 0;
  // Each lane starts elsewhere in its eighth, and so in other banks.
#pragma unroll 2
  for (int k = 0; k < team; ++k) sum += sum_of(fours[lane * team + (k ^ lane)]);
  const int through = running_sum(sum);
  const int values = __shfl_sync(~0U, through, team - 1, team);
  Rank wanted{};
  if (round == 0) {
    wanted = rank_of(quantile, values);
    rank = static_cast<int>(wanted.index);
  }
  const unsigned passed = __ballot_sync(~0U, through <= rank) >> (threadIdx.x % warp_size - lane);
  const int eighth = __popc(passed & ((1U << (team - 1)) - 1));
  const int4 four = fours[eighth * team + lane];
  rank -= __shfl_sync(~0U, through - sum, eighth, team);
  sum = sum_of(four);
  rank -= running_sum(sum) - sum;
  __syncwarp();
  if (!active) return false;
  if (round == 0 && lane == 0) {
    search.weight = static_cast<T>(wanted.weight);
    if (values == 0) search.found = 1;
  }
#pragma unroll
  for (int k = 0; k < team; ++k) fours[k * team + lane] = int4{};
  if (rank < 0 || rank >= sum) return false;

  const int counts[per_lane] = {four.x, four.y, four.z, four.w};
  int digit = (eighth * team + lane) * per_lane;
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
  int shared_bytes;
  unsigned blocks_per_outer;
  bool stashes;  ///< Whether a thread has more keys than its registers take. The rest go to shared memory.
};

template <class T>
__device__ __forceinline__ Index offset_of(const Sets<T>& sets, unsigned point) {
  if (sets.folds == 1) return point * sets.lines.point_stride;
  const auto length = static_cast<unsigned>(sets.lines.length);
  return point / length * sets.fold_stride + point % length * sets.lines.point_stride;
}

/// A radix selection on keys that stay on the chip. It stops as soon as a digit's edge parts the two middle values.
template <class T, bool magnitudes, bool stashes>
__global__ void __launch_bounds__(Selector<T, Backend::cuda>::most_threads)
    select_held(Sets<const T> in, Sets<T> out, Quantile given, Sharing sharing) {
  using Key = KeyOf<T>;
  constexpr int held = Selector<T, Backend::cuda>::values_per_thread;
  const Quantile quantile{given.share, !magnitudes ? Use::subtract : given.use == Use::clip ? Use::clip : Use::divide};
  __shared__ unsigned others[warp_size];
  extern __shared__ int4 shared[];
  auto* const searches = reinterpret_cast<HeldSearch<T>*>(shared);

  const int threads = sharing.threads_per_set;
  const int set = in.lines.rows() ? threadIdx.x / threads : threadIdx.x % sharing.sets;
  const int first = in.lines.rows() ? threadIdx.x % threads : threadIdx.x / sharing.sets;
  const Index outer = blockIdx.x / sharing.blocks_per_outer;
  const Index inner = Index{blockIdx.x % sharing.blocks_per_outer} * sharing.sets + set;
  const int turns = inner < in.lines.inner ? (static_cast<int>(in.size()) - first + threads - 1) / threads : 0;
  HeldSearch<T>& search = searches[set];

  const int stashed = stashes ? turns - held : 0;
  Key* const stash = reinterpret_cast<Key*>(searches + sharing.sets) + threadIdx.x;

  const T* const from = in.lines.line(outer, inner);
  T* const to = out.lines.line(outer, inner) + (magnitudes ? 0 : first * out.lines.point_stride);
  const int words = sharing.sets * static_cast<int>(sizeof(HeldSearch<T>) / sizeof(int4));
  for (int i = threadIdx.x; i < words; i += blockDim.x) shared[i] = int4{};
  const auto load = [&](const T* next, int turn) {
    return *(magnitudes ? from + offset_of(in, first + turn * threads) : next);
  };
  Key keys[held];
  {
    const T* next = from + (first + held * threads) * in.lines.point_stride;
#pragma unroll 16
    for (int k = 0; k < stashed; ++k, next += threads * in.lines.point_stride) {
      stash[k * blockDim.x] = key_of(quantile.ordered(load(next, held + k)));
    }
    next = from + first * in.lines.point_stride;
    T x[held];
#pragma unroll
    for (int k = 0; k < held; ++k, next += threads * in.lines.point_stride) {
      x[k] = k < turns ? load(next, k) : missing_value<T>();
    }
#pragma unroll
    for (int k = 0; k < held; ++k) keys[k] = key_of(quantile.ordered(x[k]));
  }
  const auto for_each_key = [&](auto visit) {
#pragma unroll
    for (const Key key : keys) visit(key);
#pragma unroll 4
    for (int k = 0; k < stashed; ++k) visit(stash[k * blockDim.x]);
  };
  __syncthreads();
  if (first == 0) search.high = missing_key<T>;

  bool searching = true;
  for (int round = 0; searching; ++round) {
    if (search.found == 0) {
      const Bucket<T> bucket(search.prefix, round);
      // Counting the other keys too is quicker than a branch around each.
      for_each_key([&](Key key) {
        atomicAdd(bucket.holds(key) ? &search.counts[bucket.digit(key)] : &others[threadIdx.x % warp_size], 1U);
      });
    }
    __syncthreads();
    searching = false;
    // Whole warps go round this loop.
    for (int i = threadIdx.x / team; (i & -(warp_size / team)) < sharing.sets; i += blockDim.x / team) {
      HeldSearch<T>& other = searches[min(i, sharing.sets - 1)];
      searching |= narrow_held(other, i < sharing.sets && other.found == 0, quantile, round);
    }
    searching = __syncthreads_or(searching) != 0;
  }

  // In wrapping arithmetic from just above the split, the least key is the next value and the greatest the wanted one.
  const Key origin = search.split + 1;
  Key least = missing_key<T>;
  Key greatest = 0;
  for_each_key([&](Key key) {
    least = min(least, key - origin);
    greatest = max(greatest, key - origin);
  });
  if (greatest + origin < origin) atomicMax(&search.low, greatest + origin);
  if (least + origin >= origin) atomicMin(&search.high, least + origin);
  __syncthreads();

  const Level<T> level = level_between(value_of<T>(search.low), value_of<T>(search.high), search.weight);
  if constexpr (magnitudes) {
#pragma unroll 4
    for (int k = 0; k < turns; ++k) {
      const unsigned point = first + k * threads;
      to[offset_of(out, point)] = quantile.applied(from[offset_of(in, point)], level);
    }
  } else {
    T* next = to;
    const Index step = threads * out.lines.point_stride;
#pragma unroll
    for (int k = 0; k < held; ++k, next += step) {
      if (k < turns) *next = level.subtracted_from(value_of<T>(keys[k]));
    }
#pragma unroll 4
    for (int k = 0; k < stashed; ++k, next += step) *next = level.subtracted_from(value_of<T>(stash[k * blockDim.x]));
  }
}

/// Nothing if the GPU's shared memory is too small.
template <class T>
std::optional<Sharing> share_sets(const GpuContext& gpu, const Sets<const T>& in) {
  using Limits = Selector<T, Backend::cuda>;
  constexpr int sector = Limits::fewest_columns;
  const Index needed = ceil_div(in.size(), Limits::values_per_thread);
  const auto among = [&](int blocks, int sets, Index wanted_threads) -> std::optional<Sharing> {
    const Index threads = std::min<Index>(wanted_threads, Limits::most_threads / blocks / sets);
    const Index stashed = std::max<Index>(ceil_div(in.size(), threads) - Limits::values_per_thread, 0);
    const Index bytes = sets * (Index{sizeof(HeldSearch<T>)} + threads * stashed * Index{sizeof(T)});
    if (blocks * (bytes + 1024) > gpu.properties().shared_bytes_per_block) return std::nullopt;
    return Sharing{sets, static_cast<int>(threads), static_cast<int>(bytes), blocks_for(in.lines.inner, sets),
                   stashed > 0};
  };
  // Two blocks to a multiprocessor are better than one, since one moves its values while the other counts.
  std::optional<Sharing> found;
  if (in.lines.rows()) {
    const Index threads = round_up(needed, needed > warp_size ? warp_size : sector);
    const auto sets = static_cast<int>(threads > warp_size ? std::max<Index>(1, 128 / threads)
                                       : threads == sector ? 128 / sector
                                                           : 8);
    found = among(2, sets, threads);
    return found ? found : among(1, sets, threads);
  }
  const auto in_strips = [&](int blocks, int sets) { return among(blocks, sets, round_up(needed, warp_size / sets)); };
  // Narrow strips use the memory less well, but wide ones make large blocks.
  int sets = warp_size;
  while (sets > sector && (sets / 2 >= in.lines.inner || (sets > 2 * sector && sets * needed > 256))) sets /= 2;
  for (; sets >= sector && !found; sets /= 2) found = in_strips(2, sets);
  return found ? found : in_strips(1, sector);
}

}  // namespace

template <class T>
bool Selector<T, Backend::cuda>::holds(Context& context, const Sets<const T>& in) {
  return share_sets(gpu_of(context), in).has_value();
}

template <class T>
void Selector<T, Backend::cuda>::run_held(Context& context, const Sets<const T>& in, const Sets<T>& out,
                                          Quantile quantile, bool /*missing*/) {
  GpuContext& gpu = gpu_of(context);
  if (!quantile.of_magnitudes() && in.size() <= longest_sorted<T>) return launch_sorting(gpu, in.lines, out.lines);
  const Sharing sharing = share_sets(gpu, in).value();
  const auto kernel = quantile.of_magnitudes() ? select_held<T, true, true>
                      : sharing.stashes        ? select_held<T, false, true>
                                               : select_held<T, false, false>;
  gpu.launch(kernel, sharing.blocks_per_outer * static_cast<unsigned>(in.lines.outer),
             sharing.sets * sharing.threads_per_set, sharing.shared_bytes, in, out, quantile, sharing);
}

template bool Selector<float, Backend::cuda>::holds(Context&, const Sets<const float>&);
template bool Selector<double, Backend::cuda>::holds(Context&, const Sets<const double>&);
template void Selector<float, Backend::cuda>::run_held(Context&, const Sets<const float>&, const Sets<float>&, Quantile,
                                                       bool);
template void Selector<double, Backend::cuda>::run_held(Context&, const Sets<const double>&, const Sets<double>&,
                                                        Quantile, bool);

}  // namespace framepipe::order
