#include "pipeline/config/option_text.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/time.hpp"
#include "pipeline/config/bind.hpp"

namespace framepipe {
namespace {

ConfigNode with_unit(double value, const std::string& unit) {
  return ConfigNode::scalar(unit.empty() ? fmt::format("{}", value) : fmt::format("{} {}", value, unit));
}

ConfigNode node_of(bool value) { return ConfigNode::scalar(value ? "true" : "false"); }
ConfigNode node_of(Index value) { return ConfigNode::scalar(std::to_string(value)); }
ConfigNode node_of(double value) { return std::isnan(value) ? ConfigNode::scalar(".nan") : with_unit(value, ""); }
ConfigNode node_of(std::complex<double> value) {
  return ConfigNode::scalar(fmt::format("{}{:+}j", value.real(), value.imag()));
}
ConfigNode node_of(const std::string& value) { return value.empty() ? ConfigNode{} : ConfigNode::scalar(value); }
ConfigNode node_of(const Frequency& value) { return with_unit(value.value, value.unit); }
ConfigNode node_of(const Length& value) {
  return value.instant ? ConfigNode::scalar(format_time(*value.instant)) : with_unit(value.value, value.unit);
}

template <class T>
ConfigNode node_of(const std::optional<T>& value) {
  return value ? node_of(*value) : ConfigNode{};
}

template <class T>
ConfigNode node_of(const std::vector<T>& values) {
  if (values.size() <= 1) return values.empty() ? ConfigNode{} : node_of(values.front());
  ConfigNode list{ConfigNode::Kind::list};
  for (const T& value : values) list.items.push_back(node_of(value));
  return list;
}

ConfigNode node_of(const Grid& grid) {
  ConfigNode map;
  map.set(ConfigNode::scalar("start"), node_of(grid.start));
  map.set(ConfigNode::scalar("stop"), node_of(grid.stop));
  map.set(ConfigNode::scalar("count"), node_of(grid.count));
  return map;
}

template <class T>
ConfigNode rows_of(const std::vector<T>& values, Index columns) {
  if (columns == 0) return node_of(values);
  ConfigNode rows{ConfigNode::Kind::list};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % static_cast<std::size_t>(columns) == 0) rows.items.push_back({ConfigNode::Kind::list});
    rows.items.back().items.push_back(node_of(values[i]));
  }
  return rows;
}

ConfigNode node_of(const Numbers& numbers) { return rows_of(numbers.values, numbers.columns); }

ConfigNode node_of(const ComplexNumbers& numbers) {
  if (numbers.complex) return rows_of(numbers.values, numbers.columns);
  std::vector<double> real;
  real.reserve(numbers.values.size());
  for (const auto& value : numbers.values) real.push_back(value.real());
  return rows_of(real, numbers.columns);
}

ConfigNode node_of(const Mapping& mapping) {
  ConfigNode map;
  if (!mapping.given) return map;
  const OptionTable parts = parts_of(mapping);
  for (const Option& part : parts.options()) map.set(ConfigNode::scalar(part.name), value_of(part));
  return map;
}

struct ValueOf {
  template <class T>
  ConfigNode operator()(T* member) const {
    return node_of(*member);
  }
  ConfigNode operator()(const Choice& choice) const {
    const auto chosen = choice.get();
    return chosen && *chosen < choice.names.size() ? ConfigNode::scalar(choice.names[*chosen]) : ConfigNode{};
  }
};

struct KindOf {
  OptionKind operator()(bool* /*member*/) const { return OptionKind::flag; }
  OptionKind operator()(Index* /*member*/) const { return OptionKind::integer; }
  OptionKind operator()(double* /*member*/) const { return OptionKind::number; }
  OptionKind operator()(std::string* /*member*/) const { return OptionKind::text; }
  OptionKind operator()(Frequency* /*member*/) const { return OptionKind::frequency; }
  OptionKind operator()(Length* /*member*/) const { return OptionKind::length; }
  OptionKind operator()(Grid* /*member*/) const { return OptionKind::grid; }
  OptionKind operator()(Numbers* /*member*/) const { return OptionKind::numbers; }
  OptionKind operator()(ComplexNumbers* /*member*/) const { return OptionKind::complex_numbers; }
  OptionKind operator()(std::vector<Index>* /*member*/) const { return OptionKind::integers; }
  OptionKind operator()(std::vector<Length>* /*member*/) const { return OptionKind::lengths; }
  OptionKind operator()(std::vector<std::string>* /*member*/) const { return OptionKind::texts; }
  OptionKind operator()(Mapping* /*member*/) const { return OptionKind::mapping; }
  OptionKind operator()(const Choice& /*member*/) const { return OptionKind::choice; }
  template <class T>
  OptionKind operator()(std::optional<T>* /*member*/) const {
    return (*this)(static_cast<T*>(nullptr));
  }
};

}  // namespace

ConfigNode value_of(const Option& option) { return std::visit(ValueOf{}, option.target); }

OptionKind kind_of(const Option& option) { return std::visit(KindOf{}, option.target); }

OptionTable parts_of(const Mapping& mapping) {
  OptionTable parts;
  mapping.declare(parts);
  return parts;
}

bool takes_points(const Option& option) {
  return kind_of(option) == OptionKind::length || kind_of(option) == OptionKind::lengths;
}

std::string range_text(const Option& option) {
  std::vector<std::string> parts;
  if (option.minimum)
    parts.push_back(fmt::format("{} {}", option.minimum_excluded ? "above" : "at least", *option.minimum));
  if (option.maximum) parts.push_back(fmt::format("at most {}", *option.maximum));
  return fmt::to_string(fmt::join(parts, " and "));
}

std::string type_text(const Option& option) {
  if (const auto* choice = std::get_if<Choice>(&option.target)) {
    const std::string first = fmt::to_string(fmt::join(choice->names.begin(), choice->names.end() - 1, ", "));
    return first.empty() ? choice->names.back() : first + " or " + choice->names.back();
  }
  if (const auto* mapping = std::get_if<Mapping*>(&option.target)) {
    return fmt::format("{{{}}}", fmt::join(option_names(parts_of(**mapping)), ", "));
  }
  if (option.takes_instants) {
    return kind_of(option) == OptionKind::length ? "coordinate or instant" : "coordinates or instants";
  }
  constexpr std::array names{"true or false",
                             "integer",
                             "number",
                             "text",
                             "frequency",
                             "length",
                             "{start, stop, count}",
                             "numbers",
                             "real or complex numbers",
                             "integers",
                             "lengths",
                             "text or list"};
  std::string text = names.at(static_cast<std::size_t>(kind_of(option)));
  if (kind_of(option) == OptionKind::grid && !option.is_required) text = "number or " + text;
  if (!option.si_unit.empty()) text += " in " + option.si_unit;
  if (option.minimum || option.maximum) text += ", " + range_text(option);
  return option.null_word.empty() ? text : text + "; or " + option.null_word;
}

std::string default_text(const Option& option) {
  if (option.is_required) return "required";
  if (!option.default_text.empty()) return option.default_text;
  const ConfigNode value = value_of(option);
  return value.kind == ConfigNode::Kind::null ? "" : to_yaml(value);
}

}  // namespace framepipe
