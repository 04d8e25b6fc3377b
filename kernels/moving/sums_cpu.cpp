// Moving sums on the CPU, in double. The line is cut into segments of one window's length, and each window is the end
// of one segment plus the start of the next: nothing is ever subtracted, so a burst leaves no trace.
#include <algorithm>
#include <cstring>

#include "kernels/moving/sums.hpp"
#include "kernels/runtime/copy_matrix.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/runtime/line_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/moving/sums_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using moving::Statistic;
using moving::Sums;
using moving::Term;

/// sums[i] = terms[i] + ... + terms[i + window - 1], in each of `lanes` interleaved lines.
template <class D>
HWY_INLINE void add_windows(D d, const double* terms, Index lanes, Index outputs, Index window, double* sums) {
  for (Index first = 0; first < outputs; first += window) {
    const Index kept = std::min(window, outputs - first);
    for (Index lane = 0; lane < lanes; lane += static_cast<Index>(hn::Lanes(d))) {
      const double* from = terms + first * lanes + lane;
      double* to = sums + first * lanes + lane;
      auto suffix = hn::Zero(d);
      for (Index i = window - 1; i >= kept; --i) suffix = hn::Add(suffix, hn::Load(d, from + i * lanes));
      for (Index i = kept - 1; i >= 0; --i) {
        suffix = hn::Add(suffix, hn::Load(d, from + i * lanes));
        hn::Store(suffix, d, to + i * lanes);
      }
      auto prefix = hn::Zero(d);
      for (Index i = 1; i < kept; ++i) {
        prefix = hn::Add(prefix, hn::Load(d, from + (window + i - 1) * lanes));
        hn::Store(hn::Add(prefix, hn::Load(d, to + i * lanes)), d, to + i * lanes);
      }
    }
  }
}

HWY_NOINLINE void add_windows(const double* terms, Index lanes, Index outputs, Index window, double* sums) {
  if (lanes == 1) return add_windows(hn::CappedTag<double, 1>(), terms, 1, outputs, window, sums);
  add_windows(hn::CappedTag<double, moving::cpu_lanes>(), terms, lanes, outputs, window, sums);
}

/// A piece of `lanes` lines, interleaved, with the margins of its windows.
template <class V>
class Panel {
 public:
  using T = RealOf<V>;

  Panel(Context& context, const Sums& sums, Index lanes, Index most_outputs, bool missing)
      : sums_(sums), lanes_(lanes), may_miss_(missing) {
    const Index inputs = (most_outputs + sums.window.size() - 1) * lanes;
    values_ = context.scratch<V>(inputs);
    terms_ = context.scratch<double>(inputs);
    first_ = context.scratch<double>(most_outputs * lanes);
    second_ = context.scratch<double>(most_outputs * lanes);
    sizes_ = context.scratch<Size>(most_outputs * lanes);
    counts_ = context.scratch<T>(most_outputs * lanes);
    results_ = context.scratch<V>(most_outputs * lanes);
    std::fill_n(values_, inputs, make_value<V>(1, 0));  // Idle lanes are computed too, and zeros would look tiny.
  }

  /// `points` are those to compute, as indices into `in`.
  void load(const Lines<const V>& in, Index outer, Range inner, Range points) {
    const Range wanted = sums_.window.around(points);
    const Range inside = intersect(wanted, {0, in.length});
    points_ = points;
    first_point_ = in.first + points.begin;
    size_ = points.size() * lanes_;
    present_ = {inside.begin - wanted.begin, inside.end - wanted.begin};
    std::fill(values_, values_ + present_.begin * lanes_, missing_value<V>());
    std::fill(values_ + present_.end * lanes_, values_ + wanted.size() * lanes_, missing_value<V>());
    copy_matrix<V>(matrix_at(in, outer, inner.begin, inside.begin), {values_ + present_.begin * lanes_, lanes_, 1},
                   inside.size(), inner.size());
    missing_ = may_miss_ && any_missing();
  }

  const V* means() {
    count_present();
    add<Term::real_part>(first_);
    if constexpr (is_complex<V>) add<Term::imaginary_part>(second_);
    const V* HWY_RESTRICT x = centres();
    V* HWY_RESTRICT y = results_;
    const V* before = sums_.window.before > 0 ? x - lanes_ : x;
    const bool subtracts = sums_.statistic == Statistic::residual;
    const auto finish = [subtracts](T value, T previous, double sum, T count) {
      const auto excess = static_cast<T>(static_cast<double>(value) * count - sum);
      // Sums of a float32 constant are exact. Those of a float64 one are off by no more than their roundings.
      const bool constant =
          is_float64<T> ? !moving::differ(value, previous) && std::abs(excess) <= 0x1p-53 * count * std::abs(sum)
                        : excess == 0;
      const T result = (subtracts ? excess : static_cast<T>(sum)) / count;
      return !constant ? result : subtracts ? 0 : value;
    };
    for (Index i = 0; i < size_; ++i) {
      if constexpr (is_complex<V>) {
        y[i] = moving::where_present(x[i], V{finish(x[i].re, before[i].re, first_[i], counts_[i]),
                                             finish(x[i].im, before[i].im, second_[i], counts_[i])});
      } else {
        y[i] = moving::where_present(x[i], finish(x[i], before[i], first_[i], counts_[i]));
      }
    }
    return y;
  }

