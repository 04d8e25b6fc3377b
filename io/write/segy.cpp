// The writer of SEG-Y: big-endian, with a trace for each vector and an ensemble for each frame.
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/time.hpp"
#include "io/array/bytes.hpp"
#include "io/drivers/day_time.hpp"
#include "io/drivers/segy_fields.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/array_writer.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_file.hpp"
#include "io/write/segy_text.hpp"

namespace framepipe {
namespace {

using std::int16_t;
using std::int32_t;
using std::uint16_t;

constexpr Index most_short = std::numeric_limits<uint16_t>::max();
constexpr Index most_long = std::numeric_limits<int32_t>::max();
constexpr Index tile_bytes = Index{1} << 20;
/// Of a tile whose samples lie apart in memory, so that the cache holds them until the next trace takes its share.
constexpr Index most_gathered_samples = 4096;

/// Milliseconds in 16 bits, with a power of ten that multiplies them, or divides them if it is negative.
struct Delay {
  double count = 0;
  int scalar = 1;

  double seconds() const { return scalar < 0 ? count / (-1000.0 * scalar) : count * scalar / 1000; }
};

/// The plainest form that is exact, or else the nearest. Nothing if none is large enough.
std::optional<Delay> delay_for(double seconds) {
  std::optional<Delay> best;
  for (const int scalar : {1, -10, -100, -1000, -10000, 10, 100, 1000, 10000}) {
    const Delay delay{std::round(seconds / Delay{1, scalar}.seconds()), scalar};
    if (std::abs(delay.count) > std::numeric_limits<int16_t>::max()) continue;
    if (!best || std::abs(delay.seconds() - seconds) < std::abs(best->seconds() - seconds) - 1e-12) best = delay;
  }
  return best;
}

/// All that is not samples.
struct Headers {
  std::string file;
  std::array<std::byte, segy::trace_head_bytes> trace{};
  std::vector<std::string> warnings;
};

class HeaderMaker {
 public:
  HeaderMaker(const FormatLimits& limits, const OutputOptions& options, const Signal& signal)
      : limits_(limits), options_(options), signal_(signal), shape_(signal.shape()) {}

  Headers make() {
    const auto* const type = std::ranges::find(segy::types, options_.encoding.scalar, &std::pair<int, Scalar>::second);
    if (type == segy::types.end()) limits_.refuse(name_of(options_.encoding.scalar), "Leave output.dtype out");
    if (shape_.sample > most_long || shape_.frame > most_long / shape_.vector) {
      limits_.refuse("2^31 traces, or as many samples in one", "Keep fewer with `select`");
    }
    put_big<int16_t>(head_.data(), segy::type, type->first);
    put_big<int16_t>(head_.data(), segy::traces_per_ensemble, shape_.vector <= most_short / 2 ? shape_.vector : 0);
    put_big<int16_t>(head_.data(), segy::fixed_length, 1);
    put_big<int16_t>(headers_.trace.data(), segy::trace_kind, 1);
    const bool exact_step = put_sampling();
    const std::string start = put_start();
    const int revision = !exact_step || shape_.sample > most_short || type->first == 6 || type->first > 8 ? 2 : 1;
    head_[segy::revision] = static_cast<char>(revision);
    if (revision == 2) {
      put_big<int32_t>(head_.data(), segy::long_count, shape_.sample);
      put_big<double>(head_.data(), segy::exact_step, step_ * 1e6);
      put_big<int32_t>(head_.data(), segy::byte_order, 0x01020304);
      put_big<std::int64_t>(head_.data(), segy::traces, shape_.frame * shape_.vector);
    }
    const std::string texts = segy::format_texts(
        {fmt::format("{} ENSEMBLES OF {} TRACES OF {} SAMPLES", shape_.frame, shape_.vector, shape_.sample), start,
         signal_.unit.empty() ? "" : "UNIT " + signal_.unit},
        options_.fingerprint, revision);
    put_big<int16_t>(head_.data(), segy::more_texts, std::ssize(texts) / segy::text_bytes - 1);
    headers_.file = texts.substr(0, segy::text_bytes) + head_.substr(segy::text_bytes) + texts.substr(segy::text_bytes);
    return headers_;
  }

 private:
  /// False if revision 1's field cannot state the step.
  bool put_sampling() {
    const Axis& axis = signal_.axes.sample;
    const bool unknown = axis.unit.empty() && axis.coordinates.empty();
    step_ = unknown ? 0 : limits_.time_step();
    limits_.require_no_gaps();
    const double microseconds = std::round(step_ * 1e6) <= most_short ? std::round(step_ * 1e6) : 0;
    const Index count = shape_.sample <= most_short ? shape_.sample : 0;
    put_big<uint16_t>(head_.data(), segy::step, microseconds);
    put_big<uint16_t>(head_.data(), segy::count, count);
    put_big<uint16_t>(headers_.trace.data(), segy::trace_step, microseconds);
    put_big<uint16_t>(headers_.trace.data(), segy::trace_count, count);
    if (unknown || limits_.is_same_step(step_, microseconds / 1e6)) return true;
    headers_.warnings.push_back(
        fmt::format("a step of {:.9g} us needs SEG-Y revision 2, whose step many readers ignore", step_ * 1e6));
    return false;
  }

