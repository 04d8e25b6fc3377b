#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/devices.hpp"

int main(int argc, char** argv) {
  framepipe::poison_scratch(true);
  doctest::Context context(argc, argv);
  if (framepipe::gpu_count() == 0) {
    std::puts("no usable GPU: suite \"gpu\" is skipped");
    context.addFilter("test-suite-exclude", "gpu");
  }
  return context.run();
}
