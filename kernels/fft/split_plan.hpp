// A long transform on the CPU as two rounds of short ones, which stay in cache and are shared among the threads.
#pragma once

#include <vector>

#include "kernels/fft/fftw.hpp"

namespace framepipe::fft {

/// Like `FftwPlan`, whose estimated plans are several times slower once a line outgrows the cache. The line is taken as
/// a matrix: its columns are transformed, multiplied by twiddles and transposed, and the columns of that transformed.
template <class T>
class SplitPlan {
 public:
  /// Whether the length is long enough, and has two large factors.
  static bool suits(Index points);

  SplitPlan(Index points, bool inverse);

  /// The arrays are distinct and aligned to 16 bytes. All threads together allocate less than one more of them.
  void run(const Complex<T>* in, Complex<T>* out) const;

 private:
  /// The k-th power of the transform's root of unity, for k below its length.
  Complex<T> root(Index k) const;
  void twiddle(Index column, const Complex<T>* from, Complex<T>* to) const;

  Index first_length_;
  Index second_length_;
  FftwPlan<T> first_;
  FftwPlan<T> second_;
  std::vector<Complex<double>> near_roots_;
  std::vector<Complex<double>> far_roots_;
};

}  // namespace framepipe::fft
