// Batches for cuFFT.
#include <bit>

#include "kernels/fft/batch.hpp"
#include "kernels/fft/cufft.cuh"

namespace framepipe::fft {
namespace {

constexpr int threads = 256;
constexpr int slots_per_thread = 8;

/// A block takes `threads / workers` rows, and `workers * slots_per_thread` slots of each.
template <class T, class Sweep>
__global__ void __launch_bounds__(threads) sweep_batch(const __grid_constant__ Batch<T> batch, Index slots,
                                                       bool columns, unsigned row_blocks, const Sweep work) {
  const unsigned workers = columns ? blockDim.y : blockDim.x;
  const Index row = Index{blockIdx.x % row_blocks} * (threads / workers) + (columns ? threadIdx.x : threadIdx.y);
  const Index begin = Index{blockIdx.x / row_blocks} * workers * slots_per_thread;
  if (row >= batch.count) return;
  work(batch, {row, begin + (columns ? threadIdx.y : threadIdx.x), std::min(begin + workers * slots_per_thread, slots),
               workers});
}

template <class T>
struct GpuDevice {
  GpuContext& gpu;

  template <class Sweep>
  void sweep(const Batch<T>& batch, Index slots, bool columns, const Sweep& work) const {
    // In columns, a warp takes 8 rows by 4 slots: whole sectors both in the lines and in the batch.
    const auto wanted = static_cast<unsigned>(std::min<Index>(ceil_div(slots, slots_per_thread), threads));
    const unsigned workers = columns ? threads / 8 : std::bit_ceil(wanted);
    const unsigned rows = threads / workers;
    const unsigned row_blocks = blocks_for(batch.count, rows);
    gpu.launch(sweep_batch<T, Sweep>, row_blocks * blocks_for(slots, workers * slots_per_thread),
               columns ? dim3(rows, workers) : dim3(workers, rows), 0, batch, slots, columns, row_blocks, work);
  }

  void transform(const Batch<T>& batch, bool inverse) const {
    cufft_in_place(gpu, {type_of<T>.scalar, batch.points, batch.pitch, batch.count}, batch.slots, inverse);
  }
};

}  // namespace

template <class T>
void run_with_cufft(Context& context, const Transform& transform, const Job<T>& job) {
  std::visit(
      [&](const auto& any) {
        const Index rows = batch_rows(Backend::cuda, transform, any.rows.count());
        BatchTile<T, GpuDevice<T>> tile{{context, transform, any.rows}, {gpu_of(context)}};
        tile.batch.slots = context.scratch<Complex<T>>(rows * tile.batch.pitch);
        if (any.sums) tile.batch.sums = context.scratch<Complex<T>>(rows * tile.batch.pitch);
        tile.run(any, rows, {0, ceil_div(any.rows.count(), rows)});
      },
      job);
}
template void run_with_cufft(Context&, const Transform&, const Job<float>&);
template void run_with_cufft(Context&, const Transform&, const Job<double>&);

}  // namespace framepipe::fft
