#include "kernels/arrays/items.hpp"
#include "kernels/runtime/items.cuh"

namespace framepipe {

template void run_items_gpu(Context&, const arrays::InspectValues<std::uint16_t>&);
template void run_items_gpu(Context&, const arrays::InspectValues<std::uint32_t>&);
template void run_items_gpu(Context&, const arrays::InspectValues<std::uint64_t>&);
template void run_items_gpu(Context&, const arrays::CopyItems&);

std::optional<GpuPlace> arrays::place_of_gpu(Context& context) {
  GpuPlace place{.stream = gpu_of(context).stream()};
  check_cuda(cudaGetDevice(&place.device), "asking for the current GPU");
  return place;
}

}  // namespace framepipe
