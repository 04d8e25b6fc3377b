#include "kernels/fft/cpu_batch.hpp"

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/fft/cpu_sweeps.hpp"
#include "kernels/fft/line_plan.hpp"

namespace framepipe::fft {
namespace {

/// The slots of a long row that one thread sweeps at a time.
constexpr Index share_of_row = 1 << 16;

template <LineCount lines>
struct CachedMethod : LineMethod {
  explicit CachedMethod(const Transform& transform)
      : LineMethod(line_method(transform.points(),
                               transform.slot_bytes() == sizeof(Complex<float>) ? Scalar::f32 : Scalar::f64, lines)) {}
};

template <class T, LineCount lines>
struct CachedPlan {
  std::unique_ptr<const LinePlan<T>> plan;

  explicit CachedPlan(const Transform& transform)
      : plan(make_line_plan<T>(line_method(transform.points(), type_of<T>.scalar, lines))) {}
};

bool fills_lanes(const Transform& transform, Index rows) {
  return 3 * rows >= 2 * transform.plan<CachedMethod<LineCount::few>>().lanes;
}

const LineMethod& method_for(const Transform& transform, Index rows) {
  if (fills_lanes(transform, rows)) return transform.plan<CachedMethod<LineCount::many>>();
  return transform.plan<CachedMethod<LineCount::few>>();
}

template <class T>
const LinePlan<T>& plan_for(const Transform& transform, Index rows) {
  // Long lines have one method, whose tables are too large to hold twice.
  if (method_for(transform, rows).as_matrix()) return *transform.plan<CachedPlan<T, LineCount::few>>().plan;
  return *transform.plan<CachedPlan<T, LineCount::many>>().plan;
}

template <class T>
struct CpuDevice {
  const LinePlan<T>& plan;
  Workspace work;

  template <class Sweep>
  void sweep(const Batch<T>& batch, Index slots, bool columns, const Sweep& step) const {
    // Neighbouring columns share cache lines, so they advance together.
    const Index stretch = columns && batch.count > 1 ? 64 : share_of_row;
    parallel_ranges(slots, share_of_row, [&](Range share) {
      for (Index begin = share.begin; begin < share.end; begin += stretch) {
        const Index end = std::min(begin + stretch, share.end);
        for (Index row = 0; row < batch.count; ++row) sweep_stripe(step, batch, {row, begin, end, 1});
      }
    });
  }

  void transform(const Batch<T>& batch, bool inverse) const {
    plan.run(batch.slots, batch.count, batch.pitch, inverse, work);
  }
};

}  // namespace

template <class T>
void run_in_batches(Context& context, const Transform& transform, const Job<T>& job) {
  std::visit(
      [&](const auto& any) {
        const Index rows = batch_rows(Backend::cpu, transform, any.rows.count());
        const Index workers = worker_count(transform, any.rows.count(), any.sums);
        const Index slots = rows * batch_pitch(transform);
        const Index buffers = any.sums ? 2 : 1;
        auto* memory = context.scratch<Complex<T>>(workers * buffers * slots);
        const Index threads = thread_limit();
        const Index blocks = method_for(transform, any.rows.count()).work_blocks(threads);
        auto* work = context.scratch<WorkBlock>(workers * blocks);
        const LinePlan<T>& plan = plan_for<T>(transform, any.rows.count());
        const Batch<T> batch(context, transform, any.rows);
        share_tiles(ceil_div(any.rows.count(), rows), workers, [&](Index worker, Range batches) {
          Complex<T>* own = memory + worker * buffers * slots;
          BatchTile<T, CpuDevice<T>> tile{batch, {plan, {work + worker * blocks, threads}}};
          tile.batch.slots = own;
          tile.batch.sums = own + slots;
          for (Index number = batches.begin; number < batches.end; ++number) {
            check_interrupt();
            tile.batch.select(number, rows);
            any.run(tile);
          }
        });
      },
      job);
}
template void run_in_batches(Context&, const Transform&, const Job<float>&);
template void run_in_batches(Context&, const Transform&, const Job<double>&);

Index cpu_batch_bytes(const Transform& transform, Index rows, bool sums) {
  const Index batch_bytes = batch_rows(Backend::cpu, transform, rows) * batch_pitch(transform) * transform.slot_bytes();
  // A job with fewer rows may take the other method.
  const LineMethod& most = method_for(transform, rows);
  const LineMethod& least = method_for(transform, 1);
  const Index blocks = std::max(most.work_blocks(thread_limit()), least.work_blocks(thread_limit()));
  const Index worker_bytes = (sums ? 2 : 1) * batch_bytes + blocks * Index{sizeof(WorkBlock)};
  return worker_count(transform, rows, sums) * worker_bytes + std::max(most.table_bytes(), least.table_bytes());
}

}  // namespace framepipe::fft
