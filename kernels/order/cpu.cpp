// Quantiles on the CPU: a sorting network across SIMD lanes for short sets, a SIMD quickselect for those that fit in
// cache, and radix counts for those that cpu_brackets.cpp cannot take.
#include <algorithm>
#include <array>
#include <mutex>

#include "kernels/order/patches.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/order/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/order/quickselect-inl.hpp"
#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using order::Bucket;
using order::Patch;
using order::Quantile;
using order::Search;
using order::Sets;
using order::Use;

constexpr Index batch = order::Selector<float, Backend::cpu>::lines_at_once;
constexpr Index longest_sorted = 128;

/// The levels of up to `batch` neighbouring sets.
template <class T>
struct Levels {
  T low[batch];
  T rest[batch];

  void set(Index i, Level<T> level) {
    low[i] = level.low;
    rest[i] = level.rest;
  }
};

template <Use use, class T>
void apply_levels(const Sets<const T>& in, const Sets<T>& out, const Patch& patch, const Levels<T>& levels) {
  constexpr Quantile quantile{0, use};
  constexpr Index rows_ahead = 8;
  const Index sets = patch.inner.size();
  const Index in_step = in.lines.point_stride;
  const Index out_step = out.lines.point_stride;
  for (Index fold = patch.folds.begin; fold < patch.folds.end; ++fold) {
    if (sets > 1 && in.lines.inner_stride == 1 && out.lines.inner_stride == 1) {
      for (Index p = patch.points.begin; p < patch.points.end; ++p) {
        const T* HWY_RESTRICT x = start_of(in, patch, 0, fold) + p * in_step;
        T* HWY_RESTRICT y = start_of(out, patch, 0, fold) + p * out_step;
        for (Index i = 0; i < sets && p + rows_ahead < patch.points.end; i += 64 / Index{sizeof(T)}) {
          __builtin_prefetch(x + rows_ahead * in_step + i);
          __builtin_prefetch(y + rows_ahead * out_step + i, 1);
        }
        for (Index i = 0; i < sets; ++i) y[i] = quantile.applied(x[i], Level<T>{levels.low[i], levels.rest[i]});
      }
      continue;
    }
    for (Index i = 0; i < sets; ++i) {
      const T* HWY_RESTRICT x = start_of(in, patch, i, fold);
      T* HWY_RESTRICT y = start_of(out, patch, i, fold);
      const Level<T> level{levels.low[i], levels.rest[i]};
      for (Index p = patch.points.begin; p < patch.points.end; ++p) {
        y[p * out_step] = quantile.applied(x[p * in_step], level);
      }
    }
  }
}

template <class T>
void apply_levels(const Sets<const T>& in, const Sets<T>& out, const Patch& patch, const Levels<T>& levels,
                  Quantile quantile) {
  switch (quantile.use) {
    case Use::subtract: return apply_levels<Use::subtract>(in, out, patch, levels);
    case Use::clip: return apply_levels<Use::clip>(in, out, patch, levels);
    case Use::divide: return apply_levels<Use::divide>(in, out, patch, levels);
  }
}

/// Sorts each column of `panel[size][batch]` with Batcher's odd-even merges.
template <class T>
void sort_columns(T* panel, Index size, Index columns) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  for (Index merged = 1; merged < size; merged *= 2) {
    for (Index gap = merged; gap > 0; gap /= 2) {
      for (Index group = gap % merged; group + gap < size; group += 2 * gap) {
        if ((group ^ (group + gap)) >= 2 * merged) continue;  // The pair would straddle two merges.
        for (Index i = group; i < std::min(group + gap, size - gap); ++i) {
          for (T* low = panel + i * batch; low < panel + i * batch + columns; low += lanes) {
            const auto a = hn::Load(d, low);
            const auto b = hn::Load(d, low + gap * batch);
            hn::Store(hn::Min(a, b), d, low);
            hn::Store(hn::Max(a, b), d, low + gap * batch);
          }
        }
      }
    }
  }
}

template <class T>
void levels_by_sorting(T* panel, Index size, Index sets, Quantile quantile, bool missing, Levels<T>& levels) {
  std::array<int, batch> absent{};
  for (Index p = 0; p < size && (missing || quantile.of_magnitudes()); ++p) {
    for (Index i = 0; i < batch; ++i) {
      T& x = panel[p * batch + i];
      absent[i] += is_missing(x) ? 1 : 0;
      x = is_missing(x) ? std::numeric_limits<T>::infinity() : quantile.ordered(x);
    }
  }
  sort_columns(panel, size, sets);
  for (Index i = 0; i < sets; ++i) {
    const order::Rank rank = order::rank_of(quantile, size - absent[i]);
    const T high = panel[std::min(rank.index + 1, size - 1) * batch + i];
    levels.set(i, level_between(panel[rank.index * batch + i], high, static_cast<T>(rank.weight)));
  }
}

template <class T>
Level<T> level_by_selection(T* values, Index size, Quantile quantile, bool missing) {
  if (quantile.of_magnitudes()) std::transform(values, values + size, values, [](T x) { return std::abs(x); });
  if (missing) size = drop_missing(values, size);
  if (size == 0) return {missing_value<T>(), 0};
  const order::Rank rank = order::rank_of(quantile, size);
  const auto [low, high] = select_pair(values, size, rank.index);
  return level_between(low, high, static_cast<T>(rank.weight));
}

