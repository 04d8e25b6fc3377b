#pragma once

#include "base/error.hpp"

namespace framepipe {

/// A run failed over its values, its memory or its GPU, and not over a file.
class ComputeError : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace framepipe
