// AP Sensing. Every value is a dataset of one element.
#include "base/time.hpp"
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  return root["ProcessingServer"].is_group() ? dataset_paths({root["DAS"]}) : std::vector<std::string>();
}

/// A stamp without a zone is in the one beside it, such as "UTC+2".
std::optional<std::int64_t> start_time(const Node& metadata) {
  const std::string stamp = metadata["Timestamp"].text();
  std::string zone = metadata["Timezone"].text();
  const bool has_zone = !parse_time(stamp + "Z");
  if (has_zone || zone.empty() || zone == "UTC") return parse_time(stamp);
  if (!zone.starts_with("UTC")) return std::nullopt;
  if (zone.size() == 5 || zone.find(':') == 5) zone.insert(4, "0");
  return parse_time(stamp + zone.substr(3));
}

void describe(const Node& root, const Node& /*samples*/, Description& found) {
  found.set_time_major();
  claim_gauge_length(measured(root["ProcessingServer/GaugeLength"]), found);
  found.set_length(Role::sample, fact(root["Metadata/TraceCount"]).supporting());
  found.set_length(Role::vector, fact(root["DAQ/SpatialPoints"]).supporting());
  found.set_rate(Role::sample, measured(root["ProcessingServer/DataRate"]));  // DAQ/SamplingRate is the digitiser's.
  const Fact first = measured(root["DAQ/PositionStart"]);
  found.set_step(Role::vector, measured(root["ProcessingServer/SpatialSampling"]));
  found.set_step(Role::vector, found.spacing(first, measured(root["DAQ/PositionEnd"])));
  found.set_start(Role::vector, first);
  found.set_start_time(start_time(root["Metadata"]), "/Metadata/Timestamp");
}

}  // namespace

extern const Format ap_sensing{"ap_sensing", find, describe};

}  // namespace framepipe::formats
