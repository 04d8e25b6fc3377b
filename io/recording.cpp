#include "io/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/file_recording.hpp"
#include "io/hdf5/file.hpp"
#include "io/pipe/pipe.hpp"

namespace framepipe {
namespace {

void override_axis(const AxisOverride& given, Role role, Axis& axis, RecordingFacts& facts) {
  const std::string name = name_of(role);
  if (given.step) {
    axis.step = given.step;
    axis.coordinates.clear();
    facts.origins[name + "_step"] = "the config";
  }
  if (given.start) {
    for (double& coordinate : axis.coordinates) coordinate += *given.start - axis.start;
    for (Break& next : axis.breaks) next.coordinate += *given.start - axis.start;
    axis.start = *given.start;
    facts.origins[name + "_start"] = "the config";
  }
  if (!given.unit.empty()) axis.unit = given.unit;
  if (given.step && axis.unit.empty()) axis.unit = role == Role::vector ? "m" : "s";
  if (role == Role::sample && axis.unit == "s" && facts.origins.contains("sample_step")) {
    facts.origins["sample_rate"] = facts.origins["sample_step"];
  }
}

void check_lengths(const std::vector<Index>& lengths, const Shape& shape, const std::string& path) {
  if (std::ssize(lengths) != shape.vector && std::ssize(lengths) != shape.frame * shape.vector) {
    throw UsageError(
        fmt::format("{}: input.lengths has {} values, but there are {} vectors in each of {} frames. Give "
                    "one per vector.",
                    path, lengths.size(), shape.vector, shape.frame));
  }
  for (const Index length : lengths) {
    if (length >= 0 && length <= shape.sample) continue;
    throw UsageError(
        fmt::format("{}: input.lengths holds {}, but lengths must be 0 to {}.", path, length, shape.sample));
  }
}

hdf5::Node only_dataset(const hdf5::Node& root, const std::string& pattern) {
  const std::vector<hdf5::Node> found = require_datasets(root, pattern, "`dataset`");
  if (found.size() == 1) return found[0];
  throw UsageError(
      fmt::format("{}: {} matches {} datasets, but a value comes from one. Set `dataset` to one, such as {}.",
                  root.file(), printable(pattern), found.size(), printable(found[0].path())));
}

}  // namespace

void apply_overrides(const InputOptions& options, const std::string& path, Signal& signal, Decoding& decoding,
                     RecordingFacts& facts) {
  for (const Role role : all_roles) override_axis(options.overrides[role], role, signal.axes[role], facts);
  if (options.start_time) {
    signal.start_time = options.start_time;
    facts.origins["start_time"] = "the config";
  }
  if (const auto& given = options.tolerance) {
    signal.clock_tolerance = given->value * (given->unit.empty() ? std::abs(signal.axes.sample.step.value_or(1)) : 1);
  }
  if (options.lengths.empty()) return;
  check_lengths(options.lengths, signal.shape(), path);
  if (decoding.lengths.empty()) decoding.lengths = options.lengths;
  for (std::size_t i = 0; i < decoding.lengths.size(); ++i) {
    decoding.lengths[i] = std::min(decoding.lengths[i], options.lengths[i % options.lengths.size()]);
  }
}

std::unique_ptr<Recording> open_recording(const std::string& path, const InputOptions& options) {
  if (is_stream(path)) return open_stream(path, options);
  return std::make_unique<FileRecording>(path, options);
}

StoredValue read_value(const std::string& path, const ValueLocation& location) {
  if (is_stream(path)) {
    throw UsageError("A pipe has no datasets or attributes. Give the value itself, or name an HDF5 file with `file:`.");
  }
  const hdf5::Node root = hdf5::open_file(path);
  const std::string object = location.object.empty() ? "/" : location.object;
  const hdf5::Node node = location.attribute.empty() ? only_dataset(root, object) : root[object];
  if (!node) throw UsageError(fmt::format("{}: has no object {}. Check `of`.", path, printable(object)));
  if (!location.attribute.empty() && !node.has_attribute(location.attribute)) {
    const std::vector<std::string> names = node.attribute_names();
    throw UsageError(fmt::format(
        "{}: {} has no attribute '{}'. {}", path, printable(object), printable(location.attribute),
        names.empty() ? "It has none at all: check `of`."
                      : fmt::format("Did you mean '{}'?", printable(nearest_name(location.attribute, names)))));
  }
  std::optional<StoredValue> value = node.value(location.attribute);
  if (!value) {
    throw UsageError(fmt::format("{}: {} holds neither numbers nor text. Give the value itself in the config.", path,
                                 printable(formats::origin_of(node, location.attribute))));
  }
  return std::move(*value);
}

}  // namespace framepipe
