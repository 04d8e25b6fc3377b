// The Plane-wave Imaging Challenge in Medical Ultrasound: (angle, element, time), in two datasets.
#include "io/formats/ultrasound.hpp"
#include "io/formats/zeros.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  std::vector<Node> parts;
  for (const Node& recording : root["US"].children("US_DATASET")) parts.push_back(recording["data/real"]);
  return dataset_paths(parts);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node recording = samples.parent().parent();
  const Node imaginary = samples.parent()["imag"];
  // Radio-frequency files have an imaginary part too.
  if (imaginary.is_dataset() && !is_all_zero(imaginary)) {
    found.imaginary = imaginary.path();
    set_carrier_unless_zero(recording["modulation_frequency"], found);
    if (!found.signal.carrier)
      found.notes.emplace_back("the file has IQ data but no modulation frequency: give `beamform` a carrier");
  }
  found.set_rate(Role::sample, fact_in(recording["sampling_frequency"], "Hz"));
  found.set_rate(Role::frame, fact_in(recording["PRF"], "Hz"));
  set_probe(probe_in(recording["probe_geometry"], false, found), recording.path_of("probe_geometry"), found);
  std::vector<Transmit> transmits;
  for (const double angle : numbers_in(recording["angles"], "rad")) transmits.push_back({.angle = angle});
  set_transmits(transmits, {}, recording["initial_time"], recording.path_of("angles"), found);
  found.set_geometry("sound_speed", numbers_in(recording["sound_speed"], "m/s"), recording.path_of("sound_speed"));
}

}  // namespace

extern const Format picmus{"picmus", find, describe};

}  // namespace framepipe::formats
