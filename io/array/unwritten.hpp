// What was never written. Where the file sets no fill value, it is missing.
#pragma once

#include <array>
#include <optional>

#include "io/array/reader.hpp"

namespace framepipe {

/// One value of any type.
using Item = std::array<std::byte, 16>;

/// In a mask: both parts of a value were never written.
inline constexpr Item unwritten_mark{std::byte{1}, std::byte{1}};

/// For notes: what becomes of the values that were never written.
const char* fate_of_unwritten(bool has_fill_value);

/// The facts of an array's mask.
ArrayFacts mask_facts(ArrayFacts facts);

/// An array with one value everywhere. If `facts` call it incomplete, all of it is.
ReaderPointer constant_array(ArrayFacts facts, const Item& value);

/// The type to read an array in: `stored`, unless that has no NaN for what is missing.
Scalar type_to_read(const ArrayFacts& facts, Scalar stored);

/// Reads an array whose bits are numbers of type `stored` as those of type `wanted`, with NaN for what is missing.
void read_as(const ArrayReader& array, Scalar stored, Scalar wanted, const Slab& into);

}  // namespace framepipe
