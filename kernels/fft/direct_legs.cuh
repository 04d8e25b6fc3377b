// Moves the first and last butterflies of a transform between registers and global memory.
#pragma once

#include <climits>

#include "kernels/fft/segments.hpp"

namespace framepipe::fft {

__device__ inline Complex<float> load(const Complex<float>* address) {
  const float2 value = __ldg(reinterpret_cast<const float2*>(address));
  return {value.x, value.y};
}

/// The same table, to be read anew. The compiler would otherwise keep its values from one use to the next, and spill.
__device__ inline const Complex<float>* afresh(const Complex<float>* table) {
  asm volatile("" : "+l"(table));
  return table;
}

/// Whether the segments are real, and each pair of points is an aligned 8-byte value.
inline bool has_aligned_pairs(const Segments<float>& segments) {
  const Lines<float>& lines = segments.lines;
  const Index offsets = segments.first | segments.layer_stride | (segments.count > 1 ? segments.hop : 0) |
                        (lines.inner > 1 ? lines.inner_stride : 0) | (lines.outer > 1 ? lines.outer_stride : 0);
  return !segments.complex && segments.rows() && offsets % 2 == 0 &&
         reinterpret_cast<std::uintptr_t>(lines.data) % 8 == 0;
}

/// Multiplies the first `count` values by the powers of a twiddle, whose powers 1, 2, 4 and so on lie `stride` apart.
/// The others are products of those: loading them all would double the traffic of a pass.
template <bool inverse, int count, int R>
__device__ __forceinline__ void apply_twiddles(Complex<float> (&v)[R], const Complex<float>* powers, int stride) {
  static_assert(count <= 32);
  Complex<float> w[count];
#pragma unroll
  for (int r = 1; r < count; ++r) {
    const int bit = r >= 16 ? 4 : r >= 8 ? 3 : r >= 4 ? 2 : r >= 2 ? 1 : 0;
    w[r] = r == 1 << bit ? load(powers + bit * stride) : w[1 << bit] * w[r - (1 << bit)];
    v[r] = v[r] * (inverse ? conjugate(w[r]) : w[r]);
  }
}

/// The legs of one first-pass butterfly, in a segment whose slots are aligned 8-byte values.
class DirectLegs {
 public:
  using Value = Complex<float>;

  __device__ DirectLegs(const Segment<float, int>& segment, bool pairs, int butterfly, int butterflies)
      : span_(butterflies),
        place_(butterfly - (segment.begin >> pairs)),
        count_((segment.end >> pairs) - (segment.begin >> pairs)) {
    const int step = pairs ? 1 : static_cast<int>(segment.stride >> 1);
    first_ = reinterpret_cast<Value*>(segment.origin) + butterfly * step;
    stride_ = butterflies * step;
    const int to_end = static_cast<int>(count_) - place_;
    if (pairs && segment.end % 2 != 0 && to_end >= 0 && to_end % span_ == 0) half_ = to_end / span_;
  }

  __device__ Value get(int r) const { return holds(r) ? load(leg(r)) : Value{}; }
  __device__ void put(int r, Value value) const {
    if (holds(r)) *leg(r) = value;
  }

  /// A real line of odd length ends in half a slot, which `get` and `put` leave out.
  __device__ bool has_half(int radix) const { return half_ < radix; }
  __device__ float& half() const { return leg(half_)->re; }
  template <int R>
  __device__ void set_half_of(Value (&v)[R], float value) const {
#pragma unroll
    for (int r = 0; r < R; ++r) v[r].re = r == half_ ? value : v[r].re;
  }
  template <int R>
  __device__ float half_of(const Value (&v)[R]) const {
    float value = 0;
#pragma unroll
    for (int r = 0; r < R; ++r) value = r == half_ ? v[r].re : value;
    return value;
  }

 private:
  __device__ bool holds(int r) const { return static_cast<unsigned>(place_ + r * span_) < count_; }

  __device__ Value* leg(int r) const { return first_ + Index{stride_} * r; }

  Value* first_;
  int stride_;
  int span_;
  int place_;       ///< That of leg 0 among the segment's whole slots.
  unsigned count_;  ///< The whole slots.
  int half_ = INT_MAX;
};

}  // namespace framepipe::fft
