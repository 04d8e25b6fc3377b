// Where the points of each transform come from and go to.
#pragma once

#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

/// What one complex slot of a transform holds of a line.
enum class Packing : std::uint8_t {
  real,     ///< One real point.
  pairs,    ///< Two neighbouring real points. Two lines never share a transform, so none can leak into another.
  complex,  ///< One complex point.
};

/// Tells a GPU that no store comes between, so that it can issue several loads at once.
template <class T>
FRAMEPIPE_HD T load_input(const T* address) {
#ifdef __CUDA_ARCH__
  return __ldg(address);
#else
  return *address;
#endif
}

/// The stretch of a line that one transform covers. Points outside begin ... end - 1 read as 0 and are not written.
template <class T, class I>
struct Segment {
  T* origin;     ///< Point 0, which may lie outside the line.
  Index stride;  ///< In scalars.
  I begin;
  I end;

  FRAMEPIPE_HD bool holds(I point) const { return point >= begin && point < end; }
  FRAMEPIPE_HD T read(I point, int part = 0) const {
    return holds(point) ? load_input(origin + point * stride + part) : T{0};
  }
  FRAMEPIPE_HD void write(I point, int part, T value) const {
    if (holds(point)) origin[point * stride + part] = value;
  }

  FRAMEPIPE_HD Complex<T> get(Packing packing, I slot) const {
    if (packing == Packing::pairs) return {read(2 * slot), read(2 * slot + 1)};
    return {read(slot), packing == Packing::complex ? read(slot, 1) : T{0}};
  }
  FRAMEPIPE_HD void put(Packing packing, I slot, Complex<T> value) const {
    const bool pairs = packing == Packing::pairs;
    write(pairs ? 2 * slot : slot, 0, value.re);
    if (packing != Packing::real) write(pairs ? 2 * slot + 1 : slot, pairs ? 0 : 1, value.im);
  }

  /// The middle point, as a slot.
  FRAMEPIPE_HD Complex<T> middle(Packing packing) const {
    const T re = read(end / 2);
    return {re, packing == Packing::complex ? read(end / 2, 1) : packing == Packing::pairs ? re : T{0}};
  }
};

/// `count` evenly spaced segments in each of some real or complex lines.
template <class T>
struct Segments {
  Lines<T> lines{};  ///< The real parts, with strides in scalars.
  bool complex = false;
  Index used = 0;   ///< The points of each segment that are read or written.
  Index first = 0;  ///< Where segment 0 starts in the block's line; it may be negative.
  Index hop = 0;
  Index count = 1;
  /// If not 0, only this many segments lie in the line itself, and each further such group `layer_stride` scalars on.
  Index per_layer = 0;
  Index layer_stride = 0;

  FRAMEPIPE_HD Index parts() const { return complex ? 2 : 1; }
  FRAMEPIPE_HD Packing packing(bool paired) const {
    return complex ? Packing::complex : paired ? Packing::pairs : Packing::real;
  }
  FRAMEPIPE_HD bool rows() const { return lines.point_stride == parts(); }
  FRAMEPIPE_HD bool columns() const {
    return lines.point_stride > parts() && lines.inner > 1 && lines.inner_stride == parts();
  }

  /// Segments past `count` are empty.
  template <class I>
  FRAMEPIPE_HD Segment<T, I> at(Index line, Index number) const {
    const Index layer = per_layer > 0 ? number / per_layer : 0;
    const Index start = first + (number - layer * per_layer) * hop;
    Range held = intersect(Range{0, used}, {-start, lines.length - start});
    if (number >= count || held.empty()) held = {};
    return {lines.line(line) + layer * layer_stride + start * lines.point_stride, lines.point_stride,
            static_cast<I>(held.begin), static_cast<I>(held.end)};
  }
};

/// Each line of a view as one segment.
template <class T>
Segments<T> whole_lines(const View& view, Role along) {
  Lines<T> lines = lines_of<T>(view, along);
  for (Index* stride : {&lines.point_stride, &lines.outer_stride, &lines.inner_stride}) *stride *= view.type.parts();
  return {lines, view.type.complex, lines.length};
}

/// `count` results of `used` points for each line, one after another in scratch memory.
template <class T>
Segments<T> packed_segments(T* data, bool complex, Index lines, Index count, Index used) {
  const Index parts = complex ? 2 : 1;
  return {{data, count * used, 0, 1, lines, parts, 0, count * used * parts}, complex, used, 0, used, count};
}

/// Which segment a tile loads, and what is done to each slot on the way, in this order.
template <class T>
struct Loading {
  bool sign = false;                    ///< Take the sign of each part.
  bool centred = false;                 ///< Subtract the segment's middle point. Only for segments without padding.
  const Complex<T>* weights = nullptr;  ///< For each slot, a factor for each part.
  Index per_piece = 1;
  Index turn = 0;

  FRAMEPIPE_HD Index segment(Index piece) const { return piece * per_piece + turn; }
  FRAMEPIPE_HD static Complex<T> signs(Complex<T> x) {
    return {x.re == 0 ? T{0} : std::copysign(T{1}, x.re), x.im == 0 ? T{0} : std::copysign(T{1}, x.im)};
  }
  template <class I>
  FRAMEPIPE_HD Complex<T> centre_of(const Segment<T, I>& from, Packing packing) const {
    if (!centred) return {};
    return sign ? signs(from.middle(packing)) : from.middle(packing);
  }
  template <class C>
  FRAMEPIPE_HD C weighted(const C& x, Index slot) const {
    const Complex<T> weight = weights[slot];
    return {x.re * weight.re, x.im * weight.im};
  }
  FRAMEPIPE_HD Complex<T> prepared(Complex<T> x, Complex<T> centre, Index slot) const {
    x = (sign ? signs(x) : x) - centre;
    return weights == nullptr ? x : weighted(x, slot);
  }
};

/// One transform's share of a job: a segment of a line, or a group of segments.
struct Row {
  Index line;
  Index piece;
};

/// Numbers the rows of a job so that neighbours in number are neighbours in memory.
struct Rows {
  Index lines = 0;
  Index pieces = 1;
  Index run = 1;  ///< Line l is number l % run of run l / run. A run is, for example, the vectors of a frame.
  bool columns = false;

  FRAMEPIPE_HD Index count() const { return lines * pieces; }
  FRAMEPIPE_HD Row none() const { return {0, pieces}; }
  FRAMEPIPE_HD Row operator[](Index number) const {
    if (number >= count()) return none();
    if (pieces == 1) return {number, 0};
    return columns ? Row{number % lines, number / lines} : Row{number / pieces, number % pieces};
  }
};

template <class T>
Rows rows_of(const Segments<T>& segments, Index pieces = 1) {
  return {segments.lines.count(), pieces, segments.lines.inner, segments.columns()};
}

}  // namespace framepipe::fft
