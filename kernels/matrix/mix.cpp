#include "kernels/matrix/mix.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/matrix/sparse.hpp"
#include "kernels/matrix/views.hpp"
#include "kernels/reshape/reshape.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/values/values.hpp"

namespace framepipe {
namespace {

using MixWeights = std::vector<std::complex<double>>;

/// Of the rows that the CPU's sparse form keeps in cache together.
constexpr Index chunk_bytes = 128 << 10;

/// The rows of both matrices have adjacent values.
template <class T>
void sparse_rows(const SparseProduct<T>& job) {
  const Index parts = job.in.type.parts();
  const Index width = job.width();
  for (Index row = 0; row < job.out.rows; ++row) {
    T* __restrict to = reinterpret_cast<T*>(job.out.data) + row * job.out.row_stride * parts;
    const auto term = [&](Index k) {
      const Index place = k * job.out.rows + row;
      return std::pair{job.weights[place],
                       reinterpret_cast<const T*>(job.in.data) + job.sources[place] * job.in.row_stride * parts};
    };
    std::fill_n(to, width, 0);
    Index k = 0;
    for (; k + 1 < job.counts[row]; k += 2) {
      const auto [a, x] = term(k);
      const auto [b, y] = term(k + 1);
      for (Index j = 0; j < width; ++j) to[j] += a * x[j] + b * y[j];
    }
    if (k == job.counts[row]) continue;
    const auto [a, x] = term(k);
    for (Index j = 0; j < width; ++j) to[j] += a * x[j];
  }
}

/// The sparse form has real weights only. Others need complex data, and none of them may be 0.
template <class T>
class Mix final : public Operation {
 public:
  Mix(const ArrayInfo& array, const MixWeights& matrix)
      : Operation("mix", array, resized(array, Role::vector, std::ssize(matrix) / array.shape.vector, array.type),
                  {.needs = {Need::point, Need::whole, Need::point}}),
        rows_(output().shape.vector),
        columns_(array.shape.vector) {
    std::vector<T> dense(matrix.size() * array.type.parts());
    std::vector<std::int32_t> counts(rows_);
    std::vector<std::int32_t> sources;
    std::vector<T> weights;
    for (Index row = 0; row < rows_; ++row) {
      double largest = 0;
      for (Index column = 0; column < columns_; ++column) {
        const std::complex<double> weight = matrix[row * columns_ + column];
        if (weight == 0.0) continue;
        const Index place = counts[row]++ * rows_ + row;
        sources.resize(std::max(std::ssize(sources), counts[row] * rows_));
        weights.resize(sources.size());
        sources[place] = static_cast<std::int32_t>(column);
        T* parts = &dense[(row * columns_ + column) * array.type.parts()];
        weights[place] = parts[0] = static_cast<T>(weight.real());
        if (weight.imag() != 0) parts[1] = static_cast<T>(weight.imag());
        real_weights_ = real_weights_ && weight.imag() == 0;
        largest = std::max(largest, std::abs(weight));
        ++terms_;
      }
      own_traits().least_safe_input =
          std::max(traits().least_safe_input, least_to_multiply(array.type.scalar, largest));
    }
    dense_ = Table(std::move(dense));
    counts_ = Table(std::move(counts));
    sources_ = Table(std::move(sources));
    weights_ = Table(std::move(weights));
    const bool sparse = is_sparse(Backend::cpu);
    own_traits().cost = 1 + static_cast<double>(sparse ? 8 * terms_ / columns_ : rows_) / 32;
    own_traits().lines_wanted = sparse ? 1 : 256;
    own_traits().wide_tiles = true;
  }

  /// The CPU's SIMD lanes run along the result's rows, which a few vectors would not fill.
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Shape& shape = input().shape;
    const bool narrow = backend == Backend::cpu && rows_ < 8 && fastest_role(at_hand, shape) == Role::vector;
    return narrow ? with_fastest(at_hand, shape.sample >= shape.frame ? Role::sample : Role::frame) : at_hand;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index chunks = backend == Backend::cpu ? (rows_ + columns_) * (chunk() + 32) * input().type.bytes() : 0;
    return chunks + product_scratch_bytes(backend, input().type, 1, rows_, in.frame * in.sample, columns_);
  }

  void run(Context& context, const Call& call) const override {
    // A dense product would multiply missing values by the zeros.
    const bool sparse = is_sparse(context.backend()) || (call.missing && terms_ < rows_ * columns_);
    if (sparse && context.backend() == Backend::cpu) return run_in_chunks(context, call);
    auto [outer, inner] = roles_across(call.in, Role::vector);
    if (call.in.stride[inner] != 1 && call.in.size(outer) > call.in.size(inner)) std::swap(outer, inner);
    const std::optional<Matrices> flat_in = flat_matrix(call.in, Role::vector);
    const std::optional<Matrices> flat_out = flat_matrix(call.out, Role::vector);
    const bool flat = flat_in && flat_out;
    const Matrices in = flat ? *flat_in : matrices_of(call.in, Role::vector, inner);
    const Matrices out = flat ? *flat_out : matrices_of(call.out, Role::vector, inner);
    const Index batch = flat ? 1 : call.in.size(outer);
    if (sparse) return run_items(context, sparse_product(context, in, out, batch), SparseProduct<T>::each);
    Matrices matrix = dense_matrices(const_cast<T*>(context.table(dense_)), input().type, rows_, columns_);
    matrix.batch_stride = 0;
    multiply(context, {.left = matrix, .right = in, .result = out, .batch = batch});
  }

