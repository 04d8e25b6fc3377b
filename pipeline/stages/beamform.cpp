#include "kernels/beamform/beamform.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/stage.hpp"
#include "pipeline/stages/plane_waves.hpp"

namespace framepipe {
namespace {

/// Rounded as `numpy.linspace` does, since a pixel's last bit can decide whether an element is in its aperture.
std::vector<double> points_of(const char* option, const Grid& grid) {
  constexpr Index most_pixels = Index{1} << 22;
  if (grid.count > most_pixels) {
    throw OptionError(option, fmt::format("{} has {} pixels; use at most {}", option, grid.count, most_pixels));
  }
  std::vector<double> points{grid.start};
  for (Index i = 1; i < grid.count; ++i) {
    points.push_back(static_cast<double>(i) * ((grid.stop - grid.start) / static_cast<double>(grid.count - 1)));
  }
  for (std::size_t i = 1; i < points.size(); ++i) points[i] += grid.start;
  if (grid.count > 1) points.back() = grid.stop;
  return points;
}

Axis axis_of(const Grid& grid) {
  Axis axis{.size = grid.count, .start = grid.start, .unit = "m"};
  if (grid.count > 1 && grid.stop != grid.start) {
    axis.step = (grid.stop - grid.start) / static_cast<double>(grid.count - 1);
  }
  return axis;
}

/// The option if it is given, else what the input knows, else `fallback`.
std::vector<double> chosen(const std::vector<double>& given, const Signal& signal, const char* name,
                           std::vector<double> fallback) {
  if (!given.empty()) return given;
  std::vector<double> known = list_of(signal.geometry, name);
  return known.empty() ? std::move(fallback) : std::move(known);
}

class Beamform final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("x", x_, "The pixels along the array.").required().unit("m");
    options.add("z", z_, "The pixels in depth.").required().unit("m");
    options.add("pitch", pitch_, "The spacing of elements that are centred on x = 0.").above(0).unit("m");
    options.add("elements", elements_, "The x of each element, instead of pitch.").unit("m").defaults_to("the input's");
    options.add("angles", angles_, "The plane wave's angle in each frame of an image.")
        .unit("rad")
        .defaults_to("the input's, or [0]");
    options.add("delays", delays_, "When the wave crosses the origin: one time, or one per angle.")
        .unit("s")
        .defaults_to("the input's, or 0");
    options.add("sound_speed", sound_speed_, "The speed of sound.")
        .above(0)
        .unit("m/s")
        .defaults_to("the input's, or 1540");
    options.add("f_number", f_number_, "Depth over aperture width; 0 takes all elements.").at_least(0);
    options.add("carrier", carrier_, "The frequency by which complex data was shifted down.")
        .defaults_to("that of the input or an earlier demodulate");
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    const double sample_step = chain.step(Role::sample);
    const std::string& time_unit = signal.axes.sample.unit;
    if (sample_step < 0 || (!time_unit.empty() && time_unit != "s")) {
      throw OptionError("",
                        "it needs echoes in rising time along sample; put it before the stage that changed that axis");
    }
    PlaneWaves waves{.x = points_of("x", x_),
                     .z = points_of("z", z_),
                     .elements = elements_of(signal),
                     .angles = chosen(angles_.values, signal, "angles", {0}),
                     .delays = delays_of(signal),
                     .sound_speed = sound_speed_.value_or(chosen({}, signal, "sound_speed", {1540}).front()),
                     .f_number = f_number_,
                     .carrier = carrier_of(chain),
                     .sample_start = signal.axes.sample.start,
                     .sample_step = sample_step};
    check(waves, signal.axes.frame.size);
    waves.delays.resize(waves.angles.size(), double{waves.delays.front()});
    measure_from_probe(waves, signal.geometry);
    require_plane_waves(signal.geometry, !angles_.values.empty());
    require_echoes(waves, signal.axes.sample.size);

    const Axis frames = signal.axes.frame;
    chain.add(beamform(chain.array(), waves));
    signal.axes.vector = axis_of(x_);
    signal.axes.sample = axis_of(z_);
    // An image takes the coordinate of its first frame.
    const Index angles = std::ssize(waves.angles);
    Axis& images = signal.axes.frame;
    if (frames.step) images.step = *frames.step * static_cast<double>(angles);
    images.coordinates.clear();
    for (Index i = 0; i < std::ssize(frames.coordinates); i += angles)
      images.coordinates.push_back(frames.coordinate(i));
    images.unlist_if_even();
    signal.carrier.reset();
    signal.lagged = false;
    signal.geometry.clear();
  }

 private:
  std::vector<double> elements_of(const Signal& signal) const {
    const Index vectors = signal.axes.vector.size;
    if (pitch_ && !elements_.values.empty()) throw OptionError("pitch", "give either pitch or elements, not both");
    std::vector<double> elements = pitch_ ? std::vector<double>{} : chosen(elements_.values, signal, "elements", {});
    for (Index i = 0; pitch_ && i < vectors; ++i) {
      elements.push_back((static_cast<double>(i) - static_cast<double>(vectors - 1) / 2) * *pitch_);
    }
    if (elements.empty()) {
      throw OptionError("", "the elements' positions are not known; give pitch, such as \"0.3 mm\", or elements");
    }
    if (std::ssize(elements) != vectors) {
      throw OptionError("elements", fmt::format("there are {} element positions for {} vectors; give elements with one "
                                                "for each vector, or pitch",
                                                elements.size(), vectors));
    }
    return elements;
  }

