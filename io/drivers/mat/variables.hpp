// The arrays of a MATLAB file before version 7.3.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/array/reader.hpp"

namespace framepipe::mat {

/// The real or the imaginary parts. MATLAB may store them in a narrower type than the variable's.
struct Part {
  Scalar scalar = Scalar::f64;
  Index offset = 0;  ///< In the file, or among the inflated bytes.
};

struct Variable {
  std::string name;  ///< "name", "struct/field", or "cell/2" for an element, counted from 1.
  Dims dims;         ///< The reverse of MATLAB's, but 1 x n for a row.
  Type type;
  bool is_text = false;
  bool big_endian = false;
  Range compressed;  ///< The bytes of its zlib stream. Empty if it has none.
  Part real;
  std::optional<Part> imaginary;  ///< Of version 4. In later ones, a tag behind the real parts tells.
  Index imaginary_tag = 0;
  Index inflated_bytes = 0;  ///< Of the whole stream.
  Index end = 0;             ///< Of its element.
};

/// All that are dense, not empty, and hold numbers or characters.
std::vector<Variable> find_variables(const OpenFile& file);

/// It has the variable's type. `cache` must outlive it.
ReaderPointer open_variable(const OpenFile& file, const Variable& variable, ChunkCache& cache);

/// Likewise for members of one struct, whose stream is then inflated once for all of them.
std::vector<ReaderPointer> open_members(const OpenFile& file, const std::vector<Variable>& members, ChunkCache& cache);

}  // namespace framepipe::mat
