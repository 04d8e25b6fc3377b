// What stands in for devices.cu in a build without CUDA.
#include "base/error.hpp"
#include "kernels/runtime/devices.hpp"

#if !FRAMEPIPE_CUDA
namespace framepipe {

std::string cuda_version() { return ""; }
int gpu_count() { return 0; }

std::unique_ptr<GpuQueue> open_gpu(int /*device*/) {
  throw RunError("this framepipe was built without CUDA; use --backend cpu, or install the CUDA build");
}

ProfileRange::ProfileRange(const char* /*name*/) {}
ProfileRange::~ProfileRange() = default;

}  // namespace framepipe
#endif
