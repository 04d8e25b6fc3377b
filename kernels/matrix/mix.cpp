#include "kernels/matrix/mix.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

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
    const Index terms = job.counts[row];
    if (terms == 0) {
      std::fill_n(to, width, 0);
      continue;
    }
    const T lead = term(0).first;
    const T* base = term(0).second;
    const auto add_terms = [&](auto value) {
      const auto [second_weight, second] = terms % 2 == 0 ? term(1) : std::pair{T{0}, base};
      for (Index j = 0; j < width; ++j) to[j] = lead * base[j] + second_weight * value(second, j);
      for (Index k = 2 - terms % 2; k < terms; k += 2) {
        const auto [a, x] = term(k);
        const auto [b, y] = term(k + 1);
        for (Index j = 0; j < width; ++j) to[j] += a * value(x, j) + b * value(y, j);
      }
    };
    if (job.relative[row] != 0) {
      add_terms([base](const T* x, Index j) { return x[j] - base[j]; });
    } else {
      add_terms([](const T* x, Index j) { return x[j]; });
    }
  }
}

/// Whether a row nearly removes what its vectors have in common, as a montage does their offset. That would leave its
/// rounding, so such a row works on differences from one vector, which in turn gets the sum of the weights.
bool cancels(std::complex<double> sum, double squares) { return 64 * std::norm(sum) < squares; }

struct SparseTerm {
  Index source;
  double weight;
};

/// The tables of a SparseProduct.
template <class T>
class SparseRows {
 public:
  SparseRows() = default;
  SparseRows(Index rows, FunctionRef<std::vector<SparseTerm>(Index)> terms_of) {
    std::vector<std::int32_t> counts(rows);
    std::vector<std::uint8_t> relative(rows);
    std::vector<std::int32_t> sources;
    std::vector<T> weights;
    for (Index row = 0; row < rows; ++row) {
      std::vector<SparseTerm> terms = terms_of(row);
      double sum = 0;
      double squares = 0;
      for (const SparseTerm& term : terms) {
        sum += term.weight;
        squares += squared(term.weight);
      }
      if (cancels(sum, squares)) {
        relative[row] = 1;
        std::swap(terms[0],
                  *std::ranges::max_element(terms, {}, [](SparseTerm term) { return std::abs(term.weight); }));
        terms[0].weight = sum;
      }
      sources.resize(std::max(std::ssize(sources), std::ssize(terms) * rows));
      weights.resize(sources.size());
      for (const SparseTerm& term : terms) {
        const Index place = counts[row]++ * rows + row;
        sources[place] = static_cast<std::int32_t>(term.source);
        weights[place] = static_cast<T>(term.weight);
      }
    }
    counts_ = Table(std::move(counts));
    relative_ = Table(std::move(relative));
    sources_ = Table(std::move(sources));
    weights_ = Table(std::move(weights));
  }

  SparseProduct<T> product(Context& context, const Matrices& in, const Matrices& out, Index batch) const {
    return {context.table(counts_),
            context.table(sources_),
            context.table(weights_),
            context.table(relative_),
            in,
            out,
            batch};
  }

 private:
  Table<std::int32_t> counts_;
  Table<std::uint8_t> relative_;
  Table<std::int32_t> sources_;
  Table<T> weights_;
};

/// If most rows cancel: the vector that weighs most.
std::optional<Index> base_vector(const MixWeights& matrix, Index columns) {
  const Index rows = std::ssize(matrix) / columns;
  std::vector<double> of_columns(columns);
  Index cancelling = 0;
  for (Index row = 0; row < rows; ++row) {
    std::complex<double> sum;
    double squares = 0;
    for (Index column = 0; column < columns; ++column) {
      const std::complex<double> weight = matrix[row * columns + column];
      sum += weight;
      squares += std::norm(weight);
      of_columns[column] += std::norm(weight);
    }
    cancelling += cancels(sum, squares) ? 1 : 0;
  }
  if (2 * cancelling < rows) return std::nullopt;
  return std::ranges::max_element(of_columns) - of_columns.begin();
}

