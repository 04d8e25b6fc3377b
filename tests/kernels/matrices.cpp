// Matrix products, below the stages that use them.
#include <doctest/doctest.h>

#include <cmath>

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/devices.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

struct Queue {
  explicit Queue(Backend backend) : gpu(backend == Backend::cuda ? open_gpu(0) : nullptr) {}
  Context& context() const { return gpu ? gpu->context() : *cpu; }

  std::unique_ptr<GpuQueue> gpu;
  std::unique_ptr<Context> cpu = make_cpu_context();
};

/// Calls `visit(number in the array, number in memory)` for each real number.
void pair_up(const Array& array, const Matrices& stored, const std::function<void(Index, Index)>& visit) {
  for (Index i = 0; i < count(array.shape); ++i) {
    const Index row = i / stored.columns;
    const Index place = row / stored.rows * stored.batch_stride + row % stored.rows * stored.row_stride +
                        i % stored.columns * stored.column_stride;
    for (Index part = 0; part < stored.type.parts(); ++part) visit(2 * i + part, place * stored.type.parts() + part);
  }
}

/// One matrix for each frame, with NaN between the rows, or between the columns if it is `turned`.
Matrices store(Context& context, const Array& array, Type type, bool turned = false, Index padding = 0) {
  const Index lines = turned ? array.shape.sample : array.shape.vector;
  const Index length = turned ? array.shape.vector : array.shape.sample;
  Matrices stored{nullptr, type, lines, length, length + padding, 1, lines * (length + padding)};
  const Index numbers = array.shape.frame * stored.batch_stride * type.parts();
  stored.data = context.scratch<std::byte>(numbers * bytes_of(type.scalar));
  if (turned) stored = stored.transposed();
  std::vector<double> wide(numbers, NAN);
  pair_up(array, stored, [&](Index i, Index j) { wide[j] = reinterpret_cast<const double*>(array.values.data())[i]; });
  const std::vector<float> narrow(wide.begin(), wide.end());
  context.upload(stored.data, type.scalar == Scalar::f32 ? static_cast<const void*>(narrow.data()) : wide.data(),
                 numbers * bytes_of(type.scalar));
  return stored;
}

Array fetch(Context& context, const Matrices& stored, Index batch) {
  const Index numbers = batch * stored.batch_stride * stored.type.parts();
  const bool single = stored.type.scalar == Scalar::f32;
  std::vector<double> wide(numbers);
  std::vector<float> narrow(numbers);
  context.download(single ? static_cast<void*>(narrow.data()) : wide.data(), stored.data,
                   numbers * bytes_of(stored.type.scalar));
  Array array({batch, stored.rows, stored.columns}, stored.type.complex);
  pair_up(array, stored,
          [&](Index i, Index j) { reinterpret_cast<double*>(array.values.data())[i] = single ? narrow[j] : wide[j]; });
  return array;
}

/// Each bit of `variant` turns one feature on.
void check_product(Context& context, Index batch, Index rows, Index columns, Index depth, unsigned variant) {
  const auto has = [&](unsigned bit) { return (variant >> bit & 1U) != 0; };
  const Type type{has(0) && has(1) ? Scalar::f64 : Scalar::f32, has(2)};
  const Type sums{has(0) ? Scalar::f64 : Scalar::f32, has(2)};
  const Array left = random_array({batch, rows, depth}, type.complex, 1);
  const Array right = random_array({batch, depth, columns}, type.complex, 2);
  Array want = random_array({batch, rows, columns}, type.complex, 3);
  const ScratchScope scope(context);
  Product product{.left = store(context, left, type, has(3), has(4) ? 4 : 1),
                  .right = store(context, right, type, has(5), has(4) ? 4 : 0),
                  .result = store(context, want, sums, has(6), 3),
                  .batch = batch,
                  .scale = -0.5,
                  .lower = has(7),
                  .exact_terms = has(1)};
  product.left.conjugated = has(8);
  product.right.conjugated = has(9);
  if (has(10)) product.addend = product.result;
  multiply(context, product);
  const Array got = fetch(context, product.result, batch);
  for (Index i = 0; i < count(want.shape); ++i) {
    const Index item = i / columns / rows;
    const Index row = i / columns % rows;
    Value sum;
    for (Index k = 0; k < depth; ++k) {
      const Value a = left(item, row, k);
      const Value b = right(item, k, i % columns);
      sum += (has(8) ? std::conj(a) : a) * (has(9) ? std::conj(b) : b);
    }
    const bool unwanted = product.lower && i % columns > row;
    want.values[i] = unwanted ? got.values[i] : (has(10) ? want.values[i] : 0) - 0.5 * sum;
  }
  INFO(rows, " x ", depth, " x ", columns, ", variant ", variant);
  CHECK_LE(relative_error(got, want), has(0) ? 1e-13 : 2e-6);
}

BACKEND_TEST("matrix products of any type, order and shape") {
  const Queue queue(backend);
  for (unsigned i = 0; i < 32; ++i) {
    const unsigned variant = i % 8 + (i * 2654435761U >> 24U << 3U);
    check_product(queue.context(), 2, 133, 141, 20, variant);
    check_product(queue.context(), 1, 7, 70, 532, variant ^ 0x7f8U);
    check_product(queue.context(), 2, 3, 5, 4501, variant ^ 0x2a8U);
    check_product(queue.context(), 1, 1, 1, 1, variant);
  }
}

}  // namespace
}  // namespace framepipe::test
