#include "io/write/hdf5/description.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/sites.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

using formats::Format;
using formats::WriteBack;
using hdf5::Node;

void renew_scale(WriteBack& file, const Hdf5Input& input) {
  const Format* format = input.choice().format;
  const bool has_scale = format->write_scale != nullptr;
  if (file.scale() != 1 && !(has_scale && input.calibrated())) file.refuse("the file has no place for output.scale");
  if (input.choice().stacked() && (has_scale ? input.decoding() != Decoding{} : !input.decoding().scale.empty())) {
    file.refuse("each member of the stack has its own scale");
  }
  if (has_scale) format->write_scale(file);
}

void renew_quantity(WriteBack& file, const Hdf5Input& input) {
  const std::string& unit = file.after().unit;
  if (unit == file.before().unit && file.after().same_quantity) return;
  for (const Node& member : input.choice().members) {
    file.set_text(member, "framepipe_unit", unit);  // Not every format has a place for it.
    for (const char* name : {"unit", "units", "Unit", "Units"}) file.update_text(member, name, unit);
  }
  const ValueLocation& place = input.unit_place();
  if (!place.attribute.empty()) {
    file.update_text(file.root()[place.object], place.attribute, unit);
  } else if (!place.object.empty()) {
    file.replace_text(file.root()[place.object], unit);
  }
  const Format* format = input.choice().format;
  if (format->write_quantity != nullptr) format->write_quantity(file);
}

/// A format that lists its electrodes picks the rows of that list itself.
Geometry without_sites(Geometry geometry) {
  for (const char* name : position_lists) geometry.erase(name);
  geometry.erase(group_list);
  return geometry;
}

/// An ultrasound file tells radio-frequency data from IQ data by its layout, and states the carrier of the latter. It
/// also states which element each vector is, and which wave each frame.
void check_acquisition(const WriteBack& file) {
  const Signal& before = file.before();
  const Geometry stated = without_sites(before.geometry);
  if (stated.empty() && !before.carrier) return;
  if (file.after().type.complex && (!before.type.complex || file.after().carrier != before.carrier)) {
    file.refuse("its format would not tell that the result is IQ data with another carrier");
  }
  if (without_sites(file.after().geometry) != stated)
    file.refuse("its elements or angles would no longer fit the result");
}

/// Whether the result's points along `role` are points of the same stretch of the same axis.
bool keeps_meaning(const WriteBack& file, Role role) {
  const Axis& before = file.before().axes[role];
  const Axis& after = file.after().axes[role];
  const std::string& stated_unit = file.stated().axes[role].unit;
  if (after.unit != before.unit || (!stated_unit.empty() && after.unit != stated_unit)) return false;
  if (role == Role::sample && file.after().lagged != file.before().lagged) return false;
  if (file.only_shifted(role)) return true;
  const auto inside = [&](Index point) {
    return file.position(role, point) > -1 && file.position(role, point) < static_cast<double>(before.size) + 1;
  };
  return role != Role::frame && inside(0) && inside(after.size - 1);
}

/// As several files joined do.
bool outlasts_input(const WriteBack& file) {
  const Axis& before = file.before().axes.sample;
  const Axis& after = file.after().axes.sample;
  return after.unit == before.unit && after.size != before.size && file.position(Role::sample, 0) > -1 &&
         file.position(Role::sample, after.size - 1) >= static_cast<double>(before.size) + 1;
}

/// Whether a file holds nothing that could describe its samples.
bool is_bare(const Hdf5Input& input) {
  const auto is_own = [](const std::string& name) { return name.starts_with("framepipe_"); };
  bool bare = std::ranges::all_of(input.root().attribute_names(), is_own);
  std::size_t datasets = 0;
  input.root().walk([&](const Node& node) {
    bare = bare && std::ranges::all_of(node.attribute_names(), is_own);
    datasets += node.is_dataset() ? 1 : 0;
  });
  return bare && datasets <= input.choice().members.size() + input.imaginary_members().size();
}

