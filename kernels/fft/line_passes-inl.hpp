// Passes of any radix in either precision, with one transform in each SIMD lane. Compiled once per instruction set,
// after vectors-inl.hpp.

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {

/// One point of each lane's transform.
template <class T>
using Points = Complex<Vector<T>>;

/// Bins k and R - k of an odd radix share their products, with the sums and differences of legs j and R - j.
template <class T>
struct MirroredBins {
  Points<T> even;
  Points<T> odd;

  static HWY_INLINE MirroredBins start(const Points<T>& first, const Points<T>& sum, const Points<T>& difference,
                                       Complex<T> root) {
    return {first + scaled(sum, root.re), scaled(difference, root.im)};
  }
  HWY_INLINE void add(const Points<T>& sum, const Points<T>& difference, Complex<T> root) {
    even += scaled(sum, root.re);
    odd += scaled(difference, root.im);
  }
  HWY_INLINE Points<T> lower() const { return {even.re - odd.im, even.im + odd.re}; }
  HWY_INLINE Points<T> upper() const { return {even.re + odd.im, even.im - odd.re}; }
};

/// x * exp(-2 pi i * eighths / 8), for a constant below 4.
template <class T>
HWY_INLINE Points<T> turned_by(Points<T> x, int eighths) {
  if (eighths % 2 == 1) x = scaled(x + times_minus_i(x), std::numbers::sqrt2_v<T> / 2);
  return eighths >= 2 ? times_minus_i(x) : x;
}

/// Hands the transform of `get(0)` ... `get(R - 1)` to `put(bin, value)`. No `get` comes after a `put`.
template <int R, class T, class Get, class Put>
HWY_INLINE void small_dft(const Complex<T>* roots, const Get& get, const Put& put) {
  constexpr int half = R / 2;
  if constexpr (R % 2 == 1) {
    const Points<T> first = get(0);
    Points<T> sums[half];
    Points<T> differences[half];
    Points<T> total = first;
    FRAMEPIPE_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = get(j + 1) + get(R - 1 - j);
      differences[j] = get(j + 1) - get(R - 1 - j);
      total += sums[j];
    }
    put(0, total);
    FRAMEPIPE_UNROLL
    for (int k = 0; k < half; ++k) {
      auto bins = MirroredBins<T>::start(first, sums[0], differences[0], roots[k * half]);
      FRAMEPIPE_UNROLL
      for (int j = 1; j < half; ++j) bins.add(sums[j], differences[j], roots[k * half + j]);
      put(k + 1, bins.lower());
      put(R - 1 - k, bins.upper());
    }
  } else if constexpr (R <= 4) {
    Points<T> v[R];
    FRAMEPIPE_UNROLL
    for (int j = 0; j < R; ++j) v[j] = get(j);
    dft(v);
    FRAMEPIPE_UNROLL
    for (int k = 0; k < R; ++k) put(k, v[k]);
  } else {
    // Sums of opposite legs give the even bins, and differences the odd ones. An odd half needs no twiddles.
    constexpr bool odd_half = half % 2 == 1;
    static_assert(odd_half || R == 8);
    Points<T> pairs[half][2];
    FRAMEPIPE_UNROLL
    for (int j = 0; j < half; ++j) {
      const int leg = odd_half ? 2 * j : j;
      pairs[j][0] = get(leg);
      pairs[j][1] = get((leg + half) % R);
      dft(pairs[j]);
    }
    FRAMEPIPE_UNROLL
    for (int parity = 0; parity < 2; ++parity) {
      small_dft<half>(
          roots, [&](int j) HWY_ATTR { return turned_by<T>(pairs[j][parity], odd_half ? 0 : parity * j); },
          [&](int k, const Points<T>& x) HWY_ATTR { put(odd_half ? k + (k + parity) % 2 * half : 2 * k + parity, x); });
    }
  }
}

