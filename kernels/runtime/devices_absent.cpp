// What stands in for devices.cu in a build without CUDA.
#include "base/compute_error.hpp"
#include "base/setting.hpp"
#include "kernels/runtime/devices.hpp"

#if !FRAMEPIPE_CUDA
namespace framepipe {

std::string cuda_version() { return ""; }
int gpu_count() { return 0; }

std::unique_ptr<GpuQueue> open_gpu(int /*device*/, std::optional<void*> /*stream*/) {
  throw ComputeError("this framepipe was built without CUDA; use " + setting("backend", "cpu") +
                     ", or install the CUDA build");
}

ProfileRange::ProfileRange(const char* /*name*/) {}
ProfileRange::~ProfileRange() = default;

}  // namespace framepipe
#endif