  template <Statistic statistic, class Result>
  const Result* of_power() {
    auto* y = reinterpret_cast<Result*>(results_);
    if (missing_ || !from_ordinary_squares<statistic>(y)) {
      statistic == Statistic::power_ratio ? find_ratio_scales() : count_present();
      from_squares<statistic, Term::power>(y);
      const V* x = centres();
      for (Index i = 0; i < size_; ++i) sizes_[i] = size_of_window(x[i], first_[i]);
      const auto any = [&](Size size) { return std::memchr(sizes_, static_cast<int>(size), size_) != nullptr; };
      if (any(Size::tiny)) from_squares<statistic, Term::tiny_power>(y);
      if (any(Size::huge)) from_squares<statistic, Term::huge_power>(y);
    }
    if constexpr (statistic == Statistic::power_ratio) {
      const Index early = std::clamp<Index>(sums_.window.before - first_point_, 0, points_.size()) * lanes_;
      for (Index i = 0; i < early; ++i) y[i] = moving::where_present(centres()[i], T{0});
    }
    return y;
  }

 private:
  const V* centres() const { return values_ + sums_.window.before * lanes_; }

  bool any_missing() const {
    int found = 0;
    for (Index i = present_.begin * lanes_; i < present_.end * lanes_; ++i) found |= is_missing(values_[i]) ? 1 : 0;
    return found != 0;
  }

  static Size size_of_window(V x, double squares) {
    return size_of_squares(is_missing(x) ? T{1} : static_cast<T>(squares));
  }

  /// `count` is the window's; for a ratio, its scale.
  template <Statistic statistic, Term term>
  auto result_at(Index i, T count) const {
    const auto squares = static_cast<T>(first_[i]);
    if constexpr (statistic == Statistic::power_ratio) {
      return squares == 0 ? 0 : static_cast<T>(second_[i]) / squares * count;
    } else if constexpr (statistic == Statistic::rms) {
      return std::sqrt(squares / count) * inverse_scale_of<T>(moving::size_of(term));
    } else {
      const T rms = std::sqrt(squares / count);
      return moving::scaled_for<term>(centres()[i]) * (rms == 0 ? 0 : 1 / rms);
    }
  }

  /// The short way, for a panel with nothing missing. False if it has windows whose squares need scaling.
  template <Statistic statistic, class Result>
  bool from_ordinary_squares(Result* HWY_RESTRICT y) {
    constexpr bool ratio = statistic == Statistic::power_ratio;
    add<Term::power>(first_);
    ratio ? add_short_windows(second_) : count_present();
    const auto scale = static_cast<T>(sums_.ratio_scale);
    const Panel self = *this;  // The stores cannot change a copy, so the loop vectorises.
    int odd = 0;
    for (Index i = 0; i < self.size_; ++i) {
      y[i] = self.result_at<statistic, Term::power>(i, ratio ? scale : self.counts_[i]);
      odd |= int{size_of_squares(static_cast<T>(self.first_[i])) != Size::ordinary};
    }
    return odd == 0;
  }

  /// Plain squares give all results. Scaled ones replace those whose windows have their size.
  template <Statistic statistic, Term term, class Result>
  void from_squares(Result* HWY_RESTRICT y) {
    add<term>(first_);
    if constexpr (statistic == Statistic::power_ratio) add_short_windows(second_);
    const V* HWY_RESTRICT x = centres();
    constexpr Size size = moving::size_of(term);
    const Panel self = *this;
    for (Index i = 0; i < self.size_; ++i) {
      const Result result = moving::where_present(x[i], self.result_at<statistic, term>(i, self.counts_[i]));
      y[i] = size == Size::ordinary || self.sizes_[i] == size ? result : y[i];
    }
  }

  /// Of the terms that were added last.
  void add_short_windows(double* sums) const {
    const Index skipped = (sums_.window.size() - sums_.short_size) * lanes_;
    add_windows(terms_ + skipped, lanes_, points_.size(), sums_.short_size, sums);
  }

  void find_ratio_scales() {
    if (!missing_) return static_cast<void>(std::fill_n(counts_, size_, static_cast<T>(sums_.ratio_scale)));
    add<Term::presence>(first_);
    add_short_windows(second_);
    for (Index i = 0; i < size_; ++i) {
      counts_[i] = sums_.ratio_scale_for(static_cast<T>(second_[i]), static_cast<T>(first_[i]));
    }
  }

