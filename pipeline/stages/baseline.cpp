// Stages that take a statistic of each line out of it.
#include "kernels/levels/levels.hpp"
#include "kernels/moving/moving.hpp"
#include "kernels/order/order.hpp"
#include "kernels/polynomial/polynomial.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class Demean final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.choice("method", method_, {"mean", "median"}, "What to subtract.");
    options.add("window", window_, "The length of a moving window.").above(0).defaults_to("whole line");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (method_ == Method::median) chain.require_real();
    const bool median = method_ == Method::median;
    if (window_) {
      const Index window = chain.points("window", *window_, along_);
      return chain.add((median ? subtract_moving_median : subtract_moving_mean)(chain.array(), along_, window));
    }
    chain.add(median ? subtract_median(chain.array(), along_)
                     : remove_statistic(chain.array(), along_, LineStatistic::mean));
  }

 private:
  enum class Method : std::uint8_t { mean, median };
  Method method_ = Method::mean;
  std::optional<Length> window_;
  Role along_ = Role::sample;
};

class Detrend final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("order", order_, "The polynomial's degree.").at_least(0).at_most(highest_order).defaults_to("1");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const auto order = static_cast<int>(order_.value_or(1));
    if (order == 0) return chain.add(remove_statistic(chain.array(), along_, LineStatistic::mean));
    if (order > 1) return chain.add_linear(remove_polynomial(chain.real_array(), along_, order));
    // Of complex128, only the mean's sums have room to tell a constant line, which must leave exactly 0.
    if (chain.signal().type == Type{Scalar::f64, true}) {
      chain.add(remove_statistic(chain.array(), along_, LineStatistic::mean));
    }
    chain.add(remove_statistic(chain.array(), along_, LineStatistic::trend));
  }

 private:
  std::optional<Index> order_;
  Role along_ = Role::sample;
};

class Normalize final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.choice("method", method_, {"peak", "rms", "zscore", "mad"}, "What becomes 1.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.signal().change_quantity();
    if (method_ == Method::mad) {
      chain.require_real();
      chain.add(subtract_median(chain.array(), along_));
      return chain.add(divide_by_median_deviation(chain.array(), along_));
    }
    if (method_ == Method::zscore) chain.add(remove_statistic(chain.array(), along_, LineStatistic::mean));
    chain.add(
        remove_statistic(chain.array(), along_, method_ == Method::peak ? LineStatistic::peak : LineStatistic::rms));
  }

 private:
  enum class Method : std::uint8_t { peak, rms, zscore, mad };
  Method method_ = Method::peak;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> baseline_stages() {
  return {
      {"demean", StageGroup::levels, "Subtracts each line's mean or median.",
       "`x` less the mean or median of its line, or of the moving `window`.", maker<Demean>()},
      {"detrend", StageGroup::levels, "Subtracts each line's straight-line or polynomial trend.",
       "`x` less the least-squares polynomial through the values that are not missing. Along `frame`, it is Doppler's "
       "wall filter.",
       maker<Detrend>()},
      {"normalize", StageGroup::levels, "Scales each line to a size of 1.",
       "`x / max(abs(x))`, `x / rms(x)` or `(x - mean(x)) / std(x)`. For mad, `(x - median(x)) / "
       "median_abs_deviation(x, scale=\"normal\")`, which spikes do not sway. A line whose divisor is 0 becomes 0.",
       maker<Normalize>()},
  };
}

}  // namespace framepipe
