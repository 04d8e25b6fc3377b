// What the back ends share of the operations on each vector's neighbours.
#pragma once

#include "kernels/runtime/call.hpp"
#include "kernels/runtime/values.hpp"
#include "kernels/vectors/network.hpp"

namespace framepipe::vectors {

/// `Neighbourhoods`, in a back end's memory.
struct Lists {
  const Index* starts;
  const std::int32_t* vectors;
};

/// Brings the two middle values of `size`, an even number, to their places.
struct MedianNetwork {
  Index size = 0;
  std::vector<Exchange> steps;
};

/// The CPU copies all vectors at so many samples into a panel, whose rows fill its SIMD lanes.
inline constexpr Index panel_bytes = 256;

/// Without steps and size, the mean.
template <class T>
void subtract_on_cpu(Context& context, const Call& call, Lists near, const MedianNetwork& network);

/// The weighted mean of the neighbours counts if those that are present weigh at least `least_weight`. Else the value
/// stays missing, and `unsettled` is set for its frame and sample.
template <class T>
struct NearFill {
  Lists near;
  const T* weights;
  T least_weight;
  std::uint8_t* unsettled;
};

template <class T>
void fill_on_cpu(Context& context, const Call& call, const NearFill<T>& fill);
template <class T>
void fill_on_gpu(Context& context, const Call& call, const NearFill<T>& fill);

/// A block of the GPU takes a band of vectors, and copies these and their neighbours to slots in shared memory.
struct Bands {
  static constexpr int widest = 128;
  static constexpr Index shared_bytes = 48 << 10;
  /// The slots before those of the vectors hold +inf and -inf, which pad short lists in turn.
  static constexpr int padding_slots = 2;

  int width = 0;
  int samples = 0;     ///< Per block: a power of two. 0 if no band fits.
  int most_slots = 0;  ///< With the padding.
  int size = 0;        ///< Of the padded lists.
  Table<Index> starts;
  Table<std::int32_t> sources;  ///< The vector in each slot of each band.
  /// One row of all vectors for each of: its own slot, its number of neighbours, and `size` slots of neighbours.
  Table<std::uint16_t> slots;
};

/// The sizes of the GPU's sorting networks. float64 compares slowly, and so compiles slowly.
template <class T>
constexpr auto network_sizes() {
  if constexpr (sizeof(T) == 4) {
    return std::array{4, 8, 12, 16, 18, 20, 24, 32, 40, 48, 64, 96, 128};
  } else {
    return std::array{8, 18, 32};
  }
}

template <class T>
void subtract_in_bands(Context& context, const Call& call, const Bands& bands, bool median);

}  // namespace framepipe::vectors
