#include "base/rounding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "base/compute_error.hpp"

namespace framepipe {
namespace {

/// A vector is flattened if rounding leaves it fewer levels. For noise, that is an error of over 5%.
constexpr double fewest_levels = 32;
/// Shorter vectors may by chance hold values that lie close together, so they are judged as one.
constexpr Index fewest_points = 16;
constexpr Index most_records = Index{1} << 18;

/// The stored numbers, with the margin that still rounds to them.
Extremes limits_of(Scalar stored) {
  if (stored == Scalar::f16) return {-0x1.ffep15, 0x1.ffep15};
  if (!is_integer(stored)) return {-0x1.ffffffp127, 0x1.ffffffp127};
  const double numbers = std::ldexp(1, 8 * static_cast<int>(bytes_of(stored)));
  const double lowest = std::string_view(name_of(stored)).starts_with('u') ? 0 : -numbers / 2;
  return {lowest - 0.5, lowest + numbers - 0.5};
}

double peak_of(const Extremes& extremes) { return std::max(-extremes.lowest, extremes.highest); }

/// To two digits, and with room for the rounding of another back end.
double rounded_up(double number) {
  const double unit = std::pow(10, std::floor(std::log10(number)) - 1);
  return std::ceil(number * 1.001 / unit) * unit;
}

template <class Before>
void extend(std::atomic<double>& limit, double value, Before before) {
  double known = limit;
  while (before(known, value) && !limit.compare_exchange_weak(known, value)) {
  }
}

}  // namespace

RoundingGauge::RoundingGauge(const Setting& setting)
    : setting_(setting),
      vectors_per_record_(setting.shape.frame * setting.shape.sample < fewest_points
                              ? setting.shape.vector
                              : ceil_div(setting.shape.vector, most_records)),
      records_(static_cast<std::size_t>(ceil_div(setting.shape.vector, vectors_per_record_))) {}

void RoundingGauge::add(Index vector, const Extremes& extremes) {
  Record& record = records_[static_cast<std::size_t>(vector / vectors_per_record_)];
  extend(record.lowest, extremes.lowest, std::greater());
  extend(record.highest, extremes.highest, std::less());
  extend(record.error, extremes.error, std::less());  // Last, so that `check` never sees it without its range.
}

/// What rounding must keep of a vector: its range or, if it is constant but for the precision's own noise, its level.
double RoundingGauge::spread_of(const Extremes& extremes) const {
  const double noise = setting_.precision == Scalar::f32 ? 0x1p-20 : 0x1p-44;
  const double range = extremes.highest - extremes.lowest;
  return range > noise * peak_of(extremes) ? range : peak_of(extremes);
}

std::string RoundingGauge::remedy(const Extremes& all, double least_spread) const {
  const char* wider = name_of(setting_.precision);
  if (!is_integer(setting_.stored)) return fmt::format("set output.dtype: {}", wider);
  const Extremes limits = limits_of(setting_.stored);
  const double scale = rounded_up(peak_of(all) / std::floor(limits.highest));
  if (all.lowest / scale < limits.lowest) return "no scale fits negative values, so choose a signed output.dtype";
  if (least_spread / scale >= fewest_levels) return fmt::format("set output.scale: {:.2g}, which fits", scale);
  return fmt::format("no scale fits all vectors, so choose a wider output.dtype such as {}, or {}", wider,
                     setting_.replaces_input ? "write to another file"
                                             : fmt::format("accept the loss with output.scale: {:.2g}", scale));
}

void RoundingGauge::check() const {
  Extremes all;
  double least_spread = std::numeric_limits<double>::infinity();
  std::optional<std::pair<Index, Extremes>> flattened;
  for (Index i = 0; i < std::ssize(records_); ++i) {
    const Record& record = records_[static_cast<std::size_t>(i)];
    const double error = record.error;
    const Extremes own{record.lowest, record.highest, error};
    all = {std::min(all.lowest, own.lowest), std::max(all.highest, own.highest)};
    if (!(peak_of(own) > 0)) continue;
    least_spread = std::min(least_spread, spread_of(own));
    if (!flattened && 2 * own.error * fewest_levels > spread_of(own)) flattened = {i * vectors_per_record_, own};
  }
  const auto refuse = [&](const std::string& harm, const Extremes& values) {
    throw ComputeError(
        fmt::format("{}{} would {}, from {:g} to {:g}; {}", name_of(setting_.stored),
                    is_integer(setting_.stored) ? fmt::format(" at a scale of {:g}", setting_.scale) : "", harm,
                    values.lowest, values.highest, remedy(all, least_spread)));
  };
  const Extremes limits = limits_of(setting_.stored);
  if (all.lowest / setting_.scale < limits.lowest || all.highest / setting_.scale >= limits.highest) {
    refuse("clip the values", all);
  }
  if (!flattened) return;
  refuse(records_.size() == 1 ? "flatten the values" : fmt::format("flatten the values of vector {}", flattened->first),
         flattened->second);
}

}  // namespace framepipe
