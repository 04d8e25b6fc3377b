// CFAR on the GPU, in one pass. A block takes a strip one run high. Its threads first sum down the columns into a
// workspace, and then along the rows of that.
#include "kernels/cfar/ring.hpp"
#include "kernels/moving/run_sums.cuh"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe::ring {
namespace {

constexpr int warp_size = 32;
constexpr int most_threads = 256;
constexpr int longest_run = run_length<float>;
/// Workspaces of up to this many columns fit the shared memory of every GPU.
constexpr Index always_shared_columns = 256;

struct Strips {
  int columns;  ///< Of outputs per strip.
  int summed;   ///< Columns with the margins.
  int pitch;    ///< One more than a multiple of the banks, with a run's room at each end.
  unsigned across;

  explicit Strips(const Direction& x) {
    const Index margins = 2 * x.reach();
    const Index widest = (round_up(2 * margins + 1, most_threads) - margins) / longest_run * longest_run;
    across = blocks_for(x.outputs, widest);
    columns = static_cast<int>(round_up(ceil_div(x.outputs, across), longest_run));
    summed = columns + static_cast<int>(margins);
    pitch = static_cast<int>(round_up(summed + 2 * longest_run, warp_size)) + 1;
  }

  FRAMEPIPE_HD Index workspace(int run) const { return Index{2} * run * pitch; }
  /// Where shared memory is too small: as many workspaces as take the input's memory.
  Index spilled_blocks(Index inputs) const { return std::clamp<Index>(inputs / workspace(longest_run), 1, 1024); }
};

/// The cells of one column from row `start` on, wrapped or else zero outside the frame.
template <int size, class T>
__device__ __forceinline__ void load_column(const T* column, const Direction& y, Index start, T (&cells)[size]) {
  if (start >= 0 && start + size <= y.inputs) {
    const T* from = column + start * y.in_stride;
#pragma unroll
    for (int j = 0; j < size; ++j, from += y.in_stride) cells[j] = *from;
    return;
  }
  // `restart` has a bit for each cell that comes after the frame's last row.
  const Index row = y.source(start);
  const unsigned inside = y.wraps ? ~0U : RunBounds<size>(start, y.inputs).mask();
  unsigned restart = 0;
  for (Index j = y.inputs - row; y.wraps && j < size; j += y.inputs) restart |= 1U << j;
  const T* from = column + row * y.in_stride;
#pragma unroll
  for (int j = 0; j < size; ++j, from += y.in_stride) {
    if ((restart >> j & 1) != 0) from = column;
    cells[j] = (inside >> j & 1) != 0 ? *from : 0;
  }
}

/// Adds box 0 or 1, the training cells on either side, or box 2, the guarded ones between.
template <int size, class T, class Load>
__device__ __forceinline__ void add_box(Load load, const Direction& direction, int box, T (&sums)[size]) {
  const auto guard = static_cast<int>(direction.guard);
  const auto train = static_cast<int>(direction.train);
  const int last = box == 0 ? -guard - 1 : box == 1 ? guard + train : guard;
  if (box == 2 || train > 0) moving::add_run_sums(load, last, box < 2 ? train : 2 * guard + 1, 0, sums);
}

/// Writes the results of one run from the sums of its training cells.
template <int size, class T>
__device__ __forceinline__ void finish_run(const Job<T>& job, Index frame, Index row, Index column, T (&sums)[size]) {
  const Direction& x = job.x;
  const Direction& y = job.y;
  T values[size];
  const LineSpan<const T> in{job.in + frame * job.in_frame_stride + (y.offset + row) * y.in_stride, 1, x.inputs};
  load_run(in, x.offset + column, T{0}, values);
  if (x.wraps || in.holds(x.offset + column - x.reach(), size + 2 * x.reach())) {
    const bool full = y.cells(row, y.reach()) == 2 * y.reach() + 1;
    const T factor = full ? job.full_factor : job.factor(job.training_cells(row, column));
#pragma unroll
    for (T& sum : sums) sum *= factor;
  } else {
#pragma unroll 1
    for (int edge = 0; edge < size; ++edge) {
      const T factor = job.factor(job.training_cells(row, column + edge));
#pragma unroll
      for (int j = 0; j < size; ++j) sums[j] *= j == edge ? factor : 1;
    }
  }
#pragma unroll
  for (int j = 0; j < size; ++j) values[j] = moving::quotient(values[j], sums[j]);
  store_run(LineSpan<T>{job.out + frame * job.out_frame_stride + row * y.out_stride, 1, x.outputs}, column, values);
}

template <class T>
__device__ __forceinline__ void run_strip(const Job<T>& job, const Strips& strips, unsigned number, T* workspace) {
  constexpr int size = run_length<T>;
  const Direction& x = job.x;
  const Direction& y = job.y;
  const auto down = static_cast<unsigned>(ceil_div(y.outputs, size));
  const Index first_row = Index{number % down} * size;
  const Index first_column = Index{number / down % strips.across} * strips.columns;
  const Index frame = number / down / strips.across;
  T* const bands = workspace + longest_run;      // Per column: the training rows above and below.
  T* const whole = bands + size * strips.pitch;  // Per column: all rows of the box.

  for (int c = threadIdx.x; c < strips.summed; c += blockDim.x) {
    const Index source = x.source(x.offset + first_column - x.reach() + c);
    const auto load = [&](int offset, T(&cells)[size]) {
      load_column(job.in + frame * job.in_frame_stride + source, y, y.offset + first_row + offset, cells);
    };
    T sums[size] = {};
#pragma unroll 1
    for (int box = 0; box < 3; ++box) {
      if (source >= 0 && source < x.inputs) add_box(load, y, box, sums);
      if (box == 0) continue;
      T* const to = (box == 1 ? bands : whole) + c;
#pragma unroll
      for (int j = 0; j < size; ++j) to[j * strips.pitch] = sums[j];
    }
  }
  __syncthreads();

  for (unsigned task = threadIdx.x; task < strips.columns; task += blockDim.x) {
    const int r = task % size;
    const int c = task - r;
    if (first_row + r >= y.outputs || first_column + c >= x.outputs) continue;
    T sums[size] = {};
#pragma unroll 1
    for (int box = 0; box < 3; ++box) {
      const T* const centre = (box < 2 ? whole : bands) + r * strips.pitch + c + static_cast<int>(x.reach());
      const auto load = [centre](int offset, T(&terms)[size]) {
#pragma unroll
        for (int j = 0; j < size; ++j) terms[j] = centre[offset + j];
      };
      add_box(load, x, box, sums);
    }
    finish_run(job, frame, first_row + r, first_column + c, sums);
  }
}

/// Where the box is one row high, and the rows may be few.
template <class T>
__global__ void __launch_bounds__(RunGrid::threads) run_along_rows(Job<T> job, Lines<const T> in, RunGrid grid) {
  constexpr int size = run_length<T>;
  const auto [line, run] = grid.own_place();
  if (line >= grid.lines) return;
  const Index centre = job.x.offset + run * size;
  const LineSpan<const T> cells = span_of(in, line);
  const auto load = [&](int offset, T(&terms)[size]) { load_run(cells, centre + offset, T{0}, terms); };
  T sums[size] = {};
#pragma unroll 1
  for (int box = 0; box < 2; ++box) add_box(load, job.x, box, sums);
  finish_run(job, line / in.inner, line % in.inner, run * size, sums);
}

/// A warp's piece of a long row. Runs of odd length spread the threads over the banks of shared memory.
template <class T>
struct RowPiece {
  static constexpr int run = run_length<T> - 1;
  static constexpr int outputs = warp_size * run;
  static constexpr int longest_reach = outputs / 2;
  /// Loads may run on beyond a box, at either end, into cells that do not count.
  static constexpr int lead = warp_size;
  static constexpr int cells = lead + outputs + 2 * longest_reach + warp_size;
};

/// The same for long rows and a short reach. Each cell is loaded once, and not by each run that needs it.
template <class T>
__global__ void __launch_bounds__(RunGrid::threads) run_along_staged_rows(Job<T> job, unsigned pieces, unsigned total) {
  using Piece = RowPiece<T>;
  constexpr int warps = RunGrid::threads / warp_size;
  __shared__ T all_cells[warps][Piece::cells];
  __shared__ T all_sums[warps][Piece::outputs];
  const Direction& x = job.x;
  const int lane = threadIdx.x % warp_size;
  const unsigned number = blockIdx.x * warps + threadIdx.x / warp_size;
  if (number >= total) return;
  const auto rows = static_cast<unsigned>(job.y.outputs);
  const Index frame = number / pieces / rows;
  const Index row = number / pieces % rows;
  const Index first = Index{number % pieces} * Piece::outputs;
  const auto reach = static_cast<int>(x.reach());
  T* const cells = all_cells[threadIdx.x / warp_size] + Piece::lead + lane;
  T* const staged_sums = all_sums[threadIdx.x / warp_size];

  const Index start = x.offset + first - reach;
  const T* const from = job.in + frame * job.in_frame_stride + row * job.y.in_stride + start + lane;
  const int begin = static_cast<int>(max(-start, Index{0})) - lane;
  const int end = static_cast<int>(min(x.inputs - start, Index{Piece::outputs + 2 * reach})) - lane;
  const auto cell = [&](int i) { return i >= begin && i < end ? from[i] : T{0}; };
  T values[Piece::run + 2];
#pragma unroll
  for (int k = 0; k < Piece::run + 2; ++k) values[k] = cell(k * warp_size);
#pragma unroll 2
  for (int i = Piece::outputs + 2 * warp_size; i < Piece::outputs + 2 * reach; i += warp_size) cells[i] = cell(i);
#pragma unroll
  for (int k = 0; k < Piece::run + 2; ++k) cells[k * warp_size] = values[k];
  __syncwarp();

  const T* const centre = cells + reach + lane * (Piece::run - 1);
  const auto load = [centre](int offset, T(&terms)[Piece::run]) {
#pragma unroll
    for (int j = 0; j < Piece::run; ++j) terms[j] = centre[offset + j];
  };
  T sums[Piece::run] = {};
#pragma unroll 1
  for (int box = 0; box < 2; ++box) add_box(load, x, box, sums);
#pragma unroll
  for (int j = 0; j < Piece::run; ++j) staged_sums[lane * Piece::run + j] = sums[j];
  __syncwarp();

  T* const to = job.out + frame * job.out_frame_stride + row * job.y.out_stride + first + lane;
  const auto finish = [&](int i, T factor) {
    to[i] = moving::quotient(cells[reach + i], staged_sums[lane + i] * factor);
  };
  if (start >= 0 && start + Piece::outputs + 2 * reach <= x.inputs && first + Piece::outputs <= x.outputs) {
#pragma unroll
    for (int i = 0; i < Piece::outputs; i += warp_size) finish(i, job.full_factor);
  } else {
#pragma unroll 1
    for (int i = 0; i < Piece::outputs && first + lane + i < x.outputs; i += warp_size) {
      const Index training = job.training_cells(row, first + lane + i);
      finish(i, training == 2 * x.train ? job.full_factor : job.factor(training));
    }
  }
}

template <class T>
__global__ void __launch_bounds__(most_threads, sizeof(T) == 4 ? 3 : 2) run_in_shared(Job<T> job, Strips strips) {
  extern __shared__ int4 shared[];
  run_strip(job, strips, blockIdx.x, reinterpret_cast<T*>(shared));
}

template <class T>
__global__ void __launch_bounds__(most_threads) run_spilled(Job<T> job, Strips strips, unsigned total, T* workspaces) {
  for (unsigned number = blockIdx.x; number < total; number += gridDim.x) {
    run_strip(job, strips, number, workspaces + blockIdx.x * strips.workspace(run_length<T>));
    __syncthreads();
  }
}

/// The result of one cell, from those of its training cells that are present.
template <class T>
__device__ T skipping_missing(const Job<T>& job, const T* frame, Index row, Index column) {
  const Direction& x = job.x;
  const Direction& y = job.y;
  const T value = frame[(y.offset + row) * y.in_stride + x.offset + column];
  if (is_missing(value)) return value;
  double sum = 0;
  Index cells = 0;
  for (Index down = -y.reach(); down <= y.reach(); ++down) {
    const Index r = y.source(y.offset + row + down);
    if (r < 0 || r >= y.inputs) continue;
    for (Index across = -x.reach(); across <= x.reach(); ++across) {
      const Index c = x.source(x.offset + column + across);
      if (c < 0 || c >= x.inputs || (abs(down) <= y.guard && abs(across) <= x.guard)) continue;
      const T cell = frame[r * y.in_stride + c];
      sum += is_missing(cell) ? 0 : cell;
      cells += is_missing(cell) ? 0 : 1;
    }
  }
  return moving::quotient(value, static_cast<T>(sum) * job.factor(cells));
}

/// The sums have made a result missing wherever its ring holds a missing cell. Those alone are done again.
template <class T>
__global__ void __launch_bounds__(RunGrid::threads) redo_missing(Job<T> job, Lines<T> out, RunGrid grid) {
  constexpr int size = run_length<T>;
  const auto [line, run] = grid.own_place();
  if (line >= grid.lines) return;
  T* const results = out.line(line);
  T y[size];
  load_run(LineSpan<const T>{results, 1, out.length}, run * size, T{0}, y);
  unsigned wanted = 0;
#pragma unroll
  for (int j = 0; j < size; ++j) wanted |= is_missing(y[j]) ? 1U << j : 0;
  for (Index column = run * size; wanted != 0; ++column, wanted >>= 1) {
    if ((wanted & 1) == 0) continue;
    results[column] = skipping_missing(job, job.in + line / out.inner * job.in_frame_stride, line % out.inner, column);
  }
}

template <class T>
void launch_sums(GpuContext& gpu, const Job<T>& job) {
  if (job.y.reach() == 0 && !job.x.wraps) {
    if (job.x.outputs >= 2 * RowPiece<T>::outputs && job.x.reach() <= RowPiece<T>::longest_reach) {
      const unsigned pieces = blocks_for(job.x.outputs, RowPiece<T>::outputs);
      const auto total = static_cast<unsigned>(job.frames * job.y.outputs * pieces);
      return gpu.launch(run_along_staged_rows<T>, blocks_for(total, RunGrid::threads / warp_size), RunGrid::threads, 0,
                        job, pieces, total);
    }
    const Lines<const T> in{job.in,         job.x.inputs, 0, job.frames, job.y.outputs, 1, job.in_frame_stride,
                            job.y.in_stride};
    const RunGrid grid(in, ceil_div(job.x.outputs, run_length<T>));
    return gpu.launch(run_along_rows<T>, grid.blocks(), RunGrid::threads, 0, job, in, grid);
  }
  const Strips strips(job.x);
  const unsigned total = static_cast<unsigned>(job.frames) * strips.across * blocks_for(job.y.outputs, run_length<T>);
  const auto threads = static_cast<unsigned>(std::min<Index>(most_threads, round_up(strips.summed, warp_size)));
  const Index workspace = strips.workspace(run_length<T>);
  if (workspace * Index{sizeof(T)} <= gpu.properties().shared_bytes_per_block) {
    return gpu.launch(run_in_shared<T>, total, threads, workspace * Index{sizeof(T)}, job, strips);
  }
  const Index blocks = std::min<Index>(total, strips.spilled_blocks(job.frames * job.x.inputs * job.y.inputs));
  gpu.launch(run_spilled<T>, static_cast<unsigned>(blocks), threads, 0, job, strips, total,
             gpu.scratch<T>(blocks * workspace));
}

}  // namespace

Index scratch_on_gpu(const Direction& x, const Direction& y, Index frames) {
  const Strips strips(x);
  if (4 * x.reach() < always_shared_columns) return 0;
  return std::max(strips.workspace(longest_run), frames * x.inputs * y.inputs);
}

template <class T>
void run_on_gpu(Context& context, const Job<T>& job) {
  GpuContext& gpu = gpu_of(context);
  launch_sums(gpu, job);
  if (!job.missing) return;
  const Lines<T> out{job.out, job.x.outputs, 0, job.frames, job.y.outputs, 1, job.out_frame_stride, job.y.out_stride};
  const RunGrid grid(out, ceil_div(out.length, run_length<T>));
  gpu.launch(redo_missing<T>, grid.blocks(), RunGrid::threads, 0, job, out, grid);
}

template void run_on_gpu(Context&, const Job<float>&);
template void run_on_gpu(Context&, const Job<double>&);

}  // namespace framepipe::ring
