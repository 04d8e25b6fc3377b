// A block makes one tile of the result. Stages of 128 bytes of terms, for each of its rows and columns, arrive in
// shared memory while earlier ones are multiplied. They lie there alike whatever the factors' strides, so one kernel
// serves all orders. Each of four warps has all rows and a quarter of the columns. The tile leaves through shared
// memory.
#include <cuda_pipeline_primitives.h>

#include "kernels/matrix/sliced.hpp"
#include "kernels/matrix/tensor_terms.cuh"
#include "kernels/runtime/items.cuh"

namespace framepipe {
namespace {

constexpr int threads = 128;
constexpr int resident_blocks = 2;
constexpr int line_bytes = 128;

/// V is the factors' type and T that of the sums. A warp has Down x Across pieces of 16 x 8 values.
template <class V, class T, int Down, int Across>
struct Tile {
  using Value = V;
  using Real = T;
  using Sum = std::conditional_t<is_complex<V>, Complex<T>, T>;
  static constexpr int down = Down;
  static constexpr int across = Across;
  static constexpr int rows = 16 * Down;
  static constexpr int columns = 32 * Across;
  static constexpr int parts = is_complex<V> ? 2 : 1;
  static constexpr int depth = line_bytes / sizeof(V);
  static constexpr int stage_bytes = (rows + columns) * line_bytes;
  using Sums = T[Down][Across][parts][4];
};

/// Shuffles each line's 16-byte chunks, so that neither reading along lines nor writing across them meets in a bank.
__device__ int place_of(int line, int byte) { return line * line_bytes + (byte ^ ((line & 1) << 6 | (line & 6) << 3)); }

/// Copies `present` bytes and fills up with zeros, without waiting where the GPU can.
template <int Bytes>
__device__ void fetch(std::byte* to, const void* from, int present) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(present));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from), "n"(Bytes), "r"(present));
  }
#else
#pragma unroll
  for (int i = 0; i < Bytes / 4; ++i) {
    reinterpret_cast<int*>(to)[i] = 4 * i < present ? static_cast<const int*>(from)[i] : 0;
  }
#endif
}

/// The rows of the left factor, or the columns of the right, that one tile needs. Lines past the end are not fetched:
/// what lies in their place reaches only sums that are not stored.
template <class V, int Lines>
class Factor {
 public:
  __device__ Factor(const V* data, Index line_stride, Index term_stride, Index lines)
      : data_(data), line_stride_(line_stride), term_stride_(term_stride), lines_(min(lines, Index{Lines})) {}

  /// Of the next stage, of which `terms` exist.
  __device__ void fetch_stage(std::byte* to, int terms) {
    if (term_stride_ != 1) {
      fetch_across(to, terms);
    } else if ((reinterpret_cast<std::uintptr_t>(data_) | line_stride_ * sizeof(V)) % 16 == 0) {
      fetch_along<16, Lines>(to, terms);
    } else {
      fetch_along<sizeof(V), 2>(to, terms);
    }
    data_ += depth * term_stride_;
  }

 private:
  static constexpr int size = sizeof(V);
  static constexpr int depth = line_bytes / size;

  template <int Bytes, int Unroll>
  __device__ void fetch_along(std::byte* to, int terms) const {
    constexpr int per_line = line_bytes / Bytes;
    constexpr int step = threads / per_line;
    const int byte = threadIdx.x % per_line * Bytes;
    const int first = threadIdx.x / per_line;
    const int present = max(0, min(terms * size - byte, Bytes));
    const V* from = data_ + first * line_stride_ + (present > 0 ? byte / size : 0);
#pragma unroll Unroll
    for (int i = 0; i < Lines; i += step, from += step * line_stride_) {
      if (first + i < lines_) fetch<Bytes>(to + place_of(first + i, byte), from, present);
    }
  }

  __device__ void fetch_across(std::byte* to, int terms) const {
    const int first_line = threadIdx.x / 32 * 8 + threadIdx.x % 8;
    const int first_term = threadIdx.x / 8 % 4;
#pragma unroll 1
    for (int line = first_line; line < lines_; line += 32) {
      const V* from = data_ + line * line_stride_ + first_term * term_stride_;
#pragma unroll
      for (int k = 0; k < depth; k += 4, from += 4 * term_stride_) {
        fetch<size>(to + place_of(line, (first_term + k) * size), from, first_term + k < terms ? size : 0);
      }
    }
  }

  const V* data_;
  Index line_stride_;
  Index term_stride_;
  int lines_;
};

/// The part of a tile that one warp makes.
struct Share {
  int first_column;
  int first_piece;  ///< The pieces outside these rows are not wanted.
  int end_piece;
  float left_sign;  ///< Of the imaginary parts.
  float right_sign;
};

