// Everything that is done with transforms, written once as short programs for a tile of rows.
//
// A tile is shared memory on a GPU, SIMD lanes on a CPU, or a batch in ordinary memory. It offers:
//   points(), paired()                             as in `Transform`
//   forward(from, loading)                         loads a segment and transforms it
//   backward(to, finish, source, demean)           transforms back and stores
//   read_bins(from), write_bins(to, rotation)      point i of `to` is bin (i + rotation) % points
//   each(count, step)                              see steps.hpp
#pragma once

#include <variant>

#include "kernels/fft/steps.hpp"

namespace framepipe::fft {

/// Segments to their spectra.
template <class T>
struct SpectrumJob {
  static constexpr bool sums = false;
  Rows rows;
  Segments<T> in;
  Segments<T> out;
  Index rotation = 0;
  Loading<T> loading{};
  Detect<T> detect{};  ///< Used if `out` is real.

  FRAMEPIPE_EITHER_SIDE
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    tile.forward(in, loading);
    if (tile.paired()) tile.each(tile.points() / 2 + 1, Untangle{});
    if (!out.complex) tile.each(static_cast<decltype(tile.points())>(out.used), detect);
    tile.write_bins(out, rotation);
  }
};

/// Half spectra to real lines.
template <class T>
struct InverseJob {
  static constexpr bool sums = false;
  Rows rows;
  Segments<T> in;
  Segments<T> out;
  T scale;

  FRAMEPIPE_EITHER_SIDE
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    tile.read_bins(in);
    tile.each(tile.points() / 2 + 1, Complete<T>{tile.paired(), scale});
    tile.backward(out, Finish::plain, in, false);
  }
};

enum class Rule : std::uint8_t { gain, hilbert, whiten, fan };

/// Forward, a rule on each bin, and back. `in` and `out` may be the same lines if those are one segment each.
template <class T>
struct FilterJob {
  static constexpr bool sums = false;
  Rows rows;
  Segments<T> in;
  Segments<T> out;
  Loading<T> loading{};  ///< With the Hilbert rule, `centred` removes the whole mean.
  Finish finish = Finish::plain;
  Rule rule = Rule::gain;
  GainRule<T> gain{};
  Hilbert<T> hilbert{};
  WhitenRule<T> whiten{};
  FanRule<T> fan{};

  FRAMEPIPE_EITHER_SIDE
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    tile.forward(in, loading);
    const auto bins = tile.points();
    const auto pairs = bins / 2 + 1;
    if (rule == Rule::fan) {
      tile.each(bins, ApplyToBins<FanRule<T>>{fan});
    } else if (rule == Rule::hilbert) {
      tile.each(pairs, hilbert);
    } else if (tile.paired()) {
      if (rule == Rule::gain) tile.each(pairs, ApplyToPairs<GainRule<T>>{gain});
      if (rule == Rule::whiten) tile.each(pairs, ApplyToPairs<WhitenRule<T>>{whiten});
    } else {
      if (rule == Rule::gain) tile.each(bins, ApplyToBins<GainRule<T>>{gain});
      if (rule == Rule::whiten) tile.each(bins, ApplyToBins<WhitenRule<T>>{whiten});
    }
    tile.backward(out, finish, in, loading.centred);
  }
};

/// The summed periodograms of each `per_piece` segments.
template <class T>
struct PowerJob {
  static constexpr bool sums = true;
  Rows rows;
  Segments<T> in;
  Segments<T> out;
  Index per_piece;
  T weight;
  TakePower<T> take;
  Index rotation;

  FRAMEPIPE_EITHER_SIDE
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    const auto bins = static_cast<decltype(tile.points())>(out.used);
    for (Index turn = 0; turn < per_piece; ++turn) {
      // Any constant may be taken off, since bin 0 is dropped. This one keeps an offset from costing precision.
      tile.forward(in, {.centred = true, .per_piece = per_piece, .turn = turn});
      if (tile.paired()) tile.each(tile.points() / 2 + 1, Untangle{});
      tile.each(bins, AddPower<T>{tile.paired(), turn == 0, weight});
    }
    tile.each(bins, take);
    tile.write_bins(out, rotation);
  }
};

/// The summed circular correlations of each `per_piece` segments with those of their run's reference.
template <class T>
struct CorrelationJob {
  static constexpr bool sums = true;
  Rows rows;
  Segments<T> in;
  Segments<T> out;
  Index per_piece;
  const Complex<T>* references;  ///< Spectra: [run][segment][bin].
  T scale;

  FRAMEPIPE_EITHER_SIDE
  template <class Tile>
  FRAMEPIPE_HD void run(Tile& tile) const {
    const auto steps = tile.paired() ? tile.points() / 2 + 1 : tile.points();
    for (Index turn = 0; turn < per_piece; ++turn) {
      tile.forward(in, {.per_piece = per_piece, .turn = turn});
      tile.each(steps, AddProduct<T>{references, in.count, per_piece, turn, tile.paired()});
    }
    tile.each(steps, TakeProduct<T>{tile.paired(), scale});
    tile.backward(out, Finish::plain, in, false);
  }
};

template <class T>
using Job = std::variant<SpectrumJob<T>, InverseJob<T>, FilterJob<T>, PowerJob<T>, CorrelationJob<T>>;

}  // namespace framepipe::fft
