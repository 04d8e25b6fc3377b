#include "kernels/runtime/devices.hpp"

#include <doctest/doctest.h>

#include <array>

namespace framepipe::test {
namespace {

TEST_CASE("gpu: a table reaches every GPU, on a lent stream too" * doctest::test_suite("gpu")) {
  const Table table(std::vector{3, 1, 4});
  REQUIRE(gpu_count() > 0);
  for (int device = 0; device < gpu_count(); ++device) {
    void* const default_stream = nullptr;
    for (const auto stream : {std::optional<void*>(), std::optional(default_stream)}) {
      const CurrentGpuGuard guard;
      const auto gpu = open_gpu(device, stream);
      gpu->bind_thread();
      gpu->wait_for_stream(default_stream);
      std::array<int, 3> values{};
      gpu->context().download(values.data(), gpu->context().table(table), sizeof values);
      CHECK(values == std::array{3, 1, 4});
    }
  }
}

}  // namespace
}  // namespace framepipe::test
