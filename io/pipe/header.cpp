// The JSON texts at the start and end of a stream.
#include <fmt/core.h>

#include <array>
#include <deque>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/array/layout.hpp"
#include "io/pipe/pipe.hpp"

namespace framepipe {
namespace {

using nlohmann::json;

constexpr Index most_values = Index{1} << 56;
constexpr int deepest_nesting = 8;
// Parsed values take many times their text, and the parser's time grows with the square of a list's objects.
constexpr Index most_entries = 1'000'000;
constexpr Index most_objects = 10'000;
constexpr Index most_coordinates = 30'000'000;

void require(bool condition, const char* what) {
  if (!condition) throw RunError(fmt::format("the stream's description is damaged ({})", what));
}

std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

/// Bounds what the parser keeps. An axis may list a coordinate for each sample, so those are taken as plain numbers.
class Sieve {
 public:
  bool keeps(int depth, json::parse_event_t event, const json& item) {
    using Event = json::parse_event_t;
    require(depth < deepest_nesting, "nested too deeply");
    if (event == Event::key && depth <= 2) keys_.at(depth == 1 ? 0 : 1) = item.get<std::string>();
    if (event == Event::key && depth == 1) keys_[1].clear();
    for (const Role role : all_roles) {
      if (depth != 3 || !item.is_number() || keys_[1] != "coordinates" || keys_[0] != name_of(role)) continue;
      coordinates[role].push_back(item.get<double>());
      require(std::ssize(coordinates[role]) <= most_coordinates, "over 30 million coordinates");
      return false;
    }
    if (event == Event::object_start) require(++objects_ <= most_objects, "over 10000 objects");
    if (event != Event::object_end && event != Event::array_end)
      require(++entries_ <= most_entries, "over a million entries");
    return true;
  }

  PerRole<std::deque<double>> coordinates;

