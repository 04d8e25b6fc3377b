#include "pipeline/describe/json_text.hpp"

#include "base/text.hpp"

namespace framepipe {
namespace {

void escape_texts(Json& json) {
  if (json.is_string()) json = as_utf8(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& item : json) escape_texts(item);
}

}  // namespace

std::string json_text(Json json) {
  escape_texts(json);
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace framepipe
