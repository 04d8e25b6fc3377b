#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/compute_error.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "kernels/runtime/devices.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe {
namespace {

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;
using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

__global__ void probe_kernel() {}

int device_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "reading the GPU's properties");
  return value;
}

/// Of the current device, which is `device`.
GpuProperties read_properties(int device) {
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, probe_kernel), "loading the kernels");
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount, device);
  constexpr int baseline_shared_bytes = 64 << 10;
  const char* baseline = std::getenv("FRAMEPIPE_BASELINE_GPU");
  if (baseline != nullptr && std::string(baseline) == "1") return {multiprocessors, baseline_shared_bytes, false};
  return {multiprocessors, device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
          device_attribute(cudaDevAttrCooperativeLaunch, device) != 0};
}

/// Memory may be dropped on any thread. A failure here was reported by the call that met it.
Memory owned(void* data, int device, cudaError_t (*release)(void*)) {
  return {static_cast<std::byte*>(data), [device, release](std::byte* held) {
            const CurrentGpuGuard guard;
            if (cudaSetDevice(device) == cudaSuccess) release(held);
          }};
}

/// These are pinned much faster than the driver's own pages, and are cleared without its lock, for which all other
/// threads' calls would wait. Null if whole pages would waste much, or the system refuses.
Memory pinned_huge_pages(Index bytes, int device) {
  constexpr Index page_bytes = Index{2} << 20;
  if (round_up(bytes, page_bytes) > bytes + bytes / 8) return nullptr;
  bytes = round_up(bytes, page_bytes);
  const Memory pages = make_cpu_context()->allocate(bytes);
  // After a fork, a write must not move this process to a copy of a page that the GPU still uses.
  if (madvise(pages.get(), bytes, MADV_WIPEONFORK) != 0) return nullptr;
  std::fill_n(pages.get(), bytes, std::byte{});
  if (cudaHostRegister(pages.get(), bytes, cudaHostRegisterDefault) != cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  const auto unpin = [](void* data) {
    cudaDeviceSynchronize();  // After a failure, copies may still be queued.
    return cudaHostUnregister(data);
  };
  return {pages.get(), [pages, pinned = owned(pages.get(), device, unpin)](std::byte*) mutable {
            pinned.reset();  // Before the pages go.
          }};
}

class CudaQueue final : public GpuQueue, public GpuContext {
 public:
  CudaQueue(int device, std::optional<void*> lent)
      : device_(device), stream_(static_cast<cudaStream_t>(lent.value_or(nullptr))) {
    const CurrentGpuGuard guard;
    bind_thread();
    properties_ = read_properties(device);
    if (lent) return;
    check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
    own_stream_.reset(stream_);
  }
  ~CudaQueue() override {
    // A failure was reported by the call that met it.
    const CurrentGpuGuard guard;
    cudaSetDevice(device_);
    cudaStreamSynchronize(stream_);
    clear_caches();
    events_.clear();
    reached_.reset();
    own_stream_.reset();
  }

  Context& context() override { return *this; }
  cudaStream_t stream() const override { return stream_; }
  int device() const override { return device_; }
  const GpuProperties& properties() const override { return properties_; }
  void bind_thread() override { check_cuda(cudaSetDevice(device_), "selecting the GPU"); }

  std::string device_name() const override {
    cudaDeviceProp all{};
    check_cuda(cudaGetDeviceProperties(&all, device_), "reading the GPU's name");
    return all.name;
  }

  Index free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
    return static_cast<Index>(free);
  }

  Memory allocate(Index bytes) override {
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, std::max<Index>(bytes, 1)), ("allocating " + format_bytes(bytes)).c_str());
    return owned(data, device_, cudaFree);
  }

  Memory allocate_pinned(Index bytes) override {
    if (Memory huge = pinned_huge_pages(bytes, device_)) return huge;
    void* data = nullptr;
    check_cuda(cudaMallocHost(&data, bytes), ("pinning " + format_bytes(bytes) + " of host memory").c_str());
    return owned(data, device_, cudaFreeHost);
  }

  void fill_bytes(void* data, std::uint8_t value, Index bytes) override {
    check_cuda(cudaMemsetAsync(data, value, bytes, stream()), "clearing memory");
  }
  void upload(void* to, const void* host, Index bytes) override {
    // From pageable memory the call returns once the bytes are staged.
    check_cuda(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, stream()), "uploading");
  }
  void download(void* host, const void* from, Index bytes) override {
    check_cuda(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream()), "downloading");
    synchronize();
  }
  void synchronize() override { check_cuda(cudaStreamSynchronize(stream()), "running kernels"); }

  void copy(const View& whole_from, const View& to) override {
    const View from = whole_from.slice(to.box);
    const Index bytes = to.type.bytes();
    if (from.dense() && to.dense()) {
      check_cuda(cudaMemcpyAsync(to.data, from.data, count(to.box) * bytes, cudaMemcpyDefault, stream()), "copying");
      return;
    }
    // Roles that continue a run in both views join it. What is left is rows, and planes of rows.
    struct Level {
      Index size = 1, from_stride = 1, to_stride = 1;
    };
    std::vector<Level> levels(1);
    for (auto role = to.order.rbegin(); role != to.order.rend(); ++role) {
      if (to.size(*role) == 1) continue;
      Level& last = levels.back();
      if (from.stride[*role] == last.size * last.from_stride && to.stride[*role] == last.size * last.to_stride) {
        last.size *= to.size(*role);
      } else {
        levels.push_back({to.size(*role), from.stride[*role], to.stride[*role]});
      }
    }
    const Index run = levels[0].size;
    levels.resize(4, {1, run, run});
    if (levels[2].size > levels[1].size) std::swap(levels[1], levels[2]);
    if (std::max(levels[1].from_stride, levels[1].to_stride) * bytes > INT32_MAX) {
      // Beyond the largest pitch that a 2-D copy takes; there are few such rows.
      levels[3] = std::exchange(levels[1], {1, run, run});
    }
    for (Index i = 0; i < levels[3].size; ++i) {
      for (Index j = 0; j < levels[2].size; ++j) {
        check_cuda(
            cudaMemcpy2DAsync(to.data + (i * levels[3].to_stride + j * levels[2].to_stride) * bytes,
                              levels[1].to_stride * bytes,
                              from.data + (i * levels[3].from_stride + j * levels[2].from_stride) * bytes,
                              levels[1].from_stride * bytes, run * bytes, levels[1].size, cudaMemcpyDefault, stream()),
            "copying rows");
      }
    }
  }

  void wait_for_stream(void* other) override {
    const cudaError_t state = cudaStreamQuery(static_cast<cudaStream_t>(other));
    if (state != cudaErrorNotReady) return check_cuda(state, "asking for the state of a stream");
    cudaGetLastError();
    // A wait that is still queued keeps to the event as it was.
    if (!reached_) reached_ = new_event(cudaEventDisableTiming);
    check_cuda(cudaEventRecord(reached_.get(), static_cast<cudaStream_t>(other)), "recording an event");
    check_cuda(cudaStreamWaitEvent(stream(), reached_.get()), "waiting for a stream");
  }

  void set_mark(int mark) override { check_cuda(cudaEventRecord(event(mark), stream()), "recording an event"); }
  void wait_for_mark(int mark) override { check_cuda(cudaEventSynchronize(event(mark)), "running kernels"); }

  double seconds_between(int first_mark, int second_mark) override {
    wait_for_mark(second_mark);
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, event(first_mark), event(second_mark)), "reading a time");
    return milliseconds / 1000.0;
  }

 private:
  static Event new_event(unsigned flags = cudaEventDefault) {
    cudaEvent_t created = nullptr;
    check_cuda(cudaEventCreateWithFlags(&created, flags), "creating an event");
    return {created, cudaEventDestroy};
  }

  cudaEvent_t event(int mark) {
    while (static_cast<int>(events_.size()) <= mark) events_.push_back(new_event());
    return events_[mark].get();
  }

  int device_;
  GpuProperties properties_{};
  cudaStream_t stream_;
  Stream own_stream_{nullptr, cudaStreamDestroy};
  std::vector<Event> events_;
  Event reached_{nullptr, cudaEventDestroy};
};

}  // namespace

