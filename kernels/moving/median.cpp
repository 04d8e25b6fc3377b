#include "kernels/moving/median.hpp"

#include "kernels/moving/moving.hpp"
#include "kernels/runtime/line_loops.hpp"

namespace framepipe {
namespace {

using moving::MedianResult;
using moving::Window;

template <class T>
Lines<T> unwanted(Lines<T> lines) {
  lines.data = nullptr;
  return lines;
}

template <class T>
void find_medians(Context& context, const moving::Medians<T>& medians) {
  const ScratchScope scope(context);
  FRAMEPIPE_ON_BACKEND(context, medians_on_cpu(context, medians), medians_on_gpu(context, medians));
}

class MedianOperation : public LineOperation {
 public:
  MedianOperation(const char* name, const ArrayInfo& array, Role along, Index window, MedianResult result,
                  double threshold = 0)
      : LineOperation(name, array, array, along, Need::margin, {.lines_wanted = 16}),
        window_(Window::centred(window, array.shape[along])),
        result_(result),
        threshold_(threshold) {
    own_traits().cost = std::min(2 + static_cast<double>(window_.size()) / 8, 30.0);
  }

  void run(Context& context, const Call& call) const final {
#if FRAMEPIPE_CUDA
    if (is_one_kernel(context.backend())) {
      return with_precision(input().type.scalar, [&]<class T>(T) {
        moving::short_medians_on_gpu<T>(context, {lines_of<const T>(call.in, along()), lines_of<T>(call.out, along()),
                                                  window_, result_, threshold_});
      });
    }
#endif
    run_in_steps(context, call);
  }

  Range input_range(Range out) const override { return window_.around(out); }
  Index fewest_columns(Backend /*backend*/) const override { return 8; }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index length = std::max<Index>(in[along()], 1);
    const Index bytes = input().type.bytes();
#if FRAMEPIPE_CUDA
    if (backend == Backend::cuda)
      return moving::median_scratch_on_gpu(window_.size(), length, count(in) / length, bytes);
#endif
    return backend == Backend::cpu ? moving::median_scratch_on_cpu(window_.size(), length, bytes) : 0;
  }

 protected:
  const Window& window() const { return window_; }
  MedianResult result() const { return result_; }
  double threshold() const { return threshold_; }
  bool is_one_kernel(Backend backend) const {
    return backend == Backend::cuda && window_.size() <= moving::longest_short_median(input().type.bytes());
  }

 private:
  virtual void run_in_steps(Context& context, const Call& call) const = 0;

  Window window_;
  MedianResult result_;
  double threshold_;
};

class MovingMedian final : public MedianOperation {
 public:
  using MedianOperation::MedianOperation;

 private:
  void run_in_steps(Context& context, const Call& call) const override {
    const bool subtracts = result() == MedianResult::residual;
    with_precision(input().type.scalar, [&]<class T>(T) {
      const Lines<T> out = lines_of<T>(call.out, along());
      find_medians<T>(context, {lines_of<const T>(call.in, along()), subtracts ? unwanted(out) : out,
                                subtracts ? out : unwanted(out), window(), false});
    });
  }
};

class Despike final : public MedianOperation {
 public:
  Despike(const ArrayInfo& array, Role along, Index window, double threshold)
      : MedianOperation("despike", array, along, window, MedianResult::despiked, threshold) {
    own_traits().cost = 2 * traits().cost + 3;
  }

  Range input_range(Range out) const override { return window().around(window().around(out)); }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    if (is_one_kernel(backend)) return 0;
    const Index padded_bytes = count(in) * input().type.bytes() * 17 / 16;
    return MedianOperation::scratch_bytes(backend, in, out) + 2 * padded_bytes;
  }

 private:
  void run_in_steps(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) { run_as<T>(context, call); });
  }

  template <class T>
  void run_as(Context& context, const Call& call) const {
    Box wider = call.out.box;
    wider[along()] = intersect(window().around(wider[along()]), call.in.box[along()]);
    View median = pitched_view(nullptr, input().type, wider, call.in.order);
    View distance = median;
    median.data = context.scratch<std::byte>(span_bytes(median));
    distance.data = context.scratch<std::byte>(span_bytes(distance));

    const Lines<T> out = lines_of<T>(call.out, along());
    find_medians<T>(context, {lines_of<const T>(call.in, along()), lines_of<T>(median, along()),
                              lines_of<T>(distance, along()), window(), true});
    find_medians<T>(context, {lines_of<const T>(distance, along()), out, unwanted(out), window(), false});
    const auto own = [&](const View& view) { return lines_of<const T>(view.slice(call.out.box), along()); };
    const moving::Spikes<T> spikes{own(call.in), own(median), own(distance), out, threshold()};
    FRAMEPIPE_ON_BACKEND(context, replace_spikes_on_cpu(spikes), replace_spikes_on_gpu(context, spikes));
  }
};

}  // namespace

std::shared_ptr<const Operation> moving_median(const ArrayInfo& array, Role along, Index window) {
  return std::make_shared<MovingMedian>("moving median", array, along, window, MedianResult::median);
}

std::shared_ptr<const Operation> subtract_moving_median(const ArrayInfo& array, Role along, Index window) {
  return std::make_shared<MovingMedian>("subtract moving median", array, along, window, MedianResult::residual);
}

std::shared_ptr<const Operation> despike(const ArrayInfo& array, Role along, Index window, double threshold) {
  return std::make_shared<Despike>(array, along, window, threshold);
}

}  // namespace framepipe
