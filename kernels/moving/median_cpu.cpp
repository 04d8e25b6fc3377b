// Moving medians on the CPU. For a short window each SIMD lane keeps one line's window sorted. For a long one, a piece
// of the line is sorted once, and the window is a set of ranks in which the median moves by a step or two.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/moving/median.hpp"
#include "kernels/runtime/copy_matrix.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/runtime/line_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/moving/median_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using moving::Medians;

/// Pieces of 16 lines, or 16 pieces of fewer lines, interleaved.
template <class T>
class SortedWindows {
 public:
  static constexpr Index lanes = 16;

  SortedWindows(Context& context, const Medians<T>& medians, Index piece)
      : medians_(medians),
        window_(medians.window.size()),
        slots_(round_up(window_, 2)),
        piece_(piece),
        values_(context.scratch<T>((piece + 2 * window_) * lanes) + window_ * lanes),
        sorted_(context.scratch<T>(slots_ * lanes)),
        median_(context.scratch<T>(piece * lanes)),
        residual_(context.scratch<T>(piece * lanes)) {
    std::fill_n(values_ - window_ * lanes, (piece + 2 * window_) * lanes, missing_value<T>());
  }

  void run() {
    const Lines<const T>& in = medians_.in;
    const Index lines = in.inner >= lanes / 2 ? lanes : 1;
    Part parts[lanes];
    Index queued = 0;
    for (Index outer = 0; outer < in.outer; ++outer) {
      for (Index line = 0; line < in.inner; line += lines) {
        for (Index start = 0; start < medians_.outputs(); start += piece_) {
          parts[queued++] = {
              outer, line, std::min(lines, in.inner - line), {start, std::min(start + piece_, medians_.outputs())}};
          if (queued * lines == lanes) process(parts, std::exchange(queued, 0));
        }
      }
    }
    if (queued > 0) process(parts, queued);
  }

 private:
  struct Part {
    Index outer;
    Index inner;
    Index lines;
    Range points;
  };

  void process(const Part* parts, Index size) {
    const Lines<const T>& in = medians_.in;
    Index outputs = 0;
    for (Index k = 0; k < size; ++k) outputs = std::max(outputs, parts[k].points.size());
    std::fill_n(values_, (outputs + window_ - 1) * lanes, missing_value<T>());
    for (Index k = 0; k < size; ++k) {
      const Part& part = parts[k];
      const Index first = medians_.offset() + part.points.begin;
      const Range wanted = medians_.window.around({first, first + part.points.size()});
      const Range inside = intersect(wanted, {0, in.length});
      copy_matrix<T>(matrix_at(in, part.outer, part.inner, inside.begin),
                     {values_ + (inside.begin - wanted.begin) * lanes + k, lanes, 1}, inside.size(), part.lines);
    }
    for (Index lane = 0; lane < size * parts[0].lines; lane += static_cast<Index>(hn::Lanes(Tag())))
      slide(lane, outputs);

    const T* x = values_ + medians_.window.before * lanes;
    const Medians<T> medians = medians_;
    for (Index i = 0; i < outputs * lanes; ++i) {
      const Level<T> level = level_between(median_[i], residual_[i], T{0.5});
      median_[i] = medians.median_at(x[i], level);
      residual_[i] = medians.residual_at(x[i], level);
    }
    for (Index k = 0; k < size; ++k) {
      store(median_ + k, medians_.median, parts[k]);
      store(residual_ + k, medians_.residual, parts[k]);
    }
  }

  static void store(const T* results, const Lines<T>& out, const Part& part) {
    if (out.data == nullptr) return;
    copy_matrix<T>({results, lanes, 1}, matrix_at(out, part.outer, part.inner, part.points.begin), part.points.size(),
                   part.lines);
  }

  using Tag = hn::CappedTag<T, lanes>;

