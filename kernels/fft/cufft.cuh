// The only door to cuFFT, which is loaded on first use: most runs never need it.
#pragma once

#include "base/type.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {

struct CufftShape {
  Scalar precision;
  Index points;
  Index pitch;
  Index rows;
  bool operator==(const CufftShape&) const = default;
};

/// Queues complex transforms in place, without scaling. The work area comes from the context's scratch.
void cufft_in_place(GpuContext& gpu, const CufftShape& shape, void* data, bool inverse);

}  // namespace framepipe::fft
