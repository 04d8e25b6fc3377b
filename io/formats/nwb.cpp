// Neurodata Without Borders: any time series, electrical ones first.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "io/formats/format.hpp"
#include "io/formats/nwb_electrodes.hpp"
#include "io/formats/nwb_references.hpp"
#include "io/formats/write_back.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {
namespace {

/// A link that leads nowhere counts, so that the run stops for it.
bool has(const Node& series, const std::string& name) { return series[name] || !series.link_target(name).empty(); }

bool holds_snippets(const Node& series) { return series.text("neurodata_type") == "SpikeEventSeries"; }

std::vector<std::string> find(const Node& root) {
  if (!root.has_attribute("nwb_version") && !root["nwb_version"]) return {};
  std::vector<std::string> electrical;
  std::vector<std::string> others;
  for (const char* place : {"acquisition", "processing", "analysis", "stimulus"}) {
    root[place].walk([&](const Node& series) {
      if (!series.is_group() || (!has(series, "starting_time") && !has(series, "timestamps"))) return;
      const Node data = series["data"];
      if (!hdf5::stored_type_of(data) || data.dims().empty() || product(data.dims()) == 0) return;
      (series.text("neurodata_type") == "ElectricalSeries" ? electrical : others).push_back(data.path());
    });
  }
  electrical.insert(electrical.end(), others.begin(), others.end());
  return electrical;
}

/// (event, channel, sample) or (event, sample). The stamps are those of the events, and the file has no sample rate.
void describe_snippets(const Node& series, Description& found) {
  found.set_axes({StoredRole::frame, StoredRole::vector, StoredRole::sample});
  found.set_axes({StoredRole::frame, StoredRole::sample});
  Series events = stamps(series["timestamps"], "s");
  events.is_clock = false;
  found.set_coordinates(Role::frame, events);
}

void describe_time(const Node& series, Description& found) {
  std::vector<StoredRole> axes{StoredRole::sample, StoredRole::vector};
  axes.resize(found.dims.size(), StoredRole::frame);
  found.set_axes(axes);
  found.set_stamps(stamps(series["timestamps"], "s"));
  if (const Index channels = product(series["electrodes"].dims()); series["electrodes"]) {
    found.set_length(Role::vector,
                     {channels, "the length of " + series.path_of("electrodes"), {}, Standing::supporting});
  }
  const Node start = series["starting_time"];
  found.set_rate(Role::sample, measured(start, "rate"));
  found.set_start(Role::sample, measured(start).supporting());
}

void describe(const Node& root, const Node& samples, Description& found) {
  const Node series = samples.parent();
  holds_snippets(series) ? describe_snippets(series, found) : describe_time(series, found);
  found.set_start_time(root["timestamps_reference_time"]);
  found.set_start_time(root["session_start_time"], "", Standing::fallback);
  describe_electrodes(root, series, found);
  found.set_unit(samples, "unit");

  std::vector<double> scale = series["channel_conversion"].numbers();
  const char* per_channel = scale.empty() ? "" : " x channel_conversion";
  if (scale.empty()) scale = {1};
  const double conversion = samples.number("conversion").value_or(1);
  for (double& factor : scale) factor *= conversion;
  found.set_calibration(std::move(scale), {samples.number("offset").value_or(0)},
                        origin_of(samples, "conversion") + per_channel);
}

void write_scale(WriteBack& file) {
  if (!file.calibrated()) return;
  file.set_number(file.samples(), "conversion", file.scale());
  file.update_number(file.samples(), "offset", 0);
  file.replace_series<float>(file.samples().parent()["channel_conversion"], file.after().axes.vector.size,
                             [](Index) { return 1.0F; });
}

void write_time(WriteBack& file, const Node& series) {
  const Axis& axis = file.after().axes.sample;
  const auto seconds = [&file](Index i) { return file.seconds_as_stated(i); };
  const Node start = series["starting_time"];
  const Node stamps = series["timestamps"];
  const auto in_seconds = [](const Node& node, const char* attribute) {
    return Fact{1}.in(unit_beside(node, attribute)).value == 1;
  };
  if (!in_seconds(stamps, "") || !in_seconds(start, "") || !in_seconds(start, "rate")) {
    file.refuse("its times are not in the seconds that NWB prescribes");
  }
  if (!file.only_shifted(Role::sample)) file.select_rows(series["control"], Role::sample);
  if (file.picks_points(Role::sample) && !file.restated(Role::sample)) {
    file.select_rows(stamps, Role::sample);
  } else {
    file.replace_series<double>(stamps, axis.size, seconds);
  }
  if (!start) return;
  if (stamps || axis.size == 1 || (axis.step > 0 && axis.breaks.empty())) {
    file.replace_all(start, seconds(0));
    file.update_number(start, "rate", 1 / file.even_step(Role::sample));
  } else {
    // Its attribute `unit` carries over.
    file.replace_series<double>(start, axis.size, seconds, "timestamps");
    file.remove_attribute(start, "rate");
    file.set_integer(start, "interval", 1);
  }
}

void write_channels(WriteBack& file, const Node& series) {
  bool listed = false;
  for (const char* list : {"electrodes", "rois", "source_channels", "features", "feature_units"}) {
    listed = listed || series[list];
    file.select_rows(series[list], Role::vector);
  }
  if (!file.calibrated()) file.select_rows(series["channel_conversion"], Role::vector);
  if (listed && (file.after().axes.vector.regridded || !file.picks_points(Role::vector))) {
    file.refuse("it names each channel, and the new ones are mixtures");
  }
  const std::string type = series.text("neurodata_type");
  if (listed || type.empty() || type == "TimeSeries" || type == "ElectricalSeries") return;
  file.refuse(fmt::format("the place of each channel has a meaning in a {}", printable(type)));
}

void write_axes(WriteBack& file) {
  const Node series = file.samples().parent();
  if (holds_snippets(series)) file.refuse("its spike snippets have no place for another axis");
  if (file.changed(Role::sample)) write_time(file, series);
  if (file.moved(Role::vector)) write_channels(file, series);
  follow_nwb_references(file);
}

void write_quantity(WriteBack& file) {
  file.update_number(file.samples(), "resolution", -1);  // Unknown.
  const std::string type = file.samples().parent().text("neurodata_type");
  constexpr std::array fixed_units{"ElectricalSeries",   "SpikeEventSeries",           "CurrentClampSeries",
                                   "VoltageClampSeries", "CurrentClampStimulusSeries", "VoltageClampStimulusSeries",
                                   "IZeroClampSeries"};
  if (file.after().same_quantity || std::ranges::find(fixed_units, type) == fixed_units.end()) return;
  file.refuse(fmt::format("the result is another quantity, and NWB fixes the unit of every {}", type));
}

}  // namespace

bool is_nwb_series(const Node& group) {
  const bool marked = group.has_attribute("neurodata_type") || group["data"].has_attribute("conversion");
  return group["starting_time"].has_attribute("rate") || (marked && has(group, "timestamps"));
}

extern const Format nwb{"nwb", find, describe, write_scale, write_axes, write_quantity};

}  // namespace framepipe::formats
