#pragma once

#include <atomic>

#include "kernels/arrays/arrays.hpp"

namespace framepipe::arrays {

std::optional<GpuPlace> place_of_gpu(Context& context);

/// Sets a flag that many items may set at once.
FRAMEPIPE_HD void raise_flag(std::uint8_t& flag) {
#ifdef __CUDA_ARCH__
  if (flag == 0) flag = 1;
#else
  const std::atomic_ref shared(flag);
  if (shared.load(std::memory_order_relaxed) == 0) shared.store(1, std::memory_order_relaxed);
#endif
}

struct Totals {
  unsigned long long missing;  // NOLINT(google-runtime-int): the type of CUDA's atomicAdd.
  std::uint8_t infinite;
  std::uint8_t half_missing;
  std::uint8_t nonzero;

  FRAMEPIPE_HD void add_missing(unsigned values) {
#ifdef __CUDA_ARCH__
    atomicAdd(&missing, values);
#else
    std::atomic_ref(missing).fetch_add(values, std::memory_order_relaxed);
#endif
  }
};

/// Works on the bits, which serves float16 too. `lanes` items take turns along one segment of a row, so that the
/// threads of a warp read adjacent values.
template <class Bits>
struct InspectValues {
  static constexpr auto size_bits = static_cast<Bits>(static_cast<Bits>(~Bits{0}) >> 1U);

  Bits* data;
  bool marks;                    ///< Whether to set all bits of each missing value.
  std::array<Index, 3> sizes;    ///< Slowest first.
  std::array<Index, 3> strides;  ///< In numbers.
  int vector_level;
  Index parts;
  Bits infinity;
  Index lanes;
  Index segment;
  Totals* totals;
  std::uint8_t* suspect_vectors;

  FRAMEPIPE_HD Index segments() const { return ceil_div(sizes[2], segment); }
  FRAMEPIPE_HD Index size() const { return sizes[0] * sizes[1] * segments() * lanes; }

  FRAMEPIPE_HD void operator()(Index item) const {
    const Index row = item / lanes / segments();
    const Index start = item / lanes % segments() * segment;
    const Range points{start + item % lanes, start + segment < sizes[2] ? start + segment : sizes[2]};
    Bits* numbers = data + row / sizes[1] * strides[0] + row % sizes[1] * strides[1];
    if (!all_finite(numbers, points)) count_missing(numbers, row, points);
  }

  FRAMEPIPE_HD bool all_finite(const Bits* numbers, Range points) const {
    // Adding this to a number's size carries into the sign's place if all bits of the exponent are set.
    const auto headroom = static_cast<Bits>(size_bits - infinity + 1);
    Bits any = 0;
    Bits carried = 0;
    const auto see = [&](Index place) {
      const Bits size = numbers[place] & size_bits;
      any |= size;
      carried |= static_cast<Bits>(size + headroom);
    };
    // Apart, so that the first loop vectorises.
    if (lanes * strides[2] == parts) {
      for (Index i = points.begin * parts; i < points.end * parts; ++i) see(i);
    } else {
      for (Index p = points.begin; p < points.end; p += lanes) {
        see(p * strides[2]);
        see(p * strides[2] + parts - 1);
      }
    }
    if (carried > size_bits) return false;
    if (any != 0) raise_flag(totals->nonzero);
    return true;
  }

  FRAMEPIPE_HD void count_missing(Bits* numbers, Index row, Range points) const {
    unsigned missing = 0;
    for (Index p = points.begin; p < points.end; p += lanes) {
      const Bits first = numbers[p * strides[2]] & size_bits;
      const Bits last = numbers[p * strides[2] + parts - 1] & size_bits;
      const Bits larger = first > last ? first : last;
      if (larger < infinity) {
        if (larger != 0) raise_flag(totals->nonzero);
        continue;
      }
      ++missing;
      if (marks) numbers[p * strides[2]] = numbers[p * strides[2] + parts - 1] = static_cast<Bits>(~Bits{0});
      if (larger == infinity) raise_flag(totals->infinite);
      if (larger > infinity && (first <= infinity || last <= infinity)) raise_flag(totals->half_missing);
      raise_flag(suspect_vectors[vector_level == 0 ? row / sizes[1] : vector_level == 1 ? row % sizes[1] : p]);
    }
    totals->add_missing(missing);
  }
};

struct CopyItems {
  StridedCopy copy;
  Index items;

  FRAMEPIPE_HD Index size() const { return items; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const std::byte* from = copy.from;
    std::byte* to = copy.to;
    for (int d = copy.rank - 1; d >= 0; --d) {
      const StridedCopy::Extent& extent = copy.extents[d];
      from += item % extent.size * extent.from_stride;
      to += item % extent.size * extent.to_stride;
      item /= extent.size;
    }
#ifdef __CUDA_ARCH__
    if ((reinterpret_cast<Index>(from) | reinterpret_cast<Index>(to) | copy.item_bytes) % 4 == 0) {
      for (Index i = 0; i < copy.item_bytes / 4; ++i)
        reinterpret_cast<std::uint32_t*>(to)[i] = reinterpret_cast<const std::uint32_t*>(from)[i];
      return;
    }
#endif
    for (Index i = 0; i < copy.item_bytes; ++i) to[i] = from[i];
  }
};

}  // namespace framepipe::arrays
