#include "kernels/iir/cascade.hpp"

#include <algorithm>
#include <limits>

#include "kernels/arrays/sentry.hpp"
#include "kernels/iir/analysis.hpp"
#include "kernels/iir/marks.hpp"
#include "kernels/iir/padding.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe {
namespace {

/// A cascade whose estimated error in float32 is larger runs in float64. Two runs stay well within 2e-5.
constexpr double most_float32_error = 2e-6;

template <class T>
Lines<T> reversed(Lines<T> lines) {
  lines.data += (lines.length - 1) * lines.point_stride;
  lines.point_stride = -lines.point_stride;
  return lines;
}

/// Deals the sections out pair by pair, so that each share has much the response of the whole. The signal between two
/// shares is rounded, and would otherwise have peaks that dwarf the band.
std::vector<Sections> shares_of(const Sections& sections) {
  if (sections.size() <= most_job_sections) return {sections};
  std::vector<Sections> shares(static_cast<std::size_t>(ceil_div(std::ssize(sections), most_job_sections)));
  for (std::size_t j = 0; j < sections.size(); ++j) shares[j / 2 % shares.size()].push_back(sections[j]);
  std::transform(shares.begin(), shares.end(), shares.begin(), balanced);
  return shares;
}

}  // namespace

Operations one_way_operations(const IirFilter& filter, const ArrayInfo& array, bool carry) {
  const bool zero_phase = filter.course == IirCourse::zero_phase;
  const auto pad = odd_padding(array, filter.along, filter.padding);
  std::vector<std::shared_ptr<const LineOperation>> cascades;
  const std::vector<Sections> shares = shares_of(filter.sections);
  const bool is_share = filter.is_share || shares.size() > 1;
  const auto add_cascades = [&](IirCourse course) {
    const Need need = !carry ? Need::margin : course == IirCourse::backward ? Need::carry_backward : Need::carry;
    for (const Sections& share : shares) {
      cascades.push_back(std::make_shared<Cascade>(IirFilter{filter.name, filter.along, share, course, 0, is_share},
                                                   pad->output(), need));
    }
  };
  add_cascades(zero_phase ? IirCourse::forward : filter.course);
  if (zero_phase) add_cascades(IirCourse::backward);
  if (cascades.size() == 1) return {cascades[0]};

  Operations operations = as_one_filter(cascades);
  if (zero_phase) {
    operations.insert(operations.begin(), pad);
    operations.push_back(odd_padding(pad->output(), filter.along, -filter.padding));
  }
  return operations;
}

Cascade::Cascade(const IirFilter& filter, const ArrayInfo& array, Need need)
    : LineOperation(filter.name, array, array, filter.along, need, {.lines_wanted = iir_cpu_lanes}), filter_(filter) {
  own_traits().state_bytes = carries() ? state_size(sections()) * Index{sizeof(double)} : 0;
  own_traits().bridging =
      Bridging{.along = along(),
               .skips_empty = !carries(),
               .ignores_offsets = filter.course != IirCourse::causal && filter.sections.front().low == 0};
  own_traits().cost = std::max(1.7, (zero_phase() ? 0.5 : 0.25) * sections());
  const bool single = array.type.scalar == Scalar::f32;
  margin_ = std::max(decay_length(filter.sections, single ? 0x1p-24 : 0x1p-53), filter.padding + 1);
  const auto suffices = [&](double run) {
    return single && !filter.is_share && float32_error(filter.sections, run) < most_float32_error;
  };
  float32_on_cpu_ = suffices(std::numeric_limits<double>::infinity());
  float32_on_gpu_ = float32_on_cpu_ || suffices(most_chunk_points);
}

Cascade::Cascade(std::string name, const ArrayInfo& stored, std::shared_ptr<const levels::LevelOperation> levels,
                 const Cascade& plain)
    : LineOperation(std::move(name), stored, plain.output(), plain.along(),
                    levels && levels->statistics() > 0 ? Need::whole : Need::margin, plain.traits()),
      filter_(plain.filter_),
      levels_(std::move(levels)),
      margin_(plain.margin_),
      float32_on_cpu_(plain.float32_on_cpu_),
      float32_on_gpu_(plain.float32_on_gpu_) {
  if (!levels_) return;
  own_traits().missing = Missing::unfused;
  own_traits().cost += 0.5 * levels_->statistics();
}

