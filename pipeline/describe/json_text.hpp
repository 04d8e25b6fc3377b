#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace framepipe {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Indented ASCII, with a final newline. Bytes that are not UTF-8 read \xNN.
std::string json_text(Json json);

}  // namespace framepipe
