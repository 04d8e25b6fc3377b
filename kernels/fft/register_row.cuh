// A transform whose size is a power of two, known when it is compiled. Each thread of a row holds 16 points, evenly
// spread, and gets the bins of the same numbers back (Stockham's order), so every address is a constant offset.
#pragma once

#include <vector>

#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/steps.hpp"

namespace framepipe::fft {

inline constexpr int row_legs = 16;

/// For each pass but the first, the powers 1, 2, 4 and 8 of each butterfly's twiddle, as [power][butterfly].
inline std::vector<Complex<float>> register_twiddles(Index points) {
  std::vector<Complex<float>> twiddles;
  for (Index done = row_legs; done < points; done *= row_legs) {
    for (Index power = 1; power < row_legs; power *= 2) {
      for (Index j = 0; j < done; ++j)
        twiddles.push_back(root_of_unity<float>(j * power, std::min(done * row_legs, points)));
    }
  }
  return twiddles;
}

template <int points>
class RegisterRow {
 public:
  using Value = Complex<float>;
  using Legs = Value[row_legs];
  static constexpr int workers = points / row_legs;
  static constexpr int threads = std::max(workers, 128);
  static constexpr int rows = threads / workers;
  /// One slot of padding follows each 16, which spreads the stores of the first pass over the banks.
  static constexpr int pitch = points + points / row_legs;

  const int worker = static_cast<int>(threadIdx.x % workers);
  const int row = static_cast<int>(threadIdx.x / workers);

  __device__ RegisterRow() {
    extern __shared__ Complex<float> shared_slots[];
    slots_ = shared_slots + row * pitch;
  }

  /// Among the job's rows.
  __device__ Index number() const { return Index{blockIdx.x} * rows + row; }

  /// `line` is aligned to a slot.
  __device__ __forceinline__ void read(Legs& v, const float* line) const {
#pragma unroll
    for (int r = 0; r < row_legs; ++r) v[r] = load(reinterpret_cast<const Value*>(line) + worker + r * workers);
  }

  __device__ __forceinline__ void write(const Legs& v, float* line) const {
#pragma unroll
    for (int r = 0; r < row_legs; ++r)
      __stwb(reinterpret_cast<float2*>(line) + worker + r * workers, {v[r].re, v[r].im});
  }

  __device__ __forceinline__ void forward(Legs& v, const Value* twiddles) const { passes<1>(v, twiddles); }

  __device__ __forceinline__ void backward(Legs& v, const Value* twiddles) const {
#pragma unroll
    for (Value& value : v) value = {value.im, value.re};
    forward(v, afresh(twiddles));
#pragma unroll
    for (Value& value : v) value = {value.im, value.re};
  }

  /// Shows the bins to the whole row, and returns where the thread finds the mirror image of leg r: `-r * workers` on.
  __device__ __forceinline__ const Value* mirrors_of(const Legs& v) const {
    synchronize();
#pragma unroll
    for (int r = 0; r < row_legs; ++r) slots_[worker + r * workers] = v[r];
    if (worker == 0) slots_[points] = v[0];
    synchronize();
    return slots_ + points - worker;
  }

  __device__ static void synchronize() {
    if constexpr (workers <= 32) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

 private:
  __device__ static constexpr int padded(int point) { return point + point / row_legs; }

  /// `done` is the size of the transforms that the earlier passes have made.
  template <int done>
  __device__ __forceinline__ void passes(Legs& v, const Value* twiddles) const {
    constexpr int radix = std::min(row_legs, points / done);
    constexpr int butterflies = row_legs / radix;
#pragma unroll
    for (int i = 0; i < butterflies; ++i) {
      Value legs[radix];
#pragma unroll
      for (int r = 0; r < radix; ++r) legs[r] = v[i + r * butterflies];
      if constexpr (done > 1) apply_twiddles<false, radix>(legs, twiddles + worker % done + i * workers, done);
      dft(legs);
#pragma unroll
      for (int r = 0; r < radix; ++r) v[i + r * butterflies] = legs[r];
    }
    if constexpr (done * radix < points) {
      Value* to = slots_ + padded(worker / done * done * radix + worker % done);
      const Value* from = slots_ + padded(worker);
      synchronize();
#pragma unroll
      for (int r = 0; r < radix; ++r) to[padded(r * done)] = v[r];
      synchronize();
#pragma unroll
      for (int r = 0; r < radix; ++r) v[r] = from[padded(r * workers)];
      passes<done * radix>(v, twiddles + (done > 1 ? 4 * done : 0));
    }
  }

  Value* slots_;
};

}  // namespace framepipe::fft
