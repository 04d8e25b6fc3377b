// The types that samples are stored and computed in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/shape.hpp"

namespace framepipe {

enum class Scalar : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

constexpr Index bytes_of(Scalar scalar) {
  constexpr std::array<Index, 11> sizes{1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return sizes[static_cast<std::size_t>(scalar)];
}
constexpr bool is_integer(Scalar scalar) { return scalar < Scalar::f16; }

/// float32 where that holds every value of `stored` exactly, else float64.
constexpr Scalar exact_precision(Scalar stored) {
  return bytes_of(stored) <= 2 || stored == Scalar::f32 ? Scalar::f32 : Scalar::f64;
}

/// A complex value is two scalars, the real part first. Byte order is always the machine's.
struct Type {
  Scalar scalar = Scalar::f32;
  bool complex = false;

  constexpr Index parts() const { return complex ? 2 : 1; }
  constexpr Index bytes() const { return bytes_of(scalar) * parts(); }
  constexpr Type as_real() const { return {scalar, false}; }
  constexpr Type as_complex() const { return {scalar, true}; }
  bool operator==(const Type&) const = default;
};

/// NumPy's names: "int16", "float32".
const char* name_of(Scalar scalar);
std::optional<Scalar> scalar_named(std::string_view name);

/// Also "complex64" and "complex128"; other pairs read "complex int16".
std::string name_of(Type type);

}  // namespace framepipe
