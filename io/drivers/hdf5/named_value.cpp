#include "io/drivers/hdf5/named_value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/hdf5/choice.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/trail.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

Node only_dataset(const Node& root, const std::string& pattern) {
  const std::vector<Node> found = require_datasets(root, pattern, "`dataset`");
  if (found.size() == 1) return found[0];
  throw UsageError(
      fmt::format("{}: {} matches {} datasets, but a value comes from one. Set `dataset` to one, such as {}.",
                  root.file(), printable(pattern), found.size(), printable(found[0].path())));
}

Node owner_of_attribute(const Node& root, const ValueLocation& location) {
  const std::string object = location.object.empty() ? "/" : location.object;
  Node node = root[object];
  if (!node) throw UsageError(fmt::format("{}: has no object {}. Check `of`.", root.file(), printable(object)));
  if (node.has_attribute(location.attribute)) return node;
  const std::vector<std::string> names = node.attribute_names();
  throw UsageError(fmt::format(
      "{}: {} has no attribute '{}'. {}", root.file(), printable(object), printable(location.attribute),
      names.empty() ? "It has none at all: check `of`."
                    : fmt::format("Did you mean '{}'?", printable(nearest_name(location.attribute, names)))));
}

/// CF's markers and packing, which framepipe's own integer outputs share.
void unpack(const Node& dataset, StoredValue& value) {
  for (const char* attribute : {"_FillValue", "missing_value"}) {
    for (const double marker : dataset.numbers(attribute)) std::ranges::replace(value.numbers, marker, double{NAN});
  }
  const double scale = dataset.number("scale_factor").value_or(1);
  const double offset = dataset.number("add_offset").value_or(0);
  if (scale == 0 || (scale == 1 && offset == 0)) return;
  for (double& number : value.numbers) number = number * scale + offset;
  for (double& number : value.imaginary) number *= scale;
  value.integer.reset();
}

template <class T>
void pick_rows(std::vector<T>& values, Index rows, const std::vector<double>& wanted) {
  const Index width = std::ssize(values) / rows;
  std::vector<T> picked;
  for (const double row : wanted) {
    const auto first = values.begin() + static_cast<Index>(row) * width;
    picked.insert(picked.end(), first, first + width);
  }
  values = std::move(picked);
}

/// An NWB series lists the row of the electrode table that each of its channels is.
void follow_electrodes(const Node& root, const Node& column, const std::string& samples, StoredValue& value) {
  const Node table = root["general/extracellular_ephys/electrodes"];
  if (!table.is_group() || value.shape.empty() || value.shape[0] == 0) return;
  const Node own = table[column.name()];
  if (!own || own.identity() != column.identity()) return;
  const bool named = !samples.empty() && root[samples];
  const Node region = (named ? root[samples] : choose_samples(root, "").members.front()).parent()["electrodes"];
  const std::vector<double> wanted = region.numbers();
  if (wanted.empty()) return;
  const Index rows = value.shape[0];
  if (table[column.name() + "_index"]) column.fail("has several values per electrode. Give the values in the config.");
  if (!std::ranges::all_of(wanted, [&](double row) { return row >= 0 && row < static_cast<double>(rows); })) {
    region.fail(fmt::format("names electrodes that the {} rows of {} lack. Give the values in the config.", rows,
                            printable(column.path())));
  }
  pick_rows(value.numbers, rows, wanted);
  pick_rows(value.imaginary, rows, wanted);
  pick_rows(value.texts, rows, wanted);
  value.shape[0] = std::ssize(wanted);
  if (wanted[0] != 0) value.integer.reset();
}

}  // namespace

StoredValue read_hdf5_value(const std::string& path, const ValueLocation& location) {
  const hdf5::Trail trail;  // The value may lie behind a link to yet another file.
  const Node root = hdf5::open_file(path);
  const bool dataset = location.attribute.empty();
  const Node node = dataset ? only_dataset(root, location.object) : owner_of_attribute(root, location);
  std::optional<StoredValue> value = node.value(location.attribute);
  if (!value) {
    throw UsageError(fmt::format("{}: {} holds neither numbers nor text. Give the value itself in the config.", path,
                                 printable(formats::origin_of(node, location.attribute))));
  }
  value->unit = formats::unit_beside(node, location.attribute);
  if (dataset) {
    unpack(node, *value);
    follow_electrodes(root, node, location.samples, *value);
  }
  for (const auto& [file, stamp] : trail.files()) value->files.push_back(file);
  return std::move(*value);
}

}  // namespace framepipe
