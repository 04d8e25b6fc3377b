// CFAR by rank on the CPU: each lane searches for one of several adjacent cells.
#include <algorithm>

#include "kernels/cfar/ranked.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cfar/ranked_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

/// `cells` has room for a vector of each training cell.
template <class T>
void rank_lanes(const ring::RankedJob<T>& job, const T* centre, T* cells, T* out, Index outputs) {
  using Key = hwy::MakeSigned<T>;
  constexpr Index most_lanes = ring::RankedJob<T>::lanes;
  const hn::CappedTag<T, most_lanes> d;
  const hn::RebindToSigned<decltype(d)> keys;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const T* const end = cells + job.cells * lanes;
  const auto one = hn::Set(keys, 1);
  const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  // Turns the bits of a number into an integer of the same order, and back.
  const auto ordered = [&](auto bits) HWY_ATTR {
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), hn::Set(keys, std::numeric_limits<Key>::max())));
  };
  const auto counted = [&](auto count, auto mask)
                           HWY_ATTR { return hn::Sub(count, hn::VecFromMask(keys, hn::RebindMask(keys, mask))); };

  auto present = hn::Zero(keys);
  auto smallest = infinity;
  auto largest = hn::Neg(infinity);
  for (int i = 0; i < job.cells; ++i) {
    const auto x = hn::LoadU(d, centre + job.offsets[i]);
    hn::Store(x, d, cells + i * lanes);
    present = counted(present, hn::Eq(x, x));
    smallest = hn::Min(smallest, hn::IfThenElse(hn::Eq(x, x), x, infinity));
    largest = hn::Max(largest, hn::IfThenElse(hn::Eq(x, x), x, hn::Neg(infinity)));
  }
  std::array<Key, most_lanes> counts{};
  std::array<Key, most_lanes> places{};
  hn::StoreU(present, keys, counts.data());
  for (Index lane = 0; lane < lanes; ++lane) places[lane] = ring::place_of(job.rank, static_cast<int>(counts[lane]));
  const auto place = hn::LoadU(keys, places.data());

  auto low = ordered(hn::BitCast(keys, smallest));
  auto high = hn::Max(low, ordered(hn::BitCast(keys, largest)));
  while (!hn::AllTrue(keys, hn::Eq(low, high))) {
    const auto middle = hn::Add(hn::And(low, high), hn::ShiftRight<1>(hn::Xor(low, high)));
    const auto level = hn::BitCast(d, ordered(middle));
    auto count = hn::Zero(keys);
#pragma GCC unroll 4
    for (const T* cell = cells; cell < end; cell += lanes) count = counted(count, hn::Le(hn::Load(d, cell), level));
    const auto too_few = hn::Lt(hn::Add(count, one), place);
    low =
        hn::IfThenElse(hn::Gt(count, place), low, hn::IfThenElse(too_few, hn::Min(hn::Add(middle, one), high), middle));
    high = hn::IfThenElse(too_few, high, middle);
  }

  const auto level = hn::BitCast(d, ordered(low));
  auto count = hn::Zero(keys);
  auto below = hn::Neg(infinity);
  auto above = infinity;
  for (const T* cell = cells; cell < end; cell += lanes) {
    const auto x = hn::Load(d, cell);
    count = counted(count, hn::Le(x, level));
    below = hn::Max(below, hn::IfThenElse(hn::Le(x, level), x, hn::Neg(infinity)));
    above = hn::Min(above, hn::IfThenElse(hn::Gt(x, level), x, infinity));
  }
  std::array<T, most_lanes> ranked{};
  hn::StoreU(hn::IfThenElse(hn::RebindMask(d, hn::Lt(count, place)), above, below), d, ranked.data());
  for (Index lane = 0; lane < std::min(lanes, outputs); ++lane) {
    out[lane] = job.result(centre[lane], ranked[lane], static_cast<int>(counts[lane]));
  }
}

template <class T>
void rank_rows(Context& context, const ring::RankedJob<T>& job) {
  const auto lanes = static_cast<Index>(hn::Lanes(hn::CappedTag<T, ring::RankedJob<T>::lanes>()));
  T* cells = context.scratch<T>(job.cells * lanes);
  for (Index frame = 0; frame < job.size[0]; ++frame) {
    for (Index row = 0; row < job.size[1]; ++row) {
      const T* centres = job.centres + frame * job.in_stride[0] + row * job.in_stride[1];
      T* out = job.out + frame * job.out_stride[0] + row * job.out_stride[1];
      for (Index x = 0; x < job.size[2]; x += lanes) rank_lanes(job, centres + x, cells, out + x, job.size[2] - x);
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::ring {

template <class T>
void rank_on_cpu(Context& context, const RankedJob<T>& job) {
  FRAMEPIPE_DISPATCH(rank_rows<T>)(context, job);
}

template void rank_on_cpu(Context&, const RankedJob<float>&);
template void rank_on_cpu(Context&, const RankedJob<double>&);

}  // namespace framepipe::ring
#endif
