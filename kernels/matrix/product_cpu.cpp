// A block of the right factor is copied into narrow panels that stay in the second-level cache. A few rows of the left
// factor then pass over the panels, with a tile of the result in registers. The real and imaginary parts of a complex
// row count as two real rows, whose tiles are combined at the end.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/parallel.hpp"
#include "kernels/matrix/copies.hpp"
#include "kernels/matrix/sliced.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matrix/product_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

constexpr int vector_bytes = HWY_TARGET == HWY_AVX3 ? 64 : HWY_TARGET == HWY_AVX2 ? 32 : 16;
constexpr int tile_vectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr int tile_real_rows = 6;
/// Rows of the left factor that are copied together, so that whole cache lines are used in either order.
constexpr Index copied_rows = 24;

/// A few rows of the result, for one block of terms.
template <class S>
struct Strip {
  const S* left;
  Index left_stride;
  const S* panels;
  Index depth;
  Matrices result;
  Matrices addend;
};

template <class S>
class Tiles {
 public:
  using T = RealOf<S>;
  static constexpr int parts = is_complex<S> ? 2 : 1;
  static constexpr int rows = tile_real_rows / parts;
  static constexpr int columns = tile_vectors * vector_bytes / sizeof(S);

  explicit Tiles(const Product& product) {
    const auto scale = static_cast<T>(product.scale);
    const T left = product.left.conjugated ? -1 : 1;
    const T right = is_complex<S> && product.right.conjugated ? -1 : 1;
    for (int lane = 0; lane < lanes; ++lane) {
      straight_[lane] = lane % 2 == 0 ? scale : scale * right;
      crossed_[lane] = lane % 2 == 0 ? -scale * left * right : scale * left;
    }
  }

