#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/beamform/beamform.hpp"
#include "kernels/reshape/reshape.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/beamform/given.hpp"
#include "pipeline/stages/grid_axis.hpp"

namespace framepipe {
namespace {

using beams::Imaging;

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

/// An image takes the coordinate of its first frame.
Axis axis_of_images(Axis frames, Index frames_each) {
  if (frames.step) *frames.step *= static_cast<double>(frames_each);
  std::vector<double> firsts;
  for (Index i = 0; i < std::ssize(frames.coordinates); i += frames_each) firsts.push_back(frames.coordinate(i));
  frames.coordinates = std::move(firsts);
  frames.size /= frames_each;
  frames.unlist_if_even();
  return frames;
}

Axis axis_of_planes(const Grid& y, Index volumes) {
  if (volumes == 1) return axis_of(y);
  Axis axis{.size = volumes * y.count, .start = y.start, .unit = "m"};
  axis.coordinates = Coordinates::by_rule(
      axis.size, [planes = points_of("y", y)](Index i) { return planes[static_cast<std::size_t>(i) % planes.size()]; });
  return axis;
}

/// Reorders [ensemble, volume, plane] to [ensemble, plane, volume], and gives the new frames' times.
Axis gather_ensembles(Chain& chain, const Axis& volumes, Index planes, Index ensemble) {
  constexpr Index most_frames = Index{1} << 24;
  if (volumes.size % ensemble != 0) {
    throw OptionError(
        "ensemble",
        fmt::format(
            "{} volumes do not make whole ensembles of {}; change ensemble, or select whole ones along frame first",
            volumes.size, ensemble));
  }
  if (planes <= 1) return volumes;
  Axis times{.size = volumes.size * planes, .start = volumes.start, .unit = volumes.unit, .regridded = true};
  if (times.size > most_frames) {
    throw OptionError("ensemble", fmt::format("there are {} planes in all; use at most {}", times.size, most_frames));
  }
  const auto volume_of = [=](Index i) { return i / (planes * ensemble) * ensemble + i % ensemble; };
  if (volumes.step || !volumes.coordinates.empty()) {
    times.coordinates = Coordinates::by_rule(times.size, [=](Index i) { return volumes.coordinate(volume_of(i)); });
  }
  std::vector<Index> order;
  for (Index i = 0; i < times.size; ++i) order.push_back(volume_of(i) * planes + i / ensemble % planes);
  chain.add(select_points(chain.array(), Role::frame, std::move(order)));
  return times;
}

/// Refuses a grid whose image is certain to be black, as one in millimetres without a unit is.
void require_echoes(const Imaging& imaging, Index samples) {
  const beams::Bounds pixels = beams::bounds_of_pixels(imaging);
  const beams::Bounds probe = beams::bounds_of(imaging.elements);
  const double aside = std::hypot(std::max({0.0, pixels.low.x - probe.high.x, probe.low.x - pixels.high.x}),
                                  std::max({0.0, pixels.low.y - probe.high.y, probe.low.y - pixels.high.y}));
  const double depth = pixels.high.z - probe.low.z;
  if (imaging.normals.empty() && imaging.f_number > 0 && 2 * imaging.f_number * aside > depth) {
    throw OptionError("x", fmt::format("no element lies within the aperture of any pixel: those are at least {:.4g} m "
                                       "aside and at most {:.4g} m deep; check x, z and their units, or lower f_number",
                                       aside, depth));
  }
  const auto [earliest, latest] = beams::echo_times(imaging);
  const double end = imaging.sample_start + imaging.sample_step * static_cast<double>(samples - 1);
  if (earliest <= end + imaging.sample_step && latest >= imaging.sample_start - imaging.sample_step) return;
  throw OptionError("z",
                    fmt::format("the pixels' echoes arrive from {:.4g} to {:.4g} s, but the samples span {:.4g} to "
                                "{:.4g} s; check z and its unit, delays and input.sample_rate",
                                earliest, latest, imaging.sample_start, end));
}

void require_within_limits(const Imaging& imaging, const Shape& shape) {
  constexpr Index most_vectors = Index{1} << 26;
  if (const Index vectors = shape.vector * std::ssize(imaging.waves); vectors > most_vectors) {
    throw OptionError("", fmt::format("an image would take {} vectors; use at most {}", vectors, most_vectors));
  }
  const auto [low, high] = beams::bounds_of(imaging.elements);
  const double across = beams::length_of(high - low) / (imaging.sound_speed * imaging.sample_step);
  // Pairs that are further from a pixel than a short recording reaches are left out anyway.
  const bool only_near = !imaging.transmitters.empty() && shape.sample < beams::longest_detour / 2;
  if (across < beams::longest_detour || only_near) return;
  throw OptionError("", fmt::format("sound takes {:.3g} samples to cross the probe, and the limit is {}; check the "
                                    "elements' unit and sound_speed",
                                    across, beams::longest_detour));
}

class Beamform final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("x", x_, "The pixels along the array.").required().unit("m");
    options.add("z", z_, "The pixels in depth.").required().unit("m");
    options.add("y", y_, "The plane of the image, or the planes of a volume.").unit("m").defaults_to("0");
    options
        .add("ensemble", ensemble_,
             "For Doppler in volumes: this many images of each plane follow each other, as a group.")
        .at_least(1)
        .defaults_to("none");
    options.add("pitch", probe_.pitch, "The spacing of elements that are centred on x = 0.").above(0).unit("m");
    options.add("elements", probe_.elements, "Instead of pitch: each element's x, [x, z] or [x, y, z].")
        .unit("m")
        .defaults_to("the input's");
    options.add("normals", probe_.normals, "The direction that each element faces, as [x, z] or [x, y, z].")
        .defaults_to("the input's, or +z");
    options.add("angles", waves_.angles, "The plane wave's angle in each frame of an image.")
        .unit("rad")
        .defaults_to("the input's, or [0]");
    options
        .add("sources", waves_.sources, "Instead of angles: each wave's focus or, at z <= 0, where it diverges from.")
        .unit("m");
    options
        .add("firing_times", waves_.firing_times, "Instead of angles: a row for each wave, of when each element fires.")
        .unit("s")
        .or_word(".nan");
    options.add("transmitters", waves_.transmitters, "Instead of angles: the element that sent each vector, from 0.")
        .at_least(0)
        .at_most(1 << 22);
    options.add("receivers", waves_.receivers, "With transmitters: the element that heard each vector.")
        .at_least(0)
        .at_most(1 << 22);
    options.add("delays", waves_.delays, "What is added to the times: one value, or one per wave.")
        .unit("s")
        .defaults_to("the input's, or 0");
    options.add("sound_speed", sound_speed_, "The speed of sound.")
        .above(0)
        .unit("m/s")
        .defaults_to("the input's, or 1540");
    options.add("f_number", f_number_, "Depth over aperture width; 0 takes all elements.").at_least(0);
    options.choice("apodization", apodization_, {"none", "hann"}, "The weights across the aperture.")
        .defaults_to("none");
    options.add("transmit_f_number", transmit_f_number_, "Length over width of a focused beam's cones; 0 for no limit.")
        .at_least(0)
        .defaults_to("2");
    options.add("beam_width", waves_.beam_width, "The width of a focused beam at its focus.")
        .at_least(0)
        .unit("m")
        .defaults_to("twice the elements' spacing");
    options.add("directions", waves_.directions, "Each focused beam's angle from z.")
        .unit("rad")
        .defaults_to("the input's, or 0");
    options.add("compound", compound_, "Sums the waves; false keeps an image for each.").defaults_to("true");
    options.add("carrier", carrier_, "The frequency by which complex data was shifted down.")
        .defaults_to("that of the input or an earlier demodulate");
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    const Imaging imaging = imaging_of(chain);
    require_within_limits(imaging, signal.shape());
    require_echoes(imaging, signal.axes.sample.size);

