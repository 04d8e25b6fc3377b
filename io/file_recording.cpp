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
bool times_differ(const Axis& a, const Axis& b) {
  if (!a.step || !b.step) return false;
  const auto same_point = [](const Break& x, const Break& y) { return x.point == y.point; };
  return std::abs(*a.step - *b.step) > 1e-3 * std::abs(*a.step) || !std::ranges::equal(a.breaks, b.breaks, same_point);
}

}  // namespace

FileRecording::FileRecording(const std::string& path, const InputOptions& options)
    : options_(options), root_(hdf5::open_file(path)), choice_(choose_samples(root_, options.dataset)) {
  const hdf5::Trail trail;
  context_.watch(root_);
  reader_ = open_members(choice_.members);
  if (product(array().dims) == 0 || choice_.members[0].has_attribute("MATLAB_empty")) {
    choice_.members[0].fail(fmt::format("is empty ({}). Choose another input.dataset or file.", summary(array())));
  }
  const formats::Description found = describe();
  const std::string& imaginary = options.imaginary.empty() ? found.imaginary : options.imaginary;
  open_imaginary(imaginary);
  context_.watch(trail, options.overrides.sample.step.has_value());

  claims::Reading reading =
      claims::decide_reading(found, {path, choice_.path, array().dims, array().type, array().lengths});
  layout_ = std::move(reading.layout);
  signal_ = std::move(reading.signal);
  stored_ = std::exchange(signal_.type.scalar, type_to_read(array(), signal_.type.scalar));
  decoding_ = std::move(reading.decoding);
  reinterpreted_ = reading.reinterpreted;
  unit_place_ = found.unit_place;

  facts_ = {choice_.format->name,
            {choice_.path, array().dims, name_of(array().type)},
            layout_.axes,
            std::move(reading.claims)};
  facts_.claims.record({"dataset", choice_.path, "", choice_.origin});
  if (!imaginary.empty()) facts_.claims.record({"imaginary", imaginary, "", imaginary});
  for (const std::vector<std::string>& notes : {choice_.notes, found.notes, context_.notes}) {
    for (std::size_t i = 0; i < std::min(notes.size(), most_notes); ++i) facts_.notes.push_back(printable(notes[i]));
  }
  facts_.other_files = context_.other_files();
  if (facts_.format == "framepipe") {
    for (const Node& child : root_.children()) {
      if (child.is_group()) facts_.tables.push_back(printable(child.path()));
    }
  }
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

formats::Description FileRecording::describe(std::size_t member) const {
  const std::vector<Node>& members = choice_.members;
  formats::Description found(Dims(array().dims.begin() + (choice_.stacked() ? 1 : 0), array().dims.end()),
                             std::ssize(members), options_);
  if (member == 0) found.members = members;
  found.group_is_known = member > 0 && folder_of(members[member].path()) == folder_of(members[member - 1].path());
  formats::describe_samples(*choice_.format, root_, members[member], found);
  return found;
}

/// A stack is described by its first member.
void FileRecording::check_alike(const formats::Description& first) const {
  const bool has_calibration = options_.calibrate && choice_.format->write_scale != nullptr;
  // A stack that the format itself defines has one rate.
  const bool rates_may_differ = !options_.dataset.empty() && !options_.overrides.sample.step;
  const auto says_nothing = [&](const Node& member) {
    return choice_.format->find == nullptr && folder_of(member.path()) == folder_of(choice_.members[0].path()) &&
           member.attribute_names().empty();
  };
  if (choice_.members.size() > 1 && std::ranges::all_of(choice_.members, says_nothing)) return;
  for (std::size_t i = 1; (has_calibration || rates_may_differ) && i < choice_.members.size(); ++i) {
    const formats::Description other = describe(i);
    const auto refuse = [&](const char* difference, const char* setting) {
      throw UsageError(fmt::format("{}: cannot stack {} on {}, which {}. Narrow the pattern, or set {}.", path(),
                                   printable(choice_.members[i].path()), printable(choice_.members[0].path()),
                                   difference, setting));
    };
    if (has_calibration && other.decoding != first.decoding)
      refuse("is calibrated differently", "input.calibrate: false");
    if (rates_may_differ && times_differ(first.signal.axes.sample, other.signal.axes.sample)) {
      refuse("has another sample rate, or other gaps", "input.sample_rate");
    }
  }
}

formats::Description FileRecording::describe() const {
  formats::Description found = describe(0);
  check_alike(found);
  if (const Node& samples = choice_.members[0]; samples.has_attribute("framepipe_unit")) {
    found.signal.unit = printable(samples.text("framepipe_unit"));
    found.claims.impose({"unit", found.signal.unit, "", formats::origin_of(samples, "framepipe_unit")});
  }
  found.signal.history = root_.value("framepipe_history").value_or(StoredValue{}).texts;
  for (const Node& node : {root_, choice_.members[0]}) {
    try {
      node.attribute_names();
    } catch (const RunError& error) {
      if (choice_.format->find != nullptr) throw;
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
