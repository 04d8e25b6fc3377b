// Multi Channel Systems: analog streams, with a table that describes each channel.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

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

/// For each row of the samples, the line of the table that describes it.
std::vector<std::size_t> lines_by_row(const Node& table) {
  const std::vector<double> rows = column(table, "RowIndex");
  std::vector<std::size_t> lines(rows.empty() ? column(table, "Tick").size() : rows.size());
  std::iota(lines.begin(), lines.end(), 0);
  if (rows.empty()) return lines;
  const auto damaged = [&] { table.fail("does not name each row once in RowIndex. The file is damaged."); };
  if (std::ranges::any_of(rows, [](double row) { return std::isnan(row); })) damaged();
  std::ranges::sort(lines, {}, [&](std::size_t line) { return rows[line]; });
  for (std::size_t row = 0; row < lines.size(); ++row) {
    if (rows[lines[row]] != static_cast<double>(row)) damaged();
  }
  return lines;
}

void describe_channels(const Node& table, Description& found) {
  const std::vector<double> factors = column(table, "ConversionFactor");
  const std::vector<double> exponents = column(table, "Exponent");
  const std::vector<double> zeros = column(table, "ADZero");
  const std::vector<std::string> units = labels_of(table.column("Unit"));
  const std::vector<std::string> labels = labels_of(table.column(table.column("Label") ? "Label" : "ChannelID"));
  std::vector<double> scale;
  std::vector<double> offset;
  std::set<std::string> calibrated_units;
  for (const std::size_t line : lines_by_row(table)) {
    if (!labels.empty()) found.signal.vector_ids.push_back(labels[line]);
    if (factors.empty() || exponents.empty()) continue;
    scale.push_back(factors[line] * std::pow(10.0, exponents[line]));
    offset.push_back(zeros.empty() ? 0 : -zeros[line] * scale.back());
    if (!units.empty() && factors[line] != 0) calibrated_units.insert(units[line]);
  }
  if (calibrated_units.size() == 1) found.set_unit(*calibrated_units.begin(), table.path());
  found.set_calibration(std::move(scale), std::move(offset), table.path());
}

/// Each row has a segment's start in microseconds, and its first and last sample.
void describe_segments(const Node& table, Description& found) {
  const std::vector<double> numbers = table.numbers();
  std::vector<Break> segments;
  for (std::size_t i = 0; i + 2 < numbers.size(); i += 3) {
    const double first = numbers[i + 1];
    // A file that was cut short may list more than it holds.
    if (!(first >= 0 && first < static_cast<double>(found.size(Role::sample)))) continue;
    segments.push_back({static_cast<Index>(first), numbers[i] / 1e6});
  }
  std::ranges::stable_sort(segments, {}, &Break::point);
  if (!segments.empty()) found.set_start(Role::sample, {segments.front().coordinate, table.path()});
  found.set_segments(std::move(segments), table.path());
}

void describe(const Node& root, const Node& samples, Description& found) {
  const Node table = samples.parent()["InfoChannel"];
  const std::vector<double> ticks = column(table, "Tick");
  found.set_axes({StoredRole::vector, StoredRole::sample});
  found.set_length(Role::vector, {ticks.size(), "the length of " + table.path()});
  for (const double tick : std::set(ticks.begin(), ticks.end()))
    found.set_step(Role::sample, {tick / 1e6, table.path()});
  describe_segments(samples.parent()["ChannelDataTimeStamps"], found);
  const std::int64_t date = root["Data"].value("DateInTicks").value_or(StoredValue{}).integer.value_or(0);
  if (date > ticks_at_1970 && date - ticks_at_1970 < INT64_MAX / 100) {
    found.set_start_time((date - ticks_at_1970) * 100, "/Data@DateInTicks");
  }
  describe_channels(table, found);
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
