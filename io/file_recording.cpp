#include "io/file_recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/unwritten.hpp"
#include "io/hdf5/file.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// A stack may give the same note for each of its members.
constexpr std::size_t most_notes = 8;

std::string summary(const ArrayFacts& array) {
  return fmt::format("{}, {}", to_string(array.dims), name_of(array.type));
}

/// Only vectors may differ in length: 1-D datasets, and the rows of variable-length ones.
bool can_stack(const ArrayFacts& a, const ArrayFacts& b) {
  if (a.type != b.type || !std::equal(a.dims.begin(), a.dims.end() - 1, b.dims.begin(), b.dims.end() - 1)) return false;
  return a.dims.back() == b.dims.back() || a.dims.size() == 1 || (!a.lengths.empty() && !b.lengths.empty());
}

/// Steps that are measured from lists of times never agree exactly.
bool steps_differ(const Axis& a, const Axis& b) {
  return a.step && b.step && std::abs(*a.step - *b.step) > 1e-3 * std::abs(*a.step);
}

/// The role that `stated` gives to the fastest dimension of `role` in `actual`.
std::optional<Role> stated_role(const ArrayLayout& stated, const ArrayLayout& actual, Role role) {
  const std::vector<std::size_t> dimensions = actual.dimensions_of(stored_role(role));
  if (dimensions.empty()) return stated.dimensions_of(stored_role(role)).empty() ? std::optional(role) : std::nullopt;
  const StoredRole other = stated.axes[dimensions.back()];
  if (other == StoredRole::complex || stated.dimensions_of(other).back() != dimensions.back()) return std::nullopt;
  return static_cast<Role>(other);
}

/// Makes `axis`, whose size is final, begin `skipped` points later. Coordinates that no longer fit are dropped.
void skip_points(Axis& axis, Index skipped, bool one_dimension) {
  std::vector<double>& coordinates = axis.coordinates;
  if (one_dimension && skipped >= 0 && skipped + axis.size <= std::ssize(coordinates)) {
    coordinates = {coordinates.begin() + skipped, coordinates.begin() + skipped + axis.size};
  }
  if (std::ssize(coordinates) != axis.size) coordinates.clear();
  axis.start = coordinates.empty() ? axis.start + static_cast<double>(skipped) * axis.step.value_or(0) : coordinates[0];
}

}  // namespace

FileRecording::FileRecording(const std::string& path, const InputOptions& options)
    : options_(options),
      root_(hdf5::open_file(path)),
      choice_(choose_samples(root_, options.dataset)),
      calibrated_(options.calibrate) {
  const hdf5::Trail trail;
  context_.watch(root_);
  reader_ = open_members(choice_.members);
  if (product(array().dims) == 0 || choice_.members[0].has_attribute("MATLAB_empty")) {
    choice_.members[0].fail(fmt::format("is empty ({}). Choose another input.dataset or file.", summary(array())));
  }
  const formats::Description found = describe(options);
  open_imaginary(options.imaginary.empty() ? found.imaginary : options.imaginary);
  choose_layout(found, options);
  signal_ = found.signal;
  stored_ = array().type.scalar;
  signal_.type = {type_to_read(array(), stored_),
                  array().type.complex || !layout_.dimensions_of(StoredRole::complex).empty()};
  signal_.dimensions = layout_.signal_dimensions();
  facts_.origins.insert(found.origins.begin(), found.origins.end());
  const ArrayLayout stated(found.axes.empty() ? layout_.axes : found.axes, array().dims);
  adopt_axes(found, stated);
  adopt_calibration(found.decoding, stated);
  adopt_lengths();
  unit_place_ = found.unit_place;

  facts_.format = choice_.format == nullptr ? "unknown" : choice_.format->name;
  facts_.dataset = {choice_.path, array().dims, name_of(array().type)};
  facts_.axes = layout_.axes;
  facts_.origins["dataset"] = choice_.origin;
  if (!options.axes.empty()) facts_.origins["axes"] = "input.axes";
  facts_.origins.emplace("axes", "the default");
  for (const std::vector<std::string>& notes : {choice_.notes, found.notes, context_.notes}) {
    for (std::size_t i = 0; i < std::min(notes.size(), most_notes); ++i) facts_.notes.push_back(printable(notes[i]));
  }
  context_.watch(trail, options.overrides.sample.step.has_value());
  facts_.other_files = context_.other_files();
  if (facts_.format == "framepipe") {
    for (const Node& child : root_.children()) {
      if (child.is_group()) facts_.tables.push_back(printable(child.path()));
    }
  }
  apply_overrides(options, path, signal_, decoding_, facts_);
}

