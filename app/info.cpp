#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "app/engine_flags.hpp"
#include "app/json_text.hpp"
#include "app/terminal.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/array/slab.hpp"
#include "pipeline/batch/input.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_candidates_shown = 10;

/// One thing that is known of a recording, in both forms of output.
struct Fact {
  std::string key;
  Json value;
  std::string text;
};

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

std::vector<Fact> facts_of(const InputSource& recording) {
  const InputFacts& found = recording.facts();
  const Signal& signal = recording.signal();
  std::vector<std::string> axes;
  axes.reserve(found.axes.size());
  for (const StoredRole role : found.axes) axes.push_back(stored_role_names().at(static_cast<std::size_t>(role)));
  std::vector<Fact> facts{text_fact("format", found.format),
                          text_fact("dataset", found.dataset.path),
                          {"shape", found.dataset.shape, to_string(found.dataset.shape)},
                          text_fact("dtype", found.dataset.dtype),
                          {"axes", axes, fmt::to_string(fmt::join(axes, ", "))}};
  for (const Role role : all_roles)
    facts.push_back({name_of(role) + std::string("s"), signal.axes[role].size, std::to_string(signal.axes[role].size)});
  for (const Role role : {Role::sample, Role::vector, Role::frame}) add_axis(facts, role, signal.axes[role]);
  if (signal.start_time) facts.push_back(text_fact("start_time", format_time(*signal.start_time)));
  if (const auto tolerance = signal.clock_tolerance)
    facts.push_back(number_fact("tolerance", *tolerance, signal.axes.sample.unit));
  if (!signal.unit.empty()) facts.push_back(text_fact("unit", signal.unit));
  add_calibration(facts, "scale_factor", recording.decoding().scale);
  add_calibration(facts, "offset", recording.decoding().offset);
  if (const auto fill = recording.decoding().fill) facts.push_back(number_fact("fill_value", *fill));
  if (signal.carrier) facts.push_back(number_fact("carrier", *signal.carrier, "Hz"));
  for (const auto& [name, values] : signal.geometry) {
    facts.push_back(
        {name, values,
         values.size() == 1 ? fmt::format("{:g}", values.front()) : fmt::format("{} values", values.size())});
  }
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

/// Those on keys that have rivals or no winner. Each of the others stands beside its fact.
std::string claims_as_text(const claims::Claims& claims) {
  std::vector<claims::Claim> shown;
  for (const claims::Claim& claim : claims.all()) {
    const bool alone = std::ranges::count(claims.all(), claim.key, &claims::Claim::key) == 1;
    if (!alone || claim.verdict != claims::Verdict::won) shown.push_back(claim);
  }
  std::ranges::stable_sort(shown, {}, &claims::Claim::key);
  std::string text = shown.empty() ? "" : "\nClaims that were compared:\n";
  for (const claims::Claim& claim : shown) {
    text += fmt::format("  {:<14}{:<32} {:<10} ({})\n", printable(claim.key), printable(claim.text()),
                        name_of(claim.verdict), printable(claim.origin));
  }
  for (const claims::Dispute& dispute : claims.disputes()) text += "\nA run would stop: " + dispute.text() + '\n';
  return text;
}

std::vector<DatasetSummary> other_datasets(const InputSource& recording) {
  std::vector<DatasetSummary> others = list_datasets(recording.path());
  std::erase_if(others, [&](const DatasetSummary& other) { return other.path == recording.facts().dataset.path; });
  return others;
}

std::string as_json(const InputSource& recording) {
  Json all{{"path", recording.path()}};
  for (const Fact& fact : facts_of(recording)) all[fact.key] = fact.value;
  Json candidates = Json::array();
  for (const DatasetSummary& other : other_datasets(recording)) {
    candidates.push_back({{"dataset", other.path}, {"shape", other.shape}, {"dtype", other.dtype}});
  }
  Json disputes = Json::array();
  for (const claims::Dispute& dispute : recording.facts().claims.disputes()) disputes.push_back(dispute.text());
  all.update({{"origins", origins_of(recording)},
              {"notes", recording.facts().notes},
              {"history", recording.signal().history},
              {"claims", claims_as_json(recording.facts().claims)},
              {"disputes", disputes},
              {"candidates", candidates}});
  return json_text(all);
}

std::string as_text(const InputSource& recording) {
  const auto origins = origins_of(recording);
  std::string text = printable(recording.path()) + '\n';
  for (const Fact& fact : facts_of(recording)) {
    if (fact.text.empty()) continue;
    const auto origin = origins.find(fact.key);
    const std::string line =
        origin == origins.end() ? fact.text : fmt::format("{:<32} ({})", fact.text, origin->second);
    text += fmt::format("  {:<14}{}\n", fact.key, printable(line));
  }
  const Axis& samples = recording.signal().axes.sample;
  if (!samples.step && samples.coordinates.empty())
    text += "  sample_rate   unknown; filters need --set input.sample_rate=...\n";
  for (const std::string& note : recording.facts().notes) text += fmt::format("note: {}\n", printable(note));
  text += claims_as_text(recording.facts().claims);

  const std::vector<DatasetSummary> others = other_datasets(recording);
  if (!others.empty()) text += "\nOther datasets, largest first (choose one with --set input.dataset=PATH):\n";
  for (std::size_t i = 0; i < std::min(others.size(), most_candidates_shown); ++i) {
    text += fmt::format("  {}  {}, {}\n", printable(others[i].path), to_string(others[i].shape),
                        printable(others[i].dtype));
  }
  if (others.size() > most_candidates_shown)
    text += fmt::format("  and {} more; --json lists all\n", others.size() - most_candidates_shown);
  for (const std::string& run : recording.signal().history) text += "\nMade by:\n" + run;
  return text;
}

class InfoCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"FILE", &path_, "FILE", "An HDF5 file. - is standard input.", true});
    flags.push_back({"--json", &json_, "", "Prints JSON."});
    flags.push_back(set_flag(overrides_));
  }

  int run() override {
    Fingerprint unused;
    const auto resolved = Config::from_arguments({}, overrides_).resolve_input(lookup_in(path_, unused));
    const std::unique_ptr<InputSource> recording = inspect_input(path_, resolved.options);
    print_result(json_ ? as_json(*recording) : as_text(*recording));
    return 0;
  }

  std::string path_;
  std::vector<std::string> overrides_;
  bool json_ = false;
};

}  // namespace

CommandInfo info_command() {
  return {"info",
          "FILE [--json] [--set KEY=VALUE]...",
          "Shows what would be read from a file, where each value comes from, and the other datasets.",
          {"framepipe info recording.h5", "framepipe info recording.h5 --set input.dataset=/raw/rf --json"},
          make_command<InfoCommand>};
}

}  // namespace framepipe
