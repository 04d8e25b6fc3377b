// The tensor cores' product of 16 x 8 by 8 x 8 values, in float64 or in nearly float32. From sm_80 on.
//
// With g = lane / 4 and t = lane % 4, a lane gives two terms of rows g and g + 8 of the left factor (in the order
// g, g + 8, g, g + 8) and the same two of column g of the right. It gets columns 2t and 2t + 1 of rows g and g + 8.
#pragma once

namespace framepipe {

template <class T>
struct Term;

template <>
struct Term<double> {
  double value;

  static __device__ Term left(double x) { return {x}; }
  static __device__ Term right(double x) { return {x}; }
  __device__ Term operator-() const { return {-value}; }
};

/// x = high + low, where `high` is TF32. One TF32 product gives high * high, and one BF16 product of twice the depth
/// gives both cross terms, which need few bits.
template <>
struct Term<float> {
  unsigned high;
  unsigned pair;

  static __device__ Term left(float x) {
    const unsigned bits = rounded(x);
    return {bits, packed(x - __uint_as_float(bits), __uint_as_float(bits))};
  }
  static __device__ Term right(float x) {
    const unsigned bits = rounded(x);
    return {bits, packed(x, x - __uint_as_float(bits))};
  }
  __device__ Term operator-() const { return {high ^ 0x80000000U, pair ^ 0x80008000U}; }

 private:
  /// A NaN may turn into a number here, but stays in `low`.
  static __device__ unsigned rounded(float x) {
#if __CUDA_ARCH__ >= 900
    unsigned bits;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
#else
    return (__float_as_uint(x) + 0x1000U) & 0xffffe000U;
#endif
  }
  static __device__ unsigned packed(float first, float second) {
    unsigned bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(first), "f"(second));
    return bits;
  }
};

__device__ __forceinline__ void add_product(double (&sums)[4], const Term<double> (&a)[4], const Term<double> (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0].value), "d"(a[1].value), "d"(a[2].value), "d"(a[3].value), "d"(b[0].value), "d"(b[1].value));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
        : "d"(a[i].value), "d"(b[i / 2].value));
  }
#endif
}

/// sums += a * b + c * d
__device__ __forceinline__ void add_products(double (&sums)[4], const Term<double> (&a)[4], const Term<double> (&b)[2],
                                             const Term<double> (&c)[4], const Term<double> (&d)[2]) {
  add_product(sums, a, b);
  add_product(sums, c, d);
}

/// Tensor cores round towards zero, which would shrink a long sum. So they start from zero each time.
__device__ __forceinline__ void add_products(float (&sums)[4], const Term<float> (&a)[4], const Term<float> (&b)[2],
                                             const Term<float> (&c)[4], const Term<float> (&d)[2]) {
  float part[4] = {};
  const auto add_cross_terms = [&](const Term<float>(&x)[4], const Term<float>(&y)[2]) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(part[0]), "+f"(part[1]), "+f"(part[2]), "+f"(part[3])
        : "r"(x[0].pair), "r"(x[1].pair), "r"(x[2].pair), "r"(x[3].pair), "r"(y[0].pair), "r"(y[1].pair));
  };
  const auto add_high_terms = [&](const Term<float>(&x)[4], const Term<float>(&y)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(part[0]), "+f"(part[1]), "+f"(part[2]), "+f"(part[3])
        : "r"(x[0].high), "r"(x[1].high), "r"(x[2].high), "r"(x[3].high), "r"(y[0].high), "r"(y[1].high));
  };
  add_cross_terms(a, b);
  add_cross_terms(c, d);
  add_high_terms(a, b);
  add_high_terms(c, d);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += part[i];
}

}  // namespace framepipe
