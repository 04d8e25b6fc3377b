// Neighbourhoods on the CPU. Whatever the memory order, SIMD lanes hold adjacent samples, so one sorting network or one
// list of weights serves them all.
#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/vectors/blanking.hpp"
#include "kernels/vectors/neighbours.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vectors/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace vectors;

template <class T>
constexpr Index width = panel_bytes / sizeof(T);

/// `rows` has room for the network. Missing values and the padding become +inf and -inf in turn.
template <class T>
void subtract_medians(const T* panel, T* results, Index vectors, Lists near, const MedianNetwork& network, bool missing,
                      T* rows) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto half = hn::Set(d, T{0.5});
  for (Index v = 0; v < vectors; ++v) {
    const std::int32_t* list = near.vectors + near.starts[v];
    const Index count = near.starts[v + 1] - near.starts[v];
    std::array<T, width<T>> next_padding;
    for (Index j = 0; j < width<T>; j += lanes) {
      auto padding = hn::Set(d, std::numeric_limits<T>::infinity());
      for (Index k = 0; k < count; ++k) {
        auto x = hn::Load(d, panel + list[k] * width<T> + j);
        if (missing) {
          const auto lacks = hn::IsNaN(x);
          x = hn::IfThenElse(lacks, padding, x);
          padding = hn::IfThenElse(lacks, hn::Neg(padding), padding);
        }
        hn::Store(x, d, rows + k * width<T> + j);
      }
      for (Index k = count; k < network.size; ++k, padding = hn::Neg(padding))
        hn::Store(padding, d, rows + k * width<T> + j);
      hn::StoreU(padding, d, next_padding.data() + j);
    }
    for (const Exchange step : network.steps) {
      for (Index j = 0; j < width<T>; j += lanes) {
        const auto a = hn::Load(d, rows + step.low * width<T> + j);
        const auto b = hn::Load(d, rows + step.high * width<T> + j);
        hn::Store(hn::Min(a, b), d, rows + step.low * width<T> + j);
        hn::Store(hn::Max(a, b), d, rows + step.high * width<T> + j);
      }
    }
    const T* middle = rows + network.size / 2 * width<T>;
    for (Index j = 0; j < width<T>; j += lanes) {
      const auto low = hn::Load(d, middle - width<T> + j);
      const auto even = hn::Gt(hn::LoadU(d, next_padding.data() + j), hn::Zero(d));
      const auto high = hn::IfThenElse(even, hn::Load(d, middle + j), low);
      // Without values, these are -inf and +inf, which leave a missing value.
      const auto x = hn::Load(d, panel + v * width<T> + j);
      hn::Store(hn::Add(hn::Mul(hn::Sub(x, low), half), hn::Mul(hn::Sub(x, high), half)), d,
                results + v * width<T> + j);
    }
  }
}

/// Differences are summed, so that a common offset costs no digits.
template <class T>
void subtract_means(const T* panel, T* results, Index vectors, Lists near, bool missing) {
  for (Index v = 0; v < vectors; ++v) {
    const auto count = static_cast<T>(near.starts[v + 1] - near.starts[v]);
    const T share = 1 / count;
    const T* x = panel + v * width<T>;
    std::array<T, width<T>> sum{};
    std::array<T, width<T>> present{};
    for (Index k = near.starts[v]; k < near.starts[v + 1]; ++k) {
      const T* other = panel + near.vectors[k] * width<T>;
      if (!missing) {
        for (Index j = 0; j < width<T>; ++j) sum[j] += (x[j] - other[j]) * share;
        continue;
      }
      for (Index j = 0; j < width<T>; ++j) {
        const T part = (x[j] - other[j]) * share;
        sum[j] += is_missing(part) ? 0 : part;
        present[j] += is_missing(part) ? T{0} : T{1};
      }
    }
    for (Index j = 0; missing && j < width<T>; ++j) sum[j] *= count / present[j];
    std::ranges::copy(sum, results + v * width<T>);
  }
}

/// `fill.unsettled` is that of the panel's first sample.
template <class T>
void fill_panel(const T* panel, T* results, Index vectors, Index samples, const NearFill<T>& fill) {
  std::copy_n(panel, vectors * width<T>, results);
  for (Index v = 0; v < vectors; ++v) {
    T* x = results + v * width<T>;
    int lacking = 0;
    for (Index j = 0; j < width<T>; ++j) lacking |= is_missing(x[j]) ? 1 : 0;
    if (lacking == 0) continue;
    std::array<T, width<T>> sum{};
    std::array<T, width<T>> weight{};
    for (Index k = fill.near.starts[v]; k < fill.near.starts[v + 1]; ++k) {
      const T* other = panel + fill.near.vectors[k] * width<T>;
      const T own_weight = fill.weights[k];
      for (Index j = 0; j < width<T>; ++j) {
        const T part = other[j] * own_weight;
        sum[j] += is_missing(part) ? 0 : part;
        weight[j] += is_missing(part) ? 0 : own_weight;
      }
    }
    for (Index j = 0; j < samples; ++j) {
      if (!is_missing(x[j])) continue;
      if (weight[j] >= fill.least_weight) {
        x[j] = sum[j] / weight[j];
      } else {
        fill.unsettled[j] = 1;
      }
    }
  }
}

