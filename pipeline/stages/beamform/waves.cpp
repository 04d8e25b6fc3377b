#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/stages/beamform/given.hpp"

namespace framepipe::beams {
namespace {

/// The one option that says what was sent; null if none does.
const char* option_of_waves(const GivenWaves& given) {
  std::vector<const char*> names;
  if (!given.angles.values.empty()) names.push_back("angles");
  if (!given.sources.values.empty()) names.push_back("sources");
  if (!given.firing_times.values.empty()) names.push_back("firing_times");
  if (!given.transmitters.empty()) names.push_back("transmitters");
  if (names.size() > 1) {
    throw OptionError(names[1], fmt::format("{} exclude each other; give one of them", fmt::join(names, " and ")));
  }
  return names.empty() ? nullptr : names.front();
}

Wave plane_wave(double angle, double elevation = 0) {
  return {.point = {std::sin(angle) * std::cos(elevation), std::sin(elevation), std::cos(angle) * std::cos(elevation)}};
}

Wave wave_from(Point source) { return {source.z > 0 ? Front::focused : Front::diverging, source}; }

/// The lists of a recording that have one value, or one per transmit.
class Sequence {
 public:
  explicit Sequence(const Geometry& geometry) : geometry_(geometry) {}

  Index size() const {
    std::size_t most = 1;
    for (const char* name : {"angles", "wavefronts", source_lists[0], firing_row_list}) {
      if (has(name)) most = std::max(most, geometry_.at(name).size());
    }
    return static_cast<Index>(most);
  }
  bool has(const char* name) const { return geometry_.contains(name) && !geometry_.at(name).empty(); }
  double at(const char* name, Index transmit, double absent = 0) const {
    return has(name) ? geometry_.at(name)[transmit % std::ssize(geometry_.at(name))] : absent;
  }
  bool is(Wavefront front, Index transmit) const { return at("wavefronts", transmit) == number_of(front); }

  /// Nothing if the recording does not tell enough.
  std::optional<Wave> wave(Index i) const {
    if (is(Wavefront::plane, i)) return plane_wave(at("angles", i));
    if (is(Wavefront::absent, i)) return Wave{};
    if (is(Wavefront::oblique, i) && has(elevation_list)) return plane_wave(at("angles", i), at(elevation_list, i));
    if (!is(Wavefront::curved, i)) return std::nullopt;
    if (const double row = at(firing_row_list, i, -1); row >= 0) {
      return Wave{.front = Front::fired, .firing_row = static_cast<Index>(std::min(row, 1e9))};
    }
    if (!has(source_lists[0])) return std::nullopt;
    Wave wave = wave_from({at(source_lists[0], i), at(source_lists[1], i), at(source_lists[2], i)});
    wave.direction = at(direction_list, i);
    return wave;
  }

  const char* description(Index i) const {
    if (is(Wavefront::curved, i)) return "a diverging or focused wave";
    if (is(Wavefront::absent, i)) return "photoacoustic, with no wave sent";
    return is(Wavefront::oblique, i) ? "steered out of the plane of x and z" : "of another kind";
  }

 private:
  const Geometry& geometry_;
};

class WaveChooser {
 public:
  WaveChooser(const GivenWaves& given, const Signal& signal, Imaging& imaging)
      : given_(given),
        option_(option_of_waves(given)),
        geometry_(signal.geometry),
        recorded_(geometry_),
        imaging_(imaging) {}

  void choose() {
    require_forward("angles", given_.angles);
    require_forward("directions", given_.directions);
    if (!imaging_.transmitters.empty()) {
      imaging_.waves = {{Front::element}};
    } else if (!given_.angles.values.empty()) {
      take_angles();
    } else if (!given_.sources.values.empty()) {
      for (const Point& source : points_in("sources", given_.sources)) imaging_.waves.push_back(wave_from(source));
    } else if (!given_.firing_times.values.empty()) {
      take_firing_times();
    } else {
      take_recorded();
    }
    check_firing();
    spread("delays", given_.delays.values.empty() ? recorded_delays() : given_.delays.values, &Wave::delay);
    shape_beams();
  }

