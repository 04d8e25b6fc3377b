// Finds out which dimension is which: by labels, scales, auxiliary coordinates and the lists beside the samples.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/claims/dimension_names.hpp"
#include "io/formats/cf.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats::cf {
namespace {

/// In a larger group, only names are looked at.
constexpr std::size_t most_neighbours_opened = 64;

/// How clearly a dimension is the samples' time, least first.
enum class Hint : std::uint8_t { none, auxiliary_time, duration, named_sample, time, fast_time };

struct Dimension {
  std::string name;
  Node scale;
  Series coordinates;
  Hint hint = Hint::none;
};

bool names_positions(const std::string& name) {
  std::string word = lower_case(name.substr(0, name.find_first_of(" _[(")));
  if (word.ends_with('s')) word.pop_back();
  return word == "distance" || word == "position" || word == "channel" || word == "electrode";
}

/// Whether a list of times goes by the calendar, as those do that give each trace its instant.
bool holds_dates(const Node& list) {
  const std::string words = lower_case(list.name() + " " + list.text("units"));
  constexpr std::array marks{" since ", "stamp", "date", "gps", "utc", "unix", "posix"};
  return std::ranges::any_of(marks, [&](const char* mark) { return words.find(mark) != std::string::npos; });
}

/// Cut, or continued with points that have no coordinate.
Series resized(Series list, Index size) {
  if (list.size == 0 || list.size == size) return list;
  list.read = [read = list.read, known = list.size](Index first, Index count, Index stride) {
    std::vector<double> numbers;
    if (first < known) numbers = read(first, std::min(count, ceil_div(known - first, stride)), stride);
    numbers.resize(static_cast<std::size_t>(count), NAN);
    return numbers;
  };
  list.size = size;
  return list;
}

bool is_flags(const Node& node) {
  constexpr std::array attributes{"flag_meanings", "flag_values", "flag_masks"};
  constexpr std::array words{"_qc_", "_flag_", "_flags_", "_mask_", "_quality_"};
  const std::string name = lower_case("_" + node.name() + "_");
  // xarray stores booleans as bytes.
  return std::ranges::any_of(attributes, [&](const char* attribute) { return node.has_attribute(attribute); }) ||
         std::ranges::any_of(words, [&](const char* word) { return name.starts_with(word) || name.ends_with(word); }) ||
         node.text("standard_name").ends_with("_flag") || node.text("dtype") == "bool";
}

/// What is damaged or too new need not keep the samples beside it from being read.
Node open_bystander(const Node& group, const std::string& name) {
  try {
    return group[name];
  } catch (const RunError&) {
    return {};
  }
}

/// One name per dimension, and where they stand.
std::pair<std::vector<std::string>, std::string> labels_of_dimensions(const Node& samples, std::size_t rank) {
  const auto fitting = [&](const Node& node, const char* attribute) {
    std::vector<std::string> names = node.texts(attribute);
    if (names.size() == 1 && rank > 1) {
      // "(time, channel)", "['time', 'channel']" or "time x channel".
      std::erase_if(names[0], [](char c) { return std::string_view("()[]'\"").find(c) != std::string_view::npos; });
      names = words_of(names);
      if (names.size() == 2 * rank - 1) std::erase(names, "x");
    }
    return names.size() == rank ? names : std::vector<std::string>();
  };
  for (const char* attribute : {"DIMENSION_LABELS", "_ARRAY_DIMENSIONS", "dims", "dimensions", "Dimensions",
                                "dimension_names", "dim_names", "axes"}) {
    if (auto names = fitting(samples, attribute); !names.empty()) return {names, origin_of(samples, attribute)};
  }
  // NeXus has them on the group.
  if (const Node group = samples.parent(); group.text("signal") == samples.name()) {
    if (auto names = fitting(group, "axes"); !names.empty()) return {names, origin_of(group, "axes")};
  }
  return {std::vector<std::string>(rank), origin_of(samples, "DIMENSION_LIST")};
}

class AxisFinder {
 public:
  AxisFinder(const Node& samples, std::string bare_time, Description& found)
      : samples_(samples), group_(samples.parent()), bare_time_(std::move(bare_time)), found_(found) {}

  void describe() {
    auto [labels, origin] = labels_of_dimensions(samples_, found_.dims.size());
    std::vector<Node> scales = samples_.scales();
    scales.resize(labels.size());  // A dataset of sequences has one dimension more than HDF5 counts.
    for (std::size_t d = 0; d < labels.size(); ++d) dimensions_.push_back(dimension(labels[d], scales[d], d));
    const std::vector<Node> lists = neighbours();
    for (const Node& list : times_among(lists)) consider_times(list, origin);
    claim_order(origin);
    for (const Node& list : lists) consider_positions(list);
    for (const Role role : all_roles) {
      const std::optional<std::size_t> d = found_.only_dimension(role);
      if (!d || (role != Role::sample && dimensions_[*d].coordinates.unscaled)) continue;
      found_.set_coordinates(role, dimensions_[*d].coordinates);
      if (const Node& scale = dimensions_[*d].scale; role == Role::vector && !hdf5::stored_type_of(scale)) {
        found_.signal.vector_ids = labels_of(scale.value());
      }
    }
  }

