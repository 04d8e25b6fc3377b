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
    queue_cufft(gpu, {type_of<T>.scalar, batch.points, batch.pitch, batch.pitch, batch.count}, batch.slots, batch.slots,
                inverse);
  }
};

/// Untangles, detects and writes the bins of a spectrum. With pairs, slot k stands for its mirror too.
template <class T>
struct SpectrumSweep {
  Segments<T> to;
  Index rotation;
  Detect<T> detect;

  __device__ void operator()(const Batch<T>& batch, Stripe stripe) const {
    const Row row = batch.rows[batch.first + stripe.row];
    const auto segment = to.template at<Index>(row.line, row.piece);
    const BatchRow<T> z = batch_row(batch, stripe.row);
    const auto put = [&](Index k, Complex<T> bin) {
      segment.put(to.packing(false), k, to.complex ? bin : Complex<T>{detect.of(bin), 0});
    };
    if (!batch.paired) {
      return move_slots(
          stripe, [&](Index k) { return z[k + rotation - (k + rotation >= z.points ? z.points : 0)]; }, put);
    }
    move_slots(
        stripe, [&](Index k) { return untangled(z, k); },
        [&](Index k, const BinPair<Complex<T>>& bins) {
          put(k, bins.low);
          put(z.points - k, bins.high);
        });
  }
};

/// Reads and tangles the half spectrum of a real line in pairs.
template <class T>
struct TangleSweep {
  Segments<T> from;
  T scale;

  __device__ void operator()(const Batch<T>& batch, Stripe stripe) const {
    const Row row = batch.rows[batch.first + stripe.row];
    const auto segment = from.template at<Index>(row.line, row.piece);
    const BatchRow<T> z = batch_row(batch, stripe.row);
    const auto get = [&](Index k) { return segment.get(Packing::complex, k) * scale; };
    move_slots(
        stripe,
        [&](Index k) {
          return BinPair<Complex<T>>{get(k), get(z.points - k)};
        },
        [&](Index k, const BinPair<Complex<T>>& bins) { tangle(z, k, bins.low, bins.high); });
  }
};

/// Here every sweep is a trip through memory, so this tile joins those that it can and lets cuFFT do others.
template <class T>
class CufftTile : public BatchTile<T, GpuDevice<T>> {
  using Base = BatchTile<T, GpuDevice<T>>;

 public:
  using Base::batch;
  using Base::device;
  using Base::paired;
  using Base::points;

  explicit CufftTile(const Base& tile) : Base(tile) {}

  void forward(const Segments<T>& from, const Loading<T>& loading) {
    const bool as_stored = !loading.centred && !loading.sign && loading.weights == nullptr;
    const Index pitch = as_stored ? pitch_of(from) : 0;
    if (pitch == 0) return Base::forward(from, loading);
    queue_cufft(device.gpu, shape(pitch, batch.pitch), from.lines.line(batch.first), batch.slots, false);
  }

  void backward(const Segments<T>& to, Finish finish, const Segments<T>& source, bool demean) {
    const Index pitch = finish == Finish::plain ? pitch_of(to) : 0;
    if (pitch == 0) return Base::backward(to, finish, source, demean);
    queue_cufft(device.gpu, shape(batch.pitch, pitch), batch.slots, to.lines.line(batch.first), true);
  }

  template <class AnyJob>
  void run(const AnyJob& job) {
    job.run(*this);
  }

  void run(const SpectrumJob<T>& job) {
    forward(job.in, job.loading);
    device.sweep(batch, paired() ? points() / 2 + 1 : job.out.used, job.out.columns(),
                 SpectrumSweep<T>{job.out, job.rotation, job.detect});
  }

  void run(const InverseJob<T>& job) {
    if (!paired()) return job.run(*this);
    device.sweep(batch, points() / 2 + 1, job.in.columns(), TangleSweep<T>{job.in, job.scale});
    backward(job.out, Finish::plain, job.in, false);
  }

 private:
  CufftShape shape(Index in_pitch, Index out_pitch) const {
    return {type_of<T>.scalar, points(), in_pitch, out_pitch, batch.count};
  }

  /// The slots from line to line, if the segments are whole lines that cuFFT can take as its rows; else 0.
  Index pitch_of(const Segments<T>& segments) const {
    const Lines<T>& lines = segments.lines;
    const Index size = paired() ? 2 * points() : points();
    const bool whole = points() > 1 && batch.rows.pieces == 1 && segments.count == 1 && segments.first == 0 &&
                       segments.used == size && lines.length >= size;
    const bool slots = segments.complex != paired() && lines.point_stride == segments.parts() &&
                       reinterpret_cast<std::uintptr_t>(lines.data) % sizeof(Complex<T>) == 0;
    if (!whole || !slots) return 0;
    if (lines.count() == 1) return points();
    const bool even = lines.outer == 1 || lines.outer_stride == lines.inner * lines.inner_stride;
    return even && lines.inner_stride % 2 == 0 && lines.inner_stride >= 2 * points() ? lines.inner_stride / 2 : 0;
  }
};

}  // namespace

template <class T>
void run_with_cufft(Context& context, const Transform& transform, const Job<T>& job) {
  std::visit(
      [&](const auto& any) {
        const Index rows = batch_rows(Backend::cuda, transform, any.rows.count());
        CufftTile<T> tile({{context, transform, any.rows}, {gpu_of(context)}});
        tile.batch.slots = context.scratch<Complex<T>>(rows * tile.batch.pitch);
        if (any.sums) tile.batch.sums = context.scratch<Complex<T>>(rows * tile.batch.pitch);
        for (Index number = 0; number < ceil_div(any.rows.count(), rows); ++number) {
          tile.batch.select(number, rows);
          tile.run(any);
        }
      },
      job);
}
template void run_with_cufft(Context&, const Transform&, const Job<float>&);
template void run_with_cufft(Context&, const Transform&, const Job<double>&);

}  // namespace framepipe::fft
