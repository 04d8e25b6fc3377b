// Stages that move a line's points: to another rate, or along the line.
#include "kernels/resample/resample.hpp"
#include "base/sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/stages/time_line.hpp"

namespace framepipe {
namespace {

/// With `align`, the new points fall on the clock's grid instead of the recording's.
void change_rate(Chain& chain, Role along, Ratio ratio, bool align = false) {
  align ? start_on_clock(chain, along, ratio.down) : start_on_grid(chain, along, ratio.down);
  if (ratio.up == ratio.down) return;
  rescale_grid(chain, along, ratio.up, ratio.down);
  if (!chain.signal().axes[along].coordinates.empty()) chain.step(along);  // Refuses uneven points.
  const Geometry geometry = chain.signal().geometry;
  const Index points = chain.signal().axes[along].size;
  chain.add_linear(resample(chain.real_array(), along, ratio.up, ratio.down));
  if (along == Role::vector) {
    const auto place = [&](Index i) { return static_cast<double>(i * ratio.down) / static_cast<double>(ratio.up); };
    chain.signal().geometry = with_vectors(geometry, points, chain.signal().axes.vector.size, place);
    chain.signal().geometry.erase(delay_list);
  }
  chain.signal().axes[along].regridded = true;
  std::optional<double>& step = chain.signal().axes[along].step;
  if (step) *step = *step * static_cast<double>(ratio.down) / static_cast<double>(ratio.up);
}

double value_of(Ratio ratio) { return static_cast<double>(ratio.up) / static_cast<double>(ratio.down); }

/// In lowest terms, of at most `most_ratio_term`.
Ratio nearest_ratio(double wanted) {
  Ratio best;
  for (Index down = 1; down <= most_ratio_term; ++down) {
    const double up = std::clamp(std::round(wanted * static_cast<double>(down)), 1.0, double{most_ratio_term});
    const Ratio ratio{static_cast<Index>(up), down};
    if (std::abs(value_of(ratio) - wanted) < std::abs(value_of(best) - wanted)) best = ratio;
  }
  return best;
}

class Decimate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("factor", factor_, "One point is kept for this many.").required().at_least(1).at_most(most_decimation);
    options.add("align", align_, "Start at the first sample that is nearest to a multiple of the new step since 1970.")
        .defaults_to("false");
    options.along(along_);
  }
  void plan(Chain& chain) const override { change_rate(chain, along_, {1, factor_}, align_); }

 private:
  Index factor_ = 1;
  bool align_ = false;
  Role along_ = Role::sample;
};

class Resample final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("up", up_, "The rate is multiplied by this.").at_least(1).defaults_to("1");
    options.add("down", down_, "The rate is divided by this.").at_least(1).defaults_to("1");
    options.add("rate", rate_, "The new rate, instead of up and down.").above(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (rate_.has_value() == (up_ || down_)) {
      throw OptionError(rate_ ? "rate" : "", "give either the new rate, or up and down");
    }
    change_rate(chain, along_, rate_ ? ratio_for(chain, *rate_) : given_ratio());
  }

 private:
  Ratio given_ratio() const {
    const Index common = std::gcd(up_.value_or(1), down_.value_or(1));
    const Ratio ratio{up_.value_or(1) / common, down_.value_or(1) / common};
    if (std::max(ratio.up, ratio.down) > most_ratio_term) {
      throw OptionError(ratio.up > ratio.down ? "up" : "down",
                        fmt::format("the ratio {}/{} has a term above {}; resample in two stages, or take a simpler "
                                    "ratio",
                                    ratio.up, ratio.down, most_ratio_term));
    }
    return ratio;
  }

  Ratio ratio_for(Chain& chain, const Frequency& rate) const {
    const double wanted = chain.frequency("rate", rate, along_);
    const double present = 1 / std::abs(chain.step(along_));
    const Ratio ratio = nearest_ratio(wanted / present);
    const double reached = present * value_of(ratio);
    const double error = std::abs(reached / wanted - 1);
    // Between 1/10000 and 10000, some ratio is always this near.
    if (error > 1.0 / most_ratio_term) {
      throw OptionError("rate", fmt::format("no ratio with terms up to {} takes the rate from {:.10g} to {:.10g}; "
                                            "resample in two stages",
                                            most_ratio_term, present, wanted));
    }
    if (error > 1e-9) {
      chain.note(
          fmt::format("resample: the new rate is {:.10g} rather than {:.10g}, as {}/{} is the nearest ratio with "
                      "terms up to {}",
                      reached, wanted, ratio.up, ratio.down, most_ratio_term));
    }
    return ratio;
  }

  std::optional<Index> up_;
  std::optional<Index> down_;
  std::optional<Frequency> rate_;
  Role along_ = Role::sample;
};

