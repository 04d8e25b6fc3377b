// A strand is a stretch of one line that one SIMD lane works on. These functions move strands between rows or columns
// and a packed buffer, [point][lane]. Like Highway's own headers, this one is compiled once per instruction set.
#if defined(FRAMEPIPE_STRANDS_CPU_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMEPIPE_STRANDS_CPU_INL
#undef FRAMEPIPE_STRANDS_CPU_INL
#else
#define FRAMEPIPE_STRANDS_CPU_INL
#endif

#include <span>
#include <type_traits>

#include "base/shape.hpp"
#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {

template <class T>
struct Strand {
  T* line;
  Index origin;  ///< The strand's point p is the line's point origin + p.
  Range valid;   ///< The line's points that may be read, or written.

  Range valid_among(Range points) const { return intersect(points, {valid.begin - origin, valid.end - origin}); }
};

namespace strands {

enum class Move : std::uint8_t { gather, scatter };

/// Rows are transposed in squares of 16 bytes by 16 bytes, which every instruction set does within its registers.
template <class T>
inline constexpr int square = 16 / sizeof(T);

#if HWY_TARGET != HWY_SCALAR
/// Each 16 bytes of the vector come from their own place, `step` values apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_pieces(D d, const T* from, Index step) {
  constexpr auto pieces = static_cast<Index>(hn::MaxLanes(D{})) / square<T>;
  if constexpr (pieces == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_pieces(half, from + pieces / 2 * step, step), load_pieces(half, from, step));
  }
}

template <class D, class T>
HWY_INLINE void store_pieces(D d, hn::Vec<D> values, T* to, Index step) {
  constexpr auto pieces = static_cast<Index>(hn::MaxLanes(D{})) / square<T>;
  if constexpr (pieces == 1) {
    hn::StoreU(values, d, to);
  } else {
    const hn::Half<D> half;
    store_pieces(half, hn::LowerHalf(half, values), to, step);
    store_pieces(half, hn::UpperHalf(half, values), to + pieces / 2 * step, step);
  }
}

template <class D, std::size_t size>
HWY_INLINE void transpose_squares(D d, std::array<hn::Vec<D>, size>& rows) {
  for (std::size_t round = 1; round < size; round *= 2) {
    const auto before = rows;
    for (std::size_t i = 0; i < size / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(d, before[i], before[i + size / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + size / 2]);
    }
  }
}

/// Moves whole vectors of points of one square of rows, and returns the point where it stopped.
template <Move move, class D, class T, class C>
HWY_INLINE Index move_squares(D d, const Strand<T>* group, Range points, C* packed, Index pitch) {
  constexpr int size = square<T>;
  constexpr auto lanes = static_cast<Index>(hn::MaxLanes(D{}));
  std::array<T*, size> rows;
  for (int i = 0; i < size; ++i) rows[i] = group[i].line + (group[i].origin + points.begin);
  Index p = 0;
  for (; p + lanes <= points.size(); p += lanes) {
    std::array<hn::Vec<D>, size> values;
    for (int i = 0; i < size; ++i) {
      values[i] =
          move == Move::gather ? hn::LoadU(d, rows[i] + p) : load_pieces(d, packed + (p + i) * pitch, size * pitch);
    }
    transpose_squares(d, values);
    for (int i = 0; i < size; ++i) {
      if constexpr (move == Move::gather) {
        store_pieces(d, values[i], packed + (p + i) * pitch, size * pitch);
      } else {
        hn::StoreU(values[i], d, rows[i] + p);
      }
    }
  }
  return points.begin + p;
}
#endif

/// Moves as many of `points` as suits SIMD, from the first on, and returns the point where it stopped.
template <Move move, class T, class C>
HWY_INLINE Index move_rows([[maybe_unused]] std::span<const Strand<T>> group, Range points, [[maybe_unused]] C* packed,
                           [[maybe_unused]] Index pitch) {
#if HWY_TARGET != HWY_SCALAR
  using Value = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Value, std::remove_const_t<C>>) {
    if (group.size() == square<T>) {
      const Index rest = move_squares<move>(hn::ScalableTag<Value>{}, group.data(), points, packed, pitch);
      return move_squares<move>(hn::Full128<Value>{}, group.data(), {rest, points.end},
                                packed + (rest - points.begin) * pitch, pitch);
    }
  }
#endif
  return points.begin;
}

