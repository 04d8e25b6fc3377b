// Stages that move values onto another grid.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/acquisition.hpp"
#include "base/sites.hpp"
#include "base/units.hpp"
#include "kernels/warp/warp.hpp"
#include "pipeline/level.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/grid_axis.hpp"

namespace framepipe {
namespace {

/// A length that is this near to a whole number of steps is one.
constexpr double rounding = 1e-7;

/// An even axis in the unit `base`, which it must measure in.
EvenPoints points_in(const Chain& chain, Role role, const char* base, const char* quantity, const char* remedy) {
  const Axis& axis = chain.signal().axes[role];
  const std::optional<Unit> unit = parse_stored_unit(axis.unit);
  if (!unit || unit->base != base) {
    const std::string found = axis.unit.empty() ? "has no unit" : "is in " + axis.unit;
    throw OptionError("", fmt::format("it needs {} along {}, but that axis {}; put '{}' before it", quantity,
                                      name_of(role), found, remedy));
  }
  if (!axis.coordinates.empty()) {
    throw OptionError(
        "", fmt::format("the {} points along {} are unevenly spaced; put regrid before it", axis.size, name_of(role)));
  }
  return {unit->to_base(axis.start), unit->to_base(chain.step(role)), axis.size};
}

EvenPoints depths_of(const Chain& chain) { return points_in(chain, Role::sample, "m", "depths", "axis speed=..."); }

class Topography final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("elevation", elevation_, "The height of the ground at each vector.").required().unit("m");
    options.add("at", at_, "Instead, the places along the profile where the elevations were measured.").unit("m");
  }

  void plan(Chain& chain) const override {
    constexpr double most_relief = 1 << 24;
    const EvenPoints depths = depths_of(chain);
    std::vector<double> delays = ground_of(chain.signal().axes.vector);
    if (depths.step < 0) throw OptionError("", "the sample axis falls, so it is a height already, and not a depth");
    const auto [lowest, highest] = std::ranges::minmax(delays);
    const double relief = (highest - lowest) / depths.step;
    if (!(relief <= most_relief)) {
      throw OptionError("elevation", fmt::format("the elevations span {:g} m, which is {:.0f} samples of {:g} m; check "
                                                 "their unit",
                                                 highest - lowest, relief, depths.step));
    }
    for (double& delay : delays) delay = (highest - delay) / depths.step;
    const Index points = depths.count + static_cast<Index>(std::ceil(relief - rounding));
    chain.add(hang_vectors(chain.array(), delays, points));
    chain.signal().axes.sample = {
        .size = points, .start = highest - depths.start, .step = -depths.step, .unit = "m", .regridded = true};
  }

 private:
  std::vector<double> ground_of(const Axis& vectors) const {
    const std::vector<double>& heights = elevation_.values;
    const std::vector<double>& places = at_.values;
    if (std::ssize(heights) != (places.empty() ? vectors.size : std::ssize(places))) {
      throw OptionError(
          "elevation",
          places.empty()
              ? fmt::format("there are {} elevations for {} vectors; give one for each, or their places with at",
                            heights.size(), vectors.size)
              : fmt::format("there are {} elevations for {} places; give one for each", heights.size(), places.size()));
    }
    if (places.empty()) return heights;
    if (places.size() < 2 || std::ranges::adjacent_find(places, std::greater_equal()) != places.end()) {
      throw OptionError("at", "at takes two or more places, each beyond the last; sort the table by them");
    }
    if (vectors.unit != "m") throw OptionError("at", "the vectors' places in m are not known; set input.vector_step");
    std::vector<double> ground;
    for (Index v = 0; v < vectors.size; ++v) {
      const double place = vectors.coordinate(v);
      const auto next =
          static_cast<std::size_t>(std::upper_bound(places.begin() + 1, places.end() - 1, place) - places.begin());
      const double part = (place - places[next - 1]) / (places[next] - places[next - 1]);
      if (std::abs(part - 0.5) > 0.501) {
        throw OptionError("at", fmt::format("vector {} lies at {:g} m, but the elevations run from {:g} to {:g} m; add "
                                            "one there, or leave out such vectors with select",
                                            v, place, places.front(), places.back()));
      }
      ground.push_back(std::lerp(heights[next - 1], heights[next], part));
    }
    return ground;
  }