  /// Leaves the two middle values in `median_` and `residual_`. Empty slots hold -inf and +inf in turn, which keeps
  /// those in the middle slots.
  void slide(Index lane, Index outputs) {
    const Tag d;
    const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
    const Index slots = slots_;
    T* const sorted = sorted_;
    for (Index i = 0; i < slots; ++i) hn::Store(i < slots / 2 ? hn::Neg(infinity) : infinity, d, sorted + i * lanes);
    auto padding = infinity;
    for (Index step = 0; step < outputs + window_ - 1; ++step) {
      auto leaving = hn::Load(d, values_ + (step - window_) * lanes + lane);
      auto entering = hn::Load(d, values_ + step * lanes + lane);
      padding = hn::IfThenElse(hn::IsNaN(leaving), hn::Neg(padding), padding);
      leaving = hn::IfThenElse(hn::IsNaN(leaving), padding, leaving);
      const auto absent = hn::IsNaN(entering);
      entering = hn::IfThenElse(absent, padding, entering);
      padding = hn::IfThenElse(absent, hn::Neg(padding), padding);

      auto below = hn::Neg(infinity);
      auto here = hn::Load(d, sorted);
      for (Index i = 0; i + 1 < slots; ++i) {
        const auto next = hn::Load(d, sorted + (i + 1) * lanes);
        const auto kept = hn::IfThenElse(hn::Lt(here, leaving), here, next);
        hn::Store(hn::Max(below, hn::Min(kept, entering)), d, sorted + i * lanes);
        below = kept;
        here = next;
      }
      hn::Store(hn::Max(below, entering), d, sorted + (slots - 1) * lanes);

      if (step < window_ - 1) continue;
      const auto low = hn::Load(d, sorted + (slots / 2 - 1) * lanes);
      const auto high = hn::Load(d, sorted + slots / 2 * lanes);
      const Index place = (step - window_ + 1) * lanes + lane;
      hn::Store(low, d, median_ + place);
      hn::Store(hn::IfThenElse(hn::Eq(padding, infinity), high, low), d, residual_ + place);
    }
  }

  Medians<T> medians_;
  Index window_;
  Index slots_;
  Index piece_;
  T* values_;  ///< After a window's length of missing values.
  T* sorted_;
  T* median_;
  T* residual_;
};

template <class T>
void slide_sorted_windows(Context& context, const Medians<T>& medians, Index piece) {
  SortedWindows<T>(context, medians, piece).run();
}

