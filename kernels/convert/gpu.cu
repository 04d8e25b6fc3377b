#include "kernels/convert/maths.hpp"
#include "kernels/runtime/map.cuh"

namespace framepipe::conversion {
namespace {

constexpr int threads = 256;
constexpr int loads_per_thread = 2;

template <class Stored>
constexpr int stretch = threads* loads_per_thread* Wide<Stored>::size;

/// 8- and 16-bit rows to float32 with 16-byte accesses on both sides. A thread's load holds more values than its
/// store, so they change hands in shared memory, which keeps the stores coalesced.
template <class Stored>
__global__ void __launch_bounds__(threads) widen_kernel(const Walk walk, unsigned blocks_per_row) {
  __shared__ Wide<Stored> staged[threads * loads_per_thread];
  const Index row = blockIdx.x / blocks_per_row;
  const Index first = Index{blockIdx.x % blocks_per_row} * stretch<Stored>;
  const Stored* from = walk.in_at<Stored>(row / walk.size[1], row % walk.size[1], first);
  float* to = walk.out_at<float>(row / walk.size[1], row % walk.size[1], first);
  const int values = static_cast<int>(min(walk.size[2] - first, Index{stretch<Stored>}));
  const int wide_values = values - values % Wide<Stored>::size;
#pragma unroll
  for (int load = 0; load < loads_per_thread; ++load) {
    const int slot = load * threads + threadIdx.x;
    if (slot * Wide<Stored>::size < wide_values) staged[slot] = reinterpret_cast<const Wide<Stored>*>(from)[slot];
  }
  __syncthreads();
#pragma unroll 4
  for (int slot = threadIdx.x; slot * 4 < wide_values; slot += threads) {
    const Pack<Stored, 4> narrow = reinterpret_cast<const Pack<Stored, 4>*>(staged)[slot];
    Wide<float> wide;
#pragma unroll
    for (int e = 0; e < 4; ++e) wide.values[e] = widened<float>(narrow.values[e]);
    reinterpret_cast<Wide<float>*>(to)[slot] = wide;
  }
  const int last = wide_values + threadIdx.x;
  if (last < values) to[last] = widened<float>(from[last]);
}

template <class Stored>
bool widen_long_rows(GpuContext& gpu, const Walk& walk) {
  if (walk.size[2] < stretch<Stored> / 4 ||
      !rows_aligned(walk.in, walk, walk.in_stride, sizeof(Stored), Wide<Stored>::size) ||
      !rows_aligned(walk.out, walk, walk.out_stride, sizeof(float), 4)) {
    return false;
  }
  const unsigned blocks_per_row = blocks_for(walk.size[2], stretch<Stored>);
  gpu.launch(widen_kernel<Stored>, static_cast<unsigned>(walk.rows() * blocks_per_row), threads, 0, walk,
             blocks_per_row);
  return true;
}

}  // namespace

void widen_gpu(Context& context, const View& in, const View& out) {
  with_stored_type(in.type.scalar, [&]<class Stored>(Stored) {
    if constexpr (sizeof(Stored) <= 2) {
      if (out.type.scalar == Scalar::f32 && widen_long_rows<Stored>(gpu_of(context), merged(walk_of(in, out)))) return;
    }
    with_precision(out.type.scalar, [&]<class T>(T) { map_on_gpu(gpu_of(context), in, out, Widen<Stored, T>{}); });
  });
}

void calibrate_gpu(Context& context, const View& in, const View& out, const Calibration& calibration) {
  with_value_type(out.type, [&]<class V>(V) {
    using Test = IsMarked<RealOf<V>, true>;
    map_on_gpu(gpu_of(context), in, out, Calibrate<V, Test>{calibration, Test(calibration.marks)});
  });
}

void narrow_gpu(Context& context, const View& in, const View& out, double scale, LossCounts* losses) {
  with_stored_type(out.type.scalar, [&]<class Stored>(Stored) {
    with_precision(in.type.scalar, [&]<class T>(T) {
      map_on_gpu(gpu_of(context), in, out, Narrow<T, Stored>{scale, losses});
    });
  });
}

}  // namespace framepipe::conversion
