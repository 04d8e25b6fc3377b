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
  claim_gauge_length(measured(acquisition, "GaugeLength"), found);
  found.set_stamps(stamps(root["DasRawData/DasTimeArray"], "ns").since(0));
  found.set_length(Role::vector, fact(acquisition, "NumberOfChannels").supporting());
  found.set_rate(Role::sample, measured(acquisition, "AcquisitionSampleRate"));
  found.set_start_time(acquisition, "AcquisitionStartTime", Standing::fallback);  // It may span many files.
  found.set_step(Role::vector, measured(acquisition, "SpatialSamplingInterval"));
  found.set_unit(acquisition, "UnitOfMeasure");
}

}  // namespace

extern const Format gdr{"gdr", find, describe};

}  // namespace framepipe::formats