  template <Term term>
  void add(double* sums) {
    const Index inputs = size_ + (sums_.window.size() - 1) * lanes_;
    for (Index i = 0; i < inputs; ++i) terms_[i] = moving::term_of<term>(values_[i]);
    add_windows(terms_, lanes_, points_.size(), sums_.window.size(), sums);
  }

  void count_present() {
    const Index window = sums_.window.size();
    if (missing_) {
      add<Term::presence>(first_);
      for (Index i = 0; i < size_; ++i) counts_[i] = static_cast<T>(first_[i]);
      return;
    }
    std::fill_n(counts_, size_, static_cast<T>(window));
    const Index outputs = points_.size();
    for (const Range edge : {Range{0, present_.begin}, Range{present_.end - window + 1, outputs}}) {
      for (Index i = std::max<Index>(edge.begin, 0); i < std::min(edge.end, outputs); ++i) {
        std::fill_n(counts_ + i * lanes_, lanes_, static_cast<T>(intersect({i, i + window}, present_).size()));
      }
    }
  }

  Sums sums_;
  Index lanes_;
  bool may_miss_;
  bool missing_ = false;
  Range points_;
  Index first_point_ = 0;  ///< Of `points_`, in the whole line.
  Range present_;          ///< The rows of `values_` that lie inside the line.
  Index size_ = 0;
  V* values_;
  double* terms_;
  double* first_;
  double* second_;
  Size* sizes_;  ///< Of each window's values.
  T* counts_;    ///< Of each window; for a ratio, its scale.
  V* results_;
};

template <class V>
void run_sums(Context& context, const Sums& sums, const Call& call, Index lanes, Index piece) {
  const Lines<const V> in = lines_of<const V>(call.in, sums.along);
  const Range own = call.out.box[sums.along];
  Panel<V> panel(context, sums, lanes, piece, call.missing);
  for (Index outer = 0; outer < in.outer; ++outer) {
    for (Index line = 0; line < in.inner; line += lanes) {
      const Range inner{line, std::min(line + lanes, in.inner)};
      for (Index start = 0; start < own.size(); start += piece) {
        const Index points = std::min(piece, own.size() - start);
        const Index first = own.begin - in.first + start;
        const auto store = [&]<class Result>(const Result* results) {
          const Lines<Result> out = lines_of<Result>(call.out, sums.along);
          copy_matrix<Result>({results, lanes, 1}, matrix_at(out, outer, line, start), points, inner.size());
        };
        panel.load(in, outer, inner, {first, first + points});
        switch (sums.statistic) {
          case Statistic::mean:
          case Statistic::residual: store(panel.means()); break;
          case Statistic::rms: store(panel.template of_power<Statistic::rms, RealOf<V>>()); break;
          case Statistic::gain_control: store(panel.template of_power<Statistic::gain_control, V>()); break;
          case Statistic::power_ratio: store(panel.template of_power<Statistic::power_ratio, RealOf<V>>()); break;
        }
      }
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::moving {
namespace {

/// Beyond this window a panel of many lines would outgrow the cache.
constexpr Index longest_interleaved = 2048;

Index lanes_for(const Sums& sums, Index lines) {
  return lines >= cpu_lanes / 2 && sums.window.size() <= longest_interleaved ? cpu_lanes : 1;
}

/// Whole segments, and enough of them that the margins cost little.
Index piece_for(const Sums& sums, Index outputs) {
  const Index window = sums.window.size();
  return std::min(outputs, window * std::max<Index>(window > 1 << 16 ? 1 : 3, 256 / window));
}

}  // namespace

Index sums_scratch_on_cpu(const Sums& sums, Type type, const Shape& in, const Shape& out) {
  const Index lanes = lanes_for(sums, count(in) / std::max<Index>(in[sums.along], 1));
  const Index per_input = type.bytes() + Index{sizeof(double)};
  const Index per_output = 2 * per_input + Index{sizeof(double)} + bytes_of(type.scalar) + Index{sizeof(Size)};
  return lanes * (piece_for(sums, out[sums.along]) * per_output + sums.window.size() * per_input);
}

void sums_on_cpu(Context& context, const Sums& sums, const Call& call) {
  const Index lanes = lanes_for(sums, call.in.size(roles_across(call.in, sums.along)[1]));
  const Index piece = piece_for(sums, call.out.size(sums.along));
  with_value_type(call.in.type, [&]<class V>(V) {
    FRAMEPIPE_DISPATCH(run_sums<V>)(context, sums, call, lanes, piece);
  });
}

}  // namespace framepipe::moving
#endif
