// How the CPU transforms lines of any length, and the memory that takes. Cheap to work out, unlike the plan's tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/shape.hpp"

namespace framepipe::fft {

/// A butterfly's time grows with the square of its radix. Beyond this prime, a convolution is quicker.
inline constexpr int largest_radix = 127;

/// The radix of each pass. `points` has no prime factor above `largest_radix`.
std::vector<int> pass_radices(Index points);

/// The unit of a plan's work area: room for the widest SIMD vectors of real and of imaginary parts.
struct alignas(128) WorkBlock {
  std::byte bytes[128];
};

/// Whether a call has enough lines to fill most SIMD lanes with one each.
enum class LineCount : std::uint8_t { few, many };

struct LineMethod {
  /// For complex values of `bytes`, in SIMD vectors that hold `vector_lanes` real parts.
  LineMethod(Index line_points, Index bytes, Index vector_lanes, LineCount lines);

  /// Whether the line becomes a convolution of a larger `size`, because it has a large prime factor.
  bool by_chirp() const { return size != points; }
  /// Whether `size` is taken as a matrix with a column in each lane. If not, each lane holds a line of its own.
  bool as_matrix() const { return width > 1; }

  /// The work area of one call, in which up to `threads` take part.
  Index work_blocks(Index threads) const;
  /// The tables, which all calls share.
  Index table_bytes() const;

  Index points;
  Index value_bytes;
  Index lanes;
  Index size;
  Index height;  ///< The length of the first round of transforms.
  Index width = 1;
  Index bundle = 1;  ///< The vectors of adjacent columns that move together.
  Index shares = 1;  ///< The most threads that take part in one line.
};

}  // namespace framepipe::fft
