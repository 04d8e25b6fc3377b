#include <algorithm>
#include <array>

#include "kernels/iir/job.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/iir/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/strands/cpu-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

/// One vector per point, `step` values apart.
template <class C>
struct Stream {
  C* values;
  Index step;
};

/// `advance` for one vector of lanes. Its levels and slopes are `iir_cpu_lanes` apart in `state`.
template <std::size_t count, class C>
HWY_NOINLINE void sweep(const Section<C>* sections, C* state, const C* anchors, Stream<C> from, Stream<C> to,
                        Index points) {
  const hn::ScalableTag<C> d;
  using Vector = hn::Vec<decltype(d)>;
  struct Registers {
    Vector rate, damping, high, band, low, level, slope;
  };
  std::array<Registers, count> cascade;
  for (std::size_t j = 0; j < count; ++j) {
    const Section<C>& s = sections[j];
    cascade[j] = {hn::Set(d, s.rate),
                  hn::Set(d, s.damping),
                  hn::Set(d, s.high),
                  hn::Set(d, s.band),
                  hn::Set(d, s.low),
                  hn::Load(d, state + 2 * j * iir_cpu_lanes),
                  hn::Load(d, state + (2 * j + 1) * iir_cpu_lanes)};
  }
  const Vector anchor = anchors == nullptr ? hn::Zero(d) : hn::Load(d, anchors);
  for (; points > 0; --points, from.values += from.step, to.values += to.step) {
    Vector x = hn::Sub(hn::LoadU(d, from.values), anchor);
#pragma GCC unroll 4
    for (Registers& s : cascade) {
      const Vector curvature = hn::NegMulAdd(s.damping, s.slope, hn::Sub(x, s.level));
      x = hn::MulAdd(s.high, curvature, hn::MulAdd(s.band, s.slope, hn::Mul(s.low, s.level)));
      s.level = hn::Add(s.level, s.slope);
      s.slope = hn::MulAdd(s.rate, curvature, s.slope);
    }
    hn::StoreU(x, d, to.values);
  }
  for (std::size_t j = 0; j < count; ++j) {
    hn::Store(cascade[j].level, d, state + 2 * j * iir_cpu_lanes);
    hn::Store(cascade[j].slope, d, state + (2 * j + 1) * iir_cpu_lanes);
  }
}

/// Each lane takes one line or, where lines are few, one of its overlapping segments.
template <class T, class C>
class CascadeFilter {
 public:
  CascadeFilter(Context& context, const IirJob<T, C>& job)
      : job_(job),
        width_(job.in.rows() ? lanes : iir_cpu_lanes),
        extended_{-job.pad_before, job.in.length + job.pad_after},
        segments_(segments_for(job)),
        own_(ceil_div(job.out.length, segments_)),
        span_(segments_ == 1 ? extended_.size()
                             : std::min(extended_.size(), own_ + (job.zero_phase ? 2 : 1) * job.margin)),
        packed_(context.scratch<C>((2 * iir_cpu_run + 1) * width_)),
        mirrored_(packed_ + iir_cpu_run * width_) {
    std::fill_n(packed_, iir_cpu_run * width_, C{0});  // Idle lanes are computed too.
    if (job.zero_phase) halfway_ = context.scratch<C>(std::min(width_, strands()) * span_ + lanes);
  }

  void run() {
    for (Index first = 0; first < strands(); first += width_) {
      choose_strands(first);
      run_forward(first);
      if (job_.zero_phase) run_backward();
    }
  }

 private:
  static constexpr auto lanes = static_cast<Index>(hn::MaxLanes(hn::ScalableTag<C>{}));

  static Index segments_for(const IirJob<T, C>& job) {
    if (job.state != nullptr) return 1;
    return std::max<Index>(std::min(lanes / job.in.count(), job.out.length / (job.margin + iir_cpu_run)), 1);
  }

  Index strands() const { return job_.in.count() * segments_; }
  C& state(Index number, Index lane) { return state_[static_cast<std::size_t>(number * iir_cpu_lanes + lane)]; }

