#include "io/drivers/tdms/properties.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/time.hpp"
#include "io/claims/fibre.hpp"
#include "io/text/words.hpp"

namespace framepipe::tdms {
namespace {

using claims::Description;
using claims::Fact;
using claims::Standing;
using Channels = std::vector<const Object*>;

Fact fact(const Object& object, const std::string& key) { return {object.number(key), key}; }

/// Whether a property had another value for the channel's first samples.
bool changes_midway(const Object& channel, std::string_view key) {
  const Property* property = channel.find(key);
  return property != nullptr && property->since > 0 && property->since < channel.values;
}

/// The channels with the least and the greatest value, or only one if these agree. None if no channel has a value.
template <class Value>
Channels extremes(Channels channels, const Value& value_of) {
  std::erase_if(channels, [&](const Object* channel) { return !value_of(channel); });
  if (channels.empty()) return {};
  const auto [least, greatest] = std::ranges::minmax(channels, {}, value_of);
  return value_of(least) == value_of(greatest) ? Channels{least} : Channels{least, greatest};
}

std::string origin_among(const Channels& rivals, const Object* channel, const std::string& key) {
  return rivals.size() > 1 ? fmt::format("{} of {}", key, channel->name) : key;
}

Fact in_x_unit(const Fact& number, const Object& channel) {
  const std::string unit = channel.text("wf_xunit_string");
  return parse_stored_unit(unit) ? number.in(unit) : number;
}

void describe_step(const Channels& channels, Description& found) {
  const std::string key = "wf_increment";
  const auto step_of = [&](const Object* channel) {
    const std::optional<double> step = channel->number(key);
    return step > 0 ? step : std::nullopt;
  };
  const Channels ends = extremes(channels, step_of);
  if (ends.empty()) return;
  found.set_step(Role::sample, in_x_unit(fact(*ends[0], key), *ends[0]));
  if (std::ranges::any_of(channels, [&](const Object* channel) { return changes_midway(*channel, key); })) {
    found.claims.dispute("sample_step", key + " changes in the middle of the recording");
  }
  const double drift = (*step_of(ends.back()) / *step_of(ends[0]) - 1) * static_cast<double>(ends[0]->values);
  if (drift > 0.5 && !found.config().overrides.sample.step) {
    found.claims.dispute("dataset", fmt::format("the channels {} and {} differ in {}, so each must be read alone, as "
                                                "GROUP/CHANNEL",
                                                ends[0]->name, ends.back()->name, key));
  }
}

/// A time that is stated anew after the last value corrects the start, and is that of no later part.
Time start_of(const Object* channel) {
  const std::vector<Restart>& all = channel->restarts;
  if (all.empty()) return std::nullopt;
  return all.size() == 2 && all[1].point == channel->values ? all[1].time : all[0].time;
}

void describe_start(const Channels& channels, Description& found) {
  const Channels timed = extremes(channels, start_of);
  for (const Object* channel : timed)
    found.set_start_time(start_of(channel), origin_among(timed, channel, "wf_start_time"));
  const std::string key = "wf_start_offset";
  const Channels offset = extremes(channels, [&](const Object* channel) { return channel->number(key); });
  for (const Object* channel : offset) {
    found.set_start(Role::sample, in_x_unit({channel->number(key), origin_among(offset, channel, key)}, *channel));
  }

  const Object& first = *channels[0];
  const Object& clock = *first.parent->children[0];
  const Time start = start_of(&clock);
  std::vector<Break> segments;
  for (const auto& [point, time] : clock.restarts) {
    if (!start || !time || point >= clock.values || clock.values != first.values) continue;
    const auto passed = static_cast<double>((static_cast<claims::Instant>(*time) - *start) / 1e9L);
    segments.push_back({point, passed + first.number(key).value_or(0)});
  }
  found.set_segments(std::move(segments), "wf_start_time");
}

/// Silixa's interrogators describe the whole file.
void describe_fibre(const Object& root, const Object& first, Description& found) {
  if (!root.number("SamplingFrequency[Hz]")) return;
  found.set_rate(Role::sample, fact(root, "SamplingFrequency[Hz]"));
  const Fact resolution = fact(root, "SpatialResolution[m]");
  const Fact stretched = resolution.times(fact(root, "Fibre Length Multiplier"));
  const Fact step = stretched.value > 0 ? stretched : resolution;
  found.set_step(Role::vector, step);
  Fact start = fact(root, "Start Distance (m)");
  if (start.value) *start.value += static_cast<double>(first.place) * step.value.value_or(0);
  found.set_start(Role::vector, start);
  claim_gauge_length(fact(root, "GaugeLength"), found);
  found.set_start_time(root.time("GPSTimeStamp"), "GPSTimeStamp");
  found.set_start_time(parse_time(root.text("ISO8601 Timestamp")), "ISO8601 Timestamp", Standing::supporting);
  found.set_start_time(root.time("CPUTimeStamp"), "CPUTimeStamp", Standing::fallback);
}

struct Line {
  double slope = 1;
  double intercept = 0;
  std::string problem;  ///< Why the scale is no line.
};

Index number_of_scales(const Object& owner) {
  if (const auto stated = as_count(owner.number("NI_Number_Of_Scales"))) return *stated;
  constexpr std::string_view prefix = "NI_Scale[";
  Index count = 0;
  for (const auto& [key, property] : owner.properties) {
    if (!key.starts_with(prefix)) continue;
    const std::string number = key.substr(prefix.size(), key.find(']') - prefix.size());
    count = std::max(count, as_count(parse_number(number)).value_or(-1) + 1);
  }
  return count;
}

/// `prefix` is like "NI_Scale[1]_Linear_". A polynomial is a line if it has no higher terms.
Line single_scale(const Object& owner, const std::string& type, const std::string& prefix) {
  const bool linear = type == "Linear";
  const std::string slope = prefix + (linear ? "Slope" : "Coefficients[1]");
  const std::string intercept = prefix + (linear ? "Y_Intercept" : "Coefficients[0]");
  bool straight = (linear || type == "Polynomial") && owner.number(slope);
  for (const auto& [key, property] : owner.properties) {
    const bool higher = key.starts_with(prefix + "Coefficients[") && key != slope && key != intercept;
    straight = straight && (!higher || owner.number(key) == 0);
  }
  if (!straight) return {.problem = fmt::format("has a scale of the type {}, which is no straight line", type)};
  if (changes_midway(owner, slope) || changes_midway(owner, intercept)) return {.problem = "changes its scale midway"};
  return {*owner.number(slope), owner.number(intercept).value_or(0)};
}

/// The last scale gives the values. Each takes the result of an earlier one, or the stored numbers.
Line scale_of(const Object& channel) {
  const Object* owner = &channel;
  while (owner != nullptr && owner->text("NI_Scaling_Status") != "scaled" && number_of_scales(*owner) == 0) {
    owner = owner->parent;
  }
  Line line;
  if (owner == nullptr || owner->text("NI_Scaling_Status") == "scaled") return line;
  for (Index i = number_of_scales(*owner) - 1;;) {
    const std::string name = fmt::format("NI_Scale[{}]_", i);
    std::string type = owner->text(name + "Scale_Type");
    if (type.empty() && owner->find(name + "Linear_Slope") != nullptr) type = "Linear";
    if (type.empty()) return line;
    const std::string prefix = fmt::format("{}{}_", name, type);
    const Line inner = single_scale(*owner, type, prefix);
    line = {line.slope * inner.slope, line.slope * inner.intercept + line.intercept, inner.problem};
    const Index source = as_count(owner->number(prefix + "Input_Source")).value_or(i);
    if (!line.problem.empty() || source >= i) return line;
    i = source;
  }
}

void describe_values(const Channels& channels, Description& found) {
  std::vector<double> slopes;
  std::vector<double> intercepts;
  for (const Object* channel : channels) {
    const Line line = scale_of(*channel);
    if (!line.problem.empty()) {
      if (!found.config().calibrate) return;
      return found.claims.dispute("calibrate", fmt::format("the channel {} {}, so only the stored numbers can be read, "
                                                           "with calibrate: false",
                                                           channel->name, line.problem));
    }
    slopes.push_back(line.slope);
    intercepts.push_back(line.intercept);
  }
  const auto unit_of = [](const Object* channel) { return channel->text("unit_string"); };
  if (std::ranges::count(channels, unit_of(channels[0]), unit_of) == std::ssize(channels)) {
    found.set_unit(unit_of(channels[0]), "unit_string");
  } else {
    found.notes.emplace_back("the channels differ in unit_string, so they have no common unit");
  }
  found.set_calibration(std::move(slopes), std::move(intercepts), "NI_Scale");
}

}  // namespace

void describe_channels(const Channels& channels, Description& found) {
  describe_step(channels, found);
  describe_start(channels, found);
  describe_fibre(*channels[0]->parent->parent, *channels[0], found);
  describe_values(channels, found);
  for (const Object* channel : channels) found.signal.vector_ids.push_back(channel->name);
}

}  // namespace framepipe::tdms
