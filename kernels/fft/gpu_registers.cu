// The jobs whose time would otherwise go into instructions, on whole rows whose size is a power of two. These kernels
// take half as many as the general tile in shared memory does.
#include <cmath>
#include <numbers>

#include "kernels/fft/register_row.cuh"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;
using Legs = Value[row_legs];

// The complex points that each job is compiled for.
using FilterPoints = Radices<512, 1024, 2048, 4096, 8192>;
using PowerPoints = Radices<32, 64, 128, 256, 512, 1024, 2048>;

struct RowTables {
  const Value* twiddles;
  const Value* pair_twiddles;  ///< Of each thread's first bin.
  const Value* window;         ///< Four times the Hann window, in pairs.
};

struct RegisterPlan {
  Table<Value> twiddles;
  Table<Value> pair_twiddles;
  Table<Value> window;

  explicit RegisterPlan(const Transform& transform) : twiddles(register_twiddles(transform.points())) {
    const auto hann = [&](Index point) {
      return static_cast<float>(2 - 2 * root_of_unity<double>(point, transform.size()).re);
    };
    std::vector<Value> roots;
    std::vector<Value> weights;
    for (Index k = 0; k < transform.points() / row_legs; ++k)
      roots.push_back(root_of_unity<float>(k, transform.size()));
    for (Index k = 0; k < transform.size(); k += 2) weights.push_back({hann(k), hann(k + 1)});
    pair_twiddles = Table(std::move(roots));
    window = Table(std::move(weights));
  }
};

/// exp(-2 pi i k / size) for the bin in leg r, from that of leg 0.
__device__ __forceinline__ Value pair_twiddle(Value first, int r) {
  constexpr auto roots = constant_roots<2 * row_legs>();
  const Value turned = r % 8 == 0 ? first : first * roots[r % 8];
  return r < 8 ? turned : times_minus_i(turned);
}

__device__ __forceinline__ void scale_by(Legs& v, float factor) {
#pragma unroll
  for (int r = 0; r < row_legs; ++r) v[r] = v[r] * factor;
}

/// As many threads as 80 registers each allow.
template <int points>
constexpr int blocks_wanted = std::max(1, 768 / RegisterRow<points>::threads);

template <int points>
__global__ void __launch_bounds__(RegisterRow<points>::threads, blocks_wanted<points>)
    fan_rows(const RowTables tables, const __grid_constant__ FilterJob<float> job) {
  using Tile = RegisterRow<points>;
  const Tile tile;
  const Index line = min(tile.number(), job.rows.lines - 1);
  Legs v;
  tile.read(v, job.in.lines.line(line));
  tile.forward(v, tables.twiddles);
  const WholeRow z{points, static_cast<float>(line % job.rows.run)};
#pragma unroll
  for (int r = 0; r < row_legs; ++r) v[r] = job.fan(z, v[r], tile.worker + r * Tile::workers);
  tile.backward(v, tables.twiddles);
  if (line == tile.number()) tile.write(v, job.out.lines.line(line));
}

template <int points>
__global__ void __launch_bounds__(RegisterRow<points>::threads, blocks_wanted<points>)
    envelope_rows(const RowTables tables, const __grid_constant__ FilterJob<float> job) {
  using Tile = RegisterRow<points>;
  __shared__ float means[Tile::rows];
  const Tile tile;
  const Index line = min(tile.number(), job.rows.lines - 1);
  const float* source = job.in.lines.line(line);
  Legs v;
  tile.read(v, source);
  const float centre = job.loading.centred ? __ldg(source + points) : 0;
#pragma unroll
  for (Value& value : v) value = value - Value{centre, centre};
  tile.forward(v, tables.twiddles);

  if (tile.worker == 0) means[tile.row] = job.loading.centred ? (v[0].re + v[0].im) * job.hilbert.scale : 0;
  const Value* mirrors = tile.mirrors_of(v);
  const Value first = load(tables.pair_twiddles + tile.worker) * (2 * job.hilbert.scale);
#pragma unroll
  for (int r = 0; r < row_legs; ++r)
    v[r] = Hilbert<float>::bin(v[r], mirrors[-r * Tile::workers], pair_twiddle(first, r));
  if (tile.worker == 0) v[0] = {};
  tile.backward(v, tables.twiddles);

  Legs x;
  tile.read(x, source);
  const Baseline<Value> baseline{{centre, centre}, {means[tile.row], means[tile.row]}};
  float peak = 0;
#pragma unroll
  for (int r = 0; r < row_legs; ++r) {
    x[r] = baseline.removed_from(x[r]);
    peak = fmaxf(fmaxf(peak, fabsf(x[r].re) + fabsf(v[r].re)), fabsf(x[r].im) + fabsf(v[r].im));
  }
  // Squares seldom leave float32's range, so only then are the values scaled.
  const float scale = peak > 0x1p60F ? 0x1p-80F : peak < 0x1p-40F ? 0x1p80F : 1;
  if (scale != 1) {
    scale_by(x, scale);
    scale_by(v, scale);
  }
#pragma unroll
  for (int r = 0; r < row_legs; ++r) {
    v[r] = {quick_root(squared(Value{x[r].re, v[r].re})), quick_root(squared(Value{x[r].im, v[r].im}))};
  }
  if (scale != 1) scale_by(v, quick_quotient(1.F, scale));
  if (line == tile.number()) tile.write(v, job.out.lines.line(line));
}