  void choose_strands(Index first) {
    active_ = std::min(width_, strands() - first);
    wanted_ = {span_, 0};
    for (std::size_t lane = 0; lane < static_cast<std::size_t>(active_); ++lane) {
      const Index strand = first + static_cast<Index>(lane);
      const Index segment = segments_ == 1 ? 0 : strand / job_.in.count();
      const Index line = strand - segment * job_.in.count();
      const Range own = intersect(Range{segment * own_, (segment + 1) * own_}, {0, job_.out.length});
      const Index origin = std::clamp(job_.skipped + own.begin - job_.margin, extended_.begin, extended_.end - span_);
      sources_[lane] = {job_.in.line(line), origin, {0, job_.in.length}};
      targets_[lane] = {job_.out.line(line), origin - job_.skipped, own};
      wanted_ = {std::min(wanted_.begin, own.begin - targets_[lane].origin),
                 std::max(wanted_.end, own.end - targets_[lane].origin)};
    }
  }

  void clear_state() {
    std::fill_n(state_.begin(), 2 * job_.section_count * iir_cpu_lanes, C{0});
    anchors_.fill(0);
  }

  void settle(Index lane, C value) {
    for (Index j = 0; j < job_.section_count; ++j) {
      state(2 * j, lane) = value;
      value *= job_.sections[j].low;
    }
  }

  double* carried(Index line) const { return job_.state + line * state_size(job_.section_count); }

  void start_forward(Index first_line) {
    clear_state();
    for (Index lane = 0; lane < active_; ++lane) {
      const auto own = static_cast<std::size_t>(lane);
      if (job_.start == IirStart::steady || sources_[own].origin != extended_.begin) {
        settle(lane, packed_[lane]);
      } else if (job_.start == IirStart::carried) {
        const double* numbers = carried(first_line + lane);
        if (job_.anchored) anchors_[own] = static_cast<C>(numbers[0]);
        for (Index i = 0; i < 2 * job_.section_count; ++i) {
          state(i, lane) = static_cast<C>(numbers[i] - (i == 0 ? anchors_[own] : 0));
        }
      }
    }
  }

  void save_state(Index first_line) {
    for (Index lane = 0; lane < active_; ++lane) {
      double* numbers = carried(first_line + lane);
      for (Index i = 0; i < 2 * job_.section_count; ++i) numbers[i] = state(i, lane);
      numbers[0] += anchors_[static_cast<std::size_t>(lane)];
    }
  }

  /// Moves the first section's level into the anchors, all but what rounding would lose.
  void move_anchors() {
    for (std::size_t lane = 0; lane < iir_cpu_lanes; ++lane) {
      const C moved = anchors_[lane] + state_[lane];
      state_[lane] -= moved - anchors_[lane];
      anchors_[lane] = moved;
    }
  }

  /// The forward output of the vector that begins at `lane`. A vector that is not full is stored without its idle
  /// lanes, as each point overwrites those of the one before.
  Stream<C> halfway(Index lane, Index point) const {
    const Index pitch = std::min(lanes, active_ - lane);
    return {halfway_ + lane * span_ + point * pitch, pitch};
  }

  /// Runs all sections on one vector. `between` holds the points between sweeps.
  void run_sections(Index lane, Stream<C> from, Stream<C> between, Stream<C> to, Index points) {
    static constexpr std::array sweeps{&sweep<1, C>, &sweep<2, C>, &sweep<3, C>, &sweep<sweep_sections, C>};
    for (int first = 0; first < job_.section_count; first += sweep_sections) {
      const int left = job_.section_count - first;
      sweeps[static_cast<std::size_t>(std::min(left, sweep_sections) - 1)](
          job_.sections + first, &state(Index{2} * first, lane), first == 0 ? anchors_.data() + lane : nullptr,
          first == 0 ? from : between, left <= sweep_sections ? to : between, points);
    }
  }

  void write(Range points) const {
    if (intersect(points, wanted_).empty()) return;
    scatter_strands<T>({targets_.data(), static_cast<std::size_t>(active_)}, job_.out.point_stride, points, packed_,
                       width_);
  }

  void gather(Range points, C* to) const {
    const auto odd_extension = [last = job_.in.length - 1, stride = job_.in.point_stride](const T* line, Index point) {
      const Index end = point < 0 ? 0 : last;
      return 2 * C{line[end * stride]} - line[(2 * end - point) * stride];
    };
    gather_strands<T>({sources_.data(), static_cast<std::size_t>(active_)}, job_.in.point_stride, points, to, width_,
                      odd_extension);
  }

