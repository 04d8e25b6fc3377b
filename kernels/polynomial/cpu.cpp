// Whole lines with nothing missing. A strip is a few points of many lanes, which are neighbouring lines, or the
// neighbouring points of one line.
#include <algorithm>

#include "kernels/polynomial/fits.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/polynomial/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace framepipe::polynomial::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> tag;
constexpr Index lanes = hn::MaxLanes(tag);
using Vector = hn::Vec<decltype(tag)>;

/// `size` values, and zeros after them.
template <class T>
HWY_INLINE Vector load(const T* from, Index size) {
  T padded[lanes] = {};
  if (HWY_UNLIKELY(size < lanes)) {
    std::copy_n(from, size, padded);
    from = padded;
  }
  if constexpr (sizeof(T) == 8) {
    return hn::LoadU(tag, from);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<T, decltype(tag)>(), from));
  }
}

template <class T>
HWY_INLINE void store(Vector values, T* to, Index size) {
  constexpr hn::Rebind<T, decltype(tag)> narrow;
  T padded[lanes];
  if constexpr (sizeof(T) == 8) {
    hn::StoreU(values, tag, size < lanes ? padded : to);
  } else {
    hn::StoreU(hn::DemoteTo(narrow, values), narrow, size < lanes ? padded : to);
  }
  if (HWY_UNLIKELY(size < lanes)) std::copy_n(padded, size, to);
}

template <int Terms>
struct Powers {
  Vector of[Terms];

  HWY_INLINE void clear() {
    for (Vector& sum : of) sum = hn::Zero(tag);
  }
  HWY_INLINE void add(Vector x, Vector t) {
    const Vector square = hn::Mul(t, t);
    for (int k = 0; k < Terms; k += 2, x = hn::Mul(x, square)) {
      of[k] = hn::Add(of[k], x);
      if (k + 1 < Terms) of[k + 1] = hn::MulAdd(x, t, of[k + 1]);
    }
  }
  HWY_NOINLINE Powers solved(const double* basis) const {
    Powers factors;
    factors.clear();
    for (int j = 0; j < Terms; ++j, basis += most_terms) {
      Vector amount = hn::Zero(tag);
      for (int k = j % 2; k <= j; k += 2) amount = hn::MulAdd(hn::Set(tag, basis[k]), of[k], amount);
      for (int k = j % 2; k <= j; k += 2) factors.of[k] = hn::MulAdd(hn::Set(tag, basis[k]), amount, factors.of[k]);
    }
    return factors;
  }
  HWY_INLINE Vector at(Vector t) const {
    Vector fit = of[Terms - 1];
    for (int k = Terms - 2; k >= 0; --k) fit = hn::MulAdd(fit, t, of[k]);
    return fit;
  }
};

template <int Terms, class T>
void subtract_from_row(const WholeFit& fit, const T* in, T* out, Index length) {
  const Vector base = hn::Set(tag, in[0]);
  const Vector per_point = hn::Set(tag, fit.span.per_point);
  const Vector start = hn::Iota(tag, -fit.span.centre);
  const Vector step = hn::Set(tag, lanes);
  Powers<Terms> sums;
  sums.clear();
  Vector place = start;
  for (Index i = 0; i < length; i += lanes, place = hn::Add(place, step)) {
    Vector x = hn::Sub(load(in + i, length - i), base);
    if (HWY_UNLIKELY(length - i < lanes)) x = hn::IfThenElseZero(hn::FirstN(tag, length - i), x);
    sums.add(x, hn::Mul(place, per_point));
  }
  Powers<Terms> totals;
  for (int k = 0; k < Terms; ++k) totals.of[k] = hn::SumOfLanes(tag, sums.of[k]);
  const Powers<Terms> factors = totals.solved(fit.basis);
  place = start;
  for (Index i = 0; i < length; i += lanes, place = hn::Add(place, step)) {
    store(hn::Sub(hn::Sub(load(in + i, length - i), base), factors.at(hn::Mul(place, per_point))), out + i, length - i);
  }
}

constexpr Index widest_strip = 256;

/// Goes through a few points at a time, which the cache holds however far apart they lie.
template <int Terms, class T>
void subtract_from_columns(const WholeFit& fit, const Lines<const T> in, const Lines<T> out) {
  constexpr Index together = 8;
  Powers<Terms> kept[widest_strip / lanes];
  for (Index j = 0; j < in.inner; j += lanes) kept[j / lanes].clear();
  for (const bool sums : {true, false}) {
    for (Index first = 0; first < in.length; first += together) {
      const Index points = std::min(together, in.length - first);
      double t[together];
      for (Index i = 0; i < together; ++i) t[i] = fit.span.at(first + i);
      for (Index j = 0; j < in.inner; j += lanes) {
        const Vector base = load(in.data + j, in.inner - j);
        const auto x = [&](Index i) HWY_ATTR {
          return hn::Sub(load(in.data + (first + i) * in.point_stride + j, in.inner - j), base);
        };
        if (!sums && first == 0) kept[j / lanes] = kept[j / lanes].solved(fit.basis);
        Powers<Terms> own = kept[j / lanes];
        if (sums) {
          for (Index i = 0; i < points; ++i) own.add(x(i), hn::Set(tag, t[i]));
          kept[j / lanes] = own;
          continue;
        }
        for (Index i = 0; i < points; ++i) {
          store(hn::Sub(x(i), own.at(hn::Set(tag, t[i]))), out.data + (first + i) * out.point_stride + j, in.inner - j);
        }
      }
    }
  }
}

template <int Terms, class T>
void subtract_terms(const WholeFit& fit, const Lines<const T>& in, const Lines<T>& out) {
  if (in.rows() && out.rows()) {
    for (Index i = 0; i < in.count(); ++i) subtract_from_row<Terms>(fit, in.line(i), out.line(i), in.length);
    return;
  }
  for (Index o = 0; o < in.outer; ++o) {
    for (Index i = 0; i < in.inner; i += widest_strip) {
      Lines<const T> from = in;
      Lines<T> to = out;
      from.data = in.line(o, i);
      to.data = out.line(o, i);
      from.inner = std::min(widest_strip, in.inner - i);
      subtract_from_columns<Terms>(fit, from, to);
    }
  }
}

template <class T>
void subtract_fit(const WholeFit& fit, int terms, const Lines<const T>& in, const Lines<T>& out) {
  // Fewer terms are worth their own code only where memory is not the limit.
  if constexpr (sizeof(T) == 4) {
    if (terms <= 4) return subtract_terms<4>(fit, in, out);
  }
  subtract_terms<most_terms>(fit, in, out);
}

}  // namespace
}  // namespace framepipe::polynomial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::polynomial {

template <class T>
void subtract_on_cpu(const WholeFit& fit, int terms, const Lines<const T>& in, const Lines<T>& out) {
  FRAMEPIPE_DISPATCH(subtract_fit<T>)(fit, terms, in, out);
}

template void subtract_on_cpu(const WholeFit&, int, const Lines<const float>&, const Lines<float>&);
template void subtract_on_cpu(const WholeFit&, int, const Lines<const double>&, const Lines<double>&);

}  // namespace framepipe::polynomial
#endif
