#include "app/declared.hpp"
#include "app/documents/documents.hpp"
#include "pipeline/config/option_text.hpp"

namespace framepipe {
namespace {

using Words = std::vector<std::string>;

Json typed(const Json& type) { return Json().set("type", type); }
Json any_of(const std::vector<Json>& forms) { return Json().set("anyOf", forms); }
Json closed_object(const Json& properties) {
  return typed("object").set("properties", properties).set("additionalProperties", false);
}
Json reference() { return Json().set("$ref", "#/definitions/reference"); }
Json one_or_list(const Json& item) { return any_of({item, typed("array").set("items", item)}); }

/// A number, or text for one with a unit.
Json quantity(const Option& option, const char* type) {
  Json number = typed(type);
  if (option.minimum) number.set(option.minimum_excluded ? "exclusiveMinimum" : "minimum", *option.minimum);
  if (option.maximum) number.set("maximum", *option.maximum);
  std::vector<Json> forms{number, typed("string").set("pattern", "^\\s*[-+(]?[0-9.]"), reference()};
  if (!option.null_word.empty()) forms.push_back(Json().set("const", option.null_word));
  return any_of(forms);
}

Json value_schema(const Option& option) {
  const Json number = quantity(option, "number");
  switch (kind_of(option)) {
    case OptionKind::flag: return typed("boolean");
    case OptionKind::choice: return Json().set("enum", std::get<Choice>(option.target).names);
    case OptionKind::text: return any_of({typed(Words{"string", "number", "boolean"}), reference()});
    case OptionKind::texts: return one_or_list(typed("string"));
    case OptionKind::integer: return quantity(option, "integer");
    case OptionKind::integers: return one_or_list(quantity(option, "integer"));
    case OptionKind::numbers: return one_or_list(one_or_list(number));
    case OptionKind::complex_numbers:
    case OptionKind::lengths: return one_or_list(number);
    case OptionKind::grid:
      return closed_object(Json().set("start", number).set("stop", number).set("count", number))
          .set("required", Words{"start", "stop", "count"});
    default: return number;
  }
}

Json properties_of(const Declared& declared) {
  Json properties = Json::object();
  for (const Option& option : declared.table.options()) {
    properties.set(option.name, value_schema(option).set("description", option.help + " " + type_and_default(option)));
  }
  return properties;
}

Json stage_entry() {
  Words bare;
  Json with_options;
  for (const StageInfo& stage : all_stages()) {
    const Declared declared = declared_stage(stage);
    Words required;
    for (const Option& option : declared.table.options()) {
      if (option.is_required) required.push_back(option.name);
    }
    Json options = closed_object(properties_of(declared)).set("required", required).set("description", stage.summary);
    if (required.empty()) {
      bare.emplace_back(stage.name);
      options.set("type", Words{"object", "null"});
    }
    with_options.set(stage.name, options);
  }
  return any_of({Json().set("enum", bare),
                 closed_object(with_options).set("minProperties", Index{1}).set("maxProperties", Index{1})});
}

}  // namespace

std::string json_schema() {
  Json reference_keys;
  for (const char* key : {"dataset", "attribute", "of", "file", "unit"}) reference_keys.set(key, typed("string"));
  Json from_file =
      closed_object(reference_keys).set("description", "A value that is read from the input, or from file.");
  from_file.set("oneOf",
                std::vector{Json().set("required", Words{"dataset"}), Json().set("required", Words{"attribute"})});

  Json properties = properties_of(declared_section(""));
  properties.set("input", closed_object(properties_of(declared_section("input"))));
  properties.set("stages", typed("array").set("items", stage_entry()));
  properties.set("output", closed_object(properties_of(declared_section("output"))));
  Json schema = closed_object(properties).set("patternProperties", Json().set("^x-", true));
  schema.set("$schema", "http://json-schema.org/draft-07/schema#").set("title", "framepipe config");
  return schema.set("definitions", Json().set("reference", from_file)).text();
}

}  // namespace framepipe