/// The sums of up to `most` columns side by side.
struct ColumnSums {
  static constexpr Index most = 256;
  static constexpr Index rows_at_once = 4;

  Index rows = 0;
  std::array<double, most> sum, squares;
  std::array<float, most> lowest, highest;

  ColumnSums(const float* first, Index count, Index stride, Index columns) : rows(count) {
    std::fill_n(sum.begin(), columns, 0);
    std::fill_n(squares.begin(), columns, 0);
    std::copy_n(first, columns, lowest.begin());
    std::copy_n(first, columns, highest.begin());
    Index row = 0;
    for (; row + rows_at_once <= rows; row += rows_at_once) add<rows_at_once>(first + row * stride, stride, columns);
    for (; row < rows; ++row) add<1>(first + row * stride, stride, columns);
  }

  template <Index count>
  HWY_INLINE void add(const float* HWY_RESTRICT first, Index stride, Index columns) {
    for (Index c = 0; c < columns; ++c) {
      for (Index row = 0; row < count; ++row) {
        const float x = first[row * stride + c];
        sum[c] += x;
        squares[c] += squared<double>(x);
        lowest[c] = x < lowest[c] ? x : lowest[c];
        highest[c] = x > highest[c] ? x : highest[c];
      }
    }
  }

  summing::Summary operator[](Index c) const {
    return {static_cast<double>(rows), sum[c], 0, squares[c], lowest[c], highest[c]};
  }
};

void summarize_whole(const Frames<const float>& in, summing::Summary* summaries) {
  for (Index first = 0; in.stride.sample != 1 && first < in.size.vector; first += ColumnSums::most) {
    const Index columns = std::min(ColumnSums::most, in.size.vector - first);
    const ColumnSums sums(in.vector(0, first), in.size.sample, in.stride.sample, columns);
    for (Index c = 0; c < columns; ++c) summaries[first + c] = sums[c];
  }
  // A row is folded into columns.
  constexpr Index fold = 32;
  const Index rows = in.size.sample / fold;
  for (Index v = 0; in.stride.sample == 1 && v < in.size.vector; ++v) {
    if (rows > 0) {
      const ColumnSums sums(in.vector(0, v), rows, fold, fold);
      for (Index c = 0; c < fold; ++c) summaries[v] = summaries[v].plus<float>(sums[c]);
    }
    for (Index s = rows * fold; s < in.size.sample; ++s) summaries[v].add<true>(in(0, v, s));
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::vectors {
namespace {

/// Calls `work(panel, results, box)` for each part of the block.
template <class T, class Work>
void through_panels(Context& context, const Call& call, const Work& work) {
  constexpr Index width = panel_bytes / sizeof(T);
  const Index vectors = call.in.size(Role::vector);
  T* panel = context.scratch<T>(vectors * width);
  T* results = context.scratch<T>(vectors * width);
  std::fill_n(panel, vectors * width, T{0});
  const Tiling parts(call.in.box, {1, vectors, width}, all_roles);
  for (Index i = 0; i < parts.size(); ++i) {
    const auto view_of = [&](T* values) {
      return View{reinterpret_cast<std::byte*>(values), call.in.type, parts[i], {vectors * width, width, 1}};
    };
    copy_view(context, call.in.slice(parts[i]), view_of(panel));
    work(panel, results, parts[i]);
    copy_view(context, view_of(results), call.out.slice(parts[i]));
  }
}

}  // namespace

template <class T>
void subtract_on_cpu(Context& context, const Call& call, Lists near, const MedianNetwork& network) {
  T* rows = context.scratch<T>(network.size * panel_bytes / Index{sizeof(T)});
  through_panels<T>(context, call, [&](const T* panel, T* results, const Box& part) {
    const Index vectors = part.vector.size();
    network.size > 0
        ? FRAMEPIPE_DISPATCH(subtract_medians<T>)(panel, results, vectors, near, network, call.missing, rows)
        : FRAMEPIPE_DISPATCH(subtract_means<T>)(panel, results, vectors, near, call.missing);
  });
}

template <class T>
void fill_on_cpu(Context& context, const Call& call, const NearFill<T>& fill) {
  const Box& block = call.in.box;
  through_panels<T>(context, call, [&](const T* panel, T* results, const Box& part) {
    NearFill<T> own = fill;
    own.unsettled +=
        (part.frame.begin - block.frame.begin) * block.sample.size() + part.sample.begin - block.sample.begin;
    FRAMEPIPE_DISPATCH(fill_panel<T>)(panel, results, part.vector.size(), part.sample.size(), own);
  });
}

void summarize_whole_on_cpu(const Frames<const float>& in, summing::Summary* summaries) {
  FRAMEPIPE_DISPATCH(summarize_whole)(in, summaries);
}

template void subtract_on_cpu<float>(Context&, const Call&, Lists, const MedianNetwork&);
template void subtract_on_cpu<double>(Context&, const Call&, Lists, const MedianNetwork&);
template void fill_on_cpu(Context&, const Call&, const NearFill<float>&);
template void fill_on_cpu(Context&, const Call&, const NearFill<double>&);

}  // namespace framepipe::vectors
#endif
