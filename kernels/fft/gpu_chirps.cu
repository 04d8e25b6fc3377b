// The fan rule at a size with a large prime factor, in one trip through memory. By Bluestein's identity, each of the
// two transforms is a convolution with a chirp, and the factors that would come between them cancel.
//
// A convolution has 2 * R * 256 points, whose upper half is padding. A thread keeps one column of the lower half in its
// registers. Transforms of that column give the 2 * R residues, which half a warp each convolves in shared memory.
#include <algorithm>

#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/gains.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;
using ColumnHeights = Radices<2, 4, 6, 9, 12, 16, 20, 32>;

constexpr int side = 16;
constexpr int width = side * side;
constexpr int leg_pitch = side + 1;
constexpr int residue_pitch = side * leg_pitch;
/// cuFFT is as quick with the primes up to this.
constexpr Index largest_quick_prime = 13;

/// Half a warp for each residue, unless a column needs more registers than so many threads get.
constexpr int threads_for(int height) { return height > 20 ? 384 : std::max(width, 2 * height * side); }

struct ChirpTables {
  int size;
  const Value* chirp;
  const Value* gains;            ///< Of the first convolution, as [residue][bin]. The second has their conjugates.
  const Value* column_twiddles;  ///< [residue][column]
  const Value* row_twiddles;     ///< [leg][butterfly]
};

struct ChirpPlan {
  int height = 0;
  Table<Value> chirp;
  Table<Value> gains;
  Table<Value> column_twiddles;
  Table<Value> row_twiddles = twiddle_table(side, side, width);

  explicit ChirpPlan(const Transform& transform) {
    const Index size = transform.size();
    height = *std::ranges::find_if(ColumnHeights::all, [&](int rows) { return rows * width >= size; });
    const Index residues = 2 * height;
    const Index points = residues * width;
    std::vector<Value> factors(height * width);
    std::vector<Complex<double>> response(points);
    for (Index k = 0; k < size; ++k) {
      factors[k] = root_of_unity<float>(k * k % (2 * size), 2 * size);
      response[k] = response[(points - k) % points] = conjugate(root_of_unity<double>(k * k % (2 * size), 2 * size));
    }
    const Table<Value> bins = gains_of<float>(std::move(response), Transform(points, type_of<Value>));
    std::vector<Value> by_residue;
    for (Index i = 0; i < points; ++i) by_residue.push_back(bins.host()[i / width + i % width * residues]);
    chirp = Table(std::move(factors));
    gains = Table(std::move(by_residue));
    column_twiddles = twiddle_table(residues, width, points);
  }
};

/// Convolves one residue in place. `imaginary` is -1 for the conjugate gains.
__device__ __forceinline__ void convolve_residue(Value* slots, const Value* gains, const Value* twiddles, int worker,
                                                 float imaginary) {
  gains = afresh(gains + worker);
  twiddles = afresh(twiddles + worker);
  Value v[side];
#pragma unroll
  for (int r = 0; r < side; ++r) v[r] = slots[worker + r * leg_pitch];
  dft(v);
#pragma unroll
  for (int r = 0; r < side; ++r) slots[worker + r * leg_pitch] = r == 0 ? v[r] : v[r] * load(twiddles + r * side);
  __syncwarp();
#pragma unroll
  for (int r = 0; r < side; ++r) v[r] = slots[worker * leg_pitch + r];
  dft(v);
#pragma unroll
  for (int r = 0; r < side; ++r) {
    const Value gain = load(gains + r * side);
    v[r] = v[r] * Value{gain.re, gain.im * imaginary};
  }
  inverse_dft(v);
  twiddles = afresh(twiddles);
#pragma unroll
  for (int r = 0; r < side; ++r) {
    slots[worker * leg_pitch + r] = r == 0 ? v[r] : v[r] * conjugate(load(twiddles + r * side));
  }
  __syncwarp();
#pragma unroll
  for (int r = 0; r < side; ++r) v[r] = slots[worker + r * leg_pitch];
  inverse_dft(v);
#pragma unroll
  for (int r = 0; r < side; ++r) slots[worker + r * leg_pitch] = v[r];
}

/// A thread's column, between its registers and the residues.
template <int R>
struct ChirpColumn {
  Value* slots;
  const Value* twiddles;

