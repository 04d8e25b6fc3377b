// Batches for FFTW.
#include <utility>
#include <variant>

#include "base/parallel.hpp"
#include "kernels/fft/cpu_sweeps.hpp"
#include "kernels/fft/split_plan.hpp"

namespace framepipe::fft {
namespace {

/// The slots of a long row that one thread sweeps at a time.
constexpr Index share_of_row = 1 << 16;

template <class T>
using AnyPlan = std::variant<FftwPlan<T>, SplitPlan<T>>;

template <class T, bool inverse>
struct DirectedPlan {
  AnyPlan<T> plan;

  explicit DirectedPlan(const Transform& transform)
      : plan(SplitPlan<T>::suits(transform.points()) ? AnyPlan<T>(SplitPlan<T>(transform.points(), inverse))
                                                     : AnyPlan<T>(FftwPlan<T>(transform.points(), inverse))) {}
};

template <class T>
struct CpuDevice {
  const Transform& plans;
  Complex<T>* spare;

  template <class Sweep>
  void sweep(const Batch<T>& batch, Index slots, bool columns, const Sweep& work) const {
    // Neighbouring columns share cache lines, so they advance together.
    const Index stretch = columns && batch.count > 1 ? 64 : share_of_row;
    parallel_ranges(slots, share_of_row, [&](Range share) {
      for (Index begin = share.begin; begin < share.end; begin += stretch) {
        const Index end = std::min(begin + stretch, share.end);
        for (Index row = 0; row < batch.count; ++row) sweep_stripe(work, batch, {row, begin, end, 1});
      }
    });
  }

  void transform(Batch<T>& batch, bool inverse) {
    const auto run_rows = [&](const auto& plan) {
      for (Index row = 0; row < batch.count; ++row) {
        plan.run(batch.slots + row * batch.pitch, spare + row * batch.pitch);
      }
    };
    std::visit(run_rows,
               inverse ? plans.plan<DirectedPlan<T, true>>().plan : plans.plan<DirectedPlan<T, false>>().plan);
    std::swap(batch.slots, spare);
  }
};

}  // namespace

template <class T>
void run_with_fftw(Context& context, const Transform& transform, const Job<T>& job) {
  std::visit(
      [&](const auto& any) {
        const Index rows = batch_rows(Backend::cpu, transform, any.rows.count());
        const Index workers = worker_count(transform, any.rows.count(), any.sums);
        const Index slots = rows * batch_pitch(transform);
        const Index buffers = any.sums ? 3 : 2;
        auto* memory = context.scratch<Complex<T>>(workers * buffers * slots);
        const Batch<T> batch(context, transform, any.rows);
        share_tiles(ceil_div(any.rows.count(), rows), workers, [&](Index worker, Range batches) {
          Complex<T>* own = memory + worker * buffers * slots;
          BatchTile<T, CpuDevice<T>> tile{batch, {transform, own + slots}};
          tile.batch.slots = own;
          tile.batch.sums = own + 2 * slots;
          for (Index number = batches.begin; number < batches.end; ++number) {
            tile.batch.select(number, rows);
            any.run(tile);
          }
        });
      },
      job);
}
template void run_with_fftw(Context&, const Transform&, const Job<float>&);
template void run_with_fftw(Context&, const Transform&, const Job<double>&);

}  // namespace framepipe::fft
