#include "base/error.hpp"

#include "base/run.hpp"

namespace framepipe {

void check_interrupt() {
  if (Run::current().cancelled()) throw Interrupted();
}

}  // namespace framepipe
