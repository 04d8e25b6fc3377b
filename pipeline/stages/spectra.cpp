// The stages that are built on Fourier transforms, and the FIR filters, which use them when long.
#include "kernels/spectra/spectra.hpp"
#include "base/sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/fir/direct.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

/// Exactly so, as the indices are that `select` lists on an axis without a rate.
bool evenly_spaced(const std::vector<double>& coordinates) {
  for (std::size_t i = 2; i < coordinates.size(); ++i) {
    if (coordinates[i] - coordinates[i - 1] != coordinates[1] - coordinates[0]) return false;
  }
  return coordinates.size() < 2 || coordinates[1] != coordinates[0];
}

/// Comes before an operation that transforms the first `used` points of each line, which must be evenly spaced.
void begin_transform(Chain& chain, Role along, Index used) {
  Signal& signal = chain.signal();
  const Axis& axis = signal.axes[along];
  if (!evenly_spaced(axis.coordinates)) chain.step(along);  // Refuses uneven points.
  if (along == Role::vector) forget_positions(signal.geometry);
  if (along == Role::frame) {
    signal.geometry = without_transmits(std::move(signal.geometry));
    signal.frame_centre.reset();
  }
  if (along != Role::sample) return;
  if (!signal.frame_centre && !signal.lagged && axis.step && axis.unit == signal.axes.frame.unit) {
    signal.frame_centre = (axis.coordinate(0) + axis.coordinate(std::min(used, axis.size) - 1)) / 2;
  }
  signal.lagged = false;
}

/// Turns an axis into the frequencies of `size` points, of which bin `first` comes first.
void make_frequencies(Axis& axis, Index size, Index first) {
  if (axis.step) axis.step = 1 / (static_cast<double>(size) * *axis.step);
  axis.start = static_cast<double>(first) * axis.step.value_or(1);
  axis.unit = axis.step ? reciprocal_unit(axis.unit) : "";
  axis.regridded = true;
  axis.coordinates.clear();
}

class Fft final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("size", size_, "Points to transform; the line is cut or padded with zeros.")
        .above(0)
        .defaults_to("whole line");
    options.add("shift", shift_, "Put 0 Hz in the middle; for complex data.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const ArrayInfo array = chain.array();
    if (shift_ && !array.type.complex) {
      throw OptionError("shift", "real data gives no negative frequencies, so there is nothing to shift; leave it out");
    }
    const Index size = size_ ? chain.points("size", *size_, along_) : array.shape[along_];
    begin_transform(chain, along_, size);
    chain.add(spectrum(array, along_, size, shift_));
    chain.signal().change_quantity();
    Axis& axis = chain.signal().axes[along_];
    make_frequencies(axis, size, shift_ ? -(size / 2) : 0);
    if (array.type.complex && !shift_) list_negative_frequencies(chain, axis);
  }

 private:
  /// The upper half holds the negative frequencies. Without a list, the axis names their aliases above Nyquist.
  static void list_negative_frequencies(Chain& chain, Axis& axis) {
    constexpr Index longest_list = Index{1} << 20;
    if (!axis.step) return;
    if (axis.size > longest_list) {
      return chain.note(
          "fft: so long an axis names the negative frequencies by their aliases above Nyquist; shift: true gives them "
          "as they are");
    }
    for (Index k = 0; k < axis.size; ++k) {
      axis.coordinates.push_back(static_cast<double>(2 * k < axis.size ? k : k - axis.size) * *axis.step);
    }
  }

  std::optional<Length> size_;
  bool shift_ = false;
  Role along_ = Role::sample;
};

