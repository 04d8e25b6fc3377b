// The Plane-wave Imaging Challenge in Medical Ultrasound: (angle, element, time), in two datasets.
#include <algorithm>

#include "io/array/reader.hpp"
#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {
namespace {

constexpr Index scan_bytes = Index{1} << 20;

std::vector<std::string> find(const Node& root) {
  std::vector<Node> parts;
  for (const Node& recording : root["US"].children("US_DATASET")) parts.push_back(recording["data/real"]);
  return dataset_paths(parts);
}

/// Stops at the first value that is not.
bool is_all_zero(const Node& dataset) {
  ReadContext context;
  const ReaderPointer reader = open_array(dataset, context);
  const Slab array = dense_slab(nullptr, reader->facts().type.bytes(), reader->facts().dims);
  const SlabGrid pieces = cut_by_storage(array, array, scan_bytes, 0);
  const Buffer buffer(scan_bytes);
  for (Index i = 0; i < pieces.size(); ++i) {
    const Slab piece = pieces[i].packed(buffer.data());
    reader->read(piece);
    if (std::any_of(piece.data, piece.data + piece.bytes(), [](std::byte b) { return b != std::byte{0}; }))
      return false;
  }
  return true;
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node recording = samples.parent().parent();
  const Node imaginary = samples.parent()["imag"];
  // Radio-frequency files have an imaginary part too.
  if (imaginary.is_dataset() && !is_all_zero(imaginary)) {
    found.imaginary = imaginary.path();
    found.set_carrier(fact(recording["modulation_frequency"]));
    if (!found.signal.carrier)
      found.notes.emplace_back("the file has IQ data but no modulation frequency: give `beamform` a carrier");
  }
  found.set_rate(Role::sample, fact(recording["sampling_frequency"]));
  found.set_rate(Role::frame, fact(recording["PRF"]));
  set_elements(recording["probe_geometry"], false, found);
  set_timing(recording["initial_time"], {}, found);
  found.set_geometry("angles", recording["angles"].numbers(), recording.path_of("angles"));
  found.set_geometry("sound_speed", recording["sound_speed"].numbers(), recording.path_of("sound_speed"));
}

}  // namespace

extern const Format picmus{"picmus", find, describe};

}  // namespace framepipe::formats
