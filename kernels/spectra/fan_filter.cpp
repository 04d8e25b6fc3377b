// The f-k filter: a transform along each vector, a filter across the vectors, and the transform back.
#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/levels/operation.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/gap_mask.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe {
namespace fft {
namespace {

template <class T>
class FanSteps {
 public:
  FanSteps(const ArrayInfo& array, const std::array<double, 4>& speeds, bool reject)
      : along_(array.shape.sample, array.type), across_(array.shape.vector, array.type.as_complex()), reject_(reject) {
    const auto vectors = static_cast<double>(array.shape.vector);
    const double in_bins = static_cast<double>(array.shape.sample) / vectors;
    constexpr double huge = 1e18;  // Its square is finite in float32.
    const auto speed = [&](double value) { return static_cast<T>(std::min(value * in_bins, huge)); };
    const auto slope = [&](double width) { return static_cast<T>(1 / std::clamp(width * in_bins, 1 / huge, huge)); };
    rule_ = {.slowest = speed(speeds[0]),
             .rise = slope(speeds[1] - speeds[0]),
             .fastest = speed(speeds[3]),
             .fall = slope(speeds[3] - speeds[2]),
             .offset = static_cast<T>(reject ? 1 / vectors : 0),
             .scale = static_cast<T>((reject ? -1 : 1) / vectors)};
  }

  const Transform& along() const { return along_; }
  const Transform& across() const { return across_; }

  void forward(Context& context, const View& samples, const View& bins) const {
    const Segments<T> in = whole_lines<T>(samples, Role::sample);
    SpectrumJob<T> job{rows_of(in), in, whole_lines<T>(bins, Role::sample)};
    // No fan includes 0 Hz, so unless the rest is kept, each line's offset can go before it costs precision.
    job.loading.centred = !reject_;
    along_.run<T>(context, job);
  }

  /// Frames must be the slowest role, so that each run of lines is one frame's frequencies.
  void filter(Context& context, const View& from, const View& to) const {
    const Segments<T> in = whole_lines<T>(from, Role::vector);
    FilterJob<T> job{.rows = rows_of(in), .in = in, .out = whole_lines<T>(to, Role::vector), .rule = Rule::fan};
    job.rows.run = from.size(Role::sample);
    job.fan = rule_;
    job.fan.first_frequency = static_cast<T>(from.box.sample.begin);
    across_.run<T>(context, job);
  }

  void backward(Context& context, const View& bins, const View& samples) const {
    const Segments<T> in = whole_lines<T>(bins, Role::sample);
    const T scale = 1 / static_cast<T>(along_.size());
    along_.run<T>(context, InverseJob<T>{rows_of(in), in, whole_lines<T>(samples, Role::sample), scale});
  }

 private:
  Transform along_;
  Transform across_;
  bool reject_;
  FanRule<T> rule_{};
};

constexpr Order time_major{Role::frame, Role::sample, Role::vector};

Order frames_first(const Order& order, const Shape& shape) {
  return same_storage(order, time_major, shape) && !same_storage(order, all_roles, shape) ? time_major : all_roles;
}

View samples_of(const View& view, Range samples) { return view.slice({view.box.frame, view.box.vector, samples}); }

/// One of the three steps as an operation of its own, for frames that do not fit in memory. Between the steps, each
/// vector's bins are followed by a mask of its missing samples, so that the last step can restore them.
template <class T>
class FanStep final : public Operation {
 public:
  enum class Kind : std::uint8_t { forward, filter, backward };

  FanStep(Kind kind, const ArrayInfo& input, const ArrayInfo& output, std::shared_ptr<const FanSteps<T>> steps)
      : Operation("fk_filter", input, output, {.cost = 4, .lines_wanted = 16}), kind_(kind), steps_(std::move(steps)) {
    const Role along = kind == Kind::filter ? Role::vector : Role::sample;
    own_traits().needs[along] = Need::whole;
    // The transform is linear, so empty vectors can be bridged from the bins of their neighbours.
    if (kind != Kind::backward) own_traits().bridging = Bridging{.along = along, .restores = false};
  }

  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    if (kind_ == Kind::filter) return steps_->across().scratch_bytes(backend, in.frame * in.sample);
    return steps_->along().scratch_bytes(backend, in.frame * in.vector);
  }

  void run(Context& context, const Call& call) const override {
    const Range all = (kind_ == Kind::forward ? call.out : call.in).box.sample;
    const Range bins = intersect(all, {0, steps_->along().bins()});
    const Range mask = intersect(all, {steps_->along().bins(), all.end});
    if (kind_ == Kind::forward) {
      move_gaps(context, call.missing ? call.raw : call.in, samples_of(call.out, mask), false);
      steps_->forward(context, call.in, samples_of(call.out, bins));
    } else if (kind_ == Kind::filter) {
      if (!bins.empty()) steps_->filter(context, samples_of(call.in, bins), samples_of(call.out, bins));
      if (!mask.empty()) copy_view(context, samples_of(call.in, mask), samples_of(call.out, mask));
    } else {
      steps_->backward(context, samples_of(call.in, bins), call.out);
      move_gaps(context, call.out, samples_of(call.in, mask), true);
    }
  }

