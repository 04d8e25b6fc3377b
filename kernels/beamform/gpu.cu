// A thread sums one pixel, and makes each path to an element serve several lines: those of N images, or else those of
// several transmits. The samples are first packed with images innermost, which makes every load 16 bytes wide.
#include <algorithm>
#include <climits>

#include "kernels/beamform/maths.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::beams {
namespace {

// Neighbours in x hear nearly the same sample, so a quarter warp of them reads one cache line.
constexpr int block_x = 8;
constexpr int block_z = 16;
constexpr int threads = block_x * block_z;
constexpr unsigned all_lanes = ~0U;

/// One sample of some of N images. Packs lie as [group of N images][line][pack][sample].
template <class V, int N>
struct alignas(std::min<std::size_t>(N * sizeof(V), 16)) ImagePack {
  static constexpr int size = std::min<int>(N, 16 / sizeof(V));
  static constexpr int count = N / size;
  static constexpr int samples_per_thread = N == 1 ? 4 : 1;
  V values[size];
};

template <class V, int N>
__global__ void __launch_bounds__(threads)
    pack_images(const Scene<V> scene, unsigned blocks_per_line, ImagePack<V, N>* packs) {
  using Pack = ImagePack<V, N>;
  constexpr int samples = Pack::samples_per_thread;
  const Index first_sample = Index{blockIdx.x % blocks_per_line} * threads * samples + threadIdx.x;
  const unsigned number = blockIdx.x / blocks_per_line;
  const int line = number % scene.lines;
  const Index first_image = Index{number / scene.lines} * N;
  Pack sums[samples][Pack::count]{};
  for (int k = scene.first_origins[line]; k < scene.first_origins[line + 1]; ++k) {
    const V* from = scene.vector(first_image, scene.origins[k]) + first_sample;
#pragma unroll
    for (int j = 0; j < samples; ++j) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const bool recorded =
            first_image + i < scene.out.size.frame && first_sample + j * threads < scene.in.size.sample;
        sums[j][i / Pack::size].values[i % Pack::size] += recorded ? from[i * scene.in_stride + j * threads] : V{};
      }
    }
  }
#pragma unroll
  for (int j = 0; j < samples; ++j) {
    const Index sample = first_sample + j * threads;
    if (sample >= scene.packed_length()) return;
#pragma unroll
    for (int p = 0; p < Pack::count; ++p) {
      packs[(Index{number} * Pack::count + p) * scene.packed_length() + sample] = sums[j][p];
    }
  }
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

/// One branch serves all, so that their instructions overlap. Those past `last` have no weight.
template <bool straight, class V, int U>
__device__ __forceinline__ void find_paths(const Scene<V>& scene, const Pixel<V>& pixel, int first, int last,
                                           Path<RealOf<V>> (&paths)[U]) {
  if (!straight && scene.shaped) {
#pragma unroll
    for (int u = 0; u < U; ++u) paths[u] = pixel.template rough_path<true>(scene, first + u);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (paths[u].weight == Pixel<V>::doubtful) paths[u].weight = pixel.decided_weight(scene, first + u);
    }
  } else {
#pragma unroll
    for (int u = 0; u < U; ++u) paths[u] = pixel.template rough_path<false>(scene, first + u);
  }
#pragma unroll
  for (int u = 1; u < U; ++u) paths[u].weight = first + u > last ? 0 : paths[u].weight;
}

/// A stripe of one transmit, for N images.
template <bool straight, class V, int N>
__device__ __forceinline__ void add_for_images(const Scene<V>& scene, const Pixel<V>& pixel, const Stripe& stripe,
                                               const ImagePack<V, N>* line, V (&sums)[N]) {
  using T = RealOf<V>;
  using Pack = ImagePack<V, N>;
  constexpr int U = sizeof(T) == 4 && Pack::count <= 2 ? 4 / Pack::count : 1;
  const Arrival<T> arrival = pixel.template arrival<1>(scene, stripe.transmit);
  if (!__any_sync(all_lanes, arrival.weight != 0)) return;
  const Index length = scene.packed_length();
  const int last = stripe.end - 1;
#pragma unroll 1
  for (int first = stripe.begin; first <= last; first += U) {
    Path<T> paths[U];
    find_paths<straight>(scene, pixel, first, last, paths);
    if (!straight && scene.diagonal) {
      Path<T> outward[U];
      find_paths<straight>(scene, pixel, first + stripe.transmit, last + stripe.transmit, outward);
#pragma unroll
      for (int u = 0; u < U; ++u) paths[u] = {paths[u].detour + outward[u].detour, paths[u].weight * outward[u].weight};
    }
    if (!straight && scene.shaped) {
      T weights = 0;
      for (const Path<T>& path : paths) weights += path.weight;
      if (!__any_sync(all_lanes, weights != 0)) {
        line += U * Pack::count * length;
        continue;
      }
    }
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const Tap<T> tap(arrival.whole, arrival.fraction + paths[u].detour);
      const V turn =
          turned<V>(arrival.weight * paths[u].weight, arrival.cycles + paths[u].detour * scene.detour_cycles);
      const V late_weight = turn * tap.late;
      const V early_weight = turn - late_weight;
      const Pack* samples = line + tap.index_within(static_cast<int>(scene.in.size.sample));
      if (U == 1 || first + u < last) line += Pack::count * length;
#pragma unroll
      for (int p = 0; p < Pack::count; ++p, samples += length) {
        const Pack early = samples[0];
        const Pack late = samples[1];
#pragma unroll
        for (int i = 0; i < Pack::size; ++i) {
          add_product(sums[p * Pack::size + i], early_weight, early.values[i]);
          add_product(sums[p * Pack::size + i], late_weight, late.values[i]);
        }
      }
    }
  }
}

