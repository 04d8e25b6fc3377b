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

}  // namespace

WriteBack::WriteBack(Setting setting) : setting_(std::move(setting)) {
  if (setting_.before.start_time && setting_.after.start_time) {
    time_shift_ = static_cast<double>(*setting_.after.start_time - *setting_.before.start_time) / 1e9;
  }
  for (const Role role : all_roles) {
    for (const double coordinate : before().axes[role].coordinates) {
      sorted_[role].emplace_back(coordinate, std::ssize(sorted_[role]));
    }
    std::sort(sorted_[role].begin(), sorted_[role].end());
  }
}

double WriteBack::coordinate_as_before(Role role, Index point) const {
  return after().axes[role].coordinate(point) + (role == Role::sample ? time_shift_ : 0);
}

double WriteBack::position(Role role, Index point) const {
  const double coordinate = coordinate_as_before(role, point);
  const auto& points = sorted_[role];
  if (points.empty()) return (coordinate - before().axes[role].start) / before().axes[role].step.value_or(1);
  const auto above = std::lower_bound(points.begin(), points.end(), std::pair(coordinate, Index{0}));
  if (above == points.end()) return static_cast<double>(points.back().second);
  if (above == points.begin()) return static_cast<double>(above->second);
  const auto below = above - 1;
  const double share = (coordinate - below->first) / (above->first - below->first);
  return static_cast<double>(below->second) + share * static_cast<double>(above->second - below->second);
}

bool WriteBack::changed(Role role) const {
  const Axis& old = before().axes[role];
  const Axis& axis = after().axes[role];
  if (axis.size != old.size) return true;
  if (axis == old && (role != Role::sample || time_shift_ == 0)) return false;
  const Index stride = axis.coordinates.empty() ? std::max<Index>(axis.size - 1, 1) : 1;
  for (Index i = 0; i < axis.size; i += stride) {
    if (std::abs(position(role, i) - static_cast<double>(i)) > same_place) return true;
  }
  return false;
}

bool WriteBack::picks_points(Role role) const {
  for (Index i = 0; i < after().axes[role].size; ++i) {
    const double place = std::round(position(role, i));
    if (std::abs(position(role, i) - place) > same_place || place < 0 ||
        place >= static_cast<double>(before().axes[role].size)) {
      return false;
    }
  }
  return true;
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
  if (dataset.is_dataset()) edits_.replacements.push_back({dataset, name, std::move(create)});
}

template <class T>
void WriteBack::replace_series(const Node& dataset, Index size, std::function<T(Index)> item,
                               const std::string& new_name) {
  const Scalar scalar = std::is_integral_v<T> ? Scalar::i64 : sizeof(T) == 4 ? Scalar::f32 : Scalar::f64;
  replace(dataset, new_name, [=](const Destination& destination, const Node& group, const std::string& name) {
    write_series(destination, group, name, scalar, size, [&](Range range, std::byte* memory) {
      for (Index i = range.begin; i < range.end; ++i) reinterpret_cast<T*>(memory)[i - range.begin] = item(i);
    });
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
  if (!dataset.is_dataset()) return;
  const Index rows = before().axes[role].size;
  if (dataset.dims().empty() || dataset.dims()[0] != rows) {
    refuse(fmt::format("{} does not have one row per {}", dataset.path(), name_of(role)));
  }
  replace(dataset, "", [=, this](const Destination&, const Node& group, const std::string& name) {
    hdf5::create_from_rows(dataset, group, name, after().axes[role].size,
                           [&](Index i) { return std::clamp<Index>(std::llround(position(role, i)), 0, rows - 1); });
  });
}

void WriteBack::fill_column(const Node& table, const std::string& field, double number) {
  if (!table.column(field)) return;
  edits_.held.push_back(table);
  edits_.afterwards[table.identity()].emplace_back([=](const Node& copy) { hdf5::fill_column(copy, field, number); });
}

}  // namespace framepipe::formats
