#include "kernels/fft/line_method.hpp"

#include <algorithm>
#include <limits>

#include "kernels/fft/layout.hpp"

namespace framepipe::fft {
namespace {

/// Up to here, a line in each lane stays in the core's caches, and saves the twiddles between a matrix's two rounds.
constexpr Index longest_line_in_a_lane = 2000;
constexpr Index longest_in_nearest_cache = 512;
/// A matrix of this size has left the core's caches, and is worth sharing among threads.
constexpr Index long_line_bytes = 1 << 20;
/// The least that is then read or written at one place in memory.
constexpr Index bundle_bytes = 256;

/// The rough cycles for one vector of transforms, with their loading and storing.
Index cycles(Index points) {
  Index per_point = 6;
  for (const int radix : pass_radices(points)) per_point += radix <= 10 ? 3 + radix / 4 : 3 + radix / 2;
  // Each doubling beyond the nearest cache costs a little, which keeps a large matrix near to square.
  for (Index reach = longest_in_nearest_cache; reach < points; reach *= 2) per_point += 2;
  return points * per_point;
}

struct Split {
  Index width = 1;
  Index cycles = std::numeric_limits<Index>::max();
};

/// Both sides must fill the lanes. The width is 1 if there are no such factors.
Split quickest_split(Index size, Index lanes) {
  Split best;
  for (Index height = lanes; height * height <= size; ++height) {
    if (size % height != 0) continue;
    const Index width = size / height;
    const Index time = ceil_div(width, lanes) * cycles(height) + ceil_div(height, lanes) * cycles(width);
    if (time <= best.cycles) best = {width, time};
  }
  return best;
}

Index convolution_size(Index points, Index lanes) {
  // The chirp is even, so its two farthest lags may share a place.
  const Index least = 2 * points - 2;
  Index best = 0;
  Index best_cycles = std::numeric_limits<Index>::max();
  for (const Index size : smooth_sizes(least, least + least / 4)) {
    const Index time = quickest_split(size, lanes).cycles + 6 * size / lanes;
    if (time < best_cycles) {
      best = size;
      best_cycles = time;
    }
  }
  return best;
}

}  // namespace

std::vector<int> pass_radices(Index points) {
  std::vector<int> radices;
  int twos = 0;
  for (; points % 2 == 0; points /= 2) ++twos;
  for (int prime = 3; points > 1; prime += 2) {
    for (; points % prime == 0; points /= prime) radices.push_back(prime);
  }
  // Twos that do not make a pass of radix 8 join a five or a three, which saves a pass.
  const auto joins = [](int radix) { return radix <= 5; };
  if (std::count_if(radices.begin(), radices.end(), joins) >= twos % 3) {
    for (auto radix = radices.rbegin(); twos % 3 != 0; ++radix) {
      if (!joins(*radix)) continue;
      *radix *= 2;
      --twos;
    }
  }
  while (twos > 0) {
    const int taken = twos == 4 ? 2 : std::min(twos, 3);
    radices.push_back(1 << taken);
    twos -= taken;
  }
  // The last pass has no twiddles, which saves the most where its radix is widest.
  std::sort(radices.begin(), radices.end());
  return radices;
}

LineMethod::LineMethod(Index line_points, Index bytes, Index vector_lanes, LineCount lines)
    : points(line_points),
      value_bytes(bytes),
      lanes(vector_lanes),
      size(is_smooth(points, largest_radix) ? points : convolution_size(points, lanes)) {
  if (by_chirp() || size > longest_line_in_a_lane || lines == LineCount::few) {
    width = quickest_split(size, lanes).width;
  }
  height = size / width;
  if (size * value_bytes >= long_line_bytes) {
    bundle = ceil_div(bundle_bytes, lanes * value_bytes);
    shares = std::max<Index>(height / (2 * bundle * lanes), 1);
  }
}

Index LineMethod::work_blocks(Index threads) const {
  const Index columns = std::min(shares, threads) * bundle * lanes * height;
  const Index transposed = as_matrix() ? round_up(height, lanes) * width : 0;
  const Index padded = by_chirp() ? size : 0;
  return ceil_div((columns + transposed + padded) * value_bytes, Index{sizeof(WorkBlock)});
}

Index LineMethod::table_bytes() const {
  // Each point of a column has a twiddle and a place, and an odd radix its matrix of roots.
  Index values = 2 * (height + width);
  for (const int radix : pass_radices(size)) values += radix * radix / 4;
  if (as_matrix()) values += (ceil_div(width, lanes) + lanes) * height;
  if (by_chirp()) values += points + size;
  return values * value_bytes;
}

}  // namespace framepipe::fft
