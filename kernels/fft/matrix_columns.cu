// Transforms the columns of matrices in shared memory. Threads along x take neighbouring columns, so they share their
// twiddles and never meet in a bank. Two adjacent real columns of a segment go through one complex transform.
#include <bit>

#include "kernels/fft/cursor.cuh"
#include "kernels/fft/matrices.cuh"
#include "kernels/fft/matrix_shape.hpp"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;

constexpr int most_threads = 1024;
constexpr int points_per_thread = 16;

/// With it on either side, a forward transform is a backward one.
__device__ Value swapped(Value x) { return {x.im, x.re}; }

/// The column that a thread serves, with the others of its x.
class Column {
 public:
  int segment;  ///< Beyond the batch if the column only fills the block.
  int point;
  const int worker = static_cast<int>(threadIdx.y);
  const int workers = static_cast<int>(blockDim.y);

  __device__ Column(const Matrices& matrices, const ColumnPasses& passes) : matrices_(matrices), passes_(passes) {
    extern __shared__ Complex<float> shared_slots[];
    slots_ = shared_slots + threadIdx.x;
    const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned fastest = matrices.interleaved ? matrices.pitch : matrices.width >> matrices.paired;
    const unsigned slow = number / fastest;
    const unsigned fast = number - slow * fastest;
    point = static_cast<int>(matrices.interleaved ? slow : fast) << matrices.paired;
    segment = point < matrices.width ? static_cast<int>(matrices.interleaved ? fast : slow) : matrices.count;
  }

  /// For the thread's own rows: `worker`, `worker + workers` and so on.
  __device__ Cursor cursor_in(const Segment<float, int>& points, Packing packing, int offset = 0) const {
    return {points, packing, worker * matrices_.width + point + offset, workers * matrices_.width};
  }

  __device__ Value& operator[](int row) const { return slots_[row * passes_.columns]; }
  __device__ Value bin(int k) const { return (*this)[__ldg(passes_.bin_places + k)]; }

  __device__ __forceinline__ void transform() const {
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < passes_.count - 1; ++i) {
      ColumnRadices::with(passes_.passes[i].radix, [&](auto radix) { twiddled_pass(radix, passes_.passes[i]); });
      __syncthreads();
    }
    ColumnRadices::with(passes_.passes[passes_.count - 1].radix, [&](auto radix) { last_pass(radix); });
    __syncthreads();
  }

 private:
  template <int R>
  __device__ __forceinline__ void twiddled_pass(Radix<R>, const ColumnPasses::Pass& pass) const {
    const int stride = pass.span * passes_.columns;
#pragma unroll 1
    for (int j = worker; j * R < matrices_.height; j += workers) {
      const int group = static_cast<int>(pass.by_span.quotient(j));
      const auto* twiddles = reinterpret_cast<const float4*>(pass.twiddles) + (j - group * pass.span) * ((R + 1) / 2);
      Value* legs = &(*this)[j] + group * (R - 1) * stride;
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = legs[r * stride];
      dft(v);
#pragma unroll
      for (int r = 0; r < R; r += 2) {
        const float4 two = __ldg(twiddles + r / 2);
        legs[r * stride] = r == 0 ? v[r] : v[r] * Value{two.x, two.y};
        if (r + 1 < R) legs[(r + 1) * stride] = v[r + 1] * Value{two.z, two.w};
      }
    }
  }

  template <int R>
  __device__ __forceinline__ void last_pass(Radix<R>) const {
#pragma unroll 1
    for (int first = worker * R; first < matrices_.height; first += workers * R) {
      Value* legs = &(*this)[first];
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = legs[r * passes_.columns];
      dft(v);
#pragma unroll
      for (int r = 0; r < R; ++r) legs[r * passes_.columns] = v[r];
    }
  }

  const Matrices& matrices_;
  const ColumnPasses& passes_;
  Value* slots_;
};

