#include "kernels/levels/levels.hpp"

#include <algorithm>

#include "kernels/levels/operation.hpp"
#include "kernels/levels/peak_decibels.hpp"
#include "kernels/levels/sidelobes.hpp"
#include "kernels/values/values.hpp"

namespace framepipe {
namespace {

using levels::Kind;
using levels::Level;
using levels::LevelOperation;

constexpr Index longest_table = Index{1} << 19;

std::shared_ptr<const Operation> single(std::string name, const ArrayInfo& array, Level level) {
  return std::make_shared<LevelOperation>(std::move(name), array, array, std::vector{std::move(level)});
}

Level scale_by(const ArrayInfo& array, Role along, std::vector<double> factors) {
  Level level{.kind = Kind::scale, .role = along, .a = factors.front()};
  if (factors.size() == 1) return level;
  if (array.type.scalar == Scalar::f32) {
    level.factors_32 = Table(std::vector<float>(factors.begin(), factors.end()));
  } else {
    level.factors_64 = Table(std::move(factors));
  }
  return level;
}

}  // namespace

std::shared_ptr<const Operation> value_operation(const ArrayInfo& array, ValueFunction function) {
  if (function == ValueFunction::sign) return single("sign", array, {.kind = Kind::sign});
  if (array.type.complex || function == ValueFunction::phase) return real_function(array, function);
  if (function == ValueFunction::abs) return single("abs", array, {.kind = Kind::abs});
  if (function == ValueFunction::power) {
    return single("power", array, {.kind = Kind::power, .least_safe_input = least_to_square(array.type.scalar)});
  }
  return function == ValueFunction::imag ? single("imag", array, {.kind = Kind::clip}) : nullptr;
}

std::shared_ptr<const Operation> gain(const ArrayInfo& array, Role along, std::vector<double> factor,
                                      std::vector<double> offset) {
  const bool scales = std::ranges::all_of(offset, [](double value) { return value == 0; });
  // An affine step multiplies in double, so it also takes the factors that float32 cannot hold. The engine watches it
  // if one is tiny.
  double least_safe_input = 0;
  bool usual = true;
  for (const double value : factor) {
    least_safe_input = std::max(least_safe_input, least_to_multiply(array.type.scalar, std::abs(value)));
    usual = usual && std::abs(value) <= std::numeric_limits<float>::max();
  }
  if (scales && usual && least_safe_input == 0) return single("gain", array, scale_by(array, along, std::move(factor)));
  Level level{.kind = Kind::affine,
              .role = along,
              .a = factor.front(),
              .b = offset.front(),
              .least_safe_input = scales ? least_safe_input : 0};
  if (const std::size_t points = std::max(factor.size(), offset.size()); points > 1) {
    factor.resize(points, level.a);
    offset.resize(points, level.b);
    level.factors_64 = Table(std::move(factor));
    level.offsets = Table(std::move(offset));
  }
  return single("gain", array, std::move(level));
}

std::shared_ptr<const Operation> weigh(std::string name, const ArrayInfo& array, Role along, const Weights& weights) {
  const Index length = array.shape[along];
  const Range ones = levels::flat_points(weights, length);
  if (length > longest_table) {
    return single(std::move(name), array,
                  {.kind = Kind::scale, .role = along, .uses_length = true, .weights = weights, .ones = ones});
  }
  std::vector<double> factors;
  factors.reserve(static_cast<std::size_t>(length));
  for (Index point = 0; point < length; ++point) factors.push_back(levels::weight_at<double>(weights, point, length));
  Level level = scale_by(array, along, std::move(factors));
  level.uses_length = true;
  level.ones = ones;
  return single(std::move(name), array, std::move(level));
}

std::shared_ptr<const Operation> apply_window(std::string name, const ArrayInfo& array, Role along,
                                              std::vector<double> window) {
  Level level = scale_by(array, along, std::move(window));
  level.uses_length = true;
  return single(std::move(name), array, std::move(level));
}

std::shared_ptr<const Operation> clip(const ArrayInfo& array, double lowest, double highest) {
  return single("clip", array, {.kind = Kind::clip, .a = lowest, .b = highest});
}

std::shared_ptr<const Operation> fill_missing(const ArrayInfo& array, double value) {
  return single("fill", array, {.kind = Kind::fill, .a = value});
}

std::shared_ptr<const Operation> decibels(const ArrayInfo& array, std::optional<double> reference, double per_decade,
                                          double range) {
  const double per_doubling = per_decade * std::log10(2.0);
  if (!reference) return levels::peak_decibels(array, per_doubling, -range);
  return single("db", array, {.kind = Kind::db, .a = *reference, .b = -range, .c = per_doubling});
}

std::shared_ptr<const Operation> remove_statistic(const ArrayInfo& array, Role along, LineStatistic statistic) {
  static_assert(static_cast<Kind>(LineStatistic::peak) == Kind::peak);
  constexpr std::array names{"demean", "detrend", "normalize", "normalize"};
  return single(names.at(static_cast<std::size_t>(statistic)), array,
                {.kind = static_cast<Kind>(statistic), .role = along});
}

}  // namespace framepipe
