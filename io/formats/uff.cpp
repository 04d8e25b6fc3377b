// The Ultrasound File Format as the UltraSound ToolBox writes it: (frame, wave, channel, time).
#include <cmath>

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

bool is_plane(const Node& wave) {
  if (const auto wavefront = wave["wavefront"].number()) return *wavefront == 0;
  const std::vector<double> distance = wave["source/distance"].numbers();
  return !distance.empty() && std::isinf(distance[0]);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const bool complex = samples.name() == "real";
  const Node recording = complex ? samples.parent().parent() : samples.parent();
  if (complex) found.imaginary = samples.parent().path_of("imag");
  if (complex) found.set_carrier(fact(recording["modulation_frequency"]));
  found.set_rate(Role::sample, fact(recording["sampling_frequency"]));
  set_elements(recording["probe/geometry"], false, found);
  found.set_geometry("sound_speed", recording["sound_speed"].numbers(), recording.path_of("sound_speed"));

  const Node sequence = recording["sequence"];
  std::vector<double> angles;
  std::vector<double> arrivals;
  bool plane = true;
  for (const Node& wave : sequence["source"] ? std::vector{sequence} : sequence.children()) {
    plane = plane && is_plane(wave);
    angles.push_back(wave["source/azimuth"].number().value_or(0));
    arrivals.push_back(-wave["delay"].number().value_or(0));
  }
  set_timing(recording["initial_time"], plane ? arrivals : std::vector<double>(), found);
  if (plane) found.set_geometry("angles", angles, sequence.path());
  if (!plane) found.notes.emplace_back("the transmits are not plane waves, which `beamform` assumes");
}

}  // namespace

extern const Format uff{"uff", find, describe};

}  // namespace framepipe::formats
