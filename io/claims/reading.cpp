#include "io/claims/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe::claims {
namespace {

/// The role that `stated` gives to the fastest dimension of `role` in `actual`.
std::optional<Role> stated_role(const ArrayLayout& stated, const ArrayLayout& actual, Role role) {
  const std::vector<std::size_t> dimensions = actual.dimensions_of(stored_role(role));
  if (dimensions.empty()) return stated.dimensions_of(stored_role(role)).empty() ? std::optional(role) : std::nullopt;
  const StoredRole other = stated.axes[dimensions.back()];
  if (other == StoredRole::complex || stated.dimensions_of(other).back() != dimensions.back()) return std::nullopt;
  return static_cast<Role>(other);
}

/// The axis for other rows of each block: `rows` counts from the first of the `known` that it describes.
Axis with_rows(Axis axis, Index known, Range rows, Index blocks) {
  axis.size = known * blocks;
  if (blocks == 1 && rows.begin >= 0 && rows.end <= known) return axis.part(rows);
  if (rows == Range{0, known}) return axis;
  const double shift = static_cast<double>(rows.begin) * axis.step.value_or(0);
  axis.size = rows.size() * blocks;
  axis.start += shift;
  axis.coordinates.clear();
  for (Break& next : axis.breaks) {
    next = blocks == 1 ? Break{next.point - rows.begin, next.coordinate}
                       : Break{next.point / known * rows.size(), next.coordinate + shift};
  }
  std::erase_if(axis.breaks, [&](const Break& next) { return next.point <= 0 || next.point >= axis.size; });
  return axis;
}

void list_coordinates(Axis& axis) {
  std::vector<double> coordinates;
  for (Index i = 0; i < axis.size; ++i) coordinates.push_back(axis.coordinate(i));
  axis = {axis.size, axis.start, std::nullopt, axis.unit, std::move(coordinates)};
}

class Decider {
 public:
  Decider(const Description& found, const StoredArray& array)
      : found_(found), array_(array), options_(found.config()), stated_(stated_axes(), array.dims) {}

  Reading decide() {
    result_.signal = found_.signal;
    result_.claims = found_.claims;
    choose_layout();
    trim_rows();
    Signal& signal = result_.signal;
    signal.type = {found_.is_unsigned ? as_unsigned(array_.type.scalar) : array_.type.scalar,
                   array_.type.complex || !dimensions_of(StoredRole::complex).empty()};
    signal.dimensions = result_.layout.signal_dimensions();
    adopt_axes();
    adopt_calibration();
    adopt_lengths();
    apply_overrides(options_, array_.file, signal, result_.decoding, result_.claims);
    return std::move(result_);
  }

 private:
  std::vector<StoredRole> stated_axes() const {
    std::vector<StoredRole> axes = found_.axes;
    if (axes.size() == array_.dims.size()) return axes;
    axes.insert(axes.begin(), axes.size() == 1 ? StoredRole::vector : StoredRole::frame);
    return axes;
  }

  std::vector<std::size_t> dimensions_of(StoredRole role) const { return result_.layout.dimensions_of(role); }
  bool same_time() const { return stated_role(stated_, result_.layout, Role::sample) == Role::sample; }
  bool same_vectors() const { return stated_.dimensions_of(StoredRole::vector) == dimensions_of(StoredRole::vector); }

  /// Whether a stack's members follow each other in time. The description then has the breaks of them all.
  bool joins_stack() const {
    const std::vector<StoredRole>& axes = result_.layout.axes;
    return axes.size() == found_.axes.size() + 1 && axes[0] == StoredRole::sample &&
           std::equal(axes.begin() + 1, axes.end(), found_.axes.begin());
  }

  [[noreturn]] void refuse(const std::string& problem) const { throw UsageError(array_.file + ": " + problem); }

  void choose_layout() {
    const Dims& dims = array_.dims;
    const std::vector<StoredRole>& axes = options_.axes.empty() ? stated_.axes : options_.axes;
    if (axes.size() != dims.size()) {
      refuse(fmt::format("input.axes has {} roles, but {} has {} dimensions ({}). Give one role for each.", axes.size(),
                         printable(array_.name), dims.size(), to_string(dims)));
    }
    result_.layout = ArrayLayout(axes, dims);
    const std::vector<std::size_t> parts = dimensions_of(StoredRole::complex);
    if (!parts.empty() && (parts.size() > 1 || dims[parts[0]] != 2 || array_.type.complex)) {
      refuse(
          fmt::format("`complex` in input.axes must mark one dimension of length 2 of real numbers, but {} is {}, {}.",
                      printable(array_.name), to_string(dims), name_of(array_.type)));
    }
    result_.reinterpreted = axes != stated_.axes;
    if (!options_.axes.empty()) {
      result_.claims.impose({"axes", axes_text(axes), "", "input.axes"});
    } else if (std::ranges::count(result_.claims.all(), "axes", &Claim::key) == 0) {
      result_.claims.record({"axes", axes_text(axes), "", "the default", Standing::fallback});
    }
  }

