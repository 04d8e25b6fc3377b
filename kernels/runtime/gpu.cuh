// The CUDA side of a context, for kernels' launch code.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <map>
#include <memory>
#include <typeindex>

#include "kernels/runtime/context.hpp"

namespace framepipe {

/// Throws RunError, naming `what`, unless `status` is success.
void check_cuda(cudaError_t status, const char* what);

/// Launch sizes come from here, never from a known chip. FRAMEPIPE_BASELINE_GPU=1 reports the shared memory of sm_75
/// and no cooperative launch, to test the fallbacks.
struct GpuProperties {
  int multiprocessors;
  int shared_bytes_per_block;  ///< The most that a kernel can opt in to.
  bool cooperative;            ///< Whether `launch_teams` may be called.
};

class GpuContext : public Context {
 public:
  Backend backend() const final { return Backend::cuda; }
  virtual cudaStream_t stream() const = 0;
  virtual const GpuProperties& properties() const = 0;

  /// Queues a kernel and checks the launch. Over 48 KiB of dynamic shared memory is opted in to.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, Index shared_bytes, Arguments&&... arguments) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
    allow_shared(reinterpret_cast<const void*>(kernel), shared_bytes);
    kernel<<<grid, block, static_cast<std::size_t>(shared_bytes), stream()>>>(std::forward<Arguments>(arguments)...);
    check_cuda(cudaGetLastError(), "launching a kernel");
  }

  /// Starts as many of `teams` groups of `team_blocks` blocks as the GPU holds at once, so the kernel must loop over
  /// the rest. All of them run at the same time, which is the only case in which blocks may wait for each other.
  template <class... Parameters, class... Arguments>
  void launch_teams(void (*kernel)(Parameters...), Index teams, int team_blocks, int threads,
                    const Arguments&... arguments) {
    if (teams == 0) return;
    int per_multiprocessor = 0;
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel, threads, 0),
               "sizing a kernel");
    teams = std::clamp<Index>(per_multiprocessor * properties().multiprocessors / team_blocks, 1, teams);
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
    cudaLaunchConfig_t config{.blockDim = dim3(threads), .stream = stream(), .attrs = &together, .numAttrs = 1};
    for (;; teams /= 2) {
      config.gridDim = dim3(static_cast<unsigned>(teams * team_blocks));
      const cudaError_t status = cudaLaunchKernelEx(&config, kernel, arguments...);
      if (status != cudaErrorCooperativeLaunchTooLarge || teams == 1) return check_cuda(status, "launching a kernel");
      cudaGetLastError();  // A process may have only a share of the multiprocessors.
    }
  }

  /// Lets `kernel` use `shared_bytes` of dynamic shared memory.
  void allow_shared(const void* kernel, Index shared_bytes) const;

  /// One default-constructed T per context that lives as long as it does, such as a cache of FFT plans.
  template <class T>
  T& cache() {
    std::shared_ptr<void>& entry = caches_[typeid(T)];
    if (!entry) entry = std::make_shared<T>();
    return *static_cast<T*>(entry.get());
  }

 protected:
  void clear_caches() { caches_.clear(); }

 private:
  std::map<std::type_index, std::shared_ptr<void>> caches_;
};

inline GpuContext& gpu_of(Context& context) { return static_cast<GpuContext&>(context); }

/// A grid's x size for `items` at `per_block` each.
inline unsigned blocks_for(Index items, Index per_block) { return static_cast<unsigned>(ceil_div(items, per_block)); }

/// Divides numbers below 2048 by one from 1 to 1024, in a tenth of the instructions.
class SmallDivisor {
 public:
  SmallDivisor() = default;
  explicit SmallDivisor(Index divisor) : factor_(static_cast<unsigned>(ceil_div(Index{1} << 31, divisor))) {}
  __device__ unsigned quotient(unsigned number) const { return __umulhi(2 * number, factor_); }

 private:
  unsigned factor_ = 0;
};

/// 16 bytes of values, which one instruction loads or stores.
template <class T>
struct alignas(16) Wide {
  static constexpr int size = 16 / sizeof(T);
  T values[size];
};

}  // namespace framepipe
