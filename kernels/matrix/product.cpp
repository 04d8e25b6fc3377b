#include "kernels/matrix/product.hpp"

#include <algorithm>

#include "kernels/matrix/sliced.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe {
namespace {

/// A small result of long sums has too few tiles to share out. The slices' results stay smaller than the factors.
Index most_slices(Backend backend, Index batch, Index rows, Index columns, Index depth) {
  const Index tiles = batch * ceil_div(rows, 64) * ceil_div(columns, 64);
  const Index wanted = (backend == Backend::cuda ? 4096 : 64) / tiles;
  return std::max<Index>(std::min(wanted, depth / std::max<Index>(2048, 4 * std::min(rows, columns))), 1);
}

}  // namespace

void multiply(Context& context, const Product& product) {
  SlicedProduct sliced{product};
  if (product.result.column_stride != 1 && !product.lower) {  // Kernels store along rows.
    sliced.left = product.right.transposed();
    sliced.right = product.left.transposed();
    sliced.result = product.result.transposed();
    sliced.addend = product.addend.transposed();
  }
  const Product whole = sliced;
  const Matrices& result = whole.result;
  const Index depth = whole.left.columns;
  const Index most = most_slices(context.backend(), whole.batch, result.rows, result.columns, depth);
  sliced.slice_depth = round_up(ceil_div(depth, most), 32);
  sliced.slices = ceil_div(depth, sliced.slice_depth);
  const ScratchScope scope(context);
  if (sliced.slices > 1) {
    const Index values = whole.batch * sliced.slices * result.rows * result.columns;
    sliced.result = dense_matrices(context.scratch<std::byte>(values * result.type.bytes()), result.type, result.rows,
                                   result.columns);
    sliced.addend = {};
  }
  FRAMEPIPE_ON_BACKEND(context, multiply_on_cpu(sliced), multiply_on_gpu(context, sliced));
  if (sliced.slices == 1) return;
  with_precision(result.type.scalar, [&]<class T>(T) {
    run_items(context, JoinSlices<T>{whole, reinterpret_cast<const T*>(sliced.result.data), sliced.slices},
              sliced.slices);
  });
}

Index product_scratch_bytes(Backend backend, Type result, Index batch, Index rows, Index columns, Index depth) {
  const Index slices = most_slices(backend, batch, rows, columns, depth);
  return slices > 1 ? batch * slices * rows * columns * result.bytes() : 0;
}

}  // namespace framepipe
