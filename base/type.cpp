#include "base/type.hpp"

namespace framepipe {
namespace {
constexpr std::array scalar_names{"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                                  "int64", "uint64", "float16", "float32", "float64"};
}

const char* name_of(Scalar scalar) { return scalar_names.at(static_cast<std::size_t>(scalar)); }

std::optional<Scalar> scalar_named(std::string_view name) {
  for (std::size_t i = 0; i < scalar_names.size(); ++i) {
    if (name == scalar_names.at(i)) return static_cast<Scalar>(i);
  }
  return std::nullopt;
}

std::string name_of(Type type) {
  if (!type.complex) return name_of(type.scalar);
  if (type.scalar == Scalar::f32) return "complex64";
  if (type.scalar == Scalar::f64) return "complex128";
  return std::string("complex ") + name_of(type.scalar);
}

}  // namespace framepipe
