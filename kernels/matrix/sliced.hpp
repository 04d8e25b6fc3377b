// What the two back ends do of a product.
#pragma once

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// A product whose sums are cut into slices. Result and addend have a matrix for each slice of each item.
struct SlicedProduct : Product {
  Index slices = 1;
  Index slice_depth = 0;

  FRAMEPIPE_HD Range terms_of(Index slice) const {
    const Index end = (slice + 1) * slice_depth;
    return {slice * slice_depth, end < left.columns ? end : left.columns};
  }
};

void multiply_on_cpu(const SlicedProduct& product);
void multiply_on_gpu(Context& context, const SlicedProduct& product);

/// Adds up the slices in order. An item is one real number of the result.
template <class T>
struct JoinSlices {
  Product product;
  const T* partial;
  Index slices;

  FRAMEPIPE_HD Index parts() const { return product.result.type.parts(); }
  FRAMEPIPE_HD Index width() const { return product.result.columns * parts(); }
  FRAMEPIPE_HD Index size() const { return product.batch * product.result.rows * width(); }

  FRAMEPIPE_HD void operator()(Index number) const {
    const Index area = product.result.rows * width();
    const Index item = number / area;
    const Index row = number % area / width();
    const Index across = number % width();
    if (product.lower && across / parts() > row) return;
    const auto place = [&](const Matrices& of) -> T& {
      const Index value = item * of.batch_stride + row * of.row_stride + across / parts() * of.column_stride;
      return reinterpret_cast<T*>(of.data)[value * parts() + across % parts()];
    };
    T sum = product.addend.data != nullptr ? place(product.addend) : 0;
    for (Index slice = 0; slice < slices; ++slice) sum += partial[(item * slices + slice) * area + number % area];
    place(product.result) = sum;
  }
};

}  // namespace framepipe
