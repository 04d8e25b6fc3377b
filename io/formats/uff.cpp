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

Transmit transmit_of(const Node& wave) {
  constexpr double plane = 0;
  constexpr double photoacoustic = 2;
  const std::optional<double> front = wave["wavefront"].number();
  const std::vector<double> distance = wave["source/distance"].numbers();
  Transmit transmit{.angle = fact_in(wave["source/azimuth"], "rad").value.value_or(0),
                    .arrival = -fact_in(wave["delay"], "s").value.value_or(0)};
  // Many files state a plane wave as a spherical one from infinity.
  if (front == photoacoustic) {
    transmit.front = Wavefront::absent;
  } else if (front != plane && (distance.empty() || !std::isinf(distance[0]))) {
    transmit.front = Wavefront::curved;
  } else if (std::abs(wave["source/elevation"].number().value_or(0)) > 1e-6) {
    transmit.front = Wavefront::oblique;
  }
  return transmit;
}

/// Linear and curved arrays may state only their pitch, and the radius.
Probe probe_of(const Node& probe, const Description& found) {
  if (probe["geometry"]) return probe_in(probe["geometry"], false, found);
  const double pitch = fact_in(probe["pitch"], "m").value.value_or(0);
  const double radius = fact_in(probe["radius"], "m").value.value_or(0);
  const Index elements = found.size(Role::vector);
  if (pitch <= 0 || probe["N"].number() != static_cast<double>(elements)) return {};
  if (radius < pitch) return {centred(elements, pitch)};
  Probe curved;
  for (const double angle : centred(elements, 2 * std::asin(pitch / 2 / radius))) {
    curved.x.push_back(radius * std::sin(angle));
    curved.z.push_back(radius * (std::cos(angle) - 1));
  }
  return curved;
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const bool complex = samples.name() == "real";
  const Node recording = complex ? samples.parent().parent() : samples.parent();
  if (complex) found.imaginary = samples.parent().path_of("imag");
  if (complex) set_carrier_unless_zero(recording["modulation_frequency"], found);
  found.set_rate(Role::sample, fact_in(recording["sampling_frequency"], "Hz"));
  found.set_rate(Role::frame, fact_in(recording["PRF"], "Hz"));
  set_probe(probe_of(recording["probe"], found), recording.path_of("probe"), found);
  found.set_geometry("sound_speed", numbers_in(recording["sound_speed"], "m/s"), recording.path_of("sound_speed"));

  const Node sequence = recording["sequence"];
  const bool one_wave = sequence["source"] || sequence["wavefront"];
  std::vector<Transmit> transmits;
  for (const Node& wave : one_wave ? std::vector{sequence} : sequence.groups()) transmits.push_back(transmit_of(wave));
  set_transmits(transmits, recording["initial_time"], sequence.path(), found);
}

}  // namespace

extern const Format uff{"uff", find, describe};

}  // namespace framepipe::formats
