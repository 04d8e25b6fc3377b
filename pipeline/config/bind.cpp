#include "pipeline/config/bind.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "base/time.hpp"
#include "pipeline/config/option_text.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/config/stored_unit.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/level.hpp"

namespace framepipe {
namespace {

/// A longer list that came from a file stays a reference in the history.
constexpr std::size_t most_resolved_values = 256;

/// Thrown on meeting a reference while there is no input to read it from.
struct Deferred {};

Index length_of(const ConfigNode& list) {
  return list.numbers ? std::ssize(list.numbers->numbers) : std::ssize(list.items);
}

/// Reads one option. Each `assign` handles one kind of member.
class Binder {
 public:
  Binder(const Option& option, const ConfigNode& node, const std::string& owner, const Lookup& lookup,
         const std::string& data_unit)
      : option_(option), node_(node), owner_(owner), lookup_(lookup), data_unit_(data_unit) {}

  void bind() {
    if (node_.kind == ConfigNode::Kind::null) refuse("has no value; give one, or remove the key");
    std::visit([this](const auto& target) { assign(target); }, option_.target);
  }
  bool long_reference() const { return stored_count_ > most_resolved_values; }

 private:
  [[noreturn]] void refuse(const std::string& reason, const ConfigNode* at = nullptr) const {
    throw ConfigError((at != nullptr ? *at : node_).location, subject() + " " + reason);
  }
  std::string subject() const { return owner_.empty() ? option_.name : owner_ + ": " + option_.name; }

  bool is_null_word() const {
    return node_.kind == ConfigNode::Kind::scalar && !option_.null_word.empty() &&
           lower_case(node_.text) == option_.null_word;
  }

  template <class T>
  void assign(std::optional<T>* member) {
    if (is_null_word()) {
      member->reset();
    } else {
      T value{};
      assign(&value);
      *member = std::move(value);
    }
  }

  void assign(bool* member) {
    const std::string word = lower_case(text());
    *member = word == "true" || word == "yes" || word == "on";
    if (!*member && word != "false" && word != "no" && word != "off")
      refuse("must be true or false, not " + in_quotes(word));
  }

  void assign(const Choice& choice) {
    const std::string word = text();
    const auto found = std::find(choice.names.begin(), choice.names.end(), lower_case(word));
    if (found == choice.names.end())
      refuse(fmt::format("cannot be {}{}", in_quotes(word), suggestion(word, choice.names)));
    choice.set(static_cast<std::size_t>(found - choice.names.begin()));
  }

  void assign(std::string* member) { *member = text(); }

  void assign(std::vector<std::string>* member) {
    member->clear();
    if (node_.kind != ConfigNode::Kind::list) member->push_back(text_of(node_, subject()));
    for (const ConfigNode& item : node_.items) member->push_back(text_of(item, subject()));
    if (member->empty()) refuse("is an empty list; give a value, or remove the key");
  }

  void assign(Index* member) { *member = whole(one(node_)); }
  void assign(double* member) { *member = plain(one(node_)); }
  void assign(Length* member) { *member = length(one(node_)); }

  void assign(Frequency* member) {
    const Quantity quantity = one(node_);
    if (!quantity.unit.empty() && quantity.unit != "Hz" && quantity.unit != "1/m") {
      refuse(fmt::format("is a frequency, in Hz or 1/m, but this one is in {}", quantity.unit));
    }
    *member = {in_range(quantity), quantity.unit};
  }

  void assign(Grid* member) {
    const bool reference = node_.find("dataset") != nullptr || node_.find("attribute") != nullptr;
    if (!option_.is_required && (node_.kind == ConfigNode::Kind::scalar || node_.numbers || reference)) {
      const double point = plain(one(node_));
      *member = {point, point, 1};
      return;
    }
    if (node_.kind != ConfigNode::Kind::map) refuse("must be {start: A, stop: B, count: N}, not " + in_quotes(node_));
    OptionTable parts;
    parts.add("start", member->start, "").unit(option_.si_unit).required();
    parts.add("stop", member->stop, "").unit(option_.si_unit).required();
    parts.add("count", member->count, "").at_least(1).at_most(1e9).required();
    bind_options(parts, node_, subject(), lookup_);
  }

