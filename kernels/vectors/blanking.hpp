// The arithmetic of finding and blanking bad vectors, as jobs for `run_items`.
#pragma once

#include <cstring>

#include "kernels/order/keys.hpp"
#include "kernels/summary/maths.hpp"
#include "kernels/vectors/runs.hpp"

namespace framepipe::vectors {

/// What is known of one vector of a frame. All zeros is that of no values.
struct alignas(16) Spread {
  double n, re, im, deviation;
  bool bad;
};

/// Fills in the summaries of one frame's vectors, which lack no value, and so faster than `summarize_cpu`.
void summarize_whole_on_cpu(const Frames<const float>& in, summing::Summary* summaries);

/// Adds a block's values to the spreads of its vectors.
struct AddSpreads {
  const summing::Summary* plain;
  const summing::Summary* centred;  ///< Of the values less their mean. Null for real float32, where doubles have room.
  Spread* spreads;                  ///< That of the block's first vector.
  Index frames, vectors, all_vectors;
  bool complex;

  FRAMEPIPE_HD Index size() const { return frames * vectors; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const summing::Summary& part = plain[item];
    if (part.n == 0) return;
    Spread& known = spreads[item / vectors * all_vectors + item % vectors];
    const Complex<double> mean = complex ? part.mean<Complex<double>>() : Complex<double>{part.mean<double>(), 0};
    const double share = part.n / (known.n + part.n);
    const Complex<double> move = mean - Complex<double>{known.re, known.im};
    const double within = std::hypot(known.deviation * std::sqrt(1 - share), deviation(item) * std::sqrt(share));
    known = {known.n + part.n, known.re + move.re * share, known.im + move.im * share,
             std::hypot(within, magnitude(move) * std::sqrt(share * (1 - share)))};
  }

 private:
  FRAMEPIPE_HD double deviation(Index item) const {
    if (centred != nullptr) {
      return std::sqrt(centred[item].squares / centred[item].n) * inverse_scale_of<double>(centred[item].size());
    }
    const summing::Summary& part = plain[item];
    const double range = squared(part.highest - part.lowest);
    // The extremes bound a variance that rounding has eaten.
    const double variance = part.squares / part.n - squared(part.re / part.n);
    return std::sqrt(std::fmin(std::fmax(variance, range / (2 * part.n)), range / 4));
  }
};

/// Without `medians`, lists the deviations. With those of that list, judges them.
struct JudgeSpreads {
  Spread* spreads;
  Index count;
  double* deviations;
  const double* medians;
  double ratio;

  FRAMEPIPE_HD Index size() const { return count; }
  FRAMEPIPE_HD void operator()(Index item) const {
    Spread& spread = spreads[item];
    if (medians == nullptr) {
      // The sums of a complex constant differ in their last digits from block to block.
      const bool constant = spread.im != 0 && spread.deviation < 0x1p-44 * std::hypot(spread.re, spread.im);
      deviations[item] = spread.n == 0 ? missing_value<double>() : constant ? 0 : spread.deviation;
      return;
    }
    const double own = deviations[item];
    spread.bad = own == 0 || own > ratio * medians[item] || own < medians[item] / ratio;
  }
};

/// The missing value that the samples of a blanked vector get, and no others. Any one sample thus tells the table,
/// which may be made in a later pass, whether its vector was blanked.
template <class T>
inline constexpr KeyOf<T> blank_bits = (missing_key<T> >> 1) - 0xbad;

template <class V>
FRAMEPIPE_HD V blank_value() {
  RealOf<V> mark;
  const KeyOf<RealOf<V>> bits = blank_bits<RealOf<V>>;
  memcpy(&mark, &bits, sizeof mark);
  return make_value<V>(mark, mark);
}

/// Gives each missing value the usual bits, since an earlier stage or run may have blanked it.
template <class V>
struct Unmarked {
  using In = V;
  using Out = V;
  FRAMEPIPE_HD V operator()(V x) const { return is_missing(x) ? missing_value<V>() : x; }
};

/// Which vectors of a block are bad.
struct Verdicts {
  const Spread* spreads;  ///< That of the block's first vector.
  Index frame_stride;

  FRAMEPIPE_HD bool bad(Index frame, Index vector) const { return spreads[frame * frame_stride + vector].bad; }
};

template <class V>
struct BlankRuns {
  Runs runs;
  Frames<const V> in;
  Frames<V> out;
  Verdicts verdicts;

  FRAMEPIPE_HD Index size() const { return runs.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Runs::Run run = runs[item];
    const bool bad = verdicts.bad(run.frame, run.vector);
    V x[Runs::length];
    runs.load(in, run, run.vector, x);
    for (V& value : x) value = bad ? blank_value<V>() : Unmarked<V>{}(value);
    runs.store(out, run, x);
  }
};

}  // namespace framepipe::vectors
