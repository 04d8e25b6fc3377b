// PyBF: one (element, time) dataset per shot.
#include <algorithm>
#include <cmath>

#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {
namespace {

/// The file does not state it.
constexpr double sound_speed = 1540;

std::vector<std::string> find(const Node& root) {
  if (!root["trans_params"].is_group() || !root["data/rf_data"].is_group()) return {};
  return {"/data/rf_data/frame_*/shot_*"};
}

/// Which shot of its frame each member of the stack is, from 0, until they repeat.
std::vector<std::size_t> shots_read(const std::vector<Node>& members) {
  std::vector<std::size_t> shots;
  const Node frame = members.front().parent();
  const std::vector<std::string> names = frame.child_names();
  for (const Node& member : members) {
    if (!member.path().starts_with(frame.path() + "/")) break;
    shots.push_back(static_cast<std::size_t>(std::ranges::find(names, member.name()) - names.begin()));
  }
  return shots;
}

/// The name of the mode tells the kind of wave: "PW_3_12" is three plane waves, and "DW" diverging ones.
std::vector<Transmit> transmits_of(const Node& root, const std::vector<std::size_t>& shots, double half_aperture) {
  if (!root["data/tx_mode"].children("DW").empty()) return {{Wavefront::curved}};
  const std::vector<Node> modes = root["data/tx_mode"].children("PW");
  const std::vector<double> angles = modes.empty() ? std::vector<double>() : modes[0].numbers();
  if (angles.empty()) return {};
  const bool simulated = root["sim_params"].is_group();
  const double start = root[simulated ? "sim_params/start_time" : "hardware_params/start_time"].number().value_or(0);
  const double shift = root["data/correction_time_shift"].number().value_or(0) - start;
  std::vector<Transmit> transmits;
  for (const std::size_t shot : shots) {
    const double angle = angles[shot % angles.size()];
    // A simulated wave passes the centre at time 0; a real one leaves the first element to fire.
    const double lead = simulated ? 0 : half_aperture * std::abs(std::sin(angle)) / sound_speed;
    transmits.push_back({.angle = angle, .arrival = shift + lead});
  }
  return transmits;
}

/// The file does not state the order of a matrix probe's elements, so only that they differ in y is told.
Probe probe_of(const Node& transducer, Index vectors) {
  const double pitch = transducer["x_pitch"].number().value_or(0);
  if (transducer["y_num_of_elements"].number() > 1)
    return {.y = centred(2, transducer["y_pitch"].number().value_or(0))};
  const bool all_heard = transducer["x_num_of_elements"].number() == static_cast<double>(vectors);
  return pitch > 0 && all_heard ? Probe{centred(vectors, pitch)} : Probe{};
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_rate(Role::sample, fact(root["data/f_sampling"]));
  const Probe probe = probe_of(root["trans_params"], found.size(Role::vector));
  set_probe(probe, probe.y.empty() ? "/trans_params/x_pitch" : "/trans_params/y_pitch", found);
  const std::vector<std::size_t> shots = shots_read(found.members.empty() ? std::vector{samples} : found.members);
  if (shots.size() == 1 && found.stacked > 1) found.set_rate(Role::frame, fact(root["data/fps"]));
  set_transmits(transmits_of(root, shots, probe.x.empty() ? 0 : probe.x.back()), {}, {}, "/data/tx_mode", found);
}

}  // namespace

extern const Format pybf{"pybf", find, describe};

}  // namespace framepipe::formats
