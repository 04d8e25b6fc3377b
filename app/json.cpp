#include "app/json.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace framepipe {

using Value = nlohmann::ordered_json;

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : value_(std::make_unique<Value>(value)) {}
Json::Json(Index value) : value_(std::make_unique<Value>(value)) {}
Json::Json(double value) : value_(std::make_unique<Value>(value)) {}
Json::Json(const std::string& value) : value_(std::make_unique<Value>(as_utf8(value))) {}
Json::Json(const Json& other) : value_(std::make_unique<Value>(*other.value_)) {}
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  if (this != &other) *value_ = *other.value_;
  return *this;
}

Json Json::list() {
  Json result;
  *result.value_ = Value::array();
  return result;
}

Json Json::object() {
  Json result;
  *result.value_ = Value::object();
  return result;
}

Json& Json::set(const std::string& key, const Json& value) {
  (*value_)[key] = *value.value_;
  return *this;
}

Json& Json::push(const Json& value) {
  value_->push_back(*value.value_);
  return *this;
}

std::string Json::text() const { return value_->dump(2, ' ', true, Value::error_handler_t::replace) + '\n'; }

}  // namespace framepipe
