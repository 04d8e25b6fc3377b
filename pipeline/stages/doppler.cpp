#include "kernels/doppler/doppler.hpp"

#include <fmt/core.h>

#include <numbers>

#include "base/acquisition.hpp"
#include "pipeline/stages/groups.hpp"

namespace framepipe {
namespace {

class Doppler final : public Stage {
 public:
  void declare(OptionTable& options) override {
    declare_group(options, group_);
    options.add("window", window_, "The pixels to smooth over: [vectors, samples].").above(0);
    options.add("threshold", threshold_, "Pixels whose power lies further below the map's peak become missing.")
        .at_most(0)
        .unit("dB")
        .defaults_to("none");
    options.choice("output", output_, {"velocity", "power"}, "What the map shows.");
    options.add("carrier", carrier_, "The frequency of the sound.").above(0).unit("Hz").defaults_to("the recording's");
    options.add("sound_speed", sound_speed_, "The speed of sound.")
        .above(0)
        .unit("m/s")
        .defaults_to("the recording's, or 1540");
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    if (!signal.type.complex) {
      throw OptionError("", "it needs IQ data, but the data is real here; put demodulate or analytic before it");
    }
    const Axis frames = signal.axes.frame;
    if (!frames.unit.empty() && frames.unit != "s") {
      throw OptionError(
          "",
          fmt::format("it needs frames that follow each other in time, but their axis is in {}{}", frames.unit,
                      frames.unit == "m" ? "; for volumes, give beamform an ensemble, and this stage that group" : ""));
    }
    DopplerMap map{.group = frames_per_group(chain, group_),
                   .vector_window = window_along(chain, Role::vector),
                   .sample_window = window_along(chain, Role::sample),
                   .threshold = threshold_};
    if (output_ == Output::velocity) map.speed_per_radian = speed_per_radian(chain, map.group);
    for (auto& operation : doppler_map(chain.array(), map)) chain.add(std::move(operation));
    signal.axes.frame = group_centres(frames, map.group);
    signal.change_quantity(output_ == Output::velocity ? "m/s" : "");
    signal.carrier.reset();
  }

 private:
  enum class Output : std::uint8_t { velocity, power };

  Index window_along(const Chain& chain, Role role) const {
    constexpr Index widest = 1024;
    if (window_.size() > 2) {
      throw OptionError("window", fmt::format("window has {} sizes; give [vectors, samples]", window_.size()));
    }
    const Index size = chain.points("window", role == Role::vector ? window_.front() : window_.back(), role);
    if (size <= widest) return size;
    throw OptionError("window",
                      fmt::format("window comes to {} points along {}; use at most {}", size, name_of(role), widest));
  }

  double carrier_of(const Signal& signal) const {
    if (carrier_) return *carrier_;
    if (signal.carrier > 0.0 && signal.axes.sample.unit != "m") return *signal.carrier;
    const std::vector<double> known = list_of(signal.geometry, frequency_list);
    if (!known.empty() && known.front() > 0) return known.front();
    throw OptionError("carrier", "the frequency of the sound is not known; set carrier, such as \"5 MHz\"");
  }

  double sound_speed_of(const Signal& signal, double carrier) const {
    constexpr double highest_sound = 200e6;
    if (sound_speed_) return *sound_speed_;
    const std::vector<double> known = list_of(signal.geometry, speed_list);
    if (!known.empty() && known.front() > 0) return known.front();
    if (carrier <= highest_sound) return 1540;
    throw OptionError(
        "sound_speed",
        fmt::format("a carrier of {:g} Hz is no sound in tissue; set sound_speed, to 299792458 for radar", carrier));
  }

  double speed_per_radian(const Chain& chain, Index group) const {
    if (group < 2) {
      throw TooShort(Role::frame, "group", "a velocity needs at least 2 frames in a group, but there is 1");
    }
    const Signal& signal = chain.signal();
    const double carrier = carrier_of(signal);
    const std::optional<double> within = axis_within_groups(signal.axes.frame, group).step;
    const double step = within ? *within : chain.step(Role::frame);
    return sound_speed_of(signal, carrier) / (4 * std::numbers::pi * carrier * step);
  }

  std::optional<Index> group_;
  std::vector<Length> window_{{1}, {1}};
  std::optional<double> threshold_;
  Output output_ = Output::velocity;
  std::optional<double> carrier_;
  std::optional<double> sound_speed_;
};

}  // namespace

std::vector<StageInfo> doppler_stages() {
  return {
      {"doppler", StageGroup::arrays, "Maps the speed or the power of flow from ensembles of IQ images.",
       "One frame per group. `R = mean(x[1:] * conj(x[:-1]))` and `P = mean(abs(x)**2)` along its frames are "
       "smoothed by Hamming windows of sum 1, with mirrored edges. The result is P, or the speed towards the probe, "
       "`sound_speed * angle(R) / (4 * pi * carrier * frame_step)`. It is missing where "
       "`10 * log10(P / P.max()) < threshold`. Means and windows skip missing values.",
       maker<Doppler>()}};
}

}  // namespace framepipe
