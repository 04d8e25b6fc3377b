#include "io/claims/description.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/claims/dimension_names.hpp"

namespace framepipe::claims {
namespace {

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, lower_case(name)) != names.end();
}

Claim list_claim(const std::string& key, const std::vector<double>& values, const std::string& origin) {
  if (values.size() == 1) return {key, values[0], "", origin};
  return {key, fmt::format("{} values", values.size()), "", origin};
}

}  // namespace

Fact Fact::times(double factor) const {
  return {value ? std::optional(*value * factor) : value, origin, unit, standing};
}

Fact Fact::times(const Fact& other) const {
  if (!other.value) return {};
  return {times(*other.value).value, origin + " x " + other.origin, unit ? unit : other.unit,
          std::max(standing, other.standing)};
}

Fact Fact::in(const std::string& text) const {
  if (!value || is_placeholder(text)) return *this;
  const std::optional<Unit> known = parse_stored_unit(text);
  return known ? Fact{known->to_base(*value), origin, known->base, standing}
               : Fact{value, origin, printable(text), standing};
}

bool is_placeholder(const std::string& text) {
  return text == "N." || is_one_of(text, {"", "nan"});  // "N." is Python's None, pickled.
}

std::string key_of(Role role, const char* what) { return fmt::format("{}_{}", name_of(role), what); }

std::string usual_unit(Role role) { return role == Role::vector ? "m" : "s"; }

bool names_time(const std::string& name) {
  return lower_case(name).starts_with("time") || is_one_of(name, {"t", "datetime", "fast_time", "twtt"});
}

ArrayLayout Description::layout() const {
  if (!axes.empty()) return {axes, dims};
  // The config's roles begin with that of a stack, if there is one.
  const std::vector<StoredRole>& given = config().axes;
  if (given.size() < dims.size()) return {default_axes(dims.size()), dims};
  return {{given.end() - std::ssize(dims), given.end()}, dims};
}

Index Description::size(Role role) const {
  if (role != Role::sample) return layout().shape()[role];
  const std::vector<std::size_t> dimensions = layout().dimensions_of(StoredRole::sample);
  const Index rows = dimensions.empty() ? 1 : dims[dimensions.back()];
  return layout().shape().sample / rows * (rows - trim[0] - trim[1]);
}

std::optional<std::size_t> Description::only_dimension(Role role) const {
  const std::vector<std::size_t> dimensions = layout().dimensions_of(stored_role(role));
  return dimensions.size() == 1 ? std::optional(dimensions[0]) : std::nullopt;
}

void Description::set_axes(const std::vector<StoredRole>& roles) {
  set_axes(roles, "the format's definition", Standing::fallback);
}

void Description::set_axes(const std::vector<StoredRole>& roles, const std::string& origin, Standing standing) {
  if (roles.size() != dims.size()) return;
  orders_.push_back({roles, origin, standing});
  Claims provisional;
  axes = orders_[weigh_orders(provisional).value_or(0)].roles;
}

std::optional<std::size_t> Description::weigh_orders(Claims& into) const {
  std::vector<Claim> rivals;
  rivals.reserve(orders_.size());
  for (const auto& [roles, origin, standing] : orders_)
    rivals.push_back({"axes", axes_text(roles), "", origin, standing});
  const auto winner =
      into.weigh(rivals, [&](std::size_t a, std::size_t b) { return rivals[a].value == rivals[b].value; });
  if (std::ranges::count(into.disputes(), "axes", &Dispute::key) == 0) return winner;
  // The rest of the description follows the side that the config takes.
  const auto chosen = std::ranges::find(orders_, config().axes, &OrderClaim::roles);
  return chosen == orders_.end() ? winner : static_cast<std::size_t>(chosen - orders_.begin());
}

void Description::set_time_major() {
  set_axes({StoredRole::sample});
  set_axes({StoredRole::sample, StoredRole::vector});
}

