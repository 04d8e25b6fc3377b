#include "kernels/matrix/eigen.hpp"

#include "kernels/matrix/tridiagonal.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe {
namespace {

/// Whole SIMD vectors, with no power of two between rows.
Index pitch_for(Index size) { return round_up(size, 8) | 8; }

}  // namespace

Eigenpairs strongest_eigenpairs(Context& context, const Matrices& matrices, Index batch, Index count) {
  const Index size = matrices.rows;
  const Index parts = matrices.type.parts();
  const auto rows = [&](Index each, Index planes) {
    return SplitRows{context.scratch<double>(batch * each * planes * pitch_for(size)), pitch_for(size), planes};
  };
  const Eigenpairs pairs{count, context.scratch<double>(batch), context.scratch<double>(batch * count),
                         rows(count, parts)};
  const ScratchScope scope(context);
  const eigen::Work work{.batch = batch,
                         .size = size,
                         .pairs = pairs,
                         .matrices = rows(size, parts),
                         .reflectors = rows(size, parts),
                         .bands = context.scratch<double>(batch * eigen::Work::band_numbers(size)),
                         .iterates = rows(count, 3)};
  run_items(context, eigen::FindTraces{matrices, batch, pairs.traces}, size);
  if (matrices.type.complex) {
    run_items(context, eigen::Unfold<Complex<double>>{matrices, work}, 8);
  } else {
    run_items(context, eigen::Unfold<double>{matrices, work}, 8);
  }
  FRAMEPIPE_ON_BACKEND(context, eigen::solve_on_cpu(work), eigen::solve_on_gpu(context, work));
  return pairs;
}

Index eigenpairs_scratch_bytes(Backend backend, Type type, Index batch, Index size, Index count) {
  const Index rows = (2 * size + count) * type.parts() + 3 * count + 4;
  const Index own = rows * pitch_for(size) * Index{sizeof(double)};
  return batch * (own + (backend == Backend::cuda ? eigen::gpu_scratch_values(size) * type.bytes() : 0));
}

}  // namespace framepipe
