// Quickselect with SIMD counting and compaction, on arrays with `selection_slack` after them.
// Compiled once per instruction set, hence the toggling guard.
#if defined(FRAMEPIPE_QUICKSELECT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMEPIPE_QUICKSELECT_INL
#undef FRAMEPIPE_QUICKSELECT_INL
#else
#define FRAMEPIPE_QUICKSELECT_INL
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/runtime/simd.hpp"
#include "kernels/runtime/values.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2
/// For each mask of 8 lanes, the numbers of its set lanes. Highway 1.0 rebuilds its own table at every call.
inline constexpr auto set_lanes = [] {
  std::array<std::array<std::int32_t, 8>, 256> table{};
  for (unsigned mask = 0; mask < 256; ++mask) {
    for (int lane = 0, kept = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][kept++] = lane;
    }
  }
  return table;
}();
#endif

/// Moves the values that pass `test` to the front, and returns their number.
template <class T, class Test>
HWY_INLINE Index keep_if(T* values, Index size, Test test) {
  const hn::ScalableTag<T> d;
  T* end = values;
  for (Index i = 0; i < size; i += static_cast<Index>(hn::Lanes(d))) {
    const auto x = hn::LoadU(d, values + i);
#if HWY_TARGET == HWY_AVX2
    const hn::ScalableTag<float> words;
    std::uint8_t mask[8];
    hn::StoreMaskBits(words, hn::MaskFromVec(hn::BitCast(words, hn::VecFromMask(d, test(x)))), mask);
    const auto lanes = hn::SetTableIndices(words, set_lanes[mask[0]].data());
    hn::StoreU(hn::BitCast(d, hn::TableLookupLanes(hn::BitCast(words, x), lanes)), d, end);
    end += hwy::PopCount(mask[0]) * sizeof(float) / sizeof(T);
#else
    const auto kept = test(x);
    hn::StoreU(hn::Compress(x, kept), d, end);
    end += hn::CountTrue(d, kept);
#endif
  }
  return end - values;
}

template <class T>
HWY_INLINE void mark_end(T* end) {
  const hn::ScalableTag<T> d;
  hn::StoreU(hn::Set(d, missing_value<T>()), d, end);
}

template <class T>
Index drop_missing(T* values, Index size) {
  mark_end(values + size);
  return keep_if(values, size, [](auto x) HWY_ATTR { return hn::Eq(x, x); });
}

struct Sides {
  Index less;
  Index more;
};

/// Counts the values on each side of `pivot`.
template <class T>
HWY_INLINE Sides count_sides(T* values, Index size, T pivot) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> counters;
  const auto pivots = hn::Set(d, pivot);
  mark_end(values + size);
  auto less = hn::Zero(counters);
  auto more = less;
  for (Index i = 0; i < size; i += static_cast<Index>(hn::Lanes(d))) {
    const auto x = hn::LoadU(d, values + i);
    less = hn::Sub(less, hn::BitCast(counters, hn::VecFromMask(d, hn::Lt(x, pivots))));
    more = hn::Sub(more, hn::BitCast(counters, hn::VecFromMask(d, hn::Gt(x, pivots))));
  }
  return {hn::GetLane(hn::SumOfLanes(counters, less)), hn::GetLane(hn::SumOfLanes(counters, more))};
}

/// A value near the middle, from scattered places, so that no pattern in the data makes the search slow.
template <class T>
HWY_INLINE T pick_pivot(const T* values, Index size, std::uint32_t& random) {
  const auto any = [&] {
    random = random * 1664525U + 1013904223U;
    return values[std::uint64_t{random} * static_cast<std::uint64_t>(size) >> 32];
  };
  const auto middle_of = [](auto next) {
    const T a = next();
    const T b = next();
    return std::max(std::min(a, b), std::min(std::max(a, b), next()));
  };
  return size < 200 ? middle_of(any) : middle_of([&] { return middle_of(any); });
}

/// The values that sorting would put at `rank` and after it (infinity if none). Overwrites the values; none is NaN.
template <class T>
std::pair<T, T> select_pair(T* values, Index size, Index rank) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  T above = std::numeric_limits<T>::infinity();  // The least of the larger values that have been dropped.
  std::uint32_t random = 1;
  for (;;) {
    const T pivot = pick_pivot(values, size, random);
    const auto pivots = hn::Set(d, pivot);
    const Sides sides = count_sides(values, size, pivot);
    const Index up_to_pivot = size - sides.more;
    if (rank < sides.less) {
      size = keep_if(values, size, [&](auto x) HWY_ATTR { return hn::Lt(x, pivots); });
      above = pivot;
    } else if (rank >= up_to_pivot) {
      size = keep_if(values, size, [&](auto x) HWY_ATTR { return hn::Gt(x, pivots); });
      rank -= up_to_pivot;
    } else if (rank + 1 < up_to_pivot) {
      return {pivot, pivot};
    } else {
      auto least = hn::Set(d, above);
      for (Index i = 0; i < size; i += lanes) {
        const auto x = hn::LoadU(d, values + i);
        least = hn::Min(least, hn::IfThenElse(hn::Gt(x, pivots), x, least));
      }
      return {pivot, hn::GetLane(hn::MinOfLanes(d, least))};
    }
  }
}

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
