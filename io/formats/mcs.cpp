// Multi Channel Systems: analog streams, with a table that describes each channel.
#include <cmath>

#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

/// .NET counts 100 ns ticks from the year 1.
constexpr std::int64_t ticks_at_1970 = 621'355'968'000'000'000;

std::vector<std::string> find(const Node& root) {
  if (!root.has_attribute("McsHdf5ProtocolType")) return {};
  std::vector<Node> streams;
  for (const Node& recording : root["Data"].children("Recording_")) {
    for (const Node& stream : recording["AnalogStream"].children("Stream_")) streams.push_back(stream["ChannelData"]);
  }
  return dataset_paths(streams);
}

std::vector<double> column(const Node& table, const std::string& name) {
  return table.column(name).value_or(StoredValue{}).numbers;
}

void describe_calibration(const Node& table, Description& found) {
  const std::vector<double> factors = column(table, "ConversionFactor");
  const std::vector<double> exponents = column(table, "Exponent");
  const std::vector<double> zeros = column(table, "ADZero");
  const std::vector<double> rows = column(table, "RowIndex");
  const std::size_t channels = factors.size();
  if (channels == 0 || exponents.empty()) return;
  std::vector<double> scale(channels);
  std::vector<double> offset(channels);
  std::vector<bool> seen(channels);
  for (std::size_t i = 0; i < channels; ++i) {
    const double place = rows.empty() ? static_cast<double>(i) : rows[i];
    if (!(place >= 0 && place < static_cast<double>(channels)) || seen[static_cast<std::size_t>(place)]) {
      table.fail("does not name each row once in RowIndex. The file is damaged.");
    }
    const auto row = static_cast<std::size_t>(place);
    seen[row] = true;
    scale[row] = factors[i] * std::pow(10.0, exponents[i]);
    offset[row] = zeros.empty() ? 0 : -zeros[i] * scale[row];
  }
  found.set_calibration(std::move(scale), std::move(offset), table.path());
  const std::vector<std::string> units = table.column("Unit").value_or(StoredValue{}).texts;
  if (!units.empty()) found.set_unit(units[0].substr(0, units[0].find_first_of(" \r\n")), table.path());
}

void describe(const Node& root, const Node& samples, Description& found) {
  const Node table = samples.parent()["InfoChannel"];
  found.set_axes({StoredRole::vector, StoredRole::sample});
  const std::vector<double> ticks = column(table, "Tick");
  if (!ticks.empty()) found.set_step(Role::sample, {ticks[0] / 1e6, table.path()});
  const Node segments = samples.parent()["ChannelDataTimeStamps"];
  found.set_start(Role::sample, fact(segments).times(1e-6));
  if (product(segments.dims()) > 3)
    found.notes.push_back(segments.path() + " lists several segments; they are read as one");
  const std::int64_t date = root["Data"].value("DateInTicks").value_or(StoredValue{}).integer.value_or(0);
  if (date > ticks_at_1970 && date - ticks_at_1970 < INT64_MAX / 100) {
    found.set_start_time((date - ticks_at_1970) * 100, "/Data@DateInTicks");
  }
  describe_calibration(table, found);
}

void write_scale(WriteBack& file) {
  if (!file.calibrated()) return;
  const Node table = file.samples().parent()["InfoChannel"];
  // The factor is an integer, so it gets nine digits.
  const double exponent = file.scale() == 1 ? 0 : std::floor(std::log10(std::abs(file.scale()))) - 8;
  file.set_column(table, "ConversionFactor", {std::round(file.scale() / std::pow(10.0, exponent))});
  file.set_column(table, "Exponent", {exponent});
  file.set_column(table, "ADZero", {0});
}

void write_quantity(WriteBack& file) {
  file.set_text_column(file.samples().parent()["InfoChannel"], "Unit", file.after().unit);
}

}  // namespace

extern const Format mcs{"mcs", find, describe, write_scale, nullptr, write_quantity};

}  // namespace framepipe::formats