  void assign(Mapping* member) {
    bind_options(parts_of(*member), node_, subject(), lookup_);
    member->given = true;
  }

  void assign(Numbers* member) {
    *member = {};
    each(node_, [&](const Quantity& quantity) { member->values.push_back(plain(quantity)); });
    member->columns = columns_;
  }

  void assign(ComplexNumbers* member) {
    *member = {};
    each(node_, [&](Quantity quantity) {
      member->complex = member->complex || quantity.imaginary.has_value();
      const double imaginary = std::exchange(quantity.imaginary, {}).value_or(0);
      member->values.emplace_back(plain(quantity), imaginary);
    });
    if (columns_ != 0 && !option_.takes_rows) refuse("must be a flat list, but has rows");
    member->columns = columns_;
  }

  void assign(std::vector<Index>* member) {
    member->clear();
    each(node_, [&](const Quantity& quantity) { member->push_back(whole(quantity)); });
  }

  void assign(std::vector<Length>* member) {
    member->clear();
    if (is_null_word()) return;
    each(node_, [&](const Quantity& quantity) { member->push_back(length(quantity)); });
  }

  double in_range(const Quantity& quantity) const {
    const double value = quantity.value;
    if (quantity.imaginary) refuse("must be real, not complex");
    // A least count of points says nothing of a time or distance, except that it is positive.
    const bool converted = !quantity.unit.empty() && takes_points(option_) && value > 0;
    const bool low = option_.minimum && !converted &&
                     (option_.minimum_excluded ? value <= *option_.minimum : value < *option_.minimum);
    if (low || (option_.maximum && value > *option_.maximum)) {
      refuse(fmt::format("must be {}, not {}", range_text(option_), value));
    }
    return value;
  }

  double plain(const Quantity& quantity) const {
    if (!quantity.unit.empty() && quantity.unit != option_.si_unit) {
      refuse(option_.si_unit.empty() ? fmt::format("takes no unit, but is given in {}", quantity.unit)
                                     : fmt::format("is in {}, but is given in {}", option_.si_unit, quantity.unit));
    }
    return in_range(quantity);
  }

  Index whole(const Quantity& quantity) const {
    const double value = plain(quantity);
    if (quantity.integer) return *quantity.integer;
    if (value != std::round(value) || std::abs(value) > 9e18)
      refuse(fmt::format("must be a whole number, not {}", value));
    return static_cast<Index>(value);
  }

  Length length(const Quantity& quantity) const {
    const std::string& unit = quantity.unit;
    if (option_.si_unit != any_unit && !unit.empty() && unit != "s" && unit != "m" && unit != "Hz" && unit != "1/m") {
      refuse(fmt::format("is a length along an axis, so it cannot be in {}", unit));
    }
    return {in_range(quantity), unit, quantity.instant};
  }

  StoredValue stored(const ConfigNode& node) {
    const Reference reference = parse_reference(node);
    if (!lookup_) throw Deferred{};
    try {
      StoredValue value = lookup_(reference);
      if (!reference.unit.empty()) value.unit = reference.unit;
      stored_count_ += value.numbers.size() + value.texts.size();
      if (value.numbers.empty() && value.texts.empty()) throw UsageError(to_yaml(node) + " is empty");
      return value;
    } catch (const UsageError& error) {
      refuse(fmt::format("cannot be read: {}", error.what()), &node);
    }
  }

  std::optional<std::string> instant_of(const StoredValue& value) const {
    try {
      return instant_in(value);
    } catch (const UsageError& error) {
      refuse(error.what());
    }
  }

