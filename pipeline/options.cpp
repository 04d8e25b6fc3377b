#include "pipeline/options.hpp"

namespace framepipe {

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::at_least(double value) {
  minimum = value;
  return *this;
}

Option& Option::above(double value) {
  minimum_excluded = true;
  return at_least(value);
}

Option& Option::at_most(double value) {
  maximum = value;
  return *this;
}

Option& Option::unit(std::string symbol) {
  si_unit = std::move(symbol);
  return *this;
}

Option& Option::defaults_to(std::string text) {
  default_text = std::move(text);
  return *this;
}

Option& Option::or_word(std::string word) {
  default_text = word;
  null_word = std::move(word);
  return *this;
}

Option& Option::or_instant() {
  takes_instants = true;
  return *this;
}

Option& OptionTable::along(Role& member) {
  return choice("along", member, {"frame", "vector", "sample"}, "The role that the lines run along.");
}

Option& OptionTable::append(const char* name, Option::Target target, const char* help) {
  Option& option = options_.emplace_back();
  option.name = name;
  option.target = std::move(target);
  option.help = help;
  return option;
}

}  // namespace framepipe
