#include <algorithm>
#include <vector>

#include "base/parallel.hpp"
#include "kernels/matrix/tridiagonal.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matrix/eigen_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace framepipe::eigen::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> tag;
constexpr Index lanes = hn::MaxLanes(tag);

/// A SIMD vector of values of `SplitRows`. The compiler drops `im` where S is real.
template <class S>
struct Pack {
  hn::Vec<decltype(tag)> re;
  hn::Vec<decltype(tag)> im;

  static HWY_INLINE Pack all(S x) { return {hn::Set(tag, real_part(x)), hn::Set(tag, imaginary_part(x))}; }
  static HWY_INLINE Pack load(const double* at, Index pitch) {
    return {hn::LoadU(tag, at), is_complex<S> ? hn::LoadU(tag, at + pitch) : hn::Zero(tag)};
  }
  HWY_INLINE void store(double* at, Index pitch) const {
    hn::StoreU(re, tag, at);
    if (is_complex<S>) hn::StoreU(im, tag, at + pitch);
  }
  HWY_INLINE S total() const {
    return make_value<S>(hn::GetLane(hn::SumOfLanes(tag, re)), hn::GetLane(hn::SumOfLanes(tag, im)));
  }
  /// Plus a * b.
  HWY_INLINE Pack plus(Pack a, Pack b) const {
    if (!is_complex<S>) return {hn::MulAdd(a.re, b.re, re), im};
    return {hn::NegMulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, re)), hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, im))};
  }
  /// Plus a * conj(b).
  HWY_INLINE Pack plus_conjugate(Pack a, Pack b) const {
    if (!is_complex<S>) return plus(a, b);
    return {hn::MulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, re)), hn::NegMulAdd(a.re, b.im, hn::MulAdd(a.im, b.re, im))};
  }
};

/// The sum of a * conj(b). Here and below, rows are padded with zeros to a multiple of 8 values.
template <class S>
HWY_NOINLINE S dot(const double* a, const double* b, Index size, Index pitch) {
  using P = Pack<S>;
  P even = P::all({});
  P odd = even;
  Index j = 0;
  for (; j + lanes < size; j += 2 * lanes) {
    even = even.plus_conjugate(P::load(a + j, pitch), P::load(b + j, pitch));
    odd = odd.plus_conjugate(P::load(a + j + lanes, pitch), P::load(b + j + lanes, pitch));
  }
  if (j < size) even = even.plus_conjugate(P::load(a + j, pitch), P::load(b + j, pitch));
  return P{hn::Add(even.re, odd.re), hn::Add(even.im, odd.im)}.total();
}

template <class S>
HWY_NOINLINE void add_multiple(double* to, S factor, const double* from, Index size, Index pitch) {
  using P = Pack<S>;
  const P all = P::all(factor);
  for (Index j = 0; j < size; j += lanes)
    P::load(to + j, pitch).plus(all, P::load(from + j, pitch)).store(to + j, pitch);
}

/// The rows of the vectors that the reduction keeps.
enum Row : std::uint8_t { v_row, w_row, next_v_row, product_row, rows_kept };

/// Subtracts v w^H + w v^H from the first `size` rows, and multiplies them by the next v. Left of the SIMD vector that
/// holds the diagonal, each value also stands for its mirror image.
template <class S>
HWY_NOINLINE void update_and_multiply(const SplitRows matrix, const SplitRows kept, Index size) {
  using P = Pack<S>;
  const Index pitch = matrix.pitch;
  const double* v = kept.row(v_row);
  const double* w = kept.row(w_row);
  const double* next = kept.row(next_v_row);
  double* product = kept.row(product_row);
  for (Index i = 0; i < size; ++i) {
    double* row = matrix.row(i);
    const P own_v = P::all(kept.get<S>(v_row, i) * -1.0);
    const P own_w = P::all(kept.get<S>(w_row, i) * -1.0);
    const P own_next = P::all(kept.get<S>(next_v_row, i));
    P sum = P::all({});
    for (Index j = 0; j <= i; j += lanes) {
      const P value = P::load(row + j, pitch)
                          .plus_conjugate(own_v, P::load(w + j, pitch))
                          .plus_conjugate(own_w, P::load(v + j, pitch));
      value.store(row + j, pitch);
      sum = sum.plus(value, P::load(next + j, pitch));
      if (j + lanes <= i) P::load(product + j, pitch).plus_conjugate(own_next, value).store(product + j, pitch);
    }
    kept.set(product_row, i, sum.total());
  }
}

template <class S>
void reduce(const Work& work, Index item) {
  const Index pitch = work.matrices.pitch;
  const Index numbers = work.matrices.parts * pitch;
  const SplitRows matrix = work.matrices.from(item * work.size);
  const SplitRows reflectors = work.reflectors.from(item * work.size);
  std::vector<double> memory(rows_kept * numbers);
  const SplitRows kept{memory.data(), pitch, matrix.parts};
  Record<S> record(work.tridiagonal(item), reflectors);
  for (Index m = work.size - 1;; --m) {
    const S v = conjugate(kept.get<S>(v_row, m));
    const S w = conjugate(kept.get<S>(w_row, m));
    std::fill_n(kept.row(next_v_row), 2 * numbers, 0);
    S value{};
    double squares = 0;
    for (Index i = 0; i <= m; ++i) {
      value = conjugate(matrix.get<S>(m, i)) - kept.get<S>(v_row, i) * w - kept.get<S>(w_row, i) * v;
      if (i == m) break;
      kept.set(product_row, i, value);
      squares += squared(value);
    }
    const Reflection<S> reflection(squares, kept.get<S>(product_row, std::max<Index>(m - 1, 0)));
    record.add(m, real_part(value), reflection);
    if (m == 0) return;
    add_multiple(kept.row(next_v_row), make_value<S>(reflection.scale, 0), kept.row(product_row), m, pitch);
    kept.set(next_v_row, m - 1, reflection.last);
    update_and_multiply<S>(matrix, kept, m);
    std::copy_n(kept.row(next_v_row), numbers, reflectors.row(m));
    std::copy_n(kept.row(next_v_row), numbers, kept.row(v_row));
    std::copy_n(kept.row(product_row), numbers, kept.row(w_row));
    const double half = real_part(dot<S>(kept.row(w_row), kept.row(v_row), m, pitch)) / 2;
    add_multiple(kept.row(w_row), make_value<S>(-half, 0), kept.row(v_row), m, pitch);
  }
}

