// Chooses the form for a block, and joins the sums that its segments gathered.
#include <cub/block/block_reduce.cuh>

#include "kernels/arrays/sentry.hpp"
#include "kernels/levels/kernels.hpp"
#include "kernels/levels/registers.cuh"

namespace framepipe::levels {
namespace {

constexpr int threads = 256;
constexpr Index weights_per_block = 16 * threads;
/// Up to this many bytes of a column fit in the registers of four threads, which leaves a warp eight neighbours.
constexpr Index resident_column_bytes = 512;

struct Joining {
  const Sums* partials;
  unsigned segments;
  State* states;  ///< That of the statistic at hand, for the first line.
  int statistics;
  Index lines;
  Kind kind;
  bool fresh;  ///< The states hold nothing yet.
  bool fit;
};

/// `Team` threads join the sums of one line: a single one, or the whole block.
template <int Team>
__global__ void __launch_bounds__(threads) join_kernel(const Joining job) {
  constexpr bool block_per_line = Team > 1;
  using Reduce = cub::BlockReduce<Sums, block_per_line ? Team : 32>;
  __shared__ typename Reduce::TempStorage storage;
  const Index line = block_per_line ? blockIdx.x : Index{blockIdx.x} * threads + threadIdx.x;
  if (line >= job.lines) return;
  with_statistic(job.kind, [&]<Kind K>(KindTag<K>) {
    using V = Complex<double>;  // For real data the imaginary sums are zero.
    Sums sums{};
#pragma unroll 4
    for (unsigned s = block_per_line ? threadIdx.x : 0; s < job.segments; s += Team) {
      merge<K, V>(sums, job.partials[line * job.segments + s]);
    }
    if constexpr (block_per_line) {
      sums = Reduce(storage).Reduce(sums, [](Sums a, const Sums& b) {
        merge<K, V>(a, b);
        return a;
      });
      if (threadIdx.x != 0) return;
    }
    State& state = job.states[line * job.statistics];
    if (!job.fresh) merge<K, V>(sums, state.sums);
    if (job.fit) {
      state.fit = fit_of<K, V>(sums);
    } else {
      state.sums = sums;
    }
  });
}

void join(GpuContext& gpu, const Joining& job) {
  if (job.segments > 128) return gpu.launch(join_kernel<threads>, static_cast<unsigned>(job.lines), threads, 0, job);
  if (job.segments > 8) return gpu.launch(join_kernel<32>, static_cast<unsigned>(job.lines), 32, 0, job);
  gpu.launch(join_kernel<1>, blocks_for(job.lines, threads), threads, 0, job);
}

bool has_tables(const Program& program) {
  return std::any_of(program.steps.begin(), program.steps.begin() + program.size,
                     [](const LevelStep& step) { return step.table != nullptr; });
}

/// The row kernel also takes short columns: one thread, or a few, per line is then the coalesced form.
bool uses_row_kernel(const Program& program, const View& in, Type working) {
  const Index limit = working.scalar == Scalar::f32 ? resident_column_bytes : resident_column_bytes / 4;
  return program.statistics == 0 || in.stride[program.along] == 1 || in.size(program.along) * working.bytes() <= limit;
}

Task make_task(const Program& program, const View& in, const View& out, Type working, bool rows) {
  Task task{.walk = walk_of(in, out), .program = program, .int16 = in.type.scalar == Scalar::i16};
  if (program.statistics > 0) {
    const auto [outer, inner] = roles_across(in, program.along);
    task.walk = walk_of(in, out, rows ? Order{outer, inner, program.along} : Order{outer, program.along, inner});
  } else if (!has_tables(program)) {
    task.walk = merged(task.walk);
  }
  const Walk& walk = task.walk;
  const Index width = 16 / working.bytes();
  task.aligned = rows_aligned(walk.in, walk, walk.in_stride, in.type.bytes(), width) &&
                 rows_aligned(walk.out, walk, walk.out_stride, out.type.bytes(), width);
  return task;
}

void apply_fitted(GpuContext& gpu, const Program& program, const View& in, const View& out, const State* states,
                  int fitted) {
  const bool rows = uses_row_kernel(program, in, out.type);
  Task task = make_task(program, in, out, out.type, rows);
  task.fits = states;
  task.fitted = fitted;
  task.non_finite = Sentry::relieve(gpu, in);
  rows ? launch_rows(gpu, task, out.type, false) : apply_to_columns(gpu, task, out.type);
}

void gather_round(GpuContext& gpu, const Program& program, View in, Type working, State* states, int round,
                  bool whole_lines) {
  const ScratchScope scope(gpu);
  const bool rows = uses_row_kernel(program, in, working);
  const int step = step_of_statistic(program, round);
  const Kind kind = program.steps[step].kind;
  const bool deviation = kind == Kind::rms && step == 1 && program.steps[0].kind == Kind::mean;
  if (!rows && step > 0 && !deviation) {
    // The sums of several columns and the steps' own needs do not fit in a thread's registers together.
    Program before = program;
    before.size = step;
    const View values = scratch_view(gpu, working, in.box, in.order);
    apply_fitted(gpu, before, in, values, states, round);
    in = values;
  }
  Task task = make_task(program, in, in, working, rows);
  const Index lines = count(in.box) / in.size(program.along);
  task.fits = states;
  task.fitted = round;
  task.segments = rows ? row_segments(task.walk.size[2], working) : column_segments(gpu, task.walk, working);
  task.partials = gpu.scratch<Sums>(lines * task.segments);
  rows ? launch_rows(gpu, task, working, false) : gather_columns(gpu, task, working, kind, deviation);
  join(gpu, {task.partials, task.segments, states + round, program.statistics, lines, kind, whole_lines, whole_lines});
}

template <class T>
__global__ void weights_kernel(const Weights weights, Range points, Index length, T* table) {
  const Index first = Index{blockIdx.x} * weights_per_block;
  for (Index i = first + threadIdx.x; i < min(first + weights_per_block, points.size()); i += threads) {
    table[i] = weight_at<T>(weights, points.begin + i, length);
  }
}

/// Magnitudes order like their bit patterns, and a maximum does not depend on the order of the atomics.
template <class T>
struct FramePeak {
  using In = T;
  using Out = void;
  using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  std::byte* peaks;
  Index stride_bytes;
  Index first_frame;
  Index frame = 0;
  T peak = 0;

