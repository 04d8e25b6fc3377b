#include "io/drivers/openephys_probes.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "io/drivers/companions.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/neuropixels.hpp"
#include "io/text/words.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;
using Text = std::string_view;

/// The text of each element of that name, from its attributes to its end. The program that writes these files nests no
/// element in a namesake, and escapes the angle brackets in values.
std::vector<Text> elements(Text xml, const std::string& name) {
  std::vector<Text> all;
  for (std::size_t at = xml.find('<' + name); at != Text::npos; at = xml.find('<' + name, at)) {
    at += name.size() + 1;
    if (xml.substr(at, 1).find_first_of(" \t\r\n/>") != 0) continue;
    const std::size_t close = xml.find('>', at);
    if (close == Text::npos) break;
    const std::size_t end = xml[close - 1] == '/' ? close : std::min(xml.find("</" + name + '>', close), xml.size());
    all.push_back(xml.substr(at, end - at));
    at = end;
  }
  return all;
}

std::map<Text, Text> attributes(Text element) {
  std::map<Text, Text> all;
  Text rest = element.substr(0, element.find('>'));
  for (std::size_t equals = rest.find("=\""); equals != Text::npos; equals = rest.find("=\"")) {
    const std::size_t end = rest.find('"', equals + 2);
    if (end == Text::npos) break;
    const std::vector<Text> words = split(rest.substr(0, equals), " \t\r\n");
    if (!words.empty()) all[words.back()] = rest.substr(equals + 2, end - equals - 2);
    rest.remove_prefix(end + 1);
  }
  return all;
}

/// That of "AP12" or "CH12_3".
std::optional<Index> number_in_name(Text name) {
  const Text digits = name.substr(std::min(name.find_first_of("0123456789"), name.size()));
  return as_count(parse_number(digits.substr(0, digits.find('_'))));
}

/// The probe that a stream's folder names. Unnamed probes are in the order of their streams.
std::optional<Text> probe_of(Text xml, const std::string& stream) {
  for (const Text processor : elements(xml, "PROCESSOR")) {
    std::vector<Text> probes = elements(processor, "NP_PROBE");
    std::erase_if(probes, [](Text probe) { return attributes(probe)["isEnabled"] == "0"; });
    std::vector<Text> names;
    for (const Text element : elements(processor, "STREAM")) {
      Text name = attributes(element)["name"];
      for (const Text band : {"-AP", "-LFP"}) name.remove_suffix(name.ends_with(band) ? band.size() : 0);
      if (name.find("ADC") == Text::npos && std::ranges::count(names, name) == 0) names.push_back(name);
    }
    if (names.empty() && probes.size() == 1 && stream.starts_with("Neuropix")) return probes[0];
    for (std::size_t i = 0; i < names.size() && names.size() == probes.size(); ++i) {
      const std::string name = '.' + std::string(names[i]);
      if (stream.ends_with(name) || stream.ends_with(name + "-AP") || stream.ends_with(name + "-LFP")) return probes[i];
    }
  }
  return std::nullopt;
}

/// The names follow a channel map, and count from 0 or 1. Only all channels together tell which.
std::vector<Index> channels_of(const std::vector<std::string>& names, std::size_t all) {
  std::vector<Index> channels;
  channels.reserve(names.size());
  for (const std::string& name : names) channels.push_back(number_in_name(name).value_or(-1));
  std::vector<Index> sorted = channels;
  std::ranges::sort(sorted);
  if (sorted.size() != all || sorted.front() < 0 || sorted.back() - sorted.front() + 1 != std::ssize(sorted) ||
      std::ranges::adjacent_find(sorted) != sorted.end()) {
    return {};
  }
  for (Index& channel : channels) channel -= sorted.front();
  return channels;
}

struct Electrode {
  double x, y, shank;
};

/// By channel. The shank is in CH12="bank:shank", or in CH12_shank. Empty if any is incomplete.
std::vector<Electrode> electrodes_of(Text probe) {
  const auto list = [&](const char* name) {
    const std::vector<Text> found = elements(probe, name);
    return found.empty() ? std::map<Text, Text>() : attributes(found[0]);
  };
  std::map<Text, Text> across = list("ELECTRODE_XPOS");
  std::map<Text, Text> along = list("ELECTRODE_YPOS");
  std::map<Index, Electrode> numbered;
  for (const auto& [name, bank] : list("CHANNELS")) {
    const Text shank = bank.find(':') != Text::npos   ? bank.substr(bank.find(':') + 1)
                       : name.find('_') != Text::npos ? name.substr(name.find('_') + 1)
                                                      : "0";
    const std::optional<Index> number = number_in_name(name);
    const auto [x, y, group] = std::array{parse_number(across[name]), parse_number(along[name]), parse_number(shank)};
    if (!number || !x || !y || !group || !numbered.emplace(*number, Electrode{*x, *y, *group}).second) return {};
  }
  std::vector<Electrode> all;
  all.reserve(numbered.size());
  for (const auto& [number, electrode] : numbered) all.push_back(electrode);
  return all;
}

/// experiment1 has settings.xml, and experiment2 settings_2.xml.
fs::path settings_path(const std::string& structure) {
  const fs::path experiment = fs::absolute(structure).lexically_normal().parent_path().parent_path();
  const Index number = number_in_name(experiment.filename().string()).value_or(1);
  return experiment.parent_path() / (number > 1 ? "settings_" + std::to_string(number) + ".xml" : "settings.xml");
}

}  // namespace

void describe_openephys_probe(const std::string& structure, const std::string& stream, double rate, WatchedFiles& files,
                              claims::Description& found) {
  const fs::path path = settings_path(structure);
  if (!stamp_of(path.string()).regular) return;
  const Descriptor file = open_to_read(path.string());
  const std::string xml = read_text({file.number(), path.string()});
  const std::optional<Text> probe = probe_of(xml, stream);
  const std::vector<Electrode> electrodes = probe ? electrodes_of(*probe) : std::vector<Electrode>();
  if (electrodes.empty()) return;
  const std::string origin = path.filename().string();
  const std::vector<Index> channels = channels_of(found.signal.vector_ids, electrodes.size());
  if (channels.empty()) {
    return found.notes.push_back("the channels are not all those of the probe in " + origin +
                                 ", so their positions are not known");
  }
  files.open(path.string());
  neuropixels::Electrodes saved;
  for (const Index channel : channels) {
    const Electrode& electrode = electrodes[static_cast<std::size_t>(channel)];
    saved.x.push_back(electrode.x);
    saved.y.push_back(electrode.y);
    saved.shank.push_back(electrode.shank);
  }
  saved.claim(origin, found);

  using neuropixels::Generation;
  const Generation generation = neuropixels::generation_of_part(attributes(*probe)["probe_part_number"]);
  const bool lf_band = rate < 10000;
  if (generation == Generation::second && lf_band) return;
  neuropixels::set_delays(neuropixels::Multiplexer::of(generation), channels,
                          generation == Generation::first && !lf_band, rate, origin, found);
}

}  // namespace framepipe
