// The operations that transform each line in one piece.
#include <algorithm>
#include <numbers>

#include "kernels/fft/gains.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/matrix_shape.hpp"
#include "kernels/fusion/rule.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/mean_sign.hpp"
#include "kernels/spectra/prelude.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/spectra/transforming.hpp"
#include "kernels/summary/summary.hpp"
#include "kernels/values/values.hpp"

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
        detection_(detection) {
    own_traits().missing = prelude.missing();
    // A sign would turn a line with no values into numbers.
    if (!prelude.sign) own_traits().bridging = Bridging{.along = along, .restores = false};
    own_traits().cost = 3;
  }

  bool can_load(const Operation& previous) const { return prelude_.can_follow(previous, along()); }
  std::shared_ptr<const Operation> loading(const levels::LevelOperation& previous) const {
    return std::make_shared<Spectrum>(input(), along(), transform().size(), rotation_,
                                      prelude_.following(previous, transform()), detection_);
  }
  std::shared_ptr<const Operation> storing(std::optional<ValueFunction> detection) const {
    return std::make_shared<Spectrum>(input(), along(), transform().size(), rotation_, prelude_, detection);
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
        means_(band.begin == 0 ? stack_points(array, along, std::nullopt) : nullptr) {
    own_traits().missing = prelude.missing();
    own_traits().bridging = Bridging{.along = along, .ignores_offsets = prelude.name.empty()};
  }

  bool can_load(const Operation& previous) const { return !means_ && prelude_.can_follow(previous, along()); }
  std::shared_ptr<const Operation> loading(const levels::LevelOperation& previous) const {
    return std::make_shared<Whiten>(input(), along(), band_, prelude_.following(previous, transform()));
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
    add_offsets_back(context, call, along(), means, along(), 1);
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
  // Beyond one tile, the primes up to 13 are quick too, as they are in the longest lines at any size.
  constexpr Index longest_in_tile = 32768;
  constexpr Index longest_doubled = 163840;
  const bool wider_primes = length > longest_doubled || (length > longest_in_tile && matrix_shape(period).has_value());
  const bool quick = is_smooth(period, wider_primes ? 13 : 5);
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
        period_(period) {
    own_traits().bridging = Bridging{.along = along};
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index table_bytes = transform().size() == period_ ? 0 : transform().bins() * transform().slot_bytes();
    return TransformOperation::scratch_bytes(backend, in, out) + table_bytes;
  }

  /// Whether bin 0 is the line's mean.
  bool is_unpadded() const { return transform().size() == period_ && input().shape[along()] == period_; }

  void run(Context& context, const Call& call) const override { apply(context, call, false); }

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

 private:
  Index period_;
  mutable std::once_flag designed_;
  mutable Table<Complex<T>> gains_;
};

/// The mean is bin 0, so it costs nothing to find.
template <class T>
class Demeaned final : public Shortcut {
 public:
  using Shortcut::Shortcut;
  void run(Context& context, const Call& call) const override {
    dynamic_cast<const Analytic<T>&>(inner()).apply(context, call, true);
  }

  static bool matches(const Neighbours& pair) {
    const auto mean = pair.first_as<levels::LevelOperation>();
    const auto analytic = pair.second_as<Analytic<T>>();
    return mean && analytic && mean->only_removes_mean(analytic->along()) &&
           mean->input().type == analytic->input().type && analytic->is_unpadded();
  }
  static std::shared_ptr<const Operation> rewrite(const Neighbours& pair) { return std::make_shared<Demeaned>(pair); }
};

/// A transform does the level steps before it as it loads.
template <class Loader>
struct LevelsOnLoad {
  static bool matches(const Neighbours& pair) {
    const auto loader = pair.second_as<Loader>();
    return loader && loader->can_load(*pair.first);
  }
  static std::shared_ptr<const Operation> rewrite(const Neighbours& pair) {
    return pair.second_as<Loader>()->loading(*pair.first_as<levels::LevelOperation>());
  }
};
template <class T>
using LevelsBeforeSpectrum = LevelsOnLoad<Spectrum<T>>;
template <class T>
using LevelsBeforeWhitening = LevelsOnLoad<Whiten<T>>;

template <class T>
struct MagnitudeOnStore {
  static bool matches(const Neighbours& pair) {
    const std::optional<ValueFunction> function = real_function_of(*pair.second);
    return pair.first_as<Spectrum<T>>() && pair.first->output().type.complex &&
           (function == ValueFunction::abs || function == ValueFunction::power);
  }
  static std::shared_ptr<const Operation> rewrite(const Neighbours& pair) {
    return pair.first_as<Spectrum<T>>()->storing(real_function_of(*pair.second));
  }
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

FusionRule levels_before_spectrum_rule() {
  return in_either_precision<fft::LevelsBeforeSpectrum>("levels-before-spectrum");
}
FusionRule levels_before_whitening_rule() {
  return in_either_precision<fft::LevelsBeforeWhitening>("levels-before-whitening");
}
FusionRule magnitude_on_store_rule() { return in_either_precision<fft::MagnitudeOnStore>("magnitude-on-store"); }
FusionRule mean_from_bin_zero_rule() { return in_either_precision<fft::Demeaned>("mean-from-bin-zero"); }

}  // namespace framepipe