#if __CUDA_ARCH__ >= 800
/// A lane's four numbers of one line: two complex values, or four real ones.
template <class V>
__device__ void read_numbers(const std::byte* lines, int line, int step, float sign, RealOf<V> (&numbers)[4]) {
  using Chunk = Wide<RealOf<V>>;
  const int byte = (4 * step + threadIdx.x % 4) * sizeof numbers;
#pragma unroll
  for (int i = 0; i < 4; i += Chunk::size) {
    const Chunk chunk = *reinterpret_cast<const Chunk*>(lines + place_of(line, byte + i * sizeof numbers[0]));
#pragma unroll
    for (int j = 0; j < Chunk::size; ++j) {
      numbers[i + j] = is_complex<V> && j % 2 == 1 ? chunk.values[j] * sign : chunk.values[j];
    }
  }
}

template <class Shape>
__device__ void multiply_stage(const std::byte* stage, int terms, const Share& share, typename Shape::Sums& sums) {
  using V = typename Shape::Value;
  using Piece = Term<typename Shape::Real>;
  constexpr int terms_per_step = 16 / Shape::parts;
  const int group = threadIdx.x % 32 / 4;
  RealOf<V> numbers[4];
#pragma unroll 1
  for (int step = 0; step * terms_per_step < terms; ++step) {
    Piece right[Shape::across][2][2];  // The even numbers, and the odd ones.
#pragma unroll
    for (int j = 0; j < Shape::across; ++j) {
      read_numbers<V>(stage + (Shape::rows + share.first_column + 8 * j) * line_bytes, group, step, share.right_sign,
                      numbers);
#pragma unroll
      for (int n = 0; n < 4; ++n) right[j][n % 2][n / 2] = Piece::right(numbers[n]);
    }
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) {
      // In float32 a branch would cost more than it saves.
      if (sizeof(typename Shape::Real) == 8 && (i < share.first_piece || i >= share.end_piece)) continue;
      Piece left[2][4];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        read_numbers<V>(stage + (16 * i + 8 * half) * line_bytes, group, step, share.left_sign, numbers);
#pragma unroll
        for (int n = 0; n < 4; ++n) left[n % 2][n / 2 * 2 + half] = Piece::left(numbers[n]);
      }
#pragma unroll
      for (int j = 0; j < Shape::across; ++j) {
        if constexpr (is_complex<V>) {
          const Piece negated[4] = {-left[1][0], -left[1][1], -left[1][2], -left[1][3]};
          add_products(sums[i][j][0], left[0], right[j][0], negated, right[j][1]);
          add_products(sums[i][j][1], left[0], right[j][1], left[1], right[j][0]);
        } else {
          add_products(sums[i][j][0], left[0], right[j][0], left[1], right[j][1]);
        }
      }
    }
  }
}
#else
/// Without tensor cores, each lane makes the same sums by itself.
template <class Shape>
__device__ void multiply_stage(const std::byte* stage, int terms, const Share& share, typename Shape::Sums& sums) {
  using V = typename Shape::Value;
  using Sum = typename Shape::Sum;
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int k = 0; k < terms; ++k) {
    const auto read = [&](int line, float sign) {
      const V x = *reinterpret_cast<const V*>(stage + place_of(line, k * sizeof(V)));
      return make_value<Sum>(real_part(x), imaginary_part(x) * sign);
    };
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) {
#pragma unroll
      for (int n = 0; n < 4 * Shape::across; ++n) {
        const Sum term = read(16 * i + n / 2 % 2 * 8 + lane / 4, share.left_sign) *
                         read(Shape::rows + share.first_column + n / 4 * 8 + lane % 4 * 2 + n % 2, share.right_sign);
        sums[i][n / 4][0][n % 4] += real_part(term);
        if constexpr (is_complex<V>) sums[i][n / 4][1][n % 4] += term.im;
      }
    }
  }
}
#endif

template <class Shape>
__device__ int place_in_tile(int row, int column) {
  return row * Shape::columns + (column ^ (row % 4 * 8));
}

/// R is the result's type.
template <class Shape, class R>
__device__ void store_tile(const typename Shape::Sum* tile, const Product& product, Index item, Index top, Index left) {
  using Sum = typename Shape::Sum;
  constexpr int step = threads / Shape::columns;
  constexpr int together = 8;
  const int column = threadIdx.x % Shape::columns;
  if (left + column >= product.result.columns) return;
  const int rows = min(product.result.rows - top, Index{Shape::rows});
  const auto scale = static_cast<typename Shape::Real>(product.scale);
  const int first = threadIdx.x / Shape::columns;
  const bool adds = product.addend.data != nullptr;
  const R* from = &product.addend.at<R>(item, top + first, left + column);
  R* to = &product.result.at<R>(item, top + first, left + column);
#pragma unroll 1
  for (int row = first; row < rows; row += together * step) {
    R old[together] = {};
    if (adds) {
#pragma unroll
      for (int i = 0; i < together; ++i, from += step * product.addend.row_stride) {
        if (row + i * step < rows) old[i] = *from;
      }
    }
#pragma unroll
    for (int i = 0; i < together; ++i, to += step * product.result.row_stride) {
      const Sum value = tile[place_in_tile<Shape>(row + i * step, column)] * scale +
                        make_value<Sum>(real_part(old[i]), imaginary_part(old[i]));
      if (row + i * step < rows) *to = make_value<R>(real_part(value), imaginary_part(value));
    }
  }
}

