#include "io/formats/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/array/layout.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {
namespace {

/// Longer lists of coordinates are judged from this many probes. A gap still shows, as a shift of all later ones.
constexpr Index most_probes = Index{1} << 18;
constexpr Index most_uneven_points = Index{1} << 24;

std::string key(Role role, const char* what) { return fmt::format("{}_{}", name_of(role), what); }

/// Coordinates relative to the first. Integers are subtracted as such, since nanosecond times exceed 2^53.
class Offsets {
 public:
  Offsets(const Node& dataset, Scalar stored) : dataset_(dataset), integers_(is_integer(stored)) {}

  std::vector<double> read(Index first, Index count, Index step) const {
    if (!integers_) {
      std::vector<double> values = dataset_.points<double>(first, count, step);
      const double origin = dataset_.points<double>(0, 1)[0];
      for (double& value : values) value -= origin;
      return values;
    }
    const auto origin = static_cast<std::uint64_t>(dataset_.points<std::int64_t>(0, 1)[0]);
    std::vector<double> values;
    for (const std::int64_t value : dataset_.points<std::int64_t>(first, count, step)) {
      values.push_back(static_cast<double>(static_cast<std::int64_t>(static_cast<std::uint64_t>(value) - origin)));
    }
    return values;
  }

 private:
  const Node& dataset_;
  bool integers_;
};

/// The axis of `size` points that a dataset of coordinates gives, in its own units and starting at 0.
std::optional<Axis> relative_axis(const Node& coordinates, Index size, Index stored_size, double tolerance) {
  const auto type = hdf5::stored_type_of(coordinates);
  const Dims dims = coordinates.dims();
  if (!type || type->type.complex || size < 1 || product(dims) != stored_size ||
      std::find(dims.begin(), dims.end(), stored_size) == dims.end()) {
    return std::nullopt;
  }
  Axis axis;
  if (size == 1) return axis;
  const Offsets offsets(coordinates, type->type.scalar);
  const double span = offsets.read(size - 1, 1, 1)[0];
  const double step = span / static_cast<double>(size - 1);
  const double magnitude = std::abs(coordinates.points<double>(0, 1)[0]) + std::abs(span);
  const double precision = type->type.scalar == Scalar::f32 ? 0x1p-22 : 0x1p-51;
  const double allowed = tolerance * std::abs(step) + (is_integer(type->type.scalar) ? 0 : magnitude * precision);
  const Index stride = ceil_div(size, most_probes);
  const std::vector<double> probes = offsets.read(0, ceil_div(size, stride), stride);
  bool even = step != 0 && std::isfinite(step);
  for (std::size_t i = 0; even && i < probes.size(); ++i) {
    const double expected = step * static_cast<double>(stride) * static_cast<double>(i);
    // One lost sample in the middle is only half a step off the line, but a whole step off its neighbour.
    even = std::abs(probes[i] - expected) <= allowed &&
           (i == 0 || std::abs(probes[i] - probes[i - 1] - step * static_cast<double>(stride)) <= 1.5 * allowed);
  }
  if (even) {
    axis.step = step;
  } else if (size <= most_uneven_points) {
    axis.coordinates = stride == 1 ? probes : offsets.read(0, size, 1);
    const auto finite = [](double value) { return std::isfinite(value); };
    if (!std::all_of(axis.coordinates.begin(), axis.coordinates.end(), finite)) return std::nullopt;
  }
  return axis;
}

void adopt(Description& found, Role role, Axis axis, double first, double factor, const Node& origin) {
  axis.start = first * factor;
  if (axis.step) *axis.step *= factor;
  for (double& coordinate : axis.coordinates) coordinate = (first + coordinate) * factor;
  found.origins[key(role, "start")] = origin.path();
  if (axis.step) {
    found.origins[key(role, "step")] = origin.path();
  } else if (role == Role::sample && found.size(role) > 1) {
    found.notes.push_back(fmt::format(
        "{} is not evenly spaced; stages that need a rate want input.sample_rate to be set", origin.path()));
  }
  found.signal.axes[role] = std::move(axis);
}

bool is_set(const Axis& axis) { return axis.step || !axis.coordinates.empty(); }

ArrayLayout layout_of(const Description& found) {
  return {found.axes.empty() ? default_axes(found.dims.size()) : found.axes, found.dims};
}

Index stored_size(const Description& found, Role role) { return layout_of(found).shape()[role]; }

}  // namespace

