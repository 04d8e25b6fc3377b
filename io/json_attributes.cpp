#include "io/json_attributes.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/drivers/fields.hpp"
#include "io/plain_attributes.hpp"

namespace framepipe {
namespace {

using nlohmann::json;

constexpr int deepest_nesting = 64;

/// Puts Python's words for numbers in quotes, and refuses nesting that would exhaust the stack.
std::string as_strict_json(std::string_view text, const std::string& path) {
  std::string strict;
  bool quoted = false;
  int depth = 0;
  while (!text.empty()) {
    std::size_t length = quoted && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') quoted = !quoted;
    if (!quoted && (text[0] == '[' || text[0] == '{') && ++depth > deepest_nesting) {
      refuse_damaged(path, "its JSON is nested too deeply");
    }
    if (!quoted && (text[0] == ']' || text[0] == '}') && depth > 0) --depth;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!quoted && text.starts_with(word)) length = word.size();
    }
    const char* quote = length > 2 ? "\"" : "";
    strict.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return strict;
}

std::optional<double> number_of(const json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value == "NaN") return NAN;
  if (value == "Infinity") return INFINITY;
  if (value == "-Infinity") return -INFINITY;
  return std::nullopt;
}

std::optional<double> finite_in(const json& object, const std::string& key) {
  const std::optional<double> number = number_in(object, key);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace

json parse_json_object(std::string_view text, const std::string& path) {
  json object = json::parse(as_strict_json(text, path), nullptr, false);
  if (!object.is_object()) refuse_damaged(path, "its JSON is truncated, or no object");
  return object;
}

std::string format_json(const json& value) { return value.dump(2, ' ', true, json::error_handler_t::replace) + '\n'; }

const json& member(const json& object, const std::string& key) {
  static const json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string text_in(const json& object, const std::string& key) {
  const json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

std::vector<double> numbers_of(const json& value) {
  std::vector<double> numbers;
  if (value.is_object()) return numbers;
  for (const json& item : value) {  // A single value is its own range.
    const std::optional<double> number = number_of(item);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<double> number_in(const json& object, const std::string& key) {
  const std::vector<double> numbers = numbers_of(member(object, key));
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

std::vector<std::string> texts_of(const json& list) {
  std::vector<std::string> texts;
  if (!list.is_array()) return texts;
  for (const json& item : list) texts.push_back(item.is_string() ? item.get<std::string>() : "");
  return texts;
}

json attributes_as_json(const Signal& signal, const Encoding& encoding) {
  json object;
  for (const Attribute& attribute : plain_attributes(signal, encoding)) {
    object[attribute.name] = std::visit([](const auto& value) { return json(value); }, attribute.value);
  }
  return object;
}

Axis axis_in(const json& attributes, Role role, Index size) {
  Axis axis{size, finite_in(attributes, claims::key_of(role, "start")).value_or(0),
            finite_in(attributes, claims::key_of(role, "step")),
            printable(text_in(attributes, claims::key_of(role, "unit")))};
  if (axis.step == 0.0) axis.step.reset();
  return axis;
}

void describe_by_attributes(const json& attributes, const std::string& origin, claims::Description& found) {
  found.set_start_time(parse_time(text_in(attributes, "start_time")), origin + "start_time");
  found.set_tolerance({finite_in(attributes, "tolerance"), origin + "tolerance"});
  found.set_unit(text_in(attributes, "unit"), origin + "unit");
  found.set_carrier({finite_in(attributes, "carrier"), origin + "carrier"});
  found.signal.frame_centre = finite_in(attributes, "frame_centre");
  found.signal.lagged = text_in(attributes, "sample_name") == "lag";
  std::istringstream names(text_in(attributes, "geometry"));
  for (std::string name; std::getline(names, name, ',');) {
    // `info` shows each list under its own name.
    const std::string key = attributes.contains(name) ? name : "geometry_" + name;
    found.set_geometry(printable(name), numbers_of(member(attributes, key)), origin + printable(key));
  }
}

}  // namespace framepipe
