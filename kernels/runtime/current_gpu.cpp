// The runtime's current device is the driver's current context. Restoring it with cudaSetDevice would start GPU 0 for a
// thread that had none, so this goes to the driver, and only if that is loaded already.
#include <dlfcn.h>
#include <link.h>

#include <atomic>

#include "kernels/runtime/devices.hpp"

namespace framepipe {
namespace {

/// How many libraries the process has loaded so far.
std::uint64_t libraries_loaded() {
  std::uint64_t loaded = 0;
  const auto read = [](dl_phdr_info* library, std::size_t /*size*/, void* into) {
    *static_cast<std::uint64_t*>(into) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &loaded);
  return loaded;
}

/// Remembers one address for each signature.
template <class Function>
Function* driver_function(const char* name) {
  static std::atomic<Function*> known{nullptr};
  if (known != nullptr) return known;
  // Looking for an absent library goes through all folders, which takes longer than a small job.
  static std::atomic<std::uint64_t> absent_at{0};
  const std::uint64_t loaded = libraries_loaded();
  if (absent_at == loaded) return nullptr;
  // The handle stays open, since the address is kept.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver != nullptr) known = reinterpret_cast<Function*>(dlsym(driver, name));
  if (driver == nullptr) absent_at = loaded;
  return known;
}

void* current_context() {
  void* context = nullptr;
  const auto get = driver_function<int(void**)>("cuCtxGetCurrent");
  return get != nullptr && get(&context) == 0 ? context : nullptr;
}

}  // namespace

CurrentGpuGuard::CurrentGpuGuard() : context_(current_context()) {}

CurrentGpuGuard::~CurrentGpuGuard() {
  if (current_context() == context_) return;
  // It fails only if the driver is shutting down.
  if (const auto set = driver_function<int(void*)>("cuCtxSetCurrent")) set(context_);
}

}  // namespace framepipe
