#include "python/core/values.hpp"

#include <nanobind/stl/complex.h>

#include <algorithm>

#include "pipeline/config/option_text.hpp"
#include "pipeline/describe/declared.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe::python {
namespace {

template <class Number>
std::vector<Number> numbers_of(const nb::list& list) {
  std::vector<Number> numbers;
  for (const nb::handle item : list) numbers.push_back(nb::cast<Number>(item));
  return numbers;
}

Value value_of(nb::handle plain) {
  if (nb::isinstance<nb::bool_>(plain)) return nb::cast<bool>(plain);
  if (nb::isinstance<nb::int_>(plain)) return nb::cast<std::int64_t>(plain);
  if (nb::isinstance<nb::float_>(plain)) return nb::cast<double>(plain);
  if (nb::isinstance<nb::str>(plain)) return bytes_of(plain);
  if (nb::isinstance<nb::dict>(plain)) return Value(options_of(nb::borrow<nb::dict>(plain)));
  if (!nb::isinstance<nb::list>(plain)) return nb::cast<std::complex<double>>(plain);

  const auto list = nb::borrow<nb::list>(plain);
  bool real = true;
  bool complex = true;
  for (const nb::handle item : list) {
    real = real && nb::isinstance<nb::float_>(item);
    complex = complex && PyComplex_Check(item.ptr());
  }
  if (list.empty()) return Value(std::vector<Value>{});
  if (real) return Value(numbers_of<double>(list));
  if (complex) return Value(numbers_of<std::complex<double>>(list));
  std::vector<Value> items;
  for (const nb::handle item : list) items.push_back(value_of(item));
  return Value(items);
}

const char* kind_name(const Option& option) {
  switch (kind_of(option)) {
    case OptionKind::flag: return "flag";
    case OptionKind::integer: return "integer";
    case OptionKind::number: return "number";
    case OptionKind::text: return "text";
    case OptionKind::frequency:
    case OptionKind::length: return "quantity";
    case OptionKind::grid: return option.is_required ? "mapping" : "number";
    case OptionKind::mapping: return "mapping";
    case OptionKind::choice: return "choice";
    default: return "list";
  }
}

Json table_json(const Declared& declared) {
  Json options = Json::array();
  for (const Option& option : declared.table.options()) {
    const auto* choice = std::get_if<Choice>(&option.target);
    options.push_back({{"name", option.name},
                       {"kind", kind_name(option)},
                       {"instants", option.takes_instants},
                       {"required", option.is_required},
                       {"default", default_json(option)},
                       {"choices", choice != nullptr ? choice->names : std::vector<std::string>{}},
                       {"help", option.help + " " + type_and_default(option)}});
  }
  return options;
}

}  // namespace

Options options_of(const nb::dict& plain) {
  Options options;
  for (const auto& [key, value] : plain) options.emplace_back(bytes_of(key), value_of(value));
  return options;
}

std::string option_tables() {
  Json stages = Json::array();
  for (const StageInfo& stage : all_stages()) {
    stages.push_back({{"name", stage.name},
                      {"summary", stage.summary},
                      {"result", stage.result},
                      {"options", table_json(declared_stage(stage))}});
  }
  const Json all{{"stages", stages},
                 {"input", table_json(declared_section("input"))},
                 {"output", table_json(declared_section("output"))}};
  return all.dump();
}

}  // namespace framepipe::python
