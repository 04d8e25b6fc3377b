// GSSI's ground radar: a header for each channel, then their scans in turn.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe {
namespace {

constexpr Index header_bytes = 1024;
/// Each scan begins with a counter and a mark.
constexpr Index marks = 2;

/// The decimal that was typed into the instrument: 0.1, and not the float32 nearest to it.
double as_typed(float number) { return std::isnormal(number) ? std::stod(fmt::format("{}", number)) : 0; }

std::optional<std::int64_t> unpack_date(std::uint32_t bits) {
  return parse_time(fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}", 1980 + (bits >> 25U), bits >> 21U & 15U,
                                bits >> 16U & 31U, bits >> 11U & 31U, bits >> 5U & 63U, 2 * (bits & 31U)));
}

struct Survey {
  explicit Survey(const OpenFile& file) {
    const std::string first = read_bytes(file, 0, header_bytes, "its header");
    const Fields header(first, file.path);
    samples = header.at<std::uint16_t>(4);
    const Index bits = header.at<std::uint16_t>(6);
    const Index channels = header.at<std::uint16_t>(52);
    const Index blocks = header.at<std::uint16_t>(2);
    offset = header_bytes * (blocks < header_bytes ? blocks : channels);
    if (samples <= marks || (bits != 8 && bits != 16 && bits != 32) || channels == 0 || offset < header_bytes) {
      refuse_damaged(file.path, fmt::format("no DZT file has {} channels with {} samples of {} bits from byte {} on",
                                            channels, samples, bits, offset));
    }
    scalar = bits == 8 ? Scalar::u8 : bits == 16 ? Scalar::u16 : Scalar::i32;
    scans = whole_rows(file, offset, channels * scan_bytes(), "scan");
    scans_per_metre = as_typed(header.at<float>(14));
    start_time = unpack_date(header.at<std::uint32_t>(32));
    for (Index at = 0; at < channels * header_bytes; at += header_bytes) {
      const std::string own = at < offset ? read_bytes(file, at, header_bytes, "its header") : first;
      const double range = as_typed(Fields(own, file.path).at<float>(26));
      ranges.push_back(range > 0 || ranges.empty() ? range : ranges[0]);
    }
  }

  Index scan_bytes() const { return samples * bytes_of(scalar); }

  Datasets channels() const {
    Datasets all;
    for (std::size_t i = 1; i <= ranges.size(); ++i)
      all.push_back({fmt::format("channel{}", i), {scans, samples}, name_of(scalar)});
    return all;
  }

  Index samples = 0;
  Index scans = 0;
  Index offset = 0;
  Scalar scalar = Scalar::u16;
  double scans_per_metre = 0;
  std::optional<std::int64_t> start_time;
  std::vector<double> ranges;  ///< In ns, for each channel.
};

/// The marks take the value of the first real sample.
void read_without_marks(const ArrayReader& stored, const Slab& into) {
  stored.read(into);
  const std::size_t last = into.rank - 1;
  Slab marked = into;
  marked.narrow(last, {0, marks});
  if (marked.values() == 0) return;
  Slab first = into;
  first.narrow(last, {marks, marks + 1});
  const Buffer outside(first.values() == 0 ? marked.bytes() : 0);
  if (first.values() == 0) {
    first[last].range = {marks, marks + 1};
    first = first.packed(outside.data());
    stored.read(first);
  }
  first[last] = {marked[last].range, 0};
  copy_overlap(first, marked);
}

class DztInput final : public ArrayInput {
 public:
  DztInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    const Survey survey(file);
    const Datasets channels = survey.channels();
    const Index count = std::ssize(channels);
    // Channels that share their time axis are frames.
    const bool all =
        count > 1 && options.dataset.empty() && std::ranges::count(survey.ranges, survey.ranges[0]) == count;
    const std::size_t channel = all ? 0 : wanted_or_first(path, channels, options.dataset, context().notes);

    claims::Description found(all ? Dims{survey.scans, count, survey.samples} : channels[channel].shape, 1, options);
    found.set_axes({StoredRole::vector, StoredRole::sample});
    found.set_axes({StoredRole::vector, StoredRole::frame, StoredRole::sample});
    found.set_step(Role::sample,
                   {survey.ranges[channel] / (1e9 * static_cast<double>(survey.samples)), "range / samples"});
    found.set_rate(Role::vector, {survey.scans_per_metre, "scans per metre"});
    found.set_start_time(survey.start_time, "the date of creation");
    const Index item = bytes_of(survey.scalar);
    if (item < 4) found.set_calibration({}, {item == 1 ? -128.0 : -32768.0}, "the middle of the range");
    found.settle();

    const Index row = count * survey.scan_bytes();
    ReaderPointer stored = strided_array({found.dims, {survey.scalar}}, file,
                                         survey.offset + static_cast<Index>(channel) * survey.scan_bytes(),
                                         all ? Dims{} : Dims{row, item});
    adopt("dzt", all ? "channels" : channels[channel].path,
          derived_array(std::move(stored), survey.scalar, read_without_marks), found);
  }
};

Datasets list_channels(const std::string& path) {
  WatchedFiles files;
  return Survey(files.open(path)).channels();
}

}  // namespace

const Driver& dzt_driver() {
  static const Driver driver{.suffixes = {".dzt"},
                             .probe = [](const Candidate& file) { return !file.head.empty() && file.suffix == ".dzt"; },
                             .open = open_as<DztInput>,
                             .list_datasets = list_channels};
  return driver;
}

}  // namespace framepipe