constexpr int vectors_together = 8;

void bisect(const Work& work, Index item, Range vectors) {
  const Tridiagonal matrix = work.tridiagonal(item);
  double middles[vectors_together];
  double counts[vectors_together];
  double reach = (highest_share - lowest_share) / 2;
  std::fill_n(middles, vectors_together, lowest_share + reach);
  while ((reach /= 2) > 0x1p-55 * *matrix.norm) {
    matrix.count_above(middles, counts);
    for (Index l = 0; l < vectors.size(); ++l) {
      middles[l] += counts[l] > static_cast<double>(vectors.begin + l) ? reach : -reach;
    }
  }
  std::copy_n(middles, vectors.size(), work.pairs.shares + item * work.pairs.count + vectors.begin);
}

/// Makes `later` orthogonal to those of `earlier`, which have a length of 1, that are in its cluster.
void orthogonalise(const Work& work, Index item, Range earlier, Index later) {
  double* own = work.iterates.row(item * work.pairs.count + later);
  for (Index j = earlier.begin; j < earlier.end; ++j) {
    if (!work.clustered(item, j, later)) continue;
    const double* other = work.iterates.row(item * work.pairs.count + j);
    add_multiple(own, -dot<double>(own, other, work.size, 0), other, work.size, 0);
  }
}

void iterate(const Work& work, Index item, Index vector, bool starts) {
  const Index number = item * work.pairs.count + vector;
  double* z = work.iterates.row(number);
  for (Index i = 0; starts && i < work.iterates.pitch; ++i) z[i] = i < work.size ? start_value(vector, i) : 0;
  work.tridiagonal(item).iterate(work.pairs.shares[number], z, z + work.iterates.pitch);
}

template <class S>
void reflect_back(const Work& work, Index item, Range vectors) {
  const SplitRows& out = work.pairs.vectors;
  const Index first = item * work.pairs.count;
  for (Index j = first + vectors.begin; j < first + vectors.end; ++j) {
    std::fill_n(out.row(j), out.parts * out.pitch, 0);
    for (Index i = 0; i < work.size; ++i) {
      out.set(j, i, work.reflectors.get<S>(item * work.size, i) * work.iterates.row(j)[i]);
    }
  }
  for (Index m = 1; m < work.size; ++m) {
    const double* v = work.reflectors.row(item * work.size + m);
    for (Index j = first + vectors.begin; j < first + vectors.end; ++j) {
      add_multiple(out.row(j), dot<S>(out.row(j), v, m, out.pitch) * -1.0, v, m, out.pitch);
    }
  }
}

}  // namespace
}  // namespace framepipe::eigen::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::eigen {
namespace {

/// Gram-Schmidt, a panel at a time, so that threads can share the vectors after it.
void orthonormalise(const Work& work, Index item) {
  constexpr Index panel = 32;
  const auto step = FRAMEPIPE_DISPATCH(orthogonalise);
  for (Index first = 0; first < work.pairs.count; first += panel) {
    const Index end = std::min(first + panel, work.pairs.count);
    for (Index j = first; j < end; ++j) {
      step(work, item, {first, j}, j);
      double* z = work.iterates.row(item * work.pairs.count + j);
      const double scale = 1 / std::sqrt(FRAMEPIPE_DISPATCH(dot<double>)(z, z, work.size, 0));
      for (Index i = 0; i < work.size; ++i) z[i] *= scale;
    }
    parallel_ranges(work.pairs.count - end, panel, [&](Range later) {
      for (Index j = later.begin; j < later.end; ++j) step(work, item, {first, end}, end + j);
    });
  }
}

void solve_one(const Work& work, Index item) {
  const bool complex = work.matrices.parts == 2;
  const auto share_out = [&](FunctionRef<void(Range)> task) {
    parallel_ranges(work.pairs.count, HWY_NAMESPACE::vectors_together, task);
  };
  (complex ? FRAMEPIPE_DISPATCH(reduce<Complex<double>>) : FRAMEPIPE_DISPATCH(reduce<double>))(work, item);
  for (int round = 0; round < iterations; ++round) {
    share_out([&](Range vectors) {
      if (round == 0) FRAMEPIPE_DISPATCH(bisect)(work, item, vectors);
      for (Index j = vectors.begin; j < vectors.end; ++j) FRAMEPIPE_DISPATCH(iterate)(work, item, j, round == 0);
    });
    orthonormalise(work, item);
  }
  const auto back =
      complex ? FRAMEPIPE_DISPATCH(reflect_back<Complex<double>>) : FRAMEPIPE_DISPATCH(reflect_back<double>);
  share_out([&](Range vectors) { back(work, item, vectors); });
}

}  // namespace

void solve_on_cpu(const Work& work) {
  parallel_for(work.batch, [&](Index item) { solve_one(work, item); });
}

}  // namespace framepipe::eigen
#endif
