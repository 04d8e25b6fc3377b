// Transforms the rows of matrices in two passes, with one butterfly for each thread. A block takes 16 rows, and each
// pass lays its threads along whichever is adjacent in memory, so a transposition costs nothing.
#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/matrices.cuh"
#include "kernels/fft/matrix_shape.hpp"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;

constexpr int side = RowPasses::widest;
constexpr int threads = side * side;
/// Both are 1 more than a multiple of the banks, so half a warp may lie along any of the three indices.
constexpr int leg_pitch = side + 1;
constexpr int row_pitch = side * leg_pitch + 1;

/// Whether a block takes neighbouring residues of a segment, or the same residue of neighbouring segments.
FRAMEPIPE_HD bool by_residue(const SpectrumJob<float>& job) { return !job.out.columns(); }
FRAMEPIPE_HD bool by_residue(const InverseJob<float>& job) { return !job.in.columns(); }
FRAMEPIPE_HD bool by_residue(const FilterJob<float>& /*job*/) { return false; }

/// A thread's butterfly in one pass.
struct Butterfly {
  int number;
  int segment;
  int residue;
  bool exists;
  Value* row;  ///< In shared memory.
};

class RowBlock {
 public:
  __device__ RowBlock(const Matrices& matrices, const RowPasses& passes, bool by_residue)
      : matrices_(matrices),
        passes_(passes),
        outer_(butterfly_of(!matrices.interleaved, by_residue, passes.second_radix)),
        inner_(butterfly_of(false, by_residue, passes.first_radix)) {}

  /// Those of the second pass.
  __device__ int segment() const { return inner_.segment; }
  __device__ int residue() const { return inner_.residue; }
  __device__ int bin(int leg) const {
    return inner_.residue + matrices_.height * (inner_.number + passes_.first_radix * leg);
  }

  __device__ __forceinline__ void first_pass() const {
    if (outer_.exists) FirstRowRadices::with(passes_.first_radix, [&](auto radix) { first_pass(radix); });
    __syncthreads();
  }

  __device__ __forceinline__ void undo_first_pass() const {
    __syncthreads();
    if (outer_.exists) FirstRowRadices::with(passes_.first_radix, [&](auto radix) { undo_first_pass(radix); });
  }

  /// Calls `work(v)` with the thread's bins, which it may read, write or both.
  template <bool reads, bool writes, class Work>
  __device__ __forceinline__ void with_bins(const Work& work) const {
    if (!inner_.exists) return;
    Value* legs = inner_.row + inner_.number * leg_pitch;
    SecondRowRadices::with(passes_.second_radix, [&]<int R>(Radix<R>) {
      Value v[R];
      if constexpr (reads) {
#pragma unroll
        for (int r = 0; r < R; ++r) v[r] = legs[r];
        dft(v);
      }
      work(v);
      if constexpr (writes) {
        inverse_dft(v);
#pragma unroll
        for (int r = 0; r < R; ++r) legs[r] = v[r];
      }
    });
  }

 private:
  __device__ Butterfly butterfly_of(bool along_row, bool by_residue, int butterflies) const {
    __shared__ Value slots[side * row_pitch];
    const int row = static_cast<int>(along_row ? threadIdx.y : threadIdx.x);
    const int number = static_cast<int>(along_row ? threadIdx.x : threadIdx.y);
    const unsigned fastest = by_residue ? matrices_.residues : matrices_.pitch;
    const auto slow = static_cast<int>((blockIdx.x * side + row) / fastest);
    const auto fast = static_cast<int>(blockIdx.x * side + row - slow * fastest);
    const int segment = by_residue ? slow : fast;
    const int residue = by_residue ? fast : slow;
    return {number, segment, residue, number < butterflies && segment < matrices_.count && residue < matrices_.residues,
            slots + row * row_pitch};
  }

  template <int R>
  __device__ __forceinline__ void first_pass(Radix<R>) const {
    const Value* points = matrices_.at(outer_.residue, outer_.segment, outer_.number);
    const int stride = passes_.second_radix * matrices_.point_stride();
    const Value* turns = passes_.residue_twiddles + (outer_.residue * R * side + outer_.number);
    Value v[R];
#pragma unroll
    for (int r = 0; r < R; ++r) v[r] = load(points + r * stride);
#pragma unroll
    for (int r = 0; r < R; ++r) v[r] = v[r] * load(turns + r * side);
    dft(v);
#pragma unroll
    for (int r = 0; r < R; ++r) {
      outer_.row[outer_.number + r * leg_pitch] =
          r == 0 ? v[r] : v[r] * load(passes_.twiddles + outer_.number + r * side);
    }
  }

  template <int R>
  __device__ __forceinline__ void undo_first_pass(Radix<R>) const {
    Value v[R];
#pragma unroll
    for (int r = 0; r < R; ++r) {
      v[r] = outer_.row[outer_.number + r * leg_pitch];
      if (r > 0) v[r] = v[r] * conjugate(load(passes_.twiddles + outer_.number + r * side));
    }
    inverse_dft(v);
    Value* points = matrices_.at(outer_.residue, outer_.segment, outer_.number);
    const int stride = passes_.second_radix * matrices_.point_stride();
    const Value* turns = passes_.residue_twiddles + (outer_.residue * R * side + outer_.number);
#pragma unroll
    for (int r = 0; r < R; ++r) points[r * stride] = v[r] * conjugate(load(turns + r * side));
  }

