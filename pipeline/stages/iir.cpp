// Recursive filters: the Butterworth family, the notch, and sections given by the user.
#include "kernels/iir/iir.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

/// Of the rate. Such a filter takes billions of points to respond.
constexpr double lowest_frequency = 1e-9;

class IirStage : public Stage {
 public:
  explicit IirStage(const char* name) : name_(name) {}

  void declare(OptionTable& options) final {
    declare_design(options);
    options.add("zero_phase", zero_phase_, "Filter forward and then backward, which cancels the delay.");
    options.along(along_);
  }

  void plan(Chain& chain) const final {
    const IirDesign designed = design(chain);
    if (!std::all_of(designed.sections.begin(), designed.sections.end(), is_stable)) {
      throw OptionError("",
                        "the filter is so sharp that rounding makes it unstable; widen its band, or move it away "
                        "from the Nyquist frequency");
    }
    for (auto& operation : iir(name_, chain.real_array(), along_, designed, zero_phase_)) {
      chain.add_linear(std::move(operation));
    }
  }

 protected:
  virtual void declare_design(OptionTable& options) = 0;
  virtual IirDesign design(const Chain& chain) const = 0;

  double cycles_per_point(const Chain& chain, const char* option, const Frequency& frequency) const {
    const double value = chain.frequency(option, frequency, along_);
    const double rate = 1 / std::abs(chain.step(along_));
    // The rate is the reciprocal of a rounded step, so Nyquist itself may come out just below a half.
    if (value / rate >= 0.5 * (1 - 1e-12)) {
      throw OptionError(option, fmt::format("{0} = {1:.10g} is not below the Nyquist frequency {2:.10g}, half the rate "
                                            "of {3:.10g} along {4} at this stage; lower {0}",
                                            option, value, rate / 2, rate, name_of(along_)));
    }
    if (value / rate < lowest_frequency) {
      throw OptionError(option, fmt::format("{0} = {1:.10g} is below {2:g} of the rate of {3:.10g}; raise {0}, or "
                                            "decimate first",
                                            option, value, lowest_frequency, rate));
    }
    return value / rate;
  }

 private:
  const char* name_;
  bool zero_phase_ = true;
  Role along_ = Role::sample;
};

class Butterworth final : public IirStage {
 public:
  Butterworth(const char* name, Passband pass) : IirStage(name), pass_(pass) {}

 private:
  bool has_band() const { return pass_ == Passband::bandpass || pass_ == Passband::bandstop; }

  void declare_design(OptionTable& options) override {
    if (has_band()) {
      options.add("low", low_, "The band's lower edge.").required().above(0);
      options.add("high", high_, "The band's upper edge, below half the rate.").required().above(0);
    } else {
      options.add("cutoff", low_, "Where one run passes half the power; below half the rate.").required().above(0);
    }
    options.add("order", order_, "The order of each edge, for one run.").at_least(1).at_most(most_butterworth_order);
  }

  IirDesign design(const Chain& chain) const override {
    if (!has_band()) return butterworth(pass_, order_, cycles_per_point(chain, "cutoff", low_));
    const double low = cycles_per_point(chain, "low", low_);
    const double high = cycles_per_point(chain, "high", high_);
    if (low >= high) {
      throw OptionError("low", fmt::format("low = {:.10g} is not below high = {:.10g}; give the lower edge as low",
                                           low_.value, high_.value));
    }
    return butterworth(pass_, order_, low, high);
  }

  Passband pass_;
  Frequency low_;
  Frequency high_;
  Index order_ = 4;
};

class Notch final : public IirStage {
 public:
  Notch() : IirStage("notch") {}

 private:
  void declare_design(OptionTable& options) override {
    options.add("frequency", frequency_, "The frequency to remove, below half the rate.").required().above(0);
    options.add("q", q_, "The frequency divided by the notch's width.").above(0);
  }