void Description::set_named_axes(const std::vector<std::string>& names, const std::string& origin) {
  if (const auto roles = parse_axes(fmt::to_string(fmt::join(names, ","))); !roles.empty())
    return set_axes(roles, origin);
  const std::optional<std::size_t> time = sample_dimension(names);
  if (!time) return;
  std::vector<StoredRole> roles = default_axes(names.size());
  roles.pop_back();
  roles.insert(roles.begin() + static_cast<Index>(*time), StoredRole::sample);
  set_axes(roles, origin);
}

void Description::set_length(Role role, const Fact& length) {
  const auto fits = [&](Index size) { return length.value == static_cast<double>(size); };
  const std::optional<std::size_t> present = only_dimension(role);
  if (!present || dims.size() < 2 || std::ranges::count_if(dims, fits) != 1) return;
  std::vector<StoredRole> roles = layout().axes;
  std::swap(roles[*present], roles.begin()[std::ranges::find_if(dims, fits) - dims.begin()]);
  set_axes(roles, length.origin, length.standing);
}

void Description::set_step(Role role, const Fact& step) {
  if (!step.value || !std::isnormal(*step.value) || (*step.value < 0 && !step.unit)) return;
  Fact known = step;
  known.unit = step.unit.value_or(usual_unit(role));
  said_[role].steps.push_back(std::move(known));
}

void Description::set_rate(Role role, const Fact& rate) {
  if (!(rate.value > 0)) return;
  if (!rate.unit || rate.unit == "Hz" || rate.unit == "1/m") {
    const auto unit = rate.unit ? std::optional<std::string>(rate.unit == "Hz" ? "s" : "m") : std::nullopt;
    return set_step(role, {1 / *rate.value, rate.origin, unit, rate.standing});
  }
  claims.set_aside({key_of(role, "rate"), *rate.value, *rate.unit, rate.origin});
  notes.push_back(fmt::format("{} is ignored, since '{}' is no known unit of a rate", rate.origin, *rate.unit));
}

void Description::set_start(Role role, const Fact& start) {
  if (start.value && std::isfinite(*start.value)) said_[role].starts.push_back(start);
}

void Description::set_coordinates(Role role, const Series& coordinates) {
  if (coordinates.size > 0) said_[role].series.push_back(coordinates);
}

Fact Description::spacing(const Fact& first, const Fact& last) const {
  if (!first.value || !last.value || first.unit != last.unit || *last.value < *first.value) return {};
  return {(*last.value - *first.value) / static_cast<double>(size(Role::vector) - 1),
          last.origin + " - " + first.origin, first.unit, Standing::fallback};
}

void Description::set_stamps(const Series& stamps) {
  set_length(Role::sample, {stamps.size, "the length of " + stamps.origin, {}, stamps.standing});
  set_coordinates(Role::sample, stamps);
}

void Description::set_segments(std::vector<Break> segments, const std::string& origin) {
  if (segments.size() > 1) claims.record({"segments", static_cast<double>(segments.size()), "", origin});
  segments_ = std::move(segments);
}

void Description::set_tolerance(const Fact& seconds) {
  if (!(seconds.value >= 0) || !claims.record({"tolerance", *seconds.value, "s", seconds.origin})) return;
  signal.clock_tolerance = seconds.value;
}

void Description::set_axis(Role role, Axis axis, const std::string& origin) {
  const auto record = [&](const char* what, double value) {
    const std::string place = origin.ends_with('*') ? origin.substr(0, origin.size() - 1) + what : origin;
    claims.record({key_of(role, what), value, axis.unit, place});
  };
  if (axis.step) record("step", *axis.step);
  if (axis.step || !axis.coordinates.empty() || axis.start != 0) record("start", axis.start);
  signal.axes[role] = std::move(axis);
}

void Description::set_start_time(std::optional<std::int64_t> nanoseconds, const std::string& origin,
                                 Standing standing) {
  if (nanoseconds) start_times_.push_back({*nanoseconds, origin, standing});
}

