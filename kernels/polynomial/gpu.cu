#include "kernels/polynomial/gapped_fit.hpp"
#include "kernels/runtime/items.cuh"

namespace framepipe {

using namespace polynomial;

template void run_items_gpu(Context&, const FitSegments<WholeFit, float>&);
template void run_items_gpu(Context&, const FitSegments<WholeFit, double>&);
template void run_items_gpu(Context&, const FitSegments<GappedFit, float>&);
template void run_items_gpu(Context&, const FitSegments<GappedFit, double>&);
template void run_items_gpu(Context&, const JoinSums<WholeFit>&);
template void run_items_gpu(Context&, const JoinSums<GappedFit>&);

}  // namespace framepipe