 private:
  bool is_sparse(Backend backend) const {
    if (!real_weights_) return false;
    return backend == Backend::cpu ? 8 * terms_ <= rows_ * columns_
                                   : terms_ <= 8 * (rows_ + columns_) || 24 * terms_ <= rows_ * columns_;
  }

  Index chunk() const { return std::max<Index>(chunk_bytes / input().type.bytes() / columns_ / 32 * 32, 128); }

  SparseProduct<T> sparse_product(Context& context, const Matrices& in, const Matrices& out, Index batch) const {
    return {context.table(counts_), context.table(sources_), context.table(weights_), in, out, batch};
  }

  /// Each chunk becomes rows of adjacent values, where it does not have them.
  void run_in_chunks(Context& context, const Call& call) const {
    const Order order = with_fastest(call.in.order, Role::vector);
    const auto [outer, inner] = roles_across(call.in, Role::vector);
    Shape shape{1, 1, 1};
    shape[inner] = std::min(chunk(), call.in.size(inner));
    shape[outer] = chunk() / shape[inner];
    shape.vector = rows_;
    const Tiling chunks(call.out.box, shape, order);
    for (Index i = 0; i < chunks.size(); ++i) {
      const ScratchScope scope(context);
      const View in = call.in.slice(with_range(chunks[i], Role::vector, call.in.box.vector));
      const View out = call.out.slice(chunks[i]);
      const auto as_rows = [&, slower = outer, faster = inner](const View& view) {
        const std::optional<Matrices> flat = flat_matrix(view, Role::vector);
        if (flat && flat->column_stride == 1) return view;
        View rows = dense_view(nullptr, view.type, view.box, {Role::vector, slower, faster});
        rows.stride.vector += 16;  // Powers of two would share a few cache lines.
        rows.data = context.scratch<std::byte>(span_bytes(rows));
        return rows;
      };
      const View from = as_rows(in);
      const View to = as_rows(out);
      const auto matrix = [](const View& view) {
        return Matrices{view.data, view.type, view.size(Role::vector), view.size(Role::frame) * view.size(Role::sample),
                        view.stride.vector};
      };
      if (from.data != in.data) copy_view(context, in, from);
      sparse_rows(sparse_product(context, matrix(from), matrix(to), 1));
      if (to.data != out.data) copy_view(context, to, out);
    }
  }

  Index rows_;
  Index columns_;
  Index terms_ = 0;  ///< The weights other than 0.
  bool real_weights_ = true;
  Table<T> dense_;  ///< Complex if the data is.
  Table<std::int32_t> counts_;
  Table<std::int32_t> sources_;
  Table<T> weights_;
};

std::shared_ptr<const Operation> one_product(const ArrayInfo& array, const MixWeights& matrix) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<Mix<T>>(array, matrix);
  });
}

/// Puts `i * x` beside each vector `x`, so that the weights' two parts are real weights of their own.
Operations mix_by_parts(const ArrayInfo& array, const MixWeights& matrix) {
  std::vector<Index> twice(2 * array.shape.vector);
  std::vector<double> is_first(twice.size());
  for (Index i = 0; i < std::ssize(twice); ++i) {
    twice[i] = i / 2;
    is_first[i] = i % 2 == 0 ? 1 : 0;
  }
  MixWeights parts;
  parts.reserve(2 * matrix.size());
  for (const std::complex<double> weight : matrix) parts.insert(parts.end(), {weight.real(), weight.imag()});

  Operations steps{select_points(array, Role::vector, twice)};
  steps.push_back(complex_gain(steps.back()->output(), Role::vector, is_first, {is_first.rbegin(), is_first.rend()}));
  steps.push_back(one_product(steps.back()->output(), parts));
  return steps;
}

}  // namespace

Operations mix(const ArrayInfo& array, const MixWeights& matrix, bool complex_weights) {
  if (complex_weights && std::ranges::count(matrix, 0.0) > 0) return mix_by_parts(array, matrix);
  if (!complex_weights || array.type.complex) return {one_product(array, matrix)};
  const std::shared_ptr<const Operation> as_complex = complex_gain(array, Role::vector, {1}, {0});
  return {as_complex, one_product(as_complex->output(), matrix)};
}

}  // namespace framepipe
