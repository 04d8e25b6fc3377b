#include "io/formats/write_back.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/time.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/imitate.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {
namespace {

/// In steps. Rounding moves a point by far less.
constexpr double same_place = 1e-4;

/// Of a step. Files often state theirs in float32.
constexpr double same_step = 1e-6;

bool is_known(const Axis& axis) { return axis.step || !axis.coordinates.empty(); }

/// The coordinate of a point of `signal`, counted from the start time of `other`.
double coordinate_in(const Signal& other, const Signal& signal, Role role, Index point) {
  const bool dated = role == Role::sample && signal.start_time && other.start_time;
  return signal.axes[role].coordinate(point) +
         (dated ? static_cast<double>(*signal.start_time - *other.start_time) / 1e9 : 0);
}

/// Whether `test` holds for any point, given that between those of an even stretch it changes at most once.
bool any_point(const Axis& axis, bool each, FunctionRef<bool(Index)> test) {
  for (const Range stretch : axis.stretches()) {
    const Index stride = each ? 1 : std::max<Index>(stretch.size() - 1, 1);
    for (Index i = stretch.begin; i < stretch.end; i += stride) {
      if (test(i)) return true;
    }
  }
  return false;
}

/// The position of a coordinate along an even axis. One inside a gap stays beside the last point before it.
double position_along(const Axis& axis, double coordinate) {
  const double step = axis.step.value_or(1);
  const auto next = std::ranges::partition_point(
      axis.breaks, [&](const Break& resumed) { return (coordinate - resumed.coordinate) / step > -0.5; });
  const Break from = next == axis.breaks.begin() ? Break{0, axis.start} : next[-1];
  const double place = static_cast<double>(from.point) + (coordinate - from.coordinate) / step;
  return next == axis.breaks.end() ? place : std::min(place, static_cast<double>(next->point) - 0.5);
}

bool runs_back(const Axis& axis) {
  return std::ranges::any_of(axis.breaks, [&](const Break& next) {
    return (next.coordinate - axis.coordinate(next.point - 1)) / axis.step.value_or(1) < 0.5;
  });
}

}  // namespace

WriteBack::WriteBack(Setting setting) : setting_(std::move(setting)) {
  for (const Role role : all_roles) {
    for (const double coordinate : before().axes[role].coordinates) {
      sorted_[role].emplace_back(coordinate, std::ssize(sorted_[role]));
    }
    std::sort(sorted_[role].begin(), sorted_[role].end());
    moved_[role] = has_other_points(role);
    restated_[role] = contradicts_file(role);
  }
  if (runs_back(before().axes.sample) && !only_shifted(Role::sample)) {
    refuse("its clock steps back, so the result's samples cannot be traced to the file's");
  }
}

bool WriteBack::has_other_points(Role role) const {
  const Axis& old = before().axes[role];
  const Axis& axis = after().axes[role];
  if (axis.size != old.size || axis.unit != old.unit || (axis.regridded && !is_known(old))) return true;
  if (after().relabelled[role]) return true;
  if (role == Role::sample && after().lagged != before().lagged) return true;
  if (axis == old && (role != Role::sample || after().start_time == before().start_time)) return false;
  return any_point(axis, !axis.coordinates.empty(),
                   [&](Index i) { return std::abs(position(role, i) - static_cast<double>(i)) > same_place; });
}

bool WriteBack::contradicts_file(Role role) const {
  if (!setting_.stated) return setting_.overrides[role].step || setting_.overrides[role].start;
  const Axis& own = stated().axes[role];
  const Axis& given = before().axes[role];
  // Coordinates without a unit only number the points.
  if (!is_known(own) || own.unit.empty()) {
    return role == Role::sample && stated().start_time && stated().start_time != before().start_time;
  }
  if (own.unit != given.unit) return true;
  const double step = std::abs(given.step.value_or(0));
  const bool uneven = !own.coordinates.empty();
  return any_point(own, uneven, [&](Index i) {
    // A nominal rate agrees with time stamps that jitter around it.
    const double allowed = step * (uneven ? 0.5 : same_place + same_step * static_cast<double>(i));
    return std::abs(coordinate_in(stated(), before(), role, i) - own.coordinate(i)) > allowed;
  });
}