/// The arrivals of the transmits in a stripe's slots, in registers.
template <class V>
class Slots {
 public:
  using T = RealOf<V>;
  static constexpr int size = transmits_at_once<T>;

  __device__ __forceinline__ Slots(const Scene<V>& scene, const Pixel<V>& pixel, int first_transmit)
      : samples_(static_cast<int>(scene.in.size.sample)), length_(static_cast<int>(scene.packed_length())) {
    const int last_transmit = (scene.pairs ? scene.places.count : scene.waves) - 1;
    int earliest = INT_MAX;
    int latest = INT_MIN;
    // Each enters at the end and moves down, so that the loop stays rolled and the indices constant.
#pragma unroll 1
    for (int slot = 0; slot < size; ++slot) {
      const Arrival<T> arrival = pixel.template arrival<1>(scene, min(first_transmit + slot, last_transmit));
#pragma unroll
      for (int a = 1; a < size; ++a) slots_[a - 1] = slots_[a];
      slots_[size - 1] = {arrival.whole + slot * length_, arrival.fraction, turned<V>(arrival.weight, arrival.cycles)};
      if (slot == threadIdx.x % size) own_ = slots_[size - 1].whole;
      earliest = min(earliest, arrival.whole);
      latest = max(latest, arrival.whole);
      heard_ |= arrival.weight != 0;
    }
    least_detour_ = static_cast<T>(-earliest);
    most_detour_ = static_cast<T>(samples_ - 3 - latest);
  }

  __device__ bool heard() const { return heard_; }
  /// Whether an element hears all of them within the recording.
  __device__ bool all_recorded(T detour) const { return detour >= least_detour_ && detour <= most_detour_; }

  /// Each lane brings one slot's samples into the cache, for an element with about that detour.
  __device__ void ask_for(const V* lines, T detour) const {
    const V* samples = lines + min(static_cast<unsigned>(own_ + static_cast<int>(detour)), size * length_ - 1);
    asm volatile("prefetch.global.L1 [%0];" : : "l"(samples));
  }

  template <bool checked>
  __device__ __forceinline__ V sum(const V* __restrict__ lines, T detour) const {
    V early[size];
    V late[size];
    T shares[size];
#pragma unroll
    for (int a = 0; a < size; ++a) {
      const Tap<T> tap(slots_[a].whole - (checked ? a * length_ : 0), slots_[a].fraction + detour);
      const V* samples = lines + (checked ? tap.index_within(samples_) + a * length_ : tap.index);
      early[a] = samples[0];
      late[a] = samples[1];
      shares[a] = tap.late;
    }
    V total{};
#pragma unroll
    for (int a = 0; a < size; ++a) add_product(total, slots_[a].turn, early[a] + (late[a] - early[a]) * shares[a]);
    return total;
  }

 private:
  struct Slot {
    int whole;  ///< From the start of the first slot's line.
    T fraction;
    V turn;
  };

  int samples_;
  int length_;
  int own_ = 0;  ///< The `whole` of the slot that this lane asks for.
  Slot slots_[size]{};
  T least_detour_;
  T most_detour_;
  bool heard_ = false;
};

/// A stripe of several transmits, for one image.
template <bool straight, class V>
__device__ __forceinline__ void add_for_transmits(const Scene<V>& scene, const Pixel<V>& pixel, const Stripe& stripe,
                                                  const V* lines, V& sum) {
  using T = RealOf<V>;
  constexpr int ahead = 2;
  const Slots<V> slots(scene, pixel, stripe.transmit);
  if (!__any_sync(all_lanes, slots.heard())) return;
#pragma unroll 1
  for (int element = stripe.begin; element < stripe.end; ++element, lines += Slots<V>::size * scene.packed_length()) {
    Path<T> path[1];
    find_paths<straight>(scene, pixel, element, element, path);
    const auto [detour, weight] = path[0];
    if (!straight && scene.shaped && !__any_sync(all_lanes, weight != 0)) continue;
    if (element + ahead < stripe.end) slots.ask_for(lines + ahead * Slots<V>::size * scene.packed_length(), detour);
    const V echoes = __all_sync(all_lanes, slots.all_recorded(detour)) ? slots.template sum<false>(lines, detour)
                                                                       : slots.template sum<true>(lines, detour);
    add_product(sum, turned<V>(weight, detour * scene.detour_cycles), echoes);
  }
}

