// SpikeGLX: rows of int16 in a .bin, described by a .meta. They come from a probe, an NI card or a OneBox.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/key_values.hpp"
#include "io/drivers/neuropixels.hpp"
#include "io/text/words.hpp"

namespace framepipe {
namespace {

using Numbers = std::vector<double>;

constexpr Index most_channels = 1 << 16;

/// 0 stands for each word that is no number.
Numbers numbers_in(std::string_view text) {
  Numbers numbers;
  for (const std::string_view word : split(text, " ,:")) numbers.push_back(parse_number(word).value_or(0));
  return numbers;
}

/// Of a table such as "(0,384)(0 0 0 500 125 1)...". The first is its heading.
std::vector<Numbers> entries_of(const std::string& table) {
  std::vector<Numbers> entries;
  for (const std::string_view entry : split(table, "()")) entries.push_back(numbers_in(entry));
  return entries;
}

/// The channels that "0:35,72" names, in rising order. Empty for "all".
std::vector<Index> listed_channels(const std::string& list) {
  std::vector<Index> channels;
  for (const std::string_view part : split(list == "all" ? "" : std::string_view(list), ",")) {
    const Numbers ends = numbers_in(part);
    if (ends.empty() || !as_count(ends.front()) || !as_count(ends.back())) continue;
    for (auto i = static_cast<Index>(ends.front()); i <= static_cast<Index>(ends.back()); ++i) {
      if (std::ssize(channels) > most_channels) return {};
      channels.push_back(i);
    }
  }
  std::ranges::sort(channels);
  return channels;
}

class Stream {
 public:
  Stream(const std::string& path, WatchedFiles& files)
      : file_(files.open(require_companion(path, {".bin"}, "the samples"))),
        meta_(files.open(require_companion(path, {".meta"}, "the header")), '='),
        prefix_(meta_.text("typeThis") == "nidq"  ? "ni"
                : meta_.text("typeThis") == "obx" ? "ob"
                                                  : "im"),
        columns_(meta_.required_count("nSavedChans")) {
    const std::string key = prefix_ == "ni" ? "snsMnMaXaDw" : prefix_ == "ob" ? "snsXaDwSy" : "snsApLfSy";
    for (const double count : numbers_in(meta_.text(key))) {
      kinds_.push_back(std::min(as_count(count).value_or(most_channels), most_channels));
    }
    if (kinds_.size() != (prefix_ == "ni" ? 4U : 3U) || columns_ >= most_channels ||
        std::reduce(kinds_.begin(), kinds_.end()) != columns_) {
      refuse_damaged(meta_.path(), fmt::format("{} does not add up to nSavedChans, {}", key, columns_));
    }
    analog_ = columns_ - kinds_.back() - (prefix_ == "ob" ? kinds_[1] : 0);
    rows_ = whole_rows(file_, 0, 2 * columns_, "row");
  }

  Datasets datasets() const {
    Datasets all{{prefix_ != "im" ? "analog"
                  : kinds_[0] > 0 ? "ap"
                                  : "lf",
                  {rows_, analog_},
                  "int16"},
                 {"sync", {rows_, columns_ - analog_}, "int16"}};
    std::erase_if(all, [](const DatasetSummary& dataset) { return dataset.shape[1] == 0; });
    return all;
  }

  ReaderPointer reader(const DatasetSummary& dataset) const {
    return strided_array({dataset.shape, {Scalar::i16}}, file_, dataset.path == "sync" ? 2 * analog_ : 0,
                         {2 * columns_, 2});
  }

  void describe_time(claims::Description& found) const {
    const claims::Fact rate = meta_.fact(prefix_ + "SampRate");
    found.set_time_major();
    found.set_rate(Role::sample, rate);
    if (const auto first = meta_.number("firstSample"); first && rate.value > 0) {
      found.set_start(Role::sample, {*first / *rate.value, "firstSample"});
    }
  }

  std::string truncation() const {
    const auto stated = meta_.count("fileSizeBytes");
    if (!stated || stated == file_.size()) return "";
    return fmt::format("the file is truncated or was edited: it has {} bytes, but fileSizeBytes is {}", file_.size(),
                       *stated);
  }

  void describe_analog(claims::Description& found) const {
    describe_volts(found);
    if (prefix_ == "im") describe_sites(found);
    if (prefix_ == "im") describe_delays(found);
    const std::string map = meta_.text("~snsChanMap");
    const std::vector<std::string_view> names = split(map, "()");
    if (std::ssize(names) != columns_ + 1) return;
    for (std::size_t i = 1; i <= static_cast<std::size_t>(analog_); ++i) {
      found.signal.vector_ids.emplace_back(names[i].substr(0, names[i].find(';')));
    }
  }

