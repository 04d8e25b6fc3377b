#include <fmt/core.h>

#include <algorithm>

#include "pipeline/stages/beamform/given.hpp"

namespace framepipe::beams {
namespace {

/// The y or z that the recording's elements share, if they stray from it by no more than `tolerance`.
std::optional<double> shared_coordinate(const Geometry& geometry, const char* name, double tolerance) {
  const std::vector<double> values = list_of(geometry, name);
  if (values.empty()) return 0;
  const auto [low, high] = std::ranges::minmax(values);
  return high - low <= 2 * tolerance ? std::optional((low + high) / 2) : std::nullopt;
}

/// At right angles to the circle through each element and its neighbours in x, so that it matters neither which
/// elements of an arc are left nor in what order. Empty unless they lie on one curve along x.
std::vector<Point> normals_of_arc(const std::vector<Point>& elements) {
  std::vector<Point> row = elements;
  std::ranges::sort(row, {}, &Point::x);
  row.erase(std::unique(row.begin(), row.end()), row.end());
  if (row.size() < 2) return {};
  for (std::size_t i = 1; i < row.size(); ++i) {
    const bool turns_back = i > 1 && dot(row[i] - row[i - 1], row[i - 1] - row[i - 2]) <= 0;
    if (row[i].x == row[i - 1].x || turns_back) return {};
  }
  std::vector<Point> normals;
  for (const Point& element : elements) {
    // Inversion about the element turns the circle into a line that is parallel to its tangent there.
    const auto inverted = [&](Index other) {
      const Point way = row[other] - element;
      return way * (1 / dot(way, way));
    };
    const Index i = std::ranges::lower_bound(row, element.x, {}, &Point::x) - row.begin();
    const Index last = std::ssize(row) - 1;
    const Point along = last == 1 ? row[1] - row[0] : inverted(i < last ? i + 1 : i - 2) - inverted(i > 0 ? i - 1 : 2);
    normals.push_back({-along.z, 0, along.x});
  }
  return normals;
}

class ProbeChooser {
 public:
  ProbeChooser(const GivenProbe& given, const Signal& signal, Imaging& imaging)
      : given_(given),
        geometry_(signal.geometry),
        imaging_(imaging),
        pairs_(!imaging.receivers.empty()),
        wanted_(pairs_ ? 1 + std::max(std::ranges::max(imaging.transmitters), std::ranges::max(imaging.receivers))
                       : signal.axes.vector.size),
        y_(shared_coordinate(geometry_, element_lists[1], imaging.sound_speed * imaging.sample_step / 20)),
        z_(shared_coordinate(geometry_, element_lists[2], imaging.sound_speed * imaging.sample_step / 20)) {}

  void choose() const {
    const std::vector<double>& numbers = given_.elements.values;
    if (given_.pitch && !numbers.empty()) throw OptionError("pitch", "give either pitch or elements, not both");
    if (given_.pitch) {
      std::vector<double> x;
      for (Index i = 0; i < wanted_; ++i) {
        x.push_back((static_cast<double>(i) - static_cast<double>(wanted_ - 1) / 2) * *given_.pitch);
      }
      take_row("pitch", x);
    } else if (numbers.empty()) {
      take_recorded();
    } else if (given_.elements.columns <= 1 || (!pairs_ && std::ssize(numbers) == wanted_)) {
      take_row("elements", numbers);
    } else {
      imaging_.elements = points_in("elements", given_.elements);
    }
    check_count();
    if (!given_.normals.values.empty()) imaging_.normals = points_in("normals", given_.normals);
    finish_normals();
  }

 private:
  /// A straight row images its own plane.
  void default_to_plane_of_row() const {
    if (imaging_.y.empty() && y_) imaging_.y = {*y_};
  }

  void take_row(const char* option, const std::vector<double>& x) const {
    if (!y_ || !z_) {
      throw OptionError(option,
                        fmt::format("{} gives a straight row, but the input states a {} probe; leave it out, or "
                                    "give elements as rows of [x, y, z]",
                                    option, y_ ? "curved or tilted" : "matrix"));
    }
    for (const double place : x) imaging_.elements.push_back({place, *y_, *z_});
    default_to_plane_of_row();
  }

  void take_recorded() const {
    imaging_.elements = points_in(geometry_, element_lists);
    if (imaging_.elements.empty()) {
      throw OptionError("", fmt::format("the elements' positions are not known; give {}",
                                        !y_   ? "elements for this matrix probe, as rows of [x, y, z]"
                                        : !z_ ? "elements for this curved probe, as rows of [x, z]"
                                              : "pitch, such as \"0.3 mm\", or elements"));
    }
    for (Point& element : imaging_.elements) element = {element.x, y_.value_or(element.y), z_.value_or(element.z)};
    default_to_plane_of_row();
    imaging_.normals = points_in(geometry_, normal_lists);
    if (imaging_.normals.size() == imaging_.elements.size()) return;
    imaging_.normals = y_ && !z_ ? normals_of_arc(imaging_.elements) : std::vector<Point>{};
  }

  void check_count() const {
    const Index elements = std::ssize(imaging_.elements);
    if (pairs_ && elements < wanted_) {
      throw OptionError("elements", fmt::format("transmitters or receivers name element {}, but there are {} elements; "
                                                "they count from 0",
                                                wanted_ - 1, elements));
    }
    if (!pairs_ && elements != wanted_) {
      throw OptionError("elements", fmt::format("there are {} element positions for {} vectors; give elements with one "
                                                "for each vector, or pitch",
                                                elements, wanted_));
    }
  }

  void finish_normals() const {
    std::vector<Point>& normals = imaging_.normals;
    if (normals.size() == 1) normals.resize(imaging_.elements.size(), Point{normals.front()});
    if (!normals.empty() && normals.size() != imaging_.elements.size()) {
      throw OptionError("normals", fmt::format("there are {} normals for {} elements; give one, or one per element",
                                               normals.size(), imaging_.elements.size()));
    }
    for (Point& normal : normals) {
      const double length = length_of(normal);
      if (length == 0) {
        throw OptionError("normals", fmt::format("normal {} has length 0; give the direction that the element faces",
                                                 &normal - normals.data()));
      }
      normal = {normal.x / length, normal.y / length, normal.z / length};
    }
  }

  const GivenProbe& given_;
  const Geometry& geometry_;
  Imaging& imaging_;
  bool pairs_;
  Index wanted_;  ///< Elements; for pairs, at least so many.
  std::optional<double> y_;
  std::optional<double> z_;
};

}  // namespace

void choose_probe(const GivenProbe& given, const Signal& signal, Imaging& imaging) {
  ProbeChooser(given, signal, imaging).choose();
}

}  // namespace framepipe::beams
