// PyBF: one (element, time) dataset per shot.
#include <cmath>

#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

/// The file does not state it.
constexpr double sound_speed = 1540;

std::vector<std::string> find(const Node& root) {
  if (!root["trans_params"].is_group() || !root["data/rf_data"].is_group()) return {};
  return {"/data/rf_data/frame_*/shot_*"};
}

void describe_transmits(const Node& root, double half_aperture, Description& found) {
  const std::vector<Node> modes = root["data/tx_mode"].children("PW");
  const std::vector<double> angles = modes.empty() ? std::vector<double>() : modes[0].numbers();
  // The angles only apply to a stack of whole frames.
  if (angles.empty() || found.stacked % std::ssize(angles) != 0) return;
  const bool simulated = root["sim_params"].is_group();
  const double start = root[simulated ? "sim_params/start_time" : "hardware_params/start_time"].number().value_or(0);
  const double shift = root["data/correction_time_shift"].number().value_or(0) - start;
  std::vector<double> delays;
  delays.reserve(angles.size());
  // A simulated wave passes the centre at time 0; a real one leaves the first element to fire.
  for (const double angle : angles)
    delays.push_back(shift + (simulated ? 0 : half_aperture * std::abs(std::sin(angle)) / sound_speed));
  found.set_geometry("angles", angles, modes[0].path());
  found.set_geometry("delays", delays, "/data/correction_time_shift - start_time");
}

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  found.set_rate(Role::sample, fact(root["data/f_sampling"]));
  const Fact pitch = fact(root["trans_params/x_pitch"]);
  const Index elements = found.size(Role::vector);
  if (!(pitch.value > 0) || root["trans_params/x_num_of_elements"].number() != static_cast<double>(elements)) return;
  const double half_aperture = pitch.value.value_or(0) * static_cast<double>(elements - 1) / 2;
  found.set_step(Role::vector, pitch);
  found.set_start(Role::vector, {-half_aperture, pitch.origin});
  std::vector<double> positions;
  for (Index i = 0; i < elements; ++i) positions.push_back(static_cast<double>(i) * *pitch.value - half_aperture);
  found.set_geometry("elements", positions, pitch.origin);
  describe_transmits(root, half_aperture, found);
}

}  // namespace

extern const Format pybf{"pybf", find, describe};

}  // namespace framepipe::formats
