// Walks through evenly spaced slots of a segment in any layout, at a few instructions for each.
#pragma once

#include <type_traits>

#include "kernels/fft/direct_legs.cuh"

namespace framepipe::fft {

class Cursor {
 public:
  using Value = Complex<float>;

  /// Starts at `point`, and moves on by `points`.
  __device__ Cursor(const Segment<float, int>& segment, Packing packing, int point, int points)
      : address_(reinterpret_cast<std::byte*>(segment.origin + point * segment.stride)),
        step_(points * segment.stride * sizeof(float)),
        to_second_((packing == Packing::pairs ? segment.stride : 1) * sizeof(float)),
        place_(point - segment.begin),
        points_(points),
        count_(segment.end - segment.begin),
        second_offset_(packing == Packing::pairs     ? 1
                       : packing == Packing::complex ? 0
                                                     : nowhere) {}

  __device__ bool done() const { return place_ >= count_; }

  /// Whether each slot is one aligned value, of which the segment's ends cut none in two.
  __device__ bool wide() const {
    const bool aligned = (step_ | reinterpret_cast<std::uintptr_t>(address_)) % sizeof(Value) == 0;
    if (!aligned || to_second_ != sizeof(float) || second_offset_ == nowhere) return false;
    return second_offset_ == 0 || (place_ % 2 == 0 && (count_ % 2 == 0 || (count_ - 1 - place_) % points_ != 0));
  }

  template <bool wide>
  __device__ Value take(std::bool_constant<wide>) {
    Value value{};
    if constexpr (wide) {
      if (holds(0)) value = load(reinterpret_cast<const Value*>(address_));
    } else {
      value = {holds(0) ? __ldg(part(0)) : 0, holds(second_offset_) ? __ldg(part(to_second_)) : 0};
    }
    advance();
    return value;
  }

  template <bool wide>
  __device__ void put(std::bool_constant<wide>, Value value) {
    if constexpr (wide) {
      if (holds(0)) __stwb(reinterpret_cast<float2*>(address_), {value.re, value.im});
    } else {
      if (holds(0)) __stwb(part(0), value.re);
      if (holds(second_offset_)) __stwb(part(to_second_), value.im);
    }
    advance();
  }

 private:
  static constexpr int nowhere = 1 << 30;

  __device__ bool holds(int offset) const {
    return static_cast<unsigned>(place_ + offset) < static_cast<unsigned>(count_);
  }
  __device__ float* part(Index bytes) const { return reinterpret_cast<float*>(address_ + bytes); }
  __device__ void advance() {
    address_ += step_;
    place_ += points_;
  }

  std::byte* address_;
  Index step_;
  Index to_second_;
  int place_;
  int points_;
  int count_;
  int second_offset_;  ///< The points from a slot's first part to its second.
};

/// Calls `f` with `wide` as a constant, for `take` and `put`.
template <class F>
__device__ __forceinline__ void with_width(bool wide, const F& f) {
  wide ? f(std::true_type{}) : f(std::false_type{});
}

}  // namespace framepipe::fft
