// Option tables with their defaults in place, for help and generated documents.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "pipeline/config/sections.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {

/// Keeps alive the members that `table` points to.
struct Declared {
  std::shared_ptr<void> members;
  OptionTable table;
};

Declared declared_stage(const StageInfo& stage);

/// "input", "output", or "" for the keys at the top.
Declared declared_section(std::string_view name);

const char* group_title(StageGroup group);

/// "(integer, at least 1; default: 4)".
std::string type_and_default(const Option& option);

/// The default in its own JSON type; null if there is none, or it depends on the data.
nlohmann::ordered_json default_json(const Option& option);

}  // namespace framepipe
