// The array at one end of a pass.
#pragma once

#include <mutex>

#include "io/spill.hpp"
#include "kernels/missing/suspects.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

struct Holder {
  std::optional<View> resident;
  Source* source = nullptr;
  Sink* sink = nullptr;
  Memory memory;
  std::unique_ptr<Spill> spill;

  /// Of all blocks so far.
  Suspects suspects() const {
    const std::lock_guard lock(mutex_);
    return suspects_;
  }
  void suspect(const Suspects& more) {
    const std::lock_guard lock(mutex_);
    suspects_.add(more);
  }

 private:
  mutable std::mutex mutex_;
  Suspects suspects_;
};

}  // namespace framepipe
