#include <fmt/format.h>

#include <algorithm>

#include "app/command.hpp"
#include "app/synth/scene.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

using synth::Kind;

std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds;
  for (const auto field : {synth::fibre_kinds, synth::ultrasound_kinds, synth::radar_kinds, synth::electrode_kinds}) {
    for (const Kind& kind : field()) kinds.push_back(kind);
  }
  return kinds;
}

std::vector<std::string> kind_names() {
  std::vector<std::string> names;
  for (const Kind& kind : all_kinds()) names.emplace_back(kind.name);
  return names;
}

Kind find_kind(const std::string& name) {
  std::string list;
  for (const Kind& kind : all_kinds()) {
    if (lower_case(name) == kind.name) return kind;
    list += fmt::format("\n  {:<26}{}", kind.name, kind.content);
  }
  throw UsageError(fmt::format("unknown kind '{}'; did you mean '{}'? The kinds are:{}", name,
                               nearest_name(name, kind_names()), list));
}

class SynthCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"KIND", &kind_, fmt::to_string(fmt::join(kind_names(), "|")),
                     "One of those in the examples. configs/ has a pipeline for each.", true});
    flags.push_back({"OUTPUT", &output_, "FILE", "A file; for a recording in parts, a folder.", true});
    flags.push_back({"--seed", &seed_, "N", "Chooses the noise. Default: 0."});
    flags.push_back({"--overwrite", &overwrite_, "", "Replaces an existing output."});
  }

  int run() override {
    const Kind kind = find_kind(kind_);
    synth::Random random(static_cast<std::uint64_t>(whole_number("--seed", seed_, 0, INT64_MAX)));
    if (kind.in_folder() && (is_standard_stream(output_) || output_.ends_with(".h5"))) {
      throw UsageError(fmt::format("{} writes several files; give it a folder", kind.name));
    }
    if (kind.make_files != nullptr) {
      write_files(kind.make_files(random));
      return 0;
    }
    const std::vector<synth::Scene> parts = kind.make(random);
    const auto path_of = [&](std::size_t part) {
      return kind.in_parts ? fmt::format("{}/part-{}.h5", output_, part) : output_;
    };
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].check(path_of(i), overwrite_);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].write(path_of(i), overwrite_);
    return 0;
  }

  void write_files(const std::map<std::string, std::string>& files) const {
    for (const auto& [name, bytes] : files) check_place(output_ + "/" + name, overwrite_);
    for (const auto& [name, bytes] : files) {
      PendingFile pending(output_ + "/" + name);
      pending.file().write_at(0, reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes));
      pending.publish(overwrite_, false);
    }
  }

  std::string kind_;
  std::string output_;
  std::string seed_ = "0";
  bool overwrite_ = false;
};

std::vector<const char*> examples() {
  static const std::vector<std::string> lines = [] {
    std::vector<std::string> texts;
    for (const Kind& kind : all_kinds()) {
      const std::string words = fmt::format("{} {}", kind.name, kind.in_folder() ? "parts" : "x.h5");
      texts.push_back(fmt::format("framepipe synth {:<28}# {}", words, kind.content));
    }
    return texts;
  }();
  std::vector<const char*> pointers(lines.size());
  std::transform(lines.begin(), lines.end(), pointers.begin(), [](const std::string& line) { return line.c_str(); });
  return pointers;
}

}  // namespace

CommandInfo synth_command() {
  return {"synth", "KIND OUTPUT [--seed N] [--overwrite]",
          "Writes seeded example data. What it holds is stated in the file's group /truth.", examples(),
          make_command<SynthCommand>};
}

}  // namespace framepipe
