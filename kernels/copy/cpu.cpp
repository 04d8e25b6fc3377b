// Moving values needs no arithmetic, so the 128-bit vectors that every CPU has are enough.
#include <algorithm>
#include <cstring>

#include "kernels/copy/kernels.hpp"

namespace framepipe::copying {
namespace {

constexpr Index tile = 32;

/// Of 16 bytes by 16 bytes. Each round interleaves the first half of the rows with the second.
template <class T>
void transpose_square(const T* from, Index from_stride, T* to, Index to_stride) {
  using Row [[gnu::vector_size(16)]] = T;
  constexpr int side = 16 / sizeof(T);
  struct Square {
    Row rows[side];  // NOLINT(modernize-avoid-c-arrays): a template's argument loses its attributes.
  } square;
  for (int r = 0; r < side; ++r) std::memcpy(&square.rows[r], from + r * from_stride, sizeof(Row));
  for (int round = 1; round < side; round *= 2) {
    const Square before = square;
    for (int r = 0; r < side; r += 2) {
      const Row a = before.rows[r / 2];
      const Row b = before.rows[(r + side) / 2];
      if constexpr (side == 4) {
        square.rows[r] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
        square.rows[r + 1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
      } else {
        square.rows[r] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        square.rows[r + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
      }
    }
  }
  for (int r = 0; r < side; ++r) std::memcpy(to + r * to_stride, &square.rows[r], sizeof(Row));
}

template <class T>
void transpose_tile(const Walk& walk, Index i, Range js, Range ks) {
  Index j = js.begin;
  if constexpr (sizeof(T) == 4 || sizeof(T) == 2) {
    constexpr Index side = 16 / sizeof(T);
    if (walk.in_stride[1] == 1 && walk.out_stride[2] == 1 && ks.size() % side == 0) {
      for (; j + side <= js.end; j += side) {
        for (Index k = ks.begin; k < ks.end; k += side) {
          transpose_square(walk.in_at<T>(i, j, k), walk.in_stride[2], walk.out_at<T>(i, j, k), walk.out_stride[1]);
        }
      }
    }
  }
  for (; j < js.end; ++j) {
    for (Index k = ks.begin; k < ks.end; ++k) std::memcpy(walk.out_at<T>(i, j, k), walk.in_at<T>(i, j, k), sizeof(T));
  }
}

}  // namespace

void transpose_cpu(const Walk& walk, Index value_bytes) {
  with_bits(value_bytes, [walk]<class T>(T) {
    for (Index i = 0; i < walk.size[0]; ++i) {
      for (Index k = 0; k < walk.size[2]; k += tile) {
        const Range ks{k, std::min(k + tile, walk.size[2])};
        for (Index later = ks.end; later < std::min(ks.end + tile, walk.size[2]); ++later) {
          prefetch_row(walk.in_at<T>(i, 0, later), std::min(tile, walk.size[1]));
        }
        for (Index j = 0; j < walk.size[1]; j += tile) {
          transpose_tile<T>(walk, i, {j, std::min(j + tile, walk.size[1])}, ks);
        }
      }
    }
  });
}

void gather_cpu(const View& from, const View& to, Role role, const Index* indices) {
  if (fastest_role(to.order, to.shape()) == role) {
    with_bits(to.type.bytes(), [&]<class T>(T) { map_on_cpu(to, to, make_gather<T>(from, role, indices)); });
    return;
  }
  for (Index point = to.box[role].begin; point < to.box[role].end; ++point) {
    Box box = to.box;
    box[role] = {indices[point], indices[point] + 1};
    View source = from.slice(box);
    source.box[role] = {point, point + 1};
    copy_values(source, to.slice(source.box));
  }
}

}  // namespace framepipe::copying