/// The same for an odd radix that is known only at run time.
template <class T, class Get, class Put>
HWY_INLINE void odd_dft(int radix, const Complex<T>* roots, const Get& get, const Put& put) {
  const int half = radix / 2;
  const Points<T> first = get(0);
  Points<T> sums[largest_radix / 2];
  Points<T> differences[largest_radix / 2];
  Points<T> total = first;
  for (int j = 0; j < half; ++j) {
    sums[j] = get(j + 1) + get(radix - 1 - j);
    differences[j] = get(j + 1) - get(radix - 1 - j);
    total += sums[j];
  }
  put(0, total);
  // Two pairs of bins at once keep the multipliers busy. An odd pair out is made twice.
  for (int k = 0; k < half; k += 2) {
    const int next = std::min(k + 1, half - 1);
    MirroredBins<T> bins{first, {}};
    MirroredBins<T> next_bins{first, {}};
    for (int j = 0; j < half; ++j) {
      bins.add(sums[j], differences[j], roots[k * half + j]);
      next_bins.add(sums[j], differences[j], roots[next * half + j]);
    }
    put(k + 1, bins.lower());
    put(radix - 1 - k, bins.upper());
    put(next + 1, next_bins.lower());
    put(radix - 1 - next, next_bins.upper());
  }
}

inline constexpr int any_odd_radix = 0;

/// One pass over `blocks` neighbouring sub-transforms.
template <int R, class T>
HWY_NOINLINE HWY_FLATTEN void run_pass(const typename Passes<T>::Pass& pass, Points<T>* points, Index blocks) {
  const int radix = R == any_odd_radix ? pass.radix : R;
  const Index span = pass.span;
  const Complex<T>* const roots = pass.roots.data();
  const auto butterfly = [&](Points<T>* legs, const auto& factor) HWY_ATTR {
    const auto get = [&](int leg) HWY_ATTR { return Points<T>{legs[leg * span].re, legs[leg * span].im}; };
    const auto put = [&](int bin, const Points<T>& x) HWY_ATTR {
      const Points<T> y = bin == 0 ? x : factor(bin, x);
      legs[bin * span].re = y.re;
      legs[bin * span].im = y.im;
    };
    if constexpr (R == any_odd_radix) {
      odd_dft(radix, roots, get, put);
    } else {
      small_dft<R>(roots, get, put);
    }
  };
  for (Index block = 0; block < blocks; ++block, points += radix * span) {
    butterfly(points, [](int /*bin*/, const Points<T>& x) HWY_ATTR { return x; });
    const Complex<T>* twiddles = pass.twiddles.data();
    for (Index j = 1; j < span; ++j, twiddles += radix - 1) {
      butterfly(points + j, [&](int bin, const Points<T>& x) HWY_ATTR { return times(x, twiddles[bin - 1]); });
    }
  }
}

template <class T>
auto pass_for(int radix) {
  switch (radix) {
    case 2: return run_pass<2, T>;
    case 3: return run_pass<3, T>;
    case 4: return run_pass<4, T>;
    case 5: return run_pass<5, T>;
    case 6: return run_pass<6, T>;
    case 7: return run_pass<7, T>;
    case 8: return run_pass<8, T>;
    case 10: return run_pass<10, T>;
    case 11: return run_pass<11, T>;
    default: return run_pass<any_odd_radix, T>;
  }
}

/// Depth first, until a sub-transform fits in the nearest cache.
template <class T>
HWY_NOINLINE void transform_lanes(const Passes<T>& plan, Points<T>* points, std::size_t level = 0) {
  constexpr Index cached_points = (16 << 10) / sizeof(Points<T>);
  for (Index blocks = 1; level < plan.passes.size(); ++level) {
    const auto& pass = plan.passes[level];
    pass_for<T>(pass.radix)(pass, points, blocks);
    if (pass.radix * pass.span > cached_points) {
      for (int part = 0; part < pass.radix; ++part) transform_lanes(plan, points + part * pass.span, level + 1);
      return;
    }
    blocks *= pass.radix;
  }
}

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
