// Topography and regridding share one kernel, in which a block takes a piece of a row of the output. A thread of
// the scan converter finds one pixel for many frames.
#include <bit>
#include <utility>

#include "kernels/runtime/gpu.cuh"
#include "kernels/warp/maths.hpp"

namespace framepipe::warping {
namespace {

constexpr int threads = 256;
constexpr int warp_size = 32;

/// Enough loads in flight to fill the bus.
template <class V>
constexpr int per_thread = sizeof(V) == 4 ? 8 : 4;

/// `line` points at sample `first` of a vector.
struct Hanging {
  const Slide* slides;
  Index length;

  __device__ Slide place(const Position& at) const { return slides[at.vector]; }
  __device__ static bool varies_along(Role role) { return role == Role::vector; }

  template <class V>
  __device__ V value(const Slide& slide, const V* line, Index first, Index stride, Index point) const {
    const Range covered = slide.covered(length);
    // Without a branch, a thread's loads are all in flight at once.
    const bool inside = point >= covered.begin && point < covered.end;
    const V* low = line + (inside ? point + slide.whole - first : 0) * stride;
    const V value = blend(low[0], low[inside ? slide.reach() * stride : 0], static_cast<RealOf<V>>(slide.fraction));
    return inside ? value : missing_value<V>();
  }
};

template <bool Averages>
struct Regridded {
  Regridding regridding;

  __device__ Between place(const Position& at) const { return regridding.at(at[regridding.along]); }
  __device__ bool varies_along(Role role) const { return role == regridding.along; }

