#include "kernels/missing/items.hpp"
#include "kernels/runtime/items.cuh"

FRAMEPIPE_GPU_ITEMS(framepipe::gaps::SurveySegments);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::LinkSegments);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::ListExtents);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::FillGaps);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::RestoreMarks);
