#include "kernels/spectra/planes.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/gap_mask.hpp"

namespace framepipe::fft {
namespace {

Order frames_first(const Order& order, const Shape& shape) {
  return same_storage(order, time_major, shape) && !same_storage(order, all_roles, shape) ? time_major : all_roles;
}

/// One of the three steps as an operation of its own, for frames that do not fit in memory. Between the steps, each
/// line's bins are followed by a mask of its missing values, so that the last step can restore them.
class PlaneStep final : public Operation {
 public:
  enum class Kind : std::uint8_t { forward, filter, backward };

  PlaneStep(const std::string& name, Kind kind, const ArrayInfo& input, const ArrayInfo& output,
            const std::shared_ptr<const PlaneSteps>& steps)
      : Operation(name, input, output, {.cost = 4, .lines_wanted = 16}), kind_(kind), steps_(steps) {
    own_traits().needs[kind == Kind::filter ? steps->inner() : steps->outer()] = Need::whole;
    const bool across_first = steps->outer() == Role::vector;
    if (kind == Kind::forward) {
      own_traits().bridging =
          Bridging{.restores = false, .across_vectors = across_first, .ignores_offsets = steps->centred()};
    }
    // The transform is linear, so empty vectors can be bridged from the bins of their neighbours.
    if (kind == Kind::filter && !across_first) {
      own_traits().bridging = Bridging{.along = Role::vector, .restores = false};
    }
  }

  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    if (kind_ == Kind::filter) return steps_->filter_scratch_bytes(backend, in);
    return steps_->transform().scratch_bytes(backend, in.frame * in[steps_->inner()]);
  }

  void run(Context& context, const Call& call) const override {
    const Range all = (kind_ == Kind::forward ? call.out : call.in).box[steps_->outer()];
    const Range bins = intersect(all, {0, steps_->transform().bins()});
    const Range mask = intersect(all, {steps_->transform().bins(), all.end});
    if (kind_ == Kind::forward) {
      move_gaps(context, call.missing ? call.raw : call.in, part(call.out, mask), false);
      steps_->forward(context, call.in, part(call.out, bins));
    } else if (kind_ == Kind::filter) {
      if (!bins.empty()) steps_->filter(context, part(call.in, bins), part(call.out, bins));
      if (!mask.empty()) copy_view(context, part(call.in, mask), part(call.out, mask));
    } else {
      steps_->backward(context, part(call.in, bins), call.out);
      move_gaps(context, call.out, part(call.in, mask), true);
    }
  }

 private:
  View part(const View& view, Range points) const { return view.slice(with_range(view.box, steps_->outer(), points)); }

  void move_gaps(Context& context, const View& values, const View& mask, bool restore) const {
    with_precision(values.type.scalar, [&]<class T>(T) {
      const GapMask<T> job{lines_of<T>(values, steps_->outer()), lines_of<Complex<T>>(mask, steps_->outer()), restore};
      run_items(context, job, job.per_word);
    });
  }

  Kind kind_;
  std::shared_ptr<const PlaneSteps> steps_;
};

class PlaneFilter final : public Operation {
 public:
  PlaneFilter(const std::string& name, const std::shared_ptr<const PlaneSteps>& steps)
      : Operation(name, steps->array(), steps->array(),
                  {.needs = {Need::point, Need::whole, Need::whole},
                   .bridging = Bridging{.across_vectors = true, .ignores_offsets = steps->centred()},
                   .cost = 12}),
        steps_(steps),
        bins_(resized(input(), steps->outer(), steps->transform().bins(), input().type.as_complex())) {}

  Order input_order(Backend backend, const Order& at_hand) const override {
    return steps_->reads_any_order(backend) ? frames_first(at_hand, input().shape) : all_roles;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Shape bins{std::min(in.frame, frames_at_once(backend)), bins_.shape.vector, bins_.shape.sample};
    const auto bytes = [&](const Order& order) {
      return span_bytes(pitched_view(nullptr, bins_.type, whole(bins), order));
    };
    return std::max(bytes(all_roles), bytes(time_major)) +
           std::max(steps_->transform().scratch_bytes(backend, bins.frame * bins[steps_->inner()]),
                    steps_->filter_scratch_bytes(backend, bins));
  }

  Operations decomposed() const override {
    using Kind = PlaneStep::Kind;
    ArrayInfo between = bins_;
    between.shape[steps_->outer()] += ceil_div(input().shape[steps_->outer()], GapMask<float>::per_word);
    return {std::make_shared<PlaneStep>(name(), Kind::forward, input(), between, steps_),
            std::make_shared<PlaneStep>(name(), Kind::filter, between, between, steps_),
            std::make_shared<PlaneStep>(name(), Kind::backward, between, output(), steps_)};
  }

  void run(Context& context, const Call& call) const override {
    const Index at_once = frames_at_once(context.backend());
    const Order order = steps_->bins_order(context.backend(), frames_first(call.in.order, input().shape));
    Box part = call.in.box;
    for (Index first = call.in.box.frame.begin; first < call.in.box.frame.end; first += at_once) {
      const ScratchScope scope(context);
      part.frame = {first, std::min(first + at_once, call.in.box.frame.end)};
      const View bins =
          scratch_view(context, bins_.type, with_range(whole(bins_.shape), Role::frame, part.frame), order);
      steps_->forward(context, call.in.slice(part), bins);
      steps_->filter(context, bins, bins);
      steps_->backward(context, bins, call.out.slice(part));
    }
  }

 private:
  Index frames_at_once(Backend backend) const {
    const Index bytes = backend == Backend::cuda ? Index{64} << 20 : Index{512} << 10;
    return std::max<Index>(1, bytes / (bins_.shape.vector * bins_.shape.sample * bins_.type.bytes()));
  }

  std::shared_ptr<const PlaneSteps> steps_;
  ArrayInfo bins_;
};

}  // namespace

void PlaneSteps::forward(Context& context, const View& values, const View& bins) const {
  with_precision(values.type.scalar, [&]<class T>(T) {
    const Segments<T> in = whole_lines<T>(values, outer_);
    SpectrumJob<T> job{rows_of(in), in, whole_lines<T>(bins, outer_)};
    job.loading.centred = centred_;
    transform_.run<T>(context, job);
  });
}

void PlaneSteps::backward(Context& context, const View& bins, const View& values) const {
  with_precision(values.type.scalar, [&]<class T>(T) {
    const Segments<T> in = whole_lines<T>(bins, outer_);
    const T scale = 1 / static_cast<T>(transform_.size());
    transform_.run<T>(context, InverseJob<T>{rows_of(in), in, whole_lines<T>(values, outer_), scale});
  });
}

std::shared_ptr<const Operation> plane_filter(const std::string& name, const std::shared_ptr<const PlaneSteps>& steps) {
  return std::make_shared<PlaneFilter>(name, steps);
}

}  // namespace framepipe::fft
