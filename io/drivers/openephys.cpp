// Open Ephys's binary format: a folder whose structure.oebin lists streams, each with rows of int16 in a
// continuous.dat.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/npy_header.hpp"
#include "io/drivers/openephys_probes.hpp"
#include "io/json_attributes.hpp"
#include "io/text/words.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* structure_name = "structure.oebin";
constexpr const char* samples_name = "continuous.dat";

bool names_samples(const std::string& path) { return lower_case(fs::path(path).filename().string()) == samples_name; }

/// For the recording's folder, or any of its files.
std::string structure_path(const std::string& path) {
  if (suffix_of(path) == ".oebin") return path;
  const fs::path folder = names_samples(path) ? (fs::path(path) / "../../..").lexically_normal() : fs::path(path);
  return (folder / structure_name).string();
}

struct Stream {
  std::string name;
  std::string path;
  json about;
  Index columns = 0;
  Index signals = 0;  ///< The columns before the sync lines.
};

Stream stream_of(const json& about, const std::string& structure) {
  Stream stream{text_in(about, "folder_name"), "", about, as_count(number_in(about, "num_channels")).value_or(0)};
  stream.name.erase(stream.name.find_last_not_of("/\\") + 1);
  const json& channels = member(about, "channels");
  if (stream.name.empty() || stream.columns == 0 || !channels.is_array() || std::ssize(channels) != stream.columns) {
    refuse_damaged(structure, "a stream lacks its folder_name, or its channels are not num_channels in number");
  }
  stream.path = fs::path(structure).replace_filename("continuous/" + stream.name + "/" + samples_name).string();
  auto signals = channels.size();
  while (signals > 0 && text_in(channels[signals - 1], "channel_name").ends_with("_SYNC")) --signals;
  stream.signals = signals > 0 ? static_cast<Index>(signals) : stream.columns;
  return stream;
}

std::vector<Stream> streams_of(const std::string& path, WatchedFiles& files) {
  const std::string structure = structure_path(path);
  if (structure != path && !stamp_of(structure).regular) refuse_missing_companion(path, structure, "the header");
  const json all = parse_json_object(read_text(files.open(structure)), structure);
  std::vector<Stream> streams;
  for (const json& about : member(all, "continuous")) streams.push_back(stream_of(about, structure));
  return streams;
}

Datasets summaries(const std::vector<Stream>& streams) {
  Datasets all;
  for (const Stream& stream : streams) {
    all.push_back({stream.name, {stamp_of(stream.path).bytes / (2 * stream.columns), stream.signals}, "int16"});
  }
  return all;
}

/// Nothing for a unit that is no voltage.
std::optional<double> units_per_volt(const std::string& unit, const std::string& channel) {
  if (unit.empty()) return channel.find("ADC") != std::string::npos ? 1 : 1e6;
  const std::optional<Unit> prefix =
      unit.ends_with('V') ? parse_unit(unit.substr(0, unit.size() - 1) + "s") : std::nullopt;
  return prefix && prefix->base == "s" ? std::optional(prefix->from_base(1)) : std::nullopt;
}

void describe_channels(const Stream& stream, claims::Description& found) {
  std::vector<double> scale;
  std::string other_unit;
  for (std::size_t i = 0; i < static_cast<std::size_t>(stream.signals); ++i) {
    const json& channel = member(stream.about, "channels")[i];
    const std::string& name = found.signal.vector_ids.emplace_back(text_in(channel, "channel_name"));
    const std::optional<double> per_volt = units_per_volt(text_in(channel, "units"), name);
    if (!per_volt) other_unit = fmt::format("{} is in {}", name, text_in(channel, "units"));
    scale.push_back(number_in(channel, "bit_volts").value_or(0) / per_volt.value_or(1));
  }
  if (other_unit.empty()) found.set_unit("V", "units");
  if (!other_unit.empty()) found.notes.push_back(other_unit + ", so the channels have no common unit");
  found.set_calibration(std::move(scale), {}, "bit_volts");
}

