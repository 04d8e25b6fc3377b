// The Geothermal Data Repository's layout, with DAS-RCN metadata.
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  return root["DasMetadata"].is_group() ? dataset_paths({root["DasRawData/RawData"]}) : std::vector<std::string>();
}

void describe(const Node& root, const Node& samples, Description& found) {
  Node acquisition;
  root["DasMetadata"].walk([&](const Node& node) {
    if (!acquisition && node.name() == "Acquisition") acquisition = node;
  });
  found.set_named_axes(words_of(samples.texts("DasDimensions")), origin_of(samples, "DasDimensions"));
  found.set_time_major();
  found.set_rate(Role::sample, fact(acquisition, "AcquisitionSampleRate"));
  found.set_instants(root["DasRawData/DasTimeArray"], 1);
  found.set_start_time(acquisition, "AcquisitionStartTime");
  const double metres = metres_per(acquisition.text("SpatialSamplingIntervalUnit")).value_or(1);
  found.set_step(Role::vector, fact(acquisition, "SpatialSamplingInterval").times(metres));
  found.set_unit(acquisition, "UnitOfMeasure");
}

}  // namespace

extern const Format gdr{"gdr", find, describe};

}  // namespace framepipe::formats
