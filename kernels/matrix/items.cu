// The GPU halves of this folder's light jobs.
#include "kernels/matrix/gram.hpp"
#include "kernels/matrix/sparse.hpp"
#include "kernels/runtime/items.cuh"

template void framepipe::run_items_gpu(Context&, const EachValue<Scaled>&);
template void framepipe::run_items_gpu(Context&, const EachValue<GramSum>&);
template void framepipe::run_items_gpu(Context&, const EachValue<Eigenvectors>&);
template void framepipe::run_items_gpu(Context&, const EachValue<WeightedEigenvectors>&);
template void framepipe::run_items_gpu(Context&, const RaiseRanks&);
template void framepipe::run_items_gpu(Context&, const NoteDelicate&);
FRAMEPIPE_GPU_ITEMS(framepipe::SparseProduct);
