// Plans and launches jobs on long segments: two trips through memory for a transform, and three for a filter.
#include <algorithm>

#include "kernels/fft/layout.hpp"
#include "kernels/fft/matrices.cuh"
#include "kernels/fft/matrix_shape.hpp"
#include "kernels/fft/tiles.hpp"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;

struct MatrixPlan {
  std::optional<MatrixShape> shape;
  int residues = 0;
  std::vector<Table<Value>> column_twiddles;
  Table<int> bin_places;
  Table<Value> residue_twiddles;
  Table<Value> row_twiddles;

  explicit MatrixPlan(const Transform& transform) : shape(matrix_shape(transform.size())) {
    if (!shape) return;
    residues = transform.paired() ? shape->height / 2 + 1 : shape->height;
    std::vector<int> places(shape->height + 1);
    int span = shape->height;
    for (const int radix : shape->column_radices) {
      const int done = shape->height / span;
      span /= radix;
      for (int k = 0; k < shape->height; ++k) places[k] += k / done % radix * span;
      column_twiddles.push_back(twiddle_table(span, round_up(radix, 2), span * radix));
    }
    bin_places = Table(std::move(places));

    std::vector<Value> turns;
    for (Index leg = 0; leg < residues * shape->first_radix; ++leg) {
      for (int b = 0; b < RowPasses::widest; ++b) {
        const Index point = leg % shape->first_radix * shape->second_radix + b;
        turns.push_back(root_of_unity<float>(leg / shape->first_radix * point, transform.size()));
      }
    }
    residue_twiddles = Table(std::move(turns));
    row_twiddles = twiddle_table(shape->first_radix, RowPasses::widest, shape->width());
  }

  ColumnPasses column_passes(Context& context, int columns) const {
    ColumnPasses passes{.bin_places = context.table(bin_places), .columns = columns};
    int span = shape->height;
    for (const int radix : shape->column_radices) {
      span /= radix;
      passes.passes[passes.count] = {radix, span, SmallDivisor(span), context.table(column_twiddles[passes.count])};
      ++passes.count;
    }
    return passes;
  }
};

template <class AnyJob>
bool run(GpuContext& gpu, const Transform& transform, const AnyJob& job) {
  constexpr bool inverse = std::is_same_v<AnyJob, InverseJob<float>>;
  const MatrixPlan& plan = transform.plan<MatrixPlan>();
  if (!plan.shape) return false;
  // The scratch has room for two batches: one and a half, and their padding.
  Index at_once = std::min(job.rows.count(), batch_rows(Backend::cuda, transform, job.rows.count()) * 3 / 2);
  if (at_once < job.rows.count() && at_once > 32) at_once = at_once / 32 * 32;
  const bool interleaved = (inverse ? job.out : job.in).columns() && at_once >= 16;
  const auto padded = [&](Index count) { return round_up(count, count >= 128 ? 16 : interleaved ? 4 : 1); };
  const int columns = columns_per_block(gpu, plan.shape->height);
  if (columns == 0) return false;

  const ColumnPasses column_passes = plan.column_passes(gpu, columns);
  const RowPasses row_passes{plan.shape->first_radix, plan.shape->second_radix, gpu.table(plan.residue_twiddles),
                             gpu.table(plan.row_twiddles)};
  Matrices matrices{.slots = gpu.scratch<Value>(padded(at_once) * plan.residues * plan.shape->width()),
                    .means = gpu.scratch<float>(at_once),
                    .rows = job.rows,
                    .interleaved = interleaved,
                    .height = plan.shape->height,
                    .width = plan.shape->width(),
                    .paired = transform.paired(),
                    .residues = plan.residues};
  for (; matrices.first < job.rows.count(); matrices.first += at_once) {
    matrices.count = static_cast<int>(std::min(at_once, job.rows.count() - matrices.first));
    matrices.pitch = static_cast<int>(padded(matrices.count));
    if constexpr (!inverse) transform_columns(gpu, matrices, column_passes, job.in, job.loading);
    run_on_rows(gpu, matrices, row_passes, job);
    if constexpr (inverse) restore_columns(gpu, matrices, column_passes, job.out, Finish::plain, job.in, false);
    if constexpr (std::is_same_v<AnyJob, FilterJob<float>>) {
      restore_columns(gpu, matrices, column_passes, job.out, job.finish, job.in, job.loading.centred);
    }
  }
  return true;
}

}  // namespace

bool run_as_matrices(Context& context, const Transform& transform, const Job<float>& job) {
  return std::visit(
      [&]<class AnyJob>(const AnyJob& any) {
        if constexpr (AnyJob::sums) {
          return false;
        } else {
          return run(gpu_of(context), transform, any);
        }
      },
      job);
}

}  // namespace framepipe::fft
