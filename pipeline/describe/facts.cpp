#include "pipeline/describe/facts.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/time.hpp"
#include "io/array/slab.hpp"

namespace framepipe {
namespace {

Fact text_fact(std::string key, const std::string& text) { return {std::move(key), text, text}; }

Fact number_fact(std::string key, double value, const std::string& unit = "") {
  return {std::move(key), value, fmt::format("{:.9g}{}{}", value, unit.empty() ? "" : " ", unit)};
}

void add_axis(std::vector<Fact>& facts, Role role, const Axis& axis) {
  const std::string name = name_of(role);
  if (role == Role::sample && axis.step && axis.unit == "s")
    facts.push_back(number_fact("sample_rate", 1 / std::abs(*axis.step), "Hz"));
  if (axis.step) facts.push_back(number_fact(name + "_step", *axis.step, axis.unit));
  if (axis.step || axis.coordinate(0) != 0)
    facts.push_back(number_fact(name + "_start", axis.coordinate(0), axis.unit));
  if (!axis.coordinates.empty()) facts.push_back({name + "_uneven", true, "yes: each point has its own coordinate"});
  if (!axis.breaks.empty()) {
    Json breaks = Json::array();
    for (const Break& next : axis.breaks) breaks.push_back({{"point", next.point}, {"coordinate", next.coordinate}});
    const Break& first = axis.breaks.front();
    facts.push_back({name + "_breaks", breaks,
                     fmt::format("{}, the first before {} {} at {:.9g} {}", axis.breaks.size(), name, first.point,
                                 first.coordinate, axis.unit)});
  }
  if (!axis.unit.empty()) facts.push_back({name + "_unit", axis.unit, ""});
}

void add_calibration(std::vector<Fact>& facts, const char* key, const std::vector<double>& values) {
  if (values.size() == 1) facts.push_back(number_fact(key, values.front()));
  if (values.size() > 1) facts.push_back({key, values, "one per vector"});
}

void add_signal(std::vector<Fact>& facts, const Signal& signal, const Decoding& decoding) {
  for (const Role role : all_roles)
    facts.push_back({name_of(role) + std::string("s"), signal.axes[role].size, std::to_string(signal.axes[role].size)});
  for (const Role role : {Role::sample, Role::vector, Role::frame}) add_axis(facts, role, signal.axes[role]);
  if (signal.start_time) facts.push_back(text_fact("start_time", format_time(*signal.start_time)));
  if (const auto tolerance = signal.clock_tolerance)
    facts.push_back(number_fact("tolerance", *tolerance, signal.axes.sample.unit));
  if (!signal.unit.empty()) facts.push_back(text_fact("unit", signal.unit));
  add_calibration(facts, "scale_factor", decoding.scale);
  add_calibration(facts, "offset", decoding.offset);
  if (const auto fill = decoding.fill) facts.push_back(number_fact("fill_value", *fill));
  if (signal.carrier) facts.push_back(number_fact("carrier", *signal.carrier, "Hz"));
  for (const auto& [name, values] : signal.geometry) {
    facts.push_back(
        {name, values,
         values.size() == 1 ? fmt::format("{:g}", values.front()) : fmt::format("{} values", values.size())});
  }
}

Json claims_as_json(const claims::Claims& claims) {
  Json list = Json::array();
  for (const claims::Claim& claim : claims.all()) {
    Json entry{{"key", claim.key}, {"value", std::visit([](const auto& value) { return Json(value); }, claim.value)}};
    if (!claim.unit.empty()) entry["unit"] = claim.unit;
    entry.update({{"origin", claim.origin},
                  {"verdict", name_of(claim.verdict)},
                  {"won", claim.verdict == claims::Verdict::won}});
    list.push_back(entry);
  }
  return list;
}

}  // namespace

std::vector<Fact> facts_of(const InputSource& recording) {
  const InputFacts& found = recording.facts();
  std::vector<std::string> axes;
  axes.reserve(found.axes.size());
  for (const StoredRole role : found.axes) axes.push_back(stored_role_names().at(static_cast<std::size_t>(role)));
  std::vector<Fact> facts{text_fact("format", found.format),
                          text_fact("dataset", found.dataset.path),
                          {"shape", found.dataset.shape, to_string(found.dataset.shape)},
                          text_fact("dtype", found.dataset.dtype),
                          {"axes", axes, fmt::to_string(fmt::join(axes, ", "))}};
  add_signal(facts, recording.signal(), recording.decoding());
  for (const claims::Dispute& dispute : found.claims.disputes()) {
    std::erase_if(facts, [&](const Fact& fact) {
      return fact.key == dispute.key || (fact.key == "sample_rate" && dispute.key == "sample_step");
    });
  }
  return facts;
}

std::map<std::string, std::string> origins_of(const InputSource& recording) {
  std::map<std::string, std::string> origins = recording.facts().claims.origins();
  const auto step = origins.find("sample_step");
  if (step != origins.end() && recording.signal().axes.sample.unit == "s") origins["sample_rate"] = step->second;
  return origins;
}

std::vector<std::string> notes_of(const InputSource& recording) {
  const InputFacts& facts = recording.facts();
  std::vector<std::string> notes = facts.notes;
  if (!facts.truncation.empty()) notes.insert(notes.begin(), facts.truncation);
  return notes;
}

std::vector<DatasetSummary> other_datasets(const InputSource& recording) {
  if (recording.facts().format == "raw") return {};  // The path alone does not open it.
  std::vector<DatasetSummary> others = list_datasets(recording.path());
  std::erase_if(others, [&](const DatasetSummary& other) { return other.path == recording.facts().dataset.path; });
  return others;
}

Json facts_json(const InputSource& recording) {
  Json all{{"path", recording.path()}};
  for (const Fact& fact : facts_of(recording)) all[fact.key] = fact.value;
  Json candidates = Json::array();
  for (const DatasetSummary& other : other_datasets(recording)) {
    candidates.push_back({{"dataset", other.path}, {"shape", other.shape}, {"dtype", other.dtype}});
  }
  Json disputes = Json::array();
  for (const claims::Dispute& dispute : recording.facts().claims.disputes()) disputes.push_back(dispute.text());
  all.update({{"origins", origins_of(recording)},
              {"notes", notes_of(recording)},
              {"history", recording.signal().history},
              {"claims", claims_as_json(recording.facts().claims)},
              {"disputes", disputes},
              {"candidates", candidates}});
  return all;
}

Json facts_json(const Signal& result) {
  Json all{{"shape", Json::array()}, {"dtype", name_of(result.type)}, {"axes", Json::array()}};
  for (const Dimension& dimension : result.dimensions) {
    all["shape"].push_back(dimension.size);
    all["axes"].push_back(name_of(dimension.role));
  }
  std::vector<Fact> facts;
  add_signal(facts, result, {});
  for (const Fact& fact : facts) all[fact.key] = fact.value;
  all["history"] = result.history;
  return all;
}

}  // namespace framepipe
