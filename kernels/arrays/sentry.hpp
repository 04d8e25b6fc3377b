// Watches the input and the result of a run on a GPU for NaN and infinities, and makes nothing wait until the end.
#pragma once

#include <optional>

#include "base/view.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

/// A context has one at a time. Its views are dense, and of a floating-point type.
class Sentry {
 public:
  struct Sightings {
    bool non_finite_input;
    bool non_finite_output;
    bool nonzero_output;
  };

  /// Nothing that the context has queued may belong to an earlier one.
  Sentry(Context& context, const std::optional<View>& input);
  ~Sentry();
  Sentry(const Sentry&) = delete;
  Sentry& operator=(const Sentry&) = delete;

  /// For a kernel that loads every value of `view` anyway. If that is the watched input, returns a word that the kernel
  /// must set to 1 at any value that is not finite, which saves the sentry a read of its own. Else null.
  static unsigned* relieve(Context& context, const View& view);

  /// Reads the input unless relieved, and a large output at numbers `spacing` apart. Waits for all queued work.
  Sightings finish(const View& output, Index spacing);

 private:
  Context& context_;
};

}  // namespace framepipe
