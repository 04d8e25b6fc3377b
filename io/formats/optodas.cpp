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
  if (values.size() <= 1) return {values.empty() || !std::isnormal(values[0]) ? 1 : values[0]};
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

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  const Node header = root["header"];
  found.set_named_axes(header["dimensionNames"].texts(), "/header/dimensionNames");
  found.set_time_major();
  found.set_step(Role::sample, fact(header["dt"]));
  found.set_start_time(fact(header["time"]));
  // dx is the spacing before channels were left out.
  if (const auto dx = header["dx"].number())
    found.set_coordinates(Role::vector, header["channels"], *dx, "m", rounding_only);
  if (!header["channels"]) found.set_step(Role::vector, fact(header["dx"]));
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
