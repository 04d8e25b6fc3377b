// A line is cut into whole chunks and a tail. One read summarises the chunks, a scan finds the state that enters each
// from either side, and a second read filters them all at once. The line's ends, with their padding, are run apart.
#include "kernels/iir/filter_chunk.cuh"
#include "kernels/iir/scan.hpp"

namespace framepipe {
namespace {

template <class T, class C>
__global__ void __launch_bounds__(128)
    filter_chunks(const __grid_constant__ IirJob<T, C> job, const ChunkRecords<C> records, const ChunkRange wanted) {
  const ChunkRange::Place place = wanted.place(warp_number() * warp_lanes + threadIdx.x);
  const StrandTile<C, most_chunk_points> tile{warp_shared<C>(chunk_tile_values), chunk_pitch};
  filter_chunk(job, records, tile, place);
  tile.store(strand_of(job.out.line(place.line), job.out.point_stride, place.chunk * job.chunk_points - job.skipped,
                       place.exists ? job.chunk_points : 0, {0, job.out.length}));
}

/// Writes the outputs that lie in whole chunks.
template <class T, class C>
void launch_chunks(GpuContext& gpu, const IirJob<T, C>& job, const ChunkRecords<C>& records) {
  if (job.out.length == 0) return;
  ChunkRange wanted = records.all;
  wanted.chunks = intersect(wanted.chunks,
                            {job.skipped / job.chunk_points, ceil_div(job.skipped + job.out.length, job.chunk_points)});
  launch_warps(gpu, filter_chunks<T, C>, ceil_div(wanted.count(), warp_lanes), 1, Index{sizeof(C)} * chunk_tile_values,
               job, records, wanted);
}

/// Some points at an end of each line, with their padding.
struct End {
  Index origin;
  int points;
  int pad_before;
  int pad_after;
  bool pad_only;  ///< Stop after the padding in front, and write no output.
  IirStart start;
  double* states;  ///< Null, or per line: where a carried start comes from, and the last run's state goes.
  int lines_per_warp = warp_lanes;

