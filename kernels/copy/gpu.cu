#include <bit>

#include "kernels/copy/kernels.hpp"
#include "kernels/runtime/map.cuh"

namespace framepipe::copying {
namespace {

constexpr int threads = 256;

template <class T>
struct Identity {
  using In = T;
  using Out = T;
  FRAMEPIPE_HD T operator()(T x) const { return x; }
};

template <class T>
constexpr int tile_values = 16384 / std::max<int>(sizeof(T), 4);

/// A tile is 2^j_shift by 2^k_shift values: square if the array allows, else as narrow as the array.
template <class T>
__global__ void __launch_bounds__(threads)
    transpose_kernel(const Walk walk, int j_shift, int k_shift, unsigned j_tiles, unsigned k_tiles) {
  extern __shared__ __align__(16) std::byte shared[];
  T* tile = reinterpret_cast<T*>(shared);
  const Index j0 = Index{blockIdx.x % j_tiles} << j_shift;
  const Index k0 = Index{blockIdx.x / j_tiles % k_tiles} << k_shift;
  const Index i = blockIdx.x / j_tiles / k_tiles;
  const int js = static_cast<int>(min(walk.size[1] - j0, Index{1} << j_shift));
  const int ks = static_cast<int>(min(walk.size[2] - k0, Index{1} << k_shift));
  const int pitch = (1 << j_shift) + 1;
  const T* from = walk.in_at<T>(i, j0, k0);
  T* to = walk.out_at<T>(i, j0, k0);
#pragma unroll
  for (int slot = 0; slot < tile_values<T>; slot += threads) {
    const int j = (slot + threadIdx.x) & ((1 << j_shift) - 1);
    const int k = (slot + threadIdx.x) >> j_shift;
    if (j < js && k < ks) tile[k * pitch + j] = from[j * walk.in_stride[1] + k * walk.in_stride[2]];
  }
  __syncthreads();
#pragma unroll
  for (int slot = 0; slot < tile_values<T>; slot += threads) {
    const int k = (slot + threadIdx.x) & ((1 << k_shift) - 1);
    const int j = (slot + threadIdx.x) >> k_shift;
    if (j < js && k < ks) to[j * walk.out_stride[1] + k * walk.out_stride[2]] = tile[k * pitch + j];
  }
}

constexpr int parts_per_thread = 4;

/// The walk's input is complex and its output the real parts, whichever way the values go.
template <class T, bool join>
__global__ void __launch_bounds__(threads) parts_kernel(const Walk walk, Index to_imaginary, unsigned blocks_per_row) {
  const Index row = Index{blockIdx.x / blocks_per_row} * blockDim.y + threadIdx.y;
  if (row >= walk.rows()) return;
  const Index i = row / walk.size[1];
  const Index j = row - i * walk.size[1];
  const Index first = Index{blockIdx.x % blocks_per_row} * blockDim.x * parts_per_thread + threadIdx.x;
  const auto each = [&](const auto& visit) {
#pragma unroll
    for (int p = 0; p < parts_per_thread; ++p) {
      const Index k = first + p * blockDim.x;
      if (k < walk.size[2]) visit(p, const_cast<Complex<T>*>(walk.in_at<Complex<T>>(i, j, k)), walk.out_at<T>(i, j, k));
    }
  };
  Complex<T> x[parts_per_thread];
  each([&](int p, Complex<T>* whole, T* real) { x[p] = join ? Complex<T>{*real, real[to_imaginary]} : *whole; });
  each([&](int p, Complex<T>* whole, T* real) {
    if constexpr (join) {
      *whole = x[p];
    } else {
      *real = x[p].re;
      real[to_imaginary] = x[p].im;
    }
  });
}

template <bool join>
void move_parts(GpuContext& gpu, const View& whole, const std::array<View, 2>& parts) {
  if (count(whole.box) == 0) return;
  const Walk walk = walk_of(whole, parts[0]);
  const Index widest = walk.size[2] > 8192 ? threads : 64;  // Narrow blocks waste less at the end of a short row.
  const auto wanted = static_cast<unsigned>(std::min(ceil_div(walk.size[2], parts_per_thread), widest));
  const dim3 block(std::bit_ceil(wanted), threads / std::bit_ceil(wanted));
  const unsigned blocks_per_row = blocks_for(walk.size[2], block.x * parts_per_thread);
  with_precision(whole.type.scalar, [&]<class T>(T) {
    gpu.launch(parts_kernel<T, join>, blocks_for(walk.rows(), block.y) * blocks_per_row, block, 0, walk,
               (parts[1].data - parts[0].data) / Index{sizeof(T)}, blocks_per_row);
  });
}

int ceil_log2(Index size) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size - 1))); }

}  // namespace

void transpose_gpu(Context& context, const Walk& walk, Index value_bytes) {
  with_bits(value_bytes, [&]<class T>(T) {
    const int shifts = ceil_log2(tile_values<T>);
    const int j_shift = std::min(ceil_log2(walk.size[1]), std::max(shifts / 2, shifts - ceil_log2(walk.size[2])));
    const int k_shift = shifts - j_shift;
    const unsigned j_tiles = blocks_for(walk.size[1], Index{1} << j_shift);
    const unsigned k_tiles = blocks_for(walk.size[2], Index{1} << k_shift);
    gpu_of(context).launch(transpose_kernel<T>, static_cast<unsigned>(walk.size[0]) * j_tiles * k_tiles, threads,
                           (tile_values<T> + (1 << k_shift)) * sizeof(T), walk, j_shift, k_shift, j_tiles, k_tiles);
  });
}

void copy_gpu(Context& context, const View& from, const View& to) {
  with_bits(to.type.bytes(), [&]<class T>(T) { map_on_gpu(gpu_of(context), from, to, Identity<T>{}); });
}

void split_gpu(Context& context, const View& from, const std::array<View, 2>& parts) {
  move_parts<false>(gpu_of(context), from, parts);
}

void join_gpu(Context& context, const std::array<View, 2>& parts, const View& to) {
  move_parts<true>(gpu_of(context), to, parts);
}

void gather_gpu(Context& context, const View& from, const View& to, Role role, const Index* indices) {
  with_bits(to.type.bytes(),
            [&]<class T>(T) { map_on_gpu(gpu_of(context), to, to, make_gather<T>(from, role, indices)); });
}

}  // namespace framepipe::copying
