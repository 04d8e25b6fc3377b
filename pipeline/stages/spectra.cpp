// The stages that give the spectrum of each line, or its analytic signal.
#include "kernels/spectra/spectra.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/levels/levels.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/transform_axes.hpp"

namespace framepipe {
namespace {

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

}  // namespace

std::vector<StageInfo> spectra_stages() {
  return {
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
  };
}

}  // namespace framepipe
