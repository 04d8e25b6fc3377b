// Each lane takes one line. A forward sweep multiplies each chunk by a table, which gives its shares and its effect on
// both states. The line's tail is filtered point by point, and a backward sweep over the states completes the shares.
#include <algorithm>
#include <array>
#include <bitset>

#include "kernels/iir/thinning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/iir/thinning_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/strands/cpu-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

constexpr auto lanes = static_cast<Index>(hn::MaxLanes(hn::ScalableTag<float>{}));
/// The lines of a bundle. Its arrays are [row][line].
constexpr Index width = 2 * lanes;
static_assert(width <= most_bundle_lines);
/// As many sums as the registers hold.
constexpr Index outputs_at_once = lanes >= 16 ? Weighing::group : Weighing::group / 2;

/// Asks for the next points a cache line at a time, evenly during the work on these. All at once would stall the core.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Lines<const std::byte>& stored, Range points, Index steps) {
    if (points.empty()) return;
    const bool rows = stored.point_stride < stored.inner_stride || stored.inner == 1;
    run_ = stored.data + points.begin * stored.point_stride;
    pitch_ = rows ? stored.inner_stride : stored.point_stride;
    const bool aligned = (reinterpret_cast<Index>(run_) | pitch_) % line_bytes == 0;
    run_lines_ = ceil_div(rows ? points.size() * stored.point_stride : stored.inner * stored.inner_stride, line_bytes) +
                 (aligned ? 0 : 1);
    runs_ = rows ? stored.inner : points.size();
    wait_ = pace_ = std::max<Index>(steps / (runs_ * run_lines_), 1);
  }

  HWY_INLINE void step() {
    if (--wait_ != 0) return;
    __builtin_prefetch(run_ + line_ * line_bytes, 0, 2);
    wait_ = pace_;
    if (++line_ < run_lines_) return;
    line_ = 0;
    run_ += pitch_;
    if (--runs_ == 0) wait_ = 0;
  }

 private:
  static constexpr Index line_bytes = 64;
  const std::byte* run_ = nullptr;
  Index pitch_ = 0;
  Index run_lines_ = 0;
  Index runs_ = 0;
  Index line_ = 0;
  Index pace_ = 0;
  Index wait_ = 0;  ///< At or below 0 when nothing is left.
};

/// Makes at least the first `count` outputs. `shared` takes a step for each input and `outputs_at_once`.
HWY_NOINLINE void weigh(const Weighing& table, Index count, const float* inputs, float* outputs, Lookahead& shared) {
  const hn::ScalableTag<float> d;
  Lookahead lookahead = shared;
  for (Index first = 0; first < count; first += outputs_at_once) {
    std::array<hn::Vec<decltype(d)>, 2 * outputs_at_once> sums;
#pragma GCC unroll 24
    for (auto& sum : sums) sum = hn::Zero(d);
    const float* weights = &table.weights[table.place(first, 0)];
    const float* end = inputs + table.inputs * width;
    for (const float* input = inputs; input != end; input += width, weights += Weighing::group) {
      lookahead.step();
      const auto left = hn::Load(d, input);
      const auto right = hn::Load(d, input + lanes);
#pragma GCC unroll 12
      for (std::size_t i = 0; i < outputs_at_once; ++i) {
        const auto weight = hn::Set(d, weights[i]);
        sums[2 * i] = hn::MulAdd(weight, left, sums[2 * i]);
        sums[2 * i + 1] = hn::MulAdd(weight, right, sums[2 * i + 1]);
      }
    }
#pragma GCC unroll 24
    for (std::size_t i = 0; i < sums.size(); ++i) hn::Store(sums[i], d, outputs + first * width + i * lanes);
  }
  shared = lookahead;
}

template <class From, class To>
HWY_INLINE void add_rows(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, Index rows) {
  for (Index i = 0; i < rows * width; ++i) to[i] += from[i];
}

HWY_INLINE void prefetch_rows(const float* first, Index rows) {
  for (Index i = 0; i < rows * width; i += 64 / sizeof(float)) __builtin_prefetch(first + i);
}

