#pragma once

#include "base/shape.hpp"

namespace framepipe {

/// A second base of an operation whose observer need not see all of its input. It may still be shown more.
class Windowed {
 public:
  virtual ~Windowed() = default;
  virtual Box window() const = 0;
};

}  // namespace framepipe
