// A thread sums one pixel of several images, so each delay is computed once for all of them. The samples are first
// packed with images innermost, which makes every load 16 bytes wide.
#include <algorithm>

#include "kernels/beamform/maths.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::beams {
namespace {

// Neighbours in x hear nearly the same sample, so a quarter warp of them reads one cache line.
constexpr int block_x = 8;
constexpr int block_z = 16;
constexpr int threads = block_x * block_z;

/// One sample of some of N images. Packs lie as [group of N images][angle][element][pack][sample].
template <class V, int N>
struct alignas(std::min<std::size_t>(N * sizeof(V), 16)) ImagePack {
  static constexpr int size = std::min<int>(N, 16 / sizeof(V));
  static constexpr int count = N / size;
  V values[size];
};

template <class V, int N>
__global__ void __launch_bounds__(threads)
    pack_images(const Scene<V> scene, unsigned blocks_per_line, ImagePack<V, N>* packs) {
  using Pack = ImagePack<V, N>;
  const Index sample = Index{blockIdx.x % blocks_per_line} * threads + threadIdx.x;
  if (sample >= scene.packed_length()) return;
  const unsigned line = blockIdx.x / blocks_per_line;
  const int element = line % scene.elements;
  const int angle = line / scene.elements % scene.angles;
  const Index first_image = Index{line / scene.elements / scene.angles} * N;
  Pack loaded[Pack::count];
#pragma unroll
  for (int i = 0; i < N; ++i) {
    loaded[i / Pack::size].values[i % Pack::size] = scene.sample(first_image + i, angle, element, sample);
  }
#pragma unroll
  for (int p = 0; p < Pack::count; ++p)
    packs[(Index{line} * Pack::count + p) * scene.packed_length() + sample] = loaded[p];
}

/// Written out, so that each term is one fused multiply-add.
template <class V>
__device__ void add_product(V& sum, V weight, V x) {
  if constexpr (is_complex<V>) {
    sum.re = fma(-weight.im, x.im, fma(weight.re, x.re, sum.re));
    sum.im = fma(weight.im, x.re, fma(weight.re, x.im, sum.im));
  } else {
    sum = fma(weight, x, sum);
  }
}

template <class V, int N>
__global__ void __launch_bounds__(threads)
    sum_echoes(const Scene<V> scene, unsigned x_blocks, unsigned groups, const ImagePack<V, N>* __restrict__ packs) {
  using Pack = ImagePack<V, N>;
  // Deep pixels have the widest apertures, so they go first.
  const unsigned number = gridDim.x - 1 - blockIdx.x;
  const Index group = number / x_blocks % groups;
  const Index column = Index{number % x_blocks} * block_x + threadIdx.x;
  const Index depth = Index{number / x_blocks / groups} * block_z + threadIdx.y;
  const double x = scene.x[std::min(column, scene.out.size.vector - 1)];
  const double z = scene.z[std::min(depth, scene.out.size.sample - 1)];

  // The warp walks the elements together.
  const Aperture own = aperture_of(scene, x, z);
  Aperture warp = own;
  for (int distance = 16; distance > 0; distance /= 2) {
    warp.begin = min(warp.begin, __shfl_xor_sync(~0U, warp.begin, distance));
    warp.end = max(warp.end, __shfl_xor_sync(~0U, warp.end, distance));
  }

  V sums[N]{};
  const Index length = scene.packed_length();
  for (int angle = 0; angle < scene.angles; ++angle) {
    const Echo<V> echo(scene, x, z, angle);
    const Pack* line = packs + ((group * scene.angles + angle) * scene.elements + warp.begin) * Pack::count * length;
#pragma unroll(Pack::count == 1 && sizeof(RealOf <V>) == 4 ? 4 : 1)
    for (int element = warp.begin; element < warp.end; ++element, line += Pack::count * length) {
      const Tap<V> tap = echo.at(scene.positions[element], element >= own.begin && element < own.end);
#pragma unroll
      for (int p = 0; p < Pack::count; ++p) {
        const Pack early = line[p * length + tap.index];
        const Pack late = line[p * length + tap.index + 1];
#pragma unroll
        for (int i = 0; i < Pack::size; ++i) {
          add_product(sums[p * Pack::size + i], tap.early, early.values[i]);
          add_product(sums[p * Pack::size + i], tap.late, late.values[i]);
        }
      }
    }
  }

  if (column >= scene.out.size.vector || depth >= scene.out.size.sample) return;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (group * N + i < scene.out.size.frame) scene.out(group * N + i, column, depth) = sums[i];
  }
}

template <class V, int N>
void form_images(GpuContext& gpu, const Scene<V>& scene) {
  using Pack = ImagePack<V, N>;
  const unsigned groups = blocks_for(scene.out.size.frame, N);
  const unsigned lines = groups * scene.angles * scene.elements;
  auto* packs = gpu.scratch<Pack>(Index{lines} * Pack::count * scene.packed_length());
  const unsigned blocks_per_line = blocks_for(scene.packed_length(), threads);
  gpu.launch(pack_images<V, N>, lines * blocks_per_line, threads, 0, scene, blocks_per_line, packs);
  const unsigned x_blocks = blocks_for(scene.out.size.vector, block_x);
  gpu.launch(sum_echoes<V, N>, x_blocks * groups * blocks_for(scene.out.size.sample, block_z), dim3(block_x, block_z),
             0, scene, x_blocks, groups, packs);
}

}  // namespace

template <class V>
void form_images_gpu(Context& context, const Scene<V>& scene) {
  with_images_at_once(scene.out.size.frame,
                      [&](auto n) { form_images<V, decltype(n)::value>(gpu_of(context), scene); });
}
template void form_images_gpu(Context&, const Scene<float>&);
template void form_images_gpu(Context&, const Scene<double>&);
template void form_images_gpu(Context&, const Scene<Complex<float>>&);
template void form_images_gpu(Context&, const Scene<Complex<double>>&);

}  // namespace framepipe::beams
