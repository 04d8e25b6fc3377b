#include "io/drivers/zarr/axes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "io/claims/cf_units.hpp"
#include "io/claims/dimension_names.hpp"
#include "io/drivers/zarr/reader.hpp"
#include "io/hdf5_library.hpp"
#include "io/json_attributes.hpp"

namespace framepipe::zarr {
namespace {

using claims::Series;

/// NumPy's "not a time".
constexpr std::int64_t no_time = std::numeric_limits<std::int64_t>::min();

/// As int64 or as float64.
Buffer read_wide(const Array& array, const ArrayReader& reader, const Slab& box) {
  const Scalar stored = array.stored.type.scalar;
  Buffer numbers(8 * box.values());
  reader.read(dense_slab(numbers.data(), bytes_of(stored), box.dims(), box.corner()));
  const Scalar wide = is_integer(stored) ? Scalar::i64 : Scalar::f64;
  if (stored != wide) convert_numbers(numbers.data(), box.values(), stored, wide);
  return numbers;
}

Slab points(Index first, Index count) { return dense_slab(nullptr, 1, {count}, {first}); }

/// The variable that has the name of a dimension.
struct Coordinates {
  Series list;
  Attributes attributes;
};

class AxisFinder {
 public:
  AxisFinder(const Array& samples, std::string group, WatchedFiles& files, claims::Description& found)
      : samples_(samples), attributes_(*samples.attributes), group_(std::move(group)), files_(files), found_(found) {}

  void describe() {
    std::vector<Coordinates> coordinates;
    for (const std::string& name : samples_.dimensions) coordinates.push_back(coordinates_of(name));
    const bool is_plain = claim_plain_order();
    if (!is_plain) claim_order(coordinates);
    for (const Role role : all_roles) {
      const std::optional<std::size_t> d = found_.only_dimension(role);
      if (is_plain) {
        describe_plain(role, d ? coordinates[*d] : coordinates_of(name_of(role)));
      } else if (d && (role == Role::sample || !coordinates[*d].list.unscaled)) {
        found_.set_coordinates(role, coordinates[*d].list);
      }
    }
    if (is_plain) describe_by_attributes(attributes_, origin(""), found_);
    found_.settle();
  }

 private:
  std::string origin(const std::string& key) const {
    return printable(samples_.folder.substr(samples_.folder.rfind('/') + 1)) + "@" + key;
  }

  Coordinates coordinates_of(const std::string& name) {
    const std::string folder = group_ + "/" + name;
    const bool is_word =
        !name.empty() && name[0] != '.' && name.find_first_of(std::string("/\0", 2)) == std::string::npos;
    if (group_.empty() || !is_word || folder == samples_.folder || !is_node(folder)) return {};
    const std::optional<Array> array = read_node(folder, files_).array;
    if (!array || array->shape.size() != 1 || array->stored.type.complex) return {};
    // Only a single coordinate can be the fill value, and a list without its chunks may claim any length.
    if (const Index absent = watch_chunks(*array, files_); absent * std::min(array->chunk[0], array->shape[0]) > 1) {
      found_.notes.push_back(name + " lacks chunks, so its coordinates are ignored");
      return {};
    }
    const nlohmann::json& about = *array->attributes;
    Series list = series_in(*array, printable(name)).times(number_in(about, "scale_factor").value_or(1));
    list.offset = number_in(about, "add_offset").value_or(0);
    const std::string units = !array->time_units.empty() ? array->time_units : text_in(about, "units");
    list =
        claims::in_cf_units(list, units.empty() ? text_in(about, "unit") : units, text_in(about, "calendar"), found_);
    // As in netCDF, a bare "time" is in seconds. Other times show gaps, but no rate.
    if (list.unit.base.empty() && lower_case(name) == "time") list = list.in("s");
    list.unscaled = list.unit.base.empty() && (claims::names_time(name) || claims::names_fast_time(name));
    return {list, array->attributes};
  }

  Series series_in(Array array, const std::string& name) {
    std::erase_if(array.markers, [](const auto& marker) { return marker.first == 0; });
    const ArrayReader& reader = *readers_.emplace_back(open_array(array, cache_));
    const Scalar scalar = array.stored.type.scalar;
    Series list{name, array.shape[0]};
    if (!is_integer(scalar)) {
      list.rounding = scalar == Scalar::f64 ? 0x1p-51 : scalar == Scalar::f32 ? 0x1p-22 : 0x1p-9;
    } else if (!std::isnan(read_numbers(array, reader, points(0, 1))[0])) {
      std::memcpy(&list.base, read_wide(array, reader, points(0, 1)).data(), sizeof list.base);
    }
    list.read = [array, &reader, base = list.base](Index first, Index count, Index stride) {
      if (stride == 1) return read_numbers(array, reader, points(first, count), base);
      std::vector<double> numbers;
      for (Index i = 0; i < count; ++i)
        numbers.push_back(read_numbers(array, reader, points(first + i * stride, 1), base)[0]);
      return numbers;
    };
    return list;
  }

