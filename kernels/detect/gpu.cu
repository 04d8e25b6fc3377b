// One pass flags the pieces that have a value above the threshold, CUB lists them, and only those are downloaded.
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>
#include <vector>

#include "kernels/detect/hits.hpp"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe {
namespace {

/// Some pieces of some lines, numbered line by line.
struct Region {
  Range lines;
  Range pieces;

  FRAMEPIPE_HD Index size() const { return lines.size() * pieces.size(); }
};

template <class T>
__global__ void __launch_bounds__(RunGrid::threads)
    flag_pieces(Lines<const T> in, Region region, RunGrid grid, Levels<T> levels, bool* flags, bool* any) {
  const auto [line, piece] = grid.own_place();
  if (line >= grid.lines) return;
  T x[Hit<T>::size];
  const LineSpan<const T> span = span_of(in, region.lines.begin + line);
  const Index start = (region.pieces.begin + piece) * Hit<T>::size;
  load_run(span, start, levels.threshold, x);
  bool found = start == 0 && x[0] > levels.off;
  if (levels.differ() && start + Hit<T>::size >= in.length) found |= span[in.length - 1] > levels.off;
#pragma unroll
  for (const T value : x) found |= value > levels.threshold;
  if (found) flags[line * grid.runs + piece] = *any = true;
}

template <class T>
__global__ void __launch_bounds__(RunGrid::threads)
    fetch_hits(Lines<const T> in, Region region, const int* numbers, int size, Hit<T>* hits) {
  const int i = blockIdx.x * RunGrid::threads + threadIdx.x;
  if (i >= size) return;
  Hit<T> hit{};
  hit.line = region.lines.begin + numbers[i] / region.pieces.size();
  hit.start = (region.pieces.begin + numbers[i] % region.pieces.size()) * Hit<T>::size;
  load_run(span_of(in, hit.line), hit.start, missing_value<T>(), hit.values);
  hits[i] = hit;
}

constexpr int warp_lanes = 32;

/// How many values in a row lie between the levels, from point `from` on in a direction. A whole warp calls it.
template <class T>
__device__ Index count_between(LineSpan<const T> line, Index from, int direction, Levels<T> levels) {
  constexpr int at_once = 8 * warp_lanes;
  for (Index counted = 0;; counted += at_once) {
    int first_other = at_once;
#pragma unroll
    for (int k = 0; k < at_once; k += warp_lanes) {
      const int own = k + static_cast<int>(threadIdx.x % warp_lanes);
      const Index point = from + direction * (counted + own);
      if (!line.holds(point, 1) || !levels.between(line[point])) first_other = min(first_other, own);
    }
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
      first_other = min(first_other, __shfl_xor_sync(~0U, first_other, distance));
    }
    if (first_other < at_once) return counted + first_other;
  }
}

/// One warp for each hit.
template <class T>
__global__ void __launch_bounds__(RunGrid::threads)
    follow_hits(Lines<const T> in, Levels<T> levels, int size, Hit<T>* hits) {
  const int i = (blockIdx.x * RunGrid::threads + threadIdx.x) / warp_lanes;
  if (i >= size) return;
  Hit<T>& hit = hits[i];
  const LineSpan<const T> line = span_of(in, hit.line);
  const Index before = hit.looks_back(levels, in.length) ? count_between(line, hit.start - 1, -1, levels) : 0;
  const Index after = hit.looks_on(levels) ? count_between(line, hit.start + Hit<T>::size, 1, levels) : 0;
  if (threadIdx.x % warp_lanes != 0) return;
  hit.between_before = before;
  hit.between_after = after;
}

/// Puts the numbers of the set flags in `numbers`, and waits for their count.
int list_flagged(GpuContext& gpu, const bool* flags, int size, int* numbers) {
  int* const count_on_gpu = gpu.scratch<int>(1);
  std::size_t bytes = 0;
  const auto select = [&](void* workspace) {
    check_cuda(cub::DeviceSelect::Flagged(workspace, bytes, thrust::counting_iterator<int>(0), flags, numbers,
                                          count_on_gpu, size, gpu.stream()),
               "listing detections");
  };
  select(nullptr);
  select(gpu.scratch<std::byte>(static_cast<Index>(bytes)));
  int count = 0;
  gpu.download(&count, count_on_gpu, sizeof count);
  return count;
}

template <class T>
void search_region(GpuContext& gpu, const Lines<const T>& in, const Region& region, Levels<T> levels, HitSink<T> sink) {
  const ScratchScope scope(gpu);
  // Flags are few, and those of neighbouring columns lie far apart, so only the set ones are written.
  bool* const flags = gpu.scratch<bool>(region.size() + 1);
  bool* const any_on_gpu = flags + region.size();
  gpu.fill_bytes(flags, 0, region.size() + 1);
  RunGrid grid(in, region.pieces.size());
  grid.lines = region.lines.size();
  gpu.launch(flag_pieces<T>, grid.blocks(), RunGrid::threads, 0, in, region, grid, levels, flags, any_on_gpu);
  bool any = false;
  gpu.download(&any, any_on_gpu, sizeof any);
  if (!any) return;
  int* const numbers = gpu.scratch<int>(region.size());
  const int count = list_flagged(gpu, flags, static_cast<int>(region.size()), numbers);

  const Index batch = std::min<Index>(count, hits_per_download);
  Hit<T>* const on_gpu = gpu.scratch<Hit<T>>(batch);
  std::vector<Hit<T>> hits;
  for (Index first = 0; first < count; first += batch) {
    const Index size = std::min(batch, count - first);
    gpu.launch(fetch_hits<T>, blocks_for(size, RunGrid::threads), RunGrid::threads, 0, in, region, numbers + first,
               static_cast<int>(size), on_gpu);
    if (levels.differ()) {
      gpu.launch(follow_hits<T>, blocks_for(size * warp_lanes, RunGrid::threads), RunGrid::threads, 0, in, levels,
                 static_cast<int>(size), on_gpu);
    }
    hits.resize(static_cast<std::size_t>(size));
    gpu.download(hits.data(), on_gpu, size * Index{sizeof(Hit<T>)});
    for (const Hit<T>& hit : hits) sink(hit);
  }
}

}  // namespace

template <class T>
void find_hits_on_gpu(Context& context, const Lines<const T>& in, Levels<T> levels, HitSink<T> sink) {
  const Index all_pieces = ceil_div(in.length, Hit<T>::size);
  const Index lines = std::min(in.count(), pieces_per_search);
  const Index pieces = pieces_per_search / lines;
  for (Index line = 0; line < in.count(); line += lines) {
    for (Index piece = 0; piece < all_pieces; piece += pieces) {
      const Region region{{line, std::min(line + lines, in.count())}, {piece, std::min(piece + pieces, all_pieces)}};
      search_region(gpu_of(context), in, region, levels, sink);
    }
  }
}

template void find_hits_on_gpu(Context&, const Lines<const float>&, Levels<float>, HitSink<float>);
template void find_hits_on_gpu(Context&, const Lines<const double>&, Levels<double>, HitSink<double>);

}  // namespace framepipe