  /// The kernels have the elements at z = 0.
  static void measure_from_probe(PlaneWaves& waves, const Geometry& geometry) {
    const double depth = depth_of_row(geometry, waves.sound_speed * waves.sample_step / 20);
    for (double& z : waves.z) z -= depth;
    for (std::size_t i = 0; i < waves.angles.size(); ++i) {
      waves.delays[i] += depth * std::cos(waves.angles[i]) / waves.sound_speed;
    }
  }

  /// The input's delays belong to its frames, whichever angles those are given.
  std::vector<double> delays_of(const Signal& signal) const {
    std::vector<double> delays = chosen(delays_.values, signal, "delays", {0});
    const std::size_t angles = angles_.values.size();
    if (!delays_.values.empty() || angles == 0) return delays;
    const std::size_t known = delays.size();
    for (std::size_t i = 0; i < known; ++i) {
      if (delays[i] == delays[(i + angles) % known]) continue;
      throw OptionError(
          "angles", fmt::format("the input has delays for {} transmits, which do not fit {} angles; give delays too",
                                known, angles));
    }
    for (std::size_t i = known; i < angles; ++i) delays.push_back(double{delays[i - known]});
    delays.resize(angles);
    return delays;
  }

  double carrier_of(const Chain& chain) const {
    if (!chain.signal().type.complex) return 0;
    if (carrier_) return chain.frequency("carrier", *carrier_, Role::sample);
    // Real data that a filter made complex has not been shifted.
    if (chain.signal().carrier || !chain.input().type.complex) return chain.signal().carrier.value_or(0);
    throw OptionError("carrier",
                      "the data is complex, and the frequency by which it was shifted down is not known; set "
                      "carrier, to 0 if it was not shifted");
  }

  /// Refuses a grid whose image is certain to be black, as one in millimetres without a unit is.
  static void require_echoes(const PlaneWaves& waves, Index samples) {
    const auto [left, right] = std::ranges::minmax(waves.x);
    const auto [top, bottom] = std::ranges::minmax(waves.z);
    const auto [first, last] = std::ranges::minmax(waves.elements);
    const double aside = std::max({0.0, left - last, first - right});
    if (waves.f_number > 0 && 2 * waves.f_number * aside > bottom) {
      throw OptionError(
          "x", "no element lies within the aperture of any pixel; check x, z and their units, or lower f_number");
    }
    const double shortest = std::hypot(aside, std::max({0.0, top, -bottom}));
    const double longest = std::hypot(std::max(right - first, last - left), std::max(bottom, -top));
    double earliest = INFINITY;
    double latest = -INFINITY;
    for (std::size_t i = 0; i < waves.angles.size(); ++i) {
      for (const auto& [x, z] : {std::pair{left, top}, {left, bottom}, {right, top}, {right, bottom}}) {
        const double outward = z * std::cos(waves.angles[i]) + x * std::sin(waves.angles[i]);
        earliest = std::min(earliest, (outward + shortest) / waves.sound_speed + waves.delays[i]);
        latest = std::max(latest, (outward + longest) / waves.sound_speed + waves.delays[i]);
      }
    }
    const double end = waves.sample_start + waves.sample_step * static_cast<double>(samples - 1);
    if (earliest <= end + waves.sample_step && latest >= waves.sample_start - waves.sample_step) return;
    throw OptionError("z",
                      fmt::format("the pixels' echoes arrive from {:.4g} to {:.4g} s, but the samples span {:.4g} to "
                                  "{:.4g} s; check z and its unit, delays and input.sample_rate",
                                  earliest, latest, waves.sample_start, end));
  }

  static void check(const PlaneWaves& waves, Index frames) {
    const Index angles = std::ssize(waves.angles);
    if (frames % angles != 0) {
      throw OptionError("angles", fmt::format("{} frames do not divide into images of {} angles; check the angles, or "
                                              "select whole images along frame first",
                                              frames, angles));
    }
    if (waves.delays.size() != 1 && std::ssize(waves.delays) != angles) {
      throw OptionError("delays", fmt::format("there are {} delays for {} angles; give one, or one per angle",
                                              waves.delays.size(), angles));
    }
    if (!(waves.sound_speed > 0)) {
      throw OptionError("sound_speed",
                        fmt::format("the input gives a sound speed of {:g}; set sound_speed", waves.sound_speed));
    }
  }

  Grid x_;
  Grid z_;
  std::optional<double> pitch_;
  Numbers elements_;
  Numbers angles_;
  Numbers delays_;
  std::optional<double> sound_speed_;
  double f_number_ = 1.5;
  std::optional<Frequency> carrier_;
};

}  // namespace

std::vector<StageInfo> beamform_stages() {
  return {{"beamform", StageGroup::arrays,
           "Forms ultrasound images from plane-wave echoes, RF or IQ, by delay-and-sum.",
           "Each `len(angles)` frames give one image, whose vectors are x and whose samples are z. The element at e "
           "hears pixel (x, z) at `t = (z * cos(angle) + x * sin(angle) + hypot(x - e, z)) / sound_speed + delay`. "
           "Its vector is interpolated linearly at t (0 outside it), multiplied by `exp(2j * pi * carrier * t)` if "
           "complex, and summed if `abs(x - e) <= z / (2 * f_number)`.",
           maker<Beamform>()}};
}

}  // namespace framepipe
