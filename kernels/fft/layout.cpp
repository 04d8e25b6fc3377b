#include "kernels/fft/layout.hpp"

#include <algorithm>
#include <functional>
#include <numbers>

#include "kernels/fft/matrix_shape.hpp"

namespace framepipe::fft {
namespace {

std::vector<int> radices_of(Index points, int widest) {
  std::vector<int> radices;
  for (const int radix : {10, 16, 8, 4, 2, 5, 3}) {
    if (radix > widest && radix != 10 && radix != 5) continue;
    for (; points % radix == 0; points /= radix) radices.push_back(radix);
  }
  std::sort(radices.begin(), radices.end(), std::greater{});
  // Wide radices go at the ends: the first pass sets the loads in flight, and the last one the padding.
  if (radices.size() >= 2) std::rotate(radices.begin(), radices.begin() + 1, radices.end());
  if (radices.size() >= 3) std::swap(radices.front(), radices.back());
  // A pass of radix 2 costs nearly as much as any other.
  const auto two = std::find(radices.begin(), radices.end(), 2);
  if (radices.size() >= 3 && radices.back() == 10 && two != radices.end()) {
    radices.erase(two);
    radices.back() = 20;
  }
  return radices;
}

}  // namespace

bool is_smooth(Index points, Index largest_prime) {
  for (Index factor = 2; factor <= largest_prime; ++factor) {
    while (points % factor == 0) points /= factor;
  }
  return points == 1;
}

template <class T>
Complex<T> root_of_unity(Index k, Index n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))};
}
template Complex<float> root_of_unity(Index, Index);
template Complex<double> root_of_unity(Index, Index);

Table<Complex<float>> twiddle_table(Index rows, Index columns, Index n) {
  std::vector<Complex<float>> roots;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) roots.push_back(root_of_unity<float>(row * column, n));
  }
  return Table(std::move(roots));
}

Layout::Layout(Index points, int widest) {
  const std::vector<int> radices = radices_of(points, widest);
  passes.resize(radices.size());
  int span = 1;
  int stride = 1;
  for (std::size_t i = radices.size(); i-- > 0;) {
    passes[i] = {radices[i], span, stride};
    span *= radices[i];
    stride = (stride * radices[i]) | 1;
  }
  for (int n = 0; n < points; ++n) {
    int point_slot = 0;
    int bin_slot = 0;
    int digits = n;
    for (const Pass& pass : passes) {
      point_slot += n / pass.span % pass.radix * pass.stride;
      bin_slot += digits % pass.radix * pass.stride;
      digits /= pass.radix;
    }
    point_slots.push_back(point_slot);
    bin_slots.push_back(bin_slot);
  }
  slots = point_slots.back() + 2;
  bin_slots.push_back(slots - 1);
}

double transform_cost(Index size, bool complex) {
  constexpr double largest_tile = 16384;
  constexpr double other_passes = 2;  // Loading, storing and the work on the bins.
  const Index points = complex ? size : size / 2;
  const auto length = static_cast<double>(points);
  if (length > largest_tile) {
    const std::optional<MatrixShape> shape = matrix_shape(size);
    return length * 1.5 * std::log2(length) * (shape ? shape->cost() : 1.5);
  }
  return length * (static_cast<double>(radices_of(points, 16).size()) + other_passes) * (1 + length / largest_tile);
}

std::vector<Index> smooth_sizes(Index least, Index most) {
  std::vector<Index> sizes;
  for (Index fives = 16; fives <= most; fives *= 5) {
    for (Index threes = fives; threes <= most; threes *= 3) {
      for (Index size = threes; size <= most; size *= 2) {
        if (size >= least) sizes.push_back(size);
      }
    }
  }
  return sizes;
}

Index fast_size(Index least, bool complex) {
  const std::vector<Index> sizes = smooth_sizes(least, 2 * least + 16);
  return *std::min_element(sizes.begin(), sizes.end(),
                           [&](Index a, Index b) { return transform_cost(a, complex) < transform_cost(b, complex); });
}

}  // namespace framepipe::fft
