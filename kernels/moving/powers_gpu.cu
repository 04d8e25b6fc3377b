// Moving sums of squares of real float32 in one kernel. A block marches along a row, or a strip of columns, with a run
// per thread and step. A thread adds up both ends of its windows. The middle comes from the sums of earlier runs, which
// wait in a ring in shared memory. If some squares left the type's range, the block marches again at another scale.
#include <bit>

#include "kernels/moving/run_sums.cuh"
#include "kernels/moving/sums.hpp"
#include "kernels/runtime/thread_runs.cuh"

namespace framepipe::moving {
namespace {

constexpr int most_threads = 256;
constexpr int size = run_length<float>;
constexpr int group = 8;

/// What lies in all windows of a run: `runs` whole runs before it, and the last `tail` points of one more.
struct Middle {
  int runs = 0;
  int tail = 0;

  Middle() = default;
  explicit Middle(Index window)
      : runs(static_cast<int>(std::max<Index>(window / size - 1, 0))),
        tail(window < size ? 0 : static_cast<int>(window % size)) {}
};

struct March {
  Lines<const float> in;
  Lines<float> out;
  Sums sums;
  Middle middles[2];  ///< Of the window, and of the short one.
  int width;          ///< Lines per block.
  int runs;           ///< Per line and step.
  int group_slots;
  int tail_slots[2];
  int pitch;    ///< From one line's sums to the next in shared memory.
  int warm_up;  ///< Steps that only fill the rings.
  int steps;    ///< Per block, after those.
  unsigned strips;

  void set_block(int lines, int threads) {
    width = lines;
    runs = threads / lines;
    group_slots = static_cast<int>(round_up(middles[0].runs, group)) + runs;
    for (int w = 0; w < 2; ++w) tail_slots[w] = middles[w].tail == 0 ? 0 : middles[w].runs + 1 + runs;
    pitch = (runs + group_slots + tail_slots[0] + tail_slots[1]) | 1;
    warm_up = static_cast<int>(ceil_div(std::max<Index>(sums.window.size() - size, 0), runs * size));
    strips = blocks_for(in.count(), width);
  }
  Index shared_bytes() const {
    const Index staging = in.rows() ? runs / 32 * ThreadRuns<true>::staged_per_warp : 0;
    return (pitch * width + staging) * Index{sizeof(float)};
  }
};

/// A number for each of a line's latest runs.
struct Ring {
  float* values;
  int slots;
  int own;

  __device__ float& earlier(int runs) const { return values[own < runs ? own - runs + slots : own - runs]; }
  __device__ void advance(int runs) { own += own + runs < slots ? runs : runs - slots; }
};

/// One thread's view of the sums of its line's runs.
template <int windows>
class RunSums {
 public:
  __device__ RunSums(const March& job, float* line_sums, int run)
      : job_(job), run_(run), latest_(line_sums), groups_{latest_ + job.runs, job.group_slots, run} {
    tails_[0] = {groups_.values + groups_.slots, job.tail_slots[0], run};
    tails_[1] = {tails_[0].values + tails_[0].slots, job.tail_slots[1], run};
  }

  /// All threads add their run of a step, and get the sums of their windows' middles if `wanted`.
  __device__ __forceinline__ void add(const float (&terms)[size], bool wanted, float (&middles)[windows]) {
    float total = 0;
#pragma unroll
    for (int j = size - 1; j >= 0; --j) total += terms[j];
    latest_[run_] = total;
    __syncthreads();
    const int own = run_ % group;
    float rest = 0;
#pragma unroll
    for (int k = 0; k < group; ++k) {
      const float member = latest_[run_ - own + k];
      if (k >= own) rest += member;
#pragma unroll
      for (int w = 0; w < windows; ++w) {
        if (k < own && k >= own - job_.middles[w].runs) middles[w] += member;
      }
    }
    groups_.earlier(0) = rest;
#pragma unroll
    for (int w = 0; w < windows; ++w) {
      if (job_.middles[w].tail == 0) continue;
      float tail = 0;
#pragma unroll
      for (int j = 1; j < size; ++j) {
        if (j <= job_.middles[w].tail) tail += terms[size - j];
      }
      tails_[w].earlier(0) = tail;
    }
    __syncthreads();
#pragma unroll
    for (int w = 0; w < windows; ++w) {
      const Middle& middle = job_.middles[w];
      if (wanted && middle.runs > own) middles[w] += in_earlier_groups(middle.runs);
      if (middle.tail == 0) continue;
      if (wanted) middles[w] += tails_[w].earlier(middle.runs + 1);
      tails_[w].advance(job_.runs);
    }
    groups_.advance(job_.runs);
  }

