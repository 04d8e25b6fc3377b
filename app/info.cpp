#include <fmt/format.h>

#include <algorithm>

#include "app/engine_flags.hpp"
#include "app/terminal.hpp"
#include "base/text.hpp"
#include "io/array/slab.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/describe/facts.hpp"
#include "pipeline/describe/overview.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_candidates_shown = 10;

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
    text += fmt::format("  {:<16} {:<32} {:<10} ({})\n", printable(claim.key), printable(claim.text()),
                        name_of(claim.verdict), printable(claim.origin));
  }
  for (const claims::Dispute& dispute : claims.disputes()) text += "\nA run would stop: " + dispute.text() + '\n';
  return text;
}

std::string as_text(const InputSource& recording) {
  const auto origins = origins_of(recording);
  std::string text = printable(recording.path()) + '\n';
  for (const Fact& fact : facts_of(recording)) {
    if (fact.text.empty()) continue;
    const auto origin = origins.find(fact.key);
    const std::string line =
        origin == origins.end() ? fact.text : fmt::format("{:<32} ({})", fact.text, origin->second);
    text += fmt::format("  {:<16} {}\n", fact.key, printable(line));
  }
  const Axis& samples = recording.signal().axes.sample;
  if (!samples.step && samples.coordinates.empty())
    text += "  sample_rate      unknown; filters need --set input.sample_rate=...\n";
  for (const std::string& note : notes_of(recording)) text += fmt::format("note: {}\n", printable(note));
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

std::string as_text(const Overview& overview) {
  std::string text;
  for (const Overview::Stretch& stretch : overview.stretches) {
    if (!stretch.break_before.empty()) text += fmt::format("  {}\n", printable(stretch.break_before));
    const Shape& shape = stretch.shape;
    text += fmt::format("{} to {}  {} {}  {}{} vectors x {} samples  {}\n", to_string(stretch.start),
                        to_string(stretch.end), stretch.files, stretch.files == 1 ? "file" : "files",
                        shape.frame > 1 ? fmt::format("{} frames x ", shape.frame) : "", shape.vector, shape.sample,
                        stretch.rate ? fmt::format("{:.9g} Hz", *stretch.rate) : "no even rate");
  }
  for (const Outcome& failure : overview.report.outcomes) {
    if (failure.error) text += fmt::format("not read: {}\n", printable(failure_text(*failure.error)));
  }
  for (const Warning& warning : overview.report.warnings) {
    text += fmt::format("warning: {}\n", printable(remark_text(warning.input, warning.text)));
  }
  return text;
}

class InfoCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back(
        {"FILE", &path_, "FILE", "A recording, or a folder or pattern of them. - is standard input.", true});
    flags.push_back({"--json", &json_, "", "Prints JSON."});
    flags.push_back(set_flag(overrides_));
  }

  int run() override {
    const Config config = Config::from_arguments({}, overrides_);
    if (names_several(path_, config.reads_raw())) {
      overrides_.insert(overrides_.end(), {"input.continuous=true", "input.gaps=break"});
      const Overview overview = overview_of(Config::from_arguments({}, overrides_), path_);
      print_result(json_ ? json_text(overview_json(overview)) : as_text(overview));
      return overview.stretches.empty() ? 1 : 0;
    }
    Fingerprint unused;
    const auto resolved = config.resolve_input(lookup_in(path_, unused));
    const std::unique_ptr<InputSource> recording = inspect_input(path_, resolved.options);
    print_result(json_ ? json_text(facts_json(*recording)) : as_text(*recording));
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
          "Shows what would be read from a file, where each value comes from, and the other datasets. Of a folder or a "
          "pattern, shows the unbroken stretches.",
          {"framepipe info recording.h5", "framepipe info recording.h5 --set input.dataset=/raw/rf --json",
           "framepipe info 'raw/**/*.h5'"},
          make_command<InfoCommand>};
}

}  // namespace framepipe
