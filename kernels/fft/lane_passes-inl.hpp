// The passes of transforms that lie one in each SIMD lane. Compiled once per instruction set, after lane_io-inl.hpp.

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {

using Slot = Complex<Floats>;

struct LanePlan {
  Layout layout;
  std::vector<std::vector<Complex<float>>> twiddles;  ///< [pass][butterfly][leg - 1]
  std::vector<Complex<float>> pair_twiddles;

  explicit LanePlan(const Transform& transform) : layout(transform.points()) {
    for (const Layout::Pass& pass : layout.passes) {
      auto& table = twiddles.emplace_back();
      for (Index j = 0; j < pass.span; ++j) {
        for (Index r = 1; r < pass.radix; ++r)
          table.push_back(root_of_unity<float>(j * r, Index{pass.span} * pass.radix));
      }
    }
    for (Index k = 0; transform.paired() && k <= transform.points() / 2; ++k) {
      pair_twiddles.push_back(root_of_unity<float>(k, transform.size()));
    }
    // Chunks may reach past the end, into the spare slot.
    const int spare = layout.bin_slots.back();
    layout.point_slots.resize(layout.point_slots.size() + lanes, spare);
    layout.bin_slots.resize(layout.bin_slots.size() + lanes, spare + 1);
  }
};

/// Hands the transform of `get(0)` ... `get(R - 1)` to `put(r, value)`. No `get` comes after a `put`.
template <int R, class Get, class Put>
HWY_INLINE void stream_dft(const Get& get, const Put& put) {
  if constexpr (R == 16) {
    // So many legs exceed the registers, so each is loaded late and stored early.
    Slot inner[4][4];
    FRAMEPIPE_UNROLL
    for (int a = 0; a < 4; ++a) {
      FRAMEPIPE_UNROLL
      for (int b = 0; b < 4; ++b) inner[a][b] = get(a + 4 * b);
      dft(inner[a]);
    }
    FRAMEPIPE_UNROLL
    for (int b = 0; b < 4; ++b) {
      Slot outer[4];
      FRAMEPIPE_UNROLL
      for (int a = 0; a < 4; ++a) outer[a] = turned(inner[a][b], a * b);
      dft(outer);
      FRAMEPIPE_UNROLL
      for (int a = 0; a < 4; ++a) put(b + 4 * a, outer[a]);
    }
  } else {
    Slot v[R];
    FRAMEPIPE_UNROLL
    for (int r = 0; r < R; ++r) v[r] = get(r);
    dft(v);
    FRAMEPIPE_UNROLL
    for (int r = 0; r < R; ++r) put(r, v[r]);
  }
}

/// `factor(r, value)` is applied to each output going forward, and to each input going back.
template <bool inverse, int R, class Factor>
HWY_INLINE void butterfly(Slot* legs, Index stride, const Factor& factor) {
  // With the parts swapped, the forward butterfly and twiddles give the inverse ones.
  constexpr auto re = inverse ? &Slot::im : &Slot::re;
  constexpr auto im = inverse ? &Slot::re : &Slot::im;
  stream_dft<R>(
      [&](int r) HWY_ATTR {
        const Slot x{legs[r * stride].*re, legs[r * stride].*im};
        return inverse ? factor(r, x) : x;
      },
      [&](int r, const Slot& x) HWY_ATTR {
        const Slot y = inverse ? x : factor(r, x);
        legs[r * stride].*re = y.re;
        legs[r * stride].*im = y.im;
      });
}

struct NoFactor {
  HWY_INLINE Slot operator()(int /*leg*/, const Slot& x) const { return x; }
};

struct Twiddles {
  const Complex<float>* from_leg_1;
  HWY_INLINE Slot operator()(int leg, const Slot& x) const { return leg == 0 ? x : times(x, from_leg_1[leg - 1]); }
};

/// The gains of a sub-transform's bins, which are evenly spaced in the whole spectrum.
struct Gains {
  const Complex<float>* first;
  Index spacing;
  HWY_INLINE Slot operator()(int bin, const Slot& x) const { return times(x, first[bin * spacing]); }
  Gains part(int number, int parts) const { return {first + number * spacing, spacing * parts}; }
};

/// The last pass, which has no twiddles, over `blocks` neighbouring sub-transforms.
template <bool inverse, int R>
HWY_NOINLINE HWY_FLATTEN void last_butterflies(const LanePlan& /*plan*/, std::size_t /*level*/, Slot* slots, int blocks,
                                               Index block_stride) {
  for (int block = 0; block < blocks; ++block) butterfly<inverse, R>(slots + block * block_stride, 1, NoFactor{});
}

/// Any pass.
template <bool inverse, int R>
HWY_NOINLINE HWY_FLATTEN void butterflies(const LanePlan& plan, std::size_t level, Slot* slots, int blocks,
                                          Index block_stride) {
  const Layout::Pass pass = plan.layout.passes[level];
  if (pass.span == 1) return last_butterflies<inverse, R>(plan, level, slots, blocks, block_stride);
  const int* places = plan.layout.point_slots.data();
  const Complex<float>* twiddles = plan.twiddles[level].data();
  for (int block = 0; block < blocks; ++block, slots += block_stride) {
    for (Index j = 0; j < pass.span; ++j) {
      butterfly<inverse, R>(slots + places[j], pass.stride, Twiddles{twiddles + j * (R - 1)});
    }
  }
}

template <bool inverse>
auto pass_of(int radix) {
  return radix == 20   ? last_butterflies<inverse, 20>
         : radix == 16 ? butterflies<inverse, 16>
         : radix == 10 ? butterflies<inverse, 10>
         : radix == 8  ? butterflies<inverse, 8>
         : radix == 5  ? butterflies<inverse, 5>
         : radix == 4  ? butterflies<inverse, 4>
         : radix == 3  ? butterflies<inverse, 3>
                       : butterflies<inverse, 2>;
}

/// Depth first, so that all but the outer passes stay in the nearest cache.
template <bool inverse>
void run_passes(const LanePlan& plan, std::size_t level, Slot* slots, int blocks, Index block_stride) {
  const Layout::Pass pass = plan.layout.passes[level];
  const auto run = pass_of<inverse>(pass.radix);
  if (pass.span == 1) return run(plan, level, slots, blocks, block_stride);
  for (int block = 0; block < blocks; ++block, slots += block_stride) {
    if (!inverse) run(plan, level, slots, 1, 0);
    run_passes<inverse>(plan, level + 1, slots, pass.radix, pass.stride);
    if (inverse) run(plan, level, slots, 1, 0);
  }
}

/// The last pass forward, the gains and the first pass back, for each part of a sub-transform.
template <int R>
HWY_NOINLINE HWY_FLATTEN void turn_round(Slot* slots, Layout::Pass outer, Gains gains) {
  for (int part = 0; part < outer.radix; ++part, slots += outer.stride) {
    butterfly<false, R>(slots, 1, gains.part(part, outer.radix));
    butterfly<true, R>(slots, 1, NoFactor{});
  }
}

/// Null for the narrow radices, with which only short transforms end.
inline auto turn_of(const Layout& layout) {
  const int radix = layout.passes.size() < 2 ? 0 : layout.passes.back().radix;
  return radix == 20 ? turn_round<20> : radix == 16 ? turn_round<16> : radix == 10 ? turn_round<10> : nullptr;
}

/// Forward, gains and back in one descent, so that each sub-transform enters the nearest cache only once.
inline void convolve_slots(const LanePlan& plan, std::size_t level, Slot* slots, Gains gains) {
  const Layout::Pass pass = plan.layout.passes[level];
  pass_of<false>(pass.radix)(plan, level, slots, 1, 0);
  if (level + 2 == plan.layout.passes.size()) {
    turn_of(plan.layout)(slots, pass, gains);
  } else {
    for (int part = 0; part < pass.radix; ++part) {
      convolve_slots(plan, level + 1, slots + Index{part} * pass.stride, gains.part(part, pass.radix));
    }
  }
  pass_of<true>(pass.radix)(plan, level, slots, 1, 0);
}

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
