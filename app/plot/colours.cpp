#include "app/plot/colours.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe::plot {
namespace {

Colour blend(Colour from, Colour to, double fraction) {
  Colour result = 0;
  for (const unsigned shift : {0U, 8U, 16U}) {
    const double part = std::lerp(from >> shift & 0xffU, to >> shift & 0xffU, fraction);
    result |= static_cast<Colour>(std::lround(part)) << shift;
  }
  return result;
}

/// Reorders `values`. 0 if there are none.
double quantile(std::vector<double>& values, double fraction) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// A limit for `sizes` that a few huge ones cannot raise, but that leaves headroom so that they stand out.
double robust_limit(std::vector<double> sizes, double headroom) {
  const double largest = quantile(sizes, 1);
  // Where each cell holds the peak of many points, even the median is near the top of the noise.
  const double limit = std::max(headroom * quantile(sizes, 0.995), 3 * quantile(sizes, 0.5));
  return limit > 0 ? std::min(limit, largest) : largest;
}

}  // namespace

Limits drawable(Limits limits) {
  constexpr double largest = 1e300;
  if (!(limits.low <= limits.high)) return {};
  limits = {std::clamp(limits.low, -largest, largest), std::clamp(limits.high, -largest, largest)};
  const double size = std::max(std::abs(limits.low), std::abs(limits.high));
  if (size < 1 / largest) return {-1, 1};
  if (limits.high - limits.low > 1e-13 * size) return limits;
  return {limits.low - size / 10, limits.high + size / 10};
}

ColourScale::ColourScale(const Cells& cells, bool decibels, const std::optional<Limits>& given, Depth depth)
    : map_{0x05041a, 0x3a1472, 0x8a2782, 0xd4476a, 0xf98c4a, 0xfdf3b4}, depth_(depth) {
  const Cell total = cells.total();
  const bool is_signed = given ? given->low < 0 && given->high > 0 : total.low < 0 && total.high > 0;
  std::vector<double> values = shown_values(cells);
  const Limits range{quantile(values, 0), quantile(values, 1)};
  const double floor = quantile(values, 0.005);
  const double middle = quantile(values, 0.5);
  values = {};

  if (decibels) {
    limits_ = {floor < range.high ? floor : range.low, range.high};
  } else if (is_signed) {
    map_ = {0x0b2a63, 0x2f74b8, 0x9cc6e3, 0xf8f8f8, 0xf3b394, 0xcc4a38, 0x650a1c};
    centre_ = 0;
    const double limit = robust_limit(shown_values(cells, 0), 1.2);
    limits_ = {-limit, limit};
  } else if (total.low >= 0 && total.low <= middle / 2) {
    limits_ = {0, robust_limit(shown_values(cells), 3)};
  } else {
    // Values on a pedestal, such as unsigned counts: a dip matters as much as a peak.
    centre_ = middle;
    const double reach = robust_limit(shown_values(cells, middle), 1.2);
    limits_ = {std::max(total.low, middle - reach), std::min(total.high, middle + reach)};
  }
  if (depth == Depth::under || (decibels && depth == Depth::alone)) map_ = {0x000000, 0xffffff};
  limits_ = drawable(given.value_or(limits_));
}

double ColourScale::shown(const Cell& cell) const {
  return centre_ && *centre_ - cell.low > cell.high - *centre_ ? cell.low : cell.high;
}

std::vector<double> ColourScale::shown_values(const Cells& cells, std::optional<double> centre) const {
  std::vector<double> values;
  values.reserve(cells.all().size());
  for (const Cell& cell : cells.all()) {
    const double value = shown(cell);
    if (std::isfinite(value)) values.push_back(centre ? std::abs(value - *centre) : value);
  }
  return values;
}

Colour ColourScale::at(double fraction) const {
  // More steps than the eye tells apart would only make the file larger.
  constexpr double steps = 128;
  const double place =
      std::round(std::clamp(fraction, 0.0, 1.0) * steps) / steps * static_cast<double>(map_.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), map_.size() - 2);
  return blend(map_[below], map_[below + 1], place - static_cast<double>(below));
}

Colour ColourScale::of(const Cell& cell) const {
  if (cell.empty()) return depth_ == Depth::alone ? missing_colour : 0x000000;
  const Colour colour = at((shown(cell) - limits_.low) / (limits_.high - limits_.low));
  return cell.missing > 0 && depth_ == Depth::alone ? blend(colour, missing_colour, 0.4) : colour;
}

}  // namespace framepipe::plot
