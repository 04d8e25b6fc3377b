// PRODML 2.0 and 2.1, as Silixa and OptaSense interrogators write it.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

/// PRODML states a first position as a whole number of steps. Copies by framepipe 0.1 have the exact one here.
constexpr const char* exact_start = "framepipe_vector_start";

std::vector<std::string> find(const Node& root) {
  const Node acquisition = root["Acquisition"];
  if (!acquisition.has_attribute("schemaVersion") && !acquisition.has_attribute("NumberOfLoci")) return {};
  std::vector<Node> raws;
  for (const Node& raw : acquisition.children("Raw")) raws.push_back(raw["RawData"]);
  return dataset_paths(raws);
}

double spacing_unit(const Node& acquisition) {
  std::string unit = acquisition.text("SpatialSamplingIntervalUnit");
  if (unit.empty()) unit = acquisition.text("SpatialSamplingInterval.uom");
  return metres_per(unit).value_or(1);
}

void describe(const Node& root, const Node& samples, Description& found) {
  const Node acquisition = root["Acquisition"];
  const Node raw = samples.parent();
  found.set_named_axes(words_of(samples.texts("Dimensions")), origin_of(samples, "Dimensions"));
  const double loci = raw.number("NumberOfLoci").value_or(acquisition.number("NumberOfLoci").value_or(0));
  if (static_cast<double>(found.dims.back()) != loci && static_cast<double>(found.dims[0]) == loci) {
    found.set_axes({StoredRole::vector, StoredRole::sample}, "NumberOfLoci");
  }
  found.set_time_major();

  found.set_rate(Role::sample, fact(raw, "OutputDataRate"));  // PulseRate is the laser's.
  found.set_start_time(samples, "PartStartTime");
  found.set_instants(raw["RawDataTime"], 1e3);

  const Fact spacing = fact(acquisition, "SpatialSamplingInterval").times(spacing_unit(acquisition));
  found.set_step(Role::vector, spacing);
  found.set_start(Role::vector, fact(raw, exact_start));
  found.set_start(Role::vector, fact(raw, "StartLocusIndex").times(spacing));
  found.set_start(Role::vector, fact(acquisition, "StartLocusIndex").times(spacing));
  found.set_unit(raw, "RawDataUnit");
}

std::int64_t microseconds(std::int64_t nanoseconds) { return (nanoseconds + (nanoseconds < 0 ? -500 : 500)) / 1000; }

std::string time_text(std::int64_t nanoseconds) {
  return format_time(microseconds(nanoseconds) * 1000).substr(0, 26) + "+00:00";
}

bool shares_acquisition(const Node& raw) {
  return raw.parent().children("Raw").size() > 1 || !raw.parent()["Processed"].child_names().empty();
}

/// The times of the whole measurement move with a clock that the config corrects.
void correct_clock(WriteBack& file, const Node& node, const char* attribute) {
  const std::optional<std::int64_t> stated = parse_time(node.text(attribute));
  if (stated) file.update_text(node, attribute, time_text(file.corrected(*stated)));
}

void write_time(WriteBack& file, const Node& raw) {
  const Index size = file.after().axes.sample.size;
  const double step = file.even_step(Role::sample);
  if (size == 1) file.refuse("PRODML's readers need two samples to tell the step");
  const Node times = raw["RawDataTime"];
  file.update_number(raw, "OutputDataRate", 1 / step);
  const Node acquisition = raw.parent();
  if (acquisition.children("Raw").size() == 1 && acquisition.number("MaximumFrequency") > 0.5 / step) {
    file.update_number(acquisition, "MaximumFrequency", 0.5 / step);
  }
  file.replace_series<std::int64_t>(times, size, [&file](Index i) { return microseconds(file.instant(i)); });
  file.update_number(times, "Count", static_cast<double>(size));
  if (file.restated(Role::sample)) {
    for (const char* limit : {"StartTime", "EndTime"}) correct_clock(file, times, limit);
    if (!shares_acquisition(raw)) correct_clock(file, acquisition, "MeasurementStartTime");
  }
  for (const Node& part : {file.samples(), times}) {
    file.update_text(part, "PartStartTime", time_text(file.instant(0)));
    file.update_text(part, "PartEndTime", time_text(file.instant(size - 1)));
    const double first = part.number("StartIndex").value_or(0) + file.position(Role::sample, 0);
    file.update_number(part, "StartIndex", std::round(first * file.before().axes.sample.step.value_or(step) / step));
  }
}

/// A calibration gives the depth of each locus by its number.
void check_calibration(const WriteBack& file, const Node& raw, double first_locus) {
  const Node acquisition = raw.parent();
  const double old_first = raw.number("StartLocusIndex").value_or(acquisition.number("StartLocusIndex").value_or(0));
  const auto keeps_number = [&](Index i) {
    return std::abs(old_first + file.position(Role::vector, i) - first_locus - static_cast<double>(i)) < rounding_only;
  };
  if (keeps_number(0) && keeps_number(file.after().axes.vector.size - 1)) return;
  for (const std::string& name : acquisition.child_names()) {
    if (name.find("Calibration") == std::string::npos) continue;
    file.refuse(fmt::format("its loci would get new numbers, and {} places them by the old ones", printable(name)));
  }
}

void write_loci(WriteBack& file, const Node& raw) {
  const Node acquisition = raw.parent();
  if (shares_acquisition(raw)) file.refuse("other data in the file share its description of the channels");
  const Axis& axis = file.after().axes.vector;
  const double step = file.even_step(Role::vector);
  if (step < 0) file.refuse("PRODML cannot list channels backwards");
  const double first_locus = std::round(axis.coordinate(0) / step);
  if (std::abs(axis.coordinate(0) / step - first_locus) > rounding_only) {
    file.refuse(
        fmt::format("PRODML's first locus lies at a whole number of steps, and {:g} m is no multiple of {:g} m "
                    "(`select` another start along vector, or set input.vector_start)",
                    axis.coordinate(0), step));
  }
  check_calibration(file, raw, first_locus);
  file.update_number(acquisition, "SpatialSamplingInterval", step / spacing_unit(acquisition));
  for (const Node& group : {acquisition, raw}) {
    file.update_number(group, "NumberOfLoci", static_cast<double>(axis.size));
    file.update_number(group, "StartLocusIndex", first_locus);
  }
  if (first_locus != 0 && !acquisition.has_attribute("StartLocusIndex")) {
    file.set_integer(acquisition, "StartLocusIndex", std::llround(first_locus));
  }
  file.remove_attribute(raw, exact_start);
}

void write_axes(WriteBack& file) {
  const Node raw = file.samples().parent();
  if (file.changed(Role::sample)) write_time(file, raw);
  if (file.changed(Role::vector)) write_loci(file, raw);
  file.update_number(file.samples(), "Count", static_cast<double>(count(file.after().shape())));
}

void write_quantity(WriteBack& file) {
  if (!file.after().same_quantity) file.update_text(file.samples().parent(), "RawDescription", "");
}

}  // namespace

extern const Format prodml{"prodml", find, describe, nullptr, write_axes, write_quantity};

}  // namespace framepipe::formats
