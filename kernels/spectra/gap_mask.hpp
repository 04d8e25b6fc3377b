// Records where a line's values are missing, as small whole numbers that can travel beside its spectrum.
#pragma once

#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

template <class T>
struct GapMask {
  static constexpr int per_part = 24;  ///< The bits that float32 holds exactly.
  static constexpr int per_word = 2 * per_part;

  Lines<T> samples;
  Lines<Complex<T>> words;
  bool restore;  ///< Whether to mark the samples from the words, or fill the words from the samples.

  FRAMEPIPE_HD Index size() const { return words.count() * words.length; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index line = samples.rows() ? item / words.length : item % words.count();
    const Index number = samples.rows() ? item % words.length : item / words.count();
    Complex<T>& word = words.line(line)[number * words.point_stride];
    T* first = samples.line(line) + number * per_word * samples.point_stride;
    if (restore) {
      auto bits = static_cast<std::uint64_t>(word.re) | static_cast<std::uint64_t>(word.im) << per_part;
      for (Index i = 0; bits != 0; ++i, bits >>= 1) {
        if ((bits & 1) != 0) first[i * samples.point_stride] = missing_value<T>();
      }
      return;
    }
    std::uint64_t bits = 0;
    for (Index i = 0; i < per_word && number * per_word + i < samples.length; ++i) {
      bits |= std::uint64_t{is_missing(first[i * samples.point_stride])} << i;
    }
    word = {static_cast<T>(bits % (1 << per_part)), static_cast<T>(bits >> per_part)};
  }
};

}  // namespace framepipe::fft
