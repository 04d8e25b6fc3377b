#include "kernels/levels/operation.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/levels/kernels.hpp"

namespace framepipe::levels {
namespace {

constexpr Index most_shares = 16;
constexpr Index most_lines = 4096;
constexpr Index cached_bytes = 128 << 10;
/// A result this large will have left the cache before anything reads it. Tiles of fused steps are smaller.
constexpr Index uncached_bytes = 12 << 20;

/// Few long lines are shared out among the threads by stretches of points.
Index share_count(const Shape& shape, Role along) {
  if (thread_limit() == 1) return 1;
  return std::clamp<Index>(std::min(count(shape) >> 20, shape[along] >> 12), 1, most_shares);
}

void for_each_share(const Program& program, const Box& box, FunctionRef<void(Index, const Box&, double)> task) {
  const Range points = box[program.along];
  const Index length = ceil_div(points.size(), share_count(shape_of(box), program.along));
  parallel_ranges(points.size(), length, [&](Range share) {
    Box part = box;
    part[program.along] = {points.begin + share.begin, points.begin + share.end};
    task(share.begin / length, part, program.centre - static_cast<double>(share.begin));
  });
}

State* zeroed_states(Context& context, Index entries) {
  auto* states = context.scratch<State>(entries);
  context.fill_bytes(states, 0, entries * static_cast<Index>(sizeof(State)));
  return states;
}

void gather_shared(Context& context, const Program& program, const View& in, bool missing, State* states) {
  const Kind kind = program.steps[0].kind;
  const Index lines = count(in.box) / in.size(program.along);
  const Index further = (share_count(in.shape(), program.along) - 1) * lines;
  State* partial = zeroed_states(context, further);
  for_each_share(program, in.box, [&](Index share, const Box& part, double centre) {
    State* into = share == 0 ? states : partial + (share - 1) * lines;
    gather_cpu(kind, program.along, centre, in.slice(part), missing, into);
  });
  with_statistic(kind, [&]<Kind K>(KindTag<K>) {
    for (Index i = 0; i < further; ++i) merge<K, Complex<double>>(states[i % lines].sums, partial[i].sums);
  });
}

void fit_cpu(const Program& program, Type type, State* states, Index lines) {
  with_statistic(program.steps[0].kind, [&]<Kind K>(KindTag<K>) {
    for (Index i = 0; i < lines; ++i) {
      states[i].fit = type.complex ? fit_of<K, Complex<double>>(states[i].sums) : fit_of<K, double>(states[i].sums);
    }
  });
}

void remove_shared(const Program& program, const View& in, const View& out, const State* states, bool stream) {
  for_each_share(program, in.box, [&](Index /*share*/, const Box& part, double centre) {
    remove_cpu(program.steps[0].kind, program.along, centre, in.slice(part), out.slice(part), states, stream);
  });
}

/// As many whole lines as stay in cache between the two passes. Columns that cannot are taken wide instead.
Shape line_group(const View& in, Role along) {
  const Index fitting = cached_bytes / (in.size(along) * in.type.bytes());
  const bool rows = in.stride[along] == 1;
  Shape group = in.shape();
  group[along] = 1;
  group = run_shape(group, in.order,
                    rows            ? std::min(fitting, most_lines)
                    : fitting >= 64 ? std::min(fitting / 64 * 64, most_lines)
                                    : most_lines);
  group[along] = in.size(along);
  return group;
}

void run_cpu(Context& context, const Program& program, const Call& call) {
  if (program.statistics == 0) return apply_cpu(program.steps[0], call.in, call.out);
  const bool stream = count(call.out.box) * call.out.type.bytes() >= uncached_bytes;
  if (call.state != nullptr)
    return remove_shared(program, call.in, call.out, reinterpret_cast<State*>(call.state), stream);
  const Tiling groups(call.in.box, line_group(call.in, program.along), call.in.order);
  for (Index i = 0; i < groups.size(); ++i) {
    const ScratchScope scope(context);
    const View in = call.in.slice(groups[i]);
    const Index lines = count(in.box) / in.size(program.along);
    State* states = zeroed_states(context, lines);
    gather_shared(context, program, in, call.missing, states);
    fit_cpu(program, in.type, states, lines);
    remove_shared(program, in, call.out.slice(in.box), states, stream);
  }
}

void weights_cpu(const Weights& weights, Range points, Index length, Scalar precision, void* table) {
  // Most of a Tukey window is flat, which matters where a block holds few lines.
  Range flat = intersect(points, flat_points(weights, length));
  if (flat.empty()) flat = {points.end, points.end};
  with_precision(precision, [&]<class T>(T) {
    T* values = static_cast<T*>(table);
    std::fill_n(values + (flat.begin - points.begin), flat.size(), T{1});
    for (const Range part : {Range{points.begin, flat.begin}, Range{flat.end, points.end}}) {
      for (Index point = part.begin; point < part.end; ++point) {
        values[point - points.begin] = weight_at<T>(weights, point, length);
      }
    }
  });
}

}  // namespace

Range flat_points(const Weights& weights, Index length) {
  const auto slope = static_cast<Index>(weights.fraction * static_cast<double>(length)) + 2;
  return weights.kind == Weights::Kind::tukey && 2 * slope < length ? Range{slope, length - slope} : Range{};
}

LevelOperation::LevelOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output,
                               std::vector<Level> levels)
    : Operation(std::move(name), input, output, {.wide_tiles = true}), levels_(std::move(levels)) {
  Traits& own = own_traits();
  own.least_safe_input = levels_.front().least_safe_input;
  for (const Level& level : levels_) {
    if (level.kind == Kind::fill) own.missing = Missing::removed;
    own.uses_length[level.role] |= level.uses_length;
    own.uses_position[level.role] |= level.uses_length || !level.factors_32.empty() || !level.factors_64.empty();
    if (!is_statistic(level.kind)) continue;
    ++statistics_;
    along_ = level.role;
    own.needs[along_] = Need::statistic;
    own.state_bytes += sizeof(State);
    own.cost = 1.3;
  }
}

