// Filters with given taps, which use transforms when they are long.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/fir/direct.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/spectra/spectra.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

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

}  // namespace

std::vector<StageInfo> convolution_stages() {
  return {
      {"fir", StageGroup::filters, "Filters with given taps.",
       "`scipy.signal.convolve(x, taps, \"same\")`, or `lfilter(taps, 1, x)` if `causal`.", maker<Fir>()},
      {"matched_filter", StageGroup::filters, "Compresses a known pulse to a peak at its start.",
       "y[k] is the sum of `x[k + j] * conj(template[j])`, with zeros past the line's end.", maker<MatchedFilter>()},
  };
}

}  // namespace framepipe
