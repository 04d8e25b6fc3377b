// Neubrex: acoustic recordings in /Acoustic, and slow strain or temperature logs in /data.
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

constexpr const char* interval = "TimeSamplingInterval(seconds)";

std::vector<std::string> find(const Node& root) {
  // Other makers use the same paths.
  if (const Node acoustic = root["Acoustic"]; acoustic.has_attribute(interval)) return dataset_paths({acoustic});
  const Node log = root["data"];
  const bool is_log = log.has_attribute("DataUnitLabel") && log.has_attribute("StartDateTime") && root["depth"];
  return is_log ? dataset_paths({log}) : std::vector<std::string>();
}

void describe_acoustic(const Node& samples, Description& found) {
  found.set_step(Role::sample, fact(samples, interval));
  // No file tells whether its steps are those before or after a decimation.
  const auto doubt = [&](const char* decimation, const char* key, const char* step) {
    if (!(samples.number(decimation) > 1)) return;
    found.claims.dispute(key, origin_of(samples, decimation) + " may or may not be included in " + step);
  };
  doubt("TimeDecimationFilter", "sample_step", interval);
  // The computer's clock only counts where there was no GPS.
  found.set_start_time(samples, "GPSTimeStamp(UTC)");
  found.set_start_time(samples, "CPUTimeStamp(UTC)", Standing::fallback);

  const std::string unit = samples.text("StartStopPositionUnit");
  const std::string own_unit = unit_beside(samples, "SpatialSamplingInterval");
  const Fact first = fact(samples, "StartPosition").in(unit);
  const Fact step = fact(samples, "SpatialSamplingInterval").in(own_unit.empty() ? unit : own_unit);
  const Fact implied = found.spacing(first, fact(samples, "StopPosition").in(unit));
  found.set_step(Role::vector, step);
  found.set_step(Role::vector, implied);
  found.set_start(Role::vector, first);
  const bool confirmed = step.value && implied.value && *implied.value < 1.5 * *step.value;
  if (!confirmed) doubt("DistanceDecimationFilter", "vector_step", "SpatialSamplingInterval");
  found.set_unit(samples, "DataPhysicalUnit");
}

void describe_log(const Node& root, const Node& samples, Description& found) {
  found.set_stamps(stamps(root["stamps_unix"], "us").since(0));
  const Series depths = series(root["depth"]).in(unit_beside(root["depth"]));
  found.set_length(Role::vector, {depths.size, "the length of /depth"});
  found.set_coordinates(Role::vector, depths);
  found.set_start_time(samples, "StartDateTime", Standing::fallback);
  found.set_unit(samples, "DataUnitLabel");
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_time_major();
  claim_gauge_length(measured(samples, "GaugeLength"), found);
  samples.has_attribute(interval) ? describe_acoustic(samples, found) : describe_log(root, samples, found);
}

}  // namespace

extern const Format neubrex{"neubrex", find, describe};

}  // namespace framepipe::formats
