// The operations that transform each line in one piece.
#include <algorithm>
#include <numbers>

#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/mean_sign.hpp"
#include "kernels/spectra/prelude.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/spectra/transforming.hpp"
#include "kernels/summary/summary.hpp"

namespace framepipe {
namespace fft {
namespace {

template <class T>
class Spectrum final : public TransformOperation {
 public:
  /// With `detection`, the result is each bin's `abs` or `power`.
  Spectrum(const ArrayInfo& array, Role along, Index size, Index rotation, const Prelude<T>& prelude = {},
           std::optional<ValueFunction> detection = {})
      : TransformOperation(
            prelude.name + (!detection                        ? "fft"
                            : detection == ValueFunction::abs ? "fft+abs"
                                                              : "fft+power"),
            array, resized(array, along, array.type.complex ? size : size / 2 + 1, {array.type.scalar, !detection}),
            along, Need::whole, size, array.type),
        rotation_(rotation),
        prelude_(prelude),
        detection_(detection) {}

  Missing missing() const override { return prelude_.missing(); }
  std::optional<Bridging> bridging() const override {
    if (prelude_.sign) return std::nullopt;  // It would turn a line with no values into numbers.
    return Bridging{.along = along(), .restores = false};
  }
  double cost() const override { return 3; }

  std::shared_ptr<const Operation> after(const Operation& previous) const override {
    const auto prelude = prelude_.after(previous, along(), transform());
    return prelude ? std::make_shared<Spectrum>(input(), along(), transform().size(), rotation_, *prelude, detection_)
                   : nullptr;
  }
  std::shared_ptr<const Operation> fused_with(Backend /*backend*/, const Operation& next) const override {
    if (detection_ || (next.name() != "abs" && next.name() != "power")) return nullptr;
    const ValueFunction function = next.name() == "abs" ? ValueFunction::abs : ValueFunction::power;
    return std::make_shared<Spectrum>(input(), along(), transform().size(), rotation_, prelude_, function);
  }

  void run(Context& context, const Call& call) const override {
    Segments<T> in = whole_lines<T>(call.in, along());
    in.used = std::min(in.used, transform().size());
    transform().template run<T>(context, SpectrumJob<T>{rows_of(in),
                                                        in,
                                                        whole_lines<T>(call.out, along()),
                                                        rotation_,
                                                        prelude_.loading(context),
                                                        {detection_ == ValueFunction::abs}});
  }

 private:
  Index rotation_;
  Prelude<T> prelude_;
  std::optional<ValueFunction> detection_;
};

template <class T>
FilterJob<T> filter_of_lines(const Call& call, Role along) {
  const Segments<T> in = whole_lines<T>(call.in, along);
  return {rows_of(in), in, whole_lines<T>(call.out, along)};
}

template <class T>
class Whiten final : public TransformOperation {
 public:
  Whiten(const ArrayInfo& array, Role along, Range band, const Prelude<T>& prelude = {})
      : TransformOperation(prelude.name + "whiten", array, array, along, Need::whole, array.shape[along], array.type),
        band_(band),
        prelude_(prelude),
        means_(band.begin == 0 ? stack_points(array, along, array.shape[along]) : nullptr) {}

  Missing missing() const override { return prelude_.missing(); }
  std::optional<Bridging> bridging() const override { return Bridging{.along = along()}; }

  std::shared_ptr<const Operation> after(const Operation& previous) const override {
    const auto prelude = prelude_.after(previous, along(), transform());
    return prelude && !means_ ? std::make_shared<Whiten>(input(), along(), band_, *prelude) : nullptr;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index bytes = TransformOperation::scratch_bytes(backend, in, out);
    if (!means_) return bytes;
    Shape lines = in;
    lines[along()] = 1;
    return bytes + means_->scratch_bytes(backend, in, lines) + 2 * count(lines) * Index{sizeof(T)};
  }

  void run(Context& context, const Call& call) const override {
    FilterJob<T> job = filter_of_lines<T>(call, along());
    job.loading = prelude_.loading(context);
    // A constant changes only bin 0. Without it, an offset costs no precision, and a constant line leaves no rounding
    // errors to be scaled up.
    job.loading.centred = prelude_.weights.empty();
    job.rule = Rule::whiten;
    job.whiten = {
        1 / static_cast<T>(transform().size()), transform().size(), {std::max<Index>(band_.begin, 1), band_.end}};
    transform().template run<T>(context, job);
    if (means_) add_bin_zero(context, call);
  }

 private:
  void add_bin_zero(Context& context, const Call& call) const {
    const ScratchScope scope(context);
    const View means = scratch_view(context, call.in.type, with_range(call.in.box, along(), {0, 1}), call.in.order);
    means_->run(context, {call.in, means, call.missing});
    run_items(context, AddMeanSign<T>{lines_of<const T>(means, along()), lines_of<T>(call.out, along())}, 1);
  }