  void trim_rows() {
    const std::array<Index, 2> trim = options_.trim.value_or(same_time() ? found_.trim : std::array<Index, 2>{});
    if (options_.trim) result_.claims.impose({"trim", fmt::format("[{}, {}]", trim[0], trim[1]), "", "the config"});
    if (trim == std::array<Index, 2>{}) return;
    const std::vector<std::size_t> time = dimensions_of(StoredRole::sample);
    const Index rows = time.empty() ? 1 : array_.dims[time.back()];
    if (std::min(trim[0], trim[1]) < 0 || trim[0] >= rows || trim[1] >= rows - trim[0]) {
      refuse(fmt::format("input.trim [{}, {}] leaves nothing of blocks of {} samples. Trim less.", trim[0], trim[1],
                         rows));
    }
    result_.layout.used[time.back()] = {trim[0], rows - trim[1]};
  }

  /// The axis of `role`, from the one that the file states as that of `source`.
  Axis adopted(Role role, Role source) const {
    Axis axis = found_.signal.axes[source];
    const std::vector<std::size_t> dimensions = dimensions_of(stored_role(role));
    if (dimensions.empty()) return axis;
    if (dimensions != stated_.dimensions_of(stored_role(source))) {
      if (role != Role::sample || !joins_stack()) axis.breaks.clear();
      if (std::ssize(axis.coordinates) != result_.layout.shape()[role]) axis.coordinates.clear();
    }
    // The file's axis begins at the first row that its own trim keeps.
    const std::array<Index, 2> trim = source == Role::sample ? found_.trim : std::array<Index, 2>{};
    const Range used = result_.layout.used[dimensions.back()];
    const Index known = array_.dims[dimensions.back()] - trim[0] - trim[1];
    const Index blocks = result_.layout.shape()[role] / used.size();
    if (std::ssize(axis.coordinates) != known * blocks) axis.coordinates.clear();
    axis = with_rows(std::move(axis), known, {used.begin - trim[0], used.end - trim[0]}, blocks);
    if (role != Role::sample && !axis.breaks.empty()) list_coordinates(axis);
    return axis;
  }

  /// What the file knows about a dimension stays with that dimension, whichever role the config gives it.
  void adopt_axes() {
    Signal& signal = result_.signal;
    std::map<std::string, std::string> keys;
    for (const Role role : all_roles) {
      const std::optional<Role> source = stated_role(stated_, result_.layout, role);
      signal.axes[role] = source ? adopted(role, *source) : Axis{};
      signal.axes[role].size = result_.layout.shape()[role];
      for (const char* what : {"step", "start"}) {
        keys.emplace(key_of(role, what), "");
        if (source) keys[key_of(*source, what)] = key_of(role, what);
      }
    }
    result_.claims.rename(keys);
    if (!same_vectors() || std::ssize(signal.vector_ids) != signal.axes.vector.size) signal.vector_ids.clear();
    if (same_time()) return;
    signal.start_time.reset();
    signal.clock_tolerance.reset();
    result_.claims.withdraw("start_time");
  }

  void adopt_calibration() {
    if (options_.calibrate) {
      result_.decoding = found_.decoding;
    } else if (!found_.decoding.scale.empty() || !found_.decoding.offset.empty()) {
      result_.signal.unit.clear();
      result_.claims.withdraw("unit");
      result_.claims.withdraw("calibration");
    }
    const Index vectors = result_.signal.axes.vector.size;
    for (const auto* values : {&result_.decoding.scale, &result_.decoding.offset}) {
      if (values->size() <= 1 || (same_vectors() && std::ssize(*values) == vectors)) continue;
      refuse(
          fmt::format("the calibration has {} values, one per channel, which do not match the {} vectors. "
                      "Check input.axes, or set input.calibrate: false.",
                      values->size(), vectors));
    }
  }

  void adopt_lengths() {
    if (array_.lengths.empty()) return;
    const ArrayLayout& layout = result_.layout;
    const std::size_t last = layout.axes.size() - 1;
    if (dimensions_of(StoredRole::sample) != std::vector{last} || !std::ranges::is_sorted(layout.axes)) {
      refuse(fmt::format(
          "the rows of {} differ in length, so input.axes must list frames, then vectors, then one `sample`.",
          printable(array_.name)));
    }
    for (const Index length : array_.lengths) {
      result_.decoding.lengths.push_back(intersect(layout.used[last], {0, length}).size());
    }
  }

  const Description& found_;
  const StoredArray& array_;
  const InputOptions& options_;
  ArrayLayout stated_;
  Reading result_;
};

}  // namespace

Reading decide_reading(const Description& found, const StoredArray& array) { return Decider(found, array).decide(); }

}  // namespace framepipe::claims