 private:
  double probe_type() const { return meta_.number("imDatPrb_type").value_or(0); }
  /// The first probes of version 2.0, whose files may leave out what is fixed.
  bool is_early_2_0() const { return probe_type() == 21 || probe_type() == 24; }

  /// One for each saved channel of a band: 0 is AP and 1 is LF. Empty, or with a 0, if the header does not tell.
  Numbers probe_gains(std::size_t band) const {
    const auto for_all = [&](double gain) { return Numbers(static_cast<std::size_t>(kinds_[band]), gain); };
    const std::vector<Numbers> table = entries_of(meta_.text("~imroTbl"));
    const std::size_t fields = table.size() > 1 ? table[1].size() : 0;
    if (fields == 6 || (fields == 5 && probe_type() == 0)) return listed_gains(table, band);
    if (probe_type() == 1110 && !table.empty() && table[0].size() == 6) return for_all(table[0][3 + band]);
    // Without a gain of its own, the LF band is filtered from the full band.
    const double full_band = meta_.number("imChan0apGain").value_or(is_early_2_0() ? 80 : 0);
    return for_all(band == 0 ? full_band : meta_.number("imChan0lfGain").value_or(full_band));
  }

  /// From entries of (channel bank reference AP LF ...). The LF channels are numbered on from the AP channels.
  Numbers listed_gains(const std::vector<Numbers>& table, std::size_t band) const {
    Numbers all;
    for (std::size_t i = 1; i < table.size(); ++i) all.push_back(table[i].size() > 4 ? table[i][3 + band] : 0);
    if (std::ranges::count(all, all[0]) == std::ssize(all)) all.resize(static_cast<std::size_t>(kinds_[band]), all[0]);
    if (std::ssize(all) == kinds_[band]) return all;
    Numbers saved;
    for (const Index channel : listed_channels(meta_.text("snsSaveChanSubset"))) {
      const auto place = static_cast<std::size_t>(channel);
      if (place / all.size() == band) saved.push_back(all[place % all.size()]);
    }
    return saved;
  }

  Numbers gains() const {
    Numbers all;
    if (prefix_ == "ni") {
      all.resize(static_cast<std::size_t>(kinds_[0]), meta_.number("niMNGain").value_or(0));
      all.resize(static_cast<std::size_t>(kinds_[0] + kinds_[1]), meta_.number("niMAGain").value_or(0));
    }
    if (prefix_ != "im") all.resize(static_cast<std::size_t>(analog_), 1);
    for (std::size_t band = 0; prefix_ == "im" && band < 2; ++band) {
      if (kinds_[band] > 0) std::ranges::copy(probe_gains(band), std::back_inserter(all));
    }
    return all;
  }

  void describe_volts(claims::Description& found) const {
    if (!found.config().calibrate) return;
    const double usual = prefix_ != "im" ? 32768 : is_early_2_0() ? 8192 : 512;
    const double counts = meta_.number(prefix_ + "MaxInt").value_or(usual);
    const double range = meta_.number(prefix_ + "AiRangeMax").value_or(0);
    Numbers scale = gains();
    if (range <= 0 || counts <= 0 || std::ssize(scale) != analog_ || std::ranges::min(scale) <= 0) {
      return found.claims.dispute("calibrate",
                                  "the header does not tell the range and the gain of each channel, so only the stored "
                                  "numbers can be read, with calibrate: false");
    }
    for (double& gain : scale) gain = range / counts / gain;
    found.set_unit("V", "the format's definition");
    found.set_calibration(std::move(scale), {}, fmt::format("{0}AiRangeMax / {0}MaxInt / gain", prefix_));
  }

  /// A heading, and then four numbers for each saved channel. Empty if the table is not like that.
  std::vector<Numbers> channel_table(const char* key) const {
    const std::string text = meta_.text(key);
    if (text.find_first_not_of("(): .-0123456789", text.find(')')) != std::string::npos) return {};
    std::vector<Numbers> table = entries_of(text);
    const auto is_whole = [](const Numbers& entry) { return entry.size() == 4; };
    if (std::ssize(table) != analog_ + 1 || !std::all_of(table.begin() + 1, table.end(), is_whole)) table.clear();
    return table;
  }

