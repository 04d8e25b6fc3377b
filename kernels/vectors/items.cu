#include "kernels/runtime/items.cuh"
#include "kernels/vectors/blanking.hpp"
#include "kernels/vectors/items.hpp"

FRAMEPIPE_GPU_ITEMS(framepipe::vectors::Differences);
FRAMEPIPE_GPU_ITEMS(framepipe::vectors::WideReference);
FRAMEPIPE_GPU_ITEMS(framepipe::vectors::FarFill);
FRAMEPIPE_GPU_ITEMS(framepipe::vectors::BlankRuns);

namespace framepipe {

template void run_items_gpu(Context&, const vectors::BlankRuns<Complex<float>>&);
template void run_items_gpu(Context&, const vectors::BlankRuns<Complex<double>>&);
template void run_items_gpu(Context&, const vectors::AddSpreads&);
template void run_items_gpu(Context&, const vectors::JudgeSpreads&);

}  // namespace framepipe
