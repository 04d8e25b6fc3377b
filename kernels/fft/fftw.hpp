// The only door to FFTW. Any library with its interface can be linked instead.
#pragma once

#include <memory>

#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

/// A complex transform without scaling. Plans are estimated, never measured, so they are quick to make and give the
/// same bytes on every run. Many threads may use one at once.
template <class T>
class FftwPlan {
 public:
  FftwPlan(Index points, bool inverse);

  /// The arrays are distinct and aligned to 16 bytes. `in` is overwritten.
  void run(Complex<T>* in, Complex<T>* out) const;

 private:
  std::shared_ptr<void> plan_;
};

}  // namespace framepipe::fft