  /// From (part, shanks, their pitch, width), and then (shank:x:y:used) for each channel, in um. Files from before 2023
  /// have only columns and rows.
  void describe_sites(claims::Description& found) const {
    if (const std::vector<Numbers> map = channel_table("~snsGeomMap"); !map.empty() && map[0].size() == 4) {
      neuropixels::Electrodes electrodes;
      for (std::size_t i = 1; i < map.size(); ++i) {
        electrodes.x.push_back(map[i][0] * map[0][2] + map[i][1]);
        electrodes.y.push_back(map[i][2]);
        electrodes.shank.push_back(map[i][0]);
      }
      return electrodes.claim("~snsGeomMap", found);
    }
    const std::vector<Numbers> map = channel_table("~snsShankMap");
    if (map.empty()) return;
    const std::vector<Numbers> places(map.begin() + 1, map.end());
    neuropixels::on_grid(places, probe_type(), meta_.text("imDatPrb_pn")).claim("~snsShankMap", found);
  }

  /// From (converters, turns), and then the channels of each turn.
  neuropixels::Multiplexer multiplexer() const {
    const std::vector<Numbers> table = entries_of(meta_.text("~muxTbl"));
    if (table.size() < 2) return neuropixels::Multiplexer::of(neuropixels::generation_of_type(probe_type()));
    neuropixels::Multiplexer listed{std::vector<Index>(most_channels, -1), std::ssize(table) - 1};
    for (std::size_t turn = 1; turn < table.size(); ++turn) {
      for (const double channel : table[turn]) {
        if (channel >= 0 && channel < most_channels)
          listed.turn_of_channel[static_cast<std::size_t>(channel)] = static_cast<Index>(turn) - 1;
      }
    }
    return listed;
  }

  /// CatGT aligns the channels unless it is told not to, though not in all its versions.
  bool may_be_aligned() const {
    const std::string command = meta_.text("catGTCmdline0") + meta_.text("catGTCmdline");
    return !command.empty() && command.find("-no_tshift") == std::string::npos;
  }

  void describe_delays(claims::Description& found) const {
    const bool has_lf_band = probe_type() == 0 || (probe_type() >= 1000 && probe_type() < 2000);
    const bool ap = kinds_[0] > 0;
    // The LF file of another probe was made from its full band.
    if (may_be_aligned() || (ap && kinds_[1] > 0) || (!ap && !has_lf_band)) return;
    std::vector<Index> channels = listed_channels(meta_.text("snsSaveChanSubset"));
    if (!channels.empty() && std::ssize(channels) != columns_) return;
    if (channels.empty()) {
      channels.resize(static_cast<std::size_t>(analog_));
      std::iota(channels.begin(), channels.end(), 0);
    } else if (!ap) {
      const Numbers acquired = numbers_in(meta_.text("acqApLfSy"));
      for (Index& channel : channels) channel -= acquired.empty() ? 384 : as_count(acquired[0]).value_or(0);
    }
    channels.resize(static_cast<std::size_t>(analog_));
    neuropixels::set_delays(multiplexer(), channels, ap && has_lf_band, meta_.number("imSampRate").value_or(0),
                            meta_.text("~muxTbl").empty() ? "imDatPrb_type" : "~muxTbl", found);
  }

  OpenFile file_;
  KeyValues meta_;
  std::string prefix_;  ///< Of the device's keys.
  Index columns_;
  std::vector<Index> kinds_;  ///< How many columns there are of each kind. The digital ones come last.
  Index analog_ = 0;
  Index rows_ = 0;
};

class SpikeGlxInput final : public ArrayInput {
 public:
  SpikeGlxInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const Stream stream(path, context().files);
    const Datasets datasets = stream.datasets();
    const DatasetSummary& dataset =
        datasets[options.dataset.empty() ? 0 : named_dataset(path, datasets, options.dataset)];
    claims::Description found(dataset.shape, 1, options);
    stream.describe_time(found);
    if (dataset.path != "sync") stream.describe_analog(found);
    found.settle();
    adopt("spikeglx", dataset.path, stream.reader(dataset), found).truncation = stream.truncation();
  }
};

/// A file with SpikeGLX's kind of name is one even without its header.
bool is_spikeglx(const Candidate& file) {
  if (file.head.empty() || (file.suffix != ".bin" && file.suffix != ".meta")) return false;
  const std::string stream = suffix_of(file.path.substr(0, file.path.size() - file.suffix.size()));
  return stream == ".ap" || stream == ".lf" || stream == ".nidq" || stream == ".obx" ||
         find_companion(file.path, {".meta"});
}

Datasets list_streams(const std::string& path) {
  WatchedFiles files;
  return Stream(path, files).datasets();
}

}  // namespace

const Driver& spikeglx_driver() {
  static const Driver driver{
      .probe = is_spikeglx,
      .open = open_as<SpikeGlxInput>,
      .list_datasets = list_streams,
      .main_file = [](const std::string& path) { return find_companion(path, {".bin"}).value_or(path); },
      .shared_suffixes = {".bin"}};
  return driver;
}

}  // namespace framepipe