 private:
  /// The sum of those of the `runs` latest runs that lie before this thread's group.
  __device__ __forceinline__ float in_earlier_groups(int runs) const {
    const int first_whole = ((groups_.own - runs) & -group) + group;
    return groups_.earlier(runs) + of_groups(first_whole + groups_.slots, groups_.slots) +
           of_groups(max(first_whole, 0), groups_.own & -group);
  }
  __device__ __forceinline__ float of_groups(int begin, int end) const {
    constexpr int at_once = 8;
    float sum = 0;
#pragma unroll 1
    for (; begin < end; begin += at_once * group) {
#pragma unroll
      for (int k = 0; k < at_once * group; k += group) {
        if (k < end - begin) sum += groups_.values[begin + k];
      }
    }
    return sum;
  }

  const March& job_;
  int run_;
  float* latest_;  ///< The sum of each run of this step.
  Ring groups_;    ///< The sum from each run to the end of its group.
  Ring tails_[2];
};

/// Whether a sum of scaled squares is, or is close to being, of the size that the scale is for.
__device__ __forceinline__ bool suits(Size scaled_as, float sum) {
  const float undo = inverse_scale_of<float>(scaled_as);
  return size_of_squares(sum * undo * (scaled_as == Size::tiny ? undo / 2 : undo * 2)) == scaled_as;
}

/// The results of a run whose first window ends at `last`. Those of silent windows are not finite.
__device__ __forceinline__ void from_rms(const March& job, Index last, Size scaled_as, const float (&squares)[size],
                                         const float (&centres)[size], float (&y)[size]) {
  count_points(last, job.sums.window.size(), job.in.length, y);
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const float power = squares[j] * reciprocal(y[j]);
    y[j] = rsqrtf(power) *
           (job.sums.statistic == Statistic::gain_control ? centres[j] : power * inverse_scale_of<float>(scaled_as));
  }
}

template <bool rows, bool ratio>
__global__ void __launch_bounds__(most_threads, 2) march_along(const __grid_constant__ March job) {
  extern __shared__ int4 shared[];
  float* const workspace = reinterpret_cast<float*>(shared);
  const Sums& sums = job.sums;
  const int width = rows ? 1 : job.width;
  const Index line = Index{blockIdx.x % job.strips} * width + threadIdx.x % width;
  const LineSpan<const float> in = span_of(job.in, min(line, job.in.count() - 1));
  const LineSpan<float> out = span_of(job.out, line).up_to(line < job.in.count() ? job.out.length : 0);
  const ThreadRuns<rows> runs(workspace + job.pitch);
  const int step_points = job.runs * size;
  const Index begin = Index{blockIdx.x / job.strips} * job.steps * step_points;
  const auto steps = static_cast<int>(min(Index{job.steps}, ceil_div(job.out.length - begin, step_points)));
  const Index to_last = job.out.first - job.in.first + sums.window.after;
  const int windows[] = {static_cast<int>(sums.window.size()), static_cast<int>(sums.short_size)};
  const bool needs_second = ratio || sums.statistic == Statistic::gain_control;
  RunSums<ratio ? 2 : 1> run_sums(job, workspace + threadIdx.x % width * job.pitch, threadIdx.x / width);

  OddWindows odd;
#pragma unroll 1
  for (int turn = 0; turn < 3; ++turn) {
    const auto scaled_as = static_cast<Size>(turn);
    if (scaled_as != Size::ordinary && __syncthreads_or(odd.of(scaled_as)) == 0) continue;
    const auto receive = [&](float(&x)[size]) {
      runs.arrange(x);
      if (scaled_as == Size::ordinary) return;
      keep_branch();
#pragma unroll
      for (float& value : x) value *= scale_of<float>(scaled_as);
    };
    Index start = begin - Index{job.warm_up} * step_points + threadIdx.x / width * size;
    float next[size];
    runs.fetch(in, start + to_last, next);
#pragma unroll 1
    for (int step = -job.warm_up; step < steps; ++step, start += step_points) {
      float late[size];
      receive(next);
#pragma unroll
      for (int j = 0; j < size; ++j) late[j] = squared(next[j]);
      // All loads are under way before the threads meet.
      const Index last = start + to_last;
      const bool wanted = step >= 0 && runs.any_before(start, out.length);
      float early[size];
      float second[size];  // The early end of the short windows, or else the centres.
      if (wanted) runs.fetch(in, early_start<size>(last, Index{windows[0]}), early);
      if (wanted && needs_second)
        runs.fetch(in, ratio ? early_start<size>(last, Index{windows[1]}) : last - sums.window.after, second);
      if (step + 1 < steps) runs.fetch(in, last + step_points, next);
      float middles[ratio ? 2 : 1] = {};
      run_sums.add(late, wanted, middles);
      if (!wanted) continue;

      const auto sum = [&](int w, float(&x)[size], float(&result)[size]) {
        receive(x);
#pragma unroll
        for (int j = 0; j < size; ++j) {
          x[j] = squared(x[j]);
          result[j] = middles[w];
        }
        add_run_ends(x, late, windows[w], result);
      };
      float squares[size];
      float y[size];
      sum(0, early, squares);
      int zeros = 0;
      if constexpr (ratio) {
        sum(1, second, y);
#pragma unroll
        for (int j = 0; j < size; ++j) y[j] = y[j] * reciprocal(squares[j]) * static_cast<float>(sums.ratio_scale);
        if (job.out.first + start < sums.window.before) {
          keep_branch();
          zeros = static_cast<int>(min(sums.window.before - job.out.first - start, Index{size}));
#pragma unroll
          for (int j = 0; j < size; ++j) y[j] = j < zeros ? 0 : y[j];
        }
      } else {
        if (needs_second) receive(second);
        from_rms(job, last, scaled_as, squares, second, y);
      }
      if (scaled_as != Size::ordinary) {
        keep_branch();
#pragma unroll
        for (int j = 0; j < size; ++j)
          y[j] = !suits(scaled_as, squares[j]) ? missing_value<float>() : squares[j] == 0 ? 0 : y[j];
      } else if (size_of_squares(middles[0]) != Size::ordinary ||
                 size_of_squares(squares[0] + squares[size - 1]) != Size::ordinary) {
        // Those two bound all the sums.
        odd.add(odd_windows(squares), RunBounds<size>(start, out.length).mask() >> zeros << zeros);
      }
      runs.store(out, start, y, scaled_as != Size::ordinary);
    }
  }
}

/// More blocks along a line fill the chip better, but each begins by filling its ring.
int steps_per_block(const March& job, Index all_steps, Index resident_blocks) {
  Index best = all_steps;
  const auto cost = [&](Index steps) {
    return ceil_div(job.strips * ceil_div(all_steps, steps), resident_blocks) * (3 * steps + job.warm_up);
  };
  for (Index waves = 1; waves <= 8; ++waves) {
    const Index steps = ceil_div(all_steps, std::max<Index>(waves * resident_blocks / job.strips, 1));
    if (cost(steps) < cost(best)) best = steps;
  }
  return static_cast<int>(best);
}

}  // namespace