Range Cascade::input_range(Range out) const {
  if (need(along()) == Need::whole) return {0, input().shape[along()]};
  if (carries()) return out;
  const bool backward = filter_.course == IirCourse::backward;
  return {out.begin - (backward ? 0 : margin_), out.end + (backward || zero_phase() ? margin_ : 0)};
}

Index Cascade::gpu_scratch_bytes(const Shape& in, const ChunkForm& form) const {
  const Index for_levels = levels_ ? levels_->on_load_bytes(in) : 0;
  const Index length = in[along()];
  const Index chunks = (length - 1) / form.points;
  if (chunks <= 0) return for_levels;
  const Index state = state_size(sections());
  const Index per_chunk = (zero_phase() ? 2 : 1) * state + 1 + std::ssize(form.readouts);
  const Index size = in_float32(Backend::cuda) ? sizeof(float) : sizeof(double);
  const Index scan_states = 1 + 2 * chunks / scan_group;
  return for_levels + count(in) / length * (chunks * per_chunk * size + scan_states * state * Index{sizeof(double)});
}

Index Cascade::scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const {
  if (backend == Backend::cuda) return gpu_scratch_bytes(in, {});
  if (!zero_phase() || count(in) == 0) return 0;
  const Index lanes = std::min(iir_cpu_lanes, iir_cpu_overlap * count(in) / in[along()]);
  const Index size = in_float32(backend) ? sizeof(float) : sizeof(double);
  return lanes * (in[along()] + 2 * filter_.padding) * size;
}

Operations Cascade::decomposed() const {
  return carries() || is_fed() ? Operations{} : one_way_operations(filter_, input(), true);
}

/// A cut inside the line gets a steady start, which is closer to the truth than rest.
IirStart Cascade::start_for(const Call& call, bool at_start) const {
  if (at_start) return filter_.course == IirCourse::causal ? IirStart::rest : IirStart::steady;
  return carries() && call.state != nullptr ? IirStart::carried : IirStart::steady;
}

template <class T, class C>
IirJob<T, C> Cascade::outline_for(const Call& call) const {
  const Range in = call.in.box[along()];
  const Range out = call.out.box[along()];
  const bool at_first = in.begin == 0;
  const bool at_last = in.end == input().shape[along()];
  const bool backward = filter_.course == IirCourse::backward;
  const auto in_lines = lines_of<const T>(call.in, along());
  const auto out_lines = lines_of<T>(call.out, along());
  return {.in = backward ? reversed(in_lines) : in_lines,
          .out = backward ? reversed(out_lines) : out_lines,
          .skipped = backward ? in.end - out.end : out.begin - in.begin,
          .section_count = sections(),
          .anchored = filter_.sections.front().low == 0,
          .zero_phase = zero_phase(),
          .start = start_for(call, backward ? at_last : at_first),
          .pad_before = at_first ? static_cast<int>(filter_.padding) : 0,
          .pad_after = at_last ? static_cast<int>(filter_.padding) : 0,
          .margin = margin_,
          .state = carries() ? reinterpret_cast<double*>(call.state) : nullptr};
}

template <class T, class C>
IirJob<T, C> Cascade::job_for(Context& context, const Call& call, const ChunkForm& form,
                              CascadeTables<C>& tables) const {
  IirJob<T, C> job = outline_for<T, C>(call);
  tables.fill_in(context, filter_.sections, form, job);
#if FRAMEPIPE_CUDA
  if (context.backend() == Backend::cpu) return job;
  job.int16 = call.in.type.scalar == Scalar::i16;
  if (levels_) job.on_load = levels_->on_load(context, call.in);
  job.non_finite = Sentry::relieve(context, call.in);
#endif
  return job;
}

template IirJob<float, float> Cascade::outline_for(const Call&) const;
template IirJob<float, float> Cascade::job_for(Context&, const Call&, const ChunkForm&, CascadeTables<float>&) const;

template <class T, class C>
void Cascade::run_as(Context& context, const Call& call, CascadeTables<C>& tables) const {
  const IirJob<T, C> job = job_for<T, C>(context, call, {.zero_phase = zero_phase()}, tables);
  FRAMEPIPE_ON_BACKEND(context, iir_cpu(context, job), iir_gpu(context, job));
}

void Cascade::run(Context& context, const Call& call) const {
  if (count(call.out.box) == 0) return;
  if (input().type.scalar == Scalar::f64) {
    run_as<double>(context, call, float64_tables_);
  } else if (in_float32(context.backend())) {
    run_as<float>(context, call, float32_tables_);
  } else {
    run_as<float>(context, call, float64_tables_);
  }
}

}  // namespace framepipe