  Numbers elevation_;
  Numbers at_;
};

class Align final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("fraction", fraction_, "The part of a vector's peak that marks its onset.").above(0).at_most(1);
    options.add("to", to_, "The sample that the onsets move to.").at_least(0);
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    Axis& axis = signal.axes.sample;
    if (!axis.coordinates.empty() && !axis.unit.empty()) {
      throw OptionError("", "the samples are unevenly spaced; put regrid before it");
    }
    const Index to = chain.points("to", to_, Role::sample, 0);
    if (to >= axis.size) {
      throw TooShort(Role::sample, "to",
                     fmt::format("to is sample {}, but a vector has only {}; make it smaller", to, axis.size));
    }
    chain.add(align_onsets(chain.array(), fraction_, to));
    axis = {axis.size, 0 - static_cast<double>(to) * axis.step.value_or(0), axis.step, axis.unit};
    axis.regridded = true;
    signal.start_time.reset();  // Each vector's time 0 is another instant.
  }

 private:
  double fraction_ = 0.1;
  Length to_;
};

class Regrid final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("step", step_, "The distance between the new points.").required().unit(any_unit).above(0);
    options.add("coordinates", coordinates_, "Where each point lies.").unit(any_unit).defaults_to("the axis's");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    constexpr double most_listed_points = 1 << 26;
    constexpr double most_points = 1e15;
    const Axis from = present_axis(chain);
    const std::vector<double> places = from.coordinates.list();
    if (const auto fall = std::ranges::is_sorted_until(places); fall != places.end()) {
      throw OptionError("coordinates", fmt::format("the coordinates fall from {} to {} at point {}; sort the points "
                                                   "with select before it",
                                                   fall[-1], *fall, fall - places.begin()));
    }
    const double span =
        places.empty() ? from.step.value_or(0) * static_cast<double>(from.size - 1) : places.back() - places.front();
    if (!(span > 0)) {
      throw TooShort(along_, "along",
                     fmt::format("the {} points along {} do not rise from their start at {}, so nothing "
                                 "lies between them; check along",
                                 from.size, name_of(along_), from.coordinate(0)));
    }
    const double steps = std::floor(span / step_.value + rounding);
    if (!(steps < (places.empty() ? most_points : most_listed_points))) {
      throw OptionError("step", fmt::format("a step of {:g} cuts {:g} {} into {:g} points, which is too many; check "
                                            "its unit",
                                            step_.value, span, from.unit, steps + 1));
    }
    const Axis to{static_cast<Index>(steps) + 1, from.coordinate(0), step_.value, from.unit, {}, {}, true};
    const double spacing = step_.value / (places.empty() ? from.step.value_or(1) : 1);
    Geometry geometry = chain.signal().geometry;
    chain.add(regrid(chain.array(), along_, places, spacing, to.size));
    chain.signal().axes[along_] = to;
    chain.signal().relabelled[along_] |= !coordinates_.empty();
    if (along_ != Role::vector) return;
    geometry.erase(delay_list);
    chain.signal().geometry = with_vectors(std::move(geometry), from.size, to.size, [&](Index i) {
      if (places.empty()) return static_cast<double>(i) * spacing;
      const auto high = std::upper_bound(places.begin() + 1, places.end() - 1, to.coordinate(i));
      const double part = *high > high[-1] ? (to.coordinate(i) - high[-1]) / (*high - high[-1]) : 1;
      return static_cast<double>(high - places.begin() - 1) + part;
    });
  }

 private:
  /// Where the points lie now, in the unit of the step.
  Axis present_axis(const Chain& chain) const {
    Axis axis = chain.signal().axes[along_];
    std::string unit = axis.unit;
    if (!coordinates_.empty()) {
      if (std::ssize(coordinates_) != axis.size) {
        throw OptionError("coordinates", fmt::format("there are {} coordinates for {} points along {}; give one for "
                                                     "each, and check along",
                                                     coordinates_.size(), axis.size, name_of(along_)));
      }
      unit = coordinates_.front().unit;
      axis.coordinates.clear();
      for (const Length& place : coordinates_) {
        if (place.unit != unit) throw OptionError("coordinates", "the coordinates differ in unit; give all alike");
        axis.coordinates.push_back(place.value);
      }
    } else if (axis.coordinates.empty()) {
      chain.step(along_);
    }
    if (!unit.empty() && !step_.unit.empty() && unit != step_.unit) {
      throw OptionError("step", fmt::format("step is in {}, but the coordinates along {} are in {}; give it in that",
                                            step_.unit, name_of(along_), unit));
    }
    axis.unit = !unit.empty() ? unit : !step_.unit.empty() ? step_.unit : axis.unit;
    return axis;
  }

  Length step_;
  std::vector<Length> coordinates_;
  Role along_ = Role::sample;
};

