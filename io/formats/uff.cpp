// The Ultrasound File Format as the UltraSound ToolBox writes it: (frame, wave, channel, time).
#include <algorithm>
#include <cmath>

#include "base/acquisition.hpp"
#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  std::vector<Node> arrays;
  const auto consider = [&](const Node& group) {
    if (group.text("class") != "uff.channel_data") return;
    const Node data = group["data"];
    arrays.push_back(data.is_group() ? data["real"] : data);
  };
  for (const Node& child : root.groups()) {
    consider(child);
    // An array of objects is a group of groups.
    if (child.has_attribute("class") && !child["data"]) child.walk(consider);
  }
  return dataset_paths(arrays);
}

Place place_of(const Node& point) {
  const double distance = fact_in(point["distance"], "m").value.value_or(0);
  const double azimuth = fact_in(point["azimuth"], "rad").value.value_or(0);
  const double elevation = fact_in(point["elevation"], "rad").value.value_or(0);
  const double in_plane = distance * std::cos(elevation);
  const double z = in_plane * std::cos(azimuth);
  // A source on the probe comes with a rounded right angle.
  return {in_plane * std::sin(azimuth), distance * std::sin(elevation), std::abs(z) < 1e-6 * distance ? 0 : z};
}

Transmit transmit_of(const Node& wave, double speed) {
  constexpr double plane = 0;
  constexpr double photoacoustic = 2;
  constexpr double well_behind = -1e-3;
  const std::optional<double> front = wave["wavefront"].number();
  const std::vector<double> distance = numbers_in(wave["source/distance"], "m");
  const double elevation = fact_in(wave["source/elevation"], "rad").value.value_or(0);
  Transmit transmit{.angle = fact_in(wave["source/azimuth"], "rad").value.value_or(0),
                    .arrival = -fact_in(wave["delay"], "s").value.value_or(0)};
  // Many files state a plane wave as a spherical one from infinity.
  if (front == photoacoustic) {
    transmit.front = Wavefront::absent;
  } else if (front != plane && (distance.empty() || !std::isinf(distance[0]))) {
    transmit.front = Wavefront::curved;
    if (distance.empty() || std::isnan(distance[0])) return transmit;
    transmit.source = place_of(wave["source"]);
    // The toolbox times a source on the probe as it does a focus: the wave is there after passing the origin.
    const double z = transmit.source->z;
    if (z <= 0 && z >= well_behind) transmit.arrival += 2 * std::abs(distance[0]) / speed;
  } else if (std::abs(elevation) > 1e-6) {
    transmit.front = Wavefront::oblique;
    transmit.elevation = elevation;
  }
  return transmit;
}

/// Beams start at the origins that the waves state. Files that have none are sector scans from the probe's middle if
/// all foci are equally far from there, and else send each beam at right angles to the probe.
void aim_beams(const std::vector<Node>& waves, const Probe& probe, std::vector<Transmit>& transmits) {
  const auto length_of = [](const Place& place) { return std::hypot(place.x, place.y, place.z); };
  bool from_origins = false;
  std::vector<double> distances;
  for (std::size_t i = 0; i < waves.size(); ++i) {
    if (!transmits[i].source) continue;
    from_origins = from_origins || length_of(place_of(waves[i]["origin"])) > 0;
    distances.push_back(length_of(*transmits[i].source));
  }
  if (distances.empty()) return;
  const auto [nearest, farthest] = std::ranges::minmax(distances);
  const bool sector = distances.size() > 2 && farthest - nearest < 1e-5 * farthest;
  const bool curved = !probe.z.empty() && std::ranges::count(probe.z, probe.z[0]) < std::ssize(probe.z);
  for (std::size_t i = 0; i < waves.size(); ++i) {
    if (!transmits[i].source) continue;
    const Place& focus = *transmits[i].source;
    Place start = from_origins || sector ? place_of(waves[i]["origin"]) : Place{focus.x};
    double shortest = INFINITY;
    for (std::size_t e = 0; !from_origins && !sector && curved && e < probe.x.size(); ++e) {
      const double way = std::hypot(focus.x - probe.x[e], focus.z - probe.z[e]);
      if (way < shortest) start = {probe.x[e], 0, probe.z[e]};
      shortest = std::min(shortest, way);
    }
    transmits[i].angle = std::atan2(focus.x - start.x, focus.z - start.z);
  }
}

/// Linear and curved arrays may state only their pitch, and the radius.
Probe probe_of(const Node& probe, const Description& found) {
  if (probe["geometry"]) return probe_in(probe["geometry"], false, found);
  const double pitch = fact_in(probe["pitch"], "m").value.value_or(0);
  const Index elements = found.size(Role::vector);
  if (pitch <= 0 || probe["N"].number() != static_cast<double>(elements)) return {};
  return row_of_elements(elements, pitch, fact_in(probe["radius"], "m").value.value_or(0));
}

/// The table's fourth and fifth rows are each element's azimuth and elevation.
void set_normals(const Node& table, Description& found) {
  constexpr Index rows = 7;
  const Index elements = found.size(Role::vector);
  const Dims dims = table.dims();
  if (dims != Dims{rows, elements} && dims != Dims{elements, rows}) return;
  const std::vector<double> values = table.numbers();
  if (std::ssize(values) != rows * elements) return;
  std::array<std::vector<double>, 3> normals;
  for (Index e = 0; e < elements; ++e) {
    const auto at = [&](Index row) { return values[dims[0] == rows ? row * elements + e : e * rows + row]; };
    normals[0].push_back(std::sin(at(3)) * std::cos(at(4)));
    normals[1].push_back(std::sin(at(4)));
    normals[2].push_back(std::cos(at(3)) * std::cos(at(4)));
  }
  if (std::ranges::count(normals[2], 1) == elements) return;
  for (std::size_t k = 0; k < normals.size(); ++k) found.set_geometry(normal_lists[k], normals[k], table.path());
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const bool complex = samples.name() == "real";
  const Node recording = complex ? samples.parent().parent() : samples.parent();
  if (complex) found.imaginary = samples.parent().path_of("imag");
  if (complex) set_carrier_unless_zero(recording["modulation_frequency"], found);
  found.set_rate(Role::sample, fact_in(recording["sampling_frequency"], "Hz"));
  found.set_rate(Role::frame, fact_in(recording["PRF"], "Hz"));
  const Probe probe = probe_of(recording["probe"], found);
  set_probe(probe, recording.path_of("probe"), found);
  set_normals(recording["probe/geometry"], found);
  found.set_geometry("sound_speed", numbers_in(recording["sound_speed"], "m/s"), recording.path_of("sound_speed"));

  const Node sequence = recording["sequence"];
  const bool one_wave = sequence["source"] || sequence["wavefront"];
  const std::vector<Node> waves = one_wave ? std::vector{sequence} : sequence.groups();
  const double speed = fact_in(recording["sound_speed"], "m/s").value.value_or(1540);
  std::vector<Transmit> transmits;
  transmits.reserve(waves.size());
  for (const Node& wave : waves) transmits.push_back(transmit_of(wave, speed));
  aim_beams(waves, probe, transmits);
  set_transmits(transmits, probe, recording["initial_time"], sequence.path(), found);
}

}  // namespace

extern const Format uff{"uff", find, describe};

}  // namespace framepipe::formats
