#include "kernels/levels/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/levels/pointwise_cpu.cpp"
#include <hwy/foreach_target.h>
//
#include <hwy/contrib/math/math-inl.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace levels;

/// Calls `row(from, to, values, point, per_value)`: the step's table entry is `point`, plus each value's own index if
/// `per_value`.
template <class V, class Row>
void for_each_row(const LevelStep& step, const View& in, const View& out, const Row& row) {
  const Walk walk = step.table != nullptr ? walk_of(in, out) : merged(walk_of(in, out));
  const int dimension = step.table != nullptr ? walk.dimension(step.role) : -1;
  // One column of a wider array has no adjacent values.
  const bool adjacent = walk.in_stride[2] == 1 && walk.out_stride[2] == 1;
  const Index values = adjacent ? walk.size[2] : 1;
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      if (j + 16 < walk.size[1]) prefetch_row(walk.in_at<V>(i, j + 16), values);
      for (Index k = 0; k < walk.size[2]; k += values) {
        const Index point = dimension == 0 ? i : dimension == 1 ? j : k;
        row(walk.in_at<V>(i, j) + k * walk.in_stride[2], walk.out_at<V>(i, j) + k * walk.out_stride[2], values, point,
            adjacent && dimension == 2);
      }
    }
  }
}

template <class V, class F>
void transform(const LevelStep& step, const View& in, const View& out, F f) {
  for_each_row<V>(step, in, out, [f](const V* __restrict from, V* __restrict to, Index values, Index, bool) {
    for (Index k = 0; k < values; ++k) to[k] = f(from[k]);
  });
}

/// `f(x, a, b)`, with the step's numbers or its tables' entries.
template <class V, class Number, class F>
void transform_with_table(const LevelStep& step, const View& in, const View& out, F f) {
  const auto* table = static_cast<const Number*>(step.table);
  const double* offsets = step.offsets;
  const auto row = [&](const V* __restrict from, V* __restrict to, Index values, Index point, bool per_value) {
    if (per_value) {
      for (Index k = 0; k < values; ++k) to[k] = f(from[k], table[k], offsets, k);
      return;
    }
    const Number a = table != nullptr ? table[point] : static_cast<Number>(step.a);
    const double b = offsets != nullptr ? offsets[point] : step.b;
    for (Index k = 0; k < values; ++k) to[k] = f(from[k], a, &b, 0);
  };
  for_each_row<V>(step, in, out, row);
}

/// Takes the difference of two logarithms where the ratio is beyond T.
template <class T>
void redo_distant_decibels(const LevelStep& step, const View& in, const View& out) {
  const auto* table = static_cast<const T*>(step.table);
  for_each_row<T>(step, in, out, [&](const T* from, T* to, Index values, Index point, bool per_value) {
    const auto reference = [&](Index k) { return table == nullptr ? step.a : double{table[per_value ? k : point]}; };
    const auto lost = [&](Index k) { return ratio_is_lost(from[k], static_cast<T>(reference(k))); };
    int any = 0;
    for (Index k = 0; k < values; ++k) any |= lost(k) ? 1 : 0;
    for (Index k = 0; any != 0 && k < values; ++k) {
      if (!lost(k)) continue;
      const double doublings = std::log2(double{std::abs(from[k])}) - std::log2(reference(k));
      to[k] = static_cast<T>(std::max(step.c * doublings, step.b));
    }
  });
}

template <class T>
void to_decibels(const LevelStep& step, const View& in, const View& out) {
  transform_with_table<T, T>(
      step, in, out, [](T x, T reference, const double*, Index) { return x == 0 ? x : std::abs(x) / reference; });
  const auto convert = [&](auto d, T* values) {
    const auto ratio = hn::LoadU(d, values);
    const auto lowest = hn::Set(d, static_cast<T>(step.b));
    const auto level = hn::Max(hn::Mul(hn::Log2(d, ratio), hn::Set(d, static_cast<T>(step.c))), lowest);
    const auto result = hn::IfThenElse(hn::Eq(ratio, hn::Zero(d)), lowest, level);
    hn::StoreU(hn::IfThenElse(hn::Eq(ratio, ratio), result, ratio), d, values);
  };
  for_each_row<T>({}, out, out, [&](const T*, T* row, Index values, Index, bool) {
    const hn::ScalableTag<T> d;
    const auto lanes = static_cast<Index>(hn::Lanes(d));
    Index k = 0;
    for (; k + lanes <= values; k += lanes) convert(d, row + k);
    for (; k < values; ++k) convert(hn::CappedTag<T, 1>(), row + k);
  });
  if (!ratios_suffice<T>(step)) redo_distant_decibels<T>(step, in, out);
}

template <class V>
void apply_typed(const LevelStep& step, const View& in, const View& out) {
  using T = RealOf<V>;
  const auto a = static_cast<T>(step.a);
  const auto b = static_cast<T>(step.b);
  switch (step.kind) {
    case Kind::scale:
      return transform_with_table<V, T>(step, in, out, [](V x, T factor, const double*, Index) { return x * factor; });
    case Kind::affine:
      return transform_with_table<V, double>(step, in, out, [](V x, double factor, const double* offsets, Index k) {
        return affine(x, factor, offsets[k]);
      });
    case Kind::sign: return transform<V>(step, in, out, [](V x) { return sign_of(x); });
    case Kind::fill: return transform<V>(step, in, out, [a](V x) { return filled(x, a); });
    default: break;
  }
  if constexpr (!is_complex<V>) {
    switch (step.kind) {
      case Kind::clip: return transform<V>(step, in, out, [a, b](V x) { return clipped(x, a, b); });
      case Kind::abs: return transform<V>(step, in, out, [](V x) { return std::abs(x); });
      case Kind::power: return transform<V>(step, in, out, [](V x) { return x * x; });
      default: return to_decibels<V>(step, in, out);
    }
  }
}

void apply_step(const LevelStep& step, const View& in, const View& out) {
  with_value_type(in.type, [&]<class V>(V) { apply_typed<V>(step, in, out); });
}

template <class T>
double largest_magnitude_as(const Walk& walk) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  auto peaks = hn::Zero(d);
  T peak = 0;
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      const T* row = walk.in_at<T>(i, j);
      Index k = 0;
      for (; walk.in_stride[2] == 1 && k + lanes <= walk.size[2]; k += lanes) {
        const auto size = hn::Abs(hn::LoadU(d, row + k));
        peaks = hn::Max(peaks, hn::IfThenElseZero(hn::Eq(size, size), size));
      }
      for (; k < walk.size[2]; ++k) peak = std::max(peak, std::abs(row[k * walk.in_stride[2]]));
    }
  }
  return std::max(peak, hn::GetLane(hn::MaxOfLanes(d, peaks)));
}

double largest_magnitude(const View& in) {
  const Walk walk = merged(walk_of(in, in));
  return in.type.scalar == Scalar::f32 ? largest_magnitude_as<float>(walk) : largest_magnitude_as<double>(walk);
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(apply_step);
HWY_EXPORT(largest_magnitude);

void levels::apply_cpu(const LevelStep& step, const View& in, const View& out) {
  HWY_DYNAMIC_DISPATCH(apply_step)(step, in, out);
}

double levels::peak_cpu(const View& in) { return HWY_DYNAMIC_DISPATCH(largest_magnitude)(in); }

}  // namespace framepipe
#endif
