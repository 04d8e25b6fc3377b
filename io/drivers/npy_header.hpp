// The header of NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "io/array/slab.hpp"
#include "io/drivers/numpy_type.hpp"
#include "io/posix.hpp"

namespace framepipe {

inline constexpr std::string_view npy_mark = "\x93NUMPY";

struct NpyHeader {
  OrderedType stored;
  bool fortran_order = false;
  Dims shape;        ///< As NumPy has it. A single number has the shape 1.
  Index offset = 0;  ///< Of the values.
};

/// Throws RunError unless the file holds a whole array of numbers that is not empty.
NpyHeader read_npy_header(const OpenFile& file);

/// All that comes before the values of an array in C order.
std::string format_npy_header(Type type, const Dims& shape);

}  // namespace framepipe
