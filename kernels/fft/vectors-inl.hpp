// SIMD vectors of either precision, and their shuffles. Compiled once per instruction set.

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {

// The butterflies are shared with the GPU and written with operators, which the compiler's own vectors have.
inline constexpr int vector_bytes = HWY_LANES(float) < 4 ? 16 : 4 * HWY_LANES(float);
using Floats = float __attribute__((vector_size(vector_bytes)));
using Doubles = double __attribute__((vector_size(vector_bytes)));
using UnalignedFloats = float __attribute__((vector_size(vector_bytes), aligned(4), may_alias));
using UnalignedDoubles = double __attribute__((vector_size(vector_bytes), aligned(8), may_alias));

template <class T>
using Vector = std::conditional_t<std::is_same_v<T, float>, Floats, Doubles>;
template <class T>
inline constexpr int lanes_of = vector_bytes / sizeof(T);

HWY_INLINE Floats load(const float* from) { return *reinterpret_cast<const UnalignedFloats*>(from); }
HWY_INLINE Doubles load(const double* from) { return *reinterpret_cast<const UnalignedDoubles*>(from); }
HWY_INLINE void store(float* to, Floats value) { *reinterpret_cast<UnalignedFloats*>(to) = value; }
HWY_INLINE void store(double* to, Doubles value) { *reinterpret_cast<UnalignedDoubles*>(to) = value; }

/// Shuffles of two vectors of `n` lanes. Those that stay within each 16 bytes are the quickest.
template <int n, class = std::make_integer_sequence<int, n>>
struct Shuffles;

template <int n, int... i>
struct Shuffles<n, std::integer_sequence<int, i...>> {
  static constexpr int block = 16 * n / vector_bytes;

  /// Within each block, alternates the lanes of `a` and `b`.
  template <class V>
  static HWY_INLINE void zip(V& a, V& b) {
    const V low = __builtin_shufflevector(a, b, (i - i % block + i % block / 2 + i % 2 * n)...);
    b = __builtin_shufflevector(a, b, (i - i % block + (i % block + block) / 2 + i % 2 * n)...);
    a = low;
  }

  /// The lane of the two vectors that `unzip` moves to `lane` of the first.
  static constexpr int unzipped(int lane) {
    return lane - lane % block + 2 * lane % block + (2 * (lane % block) < block ? 0 : n);
  }

  template <class V>
  static HWY_INLINE void unzip(V& a, V& b) {
    const V even = __builtin_shufflevector(a, b, unzipped(i)...);
    b = __builtin_shufflevector(a, b, (unzipped(i) + 1)...);
    a = even;
  }

  template <int bit, class V>
  static HWY_INLINE void exchange(V& a, V& b) {
    const V low = __builtin_shufflevector(a, b, ((i & bit) != 0 ? n + i - bit : i)...);
    b = __builtin_shufflevector(a, b, ((i & bit) != 0 ? n + i : i + bit)...);
    a = low;
  }
};

template <class V, int n, int bit = n / 2>
HWY_INLINE void transpose(V (&v)[n]) {
  FRAMEPIPE_UNROLL
  for (int i = 0; i < n; ++i) {
    if ((i & bit) != 0) continue;
    if constexpr (bit < Shuffles<n>::block) {
      Shuffles<n>::zip(v[i], v[i | bit]);
    } else {
      Shuffles<n>::template exchange<bit>(v[i], v[i | bit]);
    }
  }
  if constexpr (bit > 1) transpose<V, n, bit / 2>(v);
}

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
