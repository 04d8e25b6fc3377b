#include <cufft.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <string>
#include <vector>

#include "base/compute_error.hpp"
#include "base/setting.hpp"
#include "kernels/fft/cufft.cuh"
#include "kernels/runtime/devices.hpp"

namespace framepipe::fft {
namespace {

void* open_library() {
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(variable)) folders.push_back(std::string(toolkit) + "/lib64/");
  }
  folders.insert(folders.end(), {FRAMEPIPE_CUDA_LIBRARIES "/", "/usr/local/cuda/lib64/"});
  // Another major version has other types, and may need a newer driver.
  const std::string name = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  for (const std::string& folder : folders) {
    if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  // A wheel's run path leads to that package's folder.
  const std::string package = CUFFT_VER_MAJOR < 12 ? "nvidia-cufft-cu12" : "nvidia-cufft==12.*";
  throw ComputeError("this transform needs cuFFT on the GPU, but " + name + ", the one for " + cuda_version() +
                     ", was not found; install it (if pip installed framepipe: pip install '" + package +
                     "'), add its folder to LD_LIBRARY_PATH, or use " + setting("backend", "cpu"));
}

/// Stays loaded until the process ends.
struct Library {
  void* handle = open_library();

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle, name);
    if (function == nullptr) throw ComputeError(std::string("the installed cuFFT lacks ") + name + "; reinstall it");
    return reinterpret_cast<Function*>(function);
  }

#define FRAMEPIPE_CUFFT(name) decltype(::name)* name = find<decltype(::name)>(#name)
  FRAMEPIPE_CUFFT(cufftCreate);
  FRAMEPIPE_CUFFT(cufftDestroy);
  FRAMEPIPE_CUFFT(cufftSetAutoAllocation);
  FRAMEPIPE_CUFFT(cufftMakePlanMany64);
  FRAMEPIPE_CUFFT(cufftSetStream);
  FRAMEPIPE_CUFFT(cufftSetWorkArea);
  FRAMEPIPE_CUFFT(cufftExecC2C);
  FRAMEPIPE_CUFFT(cufftExecZ2Z);
#undef FRAMEPIPE_CUFFT
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(cufftResult status, const CufftShape& shape) {
  if (status == CUFFT_SUCCESS) return;
  check_cuda(cudaDeviceSynchronize(), "running kernels");  // cuFFT does not say if the GPU itself has failed.
  cudaGetLastError();
  const std::string what = "a transform of " + std::to_string(shape.points) + " points";
  if (status == CUFFT_ALLOC_FAILED)
    throw ComputeError("the GPU has too little memory for " + what + "; lower " + setting("memory"));
  throw ComputeError("cuFFT failed with status " + std::to_string(status) + " on " + what + "; try " +
                     setting("backend", "cpu"));
}

struct Plan {
  CufftShape shape;
  cufftHandle handle = 0;
  std::size_t work_bytes = 0;

  explicit Plan(const CufftShape& wanted) : shape(wanted) { check(library().cufftCreate(&handle), shape); }
  ~Plan() { library().cufftDestroy(handle); }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
};

/// The plans that a context used last, newest first.
class PlanCache {
 public:
  const Plan& get(GpuContext& gpu, const CufftShape& shape) {
    const auto found =
        std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) { return plan.shape == shape; });
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
      return plans_.front();
    }
    if (plans_.size() == capacity) {
      gpu.synchronize();  // Queued work may still use the oldest.
      plans_.pop_back();
    }
    std::list<Plan> made;
    Plan& plan = made.emplace_back(shape);
    long long points = shape.points;
    check(library().cufftSetAutoAllocation(plan.handle, 0), shape);
    check(library().cufftMakePlanMany64(plan.handle, 1, &points, &points, 1, shape.in_pitch, &points, 1,
                                        shape.out_pitch, shape.precision == Scalar::f32 ? CUFFT_C2C : CUFFT_Z2Z,
                                        shape.rows, &plan.work_bytes),
          shape);
    check(library().cufftSetStream(plan.handle, gpu.stream()), shape);
    plans_.splice(plans_.begin(), made);
    return plan;
  }

 private:
  static constexpr std::size_t capacity = 16;
  std::list<Plan> plans_;
};

}  // namespace

void queue_cufft(GpuContext& gpu, const CufftShape& shape, void* in, void* out, bool inverse) {
  const Plan& plan = gpu.cache<PlanCache>().get(gpu, shape);
  const ScratchScope scope(gpu);
  check(library().cufftSetWorkArea(plan.handle, gpu.scratch<std::byte>(static_cast<Index>(plan.work_bytes))), shape);
  const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  const auto execute = [&]<class Value>(cufftResult (*function)(cufftHandle, Value*, Value*, int)) {
    check(function(plan.handle, static_cast<Value*>(in), static_cast<Value*>(out), direction), shape);
  };
  shape.precision == Scalar::f32 ? execute(library().cufftExecC2C) : execute(library().cufftExecZ2Z);
}

}  // namespace framepipe::fft
