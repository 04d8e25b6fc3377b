#include "kernels/fft/transform.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/fft/cpu_batch.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/matrix_shape.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe::fft {
namespace {

constexpr Index most_lane_points = 32768;
/// Eight real or four complex columns of a transform of this size fit in a block's shared memory.
constexpr Index most_shared_column_size = 2048;
/// Beyond this a batch has too few rows to read columns in whole memory sectors.
constexpr Index most_batch_column_points = 262144;
/// Above this prime factor, cuFFT turns to convolutions of up to four times the length.
constexpr Index largest_library_radix = 127;

/// The work area of cuFFT, in batches.
Index library_copies(const Transform& transform) {
  return is_smooth(transform.points(), largest_library_radix) ? 1 : 8;
}

}  // namespace

Index batch_rows(Backend backend, const Transform& transform, Index rows) {
  const Index row_bytes = batch_pitch(transform) * transform.slot_bytes();
  // On a GPU, larger is faster; but with its work area, a batch stays a small part of what the block needs anyway.
  const Index share = rows * row_bytes / (4 + 4 * library_copies(transform));
  const Index bytes = backend == Backend::cuda ? std::clamp(share, Index{16} << 20, Index{256} << 20) : 256 << 10;
  const Index fitting = bytes / row_bytes;
  return std::clamp<Index>(fitting > 8 ? round_up(fitting, 8) : fitting, 1, std::max<Index>(rows, 1));
}

Index worker_count(const Transform& transform, Index rows, bool sums) {
  const Index points = rows * transform.points();
  // A row with sums has up to some hundred segments, so a tile's worth of short rows is enough for a thread.
  const Index workers = sums ? std::max(points >> 16, std::min(rows / 16, points >> 11)) : points >> 19;
  return std::clamp<Index>(std::min(rows, workers), 1, thread_limit());
}

void share_tiles(Index tiles, Index workers, FunctionRef<void(Index, Range)> work) {
  parallel_for(workers, [&](Index worker) {
    work(worker, {tiles * worker / workers, tiles * (worker + 1) / workers});
  });
}

bool Transform::has_own_kernels(Index most_points) const {
  return type_.scalar == Scalar::f32 && points() >= 2 && points() <= most_points && is_smooth(points());
}

bool Transform::suits_lanes(Index rows) const { return has_own_kernels(most_lane_points) && 3 * rows >= lane_count(); }

#if FRAMEPIPE_CUDA
bool Transform::run_with_own_gpu_kernels(Context& context, const Job<float>& job) const {
  if (run_in_registers(context, *this, job) || run_by_chirps(context, *this, job)) return true;
  const bool columns = std::visit([](const auto& any) { return any.in.columns() || any.out.columns(); }, job);
  const bool long_lines = size_ > most_shared_column_size;
  // A few long columns in shared memory are slower than a transform's two trips, but not than a filter's three.
  const bool filter = std::holds_alternative<FilterJob<float>>(job);
  // Nor, up to twice that length, where only the start of each result is kept, as a row.
  const auto* inverse = std::get_if<InverseJob<float>>(&job);
  const bool cropped = inverse != nullptr && inverse->out.rows() && 3 * inverse->out.used <= size_ &&
                       size_ <= 2 * most_shared_column_size;
  if (columns && long_lines && !filter && !cropped && run_as_matrices(context, *this, job)) return true;
  if (has_own_kernels(most_shared_points) && run_in_shared_memory(context, *this, job)) return true;
  return long_lines && run_as_matrices(context, *this, job);
}
#endif

template <class T>
void Transform::run(Context& context, const Job<T>& job) const {
  const Rows rows = std::visit([](const auto& any) { return any.rows; }, job);
  if (rows.count() == 0) return;
  const ScratchScope scope(context);
  if constexpr (std::is_same_v<T, float>) {
    // The lanes of a correlation must share their reference.
    const Index together = std::holds_alternative<CorrelationJob<T>>(job) ? rows.run : rows.count();
    if (context.backend() == Backend::cpu && suits_lanes(together)) return run_on_lanes(context, *this, job);
    if (FRAMEPIPE_ON_BACKEND(context, false, run_with_own_gpu_kernels(context, job))) return;
  }
  FRAMEPIPE_ON_BACKEND(context, run_in_batches(context, *this, job), run_with_cufft(context, *this, job));
}
template void Transform::run(Context&, const Job<float>&) const;
template void Transform::run(Context&, const Job<double>&) const;

Index Transform::scratch_bytes(Backend backend, Index rows, bool sums) const {
  const Index row_bytes = batch_pitch(*this) * slot_bytes();
  const Index sum_copies = sums ? 1 : 0;
  if (backend == Backend::cuda) {
    return (1 + sum_copies + library_copies(*this)) * batch_rows(backend, *this, rows) * row_bytes;
  }
  // Padding takes a tile to less than 1.5 slots a point.
  const Index lane_bytes = suits_lanes(rows) ? (3 + 2 * sum_copies) * lane_count() * row_bytes / 2 : 0;
  return std::max(worker_count(*this, rows, sums) * lane_bytes, cpu_batch_bytes(*this, rows, sums));
}

Index Transform::fewest_columns(Backend backend) const {
  const bool columns = backend == Backend::cpu               ? has_own_kernels(most_lane_points)
                       : has_own_kernels(most_shared_points) ? size_ <= most_shared_column_size
                                                             : points() <= most_batch_column_points;
  return columns ? 16 : LineOperation::rows_only;
}

bool Transform::transposes_freely(Backend backend) const {
  return backend == Backend::cuda && type_.scalar == Scalar::f32 && size_ > most_shared_column_size &&
         matrix_shape(size_).has_value();
}

}  // namespace framepipe::fft