/// The most blocks that fit in a multiprocessor without spilling registers.
template <class V>
constexpr int resident_blocks(int images, bool straight, bool slotted) {
  if (sizeof(RealOf<V>) == 8) return 2;
  if (!straight || slotted) return 4;
  if (images == 16) return is_complex<V> ? 4 : 6;
  return images == 4 && is_complex<V> ? 8 : 7;
}

/// A `straight` kernel leaves out shaped probes and diagonals, and so has more warps at work.
template <class V, int N, bool straight, bool slotted>
__global__ void __launch_bounds__(threads, resident_blocks<V>(N, straight, slotted))
    sum_echoes(const Scene<V> scene, unsigned x_blocks, unsigned groups, const ImagePack<V, N>* __restrict__ packs) {
  // Deep pixels have the widest apertures, so they go first.
  unsigned number = gridDim.x - 1 - blockIdx.x;
  const auto take = [&number](unsigned size) {
    const unsigned digit = number % size;
    number /= size;
    return digit;
  };
  const int column = take(x_blocks) * block_x + threadIdx.x;
  const unsigned plane = take(static_cast<unsigned>(scene.planes));
  const Index group = take(groups);
  const int depth = number * block_z + threadIdx.y;
  const Pixel<V> pixel(scene, {scene.x[std::min<Index>(column, scene.out.size.vector - 1)], scene.y[plane],
                               scene.z[std::min<Index>(depth, scene.out.size.sample - 1)]});

  // The warp walks the elements together.
  Aperture all = pixel.aperture();
  for (int distance = 16; distance > 0; distance /= 2) {
    all.begin = min(all.begin, __shfl_xor_sync(all_lanes, all.begin, distance));
    all.end = max(all.end, __shfl_xor_sync(all_lanes, all.end, distance));
  }

  V sums[N]{};
  for (int i = 0; i < scene.stripe_count; ++i) {
    const Stripe whole = scene.stripes[i];
    const Stripe stripe{whole.transmit, max(whole.begin, all.begin), min(whole.end, all.end)};
    if (stripe.begin >= stripe.end) continue;
    const Index line = group * scene.lines + whole.line + (stripe.begin - whole.begin) * scene.slots;
    const auto* lines = packs + line * ImagePack<V, N>::count * scene.packed_length();
    if constexpr (slotted) {
      add_for_transmits<straight>(scene, pixel, stripe, lines->values, sums[0]);
    } else {
      add_for_images<straight>(scene, pixel, stripe, lines, sums);
    }
  }

  if (column >= scene.out.size.vector || depth >= scene.out.size.sample) return;
  V* out = &scene.pixel(group * N, plane, column, depth);
  const auto images = static_cast<int>(std::min<Index>(scene.out.size.frame - group * N, N));
#pragma unroll
  for (int i = 0; i < N; ++i, out += scene.out.stride.frame) {
    if (i < images) *out = sums[i];
  }
}

template <class V, int N, bool slotted = false>
void form_images(GpuContext& gpu, const Scene<V>& scene) {
  using Pack = ImagePack<V, N>;
  const unsigned groups = blocks_for(scene.out.size.frame, N);
  const unsigned lines = groups * scene.lines;
  auto* packs = gpu.scratch<Pack>(Index{lines} * Pack::count * scene.packed_length());
  const unsigned blocks_per_line = blocks_for(scene.packed_length(), threads * Pack::samples_per_thread);
  gpu.launch(pack_images<V, N>, lines * blocks_per_line, threads, 0, scene, blocks_per_line, packs);
  auto kernel = sum_echoes<V, N, false, slotted>;
  if constexpr (sizeof(RealOf<V>) == 4) {
    if (!scene.shaped && !scene.diagonal) kernel = sum_echoes<V, N, true, slotted>;
  }
  const unsigned x_blocks = blocks_for(scene.out.size.vector, block_x);
  const Index blocks = x_blocks * scene.planes * groups * blocks_for(scene.out.size.sample, block_z);
  gpu.launch(kernel, static_cast<unsigned>(blocks), dim3(block_x, block_z), 0, scene, x_blocks, groups, packs);
}

}  // namespace

template <class V>
void form_images_gpu(Context& context, const Scene<V>& scene) {
  GpuContext& gpu = gpu_of(context);
  if (scene.slots > 1) return form_images<V, 1, true>(gpu, scene);
  const int at_once = images_at_once(scene.out.size.frame);
  (at_once == 16 ? form_images<V, 16> : at_once == 4 ? form_images<V, 4> : form_images<V, 1>)(gpu, scene);
}
template void form_images_gpu(Context&, const Scene<float>&);
template void form_images_gpu(Context&, const Scene<double>&);
template void form_images_gpu(Context&, const Scene<Complex<float>>&);
template void form_images_gpu(Context&, const Scene<Complex<double>>&);

}  // namespace framepipe::beams
