#include "app/documents/documents.hpp"
#include "pipeline/config/option_text.hpp"
#include "pipeline/describe/declared.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {
namespace {

using Words = std::vector<std::string>;

Json typed(const Json& type) { return {{"type", type}}; }
Json any_of(const std::vector<Json>& forms) { return {{"anyOf", forms}}; }
Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json one_or_list(const Json& item) { return any_of({item, list_of(item)}); }
Json reference() { return {{"$ref", "#/definitions/reference"}}; }

Json closed_object(const Json& properties, const Json& more = Json::object()) {
  Json schema{{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
  schema.update(more);
  return schema;
}

/// A number, or text for one with a unit.
Json quantity(const Option& option, const char* type) {
  Json number = typed(type);
  if (option.minimum) number[option.minimum_excluded ? "exclusiveMinimum" : "minimum"] = *option.minimum;
  if (option.maximum) number["maximum"] = *option.maximum;
  std::vector<Json> forms{number, Json{{"type", "string"}, {"pattern", "^\\s*[-+(]?[0-9.]"}}, reference()};
  if (!option.null_word.empty()) forms.push_back({{"const", option.null_word}});
  return any_of(forms);
}

Json object_of(const OptionTable& table);

Json value_schema(const Option& option) {
  Json number = quantity(option, "number");
  switch (kind_of(option)) {
    case OptionKind::flag: return typed("boolean");
    case OptionKind::choice: return {{"enum", std::get<Choice>(option.target).names}};
    case OptionKind::text: return any_of({typed(Words{"string", "number", "boolean"}), reference()});
    case OptionKind::texts: return one_or_list(typed("string"));
    case OptionKind::integer: return quantity(option, "integer");
    case OptionKind::integers: return one_or_list(quantity(option, "integer"));
    case OptionKind::numbers: return one_or_list(one_or_list(number));
    case OptionKind::complex_numbers: return one_or_list(option.takes_rows ? one_or_list(number) : number);
    case OptionKind::lengths: return one_or_list(number);
    case OptionKind::grid: {
      const Json grid = closed_object({{"start", number}, {"stop", number}, {"count", number}},
                                      {{"required", Words{"start", "stop", "count"}}});
      return option.is_required ? grid : any_of({grid, number});
    }
    case OptionKind::mapping: return object_of(parts_of(*std::get<Mapping*>(option.target)));
    default: return number;
  }
}

Json properties_of(const OptionTable& table) {
  Json properties = Json::object();
  for (const Option& option : table.options()) {
    Json& schema = properties[option.name] = value_schema(option);
    schema["description"] = option.help + " " + type_and_default(option);
  }
  return properties;
}

Json object_of(const OptionTable& table) {
  Words required;
  for (const Option& option : table.options()) {
    if (option.is_required) required.push_back(option.name);
  }
  return closed_object(properties_of(table), {{"required", required}});
}

Json stage_entry() {
  Words bare;
  Json with_options;
  for (const StageInfo& stage : all_stages()) {
    Json options = object_of(declared_stage(stage).table);
    options["description"] = stage.summary;
    if (options["required"].empty()) {
      bare.emplace_back(stage.name);
      options["type"] = Words{"object", "null"};
    }
    with_options[stage.name] = options;
  }
  return any_of({Json{{"enum", bare}}, closed_object(with_options, {{"minProperties", 1}, {"maxProperties", 1}})});
}

Json value_from_file() {
  Json keys;
  for (const char* key : {"dataset", "attribute", "of", "file", "unit"}) keys[key] = typed("string");
  keys["column"] = typed(Words{"string", "integer"});
  const auto needs = [](const char* key) { return Json{{"required", Words{key}}}; };
  return closed_object(keys, {{"description", "A value that is read from the input, or from file."},
                              {"oneOf", Json::array({needs("dataset"), needs("attribute"), needs("column")})}});
}

}  // namespace

std::string json_schema() {
  Json properties = properties_of(declared_section("").table);
  properties["input"] = closed_object(properties_of(declared_section("input").table));
  properties["stages"] = list_of({{"$ref", "#/definitions/stage"}});
  Json output = properties_of(declared_section("output").table);
  properties["output"] = closed_object(output);
  output["stages"] = properties["stages"];
  properties["outputs"] = list_of(closed_object(output));
  properties["outputs"]["minItems"] = 1;
  properties["outputs"]["description"] = "In place of output: several results, each of which continues the stages.";
  return json_text(
      closed_object(properties, {{"patternProperties", {{"^x-", true}}},
                                 {"$schema", "http://json-schema.org/draft-07/schema#"},
                                 {"title", "framepipe config"},
                                 {"definitions", {{"reference", value_from_file()}, {"stage", stage_entry()}}}}));
}

}  // namespace framepipe