 private:
  Dimension dimension(const std::string& label, const Node& scale, std::size_t d) const {
    Dimension result{label.empty() && scale ? scale.name() : label, scale};
    if (result.name.starts_with("phony_dim") || result.name.starts_with("dim_")) result.name.clear();
    Node variable = scale;
    if (!scale && !label.empty() && label.find('/') == std::string::npos) variable = group_[label];
    // netCDF stores a variable only as far along an unlimited dimension as it was written.
    const bool may_differ = scale.has_attribute("_Netcdf4Dimid");
    if (!holds_values(variable) || (product(variable.dims()) != found_.dims[d] && !may_differ)) variable = {};
    const bool is_fast = claims::names_fast_time(result.name);
    const bool is_time =
        is_fast || claims::names_time(result.name) || claims::names_time(scale.text("NAME")) || states_time(variable);
    result.coordinates = interpolated(samples_, result.name, found_.dims[d], found_);
    if (result.coordinates.size == 0) {
      result.coordinates = is_time ? times_in(variable, lower_case(result.name) == "time" ? bare_time_ : "", found_)
                                   : coordinates_in(variable, found_);
    }
    result.coordinates = resized(std::move(result.coordinates), found_.dims[d]);
    // (time, channel, sample) is one record at each time.
    const bool ends_in_samples =
        d + 1 == found_.dims.size() && lower_case(result.name).find("sample") != std::string::npos;
    result.hint = is_fast || ends_in_samples                      ? Hint::fast_time
                  : is_time || result.coordinates.epoch           ? Hint::time
                  : lower_case(result.name).starts_with("sample") ? Hint::named_sample
                  : result.coordinates.unit.base == "s"           ? Hint::duration
                                                                  : Hint::none;
    return result;
  }

  bool is_scale(const Node& node) const {
    return std::ranges::any_of(dimensions_,
                               [&](const Dimension& own) { return own.coordinates.origin == node.path(); });
  }

  /// The auxiliary coordinates that the samples name, then what else lies beside them or at the top of the file.
  std::vector<Node> neighbours() const {
    std::vector<Node> found;
    const auto add = [&](Node node) {
      const bool is_new = std::ranges::find(found, node.path(), &Node::path) == found.end();
      if (node.is_dataset() && is_new && node.path() != samples_.path() && !is_scale(node) && holds_values(node)) {
        found.push_back(std::move(node));
      }
    };
    for (const std::string& name : names_in(samples_, "coordinates"))
      add(group_[name] ? group_[name] : group_["/" + name]);
    if (found_.group_is_known) return found;
    // A stack's later members share the top of the file with the first.
    const bool top_too = group_.path() != "/" && !found_.members.empty();
    for (const Node& group : top_too ? std::vector{group_, group_["/"]} : std::vector{group_}) {
      const std::vector<std::string> names = group.child_names();
      for (const std::string& name : names) {
        const bool is_link = !names_stamps(name) && !group.link_target(name).empty();
        const bool is_telling = names_stamps(name) || names_positions(name);
        if (is_link || (!is_telling && names.size() > most_neighbours_opened)) continue;
        add(names_stamps(name) ? group[name] : open_bystander(group, name));
      }
    }
    return found;
  }

  /// A recording that was stopped may have a stamp more or less than samples, and so do the edges of bins.
  Index samples_stamped_by(const Node& list) const {
    const Index stamps = product(list.dims());
    if (stamps <= 100 || found_.dims.size() > 2) return stamps;
    const Index nearest = std::ranges::min(found_.dims, {}, [&](Index size) { return std::abs(size - stamps); });
    return std::abs(nearest - stamps) == 1 ? nearest : stamps;
  }

  /// Those along the likeliest `sample` come first. Where two dimensions have times, the other has the dates.
  std::vector<Node> times_among(std::vector<Node> lists) const {
    const auto length = [&](const Node& list) { return samples_stamped_by(list); };
    std::erase_if(lists, [&](const Node& list) {
      const bool is_times = states_time(list) || names_stamps(list.name()) || claims::names_fast_time(list.name());
      return !is_times || std::ranges::count(found_.dims, length(list)) == 0;
    });
    if (lists.size() < 2) return lists;
    const Index likeliest = length(std::ranges::min(
        lists, {}, [&](const Node& list) { return std::pair(holds_dates(list), length(list) != found_.dims.back()); }));
    std::stable_partition(lists.begin(), lists.end(), [&](const Node& list) { return length(list) == likeliest; });
    return lists;
  }

  /// The dimension that a list is attached to.
  std::optional<std::size_t> attached_dimension(const Node& list) const {
    const std::vector<Node> scales = list.scales();
    for (std::size_t d = 0; scales.size() == 1 && scales[0] && d < dimensions_.size(); ++d) {
      if (dimensions_[d].scale && dimensions_[d].scale.identity() == scales[0].identity()) return d;
    }
    return std::nullopt;
  }