  /// What the messages call the waves.
  const char* noun() const {
    const auto plane = [](const Wave& wave) { return wave.front == Front::plane; };
    return std::ranges::all_of(imaging_.waves, plane) ? "angles" : "transmits";
  }
  const char* option() const { return option_ != nullptr ? option_ : ""; }

 private:
  /// Catches degrees without their unit. Only elements that surround the medium can send in any direction.
  void require_forward(const char* option, const Numbers& angles) const {
    const auto [low, high] = bounds_of(imaging_.elements);
    const double most = (low.z == high.z && imaging_.normals.empty() ? 0.5 : 2) * std::numbers::pi + 1e-6;
    for (const double angle : angles.values) {
      if (std::abs(angle) <= most) continue;
      throw OptionError(option, fmt::format("{0} has {1:g} rad, but this probe sends within {2:.3g} rad of z; for "
                                            "degrees, write \"{1:g} deg\"",
                                            option, angle, most));
    }
  }

  /// Firing times may well be those of a plane wave.
  void take_angles() {
    for (Index i = 0; i < recorded_.size(); ++i) {
      if (recorded_.is(Wavefront::plane, i) || recorded_.is(Wavefront::mixed, i)) continue;
      if (recorded_.at(firing_row_list, i, -1) >= 0) continue;
      throw OptionError("angles", fmt::format("angles are for plane waves, but the input's transmit {} is {}; leave "
                                              "them out, or give sources or firing_times",
                                              i, recorded_.description(i)));
    }
    for (const double angle : given_.angles.values) imaging_.waves.push_back(plane_wave(angle));
  }

  void take_firing_times() {
    const Index elements = std::ssize(imaging_.elements);
    Numbers table = given_.firing_times;
    if (table.columns == 0) table.columns = std::ssize(table.values);
    if (table.columns != elements && std::ssize(table.values) == table.columns * elements) table = transposed(table);
    if (table.columns != elements) {
      throw OptionError("firing_times", fmt::format("firing_times has rows of {} times for {} elements; give .nan for "
                                                    "each that is silent",
                                                    table.columns, elements));
    }
    for (Index row = 0; row < std::ssize(table.values) / elements; ++row) {
      imaging_.waves.push_back({.front = Front::fired, .firing_row = row});
    }
    for (const double time : table.values) imaging_.firing_times.push_back(std::isnan(time) ? never_fires : time);
    imaging_.emitters = imaging_.elements;
  }

  void take_recorded() {
    for (Index i = 0; i < recorded_.size(); ++i) {
      if (const std::optional<Wave> wave = recorded_.wave(i)) {
        imaging_.waves.push_back(*wave);
      } else if (recorded_.is(Wavefront::mixed, i)) {
        throw OptionError(
            "",
            "an earlier stage mixed or cut frames or vectors, so they no longer match the input's angles, "
            "delays or pairs; put that stage after beamform, select one transmit before it, or give them");
      } else {
        throw OptionError("", fmt::format("transmit {} is {}, but the input does not tell which, or an earlier stage "
                                          "has mixed the frames; give sources or firing_times",
                                          i, recorded_.description(i)));
      }
    }
    imaging_.firing_times = list_of(geometry_, firing_table);
    imaging_.emitters = points_in(geometry_, emitter_lists);
    // Where they are the elements, they go wherever the options have put those.
    if (imaging_.emitters == points_in(geometry_, element_lists) && !imaging_.firing_times.empty()) {
      imaging_.emitters = imaging_.elements;
    }
  }

  void check_firing() const {
    const Index emitters = std::ssize(imaging_.emitters);
    for (const Wave& wave : imaging_.waves) {
      if (wave.front != Front::fired) continue;
      const Index end = (wave.firing_row + 1) * emitters;
      if (emitters == 0 || end > std::ssize(imaging_.firing_times) ||
          std::ssize(imaging_.firing_times) % emitters != 0) {
        throw OptionError("", fmt::format("the input's {} firing times do not fit {} elements; give firing_times",
                                          imaging_.firing_times.size(), emitters));
      }
      const auto last = imaging_.firing_times.begin() + end;
      if (*std::min_element(last - emitters, last) < never_fires) continue;
      throw OptionError(option(), fmt::format("no element fires in row {} of the firing times", wave.firing_row));
    }
  }

