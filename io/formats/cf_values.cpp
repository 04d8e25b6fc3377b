// What CF's attributes say about the stored numbers.
#include <cmath>

#include "base/text.hpp"
#include "io/formats/cf.hpp"
#include "io/formats/write_back.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats::cf {
namespace {

Scalar scalar_of(const Node& variable) {
  return hdf5::stored_type_of(variable).value_or(hdf5::StoredType{}).type.scalar;
}

bool is_unsigned(const Node& variable) { return lower_case(variable.text("_Unsigned")) == "true"; }

/// An attribute that holds stored numbers, as the samples' bits are read.
std::vector<double> stored_numbers(const Node& samples, const char* attribute) {
  std::vector<double> numbers = samples.numbers(attribute);
  if (numbers.empty() || !is_unsigned(samples)) return numbers;
  for (double& number : numbers) number = as_unsigned(scalar_of(samples), number);
  return numbers;
}

/// The limits are stored numbers, unless they are floats and the samples packed integers.
std::vector<double> limits(const Node& samples, const char* attribute, double scale, double offset) {
  const std::optional<StoredValue> value = samples.value(attribute);
  if (!value || value->integer || !is_integer(scalar_of(samples)) || (scale == 1 && offset == 0)) {
    return stored_numbers(samples, attribute);
  }
  std::vector<double> numbers = samples.numbers(attribute);
  for (double& number : numbers) number = std::round((number - offset) / scale);
  return numbers;
}

void describe_range(const Node& samples, double scale, double offset, Description& found) {
  Decoding& decoding = found.decoding;
  const auto set = [&](const char* key, const char* attribute, std::size_t place, double& limit) {
    const std::vector<double> numbers = limits(samples, attribute, scale, offset);
    if (place >= numbers.size() || !std::isfinite(numbers[place])) return;
    if (found.claims.record({key, numbers[place], "", origin_of(samples, attribute)})) limit = numbers[place];
  };
  set("valid_min", "valid_range", 0, decoding.valid_min);
  set("valid_max", "valid_range", 1, decoding.valid_max);
  set("valid_min", "valid_min", 0, decoding.valid_min);
  set("valid_max", "valid_max", 0, decoding.valid_max);
  if (decoding.valid_min > decoding.valid_max) std::swap(decoding.valid_min, decoding.valid_max);
}

}  // namespace

std::optional<double> default_fill(const Node& variable) {
  if (variable.has_attribute("_FillValue") || is_unsigned(variable)) return std::nullopt;
  switch (scalar_of(variable)) {
    case Scalar::i16: return -32767;
    case Scalar::u16: return 65535;
    case Scalar::i32: return -2147483647;
    case Scalar::u32: return 4294967295;
    case Scalar::i64: return -9223372036854775806.0;
    case Scalar::u64: return 18446744073709551614.0;
    case Scalar::f32:
    case Scalar::f64: return 0x1.ep122;
    default: return std::nullopt;
  }
}

void describe_markers(const Node& samples, Description& found) {
  for (const char* attribute : {"_FillValue", "missing_value"}) {
    for (const double marker : stored_numbers(samples, attribute))
      found.add_marker(marker, origin_of(samples, attribute));
  }
}

void describe_values(const Node& samples, Description& found) {
  found.is_unsigned = is_unsigned(samples);
  found.set_unit(samples, "units");
  found.set_unit(samples, "unit");
  const double scale = samples.number("scale_factor").value_or(1);
  const double offset = samples.number("add_offset").value_or(0);
  found.set_calibration({scale}, {offset}, origin_of(samples, "scale_factor") + ", add_offset");
  describe_markers(samples, found);
  describe_range(samples, scale == 0 ? 1 : scale, offset, found);
}

void write_scale(WriteBack& file) {
  const Node& samples = file.samples();
  // These must have the variable's type.
  for (const char* marker : {"_FillValue", "missing_value"}) {
    if (!samples.has_attribute(marker)) continue;
    file.set_like_samples(marker, file.calibrated() ? NAN : samples.number(marker).value_or(NAN));
  }
  for (const char* stale : {"valid_range", "valid_min", "valid_max", "actual_range"})
    file.remove_attribute(samples, stale);
  file.remove_attribute(samples, "_Unsigned");
  if (!file.calibrated()) return;
  for (const char* stale : {"scale_factor", "add_offset"}) file.remove_attribute(samples, stale);
  if (file.scale() != 1) file.set_number(samples, "scale_factor", file.scale());
}

void write_quantity(WriteBack& file) {
  // To CF, an empty unit is that of a pure number.
  if (file.after().unit.empty()) file.remove_attribute(file.samples(), "units");
  if (file.after().same_quantity) return;
  for (const char* name : {"standard_name", "long_name"}) file.remove_attribute(file.samples(), name);
}

}  // namespace framepipe::formats::cf
