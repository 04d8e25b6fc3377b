#include "io/formats/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {
namespace {

/// NumPy's "not a time".
constexpr std::int64_t no_time = INT64_MIN;

/// A number near those of a list, even if one of them is wild or most were never written.
std::int64_t typical_integer(const Node& dataset, Index size, const std::vector<double>& markers) {
  std::vector<std::int64_t> probes;
  for (Index i = 0; i < 3; ++i) {
    const std::int64_t number = dataset.points<std::int64_t>((size - 1) * i / 2, 1)[0];
    if (number != no_time && std::ranges::count(markers, static_cast<double>(number)) == 0) probes.push_back(number);
  }
  if (probes.empty()) return 0;
  std::ranges::sort(probes);
  const std::int64_t middle = probes[probes.size() / 2];
  return middle == 0 ? probes.back() : middle;
}

}  // namespace

std::string origin_of(const Node& node, const std::string& attribute) {
  return attribute.empty() ? node.path() : node.path() + "@" + attribute;
}

std::string unit_beside(const Node& node, const std::string& attribute) {
  constexpr std::array words{"units", "unit", "uom"};
  const std::string owner = lower_case(attribute);
  for (const std::string& name : node.attribute_names()) {
    std::string rest = lower_case(name);
    if (!rest.starts_with(owner)) continue;
    rest.erase(0, rest.find_first_not_of("._ ", owner.size()));
    if (std::ranges::find(words, rest) != words.end()) return node.text(name);
  }
  return "";
}

Fact fact(const Node& node, const std::string& attribute) {
  return {node.number(attribute), origin_of(node, attribute)};
}

Fact measured(const Node& node, const std::string& attribute) {
  Fact found = fact(node, attribute);
  if (found.value) return found.in(unit_beside(node, attribute));
  const std::string text = node.text(attribute);
  double number = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || !parse_unit(unit)) return found;
  return Fact{number, found.origin}.in(unit);
}

Series series(const Node& dataset, std::vector<double> markers) {
  const auto stored = hdf5::stored_type_of(dataset);
  const Dims dims = dataset.dims();
  Series found{dataset.path()};
  if (!stored || stored->type.complex || hdf5::is_ragged(dataset) || dims.empty()) return found;
  if (product(dims) == 0 || product(dims) != std::ranges::max(dims)) return found;
  found.size = product(dims);
  const Scalar scalar = stored->type.scalar;
  if (scalar == Scalar::f32)
    std::ranges::for_each(markers, [](double& marker) { marker = static_cast<float>(marker); });
  const auto is_marker = [markers](double number) { return std::ranges::find(markers, number) != markers.end(); };
  if (!is_integer(scalar)) {
    found.rounding = scalar == Scalar::f64 ? 0x1p-51 : scalar == Scalar::f32 ? 0x1p-22 : 0x1p-9;
    found.read = [dataset, is_marker](Index first, Index count, Index stride) {
      std::vector<double> numbers = dataset.points<double>(first, count, stride);
      std::ranges::replace_if(numbers, is_marker, NAN);
      return numbers;
    };
    return found;
  }
  found.base = typical_integer(dataset, found.size, markers);
  found.read = [dataset, is_marker, base = found.base](Index first, Index count, Index stride) {
    std::vector<double> numbers;
    numbers.reserve(static_cast<std::size_t>(count));
    for (const std::int64_t number : dataset.points<std::int64_t>(first, count, stride)) {
      std::int64_t offset = 0;
      const bool none = number == no_time || is_marker(static_cast<double>(number));
      numbers.push_back(none || __builtin_sub_overflow(number, base, &offset) ? NAN : static_cast<double>(offset));
    }
    return numbers;
  };
  return found;
}

Series stamps(const Node& dataset, const std::string& usual_unit) {
  const std::string unit = unit_beside(dataset);
  const bool is_time = parse_stored_unit(unit).value_or(Unit{}).base == "s";
  return series(dataset).in(is_time ? unit : usual_unit);
}

void Description::set_start_time(const Node& node, const std::string& attribute, Standing standing) {
  const std::string text = node.text(attribute);
  const std::optional<std::int64_t> instant = parse_time(text);
  set_start_time(instant, origin_of(node, attribute), standing);
  if (!instant && !claims::is_placeholder(text)) claims.set_aside({"start_time", text, "", origin_of(node, attribute)});
}

void Description::set_unit(const Node& node, const std::string& attribute) {
  if (signal.unit.empty()) unit_place = {node.path(), attribute};
  set_unit(node.text(attribute), origin_of(node, attribute));
}

std::vector<std::string> labels_of(const std::optional<StoredValue>& value) {
  if (!value) return {};
  std::vector<std::string> labels;
  for (const std::string& text : value->texts)
    labels.push_back(printable(text.substr(0, text.find_last_not_of(" \r\n") + 1)));
  for (const double number : value->numbers) labels.push_back(fmt::format("{}", number));
  return labels;
}

std::vector<std::string> words_of(const std::vector<std::string>& texts) {
  std::vector<std::string> words;
  for (const std::string& text : texts) {
    // An item of a list may hold blanks: "time step".
    const char* separators = texts.size() > 1 || text.find(',') != std::string::npos ? "," : " ";
    for (std::size_t begin = text.find_first_not_of(", "); begin != std::string::npos;) {
      const std::size_t end = text.find_first_of(separators, begin);
      words.push_back(text.substr(begin, end - begin));
      begin = text.find_first_not_of(", ", end);
    }
  }
  return words;
}

std::vector<std::string> dataset_paths(const std::vector<Node>& nodes) {
  std::vector<std::string> paths;
  for (const Node& node : nodes) {
    if (node.is_dataset()) paths.push_back(node.path());
  }
  return paths;
}

}  // namespace framepipe::formats
