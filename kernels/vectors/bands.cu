// A local reference from shared memory. A block copies a band of vectors and their neighbours, at a few samples. Each
// thread then keeps one vector, with the addresses of its neighbours in registers, and sorts these at every sample. The
// compiler drops the steps of the network that the two middle values do not need.
#include <cuda_pipeline_primitives.h>

#include <utility>

#include "kernels/order/networks.cuh"
#include "kernels/runtime/gpu.cuh"
#include "kernels/runtime/lines.hpp"
#include "kernels/vectors/neighbours.hpp"

namespace framepipe::vectors {
namespace {

/// The compiler must not know these.
struct Signs {
  int plus = 1;
  int minus = -1;
};

template <class T>
struct Work {
  Frames<const T> in;
  Frames<T> out;
  const Index* starts;
  const std::int32_t* sources;
  const std::uint16_t* slots;
  unsigned bands;
  unsigned stretches;
  int samples;
  int most_slots;
  bool rows;  ///< Whether samples are adjacent. Results then pass through shared memory too.
  bool missing;
  Signs signs;
};

/// One thread's vector. A slot's samples are adjacent, and an odd pitch spreads the slots over the banks.
template <class T>
struct Own {
  const T* tile;
  int pitch;
  int samples;
  const std::uint16_t* column;
  Index vectors;
  T* to;
  Index to_step;