  const Matrices& matrices_;
  const RowPasses& passes_;
  Butterfly outer_;
  Butterfly inner_;
};

/// Bin k among those that are kept, which for real data end at the Nyquist bin.
struct KeptBin {
  bool mirrored;
  int place;

  __device__ KeptBin(const Matrices& matrices, int k)
      : mirrored(matrices.paired && 2 * k > matrices.height * matrices.width),
        place(mirrored ? matrices.height * matrices.width - k : k) {}
  __device__ Value of(Value x) const { return {x.re, mirrored ? -x.im : x.im}; }
};

__device__ __forceinline__ void run(const RowBlock& block, const Matrices& matrices, const SpectrumJob<float>& job) {
  block.first_pass();
  const auto to = matrices.segment_in(job.out, block.segment());
  const bool holds_mirrors = block.residue() == 0 || 2 * block.residue() == matrices.height;
  const auto rotation = static_cast<int>(job.rotation);
  block.with_bins<true, false>([&]<int R>(Value(&v)[R]) {
    if (!job.out.complex) {
#pragma unroll
      for (Value& value : v) value.re = job.detect.of(value);
    }
#pragma unroll
    for (int r = 0; r < R; ++r) {
      const KeptBin bin(matrices, block.bin(r));
      const int point = bin.place - rotation + (bin.place < rotation ? matrices.height * matrices.width : 0);
      if ((bin.mirrored && holds_mirrors) || point >= to.end) continue;
      float* address = to.origin + point * to.stride;
      if (job.out.complex) {
        __stwb(reinterpret_cast<float2*>(address), {v[r].re, bin.of(v[r]).im});
      } else {
        *address = v[r].re;
      }
    }
  });
}

__device__ __forceinline__ void run(const RowBlock& block, const Matrices& matrices, const InverseJob<float>& job) {
  const auto from = matrices.segment_in(job.in, block.segment());
  block.with_bins<false, true>([&]<int R>(Value(&v)[R]) {
#pragma unroll
    for (int r = 0; r < R; ++r) {
      const KeptBin bin(matrices, block.bin(r));
      const auto* value = reinterpret_cast<const Value*>(from.origin + bin.place * from.stride);
      v[r] = bin.of(from.holds(bin.place) ? load(value) : Value{}) * job.scale;
    }
  });
  block.undo_first_pass();
}

__device__ __forceinline__ void run(const RowBlock& block, const Matrices& matrices, const FilterJob<float>& job) {
  block.first_pass();
  const int size = matrices.height * matrices.width;
  const WholeRow row{size,
                     job.rule == Rule::fan ? static_cast<float>((matrices.first + block.segment()) % job.rows.run) : 0};
  block.with_bins<true, true>([&]<int R>(Value(&v)[R]) {
    const auto apply = [&](const auto& rule) {
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = rule(row, v[r], block.bin(r));
    };
    if (job.rule == Rule::gain) {
      apply([&](const WholeRow&, Value x, int k) {
        const KeptBin bin(matrices, k);
        return x * bin.of(load(job.gain.gains + bin.place));
      });
    } else if (job.rule == Rule::hilbert) {
      const float scale = job.hilbert.scale;
      if (block.bin(0) == 0) matrices.means[block.segment()] = v[0].re * scale;
      apply([&](const WholeRow&, Value x, int k) {
        return times_minus_i(x) * (k == 0 || 2 * k == size ? 0 : 2 * k < size ? scale : -scale);
      });
    } else if (job.rule == Rule::whiten) {
      apply(job.whiten);
    } else {
      apply(job.fan);
    }
  });
  block.undo_first_pass();
}

template <class AnyJob>
__global__ void __launch_bounds__(threads, 4)
    matrix_rows(const __grid_constant__ Matrices matrices, const __grid_constant__ RowPasses passes,
                const __grid_constant__ AnyJob job) {
  run(RowBlock(matrices, passes, by_residue(job)), matrices, job);
}

}  // namespace

template <class AnyJob>
void run_on_rows(GpuContext& gpu, const Matrices& matrices, const RowPasses& passes, const AnyJob& job) {
  gpu.launch(matrix_rows<AnyJob>, blocks_for(Index{matrices.residues} * matrices.pitch, side), dim3(side, side), 0,
             matrices, passes, job);
}
template void run_on_rows(GpuContext&, const Matrices&, const RowPasses&, const SpectrumJob<float>&);
template void run_on_rows(GpuContext&, const Matrices&, const RowPasses&, const InverseJob<float>&);
template void run_on_rows(GpuContext&, const Matrices&, const RowPasses&, const FilterJob<float>&);

}  // namespace framepipe::fft
