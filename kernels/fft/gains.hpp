#pragma once

#include <vector>

#include "kernels/fft/transform.hpp"

namespace framepipe::fft {

/// The gains for `GainRule` of a circular convolution with `response`, which has the transform's size. In double.
template <class T>
Table<Complex<T>> gains_of(std::vector<Complex<double>> response, const Transform& transform);

}  // namespace framepipe::fft
