#include <algorithm>

#include "kernels/arrays/sentry.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe {
namespace {

constexpr int threads = 256;
constexpr int loads_in_flight = 8;
constexpr int blocks_per_multiprocessor = 8;
/// Reading this many numbers takes about as long as launching the kernel.
constexpr Index few_numbers = 1 << 20;

/// In pinned memory, which kernels write to directly, so that they need neither clearing there nor a download.
struct Flags {
  unsigned non_finite_input;
  unsigned non_finite_output;
  unsigned nonzero_input;
  unsigned nonzero_output;
};

struct Post {
  std::unique_ptr<Flags, cudaError_t (*)(void*)> flags{nullptr, cudaFreeHost};
  std::optional<View> unread;
};

Post& post_of(Context& context) { return gpu_of(context).cache<Post>(); }

template <class Bits>
__global__ void __launch_bounds__(threads) scan_kernel(const Bits* numbers, Index size, Index spacing, Bits infinity,
                                                       unsigned* non_finite, unsigned* nonzero) {
  constexpr auto size_bits = static_cast<Bits>(static_cast<Bits>(~Bits{0}) >> 1U);
  constexpr Index per_block = threads * loads_in_flight;
  Bits largest = 0;
  for (Index first = blockIdx.x * per_block + threadIdx.x; first < size; first += gridDim.x * per_block) {
    Bits loaded[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const Index place = first + i * threads;
      loaded[i] = place < size ? numbers[place * spacing] : Bits{0};
    }
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const auto magnitude = static_cast<Bits>(loaded[i] & size_bits);
      largest = magnitude > largest ? magnitude : largest;
    }
  }
  const bool any_non_finite = __syncthreads_or(largest >= infinity) != 0;
  const bool any_nonzero = __syncthreads_or(largest != 0) != 0;
  if (threadIdx.x != 0) return;
  if (any_non_finite) *non_finite = 1;
  if (any_nonzero) *nonzero = 1;
}

Index numbers_in(const View& view) { return count(view.box) * view.type.parts(); }

void scan(GpuContext& gpu, const View& view, Index spacing, unsigned& non_finite, unsigned& nonzero) {
  const Index size = ceil_div(numbers_in(view), spacing);
  const unsigned blocks = std::min<unsigned>(blocks_for(size, threads * loads_in_flight),
                                             blocks_per_multiprocessor * gpu.properties().multiprocessors);
  const auto scan_as = [&]<class Bits>(Bits infinity) {
    gpu.launch(scan_kernel<Bits>, blocks, threads, 0, reinterpret_cast<const Bits*>(view.data), size, spacing, infinity,
               &non_finite, &nonzero);
  };
  switch (view.type.scalar) {
    case Scalar::f16: return scan_as(std::uint16_t{0x7c00});
    case Scalar::f32: return scan_as(std::uint32_t{0x7f80'0000});
    default: return scan_as(std::uint64_t{0x7ff0'0000'0000'0000});
  }
}

}  // namespace

Sentry::Sentry(Context& context, const std::optional<View>& input) : context_(context) {
  Post& post = post_of(context);
  if (!post.flags) {
    void* flags = nullptr;
    check_cuda(cudaMallocHost(&flags, sizeof(Flags)), "pinning host memory");
    post.flags.reset(static_cast<Flags*>(flags));
  }
  *post.flags = {};
  post.unread = input;
}

Sentry::~Sentry() { post_of(context_).unread.reset(); }

unsigned* Sentry::relieve(Context& context, const View& view) {
  Post& post = post_of(context);
  const std::optional<View>& input = post.unread;
  if (!input || view.data != input->data || view.box != input->box || view.type != input->type) return nullptr;
  post.unread.reset();
  return &post.flags->non_finite_input;
}

Sentry::Sightings Sentry::finish(const View& output, Index spacing) {
  GpuContext& gpu = gpu_of(context_);
  const Post& post = post_of(context_);
  Flags& flags = *post.flags;
  scan(gpu, output, numbers_in(output) <= few_numbers ? 1 : spacing, flags.non_finite_output, flags.nonzero_output);
  if (post.unread) scan(gpu, *post.unread, 1, flags.non_finite_input, flags.nonzero_input);
  gpu.synchronize();
  return {flags.non_finite_input != 0, flags.non_finite_output != 0, flags.nonzero_output != 0};
}

}  // namespace framepipe
