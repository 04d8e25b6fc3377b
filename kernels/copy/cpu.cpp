// Moving values needs no arithmetic, so the 128-bit vectors that every CPU has are enough.
#include <algorithm>
#include <cstring>

#include "kernels/copy/kernels.hpp"

namespace framepipe::copying {
namespace {

constexpr Index tile = 32;

void transpose_four(const std::uint32_t* from, Index from_stride, std::uint32_t* to, Index to_stride) {
  using Four = std::uint32_t __attribute__((vector_size(16), aligned(4), may_alias));
  const auto row = [&](Index r) -> Four { return *reinterpret_cast<const Four*>(from + r * from_stride); };
  const Four low_01 = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5);
  const Four high_01 = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7);
  const Four low_23 = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5);
  const Four high_23 = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
  *reinterpret_cast<Four*>(to) = __builtin_shufflevector(low_01, low_23, 0, 1, 4, 5);
  *reinterpret_cast<Four*>(to + to_stride) = __builtin_shufflevector(low_01, low_23, 2, 3, 6, 7);
  *reinterpret_cast<Four*>(to + 2 * to_stride) = __builtin_shufflevector(high_01, high_23, 0, 1, 4, 5);
  *reinterpret_cast<Four*>(to + 3 * to_stride) = __builtin_shufflevector(high_01, high_23, 2, 3, 6, 7);
}

template <class T>
void transpose_tile(const Walk& walk, Index i, Range js, Range ks) {
  Index j = js.begin;
  if constexpr (sizeof(T) == 4) {
    if (walk.in_stride[1] == 1 && walk.out_stride[2] == 1 && ks.size() % 4 == 0) {
      for (; j + 4 <= js.end; j += 4) {
        for (Index k = ks.begin; k < ks.end; k += 4) {
          transpose_four(walk.in_at<T>(i, j, k), walk.in_stride[2], walk.out_at<T>(i, j, k), walk.out_stride[1]);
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
