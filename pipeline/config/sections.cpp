#include "pipeline/config/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/precision.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/array/slab.hpp"
#include "io/drivers/numpy_type.hpp"
#include "pipeline/config/node.hpp"
#include "pipeline/config/quantity.hpp"

namespace framepipe {
namespace {

/// Entries may also be joined by commas, as the `axes` attribute of an output has them.
std::vector<StoredRole> parse_axes(const std::vector<std::string>& entries) {
  const std::vector<std::string>& names = stored_role_names();
  const std::string text = lower_case(fmt::to_string(fmt::join(entries, ",")));
  std::vector<StoredRole> roles;
  for (std::size_t begin = text.find_first_not_of(", "); begin != std::string::npos;) {
    const std::size_t end = text.find_first_of(", ", begin);
    const std::string word = text.substr(begin, end - begin);
    const auto found = std::find(names.begin(), names.end(), word);
    if (found == names.end()) {
      throw OptionError("axes",
                        fmt::format("axes has the unknown role {}{}", in_quotes(word), suggestion(word, names)));
    }
    roles.push_back(static_cast<StoredRole>(found - names.begin()));
    begin = text.find_first_not_of(", ", end);
  }
  if (std::count(roles.begin(), roles.end(), StoredRole::complex) > 1) {
    throw OptionError("axes", "axes names 'complex' twice; one dimension holds the real and imaginary parts");
  }
  return roles;
}

AxisOverride axis_override(const InputSection::AxisKeys& keys, const std::string& role) {
  AxisOverride result;
  if (keys.rate && keys.step) {
    throw OptionError(role + "_step", fmt::format("{0}_rate and {0}_step say the same thing; keep one", role));
  }
  if (keys.rate)
    result = {1 / keys.rate->value, {}, keys.rate->unit.empty() ? "" : keys.rate->unit == "Hz" ? "s" : "m"};
  if (keys.step) result = {keys.step->value, {}, keys.step->unit};
  if (result.step && !std::isnormal(*result.step)) {
    throw OptionError(role + "_step", fmt::format("the step along {} cannot be {}", role, *result.step));
  }
  if (!keys.start) return result;
  result.start = keys.start->value;
  if (result.unit.empty()) result.unit = keys.start->unit;
  if (!keys.start->unit.empty() && keys.start->unit != result.unit) {
    throw OptionError(role + "_start", fmt::format("{}_start is in {}, but the step is in {}; use one unit", role,
                                                   keys.start->unit, result.unit));
  }
  return result;
}

/// A count since 1970, whose size tells its unit: any date from 1974 on is read rightly in all four.
std::optional<std::int64_t> epoch_time(const std::string& text) {
  Quantity count;
  try {
    count = parse_quantity(text);
  } catch (const UsageError&) {
    return std::nullopt;
  }
  if (count.imaginary || (!count.unit.empty() && count.unit != "s")) return std::nullopt;
  std::int64_t nanoseconds_each = 1'000'000'000;
  for (double size = std::abs(count.value); size >= 1e11 && nanoseconds_each > 1; size /= 1000)
    nanoseconds_each /= 1000;
  const auto each = static_cast<double>(nanoseconds_each);
  if (std::abs(count.value) * each > 9e18) return std::nullopt;
  const std::int64_t whole = count.integer.value_or(static_cast<std::int64_t>(count.value));
  return whole * nanoseconds_each + std::llround((count.value - static_cast<double>(whole)) * each);
}

std::int64_t parse_start_time(const std::string& text) {
  if (const auto time = parse_time(text)) return *time;
  if (const auto time = epoch_time(text)) return *time;
  throw OptionError("start_time", fmt::format("start_time {} is no time; write it as 2024-05-01T12:30:00Z, or as "
                                              "seconds since 1970",
                                              in_quotes(text)));
}

/// A part that comes from a file is still empty when a config is first checked.
const RawLayout& checked(const RawLayout& raw) {
  if (!raw.dtype.empty() && !parse_numpy_type(raw.dtype)) {
    throw OptionError("raw", fmt::format("raw has the unknown dtype {}; write one such as int16, '>i2' or complex64",
                                         in_quotes(raw.dtype)));
  }
  if (std::ranges::count(raw.shape, -1) > 1 || std::ranges::count(raw.shape, 0) > 0 || raw.shape.size() > max_rank) {
    throw OptionError("raw",
                      fmt::format("the shape of raw is up to {} sizes above 0, of which one may be -1", max_rank));
  }
  return raw;
}

}  // namespace

void TopSection::declare(OptionTable& options) {
  options.add("version", version, "The version of the config format.").at_least(1).at_most(1);
  options.choice("precision", precision, {"auto", "float32", "float64"},
                 "The type to compute in. auto is float32 where that holds the stored type exactly.");
}

Scalar TopSection::precision_for(Scalar stored, const Decoding& decoding) const {
  if (precision == Precision::automatic) return sufficient_precision(stored, decoding);
  return precision == Precision::float32 ? Scalar::f32 : Scalar::f64;
}

void InputSection::declare(OptionTable& options) {
  options.add("path", path, "Files, patterns or folders. - is standard input.");
  options.add("dataset", dataset, "The dataset that holds the samples. A * stacks the datasets that match.")
      .defaults_to("found");
  options.add("imaginary", imaginary, "A second dataset that holds the imaginary parts.");
  raw.declare = [this](OptionTable& parts) {
    parts.add("dtype", raw_layout.dtype, "The stored type, as NumPy writes it: int16, '>i2', complex64.").required();
    parts.add("shape", raw_layout.shape, "The dimensions, slowest first. One may be -1.").at_least(-1).required();
    parts.add("offset", raw_layout.offset, "The bytes before the first value.").at_least(0);
  };
  options.add("raw", raw, "Reads files without a header. A -1 in the shape takes as many as a file holds.");
  options.add("axes", axes, "The role of each stored dimension: frame, vector, sample or complex.")
      .defaults_to("found");
  for (const Role role : {Role::sample, Role::vector, Role::frame}) {
    const std::string name = name_of(role);
    const char* unit = role == Role::vector ? "metre" : "second";
    const auto add = [&](const char* suffix, auto& member, const std::string& help) -> Option& {
      return options.add((name + suffix).c_str(), member, help.c_str()).defaults_to("found");
    };
    add("_rate", axis[role].rate, fmt::format("The {}s per {}. Give this or the step.", name, unit)).above(0);
    add("_step", axis[role].step, fmt::format("The spacing of {}s; {}s if it has no unit.", name, unit));
    add("_start", axis[role].start, fmt::format("The coordinate of the first {}.", name));
  }
  options
      .add("start_time", start_time,
           "The instant of sample coordinate 0: ISO 8601, or s, ms, us or ns since 1970. UTC unless it has a zone.")
      .defaults_to("found");
  options.add("lengths", lengths, "The valid samples of each vector; later ones are missing.").at_least(0);
  options.add("positions", positions, "Where each vector lies: a row of 1 to 3 coordinates for each.")
      .unit("m")
      .defaults_to("found");
  options.add("groups", groups, "The group of each vector, such as the shank of an electrode.").defaults_to("found");
  options.add("trim", trim, "The rows to drop at the start and end of each stored block of time: one count or two.")
      .at_least(0)
      .defaults_to("found");
  options
      .add("tolerance", tolerance,
           "How far a time stamp may be off before that counts as a gap: a time, or a count of samples.")
      .at_least(0)
      .defaults_to("found");
  options.add("calibrate", calibrate, "Whether to apply the format's own scale, offset and fill value.");
  options.add("continuous", continuous, "Whether the files are one recording, joined along sample.");
  options
      .choice("gaps", gaps, {"break", "missing"},
              "What a gap in time is: a break that no output spans, or missing values within one array.")
      .defaults_to("break");
}

InputOptions InputSection::options() const {
  InputOptions result{dataset, imaginary, parse_axes(axes)};
  for (const Role role : all_roles) result.overrides[role] = axis_override(axis[role], name_of(role));
  if (!start_time.empty()) result.start_time = parse_start_time(start_time);
  result.lengths = lengths;
  result.positions = positions.values;
  result.position_columns = positions.columns;
  result.groups = groups;
  if (trim.size() > 2) throw OptionError("trim", "trim is one count for both ends, or [start, end]");
  if (!trim.empty()) result.trim = {{trim.front(), trim.back()}};
  result.calibrate = calibrate;
  if (tolerance) result.tolerance = {tolerance->value, tolerance->unit};
  if (raw.given) result.raw = checked(raw_layout);
  return result;
}

constexpr std::array output_formats{"auto", "hdf5", "npy", "raw", "zarr", "segy", "mseed", "wav"};

std::string OutputSection::format() const { return format_choice == 0 ? "" : output_formats.at(format_choice); }

void OutputSection::declare(OptionTable& options) {
  std::vector<std::string> types{"auto"};
  for (int i = 0; i <= static_cast<int>(Scalar::f64); ++i) types.emplace_back(name_of(static_cast<Scalar>(i)));
  options.add("path", path,
              "The file to write. {stem} is the input's name, and {time} the output's start; a folder means "
              "FOLDER/{stem}.h5; - is standard output.");
  options.add("every", every, "Cuts the result into files at whole multiples of this time since 1970 UTC.")
      .unit("s")
      .at_least(1e-6)
      .at_most(1e9);
  options.choice(
      "format", format_choice, {output_formats.begin(), output_formats.end()},
      "auto goes by the path's suffix: .npy, .bin (raw), .zarr, .sgy, .mseed, .wav, and HDF5 for any other.");
  options.choice("layout", layout, {"plain", "source", "auto", "prodml"},
                 "plain writes /data. source writes a copy of the input with the samples replaced. "
                 "auto is source where the output replaces its input, else plain. prodml writes fibre data as PRODML.");
  options.choice("dtype", dtype, types, "The stored type, of each part if complex. auto is the precision.");
  options
      .add("scale", scale,
           "For integer types: the value of one count. Without it, a run that would clip or flatten values stops.")
      .above(0)
      .defaults_to("1");
  options.choice("compression", compression, {"none", "gzip", "zstd"}, "How chunks are compressed.");
  options.add("sync", sync, "Whether to flush each output to disk before it appears. Turn off for scratch work.");
  options.add("tables", tables,
              "Writes each table as CSV: a path, in which {name} is the table's name, or a folder. Without `path`, "
              "nothing else is written.");
  options.add("plot", plot,
              "A PNG picture of each output's first frame: a path, which may hold {stem}, or true for one beside it. A "
              "name that ends in .gif animates all frames.");
}

OutputOptions OutputSection::options(Scalar precision) const {
  OutputOptions result;
  result.format = format();
  result.layout = layout;
  result.scale_given = scale.has_value();
  result.encoding = {dtype == 0 ? precision : static_cast<Scalar>(dtype - 1), scale.value_or(1)};
  if (result.encoding.scale != 1 && !is_integer(result.encoding.scalar)) {
    throw OptionError("scale", "scale is for integer types; set dtype too, or use the stage gain");
  }
  result.compression = compression;
  result.sync = sync;
  return result;
}

}  // namespace framepipe