class ScanConvert final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("x", x_, "The pixels across.").required().unit("m");
    options.add("z", z_, "The pixels in depth, from the probe's surface.").required().unit("m");
    options.add("radius", radius_, "How far behind that surface the beams meet.").unit("m").at_least(0);
  }

  void plan(Chain& chain) const override {
    constexpr double degree = std::numbers::pi / 180;
    const EvenPoints angles =
        points_in(chain, Role::vector, "rad", "angles", "axis along=vector start=-30deg step=1deg");
    const EvenPoints ranges = depths_of(chain);
    if (angles.count < 2 || ranges.count < 2) {
      throw OptionError(
          "", fmt::format("{} beams of {} samples span no area; check input.axes", angles.count, ranges.count));
    }
    constexpr double widest_sweep = 400 * degree;  // A full circle, with some overlap.
    if (const double last = angles.at(angles.count - 1); std::abs(last - angles.start) > widest_sweep) {
      throw OptionError("", fmt::format("the beams run from {:g} to {:g} rad, which is more than a circle; give "
                                        "degrees with their unit, deg, or select one turn",
                                        angles.start, last));
    }
    const Axis x = axis_of(x_);
    const Axis z = axis_of(z_);
    const Sector sector{angles,
                        {ranges.start + radius_, ranges.step, ranges.count},
                        {x.start, x.step.value_or(0), x.size},
                        {z.start + radius_, z.step.value_or(0), z.size}};
    if (!covers_a_pixel(sector)) {
      throw OptionError("",
                        fmt::format("no pixel from x = {:g} to {:g} m and z = {:g} to {:g} m lies in the sector, "
                                    "from {:.4g} to {:.4g} degrees and {:.4g} to {:.4g} m; check the units of x and z",
                                    x_.start, x_.stop, z_.start, z_.stop, angles.start / degree,
                                    angles.at(angles.count - 1) / degree, ranges.start, ranges.at(ranges.count - 1)));
    }
    chain.add(scan_convert(chain.array(), sector));
    Signal& signal = chain.signal();
    signal.axes.vector = x;
    signal.axes.sample = z;
    signal.lagged = false;
    std::erase_if(signal.geometry,
                  [](const auto& list) { return list.first != speed_list && list.first != frequency_list; });
  }

 private:
  Grid x_;
  Grid z_;
  double radius_ = 0;
};

}  // namespace

std::vector<StageInfo> warp_stages() {
  return {
      {"regrid", StageGroup::filters, "Interpolates onto evenly spaced points.",
       "`numpy.interp`, from the first coordinate on. Coordinates must not fall, and points at equal ones are "
       "averaged. Bare numbers are in the unit of the other option, or else of the axis. Nothing is filtered: "
       "to thin even points, use `resample`.",
       maker<Regrid>()},
      {"align", StageGroup::arrays, "Moves the first arrival of each vector to time 0.",
       "Each vector is shifted by whole samples, with zeros shifted in, so that the first `abs(x) >= fraction * "
       "max(abs(x))` is at sample `to`.",
       maker<Align>()},
      {"topography", StageGroup::arrays, "Hangs a depth section from the height of the ground.",
       "The samples become heights, which fall from `max(elevation)` less the first depth. Each vector is interpolated "
       "linearly at `elevation - height`, and is missing beyond its ends. The axis grows by the relief. Between the "
       "places `at`, the ground is straight.",
       maker<Topography>()},
      {"scan_convert", StageGroup::arrays, "Draws beams that fan out on a square grid.",
       "Vectors are angles and samples ranges. A pixel is bilinear at the angle `arctan2(x, z + radius)` and the range "
       "`hypot(x, z + radius) - radius`, and missing outside the sector. Beams that go full circle leave no gap.",
       maker<ScanConvert>()},
  };
}

}  // namespace framepipe