bool WriteBack::only_shifted(Role role) const {
  const Axis& old = before().axes[role];
  const Axis& axis = after().axes[role];
  return !moved(role) ||
         (role == Role::sample && after().lagged == before().lagged && axis.size == old.size && axis.unit == old.unit &&
          !axis.regridded && axis.coordinates.empty() && axis.step.value_or(1) * old.step.value_or(1) > 0);
}

double WriteBack::position(Role role, Index point) const {
  const double coordinate = coordinate_in(before(), after(), role, point);
  const auto& points = sorted_[role];
  if (points.empty()) return position_along(before().axes[role], coordinate);
  const auto above = std::lower_bound(points.begin(), points.end(), std::pair(coordinate, Index{0}));
  if (above == points.end()) return static_cast<double>(points.back().second);
  if (above == points.begin()) return static_cast<double>(above->second);
  const auto below = above - 1;
  const double share = (coordinate - below->first) / (above->first - below->first);
  return static_cast<double>(below->second) + share * static_cast<double>(above->second - below->second);
}

bool WriteBack::picks_points(Role role) const {
  if (!moved(role)) return true;
  if (after().relabelled[role] || (after().axes[role].regridded && !is_known(before().axes[role]))) return false;
  return !any_point(after().axes[role], true, [&](Index i) {
    const double place = std::round(position(role, i));
    return std::abs(position(role, i) - place) > same_place || place < 0 ||
           place >= static_cast<double>(before().axes[role].size);
  });
}

bool WriteBack::keeps_order(Role role) const {
  const Axis& axis = after().axes[role];
  return !any_point(axis, !axis.coordinates.empty(),
                    [&](Index i) { return i > 0 && position(role, i) <= position(role, i - 1); });
}

Index WriteBack::points_before(Role role, double input_position) const {
  Range unknown{0, after().axes[role].size};
  while (!unknown.empty()) {
    const Index middle = unknown.begin + unknown.size() / 2;
    const bool earlier = position(role, middle) < input_position - same_place;
    unknown = earlier ? Range{middle + 1, unknown.end} : Range{unknown.begin, middle};
  }
  return unknown.begin;
}

double WriteBack::seconds_as_stated(Index sample) const {
  return coordinate_in(stated(), after(), Role::sample, sample);
}

std::int64_t WriteBack::corrected(std::int64_t stated_instant) const {
  const Axis& own = stated().axes.sample;
  const Axis& given = before().axes.sample;
  const double seconds = static_cast<double>(stated_instant - stated().start_time.value_or(0)) / 1e9 - own.start;
  const double stretch = own.step && given.step ? *given.step / *own.step : 1;
  return add_seconds(before().start_time.value_or(0), given.start + seconds * stretch).value_or(stated_instant);
}

std::int64_t WriteBack::instant(Index sample) const {
  const auto time = add_seconds(after().start_time.value_or(0), after().axes.sample.coordinate(sample));
  if (!time) refuse("its times lie outside the years 1678 to 2261");
  return *time;
}

double WriteBack::even_step(Role role) const {
  const Axis& axis = after().axes[role];
  const std::optional<double> step = axis.size == 1 && !axis.step ? before().axes[role].step : axis.step;
  if (!step || (role == Role::sample && *step < 0)) {
    refuse(fmt::format("its format needs an even, known step along {}", name_of(role)));
  }
  return *step;
}

void WriteBack::refuse(const std::string& reason) const {
  throw UsageError(
      fmt::format("{}: output.layout: source cannot store this result, because {}. Use output.layout: plain.",
                  root().file(), reason));
}

void WriteBack::edit_attribute(const Node& node, const std::string& name, std::function<void(const Node&)> write) {
  if (!node) return;
  edits_.held.push_back(node);
  edits_.attributes[node.identity()][name] = std::move(write);
}

void WriteBack::update_number(const Node& node, const std::string& name, double number) {
  if (!node.has_attribute(name)) return;
  edit_attribute(node, name, [=](const Node& copy) { hdf5::set_number_like(node, copy, name, number); });
}

void WriteBack::update_text(const Node& node, const std::string& name, const std::string& text) {
  if (!node.has_attribute(name)) return;
  edit_attribute(node, name, [=](const Node& copy) { hdf5::set_text_like(node, copy, name, text); });
}

void WriteBack::set_number(const Node& node, const std::string& name, double number) {
  edit_attribute(node, name, [=](const Node& copy) { hdf5::set_number(copy, name, number); });
}

