// Transforms the columns of matrices in shared memory. Threads along x take neighbouring columns, so they share their
// twiddles and never meet in a bank. Two adjacent real columns of a segment go through one complex transform.
#include <bit>

#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/matrices.cuh"
#include "kernels/fft/matrix_shape.hpp"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;

constexpr int most_threads = 1024;
constexpr int points_per_thread = 16;

/// With it on either side, a forward transform is a backward one.
__device__ Value swapped(Value x) { return {x.im, x.re}; }

/// Walks through the slots of a segment, from `point` in steps of `points`.
class Cursor {
 public:
  __device__ Cursor(const Segment<float, int>& segment, Packing packing, int point, int points)
      : address_(reinterpret_cast<std::byte*>(segment.origin + point * segment.stride)),
        step_(points * segment.stride * sizeof(float)),
        to_second_((packing == Packing::pairs ? segment.stride : 1) * sizeof(float)),
        place_(point - segment.begin),
        points_(points),
        count_(segment.end - segment.begin),
        second_offset_(packing == Packing::pairs     ? 1
                       : packing == Packing::complex ? 0
                                                     : nowhere),
        wide_(to_second_ == sizeof(float) &&
              (step_ | reinterpret_cast<std::uintptr_t>(address_)) % sizeof(Value) == 0) {}

  __device__ bool done() const { return place_ >= count_; }

  __device__ Value take() {
    const Value value{holds(0) ? __ldg(part(0)) : 0, holds(second_offset_) ? __ldg(part(to_second_)) : 0};
    advance();
    return value;
  }

  __device__ void put(Value value) {
    const bool both = wide_ & holds(0) & holds(second_offset_);
    if (both) __stwb(reinterpret_cast<float2*>(address_), {value.re, value.im});
    if (!both & holds(0)) __stwb(part(0), value.re);
    if (!both & holds(second_offset_)) __stwb(part(to_second_), value.im);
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
  bool wide_;
};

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
    for (int i = 0; i < passes_.count; ++i) {
      ColumnRadices::with(passes_.passes[i].radix, [&](auto radix) { butterflies(radix, passes_.passes[i]); });
      __syncthreads();
    }
  }

 private:
  template <int R>
  __device__ __forceinline__ void butterflies(Radix<R>, const ColumnPasses::Pass& pass) const {
    const int stride = pass.span * passes_.columns;
#pragma unroll 1
    for (int j = worker; j * R < matrices_.height; j += workers) {
      const int group = static_cast<int>(pass.by_span.quotient(j));
      const int place = j - group * pass.span;
      Value* legs = &(*this)[group * R * pass.span + place];
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = legs[r * stride];
      dft(v);
      if (pass.span > 1) {
        const Value* twiddles = pass.twiddles + place * R;
#pragma unroll
        for (int r = 1; r < R; ++r) v[r] = v[r] * load(twiddles + r);
      }
#pragma unroll
      for (int r = 0; r < R; ++r) legs[r * stride] = v[r];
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
  Value x[points_per_thread];
#pragma unroll
  for (Value& value : x) value = source.take();
  const Value centre = loading.centre_of(segment, packing);
  if (loading.sign) {
#pragma unroll
    for (Value& value : x) value = loading.signs(value);
  }
#pragma unroll
  for (int i = 0; i < points_per_thread; ++i) column[column.worker + i * column.workers] = x[i] - centre;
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
#pragma unroll 1
  for (int row = column.worker; !sink.done();) {
    Value x[at_once];
#pragma unroll
    for (Value& value : x) value = original.take();
#pragma unroll
    for (int i = 0; i < at_once; ++i, row += column.workers) {
      if (sink.done()) break;
      const Value real = baseline.removed_from(x[i]);
      const Value hilbert = swapped(column.bin(row));
      if constexpr (finish == Finish::envelope) {
        sink.put({modulus<float>({real.re, hilbert.re}), modulus<float>({real.im, hilbert.im})});
      } else {
        sink.put({real.re, hilbert.re});
        second_sink.put({real.im, hilbert.im});
      }
    }
  }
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
#pragma unroll 4
    for (int row = column.worker; row < matrices.height; row += column.workers) sink.put(swapped(column.bin(row)));
    return;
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

int columns_per_block(const GpuContext& gpu, int height, bool interleaved) {
  // Enough for whole sectors, and few enough for several blocks to share a multiprocessor.
  const char* e = std::getenv(interleaved ? "TUNE_ISLOTS" : "TUNE_SLOTS");  // TUNE
  const Index rows = round_up(height, points_per_thread);
  const Index wanted = std::max<Index>((e ? std::atoi(e) : interleaved ? 8192 : 5120) / rows, 8);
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
