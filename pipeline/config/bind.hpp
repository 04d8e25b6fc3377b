// Sets the members behind an option table from a mapping of the config.
#pragma once

#include "pipeline/config/node.hpp"
#include "pipeline/config/reference.hpp"
#include "pipeline/options.hpp"

namespace framepipe {

/// `given` is a mapping or null, and `owner` ("bandpass", "input") starts each message. Returns the resolved mapping:
/// every option that has a value, with defaults filled in and references replaced (unless their values are many).
ConfigNode bind_options(const OptionTable& table, const ConfigNode& given, const std::string& owner,
                        const Lookup& lookup, const std::string& data_unit = "");

std::vector<std::string> option_names(const OptionTable& table);

}  // namespace framepipe