  /// The padding makes the even residues a transform of `x`, and the odd ones that of `x` turned by half a bin.
  __device__ __forceinline__ void spread(const Value (&x)[R]) const {
    constexpr auto roots = constant_roots<2 * R>();
    const Value* turns = afresh(twiddles);
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = odd == 1 && r > 0 ? x[r] * roots[r] : x[r];
      dft(v);
#pragma unroll
      for (int r = 0; r < R; ++r) slots[(2 * r + odd) * residue_pitch] = v[r] * load(turns + (2 * r + odd) * width);
    }
  }

  __device__ __forceinline__ void collect(Value (&x)[R]) const {
    constexpr auto roots = constant_roots<2 * R>();
    const Value* turns = afresh(twiddles);
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) {
        v[r] = slots[(2 * r + odd) * residue_pitch] * conjugate(load(turns + (2 * r + odd) * width));
      }
      inverse_dft(v);
#pragma unroll
      for (int r = 0; r < R; ++r) x[r] = odd == 0 ? v[r] : x[r] + v[r] * conjugate(roots[r]);
    }
  }
};

template <int R>
__global__ void __launch_bounds__(threads_for(R), R <= 9    ? 3
                                                  : R <= 12 ? 2
                                                            : 1)
    fan_by_chirps(const ChirpTables tables, const __grid_constant__ FilterJob<float> job) {
  extern __shared__ Complex<float> shared_slots[];
  const auto thread = static_cast<int>(threadIdx.x);
  const bool has_column = thread < width;
  const ChirpColumn<R> column{shared_slots + thread + thread / side, tables.column_twiddles + thread};
  const auto convolve = [&](float imaginary) {
    __syncthreads();
#pragma unroll 1
    for (int first = 0; first < 2 * R; first += threads_for(R) / side) {
      const int residue = first + thread / side;
      if (2 * R * side != threads_for(R) && residue >= 2 * R) break;
      convolve_residue(shared_slots + residue * residue_pitch, tables.gains + residue * width, tables.row_twiddles,
                       thread % side, imaginary);
    }
    __syncthreads();
  };
  const auto holds = [&](int r) { return thread + r * width < static_cast<int>(job.in.used); };
  Value x[R];
  if (has_column) {
    const auto* from = reinterpret_cast<const Value*>(job.in.lines.line(blockIdx.x)) + thread;
#pragma unroll
    for (int r = 0; r < R; ++r) x[r] = holds(r) ? load(from + r * width) : Value{};
#pragma unroll
    for (int r = 0; r < R; ++r) x[r] = x[r] * load(tables.chirp + thread + r * width);
    column.spread(x);
  }
  convolve(1);
  if (has_column) {
    column.collect(x);
    const WholeRow z{tables.size, static_cast<float>(blockIdx.x % job.rows.run)};
#pragma unroll
    for (int r = 0; r < R; ++r) {
      const Value bin = job.fan(z, x[r], thread + r * width);
      x[r] = thread + r * width < tables.size ? bin : Value{};
    }
    column.spread(x);
  }
  convolve(-1);
  if (!has_column) return;
  column.collect(x);
  const Value* chirp = afresh(tables.chirp) + thread;
  auto* to = reinterpret_cast<Value*>(job.out.lines.line(blockIdx.x)) + thread;
#pragma unroll
  for (int r = 0; r < R; ++r) {
    const Value value = x[r] * conjugate(load(chirp + r * width));
    if (holds(r)) to[r * width] = value;
  }
}

}  // namespace

bool run_by_chirps(Context& context, const Transform& transform, const Job<float>& job) {
  const auto* filter = std::get_if<FilterJob<float>>(&job);
  if (filter == nullptr || filter->rule != Rule::fan || !filter->in.rows() || !filter->out.rows()) return false;
  const Index size = transform.size();
  if (size <= width || size > ColumnHeights::all.back() * width || is_smooth(size, largest_quick_prime)) return false;
  GpuContext& gpu = gpu_of(context);
  const ChirpPlan& plan = transform.plan<ChirpPlan>();
  const Index bytes = 2 * plan.height * residue_pitch * sizeof(Value);
  if (bytes > gpu.properties().shared_bytes_per_block) return false;
  const ChirpTables tables{static_cast<int>(size), gpu.table(plan.chirp), gpu.table(plan.gains),
                           gpu.table(plan.column_twiddles), gpu.table(plan.row_twiddles)};
  return ColumnHeights::with(plan.height, [&]<int R>(Radix<R>) {
    gpu.launch(fan_by_chirps<R>, blocks_for(filter->rows.count(), 1), threads_for(R), bytes, tables, *filter);
  });
}

}  // namespace framepipe::fft
