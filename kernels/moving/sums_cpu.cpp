// Moving sums on the CPU, in double. The line is cut into segments of one window's length, and each window is the end
// of one segment plus the start of the next: nothing is ever subtracted, so a burst leaves no trace.
#include <algorithm>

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
      : sums_(sums), lanes_(lanes), missing_(missing) {
    const Index inputs = (most_outputs + sums.window.size() - 1) * lanes;
    values_ = context.scratch<V>(inputs);
    terms_ = context.scratch<double>(inputs);
    first_ = context.scratch<double>(most_outputs * lanes);
    second_ = context.scratch<double>(most_outputs * lanes);
    counts_ = context.scratch<T>(most_outputs * lanes);
    results_ = context.scratch<V>(most_outputs * lanes);
    std::fill_n(values_, inputs, V{});
  }

  /// `points` are those to compute, as indices into `in`.
  void load(const Lines<const V>& in, Index outer, Range inner, Range points) {
    const Range wanted = sums_.window.around(points);
    const Range inside = intersect(wanted, {0, in.length});
    points_ = points;
    size_ = points.size() * lanes_;
    present_ = {inside.begin - wanted.begin, inside.end - wanted.begin};
    std::fill(values_, values_ + present_.begin * lanes_, missing_value<V>());
    std::fill(values_ + present_.end * lanes_, values_ + wanted.size() * lanes_, missing_value<V>());
    copy_matrix<V>({&point_of(in, outer, inner.begin, inside.begin), in.point_stride, in.inner_stride},
                   {values_ + present_.begin * lanes_, lanes_, 1}, inside.size(), inner.size());
  }

  const V* means() {
    count_present();
    add<Term::real_part>(first_);
    if constexpr (is_complex<V>) add<Term::imaginary_part>(second_);
    const V* HWY_RESTRICT x = centres();
    V* HWY_RESTRICT y = results_;
    const bool subtracts = sums_.statistic == Statistic::residual;
    const auto finish = [subtracts](T value, double sum, T count) {
      const double scaled = subtracts ? static_cast<double>(value) * count - sum : sum;
      return static_cast<T>(scaled) / count;
    };
    for (Index i = 0; i < size_; ++i) {
      if constexpr (is_complex<V>) {
        y[i] = moving::where_present(
            x[i], V{finish(x[i].re, first_[i], counts_[i]), finish(x[i].im, second_[i], counts_[i])});
      } else {
        y[i] = moving::where_present(x[i], finish(x[i], first_[i], counts_[i]));
      }
    }
    return y;
  }

  const T* rms() {
    count_present();
    add<Term::power>(first_);
    const V* HWY_RESTRICT x = centres();
    T* HWY_RESTRICT y = reinterpret_cast<T*>(results_);
    for (Index i = 0; i < size_; ++i)
      y[i] = moving::where_present(x[i], std::sqrt(static_cast<T>(first_[i]) / counts_[i]));
    return y;
  }

  const V* gain_controlled() {
    count_present();
    add<Term::power>(first_);
    const V* HWY_RESTRICT x = centres();
    V* HWY_RESTRICT y = results_;
    for (Index i = 0; i < size_; ++i) {
      const T rms = std::sqrt(static_cast<T>(first_[i]) / counts_[i]);
      y[i] = x[i] * (rms == 0 ? 0 : 1 / rms);
    }
    return y;
  }

  /// `first` is the index of the input's point 0 in the whole line.
  const T* power_ratios(Index first) {
    add<Term::power>(first_);
    const Index skipped = (sums_.window.size() - sums_.short_size) * lanes_;
    add_windows(terms_ + skipped, lanes_, points_.size(), sums_.short_size, second_);
    T* HWY_RESTRICT y = reinterpret_cast<T*>(results_);
    const auto scale = static_cast<T>(sums_.ratio_scale);
    for (Index i = 0; i < size_; ++i) {
      const auto below = static_cast<T>(first_[i]);
      y[i] = below == 0 ? 0 : static_cast<T>(second_[i]) / below * scale;
    }
    std::fill_n(y, std::clamp<Index>(sums_.first_ratio - first - points_.begin, 0, points_.size()) * lanes_, T{0});
    return y;
  }

 private:
  const V* centres() const { return values_ + sums_.window.before * lanes_; }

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
  bool missing_;
  Range points_;
  Range present_;  ///< The rows of `values_` that lie inside the line.
  Index size_ = 0;
  V* values_;
  double* terms_;
  double* first_;
  double* second_;
  T* counts_;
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
          copy_matrix<Result>({results, lanes, 1},
                              {&point_of(out, outer, line, start), out.point_stride, out.inner_stride}, points,
                              inner.size());
        };
        panel.load(in, outer, inner, {first, first + points});
        switch (sums.statistic) {
          case Statistic::mean:
          case Statistic::residual: store(panel.means()); break;
          case Statistic::rms: store(panel.rms()); break;
          case Statistic::gain_control: store(panel.gain_controlled()); break;
          case Statistic::power_ratio: store(panel.power_ratios(in.first)); break;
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
  const Index per_output = 2 * per_input + Index{sizeof(double)} + bytes_of(type.scalar);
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
