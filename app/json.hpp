// Builds JSON. It keeps nlohmann's header, which is slow to compile, in one file.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

class Json {
 public:
  Json();
  Json(bool value);
  Json(Index value);
  Json(double value);
  Json(const std::string& value);
  Json(const char* value) : Json(std::string(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& values) : Json(list()) {
    for (const T& value : values) push(value);
  }
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json list();
  static Json object();

  /// Keys keep the order in which they are set.
  Json& set(const std::string& key, const Json& value);
  Json& push(const Json& value);

  /// Indented ASCII, with a final newline. Bytes that are not UTF-8 read \xNN.
  std::string text() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace framepipe
