// What both back ends share to find one quantile of each set of values, and to apply it.
#pragma once

#include "kernels/order/keys.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe::order {

/// What becomes of x. To subtract, x is ordered, and otherwise |x|.
enum class Use : std::uint8_t { subtract, clip, divide };

/// The median of |x| for normal noise of deviation 1.
inline constexpr double normal_median = 0.6744897501960817;

struct Quantile {
  double share;
  Use use;

  FRAMEPIPE_HD constexpr bool of_magnitudes() const { return use != Use::subtract; }
  template <class T>
  FRAMEPIPE_HD T ordered(T x) const {
    return of_magnitudes() ? std::abs(x) : x;
  }
  template <class T>
  FRAMEPIPE_HD T applied(T x, Level<T> level) const {
    if (use == Use::subtract) return level.subtracted_from(x);
    if (use == Use::divide) {
      return x / (level.value() == 0 ? std::numeric_limits<T>::infinity() : level.value()) *
             static_cast<T>(normal_median);
    }
    const T limit = level.value();
    const T capped = x > limit ? limit : x;
    return capped < -limit ? -limit : capped;
  }
};

/// Where a quantile lies among sorted values: `weight` of the way from the one at `index` to the next.
struct Rank {
  Index index;
  double weight;
};

FRAMEPIPE_HD Rank rank_of(Quantile quantile, Index values) {
  const double position = quantile.share * static_cast<double>(values > 0 ? values - 1 : 0);
  const auto index = static_cast<Index>(position);
  return {index, position - static_cast<double>(index)};
}

/// One set per line of `lines`. A frame's set goes on through `folds` such lines, `fold_stride` apart.
template <class T>
struct Sets {
  Lines<T> lines;
  Index folds = 1;
  Index fold_stride = 0;

  FRAMEPIPE_HD Index size() const { return lines.length * folds; }
};

inline constexpr int digit_bits = 8;
inline constexpr int digits = 1 << digit_bits;
template <class T>
inline constexpr int radix_rounds = key_bits<T> / digit_bits;

/// The keys that are still candidates in one round, and the digit that the round counts.
template <class T>
struct Bucket {
  KeyOf<T> first;
  KeyOf<T> span;
  int shift;

  FRAMEPIPE_HD Bucket(KeyOf<T> prefix, int round)
      : first(prefix),
        span(round == 0 ? missing_key<T> - 1 : missing_key<T> >> round * digit_bits),
        shift(key_bits<T> - (round + 1) * digit_bits) {}
  FRAMEPIPE_HD bool holds(KeyOf<T> key) const { return key - first <= span; }
  FRAMEPIPE_HD unsigned digit(KeyOf<T> key) const { return static_cast<unsigned>((key - first) >> shift); }
  FRAMEPIPE_HD KeyOf<T> last() const { return first + span; }
};

/// A radix selection over a set that is read once per round. It starts as zero bytes.
template <class T>
struct alignas(16) Search {
  unsigned long long counts[digits];
  KeyOf<T> prefix;
  KeyOf<T> above_inverted;  ///< ~(the least key above the bucket), from the last round.
  Rank rank;                ///< Within the bucket.
  Level<T> level;           ///< The result, after the last round.
};

/// Ends a round: moves into the digit that holds the rank. `counts` is the search's own, or a copy in faster memory.
template <class T>
FRAMEPIPE_HD void narrow(Search<T>& search, const unsigned long long* counts, Quantile quantile, int round) {
  Rank rank = search.rank;
  if (round == 0) {
    Index values = 0;
    for (int d = 0; d < digits; ++d) values += static_cast<Index>(counts[d]);
    rank = rank_of(quantile, values);
  }
  int digit = 0;  // An empty set ends at the last digit each time, which spells the missing key.
  for (; digit < digits - 1 && rank.index >= static_cast<Index>(counts[digit]); ++digit) {
    rank.index -= static_cast<Index>(counts[digit]);
  }
  const Bucket<T> bucket(search.prefix, round);
  search.prefix += static_cast<KeyOf<T>>(digit) << bucket.shift;
  search.rank = rank;
  if (round < radix_rounds<T> - 1) return;

  int next = rank.index + 1 < static_cast<Index>(counts[digit]) ? digit : digit + 1;
  while (next < digits && counts[next] == 0) ++next;
  const KeyOf<T> high = next < digits ? bucket.first + static_cast<KeyOf<T>>(next) : ~search.above_inverted;
  search.level = level_between(value_of<T>(search.prefix), value_of<T>(high), static_cast<T>(rank.weight));
}

/// The steps of one back end. Sets that it cannot `hold` go through `count` and `end_round` once per round.
template <class T, Backend>
struct Selector;

template <class T>
struct Selector<T, Backend::cpu> {
  static constexpr Index longest_held = Index{1} << 18;
  static constexpr Index lines_at_once = 64;

  static bool holds(Context& /*context*/, const Sets<const T>& in) { return in.size() <= longest_held; }
  static Index scratch_bytes(Index sets, Index size);
  /// Tries to find the levels of whole sets in one pass, from a sample. Returns false if that misleads.
  static bool find_by_brackets(Context& context, const Sets<const T>& in, Search<T>* searches, Quantile quantile);
  static void run_held(Context& context, const Sets<const T>& in, const Sets<T>& out, Quantile quantile, bool missing);
  static void count(Context& context, const Sets<const T>& in, Search<T>* searches, Quantile quantile, int round);
  static void end_round(Context& context, Search<T>* searches, Index sets, Quantile quantile, int round);
  static void apply(Context& context, const Sets<const T>& in, const Sets<T>& out, const Search<T>* searches,
                    Quantile quantile);
};

template <class T>
struct Selector<T, Backend::cuda> {
  static constexpr int values_per_thread = 128 / sizeof(T);
  static constexpr int most_threads = 1024;
  /// One 32-byte sector. Narrower strips of columns were three times slower.
  static constexpr int fewest_columns = 32 / sizeof(T);
  /// Longer ones take shared memory too, as far as the GPU has it.
  static constexpr Index longest_always_held = Index{values_per_thread} * most_threads / fewest_columns;

  static bool holds(Context& context, const Sets<const T>& in);
  static void run_held(Context& context, const Sets<const T>& in, const Sets<T>& out, Quantile quantile, bool missing);
  static void count(Context& context, const Sets<const T>& in, Search<T>* searches, Quantile quantile, int round);
  static void end_round(Context& context, Search<T>* searches, Index sets, Quantile quantile, int round);
  static void apply(Context& context, const Sets<const T>& in, const Sets<T>& out, const Search<T>* searches,
                    Quantile quantile);
};

}  // namespace framepipe::order