__device__ __forceinline__ void load_points(const Matrices& matrices, const Column& column, const Segments<float>& from,
                                            const Loading<float>& loading) {
  const auto segment = matrices.segment_in(from, column.segment);
  const Packing packing = from.packing(matrices.paired);
  Cursor source = column.cursor_in(segment, packing);
  Value x[points_per_thread]{};
  with_width(source.wide(), [&](auto wide) {
#pragma unroll
    for (int i = 0; i < points_per_thread; ++i) {
      if (i == points_per_thread / 2 && source.done()) break;  // The rest is padding.
      x[i] = source.take(wide);
    }
  });
  const Value centre = loading.centre_of(segment, packing);
  if (loading.sign) {
#pragma unroll
    for (int i = 0; i < points_per_thread; ++i) x[i] = loading.signs(x[i]);
  }
  Value* slots = &column[column.worker];
  const int threads = static_cast<int>(blockDim.x * blockDim.y);
#pragma unroll
  for (int i = 0; i < points_per_thread; ++i) slots[i * threads] = x[i] - centre;
  if (loading.weights == nullptr) return;
#pragma unroll 4
  for (int row = column.worker; row < matrices.height; row += column.workers) {
    column[row] = loading.weighted(column[row], (row * matrices.width + column.point) >> matrices.paired);
  }
}

__device__ __forceinline__ void store_residues(const Matrices& matrices, const Column& column) {
  Value* to = matrices.at(column.worker, column.segment, column.point);
  const int step = column.workers * matrices.residue_stride();
  if (!matrices.paired) {
    for (int k = column.worker; k < matrices.residues; k += column.workers, to += step) *to = column.bin(k);
    return;
  }
#pragma unroll 2
  for (int k = column.worker; k < matrices.residues; k += column.workers, to += step) {
    const Value z = column.bin(k) * 0.5F;
    const Value mirror = conjugate(column.bin(matrices.height - k));
    const Value left = z + mirror * 0.5F;
    const Value right = times_minus_i(z - mirror * 0.5F);
    if (matrices.interleaved) {
      to[0] = left;
      to[matrices.pitch] = right;
    } else {
      __stwb(reinterpret_cast<float4*>(to), {left.re, left.im, right.re, right.im});
    }
  }
}

__global__ void __launch_bounds__(most_threads)
    columns_forward(const __grid_constant__ Matrices matrices, const __grid_constant__ ColumnPasses passes,
                    const __grid_constant__ Segments<float> from, const __grid_constant__ Loading<float> loading) {
  const Column column(matrices, passes);
  if (column.segment < matrices.count) load_points(matrices, column, from, loading);
  column.transform();
  if (column.segment < matrices.count) store_residues(matrices, column);
}

__device__ __forceinline__ void load_residues(const Matrices& matrices, const Column& column) {
  const Value* from = matrices.at(column.worker, column.segment, column.point);
  const int step = column.workers * matrices.residue_stride();
  if (!matrices.paired) {
#pragma unroll 8
    for (int k = column.worker; k < matrices.height; k += column.workers, from += step) column[k] = swapped(load(from));
    return;
  }
  constexpr int turns = points_per_thread / 2 + 1;
  Value left[turns];
  Value right[turns];
#pragma unroll
  for (int i = 0; i < turns; ++i) {
    const bool exists = column.worker + i * column.workers < matrices.residues;
    left[i] = exists ? load(from + Index{i} * step) : Value{};
    right[i] = exists ? load(from + matrices.point_stride() + Index{i} * step) : Value{};
  }
#pragma unroll
  for (int i = 0; i < turns; ++i) {
    // The rows that are their own mirror images are real, but for rounding errors.
    const int k = column.worker + i * column.workers;
    const bool mirrored = k > 0 && 2 * k < matrices.height;
    const Value real{left[i].re, right[i].re};
    const Value imaginary = mirrored ? Value{-right[i].im, left[i].im} : Value{};
    if (k < matrices.residues) column[k] = swapped(real + imaginary);
    if (mirrored) column[matrices.height - k] = swapped(real - imaginary);
  }
}