 private:
  static void move_gaps(Context& context, const View& samples, const View& mask, bool restore) {
    const GapMask<T> job{lines_of<T>(samples, Role::sample), lines_of<Complex<T>>(mask, Role::sample), restore};
    run_items(context, job, job.per_word);
  }

  Kind kind_;
  std::shared_ptr<const FanSteps<T>> steps_;
};

template <class T>
class FanFilter final : public Operation {
 public:
  FanFilter(const ArrayInfo& array, const std::array<double, 4>& speeds, bool reject)
      : Operation("fk_filter", array, array,
                  {.needs = {Need::point, Need::whole, Need::whole},
                   .bridging = Bridging{.across_vectors = true},
                   .cost = 12}),
        steps_(std::make_shared<FanSteps<T>>(array, speeds, reject)) {}

  Order input_order(Backend backend, const Order& at_hand) const override {
    const bool columns = transposes(backend) || input().shape.vector >= steps_->along().fewest_columns(backend);
    return columns ? frames_first(at_hand, input().shape) : all_roles;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index frames = std::min(in.frame, frames_at_once(backend));
    const Index bins = steps_->along().bins();
    const Box box = whole({frames, in.vector, bins});
    const auto spectra = [&](const Order& order) { return span_bytes(pitched_view(nullptr, bin_type(), box, order)); };
    return std::max(spectra(all_roles), spectra(time_major)) +
           std::max(steps_->along().scratch_bytes(backend, frames * in.vector),
                    steps_->across().scratch_bytes(backend, frames * bins));
  }

  Operations decomposed() const override {
    using Kind = typename FanStep<T>::Kind;
    const Index length = steps_->along().bins() + ceil_div(input().shape.sample, GapMask<T>::per_word);
    const ArrayInfo between = resized(input(), Role::sample, length, bin_type());
    return {std::make_shared<FanStep<T>>(Kind::forward, input(), between, steps_),
            std::make_shared<FanStep<T>>(Kind::filter, between, between, steps_),
            std::make_shared<FanStep<T>>(Kind::backward, between, output(), steps_)};
  }

  void run(Context& context, const Call& call) const override {
    const Index at_once = frames_at_once(context.backend());
    const bool to_rows = transposes(context.backend()) && !quick_in_place(context.backend());
    const Order order = to_rows ? time_major : frames_first(call.in.order, input().shape);
    Box part = call.in.box;
    for (Index first = call.in.box.frame.begin; first < call.in.box.frame.end; first += at_once) {
      const ScratchScope scope(context);
      part.frame = {first, std::min(first + at_once, call.in.box.frame.end)};
      const View bins =
          scratch_view(context, bin_type(), {part.frame, part.vector, {0, steps_->along().bins()}}, order);
      steps_->forward(context, call.in.slice(part), bins);
      steps_->filter(context, bins, bins);
      steps_->backward(context, bins, call.out.slice(part));
    }
  }

 private:
  Type bin_type() const { return input().type.as_complex(); }
  /// Whether the transforms along the samples can give the filter across the vectors rows, from either order.
  bool transposes(Backend backend) const {
    return input().shape.vector >= 16 && steps_->along().transposes_freely(backend);
  }
  /// Whether that is not worth it: a vector's transform takes one trip as a row, and the filter no more on columns.
  bool quick_in_place(Backend backend) const {
    const Transform& across = steps_->across();
    return steps_->along().points() <= most_shared_points && is_smooth(steps_->along().size()) &&
           is_smooth(across.size()) && across.fewest_columns(backend) != LineOperation::rows_only;
  }
  Index frames_at_once(Backend backend) const {
    const Index bytes = backend == Backend::cuda ? Index{64} << 20 : Index{512} << 10;
    return std::max<Index>(1, bytes / (input().shape.vector * steps_->along().bins() * bin_type().bytes()));
  }

  std::shared_ptr<const FanSteps<T>> steps_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> fan_filter(const ArrayInfo& array, const std::array<double, 4>& speeds, bool reject) {
  // One vector has only wavenumber 0, which no fan includes.
  if (array.shape.vector == 1) {
    const levels::Level all_or_nothing{.kind = reject ? levels::Kind::scale : levels::Kind::clip,
                                       .a = reject ? 1. : 0.};
    return std::make_shared<levels::LevelOperation>("fk_filter", array, array, std::vector{all_or_nothing});
  }
  return fft::make_in_precision<fft::FanFilter>(array, speeds, reject);
}

}  // namespace framepipe
