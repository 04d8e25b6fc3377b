// One block of delay-and-sum, as both back ends see it. Times and distances are in samples unless said otherwise.
#pragma once

#include "kernels/beamform/imaging.hpp"
#include "kernels/beamform/packing.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::beams {

/// Tables of elements have this many spare entries, so that SIMD loops need no remainder.
inline constexpr int spare_elements = 16;

/// Each packed line ends in at least two zeros, where echoes from outside the recording are sent. An odd length spreads
/// the elements over the cache's sets.
constexpr Index packed_length_of(Index samples) { return (samples + 2) | 1; }

/// Images that share each delay: the more there are, the less the geometry costs.
constexpr int images_at_once(Index images) { return images >= 12 ? 16 : images >= 3 ? 4 : 1; }

/// Likewise the transmits that share each way back, on a GPU, where images come singly.
template <class T>
inline constexpr int transmits_at_once = 32 / sizeof(T);

/// Positions from `Acoustics::origin`, and normals, with an array for each number. A long probe needs two for x.
template <class T>
struct Places {
  enum Row : std::uint8_t { x, rest_of_x, y, z, normal_x, normal_y, normal_z, rows };
  const T* data;
  int count;

  FRAMEPIPE_HD int stride() const { return count + spare_elements; }
  FRAMEPIPE_HD T operator()(Row row, int element) const { return (data + row * stride())[element]; }
};

/// In metres.
struct Element {
  Point position;
  Point normal;
};

struct Transmit {
  Front front;
  int firing_row;
  Point point;   ///< As in `Wave`.
  double delay;  ///< With all else that is the same for every pixel, and counted from the line's sample 0.
  double sine;   ///< Of a beam's direction.
  double cosine;
};

/// The numbers that all blocks share.
struct Acoustics {
  Point origin;       ///< In metres: the middle of the probe in x and y, and its least z.
  double half_width;  ///< Of the probe, in x.
  double per_metre;
  double cycles_per_sample;
  double twice_f_number;
  double twice_f_number_in_x;  ///< 0 unless all elements face +z.
  double reach;                ///< In metres: elements further off in x hear a pixel too late.
  bool shaped;                 ///< False for a straight row that takes or leaves each element by its x alone.
  bool hann;
  bool pairs;
  double beam_spread;  ///< A beam's half width per distance from its focus. 0 if each counts everywhere.
  double beam_waist;   ///< Its least half width, in metres.
  bool shares_beams;   ///< Whether a pixel is divided by the number of beams that it lies in.
  double gain;
};

template <class V>
struct Scene : Acoustics {
  using T = RealOf<V>;

  Frames<const V> in;  ///< Its first sample is `first_sample`.
  Index in_offset;     ///< From `in.data` to where vector 0 of the first image's first frame would be.
  Index in_stride;     ///< Between images.
  double first_sample;
  double first_cycles;  ///< The carrier's phase there.
  T detour_cycles;      ///< `cycles_per_sample`, so that inner loops need no conversion.
  T slope;              ///< Likewise `twice_f_number`.

  Frames<V> out;  ///< A frame for each image.
  Index planes;
  Index plane_stride;
  const double* x;  ///< The block's pixels, in metres.
  const double* y;
  const double* z;

  Places<T> places;  ///< Sorted by x.
  const Element* elements;
  Places<T> emitters;
  const T* firing_times;  ///< Rows of `emitters.stride()`, from the first firing of each.
  int waves;
  const Transmit* transmits;

  int slots;
  bool diagonal;
  int stripe_count;
  const Stripe* stripes;
  int lines;
  const int* first_origins;
  const Origin* origins;

  FRAMEPIPE_HD Index packed_length() const { return packed_length_of(in.size.sample); }
  FRAMEPIPE_HD const V* vector(Index image, Origin from) const {
    return in.data + (in_offset + image * in_stride + from.frame * in.stride.frame + from.vector * in.stride.vector);
  }
  FRAMEPIPE_HD V& pixel(Index image, Index plane, Index column, Index depth) const {
    return (&out(image, column, depth))[plane * plane_stride];
  }
};

template <class V>
void form_images_cpu(Context& context, const Scene<V>& scene);
template <class V>
void form_images_gpu(Context& context, const Scene<V>& scene);

}  // namespace framepipe::beams
