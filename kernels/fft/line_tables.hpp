// The roots of unity that the CPU's transforms of any length multiply by.
#pragma once

#include <vector>

#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

/// exp(-2 pi i k / n) to within a unit in the last place of a double, from two tables of about sqrt(n) entries.
class Roots {
 public:
  explicit Roots(Index n);

  /// For k from 0 to n - 1.
  template <class T>
  Complex<T> at(Index k) const {
    const Complex<double> far = far_[static_cast<std::size_t>(k >> near_bits_)];
    const Complex<double> root = far + far * near_less_one_[static_cast<std::size_t>(k) & (near_less_one_.size() - 1)];
    return {static_cast<T>(root.re), static_cast<T>(root.im)};
  }

 private:
  int near_bits_;
  std::vector<Complex<double>> far_;
  /// Small numbers, so that their rounding and that of the product do not count.
  std::vector<Complex<double>> near_less_one_;
};

/// The passes of a transform in place. They decimate in frequency, which leaves the bins in digit-reversed order.
template <class T>
struct Passes {
  struct Pass {
    int radix;
    Index span;                        ///< Points between the legs of a butterfly.
    std::vector<Complex<T>> twiddles;  ///< [butterfly - 1][leg - 1]
    std::vector<Complex<T>> roots;     ///< Of the radix's odd part: [bin - 1][leg - 1], each up to half of it.
  };

  explicit Passes(Index points);

  std::vector<Pass> passes;
  std::vector<int> bin_places;
};

/// exp(-pi i k^2 / n) for k below n.
template <class T>
std::vector<Complex<T>> chirp_of(Index n);

}  // namespace framepipe::fft
