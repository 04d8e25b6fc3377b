// zea: (frame, transmit, time, element, part), where the parts are RF alone or I and Q.
#include <algorithm>
#include <cmath>

#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  return root["scan"].is_group() ? dataset_paths({root["data/raw_data"]}) : std::vector<std::string>();
}

/// When each plane wave passes the origin, from when the elements fire.
std::vector<double> arrivals(const Node& scan, const std::vector<double>& angles, const Description& found) {
  const std::vector<double> firing = scan["t0_delays"].numbers();
  const auto elements = found.signal.geometry.find("elements");
  const double speed = scan["sound_speed"].number().value_or(1540);
  if (elements == found.signal.geometry.end() || firing.size() != angles.size() * elements->second.size()) return {};
  const std::size_t middle = elements->second.size() / 2;
  std::vector<double> instants;
  for (std::size_t i = 0; i < angles.size(); ++i) {
    instants.push_back(firing[i * elements->second.size() + middle] -
                       elements->second[middle] * std::sin(angles[i]) / speed);
  }
  return instants;
}

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  using enum StoredRole;
  const Node scan = root["scan"];
  const bool iq = found.dims.size() == 5 && found.dims[4] == 2;
  found.set_axes({frame, frame, sample, vector, iq ? complex : vector});
  found.set_axes({frame, frame, sample, vector});
  found.set_rate(Role::sample, fact(scan["sampling_frequency"]));
  if (iq) found.set_carrier(fact(scan["demodulation_frequency"]));
  if (iq) found.set_carrier(fact(scan["center_frequency"]));
  set_elements(scan["probe_geometry"], true, found);
  found.set_geometry("sound_speed", scan["sound_speed"].numbers(), "/scan/sound_speed");

  const std::vector<double> foci = scan["focus_distances"].numbers();
  const bool plane =
      std::all_of(foci.begin(), foci.end(), [](double focus) { return focus == 0 || std::isinf(focus); });
  const std::vector<double> angles = plane ? scan["polar_angles"].numbers() : std::vector<double>();
  found.set_geometry("angles", angles, "/scan/polar_angles");
  set_timing(scan["initial_times"], arrivals(scan, angles, found), found);
  if (!plane) found.notes.emplace_back("the transmits are not plane waves, which `beamform` assumes");
}

}  // namespace

extern const Format zea{"zea", find, describe};

}  // namespace framepipe::formats
