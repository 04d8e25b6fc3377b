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
bool rates_differ(const Axis& a, const Axis& b) {
  return a.step && b.step && std::abs(*a.step - *b.step) > 1e-3 * std::abs(*a.step);
}

bool gaps_differ(const Axis& a, const Axis& b) {
  return a.step && b.step && !std::ranges::equal(a.breaks, b.breaks, {}, &Break::point, &Break::point);
}

/// Whether the config joins the members of a stack in time.
bool joins_in_time(const std::vector<StoredRole>& given, const std::vector<StoredRole>& of_member) {
  return !given.empty() && given[0] == StoredRole::sample &&
         std::equal(given.begin() + 1, given.end(), of_member.begin(), of_member.end());
}

/// A member's samples on the clock of the first.
Axis counted_from(const Signal& first, const Signal& member) {
  Axis axis = member.axes.sample;
  if (!first.start_time || !member.start_time) return axis;
  const claims::Instant later = static_cast<claims::Instant>(*member.start_time) - *first.start_time;
  claims::move_start(axis, axis.start + static_cast<double>(later / 1e9L));
  return axis;
}

/// Where members of `size` samples do not follow each other, and their own gaps. Those that all begin alike tell no
/// time.
std::vector<Break> breaks_of_joined(const std::vector<Axis>& members, Index size, double step, double tolerance) {
  Axis joined{.start = members[0].start, .step = step};
  const bool timed = std::ranges::count(members, joined.start, &Axis::start) < std::ssize(members);
  for (Index first = 0; const Axis& member : members) {
    if (timed && std::abs(member.start - joined.coordinate(first)) > tolerance)
      joined.breaks.push_back({first, member.start});
    const double shift = joined.coordinate(first) - member.start;
    for (const Break& next : member.breaks) joined.breaks.push_back({first + next.point, next.coordinate + shift});
    first += size;
  }
  return joined.breaks;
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

/// A stack is described by its first member, with the gaps of all if they are joined in time.
void Hdf5Input::compare_members(formats::Description& first) const {
  const bool joined = choice_.stacked() && joins_in_time(options().axes, first.axes);
  std::vector<Axis> times{first.signal.axes.sample};
  const bool has_calibration = options().calibrate && choice_.format->write_scale != nullptr;
  // A stack that the format itself defines has one rate.
  const bool rates_may_differ = !options().dataset.empty() && !options().overrides.sample.step;
  const auto says_nothing = [&](const Node& member) {
    return choice_.format->find == nullptr && folder_of(member.path()) == folder_of(choice_.members[0].path()) &&
           member.attribute_names().empty();
  };
  if (choice_.members.size() > 1 && std::ranges::all_of(choice_.members, says_nothing)) return;
  for (std::size_t i = 1; (has_calibration || rates_may_differ || joined) && i < choice_.members.size(); ++i) {
    const formats::Description other = describe(i);
    const auto refuse = [&](const char* difference, const char* setting) {
      throw UsageError(fmt::format("{}: cannot stack {} on {}, which {}. Narrow the pattern, or set {}.", path(),
                                   printable(choice_.members[i].path()), printable(choice_.members[0].path()),
                                   difference, setting));
    };
    if (has_calibration && other.decoding != first.decoding)
      refuse("is calibrated differently", "input.calibrate: false");
    const Axis& own = other.signal.axes.sample;
    if (rates_may_differ && (rates_differ(times[0], own) || (!joined && gaps_differ(times[0], own)))) {
      refuse("has another sample rate, or other gaps", "input.sample_rate");
    }
    if (joined) times.push_back(counted_from(first.signal, other.signal));
    if (!other.signal.unit.empty() && other.signal.unit != first.signal.unit) {
      first.signal.unit.clear();
      first.claims.withdraw("unit");
    }
  }
  const std::optional<double> step = times[0].step ? times[0].step : options().overrides.sample.step;
  if (!joined || !step) return;
  const double tolerance = first.signal.clock_tolerance.value_or(std::abs(*step) / 2);
  first.signal.axes.sample.breaks = breaks_of_joined(times, first.size(Role::sample), *step, tolerance);
}

formats::Description Hdf5Input::describe() const {
  formats::Description found = describe(0);
  compare_members(found);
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
