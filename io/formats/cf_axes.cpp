// Finds out which dimension is which: by labels, scales, auxiliary coordinates and the lists beside the samples.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "io/formats/cf.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats::cf {
namespace {

/// In a larger group, only names are looked at.
constexpr std::size_t most_neighbours_opened = 64;

/// How clearly a dimension is the samples' time, least first.
enum class Hint : std::uint8_t { none, auxiliary_time, duration, named_sample, time };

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

/// One name per dimension, and where they stand.
std::pair<std::vector<std::string>, std::string> labels_of_dimensions(const Node& samples, std::size_t rank) {
  const auto fitting = [&](const Node& node, const char* attribute) {
    const std::vector<std::string> texts = node.texts(attribute);
    const std::vector<std::string> names = texts.size() == rank ? texts : words_of(texts);
    return names.size() == rank ? names : std::vector<std::string>();
  };
  for (const char* attribute : {"DIMENSION_LABELS", "_ARRAY_DIMENSIONS", "dims", "dimensions", "Dimensions", "axes"}) {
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
    for (const Node& list : lists) {
      if (states_time(list) || names_stamps(list.name())) consider_times(list, origin);
    }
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
    if (!holds_values(variable) || product(variable.dims()) != found_.dims[d]) variable = {};
    const bool is_time =
        claims::names_time(result.name) || claims::names_time(scale.text("NAME")) || states_time(variable);
    result.coordinates = interpolated(samples_, result.name, found_.dims[d], found_);
    if (result.coordinates.size == 0) {
      result.coordinates = is_time ? times_in(variable, lower_case(result.name) == "time" ? bare_time_ : "", found_)
                                   : coordinates_in(variable, found_);
    }
    result.hint = is_time || result.coordinates.epoch             ? Hint::time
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
        if (!is_link && (is_telling || names.size() <= most_neighbours_opened)) add(group[name]);
      }
    }
    return found;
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
        attached ? attached : fitting_dimension(list, product(list.dims()), Role::sample);
    if (!d || (dimensions_[*d].coordinates.unit.base == "s" && (!attached || dimensions_[*d].coordinates.epoch)))
      return;
    const Series times = times_in(list, "", found_);
    if (times.size != found_.dims[*d] || (times.unit.base != "s" && !times.unscaled)) return;
    if (times.unscaled && !(times.coordinate(0) < times.coordinate(times.size / 2))) return;
    Dimension& own = dimensions_[*d];
    // Stamps of frames fit the default order. Those of vectors are no positions.
    const bool of_frames = !attached && found_.dims.size() > 2 && *d == 0;
    const bool has_time = std::ranges::max(dimensions_, {}, &Dimension::hint).hint != Hint::none;
    if (!of_frames && !has_time && (attached || found_.config().axes.empty())) {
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
    const bool is_flag = node.has_attribute("flag_meanings") || node.text("standard_name").ends_with("_flag");
    const Dims dims = node.dims();
    const bool is_list = !dims.empty() && product(dims) == std::ranges::max(dims);
    const bool is_times = is_list && (states_time(node) || names_stamps(node.name()));
    if (is_flag || is_times || node.text("CLASS") == "DIMENSION_SCALE") helpers.insert(node.path());
  }
  return helpers;
}

}  // namespace framepipe::formats::cf