std::string shape_change(const WriteBack& file) {
  return fmt::format("the shape changes from {} to {}", to_string(file.before().shape()),
                     to_string(file.after().shape()));
}

void require_same_axes(const WriteBack& file, const Hdf5Input& input) {
  const auto refuse = [&](const std::string& change) {
    file.refuse(change + ", and only PRODML, DASDAE, NWB and gprMax files, read with their own axes, can follow that");
  };
  if (file.after().shape() != file.before().shape()) refuse(shape_change(file));
  for (const Role role : all_roles) {
    if (file.restated(role)) {
      refuse(fmt::format("input.{0}_rate, {0}_step, {0}_start or start_time differs from the file's", name_of(role)));
    }
    if (!file.only_shifted(role) && !is_bare(input)) {
      refuse(fmt::format("a stage changes the order or meaning of the points along {}", name_of(role)));
    }
  }
}

/// Formats that can follow a change have no dimension scales of their own, but a user may have added some.
void check_scales(const WriteBack& file) {
  const std::vector<Node> scales = file.samples().scales();
  for (std::size_t d = 0; d < std::min(scales.size(), file.axes().size()); ++d) {
    if (!scales[d] || file.axes()[d] == StoredRole::complex || !file.changed(static_cast<Role>(file.axes()[d])))
      continue;
    const auto is_scale = [&](const Replacement& renewed) { return renewed.old.identity() == scales[d].identity(); };
    if (std::ranges::any_of(file.edits().replacements, is_scale)) continue;
    file.refuse(fmt::format("its dimension scale {} would not follow the change", printable(scales[d].path())));
  }
}

void renew_axes(WriteBack& file, const Hdf5Input& input) {
  if (std::ranges::none_of(all_roles, [&](Role role) { return file.changed(role); })) return;
  const Format* format = input.choice().format;
  if (format->write_axes == nullptr || input.reinterpreted() || input.choice().stacked()) {
    return require_same_axes(file, input);
  }
  if (outlasts_input(file)) {
    file.refuse(shape_change(file) +
                ", which goes on past this file; to copy each of several, put {stem} in the output path");
  }
  for (const Role role : all_roles) {
    if (!file.changed(role) || keeps_meaning(file, role)) continue;
    file.refuse(fmt::format("a stage or input.{0}_step gives the {0} axis another meaning", name_of(role)));
  }
  format->write_axes(file);
  check_scales(file);
}

}  // namespace

std::optional<Signal> stated_signal(const Hdf5Input& input) {
  InputOptions options = input.options();
  const auto is_given = [&](Role role) { return options.overrides[role].step || options.overrides[role].start; };
  if (!options.start_time && std::ranges::none_of(all_roles, is_given)) return input.signal();
  options.overrides = {};
  options.start_time.reset();
  try {
    return open_input(input.path(), options)->signal();
  } catch (const RunError&) {
    return std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

void renew_description(WriteBack& file, const Hdf5Input& input) {
  renew_scale(file, input);
  renew_axes(file, input);
  renew_quantity(file, input);
  check_acquisition(file);
}

void check_additions(const Hdf5Input& input, const Signal& result) {
  const Node& samples = input.choice().members[0];
  const WriteBack file({input.root(), samples, input.layout().axes, input.signal(), input.signal(), result});
  for (const Role role : all_roles) {
    if (file.only_shifted(role)) continue;
    const Index points = input.signal().axes[role].size;
    input.root().walk([&](const Node& node) {
      if (node.identity() == samples.identity() || node.text("CLASS") == "DIMENSION_SCALE") return;
      const bool events = node["start"] && node["stop"] && node["peak"];
      if (!events && (points == 1 || std::ranges::count(node.dims(), points) == 0)) return;
      file.refuse(fmt::format("{} refers to the points along {}, which change", printable(node.path()), name_of(role)));
    });
  }
}

}  // namespace framepipe
