// The GPU halves of this folder's light jobs.
#include "kernels/matrix/filters.hpp"
#include "kernels/matrix/sparse.hpp"
#include "kernels/runtime/items.cuh"

template void framepipe::run_items_gpu(Context&, const EachValue<Scaled>&);
template void framepipe::run_items_gpu(Context&, const EachValue<GramSum>&);
template void framepipe::run_items_gpu(Context&, const EachValue<TakenComponents>&);
template void framepipe::run_items_gpu(Context&, const EachValue<WeightedEigenvectors>&);
template void framepipe::run_items_gpu(Context&, const EachValue<WhiteningFloor>&);
template void framepipe::run_items_gpu(Context&, const RaiseRanks&);
template void framepipe::run_items_gpu(Context&, const ChooseWeights&);
template void framepipe::run_items_gpu(Context&, const TakeComponents&);
FRAMEPIPE_GPU_ITEMS(framepipe::SparseProduct);