ReaderPointer FileRecording::open_members(const std::vector<Node>& members) {
  std::vector<ReaderPointer> readers;
  for (const Node& member : members) {
    check_interrupt();
    readers.push_back(open_array(member, context_));
    const ArrayFacts& first = readers.front()->facts();
    const ArrayFacts& last = readers.back()->facts();
    if (!can_stack(first, last)) {
      throw UsageError(fmt::format("{}: cannot stack {} ({}) on {} ({}). Narrow the pattern in input.dataset.", path(),
                                   printable(member.path()), summary(last), printable(members[0].path()),
                                   summary(first)));
    }
  }
  return choice_.stacked() ? stack_arrays(std::move(readers)) : std::move(readers[0]);
}

formats::Description FileRecording::describe(const InputOptions& options) const {
  const auto describe_member = [&](const Node& member) {
    formats::Description found{Dims(array().dims.begin() + (choice_.stacked() ? 1 : 0), array().dims.end()),
                               std::ssize(choice_.members)};
    if (choice_.format != nullptr) choice_.format->describe(root_, member, found);
    return found;
  };
  formats::Description found = describe_member(choice_.members[0]);
  const bool has_calibration = calibrated_ && choice_.format != nullptr && choice_.format->write_scale != nullptr;
  // A stack that the format itself defines has one rate.
  const bool rates_may_differ = !options.dataset.empty() && !options.overrides.sample.step;
  for (std::size_t i = 1; (has_calibration || rates_may_differ) && i < choice_.members.size(); ++i) {
    const formats::Description other = describe_member(choice_.members[i]);
    const auto refuse = [&](const char* difference, const char* setting) {
      throw UsageError(fmt::format("{}: cannot stack {} on {}, which {}. Narrow the pattern, or set {}.", path(),
                                   printable(choice_.members[i].path()), printable(choice_.members[0].path()),
                                   difference, setting));
    };
    if (has_calibration && other.decoding != found.decoding)
      refuse("is calibrated differently", "input.calibrate: false");
    if (rates_may_differ && steps_differ(found.signal.axes.sample, other.signal.axes.sample)) {
      refuse("has another sample rate", "input.sample_rate");
    }
  }
  if (choice_.stacked() && !found.axes.empty()) {
    found.axes.insert(found.axes.begin(), found.axes.size() == 1 ? StoredRole::vector : StoredRole::frame);
  }
  if (const Node& samples = choice_.members[0]; samples.has_attribute("framepipe_unit")) {
    found.signal.unit = printable(samples.text("framepipe_unit"));
    found.origins["unit"] = formats::origin_of(samples, "framepipe_unit");
  }
  found.signal.history = root_.value("framepipe_history").value_or(StoredValue{}).texts;
  for (const Node& node : {root_, choice_.members[0]}) {
    try {
      node.attribute_names();
    } catch (const RunError& error) {
      if (choice_.format != nullptr) throw;
      found.notes.push_back(fmt::format("any format or calibration in the attributes is ignored: {}", error.what()));
    }
  }
  return found;
}

void FileRecording::open_imaginary(const std::string& pattern) {
  if (pattern.empty()) return;
  imaginary_ = require_datasets(root_, pattern, "input.imaginary");
  ReaderPointer imaginary = open_members(imaginary_);
  const ArrayFacts& other = imaginary->facts();
  if (array().type.complex || other.type != array().type || other.dims != array().dims ||
      other.lengths != array().lengths || imaginary_.size() != choice_.members.size()) {
    throw UsageError(
        fmt::format("{}: input.imaginary ({}) and input.dataset ({}) must be real, and alike in shape and type.",
                    path(), summary(other), summary(array())));
  }
  reader_ = pair_arrays(std::move(reader_), std::move(imaginary));
  facts_.origins["imaginary"] = pattern;
}