class Thinner {
 public:
  Thinner(Context& context, const ThinningJob& job)
      : job_(job),
        form_(job.form),
        size_(form_.state_size()),
        chunks_((job.stored.length - job.pad_after - 1) / form_.points),
        reaching_(form_.chunks_reaching({job.skipped, job.skipped + job.out.length})) {
    const auto rows = [&]<class T>(T, Index count) { return context.scratch<T>(count * width); };
    const Index most_rows = form_.points + 2 * std::max(job.pad_before, job.pad_after) + size_;
    inputs_ = rows(float{}, most_rows);
    exact_ = rows(double{}, most_rows);
    results_ = rows(float{}, round_up(job.tables.forward.outputs, Weighing::group));
    std::fill_n(inputs_, most_rows * width, 0.0F);  // Idle lanes are computed too.
    for (Index first = 0; first < job.out.count(); first += width) {
      bundles_.push_back({.lines = {first, std::min(first + width, job.out.count())},
                          .state = rows(double{}, size_),
                          .caused = rows(float{}, chunks_ * form_.backward_size()),
                          .sums = rows(float{}, form_.sums_of(reaching_.size()))});
    }
  }

  void run() {
    const Lines<const float> head = job_.load({0, job_.pad_before + 1});
    for (Bundle& bundle : bundles_) start(bundle, head);
    sweep_forward();
    const Lines<const float> tail = job_.load({chunks_ * form_.points, job_.stored.length});
    for (Bundle& bundle : bundles_) {
      filter_tail(bundle, tail);
      if (form_.zero_phase) sweep_backward(bundle);
      for (Index chunk = reaching_.begin; chunk < 0; ++chunk) {
        for (Index p = 0; p < form_.points; ++p) std::copy_n(bundle.first.data(), width, inputs_ + p * width);
        add_filtered(bundle, chunk);
      }
      write(bundle);
      write_stuck(bundle);
    }
  }

 private:
  struct Bundle {
    Range lines;
    double* state;  ///< In float64, since a slow filter's changes by little more than float32's rounding per chunk.
    float* caused;  ///< For each chunk, the backward state that it causes by itself.
    float* sums;    ///< Of the shares of the chunks that are `reaching_`.
    Index cleared = 0;
    std::array<float, width> first{};    ///< Filtered point, which the decimation repeats before the line.
    std::array<float, width> opening{};  ///< Input point.
    std::bitset<width> stuck;            ///< The lines that have kept to it so far.
  };

  bool anchored() const { return form_.sections.front().low == 0; }
  bool reaches(Index chunk) const { return chunk >= reaching_.begin && chunk < reaching_.end; }

  void gather(const Bundle& bundle, const Lines<const float>& from, Range points) const {
    std::array<Strand<const float>, width> sources;
    const auto lines = static_cast<std::size_t>(bundle.lines.size());
    for (std::size_t i = 0; i < lines; ++i) {
      sources[i] = {from.line(bundle.lines.begin + static_cast<Index>(i)), 0, points};
    }
    gather_strands<float>({sources.data(), lines}, from.point_stride, points, inputs_, width,
                          [](const float*, Index) { return 0.0F; });
  }

  void write(const Bundle& bundle) const {
    std::array<Strand<float>, width> targets;
    const auto lines = static_cast<std::size_t>(bundle.lines.size());
    for (std::size_t i = 0; i < lines; ++i) {
      targets[i] = {job_.out.line(bundle.lines.begin + static_cast<Index>(i)), 0, {0, job_.out.length}};
    }
    const float* sums = bundle.sums + (job_.skipped - reaching_.begin * form_.per_chunk - form_.first_share) * width;
    constexpr Index cached_points = 128;
    for (Index begin = 0; begin < job_.out.length; begin += cached_points) {
      scatter_strands<float>({targets.data(), lines}, job_.out.point_stride,
                             {begin, std::min(begin + cached_points, job_.out.length)}, sums + begin * width, width);
    }
  }

  void watch_stuck(Bundle& bundle, Index points) const {
    for (Index p = 0; p < points && bundle.stuck.any(); ++p) {
      for (std::size_t i = 0; i < width; ++i) {
        if (inputs_[p * width + i] != bundle.opening[i]) bundle.stuck.reset(i);
      }
    }
  }

  /// Each of a chunk's shares has its own rounding. That would give a constant a ripple, for `normalize` to blow up.
  void write_stuck(const Bundle& bundle) const {
    for (std::size_t i = 0; i < width; ++i) {
      if (!bundle.stuck[i]) continue;
      double value = bundle.opening[i];
      for (const Section<double>& section : form_.sections) value *= section.low * (form_.zero_phase ? section.low : 1);
      float* line = job_.out.line(bundle.lines.begin + static_cast<Index>(i));
      for (Index p = 0; p < job_.out.length; ++p) line[p * job_.out.point_stride] = static_cast<float>(value);
    }
  }

  /// As if `value` had always been the input.
  void settle(double* state, const double* value) const {
    std::fill_n(state, size_ * width, 0.0);
    double gain = 1;
    for (const Section<double>& section : form_.sections) {
      for (Index i = 0; i < width; ++i) state[i] = gain * value[i];
      gain *= section.low;
      state += 2 * width;
    }
  }