template <class Shape>
__global__ void __launch_bounds__(threads, resident_blocks)
    multiply_tiles(const SlicedProduct product, unsigned down, unsigned across, int stages) {
  using V = typename Shape::Value;
  using Sum = typename Shape::Sum;
  extern __shared__ __align__(128) std::byte memory[];
  // Neighbouring blocks share their part of the larger factor.
  const unsigned number = blockIdx.x / (down * across);
  const Index top = Index{down < across ? blockIdx.x % down : blockIdx.x / across % down} * Shape::rows;
  const Index left = Index{down < across ? blockIdx.x / down % across : blockIdx.x % across} * Shape::columns;
  if (product.lower && left >= top + Shape::rows) return;
  const unsigned item = number / static_cast<unsigned>(product.slices);
  const Range terms = product.terms_of(number - item * product.slices);
  const Matrices& a = product.left;
  const Matrices& b = product.right;
  Factor<V, Shape::rows> rows(&a.at<V>(item, top, terms.begin), a.row_stride, a.column_stride, a.rows - top);
  Factor<V, Shape::columns> columns(&b.at<V>(item, terms.begin, left), b.column_stride, b.row_stride, b.columns - left);

  // Warps at an edge have less to do, so the shares take turns on the schedulers.
  const int first_column = (threadIdx.x / 32 + blockIdx.x + number) % 4 * 8 * Shape::across;
  const Share share{first_column, product.lower ? static_cast<int>(max(left + first_column - top, Index{0}) / 16) : 0,
                    left + first_column < b.columns ? static_cast<int>(min(a.rows - top + 15, Index{256}) / 16) : 0,
                    a.conjugated ? -1.0F : 1.0F, b.conjugated ? -1.0F : 1.0F};
  typename Shape::Sums sums = {};
  const auto terms_from = [&](Index k) { return static_cast<int>(min(terms.size() - k, Index{Shape::depth})); };
  const int ahead = (stages - 1) * Shape::depth;
  int filled = 0;
#pragma unroll 1
  for (Index k = -ahead; k < terms.size(); k += Shape::depth) {
    if (stages == 3) {
      __pipeline_wait_prior(1);
    } else {
      __pipeline_wait_prior(0);
    }
    __syncthreads();
    if (const int coming = terms_from(k + ahead); coming > 0) {
      rows.fetch_stage(memory + filled * Shape::stage_bytes, coming);
      columns.fetch_stage(memory + filled * Shape::stage_bytes + Shape::rows * line_bytes, coming);
    }
    __pipeline_commit();
    filled = filled + 1 == stages ? 0 : filled + 1;
    if (k >= 0 && share.first_piece < share.end_piece) {
      multiply_stage<Shape>(memory + filled * Shape::stage_bytes, terms_from(k), share, sums);
    }
  }

  __syncthreads();
  auto* tile = reinterpret_cast<Sum*>(memory);
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < Shape::down; ++i) {
#pragma unroll
    for (int n = 0; n < 4 * Shape::across; ++n) {
      const auto& own = sums[i][n / 4];
      const int corner = place_in_tile<Shape>(lane / 4, first_column + n / 4 * 8) + lane % 4 * 2;
      tile[corner + (16 * i + n / 2 % 2 * 8) * Shape::columns + n % 2] =
          make_value<Sum>(own[0][n % 4], own[Shape::parts - 1][n % 4]);
    }
  }
  __syncthreads();
  if (std::is_same_v<V, Sum> || product.result.type.bytes() == sizeof(Sum)) {
    store_tile<Shape, Sum>(tile, product, number, top, left);
  } else {
    store_tile<Shape, V>(tile, product, number, top, left);
  }
}

template <class Shape>
void launch_tiles(GpuContext& gpu, const SlicedProduct& product) {
  constexpr Index tile_bytes = Shape::rows * Shape::columns * sizeof(typename Shape::Sum);
  const int stages = 3 * Shape::stage_bytes <= gpu.properties().shared_bytes_per_block / resident_blocks ? 3 : 2;
  const unsigned down = blocks_for(product.result.rows, Shape::rows);
  const unsigned across = blocks_for(product.result.columns, Shape::columns);
  gpu.launch(multiply_tiles<Shape>, blocks_for(product.batch * product.slices * down * across, 1), threads,
             std::max<Index>(stages * Shape::stage_bytes, tile_bytes), product, down, across, stages);
}

}  // namespace

void multiply_on_gpu(Context& context, const SlicedProduct& product) {
  GpuContext& gpu = gpu_of(context);
  with_value_type(product.left.type, [&]<class V>(V) {
    if constexpr (sizeof(RealOf<V>) == 4) {
      if (product.result.type == type_of<V> && !product.exact_terms) {
        return launch_tiles<Tile<V, float, is_complex<V> ? 4 : 8, 4>>(gpu, product);
      }
    }
    launch_tiles<Tile<V, double, 4, is_complex<V> ? 2 : 4>>(gpu, product);
  });
}

}  // namespace framepipe

FRAMEPIPE_GPU_ITEMS(framepipe::JoinSlices);
