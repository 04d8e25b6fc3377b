#include <fmt/core.h>

#include "app/command.hpp"
#include "io/hdf5_library.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {

const char* version() { return FRAMEPIPE_VERSION; }

std::string version_text() {
  const std::string cuda = cuda_version();
  const std::string gpu = cuda.empty() ? " only (built without CUDA)"
                                       : fmt::format(", cuda ({}, for {})", cuda, FRAMEPIPE_GPU_ARCHITECTURES);
  return fmt::format("framepipe {}\nback ends: cpu{}\nlibraries: HDF5 {}, {}\n", version(), gpu, hdf5_version(),
                     FRAMEPIPE_LIBRARIES);
}

}  // namespace framepipe