  /// Filters rows of `exact_` in place. `step` is 1 or -1.
  HWY_NOINLINE void filter(double* HWY_RESTRICT state, Index first, Index step, Index points) const {
    for (const Section<double> section : form_.sections) {
      for (Index p = 0; p < points; ++p) {
        double* HWY_RESTRICT row = exact_ + (first + p * step) * width;
        for (Index i = 0; i < width; ++i) {
          SectionState<double> own{state[i], state[width + i]};
          row[i] = advance(section, own, row[i]);
          state[i] = own.level;
          state[width + i] = own.slope;
        }
      }
      state += 2 * width;
    }
  }

  void mirror(Index pivot, Index image, Index to) const {
    for (Index i = 0; i < width; ++i) {
      exact_[to * width + i] = 2 * double{inputs_[pivot * width + i]} - inputs_[image * width + i];
    }
  }

  void start(Bundle& bundle, const Lines<const float>& head) const {
    if (job_.from_rest) return static_cast<void>(std::fill_n(bundle.state, size_ * width, 0.0));
    gather(bundle, head, {0, head.length});
    std::copy_n(inputs_, width, bundle.opening.data());
    for (Index i = 0; !anchored() && i < bundle.lines.size(); ++i) bundle.stuck.set(static_cast<std::size_t>(i));
    for (Index p = 0; p <= job_.pad_before; ++p) mirror(0, job_.pad_before - p, p);
    settle(bundle.state, exact_);
    filter(bundle.state, 0, 1, job_.pad_before);
  }

  /// Sums and states of whole lines outgrow the cache. These are fetched during a multiplication.
  void prefetch_records(const Bundle& bundle, Index chunk, Index first_share) const {
    prefetch_rows(bundle.caused + chunk * form_.backward_size() * width, form_.backward_size());
    if (!reaches(chunk)) return;
    prefetch_rows(bundle.sums + ((chunk - reaching_.begin) * form_.per_chunk + first_share) * width, form_.per_chunk);
  }

  /// Sums are cleared just before their first share, while that takes no trip through memory.
  void add_shares(Bundle& bundle, Index chunk, const float* shares) const {
    const Index first = (chunk - reaching_.begin) * form_.per_chunk;
    if (const Index end = first + form_.shares; end > bundle.cleared) {
      std::fill(bundle.sums + bundle.cleared * width, bundle.sums + end * width, 0.0F);
      bundle.cleared = end;
    }
    add_rows(shares, bundle.sums + first * width, form_.shares);
  }

  /// For a chunk whose filtered points are the inputs.
  void add_filtered(Bundle& bundle, Index chunk) {
    weigh(job_.tables.filtered, form_.shares, inputs_, results_, lookahead_);
    add_shares(bundle, chunk, results_);
  }

  /// Multiplies the inputs by a table that gives `states` numbers, and then what the chunk adds to the bundle.
  void take(Bundle& bundle, Index chunk, const Weighing& table, Index states) {
    weigh(table, chunk == 0 ? table.outputs : states + (reaches(chunk) ? form_.shares : 0), inputs_, results_,
          lookahead_);
    add_rows(results_, bundle.state, size_);
    if (reaches(chunk)) add_shares(bundle, chunk, results_ + states * width);
    if (chunk == 0) add_rows(results_ + (states + form_.shares) * width, bundle.first.data(), 1);
  }

  /// Makes the inputs from a chunk's points, whose rows are `pitch` apart, and the state. A first section that blocks
  /// constants takes its input and level as differences from that level, so that an offset costs no accuracy.
  template <class T>
  void enter_forward(const Bundle& bundle, const T* row, Index pitch) const {
    const hn::ScalableTag<float> d;
    const auto values = [&](const T* from) HWY_ATTR {
      if constexpr (std::is_same_v<T, float>) {
        return hn::LoadU(d, from);
      } else {
        return hn::ConvertTo(
            d, hn::PromoteTo(hn::RebindToSigned<decltype(d)>{}, hn::LoadU(hn::Rebind<T, decltype(d)>{}, from)));
      }
    };
    float* state = inputs_ + form_.points * width;
    std::copy_n(bundle.state, size_ * width, state);
    const auto left = anchored() ? hn::Load(d, state) : hn::Zero(d);
    const auto right = anchored() ? hn::Load(d, state + lanes) : hn::Zero(d);
    for (Index i = 0; anchored() && i < width; ++i) state[i] = static_cast<float>(bundle.state[i] - state[i]);
    for (float* to = inputs_; to != state; to += width, row += pitch) {
      hn::Store(hn::Sub(values(row), left), d, to);
      hn::Store(hn::Sub(values(row + lanes), right), d, to + lanes);
    }
  }