  Range band_;
  Prelude<T> prelude_;
  std::shared_ptr<const Operation> means_;  ///< If the band includes bin 0.
};

/// The Hilbert transform of period `period` is a convolution, and a line of `length` meets only the lags below that.
/// So any size from 2 * length - 1 up gives the same result, and a fast one can stand in for an awkward period.
Index hilbert_size(Index length, Index period) {
  constexpr Index longest_response = Index{1} << 20;  // Beyond this its table would cost more than it saves.
  const bool paired = period % 2 == 0 && period >= 4;
  // A library takes the longest lines at either size, and it is also quick with the primes up to 13.
  const bool quick = is_smooth(period, 2 * length > most_residue_size ? 13 : 5);
  if (paired && (quick ? period <= 4 * length : length > longest_response)) return period;
  return fast_size(2 * length - 1, false);
}

std::vector<Complex<double>> hilbert_response(Index length, Index period, Index size) {
  std::vector<Complex<double>> response(static_cast<std::size_t>(size));
  const auto n = static_cast<double>(period);
  for (Index lag = 1; lag < length; ++lag) {
    // The response is odd and periodic; near the period, the angle would lose its precision.
    const Index near = std::min(lag, period - lag);
    const double angle = std::numbers::pi * static_cast<double>(near) / n;
    const bool odd = near % 2 == 1;
    double value = odd ? 2 / std::tan(angle) : 0;
    if (period % 2 == 1) value = odd ? 1 / std::tan(angle / 2) : -std::tan(angle / 2);
    value /= near == lag ? n : -n;
    response[static_cast<std::size_t>(lag)].re = value;
    response[static_cast<std::size_t>(size - lag)].re = -value;
  }
  return response;
}

template <class T>
class Analytic final : public TransformOperation {
 public:
  Analytic(const ArrayInfo& array, Role along, Index period, bool magnitude)
      : TransformOperation(magnitude ? "envelope" : "analytic", array,
                           {array.shape, magnitude ? array.type : array.type.as_complex()}, along, Need::whole,
                           hilbert_size(array.shape[along], period), array.type),
        period_(period) {}

  std::optional<Bridging> bridging() const override { return Bridging{.along = along()}; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index table_bytes = transform().size() == period_ ? 0 : transform().bins() * transform().slot_bytes();
    return TransformOperation::scratch_bytes(backend, in, out) + table_bytes;
  }

  std::shared_ptr<const Operation> after(const Operation& previous) const override {
    const auto* level = dynamic_cast<const levels::LevelOperation*>(&previous);
    const bool demeans = level != nullptr && level->levels().size() == 1 &&
                         level->levels()[0].kind == levels::Kind::mean && level->levels()[0].role == along() &&
                         previous.input().type == input().type;
    if (!demeans || transform().size() != period_ || input().shape[along()] != period_) return nullptr;
    return std::make_shared<Demeaned>(std::make_shared<levels::LevelOperation>(*level), shared_from_this());
  }

  void run(Context& context, const Call& call) const override { apply(context, call, false); }

 private:
  /// The mean is bin 0, so it costs nothing to find.
  class Demeaned final : public Shortcut {
   public:
    using Shortcut::Shortcut;
    Need need(Role role) const override { return second().need(role); }
    std::optional<Bridging> bridging() const override { return second().bridging(); }
    void run(Context& context, const Call& call) const override {
      dynamic_cast<const Analytic&>(second()).apply(context, call, true);
    }
  };

  void apply(Context& context, const Call& call, bool demean) const {
    FilterJob<T> job = filter_of_lines<T>(call, along());
    job.loading.centred = demean;
    job.finish = output().type.complex ? Finish::analytic : Finish::envelope;
    if (transform().size() == period_) {
      job.rule = Rule::hilbert;
      job.hilbert = {1 / static_cast<T>(period_)};
    } else {
      std::call_once(designed_, [&] {
        gains_ = gains_of<T>(hilbert_response(input().shape[along()], period_, transform().size()), transform());
      });
      job.gain = {context.table(gains_)};
    }
    transform().template run<T>(context, job);
  }

  Index period_;
  mutable std::once_flag designed_;
  mutable Table<Complex<T>> gains_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> spectrum(const ArrayInfo& array, Role along, Index size, bool centred) {
  return fft::make_in_precision<fft::Spectrum>(array, along, size, centred ? (size - size / 2) % size : 0);
}

std::shared_ptr<const Operation> analytic_signal(const ArrayInfo& array, Role along, Index pad, bool magnitude) {
  return fft::make_in_precision<fft::Analytic>(array, along, array.shape[along] + pad, magnitude);
}

std::shared_ptr<const Operation> whiten(const ArrayInfo& array, Role along, Range band) {
  return fft::make_in_precision<fft::Whiten>(array, along, band);
}

}  // namespace framepipe