bool march_powers_on_gpu(Context& context, const Sums& sums, const Call& call) {
  // Beyond this, adding up the ring costs more than a tree does.
  constexpr Index longest_window = 1 << 15;
  if (call.missing || call.in.type != type_of<float> || sums.statistic < Statistic::rms) return false;
  GpuContext& gpu = gpu_of(context);
  March job{lines_of<const float>(call.in, sums.along), lines_of<float>(call.out, sums.along), sums};
  const bool rows = job.in.rows();
  if (sums.window.size() > longest_window || job.out.length < (rows ? 1024 : 256)) return false;

  job.middles[0] = Middle(sums.window.size());
  job.middles[1] = Middle(sums.short_size);
  // At least four steps to a row, so that few threads idle in the last.
  const auto threads =
      static_cast<int>(rows ? std::clamp<Index>(job.out.length / (4 * size) / 32 * 32, 32, 128) : most_threads);
  job.set_block(rows ? 1 : static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<Index>(job.in.count(), 32))),
                threads);
  while (job.width > 1 && 2 * job.shared_bytes() > gpu.properties().shared_bytes_per_block)
    job.set_block(job.width / 2, threads);
  if (!rows && job.width < std::min<Index>(job.in.count(), 8)) return false;

  const bool ratio = sums.statistic == Statistic::power_ratio;
  const auto kernel = rows ? (ratio ? march_along<true, true> : march_along<true, false>)
                           : (ratio ? march_along<false, true> : march_along<false, false>);
  const Index bytes = job.shared_bytes();
  const Index all_steps = ceil_div(job.out.length, job.runs * size);
  gpu.allow_shared(reinterpret_cast<const void*>(kernel), bytes);
  int per_multiprocessor = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel, threads, bytes),
             "sizing a kernel");
  job.steps = steps_per_block(job, all_steps, Index{per_multiprocessor} * gpu.properties().multiprocessors);
  gpu.launch(kernel, job.strips * blocks_for(all_steps, job.steps), threads, bytes, job);
  return true;
}

}  // namespace framepipe::moving