void FileRecording::choose_layout(const formats::Description& found, const InputOptions& options) {
  const Dims& dims = array().dims;
  const auto& axes = !options.axes.empty() ? options.axes
                     : !found.axes.empty() ? found.axes
                                           : default_axes(dims.size());
  if (axes.size() != dims.size()) {
    throw UsageError(fmt::format("{}: input.axes has {} roles, but {} has {} dimensions ({}). Give one role for each.",
                                 path(), axes.size(), printable(choice_.path), dims.size(), to_string(dims)));
  }
  layout_ = ArrayLayout(axes, dims);
  const std::vector<std::size_t> parts = layout_.dimensions_of(StoredRole::complex);
  if (!parts.empty() && (parts.size() > 1 || dims[parts[0]] != 2 || array().type.complex)) {
    throw UsageError(
        fmt::format("{}: `complex` in input.axes must mark one dimension of length 2 of real numbers, but "
                    "{} is {}.",
                    path(), printable(choice_.path), summary(array())));
  }
  reinterpreted_ = !found.axes.empty() && axes != found.axes;
  const bool same_time =
      stated_role({found.axes.empty() ? axes : found.axes, dims}, layout_, Role::sample) == Role::sample;
  const std::array<Index, 2> trim = options.trim.value_or(same_time ? found.trim : std::array<Index, 2>{});
  if (trim == std::array<Index, 2>{}) return;
  const std::vector<std::size_t> time = layout_.dimensions_of(StoredRole::sample);
  const Index rows = time.empty() ? 1 : dims[time.back()];
  if (std::min(trim[0], trim[1]) < 0 || trim[0] >= rows || trim[1] >= rows - trim[0]) {
    throw UsageError(fmt::format("{}: input.trim [{}, {}] leaves nothing of blocks of {} samples. Trim less.", path(),
                                 trim[0], trim[1], rows));
  }
  layout_.used[time.back()] = {trim[0], rows - trim[1]};
}

/// What the format knows about a dimension stays with that dimension, whichever role the config gives it.
void FileRecording::adopt_axes(const formats::Description& found, const ArrayLayout& stated) {
  for (const Role role : all_roles) {
    const std::optional<Role> source = stated_role(stated, layout_, role);
    Axis& axis = signal_.axes[role] = source ? found.signal.axes[*source] : Axis{};
    axis.size = layout_.shape()[role];
    const std::vector<std::size_t> dimensions = layout_.dimensions_of(stored_role(role));
    // The format's start is that of the first row that its own trim keeps.
    const Index skipped =
        dimensions.empty() ? 0 : layout_.used[dimensions.back()].begin - (source == Role::sample ? found.trim[0] : 0);
    skip_points(axis, skipped, dimensions.size() == 1);
    for (const std::string what : {"_step", "_start"}) {
      facts_.origins.erase(name_of(role) + what);
      const auto origin = source ? found.origins.find(name_of(*source) + what) : found.origins.end();
      if (origin != found.origins.end()) facts_.origins[name_of(role) + what] = origin->second;
    }
  }
  if (stated_role(stated, layout_, Role::sample) == Role::sample) return;
  signal_.start_time.reset();
  facts_.origins.erase("start_time");
}

void FileRecording::adopt_calibration(const Decoding& decoding, const ArrayLayout& stated) {
  if (calibrated_) {
    decoding_ = decoding;
  } else if (!decoding.scale.empty() || !decoding.offset.empty()) {
    signal_.unit.clear();
    facts_.origins.erase("unit");
    facts_.origins.erase("calibration");
  }
  const bool same_vectors = stated.dimensions_of(StoredRole::vector) == layout_.dimensions_of(StoredRole::vector);
  for (const auto* values : {&decoding_.scale, &decoding_.offset}) {
    if (values->size() <= 1 || (same_vectors && std::ssize(*values) == signal_.axes.vector.size)) continue;
    throw UsageError(
        fmt::format("{}: the calibration has {} values, one per channel, which do not match the {} vectors. "
                    "Check input.axes, or set input.calibrate: false.",
                    path(), values->size(), signal_.axes.vector.size));
  }
}

void FileRecording::adopt_lengths() {
  if (array().lengths.empty()) return;
  const std::size_t last = layout_.axes.size() - 1;
  if (layout_.dimensions_of(StoredRole::sample) != std::vector{last} ||
      !std::is_sorted(layout_.axes.begin(), layout_.axes.end())) {
    throw UsageError(
        fmt::format("{}: the rows of {} differ in length, so input.axes must list frames, then vectors, "
                    "then one `sample`.",
                    path(), printable(choice_.path)));
  }
  const Range used = layout_.used[last];
  for (const Index length : array().lengths) decoding_.lengths.push_back(intersect(used, {0, length}).size());
}

Access FileRecording::access() const {
  return {.chunk = layout_.chunk_shape(array().chunk),
          .compressed = array().compressed,
          .stored_chunk_bytes = product(array().chunk) * array().type.bytes()};
}

void FileRecording::read(const View& into) {
  for (const Slab& slab : layout_.slabs(into)) read_as(*reader_, stored_, into.type.scalar, slab);
}

}  // namespace framepipe
