#include "io/sidecar.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/numpy_type.hpp"
#include "io/json_attributes.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

using claims::key_of;
using nlohmann::json;

/// -1 for what is no count.
Index count_of(std::optional<double> number) {
  return number && *number >= 0 && *number < 0x1p62 && *number == std::floor(*number) ? static_cast<Index>(*number)
                                                                                      : -1;
}

Axis listed_axis(const json& about, Role role, Index size, const std::string& path) {
  Axis axis = axis_in(about, role, size);
  const auto require = [&](bool sound, const char* what) {
    if (!sound) refuse_damaged(path, key_of(role, what) + " does not fit the shape");
  };
  if (about.contains(key_of(role, "coordinates"))) {
    axis.coordinates = numbers_of(member(about, key_of(role, "coordinates")));
    require(std::ssize(axis.coordinates) == size && !axis.step, "coordinates");
  }
  for (const json& next : member(about, key_of(role, "breaks"))) {
    const Break stated{count_of(number_in(next, "point")), number_in(next, "coordinate").value_or(NAN)};
    const Index previous = axis.breaks.empty() ? 0 : axis.breaks.back().point;
    require(role == Role::sample && axis.step && stated.point > previous && stated.point < size &&
                std::isfinite(stated.coordinate),
            "breaks");
    axis.breaks.push_back(stated);
  }
  return axis;
}

void describe(const json& about, const std::string& path, claims::Description& found) {
  const std::string origin = printable(path.substr(path.rfind('/') + 1)) + ": ";
  std::string names;
  for (const std::string& name : texts_of(member(about, "axes"))) names += (names.empty() ? "" : ",") + name;
  const std::vector<StoredRole> axes = parse_axes(names);
  if (axes.size() != found.dims.size()) refuse_damaged(path, "its axes do not fit the shape");
  found.set_axes(axes, origin + "axes");
  for (const Role role : all_roles) {
    found.set_axis(role, listed_axis(about, role, found.size(role), path), origin + key_of(role, "*"));
  }
  describe_by_attributes(about, origin, found);
  found.set_calibration({number_in(about, "scale_factor").value_or(1)}, {}, origin + "scale_factor");
  found.signal.history = texts_of(member(about, "history"));
}

}  // namespace

std::string sidecar_path(const std::string& samples) { return final_target(samples) + ".json"; }

std::optional<Sidecar> read_sidecar(const std::string& samples, WatchedFiles& files) {
  const std::string path = sidecar_path(samples);
  const FileStamp stamp = stamp_of(path);
  if (!stamp.regular) return std::nullopt;
  const Descriptor file = open_to_read(path);
  std::optional<Sidecar> sidecar = parse_sidecar(read_text({file.number(), path}), path);
  if (sidecar) files.watch(path, stamp);
  return sidecar;
}

std::optional<Sidecar> parse_sidecar(std::string_view text, const std::string& path) {
  if (text.find("\"framepipe_format\"") == std::string_view::npos) return std::nullopt;
  const json about = parse_json_object(text, path);
  if (number_in(about, "framepipe_format") != 1) {
    refuse_unsupported(path, "this version of framepipe's format", "Update framepipe.");
  }
  const std::optional<OrderedType> stored = parse_numpy_type(text_in(about, "dtype"));
  Dims shape;
  for (const double size : numbers_of(member(about, "shape"))) shape.push_back(count_of(size));
  if (!stored || stored->big_endian || shape.empty()) refuse_damaged(path, "it has no usable dtype and shape");
  array_bytes(path, shape, stored->type.bytes());
  return Sidecar{path,
                 stored->type,
                 shape,
                 count_of(number_in(about, "file_bytes")),
                 text_in(about, "framepipe_fingerprint"),
                 member(about, "probe_file") == true,
                 [about, path](claims::Description& found) { describe(about, path, found); }};
}

std::string format_sidecar(const char* format, const Signal& signal, const Encoding& encoding, Index file_bytes,
                           const std::string& fingerprint, bool has_probe_file) {
  json about = attributes_as_json(signal, encoding);
  const ArrayLayout layout(signal.dimensions);
  about["format"] = format;
  about["shape"] = layout.dims();
  about["dtype"] = name_of(Type{encoding.scalar, signal.type.complex});
  about["axes"] = json::array();
  for (const StoredRole role : layout.axes) about["axes"].push_back(axes_text({role}));
  for (const Role role : all_roles) {
    const Axis& axis = signal.axes[role];
    about[name_of(role) + std::string("s")] = axis.size;
    if (!axis.coordinates.empty()) {
      about[key_of(role, "uneven")] = true;
      about[key_of(role, "coordinates")] = axis.coordinates.list();
    }
    for (const Break& next : axis.breaks) {
      about[key_of(role, "breaks")].push_back({{"point", next.point}, {"coordinate", next.coordinate}});
    }
  }
  for (const auto& [name, values] : signal.geometry) {
    about.erase("geometry_" + name);
    about[name] = values;
  }
  about["history"] = signal.history;
  about["file_bytes"] = file_bytes;
  if (has_probe_file) about["probe_file"] = true;
  about["framepipe_format"] = 1;
  about["framepipe_fingerprint"] = fingerprint;
  return format_json(about);
}

}  // namespace framepipe