  /// Fills in those of `points` that are `padding`, by reflecting the lines in their point `end`.
  void reflect(Range points, Range padding, Index end) const {
    padding = intersect(padding, points);
    if (padding.empty()) return;
    const Range images{2 * end - padding.end + 1, 2 * end - padding.begin + 1};
    const Range needed{std::min(images.begin, end), std::max(images.end, end + 1)};
    const C* pivot = packed_ + (end - points.begin) * width_;
    const C* image = packed_ + (images.end - 1 - points.begin) * width_;
    if (intersect(needed, points) != needed) {
      gather({end, end + 1}, mirrored_);
      gather(images, mirrored_ + width_);
      pivot = mirrored_;
      image = mirrored_ + images.size() * width_;
    }
    for (Index point = padding.begin; point < padding.end; ++point, image -= width_) {
      C* HWY_RESTRICT to = packed_ + (point - points.begin) * width_;
      for (Index lane = 0; lane < active_; ++lane) to[lane] = 2 * pivot[lane] - image[lane];
    }
  }

  /// Whole lines have their padding in the same place, so it is made for all lanes at once.
  void read(Range points) const {
    if (segments_ > 1) return gather(points, packed_);
    const Range line{job_.pad_before, job_.pad_before + job_.in.length};
    if (const Range inside = intersect(points, line); !inside.empty()) {
      gather(inside, packed_ + (inside.begin - points.begin) * width_);
    }
    reflect(points, {0, line.begin}, line.begin);
    reflect(points, {line.end, span_}, line.end - 1);
  }

  void run_forward(Index first_line) {
    for (Index begin = 0; begin < span_; begin += iir_cpu_run) {
      const Range points{begin, std::min(begin + iir_cpu_run, span_)};
      read(points);
      if (begin == 0) start_forward(first_line);
      if (job_.anchored) move_anchors();
      for (Index lane = 0; lane < active_; lane += lanes) {
        const Stream<C> packed{packed_ + lane, width_};
        run_sections(lane, packed, packed, job_.zero_phase ? halfway(lane, begin) : packed, points.size());
      }
      if (!job_.zero_phase) write(points);
    }
    if (job_.state != nullptr) save_state(first_line);
  }

  void run_backward() {
    clear_state();
    for (Index lane = 0; lane < active_; ++lane) {
      settle(lane, halfway(lane - lane % lanes, span_ - 1).values[lane % lanes]);
    }
    for (Index end = span_; end > wanted_.begin;) {
      // Runs begin at multiples of their length in the first lane's output, where stores are aligned.
      const Index past_multiple = (end - 1 - wanted_.begin) % iir_cpu_run;
      const Range points{end - 1 - past_multiple, end};
      for (Index lane = 0; lane < active_; lane += lanes) {
        const Stream<C> last = halfway(lane, end - 1);
        const Stream<C> packed{packed_ + lane + (points.size() - 1) * width_, -width_};
        run_sections(lane, {last.values, -last.step}, packed, packed, points.size());
      }
      write(points);
      end = points.begin;
    }
  }

  alignas(64) std::array<C, std::size_t{2} * most_job_sections * iir_cpu_lanes> state_;
  alignas(64) std::array<C, iir_cpu_lanes> anchors_{};
  std::array<Strand<const T>, iir_cpu_lanes> sources_{};
  std::array<Strand<T>, iir_cpu_lanes> targets_{};
  const IirJob<T, C>& job_;
  Index width_;  ///< Columns are taken several vectors at a time, to use whole cache lines.
  Range extended_;
  Index segments_;
  Index own_;   ///< The outputs of one segment.
  Index span_;  ///< The points that a lane runs over.
  C* packed_;
  C* mirrored_;  ///< A line's end, and a run of the points that its padding reflects.
  C* halfway_ = nullptr;
  Index active_ = 0;
  Range wanted_;  ///< The points that are an output of some lane.
};

}  // namespace

void iir_f32(Context& context, const IirJob<float, float>& job) { CascadeFilter(context, job).run(); }
void iir_mixed(Context& context, const IirJob<float, double>& job) { CascadeFilter(context, job).run(); }
void iir_f64(Context& context, const IirJob<double, double>& job) { CascadeFilter(context, job).run(); }

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(iir_f32);
HWY_EXPORT(iir_mixed);
HWY_EXPORT(iir_f64);

template <>
void iir_cpu(Context& context, const IirJob<float, float>& job) {
  HWY_DYNAMIC_DISPATCH(iir_f32)(context, job);
}
template <>
void iir_cpu(Context& context, const IirJob<float, double>& job) {
  HWY_DYNAMIC_DISPATCH(iir_mixed)(context, job);
}
template <>
void iir_cpu(Context& context, const IirJob<double, double>& job) {
  HWY_DYNAMIC_DISPATCH(iir_f64)(context, job);
}

}  // namespace framepipe
#endif