  __device__ const T* values() const { return tile + column[0] * pitch; }
  __device__ int count() const { return column[vectors]; }
  __device__ const T* neighbour(int k) const { return tile + column[(k + 2) * vectors] * pitch; }
};

template <int size>
constexpr std::size_t network_length() {
  std::size_t length = 0;
  for_each_exchange(0, size, [&](Exchange) { ++length; });
  return length;
}

template <int size>
constexpr auto network = [] {
  std::array<Exchange, network_length<size>()> steps{};
  std::size_t next = 0;
  for_each_exchange(0, size, [&](Exchange step) { steps[next++] = step; });
  return steps;
}();

/// Minima and maxima share one unit, which is the bottleneck. So some steps get the bits of their maximum as
/// a + b - minimum, from the idle multiplier.
template <int low, int high, bool multiplies, class T, int size>
__device__ __forceinline__ void exchange(T (&x)[size], Signs signs) {
  if constexpr (multiplies && sizeof(T) == 4) {
    const unsigned sum = __float_as_uint(x[low]) * signs.plus + __float_as_uint(x[high]);
    x[low] = fmin(x[low], x[high]);
    x[high] = __uint_as_float(__float_as_uint(x[low]) * signs.minus + sum);
  } else {
    order::put_in_order(x[low], x[high]);
  }
}

/// Most steps of the last merge need only one of their results, and so do not multiply.
template <class T, int size, std::size_t... i>
__device__ __forceinline__ void sort(T (&x)[size], Signs signs, std::index_sequence<i...>) {
  constexpr std::size_t of_halves = 2 * network_length<size / 2>();
  (exchange<network<size>[i].low, network<size>[i].high, (i < of_halves && i % 3 != 0)>(x, signs), ...);
}

template <int size, class T>
__device__ __forceinline__ void subtract_medians(Own<T> own, bool missing, Signs signs) {
  // In bytes, and hidden from the compiler, which would work them out again at each sample. Large networks leave
  // registers only for two to a word.
  constexpr int per_word = size > 64 ? 2 : 1;
  static_assert(Bands::shared_bytes <= 1 << 16);
  unsigned offsets[size / per_word] = {};
#pragma unroll
  for (int k = 0; k < size; ++k) {
    offsets[k / per_word] |= static_cast<unsigned>((own.neighbour(k) - own.tile) * sizeof(T)) << k % per_word * 16;
    asm("" : "+r"(offsets[k / per_word]));
  }
  const T* values = own.values();
  bool even = own.count() % 2 == 0;
#pragma unroll 1
  for (int s = 0; s < own.samples; ++s, own.to += own.to_step) {
    T x[size];
#pragma unroll
    for (int k = 0; k < size; ++k) {
      const unsigned word = offsets[k / per_word];
      const unsigned offset = per_word == 1 ? word : k % 2 == 0 ? word & 0xffffU : word >> 16;
      x[k] = *reinterpret_cast<const T*>(reinterpret_cast<const char*>(own.tile + s) + offset);
    }
    if (missing) {
      order::Padding<T> padding;
#pragma unroll
      for (T& value : x) value = padding.applied(value);
      even = padding.applied(missing_value<T>()) > 0;
    }
    sort(x, signs, std::make_index_sequence<network_length<size>()>());
    const T low = x[size / 2 - 1];
    *own.to = level_between(low, even ? x[size / 2] : low, T{0.5}).subtracted_from(values[s]);
  }
}

/// Differences are summed, so that a common offset costs no digits.
template <bool missing, class T>
__device__ __forceinline__ void subtract_means(const Own<T>& own) {
  constexpr int at_once = 8;
  const int count = own.count();
  const T share = T{1} / count;
  for (int first = 0; first < own.samples; first += at_once) {
    T x[at_once];
    T sum[at_once] = {};
    int present[at_once] = {};
#pragma unroll
    for (int j = 0; j < at_once; ++j) x[j] = own.values()[first + j];
#pragma unroll 2
    for (int k = 0; k < count; ++k) {
      const T* other = own.neighbour(k) + first;
#pragma unroll
      for (int j = 0; j < at_once; ++j) {
        const T difference = x[j] - other[j];
        if (missing && is_missing(difference)) continue;
        sum[j] += difference * share;
        ++present[j];
      }
    }
#pragma unroll
    for (int j = 0; j < at_once; ++j) {
      if (first + j < own.samples)
        own.to[(first + j) * own.to_step] = missing ? sum[j] * (T(count) / present[j]) : sum[j];
    }
  }
}

/// A `size` of 0 takes the mean.
template <class T, int size>
__global__ void __launch_bounds__(Bands::widest) subtract_in_band(const Work<T> work) {
  extern __shared__ int4 shared[];
  T* const tile = reinterpret_cast<T*>(shared);
  const int thread = threadIdx.x;
  const int width = blockDim.x;
  const int pitch = work.samples + 1;
  const unsigned band = blockIdx.x % work.bands;
  const unsigned frame = blockIdx.x / work.bands / work.stretches;
  const Index first = Index{blockIdx.x / work.bands % work.stretches} * work.samples;
  const int samples = static_cast<int>(min(Index{work.samples}, work.in.size.sample - first));
  const std::int32_t* sources = work.sources + work.starts[band];
  const int staged = static_cast<int>(work.starts[band + 1] - work.starts[band]);
  const int lane = thread & (work.samples - 1);

  T* const slots = tile + Bands::padding_slots * pitch;
  const T* const corner = &work.in(frame, 0, first);
  if (work.rows) {
#pragma unroll 4
    for (int slot = thread / work.samples; slot < staged && lane < samples; slot += width / work.samples) {
      __pipeline_memcpy_async(slots + slot * pitch + lane, corner + sources[slot] * work.in.stride.vector + lane,
                              sizeof(T));
    }
  } else {
    for (int slot = thread; slot < staged; slot += width) {
      const T* from = corner + sources[slot] * work.in.stride.vector;
#pragma unroll 8
      for (int s = 0; s < samples; ++s, from += work.in.stride.sample) {
        __pipeline_memcpy_async(slots + slot * pitch + s, from, sizeof(T));
      }
    }
  }
  __pipeline_commit();
  if (thread < work.samples) {
    tile[thread] = work.missing ? missing_value<T>() : std::numeric_limits<T>::infinity();
    tile[pitch + thread] = -tile[thread];
  }
  __pipeline_wait_prior(0);
  __syncthreads();

  const Index first_vector = Index{band} * width;
  const int vectors = static_cast<int>(min(Index{width}, work.in.size.vector - first_vector));
  T* const results = tile + work.most_slots * pitch;
  T* const to = &work.out(frame, first_vector, first);
  if (thread < vectors) {
    const Own<T> own{tile,
                     pitch,
                     samples,
                     work.slots + first_vector + thread,
                     work.in.size.vector,
                     work.rows ? results + thread * pitch : to + thread * work.out.stride.vector,
                     work.rows ? 1 : work.out.stride.sample};
    if constexpr (size > 0) {
      subtract_medians<size>(own, work.missing, work.signs);
    } else {
      work.missing ? subtract_means<true>(own) : subtract_means<false>(own);
    }
  }
  if (!work.rows) return;
  __syncthreads();
#pragma unroll 4
  for (int v = thread / work.samples; v < vectors && lane < samples; v += width / work.samples) {
    to[v * work.out.stride.vector + lane] = results[v * pitch + lane];
  }
}

template <class T, std::size_t choice = 0>
auto median_kernel(int size) {
  constexpr auto sizes = network_sizes<T>();
  if constexpr (choice + 1 < sizes.size()) {
    if (size > sizes[choice]) return median_kernel<T, choice + 1>(size);
  }
  return subtract_in_band<T, sizes[choice]>;
}

}  // namespace

template <class T>
void subtract_in_bands(Context& context, const Call& call, const Bands& bands, bool median) {
  const Shape shape = call.in.shape();
  const Work<T> work{frames_of<const T>(call.in),
                     frames_of<T>(call.out),
                     context.table(bands.starts),
                     context.table(bands.sources),
                     context.table(bands.slots),
                     blocks_for(shape.vector, bands.width),
                     blocks_for(shape.sample, bands.samples),
                     bands.samples,
                     bands.most_slots,
                     call.in.stride.sample == 1 && call.out.stride.sample == 1,
                     call.missing};
  const Index bytes = (bands.most_slots + (work.rows ? bands.width : 0)) * (bands.samples + 1) * Index{sizeof(T)};
  gpu_of(context).launch(median ? median_kernel<T>(bands.size) : subtract_in_band<T, 0>,
                         static_cast<unsigned>(shape.frame) * work.stretches * work.bands, bands.width, bytes, work);
}

template void subtract_in_bands<float>(Context&, const Call&, const Bands&, bool);
template void subtract_in_bands<double>(Context&, const Call&, const Bands&, bool);

}  // namespace framepipe::vectors