class Psd final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("size", size_, "Points in each segment.").above(0);
    options.add("overlap", overlap_, "Points that neighbouring segments share.").at_least(0).defaults_to("size // 2");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const ArrayInfo array = chain.array();
    const double step = std::abs(chain.step(along_));
    const Index wanted = chain.points("size", size_, along_, 2);
    if (array.shape[along_] < 2) {
      throw TooShort(along_, "along",
                     fmt::format("one point along {} has no spectrum; check along and input.axes", name_of(along_)));
    }
    const Index size = std::min(wanted, array.shape[along_]);
    if (size < wanted) chain.note(fmt::format("psd: size is {}, but lines have {} points; using those", wanted, size));
    const Index overlap = overlap_ ? chain.points("overlap", *overlap_, along_, 0) : size / 2;
    if (overlap >= size) {
      const std::string message = fmt::format("overlap is {} points; it must be below the size of {}", overlap, size);
      if (overlap < wanted) throw TooShort(along_, "overlap", message);
      throw OptionError("overlap", message);
    }
    begin_transform(chain, along_, array.shape[along_] - (array.shape[along_] - size) % (size - overlap));
    chain.add(power_density(array, along_, size, size - overlap, step));
    Axis& axis = chain.signal().axes[along_];
    axis.step = step;
    make_frequencies(axis, size, array.type.complex ? -(size / 2) : 0);
    const std::string& unit = chain.signal().unit;
    chain.signal().change_quantity(unit.empty() || axis.unit != "Hz" ? "" : fmt::format("({})^2/Hz", unit));
  }

 private:
  Length size_{256};
  std::optional<Length> overlap_;
  Role along_ = Role::sample;
};

class Analytic final : public Stage {
 public:
  explicit Analytic(bool magnitude) : magnitude_(magnitude) {}

  void declare(OptionTable& options) override {
    options.add("pad", pad_, "Zeros after each line, so that its ends do not wrap around into each other.").at_least(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const Index pad = chain.points("pad", pad_, along_, 0);
    if (magnitude_ && chain.signal().type.complex) {
      chain.add(value_operation(chain.array(), ValueFunction::abs));
    } else {
      chain.require_real();
      chain.add(analytic_signal(chain.array(), along_, pad, magnitude_));
    }
    chain.signal().carrier = !magnitude_ && along_ == Role::sample ? std::optional(0.0) : std::nullopt;
  }

 private:
  bool magnitude_;
  Length pad_;
  Role along_ = Role::sample;
};

/// y[k] = sum of taps[j] * x[k + advance - j], by whichever method is faster.
void add_convolution(Chain& chain, Role along, const ComplexNumbers& taps, Index advance) {
  constexpr Index most_taps_for_direct = 100;
  // Only the transform is watched for results that vanish.
  const double largest = std::abs(std::ranges::max(taps.values, {}, [](auto tap) { return std::abs(tap); }));
  const bool tiny = least_to_multiply(chain.array().type.scalar, largest) > 0;
  if (taps.complex || tiny || std::ssize(taps.values) > most_taps_for_direct) {
    return chain.add(convolve(chain.array(), along, taps.values, taps.complex, advance));
  }
  std::vector<double> real_taps(taps.values.size());
  std::transform(taps.values.begin(), taps.values.end(), real_taps.begin(), [](auto tap) { return tap.real(); });
  chain.add_linear(direct_fir(chain.real_array(), along, real_taps, advance));
}

void require_values(const char* option, const ComplexNumbers& numbers) {
  if (numbers.values.empty()) throw OptionError(option, fmt::format("{} is empty; give at least one number", option));
}

class Fir final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("taps", taps_, "The impulse response, real or complex.").required();
    options.add("causal", causal_, "Use only past points, instead of centring the taps.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    require_values("taps", taps_);
    add_convolution(chain, along_, taps_, causal_ ? 0 : (std::ssize(taps_.values) - 1) / 2);
  }

 private:
  ComplexNumbers taps_;
  bool causal_ = false;
  Role along_ = Role::sample;
};

class MatchedFilter final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("template", template_, "The pulse to look for, real or complex.").required();
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    require_values("template", template_);
    ComplexNumbers taps{{template_.values.rbegin(), template_.values.rend()}, template_.complex};
    for (std::complex<double>& tap : taps.values) tap = std::conj(tap);
    add_convolution(chain, along_, taps, std::ssize(taps.values) - 1);
    chain.signal().change_quantity();
  }

 private:
  ComplexNumbers template_;
  Role along_ = Role::sample;
};