/// Two blocks as batches of matrices whose rows are the vectors.
std::tuple<Matrices, Matrices, Index> as_batches(const View& in, const View& out) {
  const std::optional<Matrices> flat_in = flat_matrix(in, Role::vector);
  const std::optional<Matrices> flat_out = flat_matrix(out, Role::vector);
  if (flat_in && flat_out) return {*flat_in, *flat_out, 1};
  auto [outer, inner] = roles_across(in, Role::vector);
  if (in.stride[inner] != 1 && in.size(outer) > in.size(inner)) std::swap(outer, inner);
  return {matrices_of(in, Role::vector, inner), matrices_of(out, Role::vector, inner), in.size(outer)};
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
    sparse_ = SparseRows<T>(rows_, [&](Index row) {
      std::vector<SparseTerm> terms;
      double largest = 0;
      for (Index column = 0; column < columns_; ++column) {
        const std::complex<double> weight = matrix[row * columns_ + column];
        if (weight != 0.0) terms.push_back({column, weight.real()});
        real_weights_ = real_weights_ && weight.imag() == 0;
        largest = std::max(largest, std::abs(weight));
      }
      terms_ += std::ssize(terms);
      own_traits().least_safe_input =
          std::max(traits().least_safe_input, least_to_multiply(array.type.scalar, largest));
      return terms;
    });
    make_dense_form(matrix);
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
    const Index chunks =
        backend == Backend::cpu ? (std::max(rows_, columns_) + columns_) * (chunk() + 32) * input().type.bytes() : 0;
    const Index differences = differences_ && !is_sparse(backend) ? count(in) * input().type.bytes() : 0;
    return chunks + differences +
           product_scratch_bytes(backend, input().type, 1, rows_, in.frame * in.sample, columns_);
  }

  void run(Context& context, const Call& call) const override {
    // A dense product would multiply missing values by the zeros.
    const bool sparse = is_sparse(context.backend()) || (call.missing && terms_ < rows_ * columns_);
    if (sparse) return run_sparse(context, sparse_, call.in, call.out);
    View from = call.in;
    if (differences_) {
      from =
          dense_view(context.scratch<std::byte>(count(from.box) * from.type.bytes()), from.type, from.box, from.order);
      run_sparse(context, *differences_, call.in, from);
    }
    const auto [in, out, batch] = as_batches(from, call.out);
    Matrices matrix = dense_matrices(const_cast<T*>(context.table(dense_)), input().type, rows_, columns_);
    matrix.batch_stride = 0;
    multiply(context, {.left = matrix, .right = in, .result = out, .batch = batch});
  }

 private:
  void make_dense_form(const MixWeights& matrix) {
    const std::optional<Index> base = base_vector(matrix, columns_);
    const Index parts = input().type.parts();
    std::vector<T> dense(matrix.size() * parts);
    for (Index i = 0; i < std::ssize(matrix); ++i) {
      const auto row = matrix.begin() + i / columns_ * columns_;
      const std::complex<double> weight = i % columns_ == base ? std::reduce(row, row + columns_) : matrix[i];
      dense[i * parts] = static_cast<T>(weight.real());
      if (parts == 2) dense[i * parts + 1] = static_cast<T>(weight.imag());
    }
    dense_ = Table(std::move(dense));
    if (!base) return;
    differences_.emplace(columns_, [&](Index vector) {
      return vector == *base ? std::vector<SparseTerm>{{vector, 1}} : std::vector<SparseTerm>{{vector, 1}, {*base, -1}};
    });
  }

  bool is_sparse(Backend backend) const {
    if (!real_weights_) return false;
    return backend == Backend::cpu ? 8 * terms_ <= rows_ * columns_
                                   : terms_ <= 8 * (rows_ + columns_) || 24 * terms_ <= rows_ * columns_;
  }

  Index chunk() const { return std::max<Index>(chunk_bytes / input().type.bytes() / columns_ / 32 * 32, 128); }

  void run_sparse(Context& context, const SparseRows<T>& weights, const View& from, const View& to) const {
    if (context.backend() == Backend::cpu) return run_in_chunks(context, weights, {from, to});
    const auto [in, out, batch] = as_batches(from, to);
    run_items(context, weights.product(context, in, out, batch), SparseProduct<T>::each);
  }

  /// Each chunk becomes rows of adjacent values, where it does not have them.
  void run_in_chunks(Context& context, const SparseRows<T>& weights, const Call& call) const {
    const Order order = with_fastest(call.in.order, Role::vector);
    const auto [outer, inner] = roles_across(call.in, Role::vector);
    Shape shape{1, 1, 1};
    shape[inner] = std::min(chunk(), call.in.size(inner));
    shape[outer] = chunk() / shape[inner];
    shape.vector = call.out.size(Role::vector);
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
      sparse_rows(weights.product(context, matrix(from), matrix(to), 1));
      if (to.data != out.data) copy_view(context, to, out);
    }
  }

  Index rows_;
  Index columns_;
  Index terms_ = 0;  ///< The weights other than 0.
  bool real_weights_ = true;
  Table<T> dense_;  ///< Complex if the data is.
  SparseRows<T> sparse_;
  std::optional<SparseRows<T>> differences_;  ///< If `dense_` is for those.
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
