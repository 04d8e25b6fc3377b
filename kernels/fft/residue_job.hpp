// The middle of a filter that is too long for one tile. A first pass of radix R leaves R short rows for each segment,
// where row r transforms to the bins r, r + R, r + 2R and so on. Real data needs only the rows up to R / 2, since the
// bins of the others are mirror images.
#pragma once

#include "kernels/fft/jobs.hpp"

namespace framepipe::fft {

/// Filters those rows in place. A piece is a residue, and each line is a run of its own.
struct ResidueJob {
  static constexpr bool sums = false;
  Rows rows;
  Segments<float> in;
  Segments<float> out;
  FilterJob<float> whole;
  Index first;  ///< The number of line 0 among the rows of `whole`.
  int radix;
  bool real;
  float* means;  ///< Receives each line's mean under the Hilbert rule.

  /// The `z` that the rules see: that of the whole segment.
  struct WholeRow {
    int points;
    float place_in_run;

    FRAMEPIPE_HD float in_run(int /*lane*/) const { return place_in_run; }
    template <class F>
    FRAMEPIPE_HD Complex<float> map(Complex<float> x, const F& f) const {
      return f(x, 0);
    }
  };

  template <class AnyRule>
  struct Apply {
    const ResidueJob& job;
    AnyRule rule;

    template <class Z>
    FRAMEPIPE_HD void operator()(const Z& z, int j) const {
      if (z.piece == job.rows.none().piece) return;  // It only fills the last block, and has no bins.
      const WholeRow row{job.radix * z.points, static_cast<float>((job.first + z.run) % job.whole.rows.run)};
      z[j] = rule(row, z[j], static_cast<int>(z.piece) + job.radix * j);
    }
  };

  /// The gains of real data end at the Nyquist bin.
  struct MirroredGain {
    const Complex<float>* gains;
    bool real;

    FRAMEPIPE_HD Complex<float> operator()(const WholeRow& row, Complex<float> x, int k) const {
      const bool mirrored = real && 2 * k > row.points;
      const Complex<float> gain = gains[mirrored ? row.points - k : k];
      return x * (mirrored ? conjugate(gain) : gain);
    }
  };

  struct TurnQuarter {
    const ResidueJob& job;

    template <class Z>
    FRAMEPIPE_HD void operator()(const Z& z, int j) const {
      const int k = static_cast<int>(z.piece) + job.radix * j;
      const int nyquist = job.radix / 2 * z.points;
      const float scale = job.whole.hilbert.scale;
      if (k == 0) job.means[z.run] = z[j].re * scale;
      z[j] = times_minus_i(z[j]) * (k == 0 || k == nyquist ? 0 : k < nyquist ? scale : -scale);
    }
  };

  FRAMEPIPE_TILE_PROGRAM
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    tile.forward(in, {});
    switch (whole.rule) {
      case Rule::gain: tile.each(tile.points(), Apply<MirroredGain>{*this, {whole.gain.gains, real}}); break;
      case Rule::hilbert: tile.each(tile.points(), TurnQuarter{*this}); break;
      case Rule::whiten: tile.each(tile.points(), Apply<WhitenRule<float>>{*this, whole.whiten}); break;
      case Rule::fan: tile.each(tile.points(), Apply<FanRule<float>>{*this, whole.fan}); break;
    }
    tile.backward(out, Finish::plain, in, false);
  }
};

}  // namespace framepipe::fft
