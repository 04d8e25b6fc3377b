#include "io/drivers/hdf5/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/hdf5/file.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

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

Hdf5Input::Hdf5Input(const std::string& path, const InputOptions& options)
    : ArrayInput(path, options),
      root_(hdf5::open_file(path)),
      choice_(choose_samples(root_, options.dataset)),
      storage_(context()) {
  const hdf5::Trail trail;
  storage_.watch(root_);
  ReaderPointer samples = open_members(choice_.members);
  member_dims_.assign(samples->facts().dims.begin() + (choice_.stacked() ? 1 : 0), samples->facts().dims.end());
  if (product(samples->facts().dims) == 0 || choice_.members[0].has_attribute("MATLAB_empty")) {
    choice_.members[0].fail(
        fmt::format("is empty ({}). Choose another input.dataset or file.", summary(samples->facts())));
  }
  const formats::Description found = describe();
  const std::string& imaginary = options.imaginary.empty() ? found.imaginary : options.imaginary;
  if (!imaginary.empty()) samples = with_imaginary(std::move(samples), imaginary);
  storage_.watch(trail, options.overrides.sample.step.has_value());

  unit_place_ = found.unit_place;
  add_notes(choice_.notes);
  InputFacts& facts = adopt(choice_.format->name, choice_.path, std::move(samples), found);
  facts.claims.record({"dataset", choice_.path, "", choice_.origin});
  if (!imaginary.empty()) facts.claims.record({"imaginary", imaginary, "", imaginary});
  if (facts.format == "framepipe") {
    for (const Node& child : root_.children()) {
      if (child.is_group()) facts.tables.push_back(printable(child.path()));
    }
  }
}

ReaderPointer Hdf5Input::open_members(const std::vector<Node>& members) {
  std::vector<ReaderPointer> readers;
  for (const Node& member : members) {
    check_interrupt();
    readers.push_back(open_array(member, storage_));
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

formats::Description Hdf5Input::describe(std::size_t member) const {
  const std::vector<Node>& members = choice_.members;
  formats::Description found(member_dims_, std::ssize(members), options());
  if (member == 0) found.members = members;
  found.group_is_known = member > 0 && folder_of(members[member].path()) == folder_of(members[member - 1].path());
  formats::describe_samples(*choice_.format, root_, members[member], found);
  return found;
}

/// A stack is described by its first member.
void Hdf5Input::check_alike(const formats::Description& first) const {
  const bool has_calibration = options().calibrate && choice_.format->write_scale != nullptr;
  // A stack that the format itself defines has one rate.
  const bool rates_may_differ = !options().dataset.empty() && !options().overrides.sample.step;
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

formats::Description Hdf5Input::describe() const {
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

ReaderPointer Hdf5Input::with_imaginary(ReaderPointer real, const std::string& pattern) {
  const ArrayFacts& own = real->facts();
  imaginary_ = require_datasets(root_, pattern, "input.imaginary");
  ReaderPointer imaginary = open_members(imaginary_);
  const ArrayFacts& other = imaginary->facts();
  if (own.type.complex || other.type != own.type || other.dims != own.dims || other.lengths != own.lengths ||
      imaginary_.size() != choice_.members.size()) {
    throw UsageError(
        fmt::format("{}: input.imaginary ({}) and input.dataset ({}) must be real, and alike in shape and type.",
                    path(), summary(other), summary(own)));
  }
  return pair_arrays(std::move(real), std::move(imaginary));
}

}  // namespace framepipe