  template <class V>
  __device__ V value(const Between& between, const V* line, Index first, Index stride, Index /*point*/) const {
    const V* low = line + (between.first - first) * stride;
    if constexpr (Averages) return value_between(low, stride, between);
    return blend(low[0], low[stride], static_cast<RealOf<V>>(between.fraction));
  }
};

/// The walk's input does not advance `along`. There, it starts at point `first`, and has the stride `stride`.
template <class V, class Rule>
__global__ void __launch_bounds__(threads)
    gather_rows(const Walk walk, const Rule rule, Role along, Index first, Index stride, unsigned pieces) {
  const Index row = Index{blockIdx.x / pieces} * blockDim.y + threadIdx.y;
  if (row >= walk.rows()) return;
  const Index i = walk.size[0] == 1 ? 0 : row / walk.size[1];
  const Index j = row - i * walk.size[1];
  const Index start = Index{blockIdx.x % pieces} * blockDim.x * per_thread<V> + threadIdx.x;
  if (start >= walk.size[2]) return;
  V results[per_thread<V>];
  const auto gather = [&](auto place_at) {
#pragma unroll
    for (int p = 0; p < per_thread<V>; ++p) {
      const Index k = min(start + p * blockDim.x, walk.size[2] - 1);
      const Position at = walk.position(i, j, k);
      results[p] = rule.value(place_at(at), walk.in_at<V>(i, j, k), first, stride, at[along]);
    }
  };
  if (rule.varies_along(walk.role[2])) {
    gather([&](const Position& at) { return rule.place(at); });
  } else {
    gather([shared = rule.place(walk.position(i, j, start))](const Position&) { return shared; });
  }
#pragma unroll
  for (int p = 0; p < per_thread<V>; ++p) {
    if (const Index k = start + p * blockDim.x; k < walk.size[2]) *walk.out_at<V>(i, j, k) = results[p];
  }
}

template <class Rule>
void launch_gather(Context& context, View in, const View& out, Role along, const Rule& rule) {
  const Index stride = std::exchange(in.stride[along], 0);
  const Walk walk = walk_of(in, out);
  with_value_type(in.type, [&]<class V>(V) {
    const auto wanted = static_cast<unsigned>(std::min<Index>(ceil_div(walk.size[2], per_thread<V>), 2 * warp_size));
    const dim3 block(std::bit_ceil(wanted), threads / std::bit_ceil(wanted));
    const unsigned pieces = blocks_for(walk.size[2], block.x * per_thread<V>);
    gpu_of(context).launch(gather_rows<V, Rule>, blocks_for(walk.rows(), block.y) * pieces, block, 0, walk, rule, along,
                           in.box[along].begin, stride, pieces);
  });
}

/// A block reads its line up to three times, of which the cache serves two.
template <class V>
__global__ void align_lines(const Lines<const V> in, const Lines<V> out, double fraction, Index to) {
  __shared__ Loudness<V> peak;
  __shared__ long long first_loud;
  const V* values = in.line(blockIdx.x);
  if (threadIdx.x == 0) peak = -1, first_loud = in.length;
  __syncthreads();
  Loudness<V> own = -1;
#pragma unroll 8
  for (Index i = threadIdx.x; i < in.length; i += blockDim.x) own = max(own, loudness_of(values[i]));
  for (int lanes = warp_size / 2; lanes > 0; lanes /= 2) own = max(own, __shfl_xor_sync(~0U, own, lanes));
  if (threadIdx.x % warp_size == 0) atomicMax(&peak, own);
  __syncthreads();
  Index shift = 0;
  if (peak >= 0) {
    const Loudness<V> level = onset_level<V>(peak, fraction);
    bool found = false;
    for (Index start = 0; start < in.length && !found; start += blockDim.x) {
      const Index i = start + threadIdx.x;
      const unsigned loud = __ballot_sync(~0U, i < in.length && loudness_of(values[i]) >= level);
      if (loud != 0 && threadIdx.x % warp_size == 0)
        atomicMin(&first_loud, static_cast<long long>(i + __ffs(loud) - 1));
      found = __syncthreads_or(loud != 0) != 0;
    }
    shift = first_loud - to;
  }
  V* __restrict__ results = out.line(blockIdx.x);
#pragma unroll 8
  for (Index i = threadIdx.x; i < in.length; i += blockDim.x) {
    results[i] = i + shift >= 0 && i + shift < in.length ? values[i + shift] : V{};
  }
}

constexpr int frames_per_thread = 16;
/// A warp takes a compact patch of pixels, whose inputs then share sectors whichever way the beams run.
constexpr int tile_depth = 16;
constexpr int tile_width = threads / tile_depth;

template <class V>
__global__ void __launch_bounds__(threads) scan_pixels(const Frames<const V> in, const Frames<V> out, const Fan fan,
                                                       const Sector sector, Position origin, uint2 tiles) {
  const Index z = Index{blockIdx.x % tiles.x} * tile_depth + threadIdx.x % tile_depth;
  const Index x = Index{blockIdx.x / tiles.x % tiles.y} * tile_width + threadIdx.x / tile_depth;
  const Index first = Index{blockIdx.x / tiles.x / tiles.y} * frames_per_thread;
  if (z >= out.size.sample || x >= out.size.vector) return;
  const auto patch = fan.patch_of_pixel<RealOf<V>>(sector.x.at(origin.vector + x), sector.z.at(origin.sample + z));
  const V* __restrict__ frame = in.vector(first, 0);
  V* __restrict__ result = &out(first, x, z);
  const auto frames = static_cast<int>(min(Index{frames_per_thread}, out.size.frame - first));
  constexpr int at_once = 4;
  for (int f = 0; f < frames; f += at_once) {
    V values[at_once];
#pragma unroll
    for (int k = 0; k < at_once; ++k)
      values[k] = patch.value(frame + min(f + k, frames - 1) * in.stride.frame, in.stride.sample);
#pragma unroll
    for (int k = 0; k < at_once; ++k) {
      if (f + k < frames) result[(f + k) * out.stride.frame] = values[k];
    }
  }
}

}  // namespace

void hang_gpu(Context& context, const View& in, const View& out, const Slide* slides, Index length) {
  launch_gather(context, in, out, Role::sample, Hanging{slides, length});
}

void regrid_gpu(Context& context, const View& in, const View& out, const Regridding& regridding) {
  if (regridding.averages) return launch_gather(context, in, out, regridding.along, Regridded<true>{regridding});
  launch_gather(context, in, out, regridding.along, Regridded<false>{regridding});
}

void align_gpu(Context& context, const View& in, const View& out, double fraction, Index to) {
  with_value_type(in.type, [&]<class V>(V) {
    const Lines<const V> lines = lines_of<const V>(in, Role::sample);
    const auto block = static_cast<unsigned>(std::min<Index>(round_up(ceil_div(lines.length, 16), warp_size), 1024));
    gpu_of(context).launch(align_lines<V>, static_cast<unsigned>(lines.count()), block, 0, lines,
                           lines_of<V>(out, Role::sample), fraction, to);
  });
}

void scan_gpu(Context& context, const View& in, const View& out, const Sector& sector) {
  const uint2 tiles{blocks_for(out.size(Role::sample), tile_depth), blocks_for(out.size(Role::vector), tile_width)};
  with_value_type(in.type, [&]<class V>(V) {
    gpu_of(context).launch(scan_pixels<V>, tiles.x * tiles.y * blocks_for(out.size(Role::frame), frames_per_thread),
                           threads, 0, frames_of<const V>(in), frames_of<V>(out),
                           Fan(sector, in.stride, in.box.sample.begin), sector, corner(out.box), tiles);
  });
}

}  // namespace framepipe::warping