  /// Gives a line that states it exactly.
  std::string put_start() {
    if (step_ == 0) return "";
    // Frames in time would each need their own.
    const bool dated = signal_.start_time && (shape_.frame == 1 || signal_.axes.frame.unit != "s");
    double seconds = signal_.axes.sample.coordinate(0);
    if (dated) {
      const DayTime date = DayTime::of(limits_.instant(0));
      constexpr int utc = 4;
      Index offset = segy::date;
      for (const int field : {date.year, date.day, date.hour, date.minute, date.second, utc}) {
        put_big<int16_t>(headers_.trace.data(), std::exchange(offset, offset + 2), field);
      }
      seconds = static_cast<double>(date.nanosecond) / 1e9;
    }
    const std::optional<Delay> found = delay_for(seconds);
    if (!found) limits_.refuse(fmt::format("a first sample at {:g} s", seconds), "Set input.sample_start to 0");
    const Delay delay = found.value_or(Delay{});
    put_big<int16_t>(headers_.trace.data(), segy::delay, delay.count);
    put_big<int16_t>(headers_.trace.data(), segy::time_scalar, delay.scalar);
    if (std::abs(delay.seconds() - seconds) > step_ / 2) {
      headers_.warnings.emplace_back(
          "SEG-Y's delay misses the first sample's time by over half a step; the text header has it exactly");
    }
    return "FIRST SAMPLE AT " + (dated ? format_time(limits_.instant(0)) : fmt::format("{} S", seconds));
  }

  const FormatLimits& limits_;
  const OutputOptions& options_;
  const Signal& signal_;
  Shape shape_;
  std::string head_ = std::string(segy::head_bytes, '\0');
  double step_ = 0;
  Headers headers_;
};

/// The file is one dense array, in which the first items of each trace are its header.
class SegySink final : public ArraySink {
 public:
  SegySink(const OutputOptions& output, const Signal& result, unsigned rights, const Headers& headers)
      : ArraySink(output, result),
        trace_head_(headers.trace),
        item_bytes_(stored_type().bytes()),
        head_items_(segy::trace_head_bytes / item_bytes_),
        layout_(default_axes(3), {result.axes.frame.size, result.axes.vector.size, result.axes.sample.size}),
        pending_(output.path, output.inputs, rights) {
    write_text(pending_.file(), 0, headers.file);
    Dims dims = layout_.dims();
    dims[2] += head_items_;
    writer_ =
        plain_writer(pending_.file(), output.sync, std::ssize(headers.file), dense_slab(nullptr, item_bytes_, dims));
  }

 private:
  void store(const View& from) override {
    const Slab all = layout_.slabs(from).front();
    const Index most = all[2].stride == item_bytes_ ? tile_bytes / item_bytes_ : most_gathered_samples;
    const Index samples = std::min(all[2].range.size(), most);
    const Index traces = std::max<Index>(tile_bytes / item_bytes_ / (samples + head_items_), 1);
    const SlabGrid tiles(
        all, {std::max<Index>(traces / all[1].range.size(), 1), traces, samples < most ? all[2].range.end : most});
    parallel_for(tiles.size(), [&](Index i) {
      check_interrupt();
      store_tile(tiles[i]);
    });
  }

  void store_tile(Slab tile) const {
    const bool with_heads = tile[2].range.begin == 0;
    tile[2].range = {tile[2].range.begin + head_items_, tile[2].range.end + head_items_};
    Slab stored = tile;
    if (with_heads) stored[2].range.begin = 0;
    const Buffer buffer(stored.bytes());
    stored = stored.packed(buffer.data());
    copy_overlap(tile, stored);
    Swaps{item_bytes_, true}.apply(buffer.data(), buffer.size());
    for (Index i = 0; with_heads && i < stored[0].range.size() * stored[1].range.size(); ++i) {
      const Index vectors = stored[1].range.size();
      put_head(buffer.data() + i * stored[1].stride, stored[0].range.begin + i / vectors,
               stored[1].range.begin + i % vectors);
    }
    writer_->write(stored);
  }

  void put_head(std::byte* head, Index frame, Index vector) const {
    std::memcpy(head, trace_head_.data(), trace_head_.size());
    const Index number = frame * signal().axes.vector.size + vector + 1;
    put_big<int32_t>(head, segy::trace_in_line, number);
    put_big<int32_t>(head, segy::trace_in_file, number);
    put_big<int32_t>(head, segy::ensemble, frame + 1);
    put_big<int32_t>(head, segy::trace_in_ensemble, vector + 1);
  }

  void publish() override { pending_.publish(options().overwrite, options().sync); }

  std::array<std::byte, segy::trace_head_bytes> trace_head_;
  Index item_bytes_;
  Index head_items_;
  ArrayLayout layout_;
  PendingFile pending_;
  std::unique_ptr<ArrayWriter> writer_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  const FormatLimits limits("SEG-Y", options, signal);
  limits.require_only_samples();
  limits.require_real();
  limits.require_unscaled();
  const Headers headers = HeaderMaker(limits, options, signal).make();
  const Index traces = signal.axes.frame.size * signal.axes.vector.size;
  return {starter<SegySink>(options, signal, input, headers),
          std::ssize(headers.file) + traces * segy::trace_head_bytes, headers.warnings};
}

}  // namespace

const Writer& segy_writer() {
  static const Writer writer{.plan = plan,
                             .read_fingerprint = fingerprint_in<segy::read_fingerprint>,
                             .format = "segy",
                             .suffixes = {".sgy", ".segy"}};
  return writer;
}

}  // namespace framepipe