  /// Writes numbers that count from a date as ISO 8601.
  StoredValue with_instants(StoredValue value) const {
    if (!option_.takes_instants || value.numbers.empty() || !instant_of(value)) return value;
    StoredValue written;
    for (const double number : value.numbers) {
      written.texts.push_back(instant_of({.numbers = {number}, .unit = value.unit}).value_or(""));
    }
    return written;
  }

  std::string text() {
    if (node_.kind != ConfigNode::Kind::map || node_.find("stem") != nullptr) return text_of(node_, subject());
    const StoredValue value = stored(node_);
    if (!value.texts.empty()) return value.texts.front();
    if (const std::optional<std::string> instant = instant_of(value)) return *instant;
    return value.integer ? std::to_string(*value.integer) : fmt::format("{}", value.numbers.front());
  }

  /// Such a list may leave out a number.
  bool takes_nan() const { return option_.null_word == ".nan"; }

  Quantity parsed(const std::string& written, const ConfigNode& at) const {
    if (takes_nan() && (lower_case(written) == ".nan" || lower_case(written) == "nan")) return {NAN};
    try {
      return parse_quantity(written);
    } catch (const UsageError& error) {
      if (option_.takes_instants) {
        if (const std::optional<std::int64_t> instant = parse_time(written)) return {.instant = instant};
        refuse(in_quotes(written) +
                   " is neither a coordinate, such as '1.5 km', nor an instant, such as 2024-05-01T12:30:00Z",
               &at);
      }
      refuse(error.what() + (option_.null_word.empty() ? "" : ", nor the word " + option_.null_word), &at);
    }
  }

  Quantity one(const ConfigNode& node) {
    std::size_t found = 0;
    Quantity last;
    each(node, [&](const Quantity& quantity) {
      last = quantity;
      ++found;
    });
    if (found != 1) refuse(fmt::format("must be one number, but there are {}", found));
    return last;
  }

  using Take = std::function<void(const Quantity&)>;

  void each(const ConfigNode& node, const Take& take) {
    if (node.numbers) return each_given(node, take);
    if (node.kind == ConfigNode::Kind::scalar) return take(parsed(node.text, node));
    if (node.kind == ConfigNode::Kind::map) return each_stored(node, take);
    if (node.items.empty()) refuse("lacks a number here", &node);
    const ConfigNode& first = node.items.front();
    for (const ConfigNode& item : node.items) {
      const bool row = item.kind == ConfigNode::Kind::list;
      if (row != (first.kind == ConfigNode::Kind::list)) refuse("mixes rows and single numbers", &item);
      if (row && length_of(item) != length_of(first)) {
        refuse(fmt::format("has rows of different lengths: {} in the first, and {} in row {}", length_of(first),
                           length_of(item), &item - &first + 1),
               &item);
      }
      each(item, take);
      if (row) columns_ = length_of(item);
    }
  }

  /// A factor or a filter's taps may be in any unit, and are taken as they are.
  Unit unit_of(const StoredValue& value, const ConfigNode& node) const {
    if (option_.si_unit == level_unit) {
      if (const std::optional<Unit> ratio = level_ratio(value.unit, data_unit_)) return *ratio;
      refuse(fmt::format("is stored in {}, but the data is in {} here; add 'unit: 1' to {} to take the bare number",
                         in_quotes(value.unit), in_quotes(data_unit_), to_yaml(node)),
             &node);
    }
    const OptionKind kind = kind_of(option_);
    const bool count = kind == OptionKind::integer || kind == OptionKind::integers;
    if (!count && kind != OptionKind::frequency && !takes_points(option_) && option_.si_unit.empty()) return {};
    if (const std::optional<Unit> unit = unit_named(value.unit)) return *unit;
    if (count) return {};
    refuse(fmt::format("is stored in the unknown unit {}; say what it is by adding a key such as 'unit: ms' to {}, "
                       "or 'unit: 1' for bare numbers",
                       in_quotes(value.unit), to_yaml(node)),
           &node);
  }

