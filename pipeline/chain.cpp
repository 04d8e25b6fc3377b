#include "pipeline/chain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/run.hpp"
#include "base/sites.hpp"
#include "kernels/runtime/per_part.hpp"
#include "pipeline/options.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {
namespace {

/// Far above any real line, and small enough that sums and products of indices stay within 64 bits.
constexpr double most_points = 1e15;

}  // namespace

std::string reciprocal_unit(const std::string& unit) {
  if (unit == "s") return "Hz";
  if (unit == "Hz") return "s";
  if (unit == "m") return "1/m";
  return unit == "1/m" ? "m" : "";
}

bool ChainStep::has(bool Traits::*trait) const {
  return std::ranges::any_of(operations, [&](const auto& operation) { return operation->traits().*trait; });
}

bool ChainStep::has(PerRole<bool> Traits::*trait, Role along) const {
  return std::ranges::any_of(operations, [&](const auto& operation) { return (operation->traits().*trait)[along]; });
}

Chain::Chain(const Signal& stored, Scalar precision, LinePlace place) : input_(stored), place_(std::move(place)) {
  input_.type.scalar = precision;
  signal_ = input_;
}

void Chain::add(std::shared_ptr<const Operation> operation) {
  const ArrayInfo& output = operation->output();
  const Shape& shape = output.shape;
  if (static_cast<double>(shape.frame) * static_cast<double>(shape.vector) * static_cast<double>(shape.sample) >
      most_points) {
    throw OptionError("", fmt::format("the result would have {} values; check the options", to_string(shape)));
  }
  // Stages that know better where their points come from set the geometry afterwards.
  if (shape.vector != signal_.axes.vector.size) forget_positions(signal_.geometry);
  if (!signal_.geometry.empty() && operation->need(Role::frame) != Need::point && !operation->make_observer()) {
    signal_.geometry = with_blended_frames(std::move(signal_.geometry));
  }
  signal_.type = output.type;
  // In this order, a frame dimension that the stage creates ends up first.
  for (const Role role : {Role::sample, Role::vector, Role::frame}) signal_.resize(role, shape[role]);
  pending_.push_back(std::move(operation));
}

void Chain::add_linear(std::shared_ptr<const Operation> on_real) {
  add(signal_.type.complex ? per_part(on_real) : std::move(on_real));
}

void Chain::note(std::string text) { notes_.push_back(std::move(text)); }

void Chain::claim_group(const std::string& name, JoinTables join) {
  const bool reserved = name == "data" || name == "." || name == "frame" || name == "vector" || name == "sample";
  if (name.empty() || name.find('/') != std::string::npos || reserved) {
    throw OptionError("name", fmt::format("'{}' cannot name a group of the output; choose a plain word other than "
                                          "data, frame, vector and sample",
                                          name));
  }
  if (std::ranges::any_of(steps_,
                          [&](const ChainStep& step) { return std::ranges::count(tables_of(step), name) > 0; })) {
    throw OptionError("name", fmt::format("an earlier stage already writes /{}; give this one another name", name));
  }
  table_ = {name, std::move(join)};
}

double Chain::step(Role role) const {
  const Axis& axis = signal_.axes[role];
  if (axis.step) return *axis.step;
  if (!axis.coordinates.empty() && !axis.unit.empty()) {
    throw OptionError("", fmt::format("the points along {0} are unevenly spaced, so there is no rate; run this stage "
                                      "before they are selected or, if the input itself is uneven, set input.{0}_step",
                                      name_of(role)));
  }
  throw OptionError("", fmt::format("the rate along {0} is not known; set input.{0}_rate or input.{0}_step "
                                    "({1}: {2})",
                                    name_of(role), Run::current().wording().place,
                                    setting(fmt::format("input.{}_rate", name_of(role)), "1000")));
}

double Chain::frequency(const char* option, const Frequency& frequency, Role role) const {
  step(role);
  const std::string& axis_unit = signal_.axes[role].unit;
  if (!frequency.unit.empty() && !axis_unit.empty() && frequency.unit != reciprocal_unit(axis_unit)) {
    throw OptionError(option, fmt::format("{} is in {}, but the {} axis is in {}; give it in cycles per {}", option,
                                          frequency.unit, name_of(role), axis_unit, axis_unit));
  }
  return frequency.value;
}

double Chain::exact_points(const char* option, const Length& length, Role role) const {
  if (length.unit.empty()) return length.value;
  const double spacing = std::abs(step(role));
  const std::string& axis_unit = signal_.axes[role].unit;
  if (!axis_unit.empty() && length.unit != axis_unit) {
    throw OptionError(
        option, fmt::format("{} is in {}, but the {} axis is in {}; give it in {} or as a count of points", option,
                            length.unit, name_of(role), axis_unit, axis_unit));
  }
  return length.value / spacing;
}

Index Chain::points(const char* option, const Length& length, Role role, Index least) const {
  const double exact = exact_points(option, length, role);
  if (length.unit.empty() && exact != std::round(exact)) {
    throw OptionError(option, fmt::format("{0} = {1} is not a whole count of points; for a time or distance, add the "
                                          "unit: \"{1} s\"",
                                          option, exact));
  }
  if (!(std::abs(exact) <= most_points)) {
    throw OptionError(option, fmt::format("{} comes to {:g} points, which is too many; check its unit", option, exact));
  }
  const Index rounded = std::llround(exact);
  if (rounded < least) {
    throw OptionError(option, fmt::format("{} comes to {} points along {}; it must be at least {}", option, rounded,
                                          name_of(role), least));
  }
  return rounded;
}

void Chain::require_real() const {
  if (signal_.type.complex) {
    throw OptionError("", "it needs real data, but the data is complex here; put abs, real, imag or phase before it");
  }
}

void Chain::append(const Chain& rest) {
  steps_.insert(steps_.end(), rest.steps_.begin(), rest.steps_.end());
  signal_ = rest.signal_;
}

void Chain::end_step(std::string stage) {
  steps_.push_back({std::move(stage), std::exchange(pending_, {}), signal_, std::exchange(table_, {})});
}

}  // namespace framepipe