Fact Fact::times(const Fact& other) const {
  return other.value ? Fact{times(*other.value).value, origin + " x " + other.origin} : Fact{};
}

std::string origin_of(const Node& node, const std::string& attribute) {
  return attribute.empty() ? node.path() : node.path() + "@" + attribute;
}

Fact fact(const Node& node, const std::string& attribute) {
  return {node.number(attribute), origin_of(node, attribute)};
}

Index Description::size(Role role) const {
  return stored_size(*this, role) - (role == Role::sample ? trim[0] + trim[1] : 0);
}

std::optional<std::size_t> Description::only_dimension(Role role) const {
  const std::vector<std::size_t> dimensions = layout_of(*this).dimensions_of(stored_role(role));
  return dimensions.size() == 1 ? std::optional(dimensions[0]) : std::nullopt;
}

void Description::set_axes(const std::vector<StoredRole>& roles, const std::string& origin) {
  if (!axes.empty() || roles.size() != dims.size()) return;
  axes = roles;
  origins["axes"] = origin;
}

void Description::set_time_major() {
  set_axes({StoredRole::sample});
  set_axes({StoredRole::sample, StoredRole::vector});
}

void Description::set_named_axes(const std::vector<std::string>& names, const std::string& origin) {
  const auto time = std::find_if(names.begin(), names.end(), [](const std::string& name) {
    return lower_case(name).starts_with("time") || name == "t";
  });
  if (time == names.end()) return;
  std::vector<StoredRole> roles = default_axes(names.size());
  roles.pop_back();
  roles.insert(roles.begin() + (time - names.begin()), StoredRole::sample);
  set_axes(roles, origin);
}

void Description::set_step(Role role, const Fact& step) {
  Axis& axis = signal.axes[role];
  if (is_set(axis) || !step.value || !std::isnormal(*step.value) || *step.value < 0) return;
  axis.step = step.value;
  axis.unit = role == Role::vector ? "m" : "s";
  origins[key(role, "step")] = step.origin;
}

void Description::set_rate(Role role, const Fact& rate) {
  if (rate.value) set_step(role, {1 / *rate.value, rate.origin});
}

void Description::set_start(Role role, const Fact& start) {
  if (!start.value || !std::isfinite(*start.value)) return;
  if (origins.emplace(key(role, "start"), start.origin).second) signal.axes[role].start = *start.value;
}

void Description::set_coordinates(Role role, const Node& coordinates, double factor, const std::string& unit,
                                  double tolerance) {
  if (is_set(signal.axes[role])) return;
  std::optional<Axis> axis = relative_axis(coordinates, size(role), stored_size(*this, role), tolerance);
  const double first = axis ? coordinates.points<double>(0, 1)[0] : 0;
  if (!axis || !std::isfinite(first * factor)) return;
  axis->unit = printable(unit);
  adopt(*this, role, std::move(*axis), first, factor, coordinates);
}

void Description::set_instants(const Node& instants, double tick) {
  const auto type = hdf5::stored_type_of(instants);
  if (!type || instants.dims().empty() || product(instants.dims()) == 0) return;
  if (std::int64_t first = 0; !is_integer(type->type.scalar)) {
    set_start_time({instants.points<double>(0, 1)[0] * (tick / 1e9), instants.path()});
  } else if (!__builtin_mul_overflow(instants.points<std::int64_t>(0, 1)[0], std::llround(tick), &first)) {
    set_start_time(first, instants.path());
  }
  if (is_set(signal.axes.sample)) return;
  auto axis = relative_axis(instants, size(Role::sample), stored_size(*this, Role::sample), clock_jitter);
  if (!axis) return;
  axis->unit = "s";
  adopt(*this, Role::sample, std::move(*axis), 0, tick / 1e9, instants);
}