  constexpr int span() const { return pad_before + points + pad_after; }
  constexpr int pitch() const { return span() | 1; }
};

/// One run of the whole cascade over an end.
template <int step, class T, class C>
__device__ __forceinline__ void run_end(const IirJob<T, C>& job, IirStart start, SectionState<double>* exact, C* at,
                                        int points) {
  // Passed from section to section here, since a run of no points leaves nothing in `at` for the next sweep.
  C steady = *at;
  for (int first = 0; first < job.section_count; first += sweep_sections) {
    const int left = job.section_count - first;
    const bool anchored = step > 0 && first == 0 && job.anchored;
    SweepStates<C> states{};
    C anchor = 0;
    if (start == IirStart::carried) {
      if (anchored) anchor = static_cast<C>(exact[0].level);
      for_sweep_sections(left, [&](int j) {
        states[j] = {static_cast<C>(exact[first + j].level - (j == 0 ? anchor : 0)),
                     static_cast<C>(exact[first + j].slope)};
      });
    } else if (start == IirStart::steady) {
      if (anchored) anchor = steady;
      steady -= anchor;
      for_sweep_sections(left, [&](int j) {
        states[j].level = steady;
        steady *= job.sections[first + j].low;
      });
    }
    sweep<step, 4>(job.sections + first, left, states, anchor, at, points);
    if (exact != nullptr) {
      for_sweep_sections(left, [&](int j) {
        exact[first + j] = {double{states[j].level} + (j == 0 ? anchor : 0), states[j].slope};
      });
    }
  }
}

/// A thread filters an end of one line.
template <class T, class C>
__global__ void __launch_bounds__(128) filter_ends(const IirJob<T, C> job, const End end) {
  const Index line = warp_number() * end.lines_per_warp + threadIdx.x;
  const bool active = static_cast<int>(threadIdx.x) < end.lines_per_warp && line < job.in.count();
  const int points = active ? end.points : 0;
  const StrandTile<C, most_chunk_points> tile{warp_shared<C>(end.lines_per_warp * end.pitch()) + end.pad_before,
                                              end.pitch()};
  load_points(job, tile, line, end.origin, points);

  if (active) {
    C* first = tile.own();
    C* last = first + points - 1;
    for (int p = 1; p <= end.pad_before; ++p) first[-p] = 2 * first[0] - first[p];
    for (int p = 1; p <= end.pad_after; ++p) last[p] = 2 * last[0] - last[-p];
    auto* exact = end.states == nullptr
                      ? nullptr
                      : reinterpret_cast<SectionState<double>*>(end.states + line * state_size(job.section_count));
    run_end<1>(job, end.start, exact, first - end.pad_before, end.pad_only ? end.pad_before : end.span());
    // The state never recovers from a value that is not finite, so the last point tells of all.
    if (job.non_finite != nullptr && !end.pad_only && !isfinite(*last)) *job.non_finite = 1;
    if (job.zero_phase && !end.pad_only) {
      run_end<-1>(job, IirStart::steady, exact, last + end.pad_after, points + end.pad_after);
    }
  }
  if (end.pad_only) return;
  tile.store(
      strand_of(job.out.line(line), job.out.point_stride, end.origin - job.skipped, points, {0, job.out.length}));
}

template <class T, class C>
void launch_ends(GpuContext& gpu, const IirJob<T, C>& job, End end) {
  const Index line_bytes = Index{sizeof(C)} * end.pitch();
  if (warp_lanes * line_bytes > gpu.properties().shared_bytes_per_block) end.lines_per_warp /= 2;
  launch_warps(gpu, filter_ends<T, C>, ceil_div(job.in.count(), end.lines_per_warp), 1, end.lines_per_warp * line_bytes,
               job, end);
}

/// Finds the states that enter each whole chunk, and on the way writes the outputs that lie in the tail.
template <class T, class C>
ChunkRecords<C> find_states(GpuContext& gpu, const IirJob<T, C>& job, int readouts) {
  const Index lines = job.in.count();
  const Index chunks = job.chunks_per_line();
  const int size = state_size(job.section_count);
  const ChunkRange all{lines, {0, chunks}, std::abs(job.in.point_stride) == 1};
  ChunkRecords<C> records{.all = all, .size = size, .readout_count = readouts};
  records.forward = gpu.scratch<C>(all.count() * size);
  if (job.zero_phase) records.backward = gpu.scratch<C>(all.count() * size);
  if (job.anchored) records.anchors = gpu.scratch<C>(all.count());
  if (readouts > 0) records.readouts = gpu.scratch<C>(readouts * records.readout_pitch());
  summarise_chunks(gpu, job, records);

  double* ends = job.state != nullptr ? job.state : gpu.scratch<double>(lines * size);
  if (job.start != IirStart::carried) gpu.fill_bytes(ends, 0, lines * size * Index{sizeof(double)});
  if (job.start == IirStart::steady) {
    launch_ends(gpu, job, {0, job.pad_before + 1, job.pad_before, 0, true, job.start, ends});
  }
  const double* change = job.matrices + size * size;
  scan_chunks<C>(
      gpu, {lines, chunks, 0, all.line_step(), all.chunk_step(), size, records.forward, change, ends, records.anchors});
  const Index tail = chunks * job.chunk_points;
  launch_ends(gpu, job,
              {tail, static_cast<int>(job.in.length - tail), 0, job.pad_after, false, IirStart::carried, ends});
  if (job.zero_phase) {
    scan_chunks<C>(gpu, {lines, chunks, all.number(0, chunks - 1), all.line_step(), -all.chunk_step(), size,
                         records.backward, change, ends, nullptr, records.forward, job.matrices});
  }
  return records;
}

}  // namespace

template <class T, class C>
void iir_gpu(Context& context, const IirJob<T, C>& job) {
  GpuContext& gpu = gpu_of(context);
  if (job.chunks_per_line() > 0) return launch_chunks(gpu, job, find_states(gpu, job, 0));
  launch_ends(gpu, job,
              {0, static_cast<int>(job.in.length), job.pad_before, job.pad_after, false, job.start, job.state});
}

ChunkRecords<float> states_and_ends(GpuContext& gpu, const TappedJob& job, int readouts) {
  const ChunkRecords<float> records = find_states(gpu, job.filter, readouts);
  launch_chunks(gpu, job.filter, records);
  IirJob<float, float> head = job.filter;
  head.out = job.head;
  head.skipped = job.head.first - head.in.first;
  launch_chunks(gpu, head, records);
  return records;
}

template void iir_gpu(Context&, const IirJob<float, float>&);
template void iir_gpu(Context&, const IirJob<float, double>&);
template void iir_gpu(Context&, const IirJob<double, double>&);

}  // namespace framepipe
