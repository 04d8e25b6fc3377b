#include "base/error.hpp"

#include <atomic>

namespace framepipe {
namespace {
std::atomic<bool> interrupt_requested{false};
}

void request_interrupt() { interrupt_requested = true; }

void check_interrupt() {
  if (interrupt_requested) throw Interrupted();
}

}  // namespace framepipe