template <class T>
void run_held(Context& context, const Sets<const T>& in, const Sets<T>& out, Quantile quantile, bool missing) {
  const Index size = in.size();
  const bool sorts = size <= longest_sorted;
  const Index at_once = sorts || !in.lines.rows() ? std::min(batch, in.lines.inner) : 1;
  const Index pitch = round_up(size + order::selection_slack, 32) + 16;  // An odd number of cache lines, for float.
  T* buffer = context.scratch<T>(sorts ? size * batch : at_once * pitch);
  if (sorts) std::fill_n(buffer, size * batch, T{0});
  Levels<T> levels;
  for (Index outer = 0; outer < in.lines.outer; ++outer) {
    for (Index first = 0; first < in.lines.inner; first += at_once) {
      const Patch patch{outer, {first, std::min(first + at_once, in.lines.inner)}, {0, in.folds}, {0, in.lines.length}};
      if (sorts) {
        order::copy_patch<T>(in, patch, {buffer, batch, 1});
        levels_by_sorting(buffer, size, patch.inner.size(), quantile, missing, levels);
      } else {
        order::copy_patch<T>(in, patch, {buffer, 1, pitch});
        for (Index i = 0; i < patch.inner.size(); ++i) {
          levels.set(i, level_by_selection(buffer + i * pitch, size, quantile, missing));
        }
      }
      apply_levels(in, out, patch, levels, quantile);
    }
  }
}

/// One round's counts of a part of one set.
template <class T>
struct Tally {
  /// Neighbours count in different tables, so that equal digits do not wait for each other.
  static constexpr int tables = 2;
  std::uint32_t counts[tables][order::digits + 1] = {};
  KeyOf<T> above = missing_key<T>;

  void add(const T* values, Index size, Quantile quantile, Bucket<T> bucket) {
    constexpr Index group = 16;
    std::uint32_t found[order::piece_points];
    KeyOf<T> least = above;
    for (Index i = 0; i < size; ++i) {
      const KeyOf<T> key = key_of(quantile.ordered(values[i]));
      found[i] = bucket.holds(key) ? bucket.digit(key) : order::digits;
      least = std::min(least, key | (key > bucket.last() ? 0 : missing_key<T>));
    }
    above = least;
    std::fill(found + size, found + round_up(size, group), order::digits);
    const hn::CappedTag<std::uint32_t, group> d;
    const auto none = hn::Set(d, order::digits);
    for (Index first = 0; first < size; first += group) {
      auto common = none;
      for (std::size_t i = 0; i < group; i += hn::Lanes(d)) common = hn::And(common, hn::LoadU(d, found + first + i));
      if (hn::AllTrue(d, hn::Eq(common, none))) continue;
      for (Index i = 0; i < group; ++i) ++counts[i % tables][found[first + i]];
    }
  }

  void add_to(Search<T>& search) const {
    for (const auto& table : counts) {
      for (int digit = 0; digit < order::digits; ++digit) search.counts[digit] += table[digit];
    }
    search.above_inverted = std::max<KeyOf<T>>(search.above_inverted, ~above);
  }
};

template <class T>
void count_digits(const Sets<const T>& in, Search<T>* searches, Quantile quantile, int round) {
  std::mutex merging;
  order::for_each_patch<T>(in, order::piece_columns, [&](const Patch& patch) HWY_ATTR {
    Search<T>* own = searches + patch.first_set(in);
    std::vector<Tally<T>> tallies(static_cast<std::size_t>(patch.inner.size()));
    order::for_each_piece<T>(in, patch, [&](Index i, T* values, Index size) HWY_ATTR {
      tallies[i].add(values, size, quantile, {own[i].prefix, round});
    });
    const std::lock_guard<std::mutex> lock(merging);
    for (Index i = 0; i < patch.inner.size(); ++i) {
      tallies[i].add_to(own[i]);
      if (round < order::radix_rounds<T> - 1) own[i].above_inverted = 0;
    }
  });
}

template <class T>
void apply_searches(const Sets<const T>& in, const Sets<T>& out, const Search<T>* searches, Quantile quantile) {
  order::for_each_patch<T>(in, batch, [&](const Patch& patch) HWY_ATTR {
    const Search<T>* own = searches + patch.first_set(in);
    Levels<T> levels;
    for (Index i = 0; i < patch.inner.size(); ++i) levels.set(i, own[i].level);
    apply_levels(in, out, patch, levels, quantile);
  });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::order {

template <class T>
Index Selector<T, Backend::cpu>::scratch_bytes(Index sets, Index size) {
  if (size > longest_held) return sets * (Index{sizeof(Search<T>)} + Sampling(size).capacity * Index{sizeof(T)});
  return std::min(sets, lines_at_once) * (size + 128) * Index{sizeof(T)};
}

template <class T>
void Selector<T, Backend::cpu>::run_held(Context& context, const Sets<const T>& in, const Sets<T>& out,
                                         Quantile quantile, bool missing) {
  FRAMEPIPE_DISPATCH(run_held<T>)(context, in, out, quantile, missing);
}

template <class T>
void Selector<T, Backend::cpu>::count(Context& /*context*/, const Sets<const T>& in, Search<T>* searches,
                                      Quantile quantile, int round) {
  FRAMEPIPE_DISPATCH(count_digits<T>)(in, searches, quantile, round);
}

template <class T>
void Selector<T, Backend::cpu>::end_round(Context& /*context*/, Search<T>* searches, Index sets, Quantile quantile,
                                          int round) {
  for (Search<T>* search = searches; search < searches + sets; ++search) {
    narrow(*search, search->counts, quantile, round);
    std::fill_n(search->counts, digits, 0);
  }
}

template <class T>
void Selector<T, Backend::cpu>::apply(Context& /*context*/, const Sets<const T>& in, const Sets<T>& out,
                                      const Search<T>* searches, Quantile quantile) {
  FRAMEPIPE_DISPATCH(apply_searches<T>)(in, out, searches, quantile);
}

template struct Selector<float, Backend::cpu>;
template struct Selector<double, Backend::cpu>;

}  // namespace framepipe::order
#endif