void Description::set_start_time(std::optional<std::int64_t> nanoseconds, const std::string& origin) {
  if (signal.start_time || !nanoseconds) return;
  signal.start_time = nanoseconds;
  origins["start_time"] = origin;
}

void Description::set_start_time(const Node& node, const std::string& attribute) {
  set_start_time(parse_time(node.text(attribute)), origin_of(node, attribute));
}

void Description::set_start_time(const Fact& seconds_since_1970) {
  if (!seconds_since_1970.value) return;
  // A double holds today's times to a quarter of a microsecond. Finer digits are noise.
  const double whole = std::floor(*seconds_since_1970.value);
  if (const auto second = add_seconds(0, whole)) {
    set_start_time(add_seconds(*second, std::round((*seconds_since_1970.value - whole) * 1e6) / 1e6),
                   seconds_since_1970.origin);
  }
}

void Description::set_unit(const Node& node, const std::string& attribute) {
  if (signal.unit.empty()) unit_place = {node.path(), attribute};
  set_unit(node.text(attribute), origin_of(node, attribute));
}

void Description::set_unit(const std::string& unit, const std::string& origin) {
  // "N." is Python's None, pickled.
  if (!signal.unit.empty() || unit.empty() || unit == "NaN" || unit == "N.") return;
  signal.unit = printable(unit);
  origins["unit"] = origin;
}

void Description::set_calibration(std::vector<double> scale, std::vector<double> offset, const std::string& origin) {
  const auto simplify = [](std::vector<double>& values, double neutral) {
    if (std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) != values.end()) return;
    values.resize(values.empty() || values[0] == neutral ? 0 : 1);
  };
  simplify(scale, 1);
  simplify(offset, 0);
  if (!scale.empty() || !offset.empty()) origins["calibration"] = origin;
  decoding.scale = std::move(scale);
  decoding.offset = std::move(offset);
}

void Description::set_geometry(const std::string& name, std::vector<double> values, const std::string& origin) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (values.empty() || !std::all_of(values.begin(), values.end(), finite)) return;
  if (signal.geometry.emplace(name, std::move(values)).second) origins[name] = origin;
}

void Description::set_carrier(const Fact& carrier) {
  if (signal.carrier || carrier.value.value_or(0) == 0) return;
  signal.carrier = carrier.value;
  origins["carrier"] = carrier.origin;
}

std::vector<std::string> words_of(const std::vector<std::string>& texts) {
  std::vector<std::string> words;
  for (const std::string& text : texts) {
    // An item of a list may hold blanks: "time step".
    const char* separators = texts.size() > 1 || text.find(',') != std::string::npos ? "," : " ";
    for (std::size_t begin = text.find_first_not_of(", "); begin != std::string::npos;) {
      const std::size_t end = text.find_first_of(separators, begin);
      words.push_back(text.substr(begin, end - begin));
      begin = text.find_first_not_of(", ", end);
    }
  }
  return words;
}

std::optional<double> metres_per(const std::string& unit) {
  std::string name = lower_case(unit);
  if (name.size() > 3 && name.ends_with('s')) name.pop_back();
  if (name == "ft" || name == "feet" || name == "foot") return 0.3048;
  constexpr std::array<std::tuple<const char*, const char*, double>, 4> prefixes{
      {{"m", "", 1}, {"km", "kilo", 1e3}, {"cm", "centi", 1e-2}, {"mm", "milli", 1e-3}}};
  for (const auto& [symbol, prefix, metres] : prefixes) {
    if (name == symbol || name == std::string(prefix) + "meter" || name == std::string(prefix) + "metre") return metres;
  }
  return std::nullopt;
}

std::vector<std::string> dataset_paths(const std::vector<Node>& nodes) {
  std::vector<std::string> paths;
  for (const Node& node : nodes) {
    if (node.is_dataset()) paths.push_back(node.path());
  }
  return paths;
}

}  // namespace framepipe::formats
