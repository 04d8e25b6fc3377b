// ASN OptoDAS. Its metadata are datasets.
#include <algorithm>
#include <cmath>

#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  const bool known = root["header/dt"] && (root["fileVersion"] || root["acqSpec"] || root["cableSpec"]);
  return known ? dataset_paths({root["data"]}) : std::vector<std::string>();
}

Node sensitivities_of(const Node& header) { return header[header["sensitivities"] ? "sensitivities" : "sensitivity"]; }

/// One value, or one per channel. Several units come as several rows, of which the first counts.
std::vector<double> divisors(const Node& header, Index channels) {
  const Node table = sensitivities_of(header);
  std::vector<double> values = table.numbers();
  std::ranges::replace_if(
      values, [](double value) { return !std::isnormal(value); }, 1);  // 0 stands for none.
  if (values.size() <= 1) return {values.empty() ? 1 : values[0]};
  if (std::ssize(values) != channels) values.resize(static_cast<std::size_t>(table.dims().back()));
  return values;
}

void describe_calibration(const Node& header, Description& found) {
  std::vector<double> scale = divisors(header, found.size(Role::vector));
  found.set_unit(header["unit"]);
  if (std::any_of(scale.begin(), scale.end(), [](double divisor) { return divisor != 1; })) {
    // Phase becomes strain, and its rate strain rate.
    const std::string phase = found.signal.unit;
    const bool rate = phase.find("/s") != std::string::npos || phase.find("(s") != std::string::npos;
    const std::string per = header[header["sensitivityUnits"] ? "sensitivityUnits" : "sensitivityUnit"].text();
    found.signal.unit = per.find("strain") == std::string::npos ? "" : rate ? "strain/s" : "strain";
  }
  const double factor = header["dataScale"].number().value_or(1);
  for (double& value : scale) value = factor / value;
  found.set_calibration(std::move(scale), {}, "/header/dataScale / " + sensitivities_of(header).path());
}

/// The header also gives each dimension a range of indices, and the size of one in a unit.
struct DimensionRange {
  Node group;
  std::string unit;

  DimensionRange(const Node& header, bool of_time) {
    const std::vector<std::string> names = header["dimensionNames"].texts();
    const std::vector<std::string> units = header["dimensionUnits"].texts();
    const std::size_t d = (!names.empty() && !claims::names_time(names[0])) == of_time ? 1 : 0;
    group = header["dimensionRanges/dimension" + std::to_string(d)];
    if (d < units.size()) unit = units[d];
  }

  Fact step() const { return fact(group["unitScale"]).in(unit); }
};

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  const Node header = root["header"];
  const Series channels = series(header["channels"]);
  found.set_named_axes(header["dimensionNames"].texts(), "/header/dimensionNames");
  found.set_time_major();
  claim_gauge_length(fact(header["gaugeLength"]), found);
  claim_quantity(header["name"].text(), "/header/name", found);
  found.set_length(Role::vector, {channels.size, "the length of /header/channels"});

  const DimensionRange time(header, true);
  found.set_step(Role::sample, measured(header["dt"]));
  found.set_step(Role::sample, time.step());
  found.set_start(Role::sample, fact(time.group["min"]).times(time.step()));
  found.set_start_time(fact(header["time"]));
  if (product(header["missingSamples"].dims()) > 0 && !header["missingSamples"].dims().empty()) {
    found.claims.dispute("sample_step",
                         "/header/missingSamples lists lost samples, so the others may not be evenly spaced");
  }

  // dx is the spacing before channels were left out.
  const DimensionRange distance(header, false);
  const Fact dx = distance.unit.empty() || distance.unit == "m" ? measured(header["dx"])
                  : distance.step().value                       ? distance.step()
                                                                : fact(header["dx"]).in(distance.unit);
  if (dx.value) found.set_coordinates(Role::vector, channels.times(*dx.value).in(dx.unit.value_or("m")));
  if (channels.size == 0) found.set_step(Role::vector, dx);
  describe_calibration(header, found);
}

void write_scale(WriteBack& file) {
  if (!file.calibrated()) return;
  const Node header = file.root()["header"];
  if (!header["dataScale"] && file.scale() != 1) file.refuse("the file has no dataScale to hold output.scale");
  file.replace_all(header["dataScale"], file.scale());
  file.replace_all(sensitivities_of(header), 1);
  // Applying the sensitivities changes the unit too.
  if (header["unit"].text() != file.after().unit) file.replace_text(header["unit"], file.after().unit);
  const std::vector<double> applied = divisors(header, file.before().axes.vector.size);
  if (std::ranges::any_of(applied, [](double divisor) { return divisor != 1; })) file.replace_text(header["name"], "");
}

void write_quantity(WriteBack& file) {
  if (!file.after().same_quantity) file.replace_text(file.root()["header/name"], "");
}

}  // namespace

extern const Format optodas{"optodas", find, describe, write_scale, nullptr, write_quantity};

}  // namespace framepipe::formats
