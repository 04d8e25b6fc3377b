#include "io/write/csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/drivers/companions.hpp"
#include "io/json_attributes.hpp"
#include "io/sidecar.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/companions.hpp"
#include "io/write/guards.hpp"
#include "io/write/writer.hpp"

namespace framepipe {
namespace {

using nlohmann::json;

constexpr std::size_t bytes_per_write = 1 << 18;

/// A spreadsheet takes a cell for a formula or a number by its start, and for text after an apostrophe.
std::string text_cell(const std::string& name) {
  std::string text = printable(name);
  if (text.find_first_of("=+-@.0123456789 ") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// With the fewest digits that give the same number back.
template <class T>
void add_number(std::string& text, T number) {
  std::array<char, 32> digits{};
  if (std::isnan(number)) number = std::abs(number);
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

template <class T>
T value_in(const SideArray& column, Index place) {
  T value{};
  std::memcpy(&value, column.bytes.data() + place * Index{sizeof value}, sizeof value);
  return value;
}

void add_cells(std::string& text, const SideArray& column, Index row) {
  for (Index place = row * column.type.parts(); place < (row + 1) * column.type.parts(); ++place) {
    if (column.type.scalar == Scalar::f32) {
      add_number(text, value_in<float>(column, place));
    } else if (column.type.scalar == Scalar::f64) {
      add_number(text, value_in<double>(column, place));
    } else if (column.name == std::string_view("time")) {
      text += format_time(value_in<std::int64_t>(column, place));
    } else {
      add_number(text, value_in<Index>(column, place));
    }
    text += ',';
  }
}

std::optional<json> sidecar_of(const std::string& table) {
  const std::string path = sidecar_path(table);
  if (!stamp_of(path).regular) return std::nullopt;
  const Descriptor file = open_to_read(path);
  const std::string text = read_text({file.number(), path});
  if (text.find("\"framepipe_fingerprint\"") == std::string::npos) return std::nullopt;
  json about = parse_json_object(text, path);
  return text_in(about, "format") == "csv" ? std::optional(std::move(about)) : std::nullopt;
}

void check_sidecar(const std::string& table) {
  check_companion(table, sidecar_path(table), "description", [&] { return sidecar_of(table).has_value(); });
}

std::optional<std::string> fingerprint_of(const std::string& table) {
  const std::optional<json> about = sidecar_of(table);
  if (!about || number_in(*about, "file_bytes") != static_cast<double>(stamp_of(table).bytes)) return std::nullopt;
  return text_in(*about, "framepipe_fingerprint");
}

}  // namespace

void check_csv(const OutputOptions& options, const InputSource* input) {
  check_place(options.path, options.overwrite);
  check_spares_inputs(options, input);
  check_sidecar(options.path);
}

CsvFile::CsvFile(OutputOptions options, const InputSource* input)
    : options_(std::move(options)),
      rights_(origin_of(input).public_rights),
      file_(options_.path, options_.inputs, rights_) {}

void CsvFile::write(std::string_view text) {
  write_text(file_.file(), bytes_, text);
  bytes_ += std::ssize(text);
}

void CsvFile::write_header(std::span<const SideArray> columns, const std::vector<CsvIndex>& indices) {
  std::string text;
  for (const CsvIndex& index : indices) text += text_cell(index.name) + ',';
  for (const SideArray& column : columns) {
    names_.push_back(column.name);
    for (const char* part : column.type.complex ? std::vector{"_real", "_imag"} : std::vector{""}) {
      text += text_cell(column.name + part) + ',';
    }
  }
  text.back() = '\n';
  write(text);
}

void CsvFile::append(std::span<const SideArray> columns, const std::vector<CsvIndex>& indices) {
  const std::vector<Index>& shape = columns.front().shape;
  for (const SideArray& column : columns) {
    const Scalar scalar = column.type.scalar;
    if (column.shape == shape && (scalar == Scalar::i64 || scalar == Scalar::f32 || scalar == Scalar::f64)) continue;
    throw RunError(options_.path + ": the column " + printable(column.name) +
                   " has a shape or type that CSV cannot hold beside the others. Leave output.tables out.");
  }
  if (bytes_ == 0) write_header(columns, indices);
  std::vector<const SideArray*> cells;
  for (const std::string& name : names_) {
    const auto found = std::ranges::find(columns, name, &SideArray::name);
    cells.push_back(found != columns.end() ? &*found : nullptr);
  }

  const Index rows = std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{});
  std::string text;
  for (Index row = 0; row < rows; ++row) {
    Index stride = rows;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      stride /= shape[i];
      add_number(text, indices[i].first + row / stride % shape[i]);
      text += ',';
    }
    for (const SideArray* column : cells) column != nullptr ? add_cells(text, *column, row) : text.push_back(',');
    text.back() = '\n';
    if (text.size() < bytes_per_write) continue;
    write(text);
    text.clear();
  }
  write(text);
}

void CsvFile::publish(const std::string& fingerprint, const std::vector<std::string>& history) {
  json about;
  about["format"] = "csv";
  about["file_bytes"] = bytes_;
  about["history"] = history;
  about["framepipe_fingerprint"] = fingerprint;
  PendingFile sidecar(sidecar_path(options_.path), options_.inputs, rights_);
  write_text(sidecar.file(), 0, format_json(about));
  sidecar.seal(true, options_.sync);
  file_.seal(options_.overwrite, options_.sync);
  check_sidecar(options_.path);
  check_place(options_.path, options_.overwrite);
  // A table never stands beside the fingerprint of another.
  if (options_.overwrite) remove_if_there(file_.file().path);
  sidecar.appear(true, options_.sync);
  file_.appear(false, options_.sync);
}

/// It takes no samples, and only tells which tables are framepipe's.
const Writer& csv_writer() {
  static const Writer writer{.probe = [](const OutputOptions& /*options*/) { return false; },
                             .read_fingerprint = fingerprint_of,
                             .format = "csv",
                             .companions = [](const std::string& path) { return std::vector{sidecar_path(path)}; }};
  return writer;
}

}  // namespace framepipe
