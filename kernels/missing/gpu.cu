#include "kernels/missing/offsets.hpp"
#include "kernels/runtime/items.cuh"

FRAMEPIPE_GPU_ITEMS(framepipe::gaps::SurveySegments);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::LinkSegments);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::ListExtents);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::FillGaps);
FRAMEPIPE_GPU_ITEMS(framepipe::gaps::RestoreMarks);
template void framepipe::run_items_gpu(Context&, const gaps::FindExtremes&);
template void framepipe::run_items_gpu(Context&, const gaps::ChooseOffsets&);
template void framepipe::run_items_gpu(Context&, const gaps::SubtractOffsets&);
template void framepipe::run_items_gpu(Context&, const gaps::MoveStates&);
template void framepipe::run_items_gpu(Context&, const gaps::AddOffsets&);