  void each_stored(const ConfigNode& node, const Take& take_converted) {
    const StoredValue value = with_instants(stored(node));
    const Unit unit = unit_of(value, node);
    const auto take = [&](const Quantity& quantity) {
      const bool bare = quantity.unit.empty() && !quantity.instant && (!unit.base.empty() || unit.times != unit.per);
      take_converted(bare ? Quantity{unit.to_base(quantity.value), unit.base, quantity.imaginary} : quantity);
    };
    for (const std::string& written : value.texts) {
      const ConfigNode list = written.starts_with('[') ? parse_argument(written, node.location) : ConfigNode{};
      if (list.items.empty()) take(parsed(written, node));
      for (const ConfigNode& item : list.items) take(parsed(item.text, node));
    }
    each_number(value, node, take);
    // MATLAB stores a list as a row or a column.
    const auto long_dimensions = std::count_if(value.shape.begin(), value.shape.end(), [](Index n) { return n > 1; });
    if (long_dimensions > 1) columns_ = value.shape.back();
  }

  void each_given(const ConfigNode& node, const Take& take) {
    const StoredValue& value = *node.numbers;
    if (value.numbers.empty()) refuse("lacks a number here", &node);
    each_number(value, node, take);
    if (value.shape.size() > 1) columns_ = value.shape.back();
  }

  void each_number(const StoredValue& value, const ConfigNode& node, const Take& take) const {
    for (std::size_t i = 0; i < value.numbers.size(); ++i) {
      Quantity quantity{value.numbers[i]};
      if (!value.imaginary.empty()) quantity.imaginary = value.imaginary[i];
      if (i == 0) quantity.integer = value.integer;
      const bool left_out = takes_nan() && std::isnan(quantity.value);
      if (!left_out && (!std::isfinite(quantity.value) || !std::isfinite(quantity.imaginary.value_or(0)))) {
        refuse(fmt::format("must be finite, but value {} of {} is not", i, node.numbers ? "it" : to_yaml(node)), &node);
      }
      take(quantity);
    }
  }

  const Option& option_;
  const ConfigNode& node_;
  const std::string& owner_;
  const Lookup& lookup_;
  const std::string& data_unit_;
  Index columns_ = 0;
  std::size_t stored_count_ = 0;
};

}  // namespace

std::vector<std::string> option_names(const OptionTable& table) {
  std::vector<std::string> names;
  for (const Option& option : table.options()) names.push_back(option.name);
  return names;
}

ConfigNode bind_options(const OptionTable& table, const ConfigNode& given, const std::string& owner,
                        const Lookup& lookup, const std::string& data_unit) {
  if (given.kind != ConfigNode::Kind::map && given.kind != ConfigNode::Kind::null) {
    const std::string example = table.options().empty() ? "" : table.options().front().name + ": ...";
    throw ConfigError(given.location,
                      fmt::format("{} takes named options, as in {{{}}}, not {}", owner, example, in_quotes(given)));
  }
  check_keys(given, option_names(table), owner, "option");
  ConfigNode resolved{ConfigNode::Kind::map};
  for (const Option& option : table.options()) {
    const ConfigNode* node = given.find(option.name);
    if (node != nullptr && node->kind == ConfigNode::Kind::null && !node->text.empty()) node = nullptr;
    if (node == nullptr && option.is_required) {
      throw ConfigError(given.location, fmt::format("{} needs the option '{}'. {}", owner, option.name, option.help));
    }
    bool as_written = false;
    if (node != nullptr) {
      try {
        Binder binder(option, *node, owner, lookup, data_unit);
        binder.bind();
        as_written = binder.long_reference();
      } catch (const Deferred&) {
        as_written = true;
      }
    } else if (!option.default_text.empty()) {
      continue;
    }
    ConfigNode value = as_written ? *node : value_of(option);
    if (value.kind == ConfigNode::Kind::null && option.is_required && !option.null_word.empty())
      value = ConfigNode::scalar(option.null_word);
    if (value.kind != ConfigNode::Kind::null) resolved.set(ConfigNode::scalar(option.name), std::move(value));
  }
  return resolved;
}

}  // namespace framepipe