    const Axis images = axis_of_images(signal.axes.frame, compound_ ? std::ssize(imaging.waves) : 1);
    Geometry kept{{speed_list, {imaging.sound_speed}}};
    if (const std::vector<double> stated = list_of(signal.geometry, frequency_list); !stated.empty()) {
      kept[frequency_list] = stated;
    }
    if (imaging.carrier > 0) kept[frequency_list] = {imaging.carrier};

    chain.add(beamform(chain.array(), imaging));
    signal.axes = {y_.count > 1 ? axis_of_planes(y_, images.size) : images, axis_of(x_), axis_of(z_)};
    if (ensemble_) signal.axes.frame = gather_ensembles(chain, images, y_.count, *ensemble_);
    signal.carrier.reset();
    signal.lagged = false;
    signal.geometry = std::move(kept);
  }

 private:
  enum class Apodization : std::uint8_t { none, hann };

  Imaging imaging_of(const Chain& chain) const {
    const Signal& signal = chain.signal();
    const double sample_step = chain.step(Role::sample);
    const std::string& time_unit = signal.axes.sample.unit;
    if (sample_step < 0 || (!time_unit.empty() && time_unit != "s")) {
      throw OptionError("",
                        "it needs echoes in rising time along sample; put it before the stage that changed that axis");
    }
    Imaging imaging{.x = points_of("x", x_),
                    .y = y_.count == 0 ? std::vector<double>{} : points_of("y", y_),
                    .z = points_of("z", z_),
                    .f_number = f_number_,
                    .hann = apodization_ == Apodization::hann,
                    .transmit_f_number = transmit_f_number_,
                    .compound = compound_,
                    .sound_speed = sound_speed_of(signal),
                    .carrier = carrier_of(chain),
                    .sample_start = signal.axes.sample.start,
                    .sample_step = sample_step};
    choose_pairs(waves_, signal, imaging);
    choose_probe(probe_, signal, imaging);
    choose_waves(waves_, signal, imaging);
    if (imaging.y.empty()) imaging.y = {0};
    return imaging;
  }

