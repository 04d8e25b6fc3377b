#include "io/drivers/numpy_type.hpp"

namespace framepipe {

std::optional<OrderedType> parse_numpy_type(std::string_view text) {
  const bool big_endian = text.starts_with('>');
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  if (text == "bool" || text == "b1" || text == "?") return OrderedType{{Scalar::u8}};
  for (int i = 0; i <= static_cast<int>(Scalar::f64); ++i) {
    const auto scalar = static_cast<Scalar>(i);
    for (const Type type : {Type{scalar}, Type{scalar, true}}) {
      const std::string code = numpy_code(type).substr(1);
      const bool has_code = !type.complex || scalar >= Scalar::f32;
      if (text == name_of(type) || (has_code && text == code)) return OrderedType{type, big_endian};
    }
  }
  return std::nullopt;
}

std::string numpy_code(Type type) {
  return std::string{type.bytes() == 1 ? '|' : '<', type.complex ? 'c' : name_of(type.scalar)[0]} +
         std::to_string(type.bytes());
}

}  // namespace framepipe