  HWY_NOINLINE void multiply(const Strip<S>& strip) const {
    const T* left[rows];
    for (Index row = 0; row < rows; ++row) {
      left[row] = reinterpret_cast<const T*>(strip.left + std::min(row, strip.result.rows - 1) * strip.left_stride);
    }
    const Matrices result = strip.result;
    const Matrices addend = strip.addend;
    const bool adds = addend.data != nullptr;
    const bool regular = result.rows == rows && result.column_stride == 1 && (!adds || addend.column_stride == 1);
    for (Index first = 0; first < result.columns; first += columns) {
      Vector sums[tile_real_rows][tile_vectors] = {};
      sum_terms(left, reinterpret_cast<const Vector*>(strip.panels + first * strip.depth), strip.depth, sums);
      const bool full = regular && first + columns <= result.columns;
      S edge[rows][columns];
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        auto* to = reinterpret_cast<Vector*>(full ? &result.at<S>(0, row, first) : edge[row]);
#pragma GCC unroll 4
        for (int v = 0; v < tile_vectors; ++v) {
          Vector value = sums[row * parts][v] * straight_;
          if constexpr (is_complex<S>) {
            value += swap_parts(sums[2 * row + 1][v], std::make_index_sequence<lanes>()) * crossed_;
          }
          if (full && adds) value += reinterpret_cast<const Vector*>(&addend.at<S>(0, row, first))[v];
          to[v] = value;
        }
      }
      if (!full) store_edge(edge[0], columns, strip.result, strip.addend, first);
    }
  }

 private:
  using Vector [[gnu::vector_size(vector_bytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  static constexpr int lanes = vector_bytes / sizeof(T);

  template <std::size_t... Lane>
  static HWY_INLINE Vector swap_parts(Vector x, std::index_sequence<Lane...> /*lanes*/) {
    return __builtin_shufflevector(x, x, (Lane ^ 1U)...);
  }

  static HWY_INLINE void sum_terms(const T* const* left, const Vector* panel, Index depth,
                                   Vector (&sums)[tile_real_rows][tile_vectors]) {
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 6
      for (int row = 0; row < tile_real_rows; ++row) {
        const T factor = left[row / parts][k * parts + row % parts];
#pragma GCC unroll 4
        for (int v = 0; v < tile_vectors; ++v) sums[row][v] += panel[k * tile_vectors + v] * factor;
      }
    }
  }

  Vector straight_{};
  Vector crossed_{};
};

template <class V, class S>
void copy_panels(const Matrices from, S* panels) {
  constexpr Index width = Tiles<S>::columns;
  Index first = 0;
  if (from.column_stride == 1) {
    first = from.columns / width * width;
    for (Index k = 0; k < from.rows; ++k) {
      for (Index j = 0; j < first; j += width) {
        __builtin_prefetch(&from.at<V>(0, std::min(k + 4, from.rows - 1), j));
        copy_run(&from.at<V>(0, k, j), panels + j * from.rows + k * width, width);
      }
    }
  }
  for (; first < from.columns; first += width) {
    S* panel = panels + first * from.rows;
    if (first + width > from.columns) std::memset(panel, 0, width * from.rows * sizeof(S));
    copy_rows<V>(from.part({0, from.rows}, {first, std::min(first + width, from.columns)}), panel, width);
  }
}

/// One matrix of each kind, in blocks of `depth` terms. `lead` is the first row's number less the first column's.
template <class V, class S>
void multiply_block(const Product& block, Index depth, Index lead, std::byte* buffer) {
  const Tiles<S> tiles(block);
  const Index rows = block.result.rows;
  const Index columns = block.result.columns;
  S* panels = reinterpret_cast<S*>(buffer);
  S* copies = panels + round_up(columns, Tiles<S>::columns) * depth;
  const bool in_place = std::is_same_v<V, S> && block.left.column_stride == 1;
  for (Index k = 0; k < block.left.columns; k += depth) {
    const Range terms{k, std::min(k + depth, block.left.columns)};
    const Matrices& addend = k == 0 ? block.addend : block.result;
    const Index pitch = terms.size() + 64 / sizeof(S);
    copy_panels<V>(block.right.part(terms, {0, columns}), panels);
    for (Index row = 0; row < rows; row += Tiles<S>::rows) {
      if (!in_place && row % copied_rows == 0) {
        copy_rows<V>(block.left.part({row, std::min(row + copied_rows, rows)}, terms), copies, pitch);
      }
      const Range own{row, std::min(row + Tiles<S>::rows, rows)};
      const Range wanted{0, block.lower ? std::min(round_up(own.end + lead, Tiles<S>::columns), columns) : columns};
      tiles.multiply({in_place ? &block.left.at<S>(0, row, k) : copies + row % copied_rows * pitch,
                      in_place ? block.left.row_stride : pitch, panels, terms.size(), block.result.part(own, wanted),
                      addend.data != nullptr ? addend.part(own, wanted) : addend});
    }
  }
}

template <class V>
void multiply_factors(const Product& block, Index depth, Index lead, std::byte* buffer) {
  if (block.result.type == type_of<V>) return multiply_block<V, V>(block, depth, lead, buffer);
  multiply_block<V, std::conditional_t<is_complex<V>, Complex<double>, double>>(block, depth, lead, buffer);
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

void multiply_on_cpu(const SlicedProduct& product) {
  static const Index panel_bytes = std::clamp<Index>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 128 << 10, 512 << 10);
  const auto multiply_block =
      with_value_type(product.left.type, []<class V>(V) { return FRAMEPIPE_DISPATCH(multiply_factors<V>); });
  const auto evenly = [](Index size, Index most, Index multiple) {
    return round_up(ceil_div(size, ceil_div(size, most)), multiple);
  };
  const Matrices& result = product.result;
  const Index bytes = result.type.bytes();
  const Index terms = product.terms_of(0).size();
  // Only the depth of a block affects rounding, so it alone must not depend on the machine.
  const Index depth = evenly(terms, 2048 / bytes, 1);
  const Index width = evenly(result.columns, std::min(panel_bytes / depth, Index{16} << 10) / bytes, 256 / bytes);
  const Index across = ceil_div(result.columns, width);
  const Index columns = product.batch * product.slices * across;
  const Index shares = threads_at_hand() == 1 ? 1 : ceil_div(2 * Index{threads_at_hand()}, columns);
  const Index height = round_up(ceil_div(result.rows, shares), 48);
  const Index down = ceil_div(result.rows, height);
  constexpr Index least_work = Index{1} << 23;
  const Index work = std::min(height, result.rows) * width * terms;

  parallel_ranges(columns * down, ceil_div(least_work, work), [&](Range tasks) {
    struct alignas(64) CacheLine {
      std::byte bytes[64];
    };
    const auto buffer = std::make_unique_for_overwrite<CacheLine[]>(
        (width + HWY_NAMESPACE::copied_rows) * (depth * bytes + 64) / 64 + 1);
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index left = task % across * width;
      const Index top = task / across % down * height;
      const Index number = task / across / down;
      const Range own_columns{left, std::min(left + width, result.columns)};
      const Range own_rows{product.lower ? std::max(top, left) : top, std::min(top + height, result.rows)};
      if (own_rows.empty()) continue;
      const Range own_terms = product.terms_of(number % product.slices);
      Product block = product;
      block.left = product.left.item(number / product.slices).part(own_rows, own_terms);
      block.right = product.right.item(number / product.slices).part(own_terms, own_columns);
      block.result = result.item(number).part(own_rows, own_columns);
      if (block.addend.data != nullptr) block.addend = product.addend.item(number).part(own_rows, own_columns);
      multiply_block(block, depth, own_rows.begin - left, buffer[0].bytes);
    }
  });
}

}  // namespace framepipe
#endif
