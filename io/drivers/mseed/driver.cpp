// miniSEED 2 and 3. The channels are vectors, in the order of their names.
#include "io/drivers/driver.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/mseed/reader.hpp"

namespace framepipe {
namespace {

using Channels = std::map<std::string, mseed::Channel>;

Datasets summaries(const Channels& channels) {
  Datasets datasets;
  for (const auto& [name, channel] : channels) {
    Index samples = 0;
    for (const mseed::Span& span : channel.spans) samples += span.samples;
    datasets.push_back({name, {samples}, channel.scalar ? name_of(*channel.scalar) : "unknown"});
  }
  return largest_first(std::move(datasets));
}

Channels chosen(Channels channels, const std::string& pattern, const std::string& path) {
  const auto differs = [&](const auto& entry) { return ::fnmatch(pattern.c_str(), entry.first.c_str(), 0) != 0; };
  if (!channels.empty() && std::ranges::all_of(channels, differs)) {
    throw UsageError(
        fmt::format("{}: {} matches no channel. Set input.dataset to a pattern such as '*.BH?', or one of:{}", path,
                    printable(pattern), listing(summaries(channels))));
  }
  std::erase_if(channels, differs);
  return channels;
}

void require_readable(const Channels& channels, const std::string& path) {
  for (const auto& [name, channel] : channels) {
    if (channel.unknown_coding != mseed::text) {
      refuse_unsupported(path, fmt::format("the codec {} of {}", mseed::coding_name(channel.unknown_coding), name),
                         "Save the file with Steim compression, or as plain numbers.");
    }
    if (channel.other_rate != 0) {
      refuse_unsupported(
          path, fmt::format("{}, whose rate changes from {:g} to {:g} Hz,", name, channel.rate, channel.other_rate),
          "Split the file where it does.");
    }
    const auto& [first_name, first] = *channels.begin();
    if (mseed::is_same_rate(channel.rate, first.rate)) continue;
    // Its location, band and instrument.
    const std::size_t location = std::min(first_name.find('.', first_name.find('.') + 1), first_name.size());
    const std::string like_first = first_name.substr(location, first_name.size() - location - 1);
    throw UsageError(fmt::format(
        "{}: the channels differ in rate: {} has {:g} Hz, and {} {:g} Hz. Set input.dataset to one name, or to a "
        "pattern such as '*{}?'.",
        path, first_name, first.rate, name, channel.rate, like_first));
  }
}

class MseedInput final : public ArrayInput {
 public:
  MseedInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    const std::string pattern = options.dataset.empty() ? "*" : options.dataset;
    Channels channels = chosen(mseed::index_channels(file), pattern, path);
    require_readable(channels, path);
    std::vector<std::string> names;
    std::vector<mseed::Channel> rows;
    for (auto& [name, channel] : channels) {
      names.push_back(name);
      rows.push_back(std::move(channel));
    }
    mseed::Grid grid = mseed::place_channels(std::move(rows), path);

    claims::Description found({std::ssize(names), grid.samples}, 1, options);
    found.set_axes({StoredRole::vector, StoredRole::sample});
    found.set_rate(Role::sample, {grid.rate, "the first record"});
    found.set_start_time(grid.start_time, "the earliest record");
    found.signal.vector_ids = names;
    if (grid.missing > 0)
      found.notes.push_back(fmt::format("{} samples lie in no record, and are missing", grid.missing));
    // One record with a wrong date would fill a disk with missing values.
    if (const Index present = product(found.dims) - grid.missing;
        grid.missing > std::max(100 * present, Index{1} << 28)) {
      found.claims.dispute(
          "trim", fmt::format("its records span {:.4g} days, of which over 99% is missing; input.dataset picks "
                              "channels, and a trim of [0, 0] takes it all",
                              static_cast<double>(grid.samples) / grid.rate / 86400));
    }
    if (grid.overlapping > 0) {
      found.notes.push_back(
          fmt::format("records overlap by {} samples, where the earlier one is read", grid.overlapping));
    }
    found.settle();
    const Scalar stored = grid.stored;
    InputFacts& facts = adopt("mseed", names.size() == 1 ? names[0] : printable(pattern),
                              mseed::grid_array(std::move(grid), file), found);
    facts.dataset.dtype = name_of(stored);  // Files with and without missing samples are of one recording.
  }
};

Datasets list_channels(const std::string& path) {
  const Descriptor file = open_to_read(path);
  return summaries(mseed::index_channels({file.number(), path}));
}

}  // namespace

const Driver& mseed_driver() {
  static const Driver driver{.suffixes = {".mseed", ".miniseed", ".msd", ".ms", ".mseed3"},
                             .probe =
                                 [](const Candidate& file) {
                                   return mseed::begins_record(file.head) ||
                                          (file.suffix == ".mseed" && !file.head.empty());
                                 },
                             .open = open_as<MseedInput>,
                             .list_datasets = list_channels};
  return driver;
}

}  // namespace framepipe