class Whiten final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("low", low_, "The lowest frequency kept.").required().at_least(0);
    options.add("high", high_, "The highest frequency kept.").required().at_least(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    const double low = chain.frequency("low", low_, along_);
    const double high = chain.frequency("high", high_, along_);
    if (low > high) throw OptionError("low", fmt::format("low ({:g}) is above high ({:g}); swap them", low, high));
    const Index length = chain.array().shape[along_];
    const double spacing = 1 / (static_cast<double>(length) * std::abs(chain.step(along_)));
    // Each bin's frequency is rounded as in `rfftfreq`, so that a limit that falls on a bin acts as it does there.
    const auto bins_below = [&](double limit) {
      auto bin = static_cast<Index>(std::clamp(limit / spacing - 1, 0.0, static_cast<double>(length)));
      while (bin <= length / 2 && static_cast<double>(bin) * spacing < limit) ++bin;
      return std::min(bin, length / 2 + 1);
    };
    const Range band{bins_below(low), bins_below(std::nextafter(high, INFINITY))};
    if (band.empty()) {
      const double nyquist = spacing * static_cast<double>(length) / 2;
      const std::string message = fmt::format(
          "no frequency lies from {:g} to {:g}: lines of {} points have one every "
          "{:g}, up to the Nyquist frequency of {:g}; widen or lower the band",
          low, high, length, spacing, nyquist);
      if (low <= nyquist) throw TooShort(along_, "low", message);
      throw OptionError("low", message);
    }
    chain.add(whiten(chain.array(), along_, band));
    chain.signal().change_quantity();
  }

 private:
  Frequency low_;
  Frequency high_;
  Role along_ = Role::sample;
};

class Correlate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("reference", reference_, "The index of the vector that all are compared with.").required().at_least(0);
    options.add("max_lag", max_lag_, "The largest lag, either way.").required().at_least(0);
  }

  void plan(Chain& chain) const override {
    const Shape shape = chain.array().shape;
    if (reference_ >= shape.vector) {
      throw OptionError("reference", fmt::format("reference is {}, but there are {} vectors; choose from 0 to {}",
                                                 reference_, shape.vector, shape.vector - 1));
    }
    const Index max_lag = chain.points("max_lag", max_lag_, Role::sample, 0);
    if (max_lag >= shape.sample) {
      throw TooShort(Role::sample, "max_lag",
                     fmt::format("max_lag is {} points, but vectors have {} samples; use at most {}", max_lag,
                                 shape.sample, shape.sample - 1));
    }
    begin_transform(chain, Role::sample, shape.sample);
    chain.add(correlate(chain.array(), reference_, max_lag));
    Axis& lags = chain.signal().axes.sample;
    lags.start = -static_cast<double>(max_lag) * lags.step.value_or(1);
    lags.coordinates.clear();
    if (!lags.step) lags.unit.clear();
    chain.signal().lagged = true;
    chain.signal().change_quantity();
  }

 private:
  Index reference_ = 0;
  Length max_lag_;
};