void WriteBack::set_integer(const Node& node, const std::string& name, std::int64_t number) {
  edit_attribute(node, name, [=](const Node& copy) { hdf5::set_integer(copy, name, number); });
}

void WriteBack::set_text(const Node& node, const std::string& name, const std::string& text) {
  edit_attribute(node, name, [=](const Node& copy) { hdf5::set_text(copy, name, text); });
}

void WriteBack::remove_attribute(const Node& node, const std::string& name) {
  edit_attribute(node, name, [](const Node&) {});
}

void WriteBack::set_like_samples(const std::string& name, double number) {
  edit_attribute(samples(), name, [=, scalar = setting_.encoding.scalar](const Node& copy) {
    hdf5::set_number_if_exact(copy, name, hdf5::make_type({scalar}), {1}, number);
  });
}

void WriteBack::replace(const Node& dataset, const std::string& name, Replacement::Create create) {
  if (!dataset.is_dataset()) return;
  std::erase_if(edits_.replacements, [&](const Replacement& earlier) { return earlier.old.path() == dataset.path(); });
  edits_.replacements.push_back({dataset, name, std::move(create)});
}

template <class T>
void WriteBack::replace_series(const Node& dataset, Index size, std::function<T(Index)> item,
                               const std::string& new_name) {
  const Scalar scalar = std::is_integral_v<T> ? Scalar::i64 : sizeof(T) == 4 ? Scalar::f32 : Scalar::f64;
  replace(dataset, new_name, [=](const Destination& destination, const Node& group, const std::string& name) {
    const auto fill = [&](Range range, std::byte* memory) {
      for (Index i = range.begin; i < range.end; ++i) reinterpret_cast<T*>(memory)[i - range.begin] = item(i);
    };
    const hdf5::Growth growth = dataset.dims().size() == 1 ? hdf5::growth_of(dataset) : hdf5::Growth{};
    write_series(destination, group, name, scalar, size, fill, growth);
  });
}

template void WriteBack::replace_series(const Node&, Index, std::function<double(Index)>, const std::string&);
template void WriteBack::replace_series(const Node&, Index, std::function<float(Index)>, const std::string&);
template void WriteBack::replace_series(const Node&, Index, std::function<std::int64_t(Index)>, const std::string&);

void WriteBack::replace_all(const Node& dataset, double number) {
  replace(dataset, "", [=](const Destination&, const Node& group, const std::string& name) {
    const std::vector<double> values(static_cast<std::size_t>(product(dataset.dims())), number);
    hdf5::write_whole(hdf5::create_dataset(group, name, hdf5::make_type({Scalar::f64}), dataset.dims()), values.data());
  });
}

void WriteBack::replace_text(const Node& dataset, const std::string& text) {
  replace(dataset, "", [=](const Destination&, const Node& group, const std::string& name) {
    hdf5::create_text_like(dataset, group, name, text);
  });
}

void WriteBack::select_rows(const Node& dataset, Role role) {
  if (!dataset.is_dataset() || !moved(role)) return;
  const Index rows = before().axes[role].size;
  if (dataset.dims().empty() || dataset.dims()[0] != rows) {
    refuse(fmt::format("{} does not have one row per {}", dataset.path(), name_of(role)));
  }
  replace(dataset, "", [=, this](const Destination&, const Node& group, const std::string& name) {
    hdf5::create_from_rows(dataset, group, name, after().axes[role].size,
                           [&](Index i) { return std::clamp<Index>(std::llround(position(role, i)), 0, rows - 1); });
  });
}

void WriteBack::edit_column(const Node& table, const std::string& field, TreeEdits::Edit edit) {
  if (!table.column(field)) return;
  edits_.held.push_back(table);
  edits_.afterwards[table.identity()].push_back(std::move(edit));
}

void WriteBack::set_column(const Node& table, const std::string& field, std::vector<double> numbers) {
  edit_column(table, field,
              [field, all = std::move(numbers)](const Node& copy) { hdf5::set_column(copy, field, all); });
}

void WriteBack::set_text_column(const Node& table, const std::string& field, const std::string& text) {
  edit_column(table, field, [=](const Node& copy) { hdf5::set_text_column(copy, field, text); });
}

}  // namespace framepipe::formats
