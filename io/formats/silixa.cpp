// Silixa's own HDF5. Every attribute is text.
#include "base/time.hpp"
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  const Node samples = root["Acoustic"];
  // Other makers use the same path.
  return samples.has_attribute("SamplingFrequency[Hz]") ? dataset_paths({samples}) : std::vector<std::string>();
}

/// "22/09/2023 18:29:26.158 (UTC)".
std::optional<std::int64_t> parse_day_first(const std::string& text) {
  if (text.size() < 11) return std::nullopt;
  const std::string clock = text.substr(11, text.find(' ', 11) - 11);
  return parse_time(text.substr(6, 4) + "-" + text.substr(3, 2) + "-" + text.substr(0, 2) + "T" + clock);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  found.set_time_major();
  claim_gauge_length(fact(samples, "GaugeLength"), found);
  found.set_rate(Role::sample, fact(samples, "SamplingFrequency[Hz]"));
  Fact decimation = fact(samples, "Time Decimation");
  if (decimation.value) decimation = {1 / *decimation.value, "1 / " + decimation.origin};
  found.set_rate(Role::sample, fact(samples, "Precise Sampling Frequency (Hz)").times(decimation).supporting());

  const Fact first = fact(samples, "Start Distance (m)");
  const Fact resolution = fact(samples, "SpatialResolution[m]");
  const Fact stretched = resolution.times(fact(samples, "Fibre Length Multiplier"));
  found.set_step(Role::vector, stretched.value > 0 ? stretched : resolution);
  found.set_step(Role::vector, found.spacing(first, fact(samples, "Stop Distance (m)")));
  found.set_start(Role::vector, first);

  found.set_start_time(samples, "ISO8601 Timestamp");
  found.set_start_time(parse_day_first(samples.text("GPSTimeStamp")), origin_of(samples, "GPSTimeStamp"),
                       Standing::supporting);
  found.set_start_time(parse_day_first(samples.text("CPUTimeStamp")), origin_of(samples, "CPUTimeStamp"),
                       Standing::fallback);
}

}  // namespace

extern const Format silixa{"silixa", find, describe};

}  // namespace framepipe::formats
