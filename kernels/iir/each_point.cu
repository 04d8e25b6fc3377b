#include "kernels/iir/each_point.hpp"
#include "kernels/iir/marks.hpp"
#include "kernels/iir/padding.hpp"
#include "kernels/runtime/items.cuh"

namespace framepipe {

template void run_items_gpu(Context&, const EachPoint<PaddingJob<float>>&);
template void run_items_gpu(Context&, const EachPoint<PaddingJob<double>>&);
template void run_items_gpu(Context&, const EachPoint<MarkJob<float>>&);
template void run_items_gpu(Context&, const EachPoint<MarkJob<double>>&);

}  // namespace framepipe
