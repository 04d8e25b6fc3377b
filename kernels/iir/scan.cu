#include <algorithm>

#include "kernels/iir/chunks.hpp"
#include "kernels/iir/scan.hpp"
#include "kernels/strands/gpu.cuh"

namespace framepipe {
namespace {

constexpr int scan_threads = 64;
/// Walking this many chunks in one go takes about as long as the three launches that groups would need.
constexpr Index longest_walk = 6 * scan_group;

struct Groups {
  Index count;
  Index chunks;    ///< In each.
  double* states;  ///< [group][line]
  bool summarise;  ///< Write each group's summary to `states`, rather than start from there and finish the records.
  double* anchors = nullptr;  ///< Null, or each group's first anchor, to which its number in `states` is relative.
};

/// One row of a matrix times a vector that is spread over a team of threads.
template <int size, class V>
__device__ __forceinline__ V row_times(const V (&row)[size], V own) {
  V sums[2] = {};
#pragma unroll
  for (int j = 0; j < size; ++j) sums[j % 2] += row[j] * __shfl_sync(all_lanes, own, j, size);
  return sums[0] + sums[1];
}

/// A sum that keeps what rounding drops, since a slow filter's state changes by little more than that per chunk.
template <class S>
struct Compensated {
  S high;
  S low;

  __device__ explicit Compensated(double value) : high(static_cast<S>(value)), low(static_cast<S>(value - high)) {}
  __device__ double value() const { return double{high} + low; }
  __device__ S relative_to(S anchor) const { return (high - anchor) + low; }
  __device__ void add(S increment) {
    const S before = high;
    low += increment;
    high += low;
    low -= high - before;
  }
};

/// A team of `size` threads walks one group of chunks, each thread with one number of the state.
template <int size, class S>
__global__ void __launch_bounds__(scan_threads) walk_chunks(const ChunkScan<S> scan, const Groups groups) {
  constexpr int batch = size <= 8 ? 64 / sizeof(S) : 4;
  const Index team = (Index{blockIdx.x} * scan_threads + threadIdx.x) / size;
  const int own = static_cast<int>(threadIdx.x) % size;
  const Index group = team / scan.lines;
  const Index line = team - group * scan.lines;
  const bool active = group < groups.count;
  const int chunks = active ? static_cast<int>(std::min(groups.chunks, scan.chunks - group * groups.chunks)) : 0;
  const Index first = scan.first + line * scan.line_step + group * groups.chunks * scan.chunk_step;
  const bool coupled = scan.forward != nullptr;

  S change[size];
  S coupling[size];
#pragma unroll
  for (int j = 0; j < size; ++j) {
    change[j] = static_cast<S>(scan.change[j * size + own]);
    coupling[j] = coupled ? static_cast<S>(scan.coupling[j * size + own]) : 0;
  }

  // Beside its summary, a step needs the chunk's forward state or its anchor, never both.
  S* record = scan.records + first * size + own;
  const Index step = scan.chunk_step * size;
  const bool has_extra = coupled || (scan.anchors != nullptr && own == 0);
  const S* next_extra = coupled ? scan.forward + first * size + own : scan.anchors + first;
  const Index extra_step = coupled ? step : scan.chunk_step;
  const S* next_summary = record;
  struct Batch {
    S summaries[batch];
    S extras[batch];
  };
  const auto load = [&](int begin) {
    Batch loaded;
#pragma unroll
    for (int i = 0; i < batch; ++i, next_summary += step, next_extra += extra_step) {
      loaded.summaries[i] = begin + i < chunks ? *next_summary : 0;
      loaded.extras[i] = begin + i < chunks && has_extra ? *next_extra : 0;
    }
    return loaded;
  };

  const bool rebased = active && own == 0 && groups.anchors != nullptr;
  const double base = rebased ? scan.anchors[first] : 0;
  if (rebased && groups.summarise) groups.anchors[team] = base;
  Compensated<S> state(base + (active && !groups.summarise ? groups.states[team * size + own] : 0));
  Batch next = load(0);
  for (int begin = 0; begin < groups.chunks; begin += batch) {
    Batch now = next;
    next = load(begin + batch);
    if (coupled) {
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        now.summaries[i] += row_times(coupling, now.extras[i]);
        now.extras[i] = 0;
      }
    }
#pragma unroll
    for (int i = 0; i < batch; ++i, record += step) {
      const S relative = state.relative_to(now.extras[i]);
      const S increment = row_times(change, relative) + now.summaries[i];
      if (begin + i < chunks && !groups.summarise) *record = relative;
      state.add(begin + i < chunks ? increment : 0);
    }
  }
  if (active && groups.summarise) groups.states[team * size + own] = state.value() - base;
  if (group == groups.count - 1 && !groups.summarise) scan.ends[line * size + own] = state.value();
}

template <class S>
void walk(GpuContext& gpu, const ChunkScan<S>& scan, const Groups& groups) {
  const auto kernel = scan.size == 4    ? walk_chunks<4, S>
                      : scan.size == 8  ? walk_chunks<8, S>
                      : scan.size == 16 ? walk_chunks<16, S>
                                        : walk_chunks<32, S>;
  gpu.launch(kernel, blocks_for(scan.lines * groups.count * scan.size, scan_threads), scan_threads, 0, scan, groups);
}

}  // namespace

template <class S>
void scan_chunks(Context& context, const ChunkScan<S>& scan) {
  GpuContext& gpu = gpu_of(context);
  const bool fills_chip = scan.lines * scan.size >= Index{96} * gpu.properties().multiprocessors;
  if (fills_chip || scan.chunks <= longest_walk) return walk(gpu, scan, {1, scan.chunks, scan.ends, false});

  // A short last group is taken for a full one above. That spoils only `ends`, which the last walk writes again.
  const ScratchScope scope(context);
  const Index count = ceil_div(scan.chunks, scan_group);
  double* states = gpu.scratch<double>(count * scan.lines * scan.size);
  double* anchors = scan.anchors == nullptr ? nullptr : gpu.scratch<double>(count * scan.lines);
  walk(gpu, scan, {count, scan_group, states, true, anchors});
  scan_chunks<double>(context, {scan.lines, count, 0, 1, scan.lines, scan.size, states,
                                scan.change + scan.size * scan.size, scan.ends, anchors});
  walk(gpu, scan, {count, scan_group, states, false, anchors});
}

template void scan_chunks(Context&, const ChunkScan<float>&);
template void scan_chunks(Context&, const ChunkScan<double>&);

}  // namespace framepipe