void check_cuda(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  // Most errors can be cleared, so that the next job does not meet them. After the others, every call fails.
  cudaGetLastError();
  const bool lost = status == cudaErrorNoKernelImageForDevice || cudaDeviceSynchronize() != cudaSuccess;
  std::string remedy = lost ? "check nvidia-smi and run again, or " : "";
  if (status == cudaErrorMemoryAllocation) remedy = "lower " + setting("memory") + ", stop other programs on it, or ";
  if (status == cudaErrorNoKernelImageForDevice) remedy = "rebuild for this GPU, or ";
  remedy += "use " + setting("backend", "cpu");
  const auto message = std::string("the GPU failed when ") + what + ": " + cudaGetErrorString(status) + "; " + remedy;
  if (lost) throw BackendLost(message);
  throw ComputeError(message);
}

void GpuContext::allow_shared(const void* kernel, Index shared_bytes) const {
  if (shared_bytes <= 16 << 10) return;  // Static shared memory counts towards the 48 KiB too.
  // The limit belongs to the kernel on one device, which other queues launch too: it may only grow.
  static std::mutex mutex;
  static std::map<std::pair<int, const void*>, Index> limits;
  const std::lock_guard lock(mutex);
  Index& allowed = limits[{device(), kernel}];
  if (allowed >= shared_bytes) return;
  check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
             "reserving shared memory");
  allowed = shared_bytes;
}

std::string cuda_version() {
  return "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
}

int gpu_count() {
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess ? devices : 0;
}

std::unique_ptr<GpuQueue> open_gpu(int device, std::optional<void*> stream) {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess) {
    throw BackendLost(std::string("no usable GPU (") + cudaGetErrorString(status) + "); check nvidia-smi and " +
                      "CUDA_VISIBLE_DEVICES, install a driver for " + cuda_version() + ", or use " +
                      setting("backend", "cpu"));
  }
  if (device >= devices) {
    throw BackendLost("there is no GPU " + std::to_string(device) + "; " + setting("device") + " takes 0 to " +
                      std::to_string(devices - 1));
  }
  return std::make_unique<CudaQueue>(device, stream);
}

ProfileRange::ProfileRange(const char* name) { nvtxRangePushA(name); }
ProfileRange::~ProfileRange() { nvtxRangePop(); }

}  // namespace framepipe