  __device__ void publish() const {
    auto* known = reinterpret_cast<T*>(peaks + frame * stride_bytes);
    if (peak > *known) atomicMax(reinterpret_cast<Bits*>(known), *reinterpret_cast<const Bits*>(&peak));
  }
  __device__ void operator()(T x, const Position& at) {
    if (at.frame - first_frame != frame) {
      if (peak > 0) publish();
      frame = at.frame - first_frame;
      peak = 0;
    }
    peak = fmax(peak, fabs(x));
  }
  __device__ void flush() {
    if (__all_sync(~0U, frame == __shfl_sync(~0U, frame, 0))) {
      for (int distance = 16; distance > 0; distance /= 2) peak = fmax(peak, __shfl_xor_sync(~0U, peak, distance));
      if (threadIdx.x % 32 != 0) return;
    }
    publish();
  }
};

}  // namespace

const State* whole_line_fits_gpu(Context& context, const Program& program, const View& in, Type working) {
  auto* states = context.scratch<State>(count(in.box) / in.size(program.along) * program.statistics);
  for (int round = 0; round < program.statistics; ++round) {
    gather_round(gpu_of(context), program, in, working, states, round, true);
  }
  return states;
}

void run_gpu(Context& context, const Program& program, const View& in, const View& out, const State* states) {
  GpuContext& gpu = gpu_of(context);
  if (states == nullptr && program.statistics > 0) {
    const GpuProperties& chip = gpu.properties();
    const unsigned most_segments = chip.cooperative ? std::min(most_resident_segments, chip.multiprocessors) : 1;
    if (uses_row_kernel(program, in, out.type) && row_segments(in.size(program.along), out.type) <= most_segments) {
      Task task = make_task(program, in, out, out.type, true);
      task.non_finite = Sentry::relieve(gpu, in);
      return launch_rows(gpu, task, out.type, true);
    }
    states = whole_line_fits_gpu(gpu, program, in, out.type);
  }
  apply_fitted(gpu, program, in, out, states, program.statistics);
}

void gather_gpu(Context& context, const Program& program, const View& in, Type working, State* states, int round) {
  gather_round(gpu_of(context), program, in, working, states, round, false);
}

void fit_gpu(Context& context, const Program& program, State* states, Index lines, int round) {
  const Kind kind = program.steps[step_of_statistic(program, round)].kind;
  join(gpu_of(context), {nullptr, 0, states + round, program.statistics, lines, kind, false, true});
}

Index gpu_scratch_bytes(const Shape& shape, Role along, int statistics) {
  const Index segments = ceil_div(shape[along], shortest_column_segment);
  return count(shape) / shape[along] * (statistics + std::max<Index>(segments, statistics)) * sizeof(State);
}

void weights_gpu(Context& context, const Weights& weights, Range points, Index length, Scalar precision, void* table) {
  with_precision(precision, [&]<class T>(T) {
    gpu_of(context).launch(weights_kernel<T>, blocks_for(points.size(), weights_per_block), threads, 0, weights, points,
                           length, static_cast<T*>(table));
  });
}

void frame_peaks_gpu(Context& context, const View& in, std::byte* peaks, Index peak_stride_bytes) {
  with_precision(in.type.scalar, [&]<class T>(T) {
    map_on_gpu(gpu_of(context), in, in, FramePeak<T>{peaks, peak_stride_bytes, in.box.frame.begin});
  });
}

}  // namespace framepipe::levels