template <class T>
void replace_spikes(const moving::Spikes<T>& job) {
  const moving::Spikes<T> spikes = job;
  visit_points(spikes.spread, {0, spikes.spread.length}, [&](Index o, Index i, Index p) {
    T& y = point_of(spikes.spread, o, i, p);
    y = spikes.result(point_of(spikes.in, o, i, p), point_of(spikes.median, o, i, p),
                      point_of(spikes.distance, o, i, p), y);
  });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::moving {
namespace {

constexpr Index longest_sorted_window = 200;

/// The results per piece: enough that the margins cost little.
Index piece_for(Index window, Index length) {
  return std::min(length, window <= longest_sorted_window ? std::max<Index>(256, 6 * window) : 3 * window);
}

/// A set of ranks with a cursor that moves to the member of a given order.
class RankSet {
 public:
  RankSet(std::uint64_t* words, Index ranks) : words_(words) { std::fill_n(words, ranks / 64 + 1, 0); }

  Index size() const { return size_; }
  /// `change` is 1 to add the rank and -1 to remove it.
  void toggle(Index rank, Index change) {
    words_[rank >> 6] ^= std::uint64_t{1} << (rank & 63);
    size_ += change;
    below_ += rank < cursor_ ? change : 0;
  }

  /// The member that has `order` members below it.
  Index seek(Index order) {
    for (; below_ > order; --below_) cursor_ = last_before(cursor_);
    for (cursor_ = first_from(cursor_); below_ < order; ++below_) cursor_ = first_from(cursor_ + 1);
    return cursor_;
  }

  Index first_from(Index rank) const {
    Index word = rank >> 6;
    std::uint64_t bits = words_[word] & ~std::uint64_t{0} << (rank & 63);
    while (bits == 0) bits = words_[++word];
    return word * 64 + std::countr_zero(bits);
  }

 private:
  Index last_before(Index rank) const {
    Index word = rank >> 6;
    std::uint64_t bits = words_[word] & ((std::uint64_t{1} << (rank & 63)) - 1);
    while (bits == 0) bits = words_[--word];
    return word * 64 + 63 - std::countl_zero(bits);
  }

  std::uint64_t* words_;
  Index size_ = 0;
  Index cursor_ = 0;
  Index below_ = 0;
};

/// A key above its point's index, as one number to sort.
template <class T>
struct Entry;
template <>
struct Entry<float> {
  using Packed = std::uint64_t;
  static Packed pack(float x, Index point) { return Packed{key_of(x)} << 32 | static_cast<Packed>(point); }
  static float value(Packed packed) { return value_of<float>(static_cast<unsigned>(packed >> 32)); }
  static Index point(Packed packed) { return static_cast<std::uint32_t>(packed); }
};
template <>
struct Entry<double> {
  using Packed = hwy::uint128_t;
  static Packed pack(double x, Index point) { return {static_cast<std::uint64_t>(point), key_of(x)}; }
  static double value(Packed packed) { return value_of<double>(packed.hi); }
  static Index point(Packed packed) { return static_cast<Index>(packed.lo); }
};

template <class T>
class RankedWindows {
 public:
  RankedWindows(Context& context, const Medians<T>& medians, Index most_inputs)
      : medians_(medians),
        sorted_(context.scratch<typename Entry<T>::Packed>(most_inputs)),
        ranks_(context.scratch<std::uint32_t>(most_inputs)),
        words_(context.scratch<std::uint64_t>(most_inputs / 64 + 1)) {}

  void run(Index outer, Index inner, Range points) {
    const Window window = medians_.window;
    const Index first = medians_.offset() + points.begin;
    const Range inputs = intersect(window.around({first, first + points.size()}), {0, medians_.in.length});
    const Index size = inputs.size();
    const auto input = [&](Index i) { return point_of(medians_.in, outer, inner, inputs.begin + i); };
    for (Index i = 0; i < size; ++i) sorted_[i] = Entry<T>::pack(input(i), i);
    sort_(sorted_, static_cast<std::size_t>(size), hwy::SortAscending());
    for (Index rank = 0; rank < size; ++rank) ranks_[Entry<T>::point(sorted_[rank])] = static_cast<std::uint32_t>(rank);
    Index present = size;
    while (present > 0 && is_missing(Entry<T>::value(sorted_[present - 1]))) --present;

    RankSet members(words_, size);
    const auto toggle = [&](Index i, Index change) {
      if (i >= 0 && i < size && ranks_[i] < present) members.toggle(ranks_[i], change);
    };
    Index centre = first - inputs.begin;
    for (Index i = 0; i < std::min(size, centre + window.after); ++i) toggle(i, 1);
    for (Index p = points.begin; p < points.end; ++p, ++centre) {
      toggle(centre + window.after, 1);
      const T x = Entry<T>::value(sorted_[ranks_[centre]]);
      Level<T> level{};
      if (!is_missing(x)) {
        const Index low = members.seek((members.size() - 1) / 2);
        const Index high = members.size() % 2 == 0 ? members.first_from(low + 1) : low;
        level = level_between(Entry<T>::value(sorted_[low]), Entry<T>::value(sorted_[high]), T{0.5});
      }
      if (medians_.median.data != nullptr) point_of(medians_.median, outer, inner, p) = medians_.median_at(x, level);
      if (medians_.residual.data != nullptr)
        point_of(medians_.residual, outer, inner, p) = medians_.residual_at(x, level);
      toggle(centre - window.before, -1);
    }
  }

 private:
  Medians<T> medians_;
  hwy::Sorter sort_;
  typename Entry<T>::Packed* sorted_;
  std::uint32_t* ranks_;
  std::uint64_t* words_;
};

}  // namespace

Index median_scratch_on_cpu(Index window, Index length, Index value_bytes) {
  const Index piece = piece_for(window, length);
  if (window <= longest_sorted_window) return 3 * (piece + window + 1) * 16 * value_bytes;
  return std::min(length, piece + window) * (2 * value_bytes + 5);
}

template <class T>
void medians_on_cpu(Context& context, const Medians<T>& medians) {
  const Index window = medians.window.size();
  const Index piece = piece_for(window, medians.outputs());
  if (window <= longest_sorted_window) return FRAMEPIPE_DISPATCH(slide_sorted_windows<T>)(context, medians, piece);
  RankedWindows<T> windows(context, medians, std::min(medians.in.length, piece + window));
  for (Index outer = 0; outer < medians.in.outer; ++outer) {
    for (Index start = 0; start < medians.outputs(); start += piece) {
      for (Index inner = 0; inner < medians.in.inner; ++inner) {
        windows.run(outer, inner, {start, std::min(start + piece, medians.outputs())});
      }
    }
  }
}

template <class T>
void replace_spikes_on_cpu(const Spikes<T>& spikes) {
  FRAMEPIPE_DISPATCH(replace_spikes<T>)(spikes);
}

template void medians_on_cpu(Context&, const Medians<float>&);
template void medians_on_cpu(Context&, const Medians<double>&);
template void replace_spikes_on_cpu(const Spikes<float>&);
template void replace_spikes_on_cpu(const Spikes<double>&);

}  // namespace framepipe::moving
#endif
