// zea: (frame, transmit, time, element, part), where the parts are RF alone or I and Q. From version 0.1 on, each
// recording is a track, and the probe has a group of its own.
#include <algorithm>
#include <cmath>

#include "io/formats/zea_transmits.hpp"

namespace framepipe::formats {
namespace {

std::vector<Node> tracks_of(const Node& root) { return root["tracks"].groups("track_"); }

std::vector<std::string> find(const Node& root) {
  std::vector<Node> recordings = tracks_of(root);
  recordings.push_back(root);
  std::vector<Node> arrays;
  for (const Node& recording : recordings) {
    if (recording["scan"].is_group()) arrays.push_back(recording["data/raw_data"]);
  }
  return dataset_paths(arrays);
}

/// When each of a track's `count` transmits is sent, from the pause after each. Several tracks take turns as the
/// file's schedule says. Empty if a pause is not known.
std::vector<double> transmit_times(const Node& root, const Node& own, Index count) {
  std::vector<Node> tracks = tracks_of(root);
  std::vector<double> schedule = root["track_schedule"].numbers();
  if (tracks.size() <= 1) {
    tracks = {own};
    schedule.assign(own["scan/time_to_next_transmit"] ? static_cast<std::size_t>(count) : 0, 0);
  }
  std::vector<std::vector<double>> pauses;
  pauses.reserve(tracks.size());
  for (const Node& track : tracks) pauses.push_back(numbers_in(track["scan/time_to_next_transmit"], "s"));
  std::vector<std::size_t> sent(tracks.size());
  std::vector<double> times;
  double now = 0;
  for (const double number : schedule) {
    if (!(number >= 0 && number < static_cast<double>(tracks.size()))) break;
    const auto track = static_cast<std::size_t>(number);
    if (tracks[track].path() == own.path()) times.push_back(now);
    if (std::ssize(times) == count) return times;
    if (sent[track] >= pauses[track].size()) break;
    const double pause = pauses[track][sent[track]++];
    if (!std::isnormal(pause) || pause < 0) break;
    now += pause;
  }
  return {};
}

void set_frame_times(std::vector<double> times, const std::string& origin, Description& found) {
  if (times.size() < 2) return;
  Axis axis{.unit = "s", .coordinates = std::move(times)};
  axis.start = axis.coordinates.front();
  axis.unlist_if_even();
  found.set_axis(Role::frame, std::move(axis), origin);
}

void describe(const Node& root, const Node& samples, Description& found) {
  using enum StoredRole;
  const Node track = samples.parent().parent();
  const Node scan = track["scan"];
  const bool iq = found.dims.size() == 5 && found.dims[4] == 2;
  found.set_axes({frame, frame, sample, vector, iq ? complex : vector});
  found.set_axes({frame, frame, sample, vector});
  found.set_rate(Role::sample, fact_in(scan["sampling_frequency"], "Hz"));
  if (found.stacked == 1) {
    set_frame_times(transmit_times(root, track, found.size(Role::frame)), scan.path_of("time_to_next_transmit"), found);
  }
  const Node demodulation = scan["demodulation_frequency"];
  if (iq)
    set_carrier_unless_zero(demodulation.number().value_or(0) != 0 ? demodulation : scan["center_frequency"], found);

  const Node positions = scan["probe_geometry"] ? scan["probe_geometry"] : root["probe/probe_geometry"];
  const Probe probe = probe_in(positions, true, found);
  set_probe(probe, positions.path(), found);
  found.set_geometry("sound_speed", numbers_in(scan["sound_speed"], "m/s"), scan.path_of("sound_speed"));
  set_transmits(zea_transmits(scan, probe), probe, scan["initial_times"], scan.path(), found);
}

}  // namespace

extern const Format zea{"zea", find, describe};

}  // namespace framepipe::formats
