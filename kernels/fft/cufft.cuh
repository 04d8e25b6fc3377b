// The only door to cuFFT, which is loaded on first use: most runs never need it.
#pragma once

#include "base/type.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {

struct CufftShape {
  Scalar precision;
  Index points;
  Index in_pitch;
  Index out_pitch;
  Index rows;
  bool operator==(const CufftShape&) const = default;
};

/// Queues complex transforms, without scaling. `in` is either `out`, or apart from it and then left as it is. The work
/// area comes from the context's scratch.
void queue_cufft(GpuContext& gpu, const CufftShape& shape, void* in, void* out, bool inverse);

}  // namespace framepipe::fft
