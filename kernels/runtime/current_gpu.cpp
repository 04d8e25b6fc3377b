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
  // How many libraries had been loaded when it was last absent. A Python process has hundreds to go through.
  static std::atomic<std::uint64_t> absent_at{0};
  struct Search {
    std::uint64_t loaded = 0;
    bool found = false;
  } search;
  const auto look_at = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    Search& own = *static_cast<Search*>(data);
    own = {library->dlpi_adds, std::strstr(library->dlpi_name, "libcuda.so") != nullptr};
    return own.found || own.loaded == absent_at ? 1 : 0;
  };
  dl_iterate_phdr(look_at, &search);
  if (!search.found) absent_at = search.loaded;
  return search.found;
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
