#include "kernels/runtime/items.cuh"
#include "kernels/summary/search.hpp"

FRAMEPIPE_GPU_ITEMS(framepipe::VectorSearch);
