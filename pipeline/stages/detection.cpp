// Stages that find targets.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "kernels/cfar/cfar.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

/// "dB", "dBm" and "dB re 1 uPa" are, but not "dbar".
bool is_decibels(const std::string& unit) {
  const std::string lower = lower_case(unit);
  return unit.starts_with("dB") || lower == "db" || lower.starts_with("db ") || lower.starts_with("decibel");
}

/// Stages such as `gain` drop the unit, but only a transform makes something else of decibels.
bool holds_decibels(const Chain& chain) {
  for (auto step = chain.steps().rbegin(); step != chain.steps().rend(); ++step) {
    const Signal& signal = step->output;
    if (signal.type.complex) return false;
    if (!signal.unit.empty()) return is_decibels(signal.unit);
  }
  return is_decibels(chain.input().unit);
}

class Cfar final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("train", train_, "Training cells on each side, as [vectors, samples].").required().at_least(0);
    options.add("guard", guard_, "Cells left out on each side, as [vectors, samples].").required().at_least(0);
    options.add("pfa", pfa_, "The probability that noise alone gives a result above 1.").required().above(0).at_most(1);
    options.add("wrap", wrap_, "Whether the last vector adjoins the first, as Doppler bins do.");
    options.add("looks", looks_, "The number of independent powers that each cell is the mean of.")
        .at_least(1)
        .at_most(1e6)
        .defaults_to("1");
    options.add("rank", rank_, "Instead of the training cells' mean, takes this quantile of them.").above(0).at_most(1);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    if (holds_decibels(chain)) {
      throw OptionError("", "it averages powers, but the data is in decibels here; put cfar before db");
    }
    if (pfa_ == 1) throw OptionError("pfa", "pfa must be below 1; a usual value is 1e-6");
    const auto [train_vectors, train_samples] = cells(chain, "train", train_);
    const auto [guard_vectors, guard_samples] = cells(chain, "guard", guard_);
    if (train_vectors == 0 && train_samples == 0) {
      throw OptionError("train", "train leaves no cells to estimate the noise from; make one of its numbers positive");
    }
    const Shape shape = chain.signal().shape();
    const Index reach = train_vectors + guard_vectors;
    if (wrap_ && reach > std::max(shape.vector, longest_repeated_reach)) {
      throw OptionError("train",
                        fmt::format("train and guard reach {} vectors to each side, around a frame of only {}; "
                                    "make them smaller",
                                    reach, shape.vector));
    }
    // Around a single vector, wrapping would only lead back to the cell itself.
    const bool trains_across = train_vectors > 0 && shape.vector > (wrap_ ? 1 : 2 * guard_vectors + 1);
    if (!trains_across && (train_samples == 0 || shape.sample <= 2 * guard_samples + 1)) {
      const std::string message = fmt::format(
          "no training cell lies inside a frame of {} x {} (vectors x samples); make guard smaller, or train along "
          "the other axis",
          shape.vector, shape.sample);
      throw TooShort(train_samples > 0 ? Role::sample : Role::vector, "train", message);
    }
    const CfarReach vectors{guard_vectors, train_vectors, wrap_};
    const CfarReach samples{guard_samples, train_samples};
    chain.add(cfar(chain.array(), vectors, samples, rule_for(training_cells(shape, vectors, samples))));
    chain.signal().change_quantity();
  }

 private:
  /// A box may wrap around a small frame several times, but a larger one than this is a mistake.
  static constexpr Index longest_repeated_reach = 256;

  /// Either option needs a threshold for each number of cells.
  CfarRule rule_for(double cells) const {
    const CfarRule rule{pfa_, looks_.value_or(1), rank_};
    if (rank_ && rule.looks != 1) throw OptionError("rank", "give either looks or rank, not both");
    const double most = rank_ ? 1 << 13 : 1 << 18;
    if ((rank_ || rule.looks != 1) && cells > most) {
      throw OptionError("train", fmt::format("there are {} training cells, and {} takes at most {}; make train smaller",
                                             cells, rank_ ? "rank" : "looks", most));
    }
    return rule;
  }

  static std::array<Index, 2> cells(const Chain& chain, const char* option, const std::vector<Length>& lengths) {
    if (lengths.size() != 2) {
      throw OptionError(option, fmt::format("{0} takes two numbers, [vectors, samples], but has {1}; for cells along "
                                            "sample only, write {0}: [0, 8]",
                                            option, lengths.size()));
    }
    return {chain.points(option, lengths[0], Role::vector, 0), chain.points(option, lengths[1], Role::sample, 0)};
  }

  std::vector<Length> train_;
  std::vector<Length> guard_;
  double pfa_ = 0;
  bool wrap_ = false;
  std::optional<double> looks_;
  std::optional<double> rank_;
};

}  // namespace

std::vector<StageInfo> detection_stages() {
  return {
      {"cfar", StageGroup::arrays, "Divides a power by the threshold that its surroundings give.",
       "`x / (a * mean)`, with `mean` over the `N` training cells inside the frame and `a = N * (pfa**(-1/N) - 1)`. "
       "The training cells are the box of `train + guard` per side, less the box of `guard`. A result above 1 is a "
       "detection. With `looks`, `a = scipy.stats.f.isf(pfa, 2 * looks, 2 * N * looks)`. With `rank`, the `k`-th "
       "smallest "
       "cell takes the place of the mean, `k = ceil(rank * N)`, and `a` solves `pfa = prod((N - i) / (N - i + a))` "
       "over `i < k`.",
       maker<Cfar>()},
  };
}

}  // namespace framepipe