/// The number of each sample, which shows the start and what was dropped. It is timestamps.npy before version 0.6.
claims::Series sample_numbers(const std::string& folder, double rate, WatchedFiles& files) {
  const std::string name = stamp_of(folder + "/sample_numbers.npy").regular ? "sample_numbers.npy" : "timestamps.npy";
  const OpenFile file = files.open(folder + "/" + name);
  const NpyHeader header = read_npy_header(file);
  if (header.stored.type != Type{Scalar::i64} || header.stored.big_endian) {
    throw RunError(file.path + ": holds no sample numbers.");
  }
  const auto read = [file, offset = header.offset](Index first, Index count, Index stride) {
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(count));
    strided_array({{count}, {Scalar::i64}}, file, offset + 8 * first, {8 * stride})
        ->read(dense_slab(reinterpret_cast<std::byte*>(numbers.data()), 8, {count}));
    return std::vector<double>(numbers.begin(), numbers.end());
  };
  return {.origin = name,
          .size = product(header.shape),
          .read = read,
          .unit = {"s", 1, rate},
          .standing = claims::Standing::supporting};
}

void describe_time(const Stream& stream, WatchedFiles& files, claims::Description& found) {
  const std::optional<double> rate = number_in(stream.about, "sample_rate");
  found.set_time_major();
  if (!(rate > 0) || !std::isnormal(*rate)) return;
  found.set_rate(Role::sample, {rate, "sample_rate"});
  try {
    const claims::Series numbers = sample_numbers(folder_of(stream.path), *rate, files);
    found.set_coordinates(Role::sample, numbers);
    found.set_start(Role::sample, {numbers.coordinate(0), numbers.origin, {}, claims::Standing::fallback});
  } catch (const RunError& error) {
    // A recorder that crashed leaves this list unfinished, and the samples sound.
    found.notes.push_back(fmt::format("the start and any gaps are unknown: {}", error.what()));
  }
}

class OpenEphysInput final : public ArrayInput {
 public:
  OpenEphysInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const std::vector<Stream> streams = streams_of(path, context().files);
    const bool by_path = options.dataset.empty() && names_samples(path);
    const std::string wanted =
        by_path ? fs::absolute(path).lexically_normal().parent_path().filename().string() : options.dataset;
    Stream stream = streams[wanted_or_first(path, summaries(streams), wanted, context().notes)];
    if (by_path) stream.path = path;
    if (!stamp_of(stream.path).regular) refuse_missing_companion(path, stream.path, "the samples");
    const OpenFile file = context().files.open(stream.path);

    claims::Description found({whole_rows(file, 0, 2 * stream.columns, "row"), stream.signals}, 1, options);
    describe_time(stream, context().files, found);
    describe_channels(stream, found);
    describe_openephys_probe(structure_path(path), stream.name, number_in(stream.about, "sample_rate").value_or(0),
                             context().files, found);
    found.settle();
    adopt("openephys", stream.name, strided_array({found.dims, {Scalar::i16}}, file, 0, {2 * stream.columns, 2}),
          found);
  }
};

bool is_openephys(const Candidate& file) {
  if (file.is_folder) return stamp_of(file.path + "/" + structure_name).regular;
  return !file.head.empty() && (file.suffix == ".oebin" || names_samples(file.path));
}

Datasets list_streams(const std::string& path) {
  WatchedFiles files;
  return largest_first(summaries(streams_of(path, files)));
}

/// Each stream is a recording of its own. The folder and the header stand for the first.
std::string first_stream(const std::string& path) {
  if (names_samples(path)) return path;
  try {
    WatchedFiles files;
    const std::vector<Stream> streams = streams_of(path, files);
    return streams.empty() ? path : streams[0].path;
  } catch (const RunError&) {
    return path;  // Opening it will report the fault.
  }
}

}  // namespace

const Driver& openephys_driver() {
  static const Driver driver{.probe = is_openephys,
                             .open = open_as<OpenEphysInput>,
                             .list_datasets = list_streams,
                             .main_file = first_stream,
                             .shared_suffixes = {".dat"}};
  return driver;
}

}  // namespace framepipe
