// Plans and launches jobs on tiles in shared memory: one read and one write of the data, whatever the job.
#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "kernels/fft/layout.hpp"
#include "kernels/fft/shared_tile.cuh"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {
namespace {

/// This bound leaves each thread 80 registers, enough for a radix-16 butterfly and its twiddles.
constexpr int most_threads = 768;
/// Half a warp reads 8-byte slots at once, from this many banks.
constexpr int banks = 16;

template <class AnyJob>
__global__ void __launch_bounds__(most_threads, 1)
    run_tiles(const __grid_constant__ SharedShape shape, const __grid_constant__ AnyJob job) {
  SharedTile tile(shape, job.rows);
  job.run(tile);
}

struct SharedPlan {
  struct PassTables {
    Table<int> first_slots;
    Table<Complex<float>> twiddles;
  };
  Layout layout;
  std::vector<PassTables> passes;
  Table<int> point_slots;
  Table<int> bin_slots;
  Table<Complex<float>> pair_twiddles;
  int workers = 1;

  /// Short rows take narrow radices, so that a row has enough threads to read whole sectors.
  explicit SharedPlan(const Transform& transform)
      : layout(transform.points(), transform.points() <= 16   ? 4
                                   : transform.points() <= 64 ? 8
                                                              : 16),
        point_slots(layout.point_slots),
        bin_slots(layout.bin_slots) {
    const auto points = static_cast<int>(transform.points());
    int widest = 2;
    for (const Layout::Pass& pass : layout.passes) {
      passes.push_back(tables_of(pass, points));
      widest = std::max(widest, pass.radix);
    }
    std::vector<Complex<float>> twiddles;
    for (int k = 0; transform.paired() && k <= points / 2; ++k) twiddles.push_back(root_of_unity<float>(k, 2 * points));
    pair_twiddles = Table(std::move(twiddles));

    // Two narrow butterflies a thread halve the time spent finding the row.
    const int butterflies = points / (widest == 10 && points > 320 ? 20 : widest);
    const auto share = static_cast<unsigned>(ceil_div(butterflies, ceil_div(butterflies, most_threads)));
    workers = static_cast<int>(share <= 32 ? std::bit_ceil(share) : round_up(share, 32));
  }

  PassTables tables_of(const Layout::Pass& pass, int points) const {
    // Any order of butterflies will do after the first pass, so neighbours are taken from different banks.
    const int length = pass.radix * pass.span;
    std::vector<std::array<int, 2>> order;
    std::array<int, banks> taken{};
    for (int j = 0; j < points / pass.radix; ++j) {
      const int point = j / pass.span * length + j % pass.span;
      const int bank = layout.point_slots[point] % banks;
      order.push_back({length == points ? j : taken[bank]++ * banks + bank, point});
    }
    std::sort(order.begin(), order.end());

    std::vector<int> first_slots;
    std::vector<Complex<float>> twiddles;
    for (const auto& [rank, point] : order) first_slots.push_back(layout.point_slots[point]);
    for (int power = 1; pass.span > 1 && power < pass.radix; power *= 2) {
      for (const auto& [rank, point] : order) twiddles.push_back(root_of_unity<float>(point % length * power, length));
    }
    return {Table(std::move(first_slots)), Table(std::move(twiddles))};
  }
};

/// Whether every slot of every segment is at an aligned 8-byte address that an int can reach.
bool has_aligned_slots(const Segments<float>& segments, const SharedShape& shape) {
  if (segments.complex) return segments.lines.point_stride / 2 * shape.passes[0].butterflies <= INT_MAX;
  return shape.paired && has_aligned_pairs(segments);
}

SharedShape shape_of(Context& context, const Transform& transform, const SharedPlan& plan) {
  SharedShape shape{};
  shape.points = static_cast<int>(transform.points());
  shape.paired = transform.paired();
  for (const Layout::Pass& pass : plan.layout.passes) {
    const SharedPlan::PassTables& tables = plan.passes[shape.pass_count];
    shape.passes[shape.pass_count++] = {pass.radix, pass.stride, shape.points / pass.radix,
                                        context.table(tables.first_slots), context.table(tables.twiddles)};
  }
  shape.point_slots = context.table(plan.point_slots);
  shape.bin_slots = context.table(plan.bin_slots);
  shape.pair_twiddles = context.table(plan.pair_twiddles);
  shape.workers = plan.workers;
  shape.sums_offset = plan.layout.slots;
  return shape;
}

template <class AnyJob>
bool launch(GpuContext& gpu, SharedShape shape, const AnyJob& job) {
  constexpr int sector_floats = 8;
  shape.columns = job.rows.columns;
  const int fewest_rows = shape.columns ? sector_floats / static_cast<int>(job.in.parts()) : 1;
  while (shape.workers * fewest_rows > most_threads) shape.workers /= 2;
  const int block_threads = shape.columns ? 256 : 128;
  const int rows = std::max<int>(fewest_rows, std::bit_floor(static_cast<unsigned>(block_threads / shape.workers)));
  shape.one_warp = !shape.columns && shape.workers <= 32;

  // Rows that share half a warp start in different banks.
  const int spacing = shape.columns ? std::max(1, banks / rows) : std::min(shape.workers, banks);
  shape.pitch = shape.sums_offset + (job.sums ? shape.points + 1 : 0);
  while (spacing < banks && shape.pitch % (2 * spacing) != spacing) ++shape.pitch;
  const Index bytes = Index{rows} * shape.pitch * sizeof(Complex<float>);
  if (bytes > gpu.properties().shared_bytes_per_block) return false;

  const bool direct = has_direct_pass(shape.passes[0].radix);
  shape.direct_in = direct && has_aligned_slots(job.in, shape);
  shape.direct_out = direct && has_aligned_slots(job.out, shape);
  if constexpr (std::is_same_v<AnyJob, FilterJob<float>>) {
    if (job.finish != Finish::plain) shape.direct_out &= job.finish == Finish::envelope && shape.direct_in;
  }
  gpu.launch(run_tiles<AnyJob>, blocks_for(job.rows.count(), rows),
             shape.columns ? dim3(rows, shape.workers) : dim3(shape.workers, rows), bytes, shape, job);
  return true;
}

}  // namespace

bool run_in_shared_memory(Context& context, const Transform& transform, const Job<float>& job) {
  const SharedShape shape = shape_of(context, transform, transform.plan<SharedPlan>());
  return std::visit([&](const auto& any) { return launch(gpu_of(context), shape, any); }, job);
}

}  // namespace framepipe::fft