 private:
  std::array<std::string, 2> keys_;
  Index entries_ = 0;
  Index objects_ = 0;
};

void parse(std::string_view text, FunctionRef<void(const json&, const Sieve&)> use) {
  try {
    Sieve sieve;
    const auto keeps = [&](int depth, json::parse_event_t event, json& value) {
      return sieve.keeps(depth, event, value);
    };
    use(json::parse(text, keeps), sieve);
  } catch (const json::exception& error) {
    require(false, printable(std::string_view(error.what()).substr(0, 200)).c_str());
  }
}

void put_type(json& object, Type type) {
  object["dtype"] = name_of(type.scalar);
  object["complex"] = type.complex;
}

Type get_type(const json& object) {
  const std::optional<Scalar> scalar = scalar_named(object.at("dtype").get<std::string>());
  require(scalar.has_value(), "unknown dtype");
  return {scalar.value_or(Scalar::f32), object.value("complex", false)};
}

Dims get_shape(const json& object) {
  const json& sizes = object.at("shape");
  require(sizes.is_array() && sizes.size() <= max_rank, "bad shape");
  Dims shape;
  Index values = 1;
  for (const json& size : sizes) {
    require(size.is_number_unsigned() && size.get<std::uint64_t>() <= static_cast<std::uint64_t>(most_values / values),
            "bad shape");
    shape.push_back(size.get<Index>());
    values *= std::max<Index>(shape.back(), 1);
  }
  return shape;
}

json format_axis(const Axis& axis) {
  json object{{"start", axis.start}, {"unit", axis.unit}};
  if (axis.step) object["step"] = *axis.step;
  if (!axis.coordinates.empty()) object["coordinates"] = axis.coordinates.list();
  for (const Break& next : axis.breaks) object["breaks"].push_back({next.point, next.coordinate});
  return object;
}

Axis parse_axis(const json& object, Index size, const std::deque<double>& coordinates) {
  Axis axis{.size = size, .start = object.value("start", 0.0), .unit = printable(object.value("unit", ""))};
  if (object.contains("step")) axis.step = object["step"].get<double>();
  require(object.value("coordinates", json::array()) == json::array(), "coordinates that are no numbers");
  require(coordinates.empty() || std::ssize(coordinates) == size, "wrong number of coordinates");
  axis.coordinates = std::vector<double>(coordinates.begin(), coordinates.end());
  for (const json& next : object.value("breaks", json::array())) {
    const Index previous = axis.breaks.empty() ? 0 : axis.breaks.back().point;
    const json& point = next.at(0);
    require(axis.step && point.is_number_integer() && point > previous && point < size, "bad breaks");
    axis.breaks.push_back({point.get<Index>(), next.at(1).get<double>()});
  }
  require(axis.step != 0.0, "a step of 0");
  return axis;
}

void parse_signal(const json& object, const Sieve& sieve, Signal& signal) {
  const Dims shape = get_shape(object);
  const std::vector<StoredRole> axes = parse_axes(object.at("axes").get<std::string>());
  require(!axes.empty() && axes.size() == shape.size(), "axes do not match the shape");
  require(product(shape) > 0, "no values");
  const ArrayLayout layout(axes, shape);
  signal.dimensions = layout.signal_dimensions();
  require(signal.dimensions.size() == axes.size(), "a role is repeated");
  signal.type = get_type(object);
  for (const Role role : all_roles) {
    signal.axes[role] =
        parse_axis(object.value(name_of(role), json::object()), layout.shape()[role], sieve.coordinates[role]);
  }
  if (object.contains("start_time")) {
    signal.start_time = parse_time(object["start_time"].get<std::string>());
    require(signal.start_time.has_value(), "bad start_time");
  }
  signal.unit = printable(object.value("unit", ""));
  if (object.contains("tolerance")) signal.clock_tolerance = object["tolerance"].get<double>();
  if (object.contains("carrier")) signal.carrier = object["carrier"].get<double>();
  if (object.contains("frame_centre")) signal.frame_centre = object["frame_centre"].get<double>();
  signal.lagged = object.value("sample_name", "") == "lag";
  signal.stacked = std::max<Index>(object.value("stacked", Index{0}), 0);
  if (object.contains("geometry")) object["geometry"].get_to(signal.geometry);
  if (object.contains("history")) object["history"].get_to(signal.history);
}

/// So that no stream is sent which the other end would refuse.
void require_room(const Signal& signal) {
  constexpr Index fixed_entries = 1000;
  constexpr Index most_listed = 20'000'000;  // At 25 bytes each, they fit the text.
  Index entries = fixed_entries + std::ssize(signal.history) + 3 * std::ssize(signal.axes.sample.breaks);
  for (const auto& [name, list] : signal.geometry) entries += std::ssize(list);
  Index listed = 0;
  for (const Role role : all_roles) listed += std::ssize(signal.axes[role].coordinates);
  if (entries <= most_entries && listed <= most_listed) return;
  throw RunError(fmt::format(
      "a stream's header cannot hold {} uneven coordinates and {} other entries, but at most {} and {}; write a file",
      listed, entries, most_listed, most_entries));
}

}  // namespace

std::string format_stream_header(const StreamHeader& header) {
  const Signal& signal = header.signal;
  require_room(signal);
  const ArrayLayout layout(signal.dimensions);
  json object{{"axes", axes_text(layout.axes)}, {"shape", layout.dims()},
              {"scale", header.scale},          {"unit", signal.unit},
              {"geometry", signal.geometry},    {"history", signal.history}};
  put_type(object, signal.type);
  object["public_rights"] = header.origin.public_rights;
  if (!header.origin.file.empty()) object["origin"] = header.origin.file;
  for (const Role role : all_roles) object[name_of(role)] = format_axis(signal.axes[role]);
  if (signal.start_time) object["start_time"] = format_time(*signal.start_time);
  if (signal.clock_tolerance) object["tolerance"] = *signal.clock_tolerance;
  if (signal.carrier) object["carrier"] = *signal.carrier;
  if (signal.frame_centre) object["frame_centre"] = *signal.frame_centre;
  if (signal.lagged) object["sample_name"] = "lag";
  if (signal.stacked > 0) object["stacked"] = signal.stacked;
  return dump(object);
}

StreamHeader parse_stream_header(std::string_view text) {
  StreamHeader header;
  parse(text, [&](const json& object, const Sieve& sieve) {
    parse_signal(object, sieve, header.signal);
    header.scale = object.value("scale", 1.0);
    const json rights = object.value("public_rights", json(header.origin.public_rights));
    require(rights.is_number_unsigned(), "bad public_rights");
    header.origin.public_rights &= rights.get<unsigned>();
    header.origin.file = object.value("origin", "");
  });
  return header;
}

std::string format_stream_trailer(const std::vector<SideArray>& arrays) {
  json list = json::array();
  for (const SideArray& array : arrays) {
    list.push_back({{"group", array.group}, {"name", array.name}, {"shape", array.shape}});
    put_type(list.back(), array.type);
  }
  return dump(list);
}

std::vector<SideArray> parse_stream_trailer(std::string_view text) {
  std::vector<SideArray> arrays;
  parse(text, [&](const json& list, const Sieve& /*sieve*/) {
    require(list.is_array(), "no list of side arrays");
    for (const json& item : list) {
      arrays.push_back(
          {item.at("group").get<std::string>(), item.at("name").get<std::string>(), get_shape(item), get_type(item)});
    }
  });
  return arrays;
}

}  // namespace framepipe