template <class Tile>
__device__ __forceinline__ float row_sum(const Tile& tile, float part) {
#pragma unroll
  for (int distance = std::min(Tile::workers, 32) / 2; distance > 0; distance /= 2) {
    part += __shfl_xor_sync(~0U, part, distance);
  }
  if constexpr (Tile::workers > 32) {
    constexpr int warps = Tile::workers / 32;
    __shared__ float parts[Tile::rows][warps];
    if (tile.worker % 32 == 0) parts[tile.row][tile.worker / 32] = part;
    __syncthreads();
    part = 0;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) part += parts[tile.row][warp];
  }
  return part;
}

/// The mean and the window are applied to the points here, which spares each bin a look at its neighbours.
template <int points>
__global__ void __launch_bounds__(RegisterRow<points>::threads, 5)
    power_rows(const RowTables tables, const __grid_constant__ PowerJob<float> job) {
  using Tile = RegisterRow<points>;
  const Tile tile;
  const Row row = job.rows[tile.number()];
  const float* line = job.in.lines.line(row.line) + job.in.first;
  float sums[row_legs]{};
  float nyquist_sum = 0;
#pragma unroll 1
  for (Index turn = 0; turn < job.per_piece; ++turn) {
    const Index number = row.piece * job.per_piece + turn;
    const float* segment = line + min(number, job.in.count - 1) * job.in.hop;
    Legs v;
    tile.read(v, segment);
    const float centre = __ldg(segment + points);  // Taking off any point first keeps an offset from costing precision.
    Value total{};
#pragma unroll
    for (Value& value : v) {
      value = value - Value{centre, centre};
      total += value;
    }
    const float weight = number < job.in.count ? job.weight / 2 : 0;  // Untangling doubles the bins.
    const float mean = row_sum(tile, total.re + total.im) * (weight / (2 * points));
    const Value* windows = afresh(tables.window) + tile.worker;
#pragma unroll
    for (int r = 0; r < row_legs; ++r) {
      const Value window = load(windows + r * Tile::workers);
      v[r] = {fmaf(v[r].re, weight, -mean) * window.re, fmaf(v[r].im, weight, -mean) * window.im};
    }
    tile.forward(v, afresh(tables.twiddles));

    const Value* mirrors = tile.mirrors_of(v);
    const Value first = load(afresh(tables.pair_twiddles) + tile.worker);
    nyquist_sum += squared(2 * (v[0].re - v[0].im));
#pragma unroll
    for (int r = 0; r < row_legs; ++r) {
      const Value mirror = conjugate(mirrors[-r * Tile::workers]);
      sums[r] += squared(v[r] + mirror + times_minus_i(v[r] - mirror) * pair_twiddle(first, r));
    }
  }

  if (tile.number() >= job.rows.count()) return;
  float* bins = job.out.lines.line(row.line) + row.piece * job.out.hop + tile.worker;
#pragma unroll
  for (int r = 0; r < row_legs; ++r)
    bins[r * Tile::workers] = sums[r] * ((r > 0 || tile.worker > 0 ? 2 : 1) * job.take.scale);
  if (tile.worker == 0) bins[points] = nyquist_sum * job.take.scale;
}

template <int points, class AnyJob>
bool launch(GpuContext& gpu, void (*kernel)(RowTables, AnyJob), const Transform& transform, const AnyJob& job) {
  using Tile = RegisterRow<points>;
  constexpr Index bytes = Tile::rows * Tile::pitch * sizeof(Value);
  if (bytes > gpu.properties().shared_bytes_per_block) return false;
  const RegisterPlan& plan = transform.plan<RegisterPlan>();
  const RowTables tables{gpu.table(plan.twiddles), gpu.table(plan.pair_twiddles), gpu.table(plan.window)};
  gpu.launch(kernel, blocks_for(job.rows.count(), Tile::rows), Tile::threads, bytes, tables, job);
  return true;
}

}  // namespace

bool run_in_registers(Context& context, const Transform& transform, const Job<float>& job) {
  if (transform.points() > most_shared_points) return false;
  GpuContext& gpu = gpu_of(context);
  bool done = false;
  if (const auto* filter = std::get_if<FilterJob<float>>(&job)) {
    if (filter->in.used != transform.size()) return false;
    const bool fan = filter->rule == Rule::fan && filter->in.rows() && filter->out.rows();
    const bool envelope =
        filter->rule == Rule::hilbert && has_aligned_pairs(filter->in) && has_aligned_pairs(filter->out);
    FilterPoints::with(static_cast<int>(transform.points()), [&]<int points>(Radix<points>) {
      done =
          (fan || envelope) && launch<points>(gpu, fan ? fan_rows<points> : envelope_rows<points>, transform, *filter);
    });
  } else if (const auto* power = std::get_if<PowerJob<float>>(&job)) {
    const bool suits = transform.paired() && has_aligned_pairs(power->in) && power->out.rows();
    PowerPoints::with(static_cast<int>(transform.points()), [&]<int points>(Radix<points>) {
      done = suits && launch<points>(gpu, power_rows<points>, transform, *power);
    });
  }
  return done;
}

}  // namespace framepipe::fft
