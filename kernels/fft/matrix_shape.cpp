#include "kernels/fft/matrix_shape.hpp"

#include <algorithm>

namespace framepipe::fft {
namespace {

constexpr Index least_height = 16;
/// Eight such columns fill most of the largest shared memory.
constexpr Index most_height = 2560;

/// The fewest radices whose product is `points`, widest first.
std::optional<std::vector<int>> fewest_radices(int points, int widest) {
  if (points == 1) return std::vector<int>{};
  std::optional<std::vector<int>> best;
  for (const int radix : ColumnRadices::all) {
    if (radix > widest || points % radix != 0) continue;
    std::optional<std::vector<int>> rest = fewest_radices(points / radix, radix);
    if (!rest || (best && rest->size() + 1 > best->size())) continue;
    // Of as many passes, the most even ones come last.
    rest->insert(rest->begin(), radix);
    best = std::move(rest);
  }
  return best;
}

}  // namespace

double MatrixShape::cost() const {
  const double further_passes = 0.05 * (static_cast<double>(column_radices.size()) - 2);
  const double few_blocks = std::max(height - 512, 0) / 4096.;
  const double idle_threads = 0.25 * (1 - width() / 256.);
  return (1 + 2. / height) * (1 + further_passes + few_blocks + idle_threads);
}

std::optional<MatrixShape> matrix_shape(Index size) {
  std::optional<MatrixShape> best;
  for (const int first : FirstRowRadices::all) {
    for (const int second : SecondRowRadices::all) {
      const Index width = Index{first} * second;
      if (size % width != 0 || size < least_height * width || size > most_height * width) continue;
      const auto height = static_cast<int>(size / width);
      const std::optional<std::vector<int>> radices = fewest_radices(height, ColumnRadices::all.front());
      if (!radices) continue;
      const MatrixShape shape{height, *radices, first, second};
      if (!best || shape.cost() < best->cost()) best = shape;
    }
  }
  return best;
}

}  // namespace framepipe::fft
