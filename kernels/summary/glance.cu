#include <algorithm>

#include "kernels/runtime/items.cuh"
#include "kernels/summary/glance.hpp"

FRAMEPIPE_GPU_ITEMS(framepipe::VectorGlance);

namespace framepipe {
namespace {

struct Mailbox {
  Mailbox() {
    void* memory = nullptr;
    check_cuda(cudaMallocHost(&memory, Glance::most_vectors), "pinning host memory");
    flags.reset(static_cast<std::uint8_t*>(memory));
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    written.reset(event);
  }

  std::unique_ptr<std::uint8_t, decltype(&cudaFreeHost)> flags{nullptr, cudaFreeHost};
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> written{nullptr, cudaEventDestroy};
};

}  // namespace

std::uint8_t* glance_flags_gpu(Context& context) { return gpu_of(context).cache<Mailbox>().flags.get(); }

void mark_glance_gpu(Context& context) {
  GpuContext& gpu = gpu_of(context);
  check_cuda(cudaEventRecord(gpu.cache<Mailbox>().written.get(), gpu.stream()), "recording an event");
}

void collect_glance_gpu(Context& context, std::span<std::uint8_t> found) {
  const Mailbox& mailbox = gpu_of(context).cache<Mailbox>();
  check_cuda(cudaEventSynchronize(mailbox.written.get()), "running kernels");
  std::copy_n(mailbox.flags.get(), found.size(), found.begin());
}

}  // namespace framepipe
