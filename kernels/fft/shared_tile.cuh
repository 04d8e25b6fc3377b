// A tile in a block's shared memory. Each thread serves one row, and loops over its share of that row's butterflies.
#pragma once

#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/jobs.hpp"

namespace framepipe::fft {

struct SharedPass {
  int radix;
  int stride;  ///< Slots between the legs of a butterfly.
  int butterflies;
  const int* first_slots;
  /// The powers 1, 2, 4 and 8 of each butterfly's twiddle, as [power][butterfly]. Null in the last pass.
  const Complex<float>* twiddles;
};

struct SharedShape {
  static constexpr int most_passes = 9;
  SharedPass passes[most_passes];
  int pass_count;
  int points;
  bool paired;
  const int* point_slots;
  const int* bin_slots;
  const Complex<float>* pair_twiddles;

  int workers;      ///< Threads per row.
  int pitch;        ///< Slots per row, its sums included.
  int sums_offset;  ///< Where those start, just after the spare slot.
  bool columns;     ///< Whether x numbers the rows and y the workers, or the reverse.
  bool one_warp;    ///< Whether each row's workers are in one warp.
  bool direct_in;   ///< Whether the first pass can load its slots straight from the lines, 8 bytes at a time.
  bool direct_out;  ///< Likewise for storing from the last backward pass.
};

/// The first radices for which `direct_in` and `direct_out` are compiled.
constexpr bool has_direct_pass(int radix) { return radix == 16 || radix == 10 || radix == 8 || radix == 4; }

class SharedTile {
 public:
  using Value = Complex<float>;

  __device__ SharedTile(const SharedShape& shape, const Rows& rows) : shape_(shape), rows_(rows) {
    extern __shared__ Complex<float> shared_slots[];
    const unsigned row = shape.columns ? threadIdx.x : threadIdx.y;
    worker_ = static_cast<int>(shape.columns ? threadIdx.y : threadIdx.x);
    slots_ = shared_slots + row * shape.pitch;
    row_ = rows[Index{blockIdx.x} * (shape.columns ? blockDim.x : blockDim.y) + row];
  }

  __device__ int points() const { return shape_.points; }
  __device__ bool paired() const { return shape_.paired; }

  __device__ __forceinline__ void forward(const Segments<float>& from, const Loading<float>& loading) {
    const auto segment = from.at<int>(row_.line, loading.segment(row_.piece));
    const Packing packing = from.packing(paired());
    const Value centre = loading.centre_of(segment, packing);
    if (shape_.direct_in) {
      with_direct_radix([&](auto radix) { first_pass(radix, segment, loading, centre); });
    } else {
      read(segment, packing, points(), shape_.point_slots, loading, centre);
    }
    for (int i = shape_.direct_in ? 1 : 0; i < shape_.pass_count; ++i) inner_pass<false>(shape_.passes[i]);
  }

  __device__ __forceinline__ void backward(const Segments<float>& to, Finish finish, const Segments<float>& source,
                                           bool demean) {
    for (int i = shape_.pass_count - 1; i >= (shape_.direct_out ? 1 : 0); --i) inner_pass<true>(shape_.passes[i]);
    const auto segment = to.at<int>(row_.line, row_.piece);
    const auto original = finish == Finish::plain ? Segment<float, int>{} : source.at<int>(row_.line, row_.piece);
    Baseline<Value> baseline;
    if (demean) baseline = {original.middle(Packing::pairs), slots_[shape_.sums_offset - 1]};
    if (shape_.direct_out) {
      with_direct_radix([&](auto radix) { last_pass(radix, segment, finish == Finish::envelope, original, baseline); });
      return;
    }
    const int count = paired() ? (segment.end + 1) / 2 : segment.end;
    const Packing packing = to.packing(paired());
    for (int first = worker_; first < count; first += in_flight * shape_.workers) {
      Value x[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) x[i] = original.get(Packing::pairs, first + i * shape_.workers);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int k = first + i * shape_.workers;
        if (k < count)
          store_slot(segment, packing, finish, baseline.removed_from(x[i]), k, slots_[__ldg(shape_.point_slots + k)]);
      }
    }
  }

  __device__ __forceinline__ void read_bins(const Segments<float>& from) {
    read(from.at<int>(row_.line, row_.piece), Packing::complex, static_cast<int>(from.used), shape_.bin_slots, {}, {});
  }