  void sweep_forward() {
    const Weighing& table = job_.tables.forward;
    const Index caused = form_.backward_size();
    const Index at_once = job_.most_loaded / form_.points;
    const Lines<const std::byte>& stored = job_.stored;
    constexpr Index count_bytes = sizeof(std::int16_t);
    const bool full_bundles = stored.inner % width == 0;
    const bool reads_counts = job_.plain_int16 && full_bundles && stored.inner_stride == count_bytes;
    const auto points_from = [&](Index chunk) {
      return intersect(Range{chunk * form_.points, (chunk + at_once) * form_.points}, {0, chunks_ * form_.points});
    };
    for (Index first = 0; first < chunks_; first += at_once) {
      const Lines<const float> loaded = reads_counts ? Lines<const float>{} : job_.load(points_from(first));
      const Index outputs = size_ + caused + (reaches(first) ? form_.shares : 0);
      lookahead_ = {job_.stored, points_from(first + at_once),
                    std::ssize(bundles_) * at_once * table.inputs * ceil_div(outputs, outputs_at_once)};
      for (Bundle& bundle : bundles_) {
        for (Index chunk = first; chunk < std::min(first + at_once, chunks_); ++chunk) {
          const Index point = (chunk - first) * form_.points;
          if (reads_counts) {
            const std::byte* row = stored.line(bundle.lines.begin) + chunk * form_.points * stored.point_stride;
            enter_forward(bundle, reinterpret_cast<const std::int16_t*>(row), stored.point_stride / count_bytes);
          } else if (full_bundles && loaded.inner_stride == 1) {
            enter_forward(bundle, loaded.line(bundle.lines.begin) + point * loaded.point_stride, loaded.point_stride);
          } else {
            gather(bundle, loaded, {point, point + form_.points});
            enter_forward(bundle, inputs_, width);
          }
          watch_stuck(bundle, form_.points);
          prefetch_records(bundle, chunk, form_.shares - form_.per_chunk);
          take(bundle, chunk, table, size_ + caused);
          std::copy_n(results_ + size_ * width, caused * width, bundle.caused + chunk * caused * width);
        }
      }
    }
  }

  /// Leaves the backward state before the tail. The decimation repeats the last filtered point beyond the line.
  void filter_tail(Bundle& bundle, const Lines<const float>& tail) {
    const Index last = tail.length - 1;
    const Index padded = tail.length + job_.pad_after;
    gather(bundle, tail, {0, tail.length});
    watch_stuck(bundle, tail.length);
    std::copy_n(inputs_, tail.length * width, exact_);
    for (Index p = 1; p <= job_.pad_after; ++p) mirror(last, last - p, last + p);
    filter(bundle.state, 0, 1, padded);
    if (form_.zero_phase) {
      settle(bundle.state, exact_ + (padded - 1) * width);
      filter(bundle.state, padded - 1, -1, padded);
    }
    if (chunks_ == 0) std::copy_n(exact_, width, bundle.first.data());
    for (Index chunk = std::max(chunks_, reaching_.begin); chunk < reaching_.end; ++chunk) {
      for (Index p = 0; p < form_.points; ++p) {
        std::copy_n(exact_ + std::min((chunk - chunks_) * form_.points + p, last) * width, width, inputs_ + p * width);
      }
      add_filtered(bundle, chunk);
    }
  }

  void sweep_backward(Bundle& bundle) {
    for (Index chunk = chunks_; chunk-- > std::max<Index>(reaching_.begin, 0);) {
      if (chunk >= 2) prefetch_records(bundle, chunk - 2, 0);
      std::copy_n(bundle.state, size_ * width, inputs_);
      take(bundle, chunk, job_.tables.backward, size_);
      add_rows(bundle.caused + chunk * size_ * width, bundle.state, size_);
    }
  }

  const ThinningJob& job_;
  const ThinningForm& form_;
  Index size_;
  Index chunks_;  ///< The whole ones before the tail, which has all the points that the padding after it mirrors.
  Range reaching_;
  float* inputs_ = nullptr;
  double* exact_ = nullptr;
  float* results_ = nullptr;
  std::vector<Bundle> bundles_;
  Lookahead lookahead_;
};

}  // namespace

void thin(Context& context, const ThinningJob& job) { Thinner(context, job).run(); }

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(thin);

void thin_on_cpu(Context& context, const ThinningJob& job) { HWY_DYNAMIC_DISPATCH(thin)(context, job); }

}  // namespace framepipe
#endif
