#include "kernels/runtime/items.cuh"
#include "kernels/spectra/all_pairs_jobs.hpp"
#include "kernels/spectra/dispersion_jobs.hpp"
#include "kernels/spectra/gap_mask.hpp"
#include "kernels/spectra/lost_terms.hpp"
#include "kernels/spectra/low_bins.hpp"
#include "kernels/spectra/mean_sign.hpp"

FRAMEPIPE_GPU_ITEMS(framepipe::fft::AddMeanSign);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::GapMask);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::KeepSegments);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::CountEmptyFrames);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::CountPairs);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::CountVectors);
FRAMEPIPE_GPU_ITEMS(framepipe::fft::RestoreBinZero);
