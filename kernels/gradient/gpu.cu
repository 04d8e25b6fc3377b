#include "kernels/gradient/differences.hpp"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe {
namespace {

template <class V>
constexpr int points_per_thread = run_length<V> / 2;

template <class V>
__global__ void __launch_bounds__(RunGrid::threads) take_differences(Differences<V> job, RunGrid grid) {
  constexpr int size = points_per_thread<V>;
  const auto [line, run] = grid.own_place();
  if (line >= grid.lines) return;
  const LineSpan<const V> in = span_of(job.in, line);
  const Index start = job.offset() + run * size;
  V x[size];
  load_run(in, start, V{}, x);
  const V before_run = in[max(start - 1, Index{0})];
  const V after_run = in[min(start + size, in.length - 1)];
  const auto last = static_cast<int>(min(in.length - 1 - start, Index{size}));
  V y[size];
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const V before = j == 0 ? before_run : x[(j + size - 1) % size];
    const V after = j == last ? x[j] : j + 1 == size ? after_run : x[(j + 1) % size];
    y[j] = j == last || start + j == 0 ? job.one_sided(before, after) : job.central(before, after);
  }
  store_run(span_of(job.out, line), run * size, y);
}

}  // namespace

template <class V>
void differences_on_gpu(Context& context, const Differences<V>& job) {
  const RunGrid grid(job.in, ceil_div(job.out.length, points_per_thread<V>));
  gpu_of(context).launch(take_differences<V>, grid.blocks(), RunGrid::threads, 0, job, grid);
}

template void differences_on_gpu(Context&, const Differences<float>&);
template void differences_on_gpu(Context&, const Differences<double>&);
template void differences_on_gpu(Context&, const Differences<Complex<float>>&);
template void differences_on_gpu(Context&, const Differences<Complex<double>>&);

}  // namespace framepipe