  IirDesign design(const Chain& chain) const override {
    const double frequency = cycles_per_point(chain, "frequency", frequency_);
    if (frequency / q_ >= 0.5) {
      throw OptionError("q", fmt::format("q = {:g} makes the notch wider than half the rate; it must be above {:g}", q_,
                                         2 * frequency));
    }
    return notch(frequency, q_);
  }

  Frequency frequency_;
  double q_ = 30;
};

class Sos final : public IirStage {
 public:
  Sos() : IirStage("sos") {}

 private:
  static constexpr std::size_t row_size = 6;

  void declare_design(OptionTable& options) override {
    options.add("sections", sections_, "Up to 64 rows of [b0, b1, b2, a0, a1, a2].").required();
  }

  static void check_row(std::span<const double> row, std::size_t number) {
    if (!std::all_of(row.begin(), row.end(), [](double value) { return std::isfinite(value); }) || row[3] == 0) {
      throw OptionError("sections", fmt::format("section {} needs finite numbers and an a0 other than 0; the order is "
                                                "[b0, b1, b2, a0, a1, a2]",
                                                number));
    }
    if (is_stable(from_coefficients(row).sections[0])) return;
    const double mean = -row[4] / row[3] / 2;
    const double product = row[5] / row[3];
    const double radius =
        mean * mean < product ? std::sqrt(product) : std::abs(mean) + std::sqrt(mean * mean - product);
    throw OptionError("sections", fmt::format("section {} is not stable: a = [{}, {}, {}] has a pole of magnitude "
                                              "{:.6g}; all poles must lie below 1",
                                              number, row[3], row[4], row[5], radius));
  }

  IirDesign design(const Chain& /*chain*/) const override {
    const std::span<const double> values = sections_.values;
    if (values.empty() || values.size() % row_size != 0 || (sections_.columns != 0 && sections_.columns != row_size)) {
      throw OptionError("sections",
                        "each section is a row of 6 numbers, [b0, b1, b2, a0, a1, a2], as SciPy gives "
                        "with output=\"sos\"");
    }
    const std::size_t rows = values.size() / row_size;
    if (rows > most_sections) {
      throw OptionError("sections", fmt::format("there are {} sections, and at most {} are taken; share them among "
                                                "several sos stages",
                                                rows, most_sections));
    }
    for (std::size_t row = 0; row < rows; ++row) check_row(values.subspan(row * row_size, row_size), row);
    return from_coefficients(values);
  }

  Numbers sections_;
};

}  // namespace

std::vector<StageInfo> iir_stages() {
  constexpr StageGroup group = StageGroup::filters;
  return {
      {"lowpass", group, "Keeps the frequencies below a cut-off.",
       "`butter(order, cutoff, output=\"sos\")` through `sosfiltfilt`, whose padding is cut to n - 1 on short lines; "
       "through `sosfilt` without `zero_phase`.",
       maker<Butterworth>("lowpass", Passband::lowpass)},
      {"highpass", group, "Keeps the frequencies above a cut-off.",
       "`butter(order, cutoff, \"highpass\", output=\"sos\")`, applied as by `lowpass`.",
       maker<Butterworth>("highpass", Passband::highpass)},
      {"bandpass", group, "Keeps a band of frequencies.",
       "`butter(order, [low, high], \"bandpass\", output=\"sos\")`, applied as by `lowpass`.",
       maker<Butterworth>("bandpass", Passband::bandpass)},
      {"bandstop", group, "Removes a band of frequencies.",
       "`butter(order, [low, high], \"bandstop\", output=\"sos\")`, applied as by `lowpass`.",
       maker<Butterworth>("bandstop", Passband::bandstop)},
      {"notch", group, "Removes one frequency, such as mains hum.",
       "`iirnotch(frequency, q)`, applied as by `lowpass`.", maker<Notch>()},
      {"sos", group, "Applies any stable filter, given as second-order sections.",
       "`sosfiltfilt(sections, x)` or `sosfilt(sections, x)`, with each row divided by its a0.", maker<Sos>()},
  };
}

}  // namespace framepipe
