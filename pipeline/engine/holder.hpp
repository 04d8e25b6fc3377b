// The array at one end of a pass.
#pragma once

#include <functional>
#include <mutex>

#include "io/spill.hpp"
#include "pipeline/engine/call.hpp"

namespace framepipe {

/// Makes any box of an array that is kept nowhere, in the context's scratch.
using Supply = std::function<Block(Context&, const Box&)>;

struct Holder {
  std::optional<View> resident;
  Source* source = nullptr;
  Sink* sink = nullptr;
  Supply supply;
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
