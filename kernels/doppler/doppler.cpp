#include "kernels/doppler/doppler.hpp"

#include <numeric>

#include "kernels/doppler/maths.hpp"
#include "kernels/levels/kernels.hpp"
#include "kernels/runtime/map.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/shrinking.hpp"

namespace framepipe {
namespace flow {
namespace {

Table<double> hamming_of_sum_one(Index size) {
  std::vector<double> weights(static_cast<std::size_t>(size), 1);
  for (Index i = 0; size > 1 && i < size; ++i) {
    const double turns = static_cast<double>(i) / static_cast<double>(size - 1);
    weights[static_cast<std::size_t>(i)] = 0.54 - 0.46 * std::cos(2 * std::numbers::pi * turns);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return Table(std::move(weights));
}

/// With a threshold, its result is complex: each value, and the root of its power.
class Doppler final : public Operation {
 public:
  Doppler(const ArrayInfo& array, const DopplerMap& map)
      : Operation(
            "doppler", array,
            resized(array, Role::frame, array.shape.frame / map.group, {array.type.scalar, map.threshold.has_value()}),
            {.needs = {Need::margin, map.vector_window > 1 ? Need::margin : Need::point,
                       map.sample_window > 1 ? Need::margin : Need::point},
             .least_safe_input = map.speed_per_radian ? 0 : least_to_square(array.type.scalar),
             .groups_points = {.frame = true}}),
        map_(map),
        weights_{{}, hamming_of_sum_one(map.vector_window), hamming_of_sum_one(map.sample_window)} {}

  Box input_box(const Box& out) const override {
    Box in{{out.frame.begin * map_.group, out.frame.end * map_.group}};
    for (const Role role : {Role::vector, Role::sample}) {
      const Index window = weights_[role].size();
      in[role] =
          intersect(Range{out[role].begin - window / 2, out[role].end + (window - 1) / 2}, {0, input().shape[role]});
    }
    return in;
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& out) const override {
    return windows() * moments * out.frame * in.vector * in.sample * Index{sizeof(double)};
  }

  void run(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) { run_passes<T>(context, call); });
  }

 private:
  int windows() const { return (map_.vector_window > 1 ? 1 : 0) + (map_.sample_window > 1 ? 1 : 0); }

  template <class T>
  void run_passes(Context& context, const Call& call) const {
    int windows_left = windows();
    const auto planes_for = [&](const Box& box) {
      return Planes{windows_left-- > 0 ? context.scratch<double>(moments * count(box)) : nullptr, box, count(box)};
    };
    Pass<T> pass{.in = frames_of<const Complex<T>>(call.in),
                 .group = map_.group,
                 .missing = call.missing,
                 .velocity = map_.speed_per_radian.has_value(),
                 .speed_per_radian = map_.speed_per_radian.value_or(0),
                 .sums = planes_for(with_range(call.in.box, Role::frame, call.out.box.frame)),
                 .out = frames_of<T>(map_.threshold ? part_view(call.out, 0) : call.out),
                 .with_amplitude = map_.threshold.has_value()};
    pass.to = pass.sums;
    FRAMEPIPE_ON_BACKEND(context, run_on_cpu(pass), run_on_gpu(context, pass));
    for (const Role role : {Role::vector, Role::sample}) {
      if (weights_[role].size() == 1) continue;
      pass.weights = context.table(weights_[role]);
      pass.window = static_cast<int>(weights_[role].size());
      pass.across_vectors = role == Role::vector;
      pass.length = input().shape[role];
      pass.from = pass.to;
      pass.to = planes_for(with_range(pass.from.box, role, call.out.box[role]));
      FRAMEPIPE_ON_BACKEND(context, run_on_cpu(pass), run_on_gpu(context, pass));
    }
  }

  DopplerMap map_;
  PerRole<Table<double>> weights_;
};

template <class T>
class MaskWeak final : public Operation, public Gatherer {
 public:
  static constexpr Index peak_bytes = KeepStrong<T>::peak_bytes;

  MaskWeak(const ArrayInfo& pairs, double threshold)
      : Operation("doppler mask", pairs, {pairs.shape, pairs.type.as_real()},
                  {.needs = {Need::point, Need::statistic, Need::statistic},
                   .state_bytes = peak_bytes,
                   .missing = Missing::made}),
        share_(static_cast<T>(std::pow(10, threshold / 20))) {}

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return in.frame * peak_bytes;
  }

  const Gatherer* gatherer() const override { return this; }
  void gather(Context& context, const Call& call) const override {
    const View amplitudes = part_view(call.in, 1);
    FRAMEPIPE_ON_BACKEND(context, levels::frame_peaks_cpu(amplitudes, call.state, peak_bytes),
                         levels::frame_peaks_gpu(context, amplitudes, call.state, peak_bytes));
  }

  void run(Context& context, const Call& whole_call) const override {
    Call call = whole_call;
    if (call.state == nullptr) {
      const Index bytes = call.in.size(Role::frame) * peak_bytes;
      call.state = context.scratch<std::byte>(bytes);
      context.fill_bytes(call.state, 0, bytes);
      gather(context, call);
    }
    const KeepStrong<T> keep{call.state, call.in.box.frame.begin, share_};
    FRAMEPIPE_ON_BACKEND(context, map_on_cpu(call.in, call.out, keep),
                         keep_strong_on_gpu(context, call.in, call.out, keep));
  }

 private:
  T share_;
};

}  // namespace
}  // namespace flow

Operations doppler_map(const ArrayInfo& array, const DopplerMap& map) {
  Operations operations{std::make_shared<flow::Doppler>(array, map)};
  if (!map.threshold) return operations;
  with_precision(array.type.scalar, [&]<class T>(T) {
    operations.push_back(std::make_shared<flow::MaskWeak<T>>(operations.front()->output(), *map.threshold));
  });
  return operations;
}

}  // namespace framepipe