  /// Whether the array is one of framepipe's, with its dimensions as they were written.
  bool claim_plain_order() {
    const std::vector<StoredRole> axes = parse_axes(text_in(attributes_, "axes"));
    const auto names = [&](StoredRole role, const std::string& name) { return name.starts_with(axes_text({role})); };
    if (axes.empty() || axes.size() != samples_.dimensions.size()) return false;
    std::vector<StoredRole> named;
    for (const std::string& name : samples_.dimensions) {
      const auto role = std::ranges::find_if(axes, [&](StoredRole each) { return names(each, name); });
      if (role == axes.end()) return false;
      named.push_back(*role);
    }
    found_.set_axes(named, origin("dimensions"));
    return true;
  }

  /// A dimension of dates is time, whatever its name. Without one, a dimension of seconds is.
  void claim_order(const std::vector<Coordinates>& coordinates) {
    std::vector<std::string> names = samples_.dimensions;
    const bool ends_in_samples = lower_case(names.back()).find("sample") != std::string::npos;
    if (ends_in_samples) names.back() = "fast_time";  // (time, channel, sample) is one record at each time.
    for (const bool dated : {true, false}) {
      const auto is_time = [&](const Coordinates& own) {
        return dated ? own.list.epoch.has_value() : own.list.unit.base == "s";
      };
      const auto time = std::ranges::find_if(coordinates, is_time);
      if (time != coordinates.end() && std::ranges::none_of(names, claims::names_time)) {
        names.begin()[time - coordinates.begin()] = "time";
      }
    }
    found_.set_named_axes(names, origin("dimensions"));
  }

  /// The attributes are exact, but another program may have cut or thinned the array and kept them.
  void describe_plain(Role role, const Coordinates& own) {
    Axis axis = axis_in(attributes_, role, found_.size(role));
    const Series& list = own.list;
    const bool listed = list.size == axis.size;
    if (listed && number_in(*own.attributes, "uneven") == 1 && axis.size <= most_listed) {
      axis.coordinates = list.read(0, list.size, 1);
      axis.start = axis.coordinates[0];
    } else if (listed && axis.step) {
      const auto is_in_place = [&](Index point) {
        return std::abs(list.coordinate(point) - axis.coordinate(point)) <= 1e-3 * std::abs(*axis.step);
      };
      if (!is_in_place(0) || !is_in_place(axis.size - 1) || number_in(*own.attributes, "breaks") > 0) {
        found_.set_step(role,
                        {axis.step, origin(claims::key_of(role, "step")), axis.unit, claims::Standing::supporting});
        return found_.set_coordinates(role, list);
      }
    }
    found_.set_axis(role, std::move(axis), origin(claims::key_of(role, "*")));
  }

  static constexpr Index most_listed = Index{1} << 24;

  const Array& samples_;
  const nlohmann::json& attributes_;
  std::string group_;
  WatchedFiles& files_;
  claims::Description& found_;
  ChunkCache cache_;
  std::vector<ReaderPointer> readers_;
};

}  // namespace

void describe_axes(const Array& samples, const std::string& group, WatchedFiles& files, claims::Description& found) {
  AxisFinder(samples, group, files, found).describe();
}

std::vector<double> read_numbers(const Array& array, const ArrayReader& reader, const Slab& box, std::int64_t base) {
  const Buffer wide = read_wide(array, reader, box);
  const Scalar scalar = array.stored.type.scalar;
  std::vector<double> numbers(static_cast<std::size_t>(box.values()));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::int64_t bits = 0;
    std::memcpy(&bits, wide.data() + 8 * i, sizeof bits);
    const double number = is_integer(scalar) ? static_cast<double>(bits) : std::bit_cast<double>(bits);
    const bool marked = std::ranges::any_of(array.markers, [&](const auto& marker) {
      return number == (scalar == Scalar::f32 ? static_cast<float>(marker.first) : marker.first);
    });
    const bool none = is_integer(scalar) && (bits == no_time || __builtin_sub_overflow(bits, base, &bits));
    numbers[i] = marked || none ? NAN : is_integer(scalar) ? static_cast<double>(bits) : number;
  }
  return numbers;
}

}  // namespace framepipe::zarr
