// Moving medians of long windows on the GPU. A block finds all the medians of a piece of a line together, one bit of
// the keys at a time.
#include <cub/block/block_scan.cuh>

#include "kernels/moving/median.hpp"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe::moving {
namespace {

constexpr int warp_size = 32;

/// A search for the key of some order among keys[begin ... end - 1].
template <class Position>
struct alignas(4 * sizeof(Position)) Query {
  Position begin;
  Position end;
  Position order;
};

/// One bit of each of 32 keys, and how many earlier keys have it set.
struct alignas(8) BitWord {
  unsigned bits;
  int before;
};

/// How lines are cut into pieces, and where the arrays of one piece lie in a block's workspace.
struct Pieces {
  Index outputs;
  Index inputs;
  Index queries_offset;
  Index words_offset;
  Index bytes;

  Pieces(Index window, Index length, Index value_bytes, Index query_bytes, Index most_inputs)
      : outputs(length <= most_inputs ? length : most_inputs - window + 1),
        inputs(std::min(length, most_inputs)),
        queries_offset(round_up(2 * inputs * value_bytes, 16)),
        words_offset(queries_offset + 2 * outputs * query_bytes),
        bytes(round_up(words_offset + (inputs / warp_size + 1) * Index{sizeof(BitWord)}, 16)) {}
};

/// Fills `words` with `test(i)` for each i below `size`.
template <int threads, class Test>
__device__ __forceinline__ void index_bits(BitWord* words, int size, Test test) {
  using Scan = cub::BlockScan<int, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  const int count = size / warp_size + 1;
#pragma unroll 4
  for (int i = threadIdx.x; i < count * warp_size; i += threads) {
    const unsigned bits = __ballot_sync(~0U, i < size && test(i));
    if (threadIdx.x % warp_size == 0) words[static_cast<unsigned>(i) / warp_size].bits = bits;
  }
  __syncthreads();
  int earlier = 0;
  for (int first = 0; first < count; first += threads) {
    const int word = first + threadIdx.x;
    int before = 0;
    int total = 0;
    Scan(storage).ExclusiveSum(word < count ? __popc(words[word].bits) : 0, before, total);
    if (word < count) words[word].before = earlier + before;
    earlier += total;
    __syncthreads();
  }
}

__device__ __forceinline__ int set_before(const BitWord* words, unsigned i) {
  const BitWord word = words[i / warp_size];
  return word.before + __popc(word.bits & ((1U << i % warp_size) - 1));
}

/// The bits in which the keys differ. Quantised data has few.
template <int threads, class Key>
__device__ Key varying_bits(const Key* keys, int size) {
  __shared__ Key found;
  if (threadIdx.x == 0) found = 0;
  __syncthreads();
  Key varying = 0;
  for (int i = threadIdx.x; i < size; i += threads) varying |= keys[i] ^ keys[0];
  for (int gap = 1; gap < warp_size; gap *= 2) varying |= __shfl_xor_sync(~0U, varying, gap);
  if (threadIdx.x % warp_size == 0) atomicOr(&found, varying);
  __syncthreads();
  return found;
}

/// Queries in a wavelet matrix, answered while it is built. From the top bit down, the keys are stably partitioned by
/// that bit, and each query follows the part of its range that holds its order. It ends on a range of equal keys.
template <int threads, class T, class Position>
__device__ __forceinline__ void select_in_piece(const Medians<T>& medians, const Pieces& pieces, Index line,
                                                Index start, std::byte* workspace) {
  using Key = KeyOf<T>;
  Key* keys = reinterpret_cast<Key*>(workspace);
  Key* parted = keys + pieces.inputs;
  auto* const queries = reinterpret_cast<Query<Position>*>(workspace + pieces.queries_offset);
  auto* const words = reinterpret_cast<BitWord*>(workspace + pieces.words_offset);
  const auto query = [](int begin, int end, int order) {
    return Query<Position>{static_cast<Position>(begin), static_cast<Position>(end), static_cast<Position>(order)};
  };

  const LineSpan<const T> in = span_of(medians.in, line);
  const auto outputs = static_cast<int>(min(pieces.outputs, medians.outputs() - start));
  const Index centre = medians.offset() + start;
  const Range inputs = intersect(medians.window.around({centre, centre + outputs}), {0, in.length});
  const auto size = static_cast<int>(inputs.size());
  for (int i = threadIdx.x; i < size; i += threads) keys[i] = key_of(in[inputs.begin + i]);
  const Key varying = varying_bits<threads>(keys, size);

  index_bits<threads>(words, size, [&](int i) { return keys[i] != missing_key<T>; });
  bool even = false;
  for (int i = threadIdx.x; i < outputs; i += threads) {
    const Range range = intersect(medians.window.around({centre + i, centre + i + 1}), inputs);
    const auto begin = static_cast<int>(range.begin - inputs.begin);
    const auto end = static_cast<int>(range.end - inputs.begin);
    const int present = max(set_before(words, end) - set_before(words, begin), 1);
    queries[i] = query(begin, end, (present - 1) / 2);
    queries[outputs + i] = query(begin, end, present / 2);
    even |= present % 2 == 0;
  }
  const int upper = __syncthreads_or(even) != 0 ? outputs : 0;

  for (Key bit = Key{1} << (key_bits<T> - 1); bit != 0; bit >>= 1) {
    if ((varying & bit) == 0) continue;
    index_bits<threads>(words, size, [&](int i) { return (keys[i] & bit) == 0; });
    const int zeros = set_before(words, size);
#pragma unroll 4
    for (int i = threadIdx.x; i < size; i += threads) {
      const Key key = keys[i];
      const int before = set_before(words, i);
      parted[(key & bit) == 0 ? before : zeros + i - before] = key;
    }
#pragma unroll 4
    for (int i = threadIdx.x; i < outputs + upper; i += threads) {
      const Query<Position> old = queries[i];
      const int begin = set_before(words, old.begin);
      const int end = set_before(words, old.end);
      queries[i] = old.order < end - begin
                       ? query(begin, end, old.order)
                       : query(zeros + old.begin - begin, zeros + old.end - end, old.order - (end - begin));
    }
    Key* const spare = keys;
    keys = parted;
    parted = spare;
    __syncthreads();
  }

  const LineSpan<T> median = span_of(medians.median, line);
  const LineSpan<T> residual = span_of(medians.residual, line);
  for (int i = threadIdx.x; i < outputs; i += threads) {
    const T x = in[centre + i];
    const Level<T> level =
        level_between(value_of<T>(keys[queries[i].begin]), value_of<T>(keys[queries[upper + i].begin]), T{0.5});
    if (medians.median.data != nullptr) median[start + i] = medians.median_at(x, level);
    if (medians.residual.data != nullptr) residual[start + i] = medians.residual_at(x, level);
  }
}

constexpr int shared_threads = 256;
constexpr int spilled_threads = 1024;

template <class T>
__global__ void __launch_bounds__(shared_threads) select_in_shared(Medians<T> medians, Pieces pieces) {
  extern __shared__ int4 shared[];
  const Index lines = medians.in.count();
  select_in_piece<shared_threads, T, std::uint16_t>(
      medians, pieces, blockIdx.x % lines, blockIdx.x / lines * pieces.outputs, reinterpret_cast<std::byte*>(shared));
}

template <class T>
__global__ void __launch_bounds__(spilled_threads)
    select_spilled(Medians<T> medians, Pieces pieces, Index total, std::byte* workspaces) {
  const Index lines = medians.in.count();
  for (Index piece = blockIdx.x; piece < total; piece += gridDim.x) {
    select_in_piece<spilled_threads, T, int>(medians, pieces, piece % lines, piece / lines * pieces.outputs,
                                             workspaces + blockIdx.x * pieces.bytes);
    __syncthreads();
  }
}

/// Windows up to this size fit the shared memory of every GPU.
constexpr Index longest_always_shared = 512;

Pieces spilled_pieces(Index window, Index length, Index value_bytes) {
  return {window, length, value_bytes, sizeof(Query<int>), 2 * window};
}

/// As many workspaces as take twice the input's memory.
Index spilled_blocks(const Pieces& pieces, Index input_bytes) {
  return std::clamp<Index>(2 * input_bytes / pieces.bytes, 1, 256);
}

template <class T>
void launch_selection(GpuContext& gpu, const Medians<T>& medians) {
  const Index window = medians.window.size();
  const Index length = medians.in.length;
  const auto total = [&](const Pieces& pieces) {
    return medians.in.count() * ceil_div(medians.outputs(), pieces.outputs);
  };
  const Index room = gpu.properties().shared_bytes_per_block - 1024;
  for (const Index wanted : {std::max<Index>(2048, 3 * window), 2 * window}) {
    // One short of a multiple of the block's size, since the bit words run one past the keys.
    const Pieces pieces(window, length, sizeof(T), sizeof(Query<std::uint16_t>), round_up(wanted, shared_threads) - 1);
    if (pieces.bytes > room) continue;
    return gpu.launch(select_in_shared<T>, static_cast<unsigned>(total(pieces)), shared_threads, pieces.bytes, medians,
                      pieces);
  }
  const Pieces pieces = spilled_pieces(window, length, sizeof(T));
  const Index blocks = std::min(total(pieces), spilled_blocks(pieces, medians.in.count() * length * Index{sizeof(T)}));
  gpu.launch(select_spilled<T>, static_cast<unsigned>(blocks), spilled_threads, 0, medians, pieces, total(pieces),
             gpu.scratch<std::byte>(blocks * pieces.bytes));
}

template <class T>
__global__ void __launch_bounds__(RunGrid::threads) replace_spikes(Spikes<T> spikes, RunGrid grid) {
  constexpr int size = 4;
  const auto [line, run] = grid.own_place();
  if (line >= grid.lines) return;
  const LineSpan<T> out = span_of(spikes.spread, line);
  T x[size];
  T middle[size];
  T away[size];
  T y[size];
  load_run(span_of(spikes.in, line), run * size, T{0}, x);
  load_run(span_of(spikes.median, line), run * size, T{0}, middle);
  load_run(span_of(spikes.distance, line), run * size, T{0}, away);
  load_run(LineSpan<const T>{out.data, out.stride, out.length}, run * size, T{0}, y);
#pragma unroll
  for (int j = 0; j < size; ++j) y[j] = spikes.result(x[j], middle[j], away[j], y[j]);
  store_run(out, run * size, y);
}

}  // namespace

Index median_scratch_on_gpu(Index window, Index length, Index lines, Index value_bytes) {
  if (window <= longest_always_shared) return 0;
  // A shorter line that just fits in one piece has more queries than a piece of a longer one.
  const Index largest = spilled_pieces(window, std::min(length, 2 * window), value_bytes).bytes;
  return std::max(largest, std::min(2 * lines * length * value_bytes, 256 * largest));
}

template <class T>
void medians_on_gpu(Context& context, const Medians<T>& medians) {
  launch_selection(gpu_of(context), medians);
}

template <class T>
void replace_spikes_on_gpu(Context& context, const Spikes<T>& spikes) {
  const RunGrid grid(spikes.spread, ceil_div(spikes.spread.length, 4));
  gpu_of(context).launch(replace_spikes<T>, grid.blocks(), RunGrid::threads, 0, spikes, grid);
}

template void medians_on_gpu(Context&, const Medians<float>&);
template void medians_on_gpu(Context&, const Medians<double>&);
template void replace_spikes_on_gpu(Context&, const Spikes<float>&);
template void replace_spikes_on_gpu(Context&, const Spikes<double>&);

}  // namespace framepipe::moving