  /// The dimension that is as long as a list which is attached to none. Of several, it is that of `role`.
  std::optional<std::size_t> fitting_dimension(const Node& list, Index size, Role role) const {
    if (list.has_attribute("DIMENSION_LIST") || list.has_attribute("REFERENCE_LIST") || size < 2) return std::nullopt;
    if (const auto d = found_.only_dimension(role); d && found_.dims[*d] == size) return d;
    if (std::ranges::count(found_.dims, size) != 1) return std::nullopt;
    return static_cast<std::size_t>(std::ranges::find(found_.dims, size) - found_.dims.begin());
  }

  void consider_times(const Node& list, std::string& origin) {
    const std::optional<std::size_t> attached = attached_dimension(list);
    const std::optional<std::size_t> d =
        attached ? attached : fitting_dimension(list, samples_stamped_by(list), Role::sample);
    if (!d || (dimensions_[*d].coordinates.unit.base == "s" && (!attached || dimensions_[*d].coordinates.epoch)))
      return;
    const Series times = times_in(list, "", found_);
    if (times.size == 0 || (times.unit.base != "s" && !times.unscaled)) return;
    if (times.unscaled && !(times.coordinate(0) < times.coordinate(times.size / 2))) return;
    Dimension& own = dimensions_[*d];
    // Stamps of frames fit the default order. Those of vectors are no positions.
    const bool of_frames = !attached && found_.dims.size() > 2 && *d == 0;
    const bool has_time = std::ranges::max(dimensions_, {}, &Dimension::hint).hint != Hint::none;
    if (!of_frames && !has_time && !claims::names_vectors(own.name) && (attached || found_.config().axes.empty())) {
      own.hint = Hint::auxiliary_time;
      origin = attached ? list.path() : "the length of " + list.path();
    }
    const bool takes_times = own.hint != Hint::none || of_frames || found_.only_dimension(Role::sample) == d;
    // A dimension's own coordinates stay, unless they have no unit or are the seconds that a bare "time" is taken for.
    const bool has_own = own.coordinates.size > 0 && !unit_beside(own.scale).empty();
    if (takes_times && !has_own) own.coordinates = times;
  }

  void claim_order(const std::string& origin) {
    const auto best = std::ranges::max_element(dimensions_, {}, &Dimension::hint);
    std::vector<std::string> names;
    for (const Dimension& own : dimensions_) names.push_back(own.name);
    if (best != dimensions_.end() && best->hint != Hint::none &&
        parse_axes(fmt::to_string(fmt::join(names, ","))).empty()) {
      // Of several durations the last is the fastest.
      auto time = best;
      for (auto other = best; best->hint == Hint::duration && other != dimensions_.end(); ++other) {
        if (other->hint == Hint::duration) time = other;
      }
      names.assign(names.size(), "");
      names.begin()[time - dimensions_.begin()] = "time";
    }
    found_.set_named_axes(names, origin);
  }

  void consider_positions(const Node& list) {
    const Dims dims = list.dims();
    const std::optional<std::size_t> attached = attached_dimension(list);
    const std::string name = lower_case(list.name());
    const bool along_line = attached && (name.find("dist") != std::string::npos || name == "offset");
    if (dims.empty() || !(along_line || names_positions(name))) return;
    // A table has a row of up to three coordinates for each vector.
    const Index size = dims.size() == 2 && dims[0] > 1 && dims[1] <= 3 ? dims[0] : product(dims);
    const std::optional<std::size_t> d = attached ? attached : fitting_dimension(list, size, Role::vector);
    if (!d) return;
    if (dimensions_.size() == 2 && found_.axes.empty() && found_.config().axes.empty()) {
      found_.set_length(Role::vector, {size, "the length of " + list.path(), {}, Standing::supporting});
    }
    Series& own = dimensions_[*d].coordinates;
    const Series positions = coordinates_in(list, found_);
    if (positions.size == size && positions.unit.base == "m" && own.unit.base != "m" &&
        found_.only_dimension(Role::vector) == d) {
      own = positions;
    }
  }

  const Node& samples_;
  Node group_;
  std::string bare_time_;
  Description& found_;
  std::vector<Dimension> dimensions_;
};

}  // namespace

void describe_axes(const Node& samples, const std::string& bare_time, Description& found) {
  AxisFinder(samples, bare_time, found).describe();
}

std::set<std::string> helpers_among(const std::vector<Node>& datasets) {
  std::set<std::string> helpers;
  for (const Node& node : datasets) {
    for (const char* attribute : {"bounds", "climatology", "ancillary_variables", "coordinates", "grid_mapping",
                                  "cell_measures", "coordinate_interpolation"}) {
      if (!node.has_attribute(attribute)) continue;
      for (const std::string& name : names_in(node, attribute)) {
        if (name != node.name()) helpers.insert(node.parent().path_of(name));
      }
    }
    const Dims dims = node.dims();
    const bool is_list = !dims.empty() && product(dims) == std::ranges::max(dims);
    const bool is_times = is_list && (states_time(node) || names_stamps(node.name()));
    if (is_flags(node) || is_times || node.text("CLASS") == "DIMENSION_SCALE") helpers.insert(node.path());
  }
  return helpers;
}

}  // namespace framepipe::formats::cf
