// Stages that change what the axes mean, and leave the values as they are.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/sites.hpp"
#include "base/text.hpp"
#include "kernels/groups/groups.hpp"
#include "pipeline/level.hpp"
#include "pipeline/stages/groups.hpp"

namespace framepipe {
namespace {

/// Applies `change` to the start and to each listed coordinate.
void move_points(Axis& axis, FunctionRef<double(double)> change) {
  axis.start = change(axis.start);
  axis.coordinates.apply(change);
  for (Break& gap : axis.breaks) gap.coordinate = change(gap.coordinate);
}

class Swap final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("roles", roles_, "Two of frame, vector and sample.").required();
    declare_group(options, group_);
  }

  void plan(Chain& chain) const override {
    const auto [first, second] = chosen_roles();
    const Index size = frames_per_group(chain, group_);
    Signal& signal = chain.signal();
    const PerRole<Axis> before = signal.axes;
    const Index groups = first == Role::frame ? before.frame.size / size : 1;
    chain.add(swap_roles(chain.array(), first, second, groups));
    signal.axes[first] = repeated(before[second], groups);
    signal.axes[second] = groups == 1 ? before[first] : axis_within_groups(before.frame, size);
    if (groups > 1 && before[second].size == 1) {
      // Each group is one frame, which takes over its start.
      const double start = signal.axes[second].start;
      move_points(signal.axes[second], [&](double coordinate) { return coordinate - start; });
      signal.axes.frame = group_starts(before.frame, size);
    }
    signal.axes[first].regridded = signal.axes[second].regridded = true;
    signal.relabelled[first] = signal.relabelled[second] = true;
    if (first == Role::vector || second == Role::vector) forget_positions(signal.geometry);
    signal.geometry = without_transmits(std::move(signal.geometry));
    if (second != Role::sample) return;
    signal.carrier.reset();
    signal.frame_centre.reset();
    signal.lagged = false;
  }

 private:
  /// In the order of `all_roles`.
  std::pair<Role, Role> chosen_roles() const {
    std::vector<Role> found;
    for (const Role role : all_roles) {
      const auto names_it = [&](const std::string& word) { return lower_case(word) == name_of(role); };
      if (std::ranges::any_of(roles_, names_it)) found.push_back(role);
    }
    if (found.size() != 2 || roles_.size() != 2) {
      throw OptionError("roles", "roles takes two different ones of frame, vector and sample, as in [frame, vector]");
    }
    return {found[0], found[1]};
  }

  static Axis group_starts(const Axis& frames, Index size) {
    Axis starts = group_centres(frames, size);
    starts.start = frames.coordinate(0);
    starts.coordinates = Coordinates::by_rule(std::ssize(starts.coordinates),
                                              [frames, size](Index i) { return frames.coordinate(i * size); });
    return starts;
  }

  std::vector<std::string> roles_;
  std::optional<Index> group_;
};

class NewAxis final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("start", start_, "The first point's coordinate. Alone, it moves the axis.")
        .unit(any_unit)
        .defaults_to("0");
    options.add("step", step_, "The distance between the points.").unit(any_unit);
    options.add("speed", speed_, "Instead, turns the time there and back into depth.").unit("m/s").above(0);
    options.add("wavelength", wavelength_, "Instead, turns Doppler frequency into speed.").unit("m").above(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (int{start_ || step_} + int{speed_.has_value()} + int{wavelength_.has_value()} != 1) {
      throw OptionError("", "give start, step or both; or else either speed or wavelength");
    }
    Signal& signal = chain.signal();
    Axis& axis = signal.axes[along_];
    const Axis before = axis;
    if (step_) {
      if (step_->value == 0) throw OptionError("step", "step must not be 0");
      axis = {.size = axis.size, .start = start_ ? start_->value : 0, .step = step_->value, .unit = unit_for(axis)};
    } else {
      if (axis.coordinates.empty()) chain.step(along_);
      if (start_) move_to(axis, *start_);
      if (speed_) convert(axis, "speed", *speed_ / 2, "s", "m");
      if (wavelength_) convert(axis, "wavelength", *wavelength_ / 2, "Hz", "m/s");
    }
    if (!std::isfinite(axis.coordinate(axis.size - 1))) throw OptionError("", "the coordinates are too large");
    signal.relabelled[along_] = signal.relabelled[along_] || axis != before;
    axis.regridded = before.regridded || axis != before;
    if (along_ == Role::sample && axis.unit != "s") signal.lagged = false;
  }

 private:
  std::string unit_for(const Axis& axis) const {
    const std::string of_start = start_.value_or(Length{}).unit;
    const std::string of_step = step_.value_or(Length{}).unit;
    if (!of_start.empty() && !of_step.empty() && of_start != of_step) {
      throw OptionError("start", fmt::format("start is in {}, but step is in {}; give both alike", of_start, of_step));
    }
    if (of_start.empty() != of_step.empty() && start_ && start_->value != 0) {
      throw OptionError("start", "only one of start and step has a unit; give it for both");
    }
    for (const std::string* unit : {&of_step, &of_start, &axis.unit}) {
      if (!unit->empty()) return *unit;
    }
    return along_ == Role::vector ? "m" : "s";
  }

  void move_to(Axis& axis, const Length& start) const {
    if (!start.unit.empty() && start.unit != axis.unit) {
      throw OptionError("start", fmt::format("start is in {}, but the {} axis is in '{}'; give step as well",
                                             start.unit, name_of(along_), axis.unit));
    }
    const double first = axis.coordinate(0);
    move_points(axis, [&](double coordinate) { return coordinate - first + start.value; });
  }

  void convert(Axis& axis, const char* option, double factor, const char* from, const char* to) const {
    if (axis.unit != from) {
      throw OptionError(option, fmt::format("{} turns {} into {}, but the {} axis is in '{}'; check along", option,
                                            from, to, name_of(along_), axis.unit));
    }
    move_points(axis, [&](double coordinate) { return coordinate * factor; });
    if (axis.step) *axis.step *= factor;
    axis.unit = to;
  }

  std::optional<Length> start_;
  std::optional<Length> step_;
  std::optional<double> speed_;
  std::optional<double> wavelength_;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> axis_stages() {
  return {
      {"swap", StageGroup::levels, "Exchanges two roles, with their axes.",
       "`numpy.swapaxes`. With `group`, each group is swapped on its own: frame and vector of `[G * N, V, S]` give "
       "`[G * V, N, S]`.",
       maker<Swap>()},
      {"axis", StageGroup::levels, "Puts the same values on another axis.",
       "`x`, at `start + i * step`, at `speed * t / 2` in m, or at `wavelength * f / 2` in m/s. Bare numbers are in "
       "the unit that the axis has.",
       maker<NewAxis>()},
  };
}

}  // namespace framepipe