  __device__ __forceinline__ void write_bins(const Segments<float>& to, Index rotation) {
    const auto segment = to.at<int>(row_.line, row_.piece);
    const int wrap = rotation > 0 ? points() : 0;
#pragma unroll 4
    for (int k = worker_; k < segment.end; k += shape_.workers) {
      const int bin = k + static_cast<int>(rotation);
      const Value value = slots_[__ldg(shape_.bin_slots + (bin >= wrap ? bin - wrap : bin))];
      float* address = segment.origin + k * segment.stride;
      if (to.complex) {
        *reinterpret_cast<Value*>(address) = value;
      } else {
        *address = value.re;
      }
    }
  }

  template <class Step>
  __device__ __forceinline__ void each(int count, const Step& step) {
    const Bins z{
        shape_, slots_, points(), row_.piece, row_.line / rows_.run, static_cast<float>(row_.line % rows_.run)};
#pragma unroll 4
    for (int k = worker_; k < count; k += shape_.workers) step(z, k);
    synchronize();
  }

 private:
  static constexpr int in_flight = 4;

  /// The `z` of steps.hpp.
  struct Bins {
    const SharedShape& shape;
    Value* slots;
    int points;
    Index piece;
    Index run;
    float place_in_run;

    __device__ Value& operator[](int k) const { return slots[__ldg(shape.bin_slots + k)]; }
    __device__ Value& sum(int k) const { return slots[shape.sums_offset + k]; }
    __device__ Value twiddle(int k) const { return load(shape.pair_twiddles + k); }
    __device__ float in_run(int /*lane*/) const { return place_in_run; }
    template <class F>
    __device__ Value map(Value x, const F& f) const {
      return f(x, 0);
    }
  };

