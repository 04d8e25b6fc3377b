// References and aids for the tests of medians, moving windows, scans and detection.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {

/// An array whose values are `value(f, v, s)`, rounded to float32.
template <class F>
Array array_of(const Shape& shape, F value) {
  Array array(shape);
  for (Index f = 0; f < shape.frame; ++f) {
    for (Index v = 0; v < shape.vector; ++v) {
      for (Index s = 0; s < shape.sample; ++s) array(f, v, s) = static_cast<float>(value(f, v, s));
    }
  }
  return array;
}

/// Seeded Gaussian values, each passed through `change(value, vector, sample)`.
template <class F>
Array changed_noise(const Shape& shape, F change) {
  const Array noise = random_array(shape);
  return array_of(shape, [&](Index f, Index v, Index s) { return change(noise(f, v, s).real(), v, s); });
}

/// Applies a reference that keeps the length to each vector.
inline Array on_vectors(Array array, const std::function<Line(const Line&)>& reference) {
  for (auto first = array.values.begin(); first != array.values.end(); first += array.shape.sample) {
    const Line result = reference(Line(first, first + array.shape.sample));
    std::copy(result.begin(), result.end(), first);
  }
  return array;
}

/// The larger error of the two memory orders.
inline double error_in_both_orders(const std::string& stages, const Array& input, const Array& want, Backend backend,
                                   Index memory = 0, Scalar precision = Scalar::f32) {
  const auto error = [&](const Order& order) {
    return relative_error(run_stages(stages, input, {backend, precision, order, memory}).array, want);
  };
  const double rows = error(all_roles);
  const double columns = error(time_major);
  return rows > columns || std::isnan(rows) ? rows : columns;
}

/// `numpy.nanquantile` of the real parts.
inline double quantile_of(const Line& line, double share) {
  std::vector<double> values;
  for (const Value& x : line) {
    if (!std::isnan(x.real())) values.push_back(x.real());
  }
  if (values.empty()) return NAN;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto low = values.begin() + static_cast<Index>(position);
  std::nth_element(values.begin(), low, values.end());
  const double weight = position - std::floor(position);
  return weight == 0 ? *low : *low + weight * (*std::min_element(low + 1, values.end()) - *low);
}

}  // namespace framepipe::test