  /// The input's delays belong to its frames, whichever angles or sources those are given.
  std::vector<double> recorded_delays() const {
    std::vector<double> delays = list_of(geometry_, "delays");
    if (delays.empty()) return {0};
    if (option_ == nullptr) return delays;
    const std::size_t known = delays.size();
    const std::size_t waves = imaging_.waves.size();
    for (std::size_t i = 0; i < std::max(known, waves); ++i) {
      if (delays[i % known] != delays[(i + waves) % known]) {
        throw OptionError(option_, fmt::format("the input has delays for {} transmits, which do not fit {} {}; give "
                                               "delays too",
                                               known, waves, noun()));
      }
      const std::optional<Wave> recorded = recorded_.wave(static_cast<Index>(i));
      if (recorded && recorded->front != imaging_.waves[i % waves].front) {
        throw OptionError(option_, "the input's delays are those of another kind of wave; give delays too");
      }
    }
    for (std::size_t i = known; i < waves; ++i) delays.push_back(double{delays[i - known]});
    delays.resize(waves);
    return delays;
  }

  void spread(const char* option, const std::vector<double>& values, double Wave::*member) {
    if (values.size() != 1 && values.size() != imaging_.waves.size()) {
      throw OptionError(option, fmt::format("there are {} {} for {} {}; give one, or one for each", values.size(),
                                            option, imaging_.waves.size(), noun()));
    }
    for (std::size_t i = 0; i < imaging_.waves.size(); ++i) imaging_.waves[i].*member = values[i % values.size()];
  }

  void shape_beams() {
    constexpr std::size_t fewest_in_a_scan = 8;
    std::vector<Point> foci;
    for (const Wave& wave : imaging_.waves) {
      if (wave.front == Front::focused) foci.push_back(wave.point);
    }
    if (!given_.directions.values.empty()) spread("directions", given_.directions.values, &Wave::direction);
    if (foci.empty()) return;
    // A recorded scan leaves no dark gaps between its foci.
    const double between_beams = option_ == nullptr && foci.size() >= fewest_in_a_scan ? 1.1 * spacing_of(foci) : 0;
    imaging_.beam_width = given_.beam_width.value_or(std::max(2 * spacing_of(imaging_.elements), between_beams));
  }

  const GivenWaves& given_;
  const char* option_;
  const Geometry& geometry_;
  Sequence recorded_;
  Imaging& imaging_;
};

std::vector<Index> recorded_indices(const Geometry& geometry, const char* name) {
  constexpr double highest = 1 << 22;
  std::vector<Index> indices;
  for (const double index : list_of(geometry, name)) {
    if (!(index >= 0 && index <= highest) || index != std::floor(index)) {
      throw OptionError("",
                        fmt::format("the input's {} name element {:g}; give transmitters and receivers", name, index));
    }
    indices.push_back(static_cast<Index>(index));
  }
  return indices;
}

}  // namespace

void choose_pairs(const GivenWaves& given, const Signal& signal, Imaging& imaging) {
  const bool stated = option_of_waves(given) != nullptr || !given.receivers.empty();
  imaging.transmitters = stated ? given.transmitters : recorded_indices(signal.geometry, pair_lists[0]);
  imaging.receivers = stated ? given.receivers : recorded_indices(signal.geometry, pair_lists[1]);
  const Index vectors = signal.axes.vector.size;
  if (imaging.transmitters.empty() && imaging.receivers.empty()) return;
  if (std::ssize(imaging.transmitters) == vectors && std::ssize(imaging.receivers) == vectors) return;
  throw OptionError(
      given.transmitters.empty() ? "receivers" : "transmitters",
      fmt::format("there are {} transmitters and {} receivers for {} vectors; give one of each per vector",
                  imaging.transmitters.size(), imaging.receivers.size(), vectors));
}

void choose_waves(const GivenWaves& given, const Signal& signal, Imaging& imaging) {
  WaveChooser chooser(given, signal, imaging);
  chooser.choose();
  const Index frames = signal.axes.frame.size;
  if (frames % std::ssize(imaging.waves) == 0) return;
  throw OptionError(chooser.option(), fmt::format("{0} frames do not divide into images of {1} {2}; check the {2}, or "
                                                  "select whole images along frame first",
                                                  frames, imaging.waves.size(), chooser.noun()));
}

}  // namespace framepipe::beams