/// The column holds the Hilbert transform of `source`.
template <Finish finish>
__device__ __forceinline__ void store_analytic(const Column& column, const Segment<float, int>& to,
                                               const Segment<float, int>& source, const Baseline<Value>& baseline) {
  constexpr int at_once = points_per_thread / 2;
  Cursor original = column.cursor_in(source, Packing::pairs);
  Cursor sink = column.cursor_in(to, finish == Finish::envelope ? Packing::pairs : Packing::complex);
  Cursor second_sink = column.cursor_in(to, Packing::complex, 1);
  with_width(finish == Finish::envelope && original.wide() && sink.wide(), [&](auto wide) {
#pragma unroll 1
    for (int row = column.worker; !sink.done();) {
      Value x[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) x[i] = original.take(wide);
#pragma unroll
      for (int i = 0; i < at_once; ++i, row += column.workers) {
        const Value real = baseline.removed_from(x[i]);
        const Value hilbert = swapped(column.bin(sink.done() ? 0 : row));
        if constexpr (finish == Finish::envelope) {
          sink.put(wide, {modulus<float>({real.re, hilbert.re}), modulus<float>({real.im, hilbert.im})});
        } else {
          sink.put(std::true_type{}, {real.re, hilbert.re});
          second_sink.put(std::true_type{}, {real.im, hilbert.im});
        }
      }
    }
  });
}

__global__ void __launch_bounds__(most_threads)
    columns_backward(const __grid_constant__ Matrices matrices, const __grid_constant__ ColumnPasses passes,
                     const __grid_constant__ Segments<float> to, Finish finish,
                     const __grid_constant__ Segments<float> source, bool demean) {
  const Column column(matrices, passes);
  if (column.segment < matrices.count) load_residues(matrices, column);
  column.transform();

  if (column.segment >= matrices.count) return;
  const auto segment = matrices.segment_in(to, column.segment);
  if (finish == Finish::plain) {
    Cursor sink = column.cursor_in(segment, to.packing(matrices.paired));
    return with_width(sink.wide(), [&](auto wide) {
#pragma unroll 4
      for (int row = column.worker; row < matrices.height; row += column.workers)
        sink.put(wide, swapped(column.bin(row)));
    });
  }
  const auto original = matrices.segment_in(source, column.segment);
  const float mean = demean ? matrices.means[column.segment] : 0;
  const Baseline<Value> baseline{demean ? original.middle(Packing::pairs) : Value{}, {mean, mean}};
  if (finish == Finish::envelope) return store_analytic<Finish::envelope>(column, segment, original, baseline);
  store_analytic<Finish::analytic>(column, segment, original, baseline);
}

template <class Kernel, class... Arguments>
void launch(GpuContext& gpu, Kernel kernel, const Matrices& matrices, const ColumnPasses& passes,
            const Arguments&... arguments) {
  const Index workers = ceil_div(matrices.height, points_per_thread);
  const Index columns =
      Index{matrices.interleaved ? matrices.pitch : matrices.count} * matrices.width >> matrices.paired;
  gpu.launch(kernel, blocks_for(columns, passes.columns), dim3(passes.columns, static_cast<unsigned>(workers)),
             passes.columns * workers * points_per_thread * sizeof(Value), matrices, passes, arguments...);
}

}  // namespace

int columns_per_block(const GpuContext& gpu, int height) {
  // Half a warp or at least whole sectors, and few enough for several blocks to share a multiprocessor.
  const Index rows = round_up(height, points_per_thread);
  const Index wanted = rows > 512 ? 8 : std::max<Index>(4096 / rows, 16);
  const Index slots =
      std::min<Index>(gpu.properties().shared_bytes_per_block / sizeof(Value), most_threads * points_per_thread);
  const Index columns = std::min(wanted, slots / rows);
  return columns < 4 ? 0 : static_cast<int>(std::bit_floor(static_cast<unsigned>(columns)));
}

void transform_columns(GpuContext& gpu, const Matrices& matrices, const ColumnPasses& passes,
                       const Segments<float>& from, const Loading<float>& loading) {
  launch(gpu, columns_forward, matrices, passes, from, loading);
}

void restore_columns(GpuContext& gpu, const Matrices& matrices, const ColumnPasses& passes, const Segments<float>& to,
                     Finish finish, const Segments<float>& source, bool demean) {
  launch(gpu, columns_backward, matrices, passes, to, finish, source, demean);
}

}  // namespace framepipe::fft