class FkFilter final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("velocities", velocities_, "Four rising speeds: the corners of the trapezoid that passes.")
        .required()
        .at_least(0)
        .unit("m/s");
    options.add("reject", reject_, "Remove those speeds instead of keeping them.");
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    const std::vector<double>& given = velocities_.values;
    if (given.size() != 4 || !std::is_sorted(given.begin(), given.end()) || given.front() == given.back()) {
      throw OptionError("velocities", "velocities must be four speeds in rising order, such as [300, 500, 4000, 6000]");
    }
    require_unit(chain, Role::sample, "s");
    require_unit(chain, Role::vector, "m");
    const double per_speed = std::abs(chain.step(Role::sample) / chain.step(Role::vector));
    std::array<double, 4> speeds{};
    std::transform(given.begin(), given.end(), speeds.begin(), [&](double speed) { return speed * per_speed; });
    require_some_speeds(chain.array().shape, per_speed);
    chain.add(fan_filter(chain.array(), speeds, reject_));
  }

 private:
  static void require_unit(const Chain& chain, Role role, const char* wanted) {
    const std::string& unit = chain.signal().axes[role].unit;
    if (unit.empty() || unit == wanted) return;
    throw OptionError("velocities",
                      fmt::format("speeds need the {0} axis in {1}, but it is in {2}; give input.{0}_step in {1}, "
                                  "or put fk_filter before the stage that changed that axis",
                                  name_of(role), wanted, unit));
  }

  /// `per_speed` turns a speed into vectors per sample.
  void require_some_speeds(const Shape& shape, double per_speed) const {
    for (const Role role : {Role::vector, Role::sample}) {
      if (shape[role] > 1) continue;
      throw TooShort(
          role, "",
          fmt::format("a frame of one {0} shows no speeds; check input.axes, and give it several {0}s", name_of(role)));
    }
    const double per_bin = static_cast<double>(shape.vector) / static_cast<double>(shape.sample) / per_speed;
    const Index wavenumbers = shape.vector / 2;
    const Index frequencies = shape.sample / 2;
    const double slowest = per_bin / static_cast<double>(wavenumbers);
    const double fastest = per_bin * static_cast<double>(frequencies);
    const bool too_slow = velocities_.values.back() < slowest;
    if (reject_ || !(too_slow || velocities_.values.front() > fastest)) return;
    const std::string message = fmt::format(
        "nothing would pass: a frame of {} x {} (vectors x samples) holds only speeds from {:.4g} to {:.4g}; check "
        "velocities and input.vector_step",
        shape.vector, shape.sample, slowest, fastest);
    throw TooShort(too_slow ? Role::sample : Role::vector, "velocities", message);
  }

  Numbers velocities_;
  bool reject_ = false;
};

}  // namespace

std::vector<StageInfo> spectra_stages() {
  return {
      {"fir", StageGroup::filters, "Filters with given taps.",
       "`scipy.signal.convolve(x, taps, \"same\")`, or `lfilter(taps, 1, x)` if `causal`.", maker<Fir>()},
      {"matched_filter", StageGroup::filters, "Compresses a known pulse to a peak at its start.",
       "y[k] is the sum of `x[k + j] * conj(template[j])`, with zeros past the line's end.", maker<MatchedFilter>()},
      {"analytic", StageGroup::filters, "Makes real lines complex, without negative frequencies.",
       "`scipy.signal.hilbert(x, n + pad)[:n]`.", maker<Analytic>(false)},
      {"envelope", StageGroup::filters, "Gives the instantaneous amplitude.",
       "`abs(scipy.signal.hilbert(x, n + pad)[:n])`; for complex data, `abs(x)`.", maker<Analytic>(true)},
      {"fft", StageGroup::filters, "Transforms each line to its spectrum.",
       "`numpy.fft.rfft(x, size)` of real data. `numpy.fft.fft(x, size)` of complex data, in `fftfreq` order unless "
       "`shift` is set. The axis becomes frequency.",
       maker<Fft>()},
      {"psd", StageGroup::filters, "Estimates the power spectral density by Welch's method.",
       "`scipy.signal.welch(x, 1 / step, nperseg=size, noverlap=overlap)`; for complex data, in rising frequency.",
       maker<Psd>()},
      {"whiten", StageGroup::arrays, "Flattens the spectrum within a band and keeps its phase.",
       "With X = `rfft(x)`: `irfft` of `X / abs(X)` from `low` to `high`, both included, and of 0 elsewhere.",
       maker<Whiten>()},
      {"correlate", StageGroup::arrays, "Cross-correlates each vector with one vector of its frame.",
       "y[L + k] is the sum of `x[i + k] * conj(reference[i])` for k from -L to L, where L is `max_lag`. Nothing wraps "
       "around.",
       maker<Correlate>()},
      {"fk_filter", StageGroup::arrays, "Keeps or removes waves by their apparent speed across the vectors.",
       "Each frame's 2-D spectrum times `numpy.interp(abs(f / k), velocities, [0, 1, 1, 0])`, which is 0 at k = 0; "
       "with `reject`, times 1 minus that.",
       maker<FkFilter>()},
  };
}

}  // namespace framepipe
