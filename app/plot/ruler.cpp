#include "app/plot/ruler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace framepipe::plot {
namespace {

std::string with_minus_sign(std::string number) { return number.starts_with('-') ? number.replace(0, 1, "−") : number; }

std::string superscript(int number) {
  constexpr std::array digits{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text;
  for (const char digit : std::to_string(number)) text += digit == '-' ? "⁻" : digits.at(digit - '0');
  return text;
}

bool takes_prefix(const std::string& unit) {
  constexpr std::array units{"s", "m", "Hz", "V", "A", "W", "Pa", "T", "m/s", "V/m", "rad", "rad/s"};
  return std::find(units.begin(), units.end(), unit) != units.end();
}

/// A unit scaled by a power of 1000 to suit numbers up to some size.
struct ScaledUnit {
  ScaledUnit(const std::string& given, double magnitude) : name(given == "volts" ? "V" : given) {
    const std::string unit = name;
    const bool prefixed = takes_prefix(unit);
    const bool readable = prefixed ? magnitude >= 0.3 && (magnitude < 5000 || (unit == "s" && magnitude < 1e6))
                                   : magnitude >= 0.01 && magnitude < 1e5;
    if (readable || !(magnitude > 1e-300 && magnitude < 1e303)) return;
    constexpr std::array prefixes{"f", "p", "n", "µ", "m", "", "k", "M", "G", "T"};
    const int thousands = static_cast<int>(std::floor(std::log10(magnitude) / 3));
    size = std::pow(1000.0, thousands);
    has_prefix = prefixed && thousands >= -5 && thousands <= (unit == "s" ? 0 : 4);
    name = has_prefix ? prefixes.at(thousands + 5) + unit
                      : fmt::format("10{}{}{}", superscript(3 * thousands), unit.empty() ? "" : " ", unit);
  }

  std::string after(const std::string& quantity) const {
    return name.empty() ? quantity : fmt::format("{} ({}{})", quantity, size != 1 && !has_prefix ? "× " : "", name);
  }

  std::string name;
  double size = 1;
  bool has_prefix = false;
};

/// 1, 2 or 5 times a power of ten.
double round_step(double wanted) {
  const double decade = std::pow(10.0, std::floor(std::log10(wanted)));
  const double digit = wanted / decade;
  return decade * (digit < 1.3 ? 1 : digit < 2.8 ? 2 : digit < 6.5 ? 5 : 10);
}

Ruler stepped_ruler(const Measure& measure, double start, double end, double ticks, double least_step) {
  const ScaledUnit unit(measure.unit, std::max({measure.magnitude, std::abs(start), std::abs(end)}));
  start /= unit.size;
  end /= unit.size;
  const auto [low, high] = std::minmax(start, end);
  // Coordinates that a file makes absurd get no ticks.
  if (!(high - low > 1e-14 * std::abs(low)) || !std::isnormal(high - low)) return {unit.after(measure.name)};
  const double step = round_step(std::max((high - low) / std::max(ticks, 2.5), least_step / unit.size));
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step) - 1e-9)));
  const auto text = [decimals](double value) { return with_minus_sign(fmt::format("{:.{}f}", value + 0.0, decimals)); };

  // Where the labels would differ only in their last digits, the title takes what they share.
  const double first = std::ceil(low / step - 1e-9);
  const double shared = std::abs(first) > 1e4 ? first : 0;
  Ruler ruler{unit.after(shared == 0 ? measure.name : fmt::format("{} from {}", measure.name, text(shared * step)))};
  for (int i = 0; (first + i) * step <= high + 1e-9 * step; ++i) {
    ruler.ticks.push_back({((first + i) * step - start) / (end - start), text((first + i - shared) * step)});
  }
  return ruler;
}

}  // namespace

Ruler value_ruler(const Measure& measure, double start, double end, double ticks) {
  return stepped_ruler(measure, start, end, ticks, 0);
}

Ruler axis_ruler(const Measure& measure, const Axis& axis, double ticks) {
  const auto points = static_cast<double>(axis.size);
  if (axis.coordinates.empty()) {
    const double step = axis.step.value_or(1);
    return stepped_ruler(measure, axis.start - step / 2, axis.start + (points - 0.5) * step, ticks, axis.step ? 0 : 1);
  }
  const ScaledUnit unit(measure.unit, std::max(measure.magnitude, magnitude_of(axis)));
  Ruler ruler{unit.after(measure.name)};
  const auto step = static_cast<Index>(round_step(std::max(points / std::max(ticks, 2.5), 1.0)));
  for (Index i = 0; i < axis.size; i += step) {
    const std::string label = fmt::format("{:.5g}", axis.coordinate(i) / unit.size);
    ruler.ticks.push_back({(static_cast<double>(i) + 0.5) / points, with_minus_sign(label)});
  }
  return ruler;
}

double magnitude_of(const Axis& axis) {
  double largest = std::max(std::abs(axis.coordinate(0)), std::abs(axis.coordinate(axis.size - 1)));
  for (const double coordinate : axis.coordinates) largest = std::max(largest, std::abs(coordinate));
  return largest;
}

std::string range_text(double low, double high, const std::string& unit) {
  const bool twice = ScaledUnit(unit, std::abs(low)).has_prefix || ScaledUnit(unit, std::abs(high)).has_prefix;
  return fmt::format("{} to {}", quantity_text(low, twice ? unit : ""), quantity_text(high, unit));
}

std::string quantity_text(double value, const std::string& unit) {
  const ScaledUnit scaled(unit, std::abs(value));
  const std::string& name = scaled.has_prefix || scaled.size == 1 ? scaled.name : unit;
  const double number = (scaled.has_prefix ? value / scaled.size : value) + 0.0;
  const int digits = std::abs(number) >= 1e4 && std::abs(number) < 1e5 ? 5 : 4;
  return with_minus_sign(fmt::format("{:.{}g}{}{}", number, digits, name.empty() ? "" : " ", name));
}

}  // namespace framepipe::plot