Order LevelOperation::input_order(Backend backend, const Order& at_hand) const {
  const Shape& shape = input().shape;
  const bool narrow = backend == Backend::cpu && statistics_ > 0 && shape[fastest_role(at_hand, shape)] < 8;
  return narrow && shape[along_] >= 32 ? with_fastest(at_hand, along_) : at_hand;
}

Index LevelOperation::scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const {
  Index bytes = 0;
  for (const Level& level : levels_) bytes += level.weights ? in[level.role] * bytes_of(output().type.scalar) : 0;
  if (statistics_ == 0) return bytes;
#if FRAMEPIPE_CUDA
  if (backend == Backend::cuda) {
    const bool keeps_values = statistics_ > 1 || !is_statistic(levels_.front().kind);
    const Index values = keeps_values ? count(in) * output().type.bytes() : 0;
    return bytes + values + values / 16 + gpu_scratch_bytes(in, along_, statistics_);
  }
#endif
  static_cast<void>(backend);
  return bytes + count(in) / in[along_] * share_count(in, along_) * traits().state_bytes;
}

const void* LevelOperation::table_for(Context& context, const Level& level, Range points) const {
  if (!level.factors_32.empty()) return context.table(level.factors_32) + points.begin;
  if (!level.factors_64.empty()) return context.table(level.factors_64) + points.begin;
  if (!level.weights) return nullptr;
  const Scalar precision = output().type.scalar;
  const Index length = input().shape[level.role];
  void* table = context.scratch<std::byte>(points.size() * bytes_of(precision));
  FRAMEPIPE_ON_BACKEND(context, weights_cpu(*level.weights, points, length, precision, table),
                       weights_gpu(context, *level.weights, points, length, precision, table));
  return table;
}

Program LevelOperation::program_for(Context& context, const Box& box) const {
  Program program{};
  for (const Level& level : levels_) {
    const Range points = box[level.role];
    const double* offsets = level.offsets.empty() ? nullptr : context.table(level.offsets) + points.begin;
    program.steps.at(static_cast<std::size_t>(program.size++)) = {
        level.kind, level.role, level.a, level.b, level.c, table_for(context, level, points), offsets};
  }
  program.statistics = statistics_;
  program.along = along_;
  program.centre = static_cast<double>(input().shape[along_] - 1) / 2 - static_cast<double>(box[along_].begin);
  return program;
}

bool LevelOperation::applies_on_load(Role role) const {
  const bool fits = levels_.front().kind == Kind::mean || levels_.front().kind == Kind::trend;
  const Level& last = levels_.back();
  const bool weighs = last.kind == Kind::scale && (last.weights || !last.factors_32.empty());
  return output().type == Type{Scalar::f32} && std::ssize(levels_) == int{fits} + int{weighs} &&
         levels_.front().role == role && last.role == role;
}

OnLoad LevelOperation::on_load(Context& context, const View& in) const {
  const Program program = program_for(context, in.box);
  const Level& last = levels_.back();
  const Index first = in.box[last.role].begin;
  OnLoad result{.centre = program.centre,
                .weights = static_cast<const float*>(program.steps.at(levels_.size() - 1).table),
                .ones = {last.ones.begin - first, last.ones.end - first}};
#if FRAMEPIPE_CUDA
  if (statistics_ > 0) result.fits = whole_line_fits_gpu(context, program, in, output().type);
#endif
  return result;
}

void LevelOperation::run(Context& context, const Call& call) const {
  const Program program = program_for(context, call.in.box);
  FRAMEPIPE_ON_BACKEND(context, run_cpu(context, program, call),
                       run_gpu(context, program, call.in, call.out, reinterpret_cast<const State*>(call.state)));
}

void LevelOperation::gather(Context& context, const Call& call) const {
  const Program program = program_for(context, call.in.box);
  auto* states = reinterpret_cast<State*>(call.state);
  FRAMEPIPE_ON_BACKEND(context, gather_shared(context, program, call.in, call.missing, states),
                       gather_gpu(context, program, call.in, output().type, states, call.round));
}

void LevelOperation::end_round(Context& context, const Call& call) const {
  const Program program = program_for(context, {});
  auto* states = reinterpret_cast<State*>(call.state);
  const Index lines = state_count(*this, call.own);
  FRAMEPIPE_ON_BACKEND(context, fit_cpu(program, output().type, states, lines),
                       fit_gpu(context, program, states, lines, call.round));
}

}  // namespace framepipe::levels
