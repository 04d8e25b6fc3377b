// AP Sensing. Every value is a dataset of one element.
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  return root["ProcessingServer"].is_group() ? dataset_paths({root["DAS"]}) : std::vector<std::string>();
}

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  found.set_time_major();
  found.set_rate(Role::sample, fact(root["ProcessingServer/DataRate"]));  // DAQ/SamplingRate is the digitiser's.
  found.set_step(Role::vector, fact(root["ProcessingServer/SpatialSampling"]));
  found.set_start(Role::vector, fact(root["DAQ/PositionStart"]));
  found.set_start_time(root["Metadata/Timestamp"]);
}

}  // namespace

extern const Format ap_sensing{"ap_sensing", find, describe};

}  // namespace framepipe::formats