template <class From, class To>
HWY_INLINE void copy_adjacent(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, Index count) {
  Index i = 0;
  if constexpr (std::is_same_v<From, To>) {
    const hn::ScalableTag<To> d;
    const auto lanes = static_cast<Index>(hn::Lanes(d));
    for (; i + lanes <= count; i += lanes) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

template <Move move, class T, class C>
HWY_INLINE void move_columns(std::span<const Strand<T>> group, Index stride, Range points, C* packed, Index pitch) {
  constexpr Index rows_ahead = 12;  // The hardware does not prefetch across pages.
  constexpr Index per_cache_line = 64 / sizeof(T);
  const Index width = std::ssize(group);
  // Short lines end too soon for that, so the next columns are asked for instead.
  const Index ahead = group[0].valid.size() <= 4 * rows_ahead ? 2 * width : rows_ahead * stride;
  T* row = group[0].line + (group[0].origin + points.begin) * stride;
  for (Index p = 0; p < points.size(); ++p, row += stride, packed += pitch) {
    for (Index i = 0; i < width; i += per_cache_line) __builtin_prefetch(row + ahead + i, 0, 2);
    if constexpr (move == Move::gather) {
      copy_adjacent(row, packed, width);
    } else {
      copy_adjacent(packed, row, width);
    }
  }
}

/// The first strands of `all` that can move as one: a square of rows, or adjacent columns.
template <class T>
HWY_INLINE std::span<const Strand<T>> first_group(std::span<const Strand<T>> all, Index stride) {
  if (stride == 1) return all.first(all.size() >= square<T> ? square<T> : 1);
  std::size_t size = 1;
  while (size < all.size() && all[size].line == all[0].line + size && all[size].origin == all[0].origin) ++size;
  return all.first(size);
}

/// Moves the bulk of the points with SIMD, and leaves the others to `singly(strand, points, packed at point 0)`.
template <Move move, class T, class C, class Singly>
HWY_INLINE void move_all(std::span<const Strand<T>> all, Index stride, Range points, C* packed, Index pitch,
                         Singly singly) {
  while (!all.empty()) {
    const auto group = first_group(all, stride);
    Range bulk = points;
    for (const Strand<T>& strand : group) bulk = strand.valid_among(bulk);
    if (bulk.empty() || group.size() == 1) {
      bulk = {points.end, points.end};
    } else if (stride == 1) {
      bulk.end = move_rows<move>(group, bulk, packed + (bulk.begin - points.begin) * pitch, pitch);
    } else {
      move_columns<move>(group, stride, bulk, packed + (bulk.begin - points.begin) * pitch, pitch);
    }
    if (bulk != points) {
      for (std::size_t lane = 0; lane < group.size(); ++lane) {
        for (const Range rest : {Range{points.begin, bulk.begin}, Range{bulk.end, points.end}}) {
          singly(group[lane], rest, packed + lane);
        }
      }
    }
    all = all.subspan(group.size());
    packed += group.size();
  }
}

}  // namespace strands

/// Fills `packed` with `points` of each strand. `outside(line, point)` gives the values that are not valid.
template <class T, class C, class Outside>
HWY_NOINLINE void gather_strands(std::span<const Strand<const T>> all, Index stride, Range points, C* packed,
                                 Index pitch, Outside outside) {
  strands::move_all<strands::Move::gather>(
      all, stride, points, packed, pitch, [&](const Strand<const T> strand, Range some, C* lane) HWY_ATTR {
        for (Index p = some.begin; p < some.end; ++p) {
          const Index point = strand.origin + p;
          const bool valid = point >= strand.valid.begin && point < strand.valid.end;
          lane[(p - points.begin) * pitch] = valid ? strand.line[point * stride] : outside(strand.line, point);
        }
      });
}

/// Writes those of `points` that are valid.
template <class T, class C>
HWY_NOINLINE void scatter_strands(std::span<const Strand<T>> all, Index stride, Range points, const C* packed,
                                  Index pitch) {
  strands::move_all<strands::Move::scatter>(
      all, stride, points, packed, pitch, [&](const Strand<T> strand, Range some, const C* lane) HWY_ATTR {
        const Range valid = strand.valid_among(some);
        for (Index p = valid.begin; p < valid.end; ++p) {
          strand.line[(strand.origin + p) * stride] = static_cast<T>(lane[(p - points.begin) * pitch]);
        }
      });
}

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