class Shift final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options
        .add("by", by_,
             "The delay, in points or with a unit: a number, or one per vector. probe aligns the vectors that a "
             "probe's converters sample in turn.")
        .required()
        .or_word("probe");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (by_.empty()) return align(chain);
    const Index vectors = chain.signal().axes.vector.size;
    if (by_.size() != 1 && along_ == Role::vector) {
      throw OptionError("by", fmt::format("by has {} numbers; a shift along vector takes one", by_.size()));
    }
    if (by_.size() != 1 && std::ssize(by_) != vectors) {
      throw OptionError("by", fmt::format("by has {} numbers, but there are {} vectors; give one number, or one per "
                                          "vector",
                                          by_.size(), vectors));
    }
    std::vector<double> delays;
    for (const Length& length : by_) {
      const double delay = chain.exact_points("by", length, along_);
      if (!std::isfinite(delay)) throw OptionError("by", fmt::format("by holds {}; give finite numbers", delay));
      // A time that is meant as whole points is only so up to rounding.
      const bool whole_points = !length.unit.empty() && std::abs(delay - std::round(delay)) < 1e-9;
      delays.push_back(whole_points ? std::round(delay) : delay);
    }
    chain.add_linear(shift(chain.real_array(), along_, delays));
    if (along_ == Role::vector && delays.front() != 0) forget_positions(chain.signal().geometry);
  }

 private:
  /// No delays are left afterwards, so that an output is not aligned twice.
  void align(Chain& chain) const {
    Signal& signal = chain.signal();
    if (along_ != Role::sample || signal.axes.sample.unit != "s" || signal.lagged || signal.carrier) {
      throw OptionError("by", "by: probe shifts in time; use it along sample, before any transform or demodulate");
    }
    std::vector<double> delays = list_of(signal.geometry, delay_list);
    if (std::ssize(delays) != signal.axes.vector.size) {
      throw OptionError(
          "by", fmt::format("the converters' delays of these {0} vectors are not known: they come with Neuropixels 1.0 "
                            "and 2.0 files, and end where a stage makes new vectors; give by as {0} numbers",
                            signal.axes.vector.size));
    }
    for (double& delay : delays) delay /= chain.step(Role::sample);
    chain.add_linear(shift(chain.real_array(), along_, delays));
    signal.geometry[delay_list].assign(delays.size(), 0);
  }

  std::vector<Length> by_;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> resample_stages() {
  constexpr StageGroup group = StageGroup::filters;
  return {
      {"decimate", group, "Lowers the rate by a whole factor, without aliasing.",
       "`resample_poly(x, 1, factor, padtype=\"edge\")`.", maker<Decimate>()},
      {"resample", group, "Changes the rate by any ratio.",
       "`resample_poly(x, up, down, padtype=\"edge\")`, where the ratio in lowest terms has none above 10000. For "
       "`rate`, the nearest such ratio.",
       maker<Resample>()},
      {"shift", group, "Delays each line, by whole points or fractions of one.",
       "y[k] = x[k - by], with zeros shifted in; the axis does not move, and missing values move by the nearest "
       "whole count. Fractions are interpolated within 1e-5 up to 0.8 of Nyquist, from 20 points inside the data's "
       "ends.",
       maker<Shift>()},
  };
}

}  // namespace framepipe