  double sound_speed_of(const Signal& signal) const {
    if (sound_speed_) return *sound_speed_;
    const std::vector<double> known = list_of(signal.geometry, speed_list);
    if (known.empty() && signal.geometry.contains(pair_lists[0])) {
      throw OptionError("sound_speed", "the input does not give the speed of sound in its material; set sound_speed");
    }
    if (known.empty()) return 1540;
    if (known.front() > 0) return known.front();
    throw OptionError("sound_speed",
                      fmt::format("the input gives a sound speed of {:g}; set sound_speed", known.front()));
  }

  double carrier_of(const Chain& chain) const {
    if (!chain.signal().type.complex) return 0;
    if (carrier_) return chain.frequency("carrier", *carrier_, Role::sample);
    if (const std::optional<double> known = chain.signal().carrier) return *known;
    // Real data that only a filter made complex has not been shifted.
    const auto shifted = [](const ChainStep& step) { return step.output.carrier.has_value(); };
    if (!chain.input().type.complex && std::ranges::none_of(chain.steps(), shifted)) return 0;
    throw OptionError("carrier",
                      "the data is complex, and the frequency by which it was shifted down is not known; set "
                      "carrier, to 0 if it was not shifted");
  }

  Grid x_;
  Grid z_;
  Grid y_{.count = 0};  ///< Without points unless it is given.
  std::optional<Index> ensemble_;
  beams::GivenProbe probe_;
  beams::GivenWaves waves_;
  std::optional<double> sound_speed_;
  double f_number_ = 1.5;
  Apodization apodization_ = Apodization::none;
  double transmit_f_number_ = 2;
  bool compound_ = true;
  std::optional<Frequency> carrier_;
};

}  // namespace

std::vector<StageInfo> beamform_stages() {
  return {
      {"beamform", StageGroup::arrays, "Forms images from the echoes of any probe and wave, by delay-and-sum.",
       "The frames take the waves in turn, and each round gives one image: a frame for each y, whose vectors are x "
       "and whose samples are z. The element at e hears pixel p at `t = (way + |p - e|) / sound_speed + delay`. "
       "The way out is `z * cos(angle) + x * sin(angle)` for a plane wave, `|p - s| - |s|` from a source s at "
       "z <= 0, `|s| + sign(z - s_z) * |p - s|` through a focus, the least `sound_speed * time + |p - element|` "
       "for firing times, and `|p - transmitter|` for pairs. The vector is interpolated linearly at t (0 outside "
       "it), multiplied by `exp(2j * pi * carrier * t)` if complex, and summed if "
       "`u = 2 * f_number * tan(angle from the normal) <= 1`; hann weights it by `cos(pi * u / 2)**2`. A pair takes "
       "both elements' weights. A focused beam counts within `max(d / (2 * transmit_f_number), beam_width / 2)` of "
       "its axis, at d along it from the focus, and a pixel is the mean of the beams that count.",
       maker<Beamform>()}};
}

}  // namespace framepipe
