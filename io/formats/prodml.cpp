// PRODML 2.0 and 2.1, as Silixa and OptaSense interrogators write it.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/drivers/day_time.hpp"
#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

/// PRODML states a first position as a whole number of steps. Copies by framepipe 0.1 have the exact one here.
constexpr const char* exact_start = "framepipe_vector_start";

std::vector<std::string> find(const Node& root) {
  const Node acquisition = root["Acquisition"];
  const bool described = acquisition.has_attribute("schemaVersion") || acquisition.has_attribute("NumberOfLoci");
  std::vector<Node> arrays;
  for (const Node& raw : acquisition.children("Raw")) {
    if (described || raw["RawDataTime"]) arrays.push_back(raw["RawData"]);
  }
  // Frequency bands and spectra.
  for (const Node& group : described ? acquisition["Processed"].groups() : std::vector<Node>()) {
    for (const Node& array : group.children(group.name().starts_with("Fbe") ? "FbeData" : "SpectraData")) {
      if (array.dims().size() > 1) arrays.push_back(array);
    }
  }
  return dataset_paths(arrays);
}

/// "RawData", "FbeData" or "SpectraData", with which the names of the stamps and of the unit begin.
std::string kind_of(const Node& samples) { return samples.name().substr(0, samples.name().find('[')); }

void describe_time(const Node& samples, Role role, Description& found) {
  const Node group = samples.parent();
  const Node times = group[kind_of(samples) + "Time"];
  Series list = stamps(times, "us").since(0);
  found.set_rate(role, measured(group, "OutputDataRate"));  // PulseRate is the laser's.
  const bool own_times = samples.has_attribute("PartStartTime");
  const Node part = own_times ? samples : times;
  found.set_start_time(part, "PartStartTime", own_times ? Standing::stated : Standing::supporting);
  if (role == Role::sample) {
    found.set_stamps(list);
    return found.set_end_time(parse_time(part.text("PartEndTime")), origin_of(part, "PartEndTime"));
  }
  if (list.size == 0 || !std::isfinite(list.coordinate(0))) return;
  found.set_start_time({list.coordinate(0), list.origin});
  list.offset = -list.coordinate(0);
  found.set_coordinates(role, list);
}

/// (time, locus, frequency).
void describe_spectra(const Node& samples, Description& found) {
  found.set_axes({StoredRole::frame, StoredRole::vector, StoredRole::sample});
  describe_time(samples, Role::frame, found);
  const Fact first = measured(samples, "StartFrequency");
  const Fact last = measured(samples, "EndFrequency");
  Axis frequencies{.size = found.size(Role::sample), .start = first.value.value_or(0), .unit = "Hz"};
  if (first.value && last.value > first.value && frequencies.size > 1) {
    frequencies.step = (*last.value - *first.value) / static_cast<double>(frequencies.size - 1);
  }
  found.set_axis(Role::sample, frequencies, origin_of(samples, "StartFrequency, EndFrequency"));
}

void describe(const Node& root, const Node& samples, Description& found) {
  const Node acquisition = root["Acquisition"];
  const Node group = samples.parent();
  if (kind_of(samples) == "SpectraData" && found.dims.size() == 3) {
    describe_spectra(samples, found);
  } else {
    const Node named = samples.has_attribute("Dimensions") ? samples : group;
    found.set_named_axes(words_of(named.texts("Dimensions")), origin_of(named, "Dimensions"));
    found.set_time_major();
    const Node counted = group.has_attribute("NumberOfLoci") ? group : acquisition;
    found.set_length(Role::vector, fact(counted, "NumberOfLoci").supporting());
    describe_time(samples, Role::sample, found);
  }
  const Fact spacing = measured(acquisition, "SpatialSamplingInterval");
  const Fact exact = fact(group, exact_start);
  const Fact first = fact(group, "StartLocusIndex").times(spacing);
  found.set_step(Role::vector, spacing);
  found.set_start(Role::vector, exact.value ? exact : first);
  found.set_start(Role::vector, fact(acquisition, "StartLocusIndex").times(spacing).fallback());
  claim_gauge_length(measured(acquisition, "GaugeLength"), found);
  claim_quantity(group.text("RawDescription"), origin_of(group, "RawDescription"), found);
  found.set_unit(samples.has_attribute(kind_of(samples) + "Unit") ? samples : group, kind_of(samples) + "Unit");
}

/// That of a stored number. An unknown one has been kept.
Unit unit_of(const Node& node, const char* attribute) {
  return parse_stored_unit(unit_beside(node, attribute)).value_or(Unit{});
}

bool shares_acquisition(const Node& raw) {
  return raw.parent().children("Raw").size() > 1 || !raw.parent()["Processed"].child_names().empty();
}

/// The times of the whole measurement move with a clock that the config corrects.
void correct_clock(WriteBack& file, const Node& node, const char* attribute) {
  const std::optional<std::int64_t> stated = parse_time(node.text(attribute));
  if (stated) file.update_text(node, attribute, prodml_time(file.corrected(*stated)));
}

void write_time(WriteBack& file, const Node& raw) {
  const Index size = file.after().axes.sample.size;
  const double step = file.even_step(Role::sample);
  if (size == 1) file.refuse("PRODML's readers need two samples to tell the step");
  const Node times = raw["RawDataTime"];
  file.update_number(raw, "OutputDataRate", unit_of(raw, "OutputDataRate").from_base(1 / step));
  const Node acquisition = raw.parent();
  if (acquisition.children("Raw").size() == 1 && measured(acquisition, "MaximumFrequency").value > 0.5 / step) {
    file.update_number(acquisition, "MaximumFrequency", unit_of(acquisition, "MaximumFrequency").from_base(0.5 / step));
  }
  file.replace_series<std::int64_t>(times, size,
                                    [&file](Index i) { return whole_microseconds(file.instant(i)) / 1000; });
  for (const char* unit : {"Uom", "uom", "unit", "units"}) file.update_text(times, unit, "us");
  file.update_number(times, "Count", static_cast<double>(size));
  if (file.restated(Role::sample)) {
    for (const char* limit : {"StartTime", "EndTime"}) correct_clock(file, times, limit);
    if (!shares_acquisition(raw)) correct_clock(file, acquisition, "MeasurementStartTime");
  }
  for (const Node& part : {file.samples(), times}) {
    file.update_text(part, "PartStartTime", prodml_time(file.instant(0)));
    file.update_text(part, "PartEndTime", prodml_time(file.instant(size - 1)));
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
  const Unit unit = unit_of(acquisition, "SpatialSamplingInterval");
  file.update_number(acquisition, "SpatialSamplingInterval", unit.from_base(step));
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
  if (kind_of(file.samples()) != "RawData") file.refuse("processed data share their times and loci with other bands");
  const Node raw = file.samples().parent();
  if (file.changed(Role::sample)) write_time(file, raw);
  if (file.changed(Role::vector)) write_loci(file, raw);
  file.update_number(file.samples(), "Count", static_cast<double>(count(file.after().shape())));
}

void write_quantity(WriteBack& file) {
  if (!file.after().same_quantity) file.update_text(file.samples().parent(), "RawDescription", "");
}

}  // namespace

std::string prodml_time(std::int64_t nanoseconds) {
  return format_time(whole_microseconds(nanoseconds)).substr(0, 26) + "+00:00";
}

extern const Format prodml{"prodml", find, describe, nullptr, write_axes, write_quantity};

}  // namespace framepipe::formats
