#include "pipeline/describe/declared.hpp"

#include <fmt/core.h>

#include "pipeline/config/option_text.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {
namespace {

template <class Members>
Declared declare(const std::shared_ptr<Members>& members) {
  Declared result{members};
  members->declare(result.table);
  return result;
}

}  // namespace

Declared declared_stage(const StageInfo& stage) { return declare<Stage>(stage.make()); }

Declared declared_section(std::string_view name) {
  if (name == "input") return declare(std::make_shared<InputSection>());
  return name == "output" ? declare(std::make_shared<OutputSection>()) : declare(std::make_shared<TopSection>());
}

const char* group_title(StageGroup group) {
  constexpr std::array titles{"Levels", "Filters and transforms", "Arrays and detection"};
  return titles.at(static_cast<std::size_t>(group));
}

std::string type_and_default(const Option& option) {
  const std::string fallback = default_text(option);
  if (fallback.empty()) return fmt::format("({})", type_text(option));
  return fmt::format("({}; {}{})", type_text(option), option.is_required ? "" : "default: ", fallback);
}

Json default_json(const Option& option) {
  const ConfigNode value = value_of(option);
  if (option.is_required || !option.default_text.empty() || value.kind != ConfigNode::Kind::scalar) return {};
  const OptionKind kind = kind_of(option);
  if (kind == OptionKind::flag) return value.text == "true";
  if (kind == OptionKind::choice || kind == OptionKind::text || kind == OptionKind::texts) return value.text;
  const Quantity number = parse_quantity(value.text);
  if (!number.unit.empty() || number.imaginary) return value.text;
  return number.integer ? Json(*number.integer) : Json(number.value);
}

}  // namespace framepipe