void Description::set_start_time(const Fact& seconds_since_1970) {
  if (!seconds_since_1970.value) return;
  // A double holds today's times to a quarter of a microsecond. Finer digits are noise.
  const double whole = std::floor(*seconds_since_1970.value);
  if (const auto second = add_seconds(0, whole)) {
    set_start_time(add_seconds(*second, std::round((*seconds_since_1970.value - whole) * 1e6) / 1e6),
                   seconds_since_1970.origin, seconds_since_1970.standing);
  }
}

void Description::set_end_time(std::optional<std::int64_t> nanoseconds, const std::string& origin) {
  if (nanoseconds) end_time_ = {*nanoseconds, origin, Standing::supporting};
}

void Description::set_unit(const std::string& unit, const std::string& origin) {
  if (!is_placeholder(unit) && claims.record({"unit", printable(unit), "", origin})) signal.unit = printable(unit);
}

void Description::set_geometry(const std::string& name, std::vector<double> values, const std::string& origin) {
  if (values.empty() || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return;
  if (claims.record(list_claim(name, values, origin))) signal.geometry.emplace(name, std::move(values));
}

void Description::set_carrier(const Fact& carrier) {
  if (carrier.value && claims.record({"carrier", *carrier.value, "Hz", carrier.origin})) signal.carrier = carrier.value;
}

void Description::set_calibration(std::vector<double> scale, std::vector<double> offset, const std::string& origin) {
  const auto unknown = [](double factor) { return factor == 0 || !std::isfinite(factor); };
  if (const auto count = std::ranges::count_if(scale, unknown); count > 0) {
    const bool all = count == std::ssize(scale);
    claims.set_aside({"calibration", 0.0, "", origin});
    notes.push_back(fmt::format("{} has no calibration{}, so the stored numbers are read as they are", origin,
                                all ? "" : fmt::format(" for {} of {} vectors", count, scale.size())));
    if (all) {
      claims.withdraw("unit");
      signal.unit.clear();
      return;
    }
    offset.resize(scale.size(), offset.empty() ? 0 : offset[0]);
    for (std::size_t i = 0; i < scale.size(); ++i) offset[i] = unknown(scale[i]) ? 0 : offset[i];
    std::ranges::replace_if(scale, unknown, 1);
  }
  const auto simplify = [](std::vector<double>& values, double neutral) {
    if (std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) return;
    values.resize(values.empty() || values[0] == neutral ? 0 : 1);
  };
  simplify(scale, 1);
  simplify(offset, 0);
  if (scale.empty() && offset.empty()) return;
  claims.record(list_claim("calibration", scale.empty() ? std::vector{1.0} : scale, origin));
  decoding.scale = std::move(scale);
  decoding.offset = std::move(offset);
}

void Description::add_marker(double marker, const std::string& origin) {
  if (!std::isfinite(marker) || decoding.fill == marker) return;
  if (decoding.fill) decoding.other_markers.push_back(marker);
  if (!decoding.fill) decoding.fill = marker;
  const std::size_t others = decoding.other_markers.size();
  claims.record({others == 0 ? "fill" : fmt::format("fill_{}", others + 1), marker, "", origin});
}

std::optional<double> Description::choose(const std::string& key, std::vector<Fact> facts, double share) {
  std::erase_if(facts, [](const Fact& fact) { return !fact.value || !std::isfinite(*fact.value); });
  std::vector<Claim> rivals;
  rivals.reserve(facts.size());
  for (const Fact& fact : facts)
    rivals.push_back({key, *fact.value, fact.unit.value_or(""), fact.origin, fact.standing});
  const auto winner = claims.weigh(rivals, [&](std::size_t a, std::size_t b) {
    return std::abs(*facts[a].value - *facts[b].value) <= share * std::abs(*facts[a].value + *facts[b].value) / 2;
  });
  return winner ? facts[*winner].value : std::nullopt;
}

}  // namespace framepipe::claims
