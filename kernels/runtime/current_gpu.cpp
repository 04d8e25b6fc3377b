// The runtime's current device is the driver's current context. Restoring it with cudaSetDevice would start GPU 0 for a
// thread that had none, so this goes to the driver, and only if that is loaded already.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstring>

#include "kernels/runtime/devices.hpp"

namespace framepipe {
namespace {

/// dlopen would search the disk for a library that is not loaded.
bool driver_is_loaded() {
  const auto is_driver = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
    return std::strstr(library->dlpi_name, "libcuda.so") != nullptr ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

/// Remembers one address for each signature.
template <class Function>
Function* driver_function(const char* name) {
  static std::atomic<Function*> known{nullptr};
  if (known != nullptr || !driver_is_loaded()) return known;
  // The handle stays open, since the address is kept.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver != nullptr) known = reinterpret_cast<Function*>(dlsym(driver, name));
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