  __device__ void synchronize() const {
    if (shape_.one_warp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  __device__ __forceinline__ void read(const Segment<float, int>& from, Packing packing, int count, const int* places,
                                       const Loading<float>& loading, Value centre) {
    constexpr int at_once = 2 * in_flight;
    for (int first = worker_; first < count; first += at_once * shape_.workers) {
      Value x[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) x[i] = from.get(packing, first + i * shape_.workers);
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const int k = first + i * shape_.workers;
        if (k < count) slots_[__ldg(places + k)] = loading.prepared(x[i], centre, k);
      }
    }
    synchronize();
  }

  template <bool inverse, int R>
  __device__ __forceinline__ static void twiddle(Value (&v)[R], const SharedPass& pass, int butterfly) {
    if (pass.twiddles != nullptr) apply_twiddles<inverse, R>(v, pass.twiddles + butterfly, pass.butterflies);
  }

  template <bool inverse, int R>
  __device__ __forceinline__ static void butterfly(Value (&v)[R], const SharedPass& pass, int number) {
    if constexpr (inverse) {
      twiddle<true>(v, pass, number);
      inverse_dft(v);
    } else {
      dft(v);
      twiddle<false>(v, pass, number);
    }
  }

  template <bool inverse, int R>
  __device__ __forceinline__ void butterflies(const SharedPass& pass) {
#pragma unroll 1
    for (int j = worker_; j < pass.butterflies; j += shape_.workers) {
      Value* legs = slots_ + __ldg(pass.first_slots + j);
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = legs[r * pass.stride];
      butterfly<inverse>(v, pass, j);
#pragma unroll
      for (int r = 0; r < R; ++r) legs[r * pass.stride] = v[r];
    }
  }

  template <bool inverse>
  __device__ __forceinline__ void inner_pass(const SharedPass pass) {
    switch (pass.radix) {
      case 20: butterflies<inverse, 20>({20, 1, pass.butterflies, pass.first_slots, nullptr}); break;  // Always last.
      case 16:
        if (pass.stride == 1) {
          butterflies<inverse, 16>({16, 1, pass.butterflies, pass.first_slots, nullptr});
        } else {
          butterflies<inverse, 16>(pass);
        }
        break;
      case 10: butterflies<inverse, 10>(pass); break;
      case 8: butterflies<inverse, 8>(pass); break;
      case 5: butterflies<inverse, 5>(pass); break;
      case 4: butterflies<inverse, 4>(pass); break;
      case 3: butterflies<inverse, 3>(pass); break;
      default: butterflies<inverse, 2>(pass);
    }
    synchronize();
  }

  template <class F>
  __device__ __forceinline__ void with_direct_radix(const F& f) const {
    switch (shape_.passes[0].radix) {
      case 16: return f(Radix<16>{});
      case 10: return f(Radix<10>{});
      case 8: return f(Radix<8>{});
      default: return f(Radix<4>{});
    }
  }

  template <int R>
  __device__ __forceinline__ void first_pass(Radix<R>, const Segment<float, int>& from, const Loading<float>& loading,
                                             Value centre) {
    const SharedPass& pass = shape_.passes[0];
#pragma unroll 1
    for (int j = worker_; j < pass.butterflies; j += shape_.workers) {
      Value v[R];
      const DirectLegs source(from, paired(), j, pass.butterflies);
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = source.get(r);
      if (source.has_half(R)) source.set_half_of(v, source.half());
      Value* legs = slots_ + __ldg(pass.first_slots + j);
      if (loading.sign) {
#pragma unroll
        for (int r = 0; r < R; ++r) v[r] = loading.signs(v[r]);
      }
      if (loading.centred) {
#pragma unroll
        for (int r = 0; r < R; ++r) v[r] = v[r] - centre;
      }
      if (loading.weights != nullptr) {
#pragma unroll
        for (int r = 0; r < R; ++r) v[r] = loading.weighted(v[r], j + r * pass.butterflies);
      }
      butterfly<false>(v, pass, j);
#pragma unroll
      for (int r = 0; r < R; ++r) legs[r * pass.stride] = v[r];
    }
    synchronize();
  }

  /// With `envelope`, stores the magnitudes of `source` and its Hilbert transform instead.
  template <int R>
  __device__ __forceinline__ void last_pass(Radix<R>, const Segment<float, int>& to, bool envelope,
                                            const Segment<float, int>& source, const Baseline<Value>& baseline) {
    const SharedPass& pass = shape_.passes[0];
    float scale = 1;
#pragma unroll 1
    for (int j = worker_; j < pass.butterflies;) {
      const Value* legs = slots_ + __ldg(pass.first_slots + j);
      Value v[R];
#pragma unroll
      for (int r = 0; r < R; ++r) v[r] = legs[r * pass.stride];
      butterfly<true>(v, pass, j);
      const DirectLegs sink(to, paired(), j, pass.butterflies);
      if (envelope) {
        // Squares seldom leave float32's range, so a second try then is cheaper than scaling each value.
        const float peak = store_magnitudes(v, {source, true, j, pass.butterflies}, sink, baseline, scale);
        if (scale == 1 && (peak > 0x1p60F || peak < 0x1p-40F)) {
          scale = peak > 1 ? 0x1p-80F : 0x1p80F;
          continue;
        }
      } else {
        if (sink.has_half(R)) sink.half() = sink.half_of(v);
#pragma unroll
        for (int r = 0; r < R; ++r) sink.put(r, v[r]);
      }
      scale = 1;
      j += shape_.workers;
    }
  }

  /// Stores |x + i v|, worked out at `scale` times its size, and returns the largest of those.
  template <int R>
  __device__ __forceinline__ static float store_magnitudes(const Value (&v)[R], const DirectLegs& source,
                                                           const DirectLegs& sink, const Baseline<Value>& baseline,
                                                           float scale) {
    const float unscale = quick_quotient(1.F, scale);
    float peak = 0;
    const auto magnitude = [&](float x, float hilbert) {
      const float size =
          quick_root(squared(Value{fmaf(x - baseline.centre.re, scale, -baseline.mean.re * scale), hilbert * scale}));
      peak = fmaxf(peak, size);
      return size * unscale;
    };
    if (sink.has_half(R)) sink.half() = magnitude(source.half(), sink.half_of(v));
    constexpr int at_once = R > 10 ? R / 2 : R;  // As many loads in flight as the registers allow.
#pragma unroll
    for (int first = 0; first < R; first += at_once) {
      Value x[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) x[i] = source.get(first + i);
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        sink.put(first + i, {magnitude(x[i].re, v[first + i].re), magnitude(x[i].im, v[first + i].im)});
    }
    return peak;
  }

  const SharedShape& shape_;
  const Rows& rows_;
  Value* slots_;
  Row row_;
  int worker_;
};

}  // namespace framepipe::fft
