#include "io/drivers/mseed/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::mseed {
namespace {

Index end_of(const Span& span) { return span.start + span.samples; }

/// Leaves only spans that reach beyond those before them.
void place_row(std::vector<Span>& spans, double resolution, Grid& grid, const std::string& path) {
  std::ranges::sort(spans, {}, [](const Span& span) { return std::pair(span.start, span.offset); });
  // A clock that is coarser than a sample must not tear a channel apart.
  const double slack = std::max(0.5, resolution * grid.rate);
  Index end = 0;
  std::size_t kept = 0;
  for (Span span : spans) {
    const auto place = static_cast<double>((static_cast<long double>(span.start) - grid.start_time) / 1e9L * grid.rate);
    if (place > 0x1p50) refuse_damaged(path, "its records lie too far apart in time");
    span.start = std::abs(place - static_cast<double>(end)) <= slack ? end : std::llround(place);
    grid.overlapping += intersect(Range{span.start, end_of(span)}, {0, end}).size();
    if (end_of(span) <= end) continue;
    grid.missing -= end_of(span) - std::max(span.start, end);
    end = end_of(span);
    spans[kept++] = span;
  }
  spans.resize(kept);
  grid.samples = std::max(grid.samples, end);
}

template <class From, class To>
void convert(const std::byte* from, std::byte* to, Index count) {
  std::copy_n(reinterpret_cast<const From*>(from), count, reinterpret_cast<To*>(to));
}

/// `wanted` holds all values of `stored`.
void widen(const std::byte* from, Scalar stored, std::byte* to, Scalar wanted, Index count) {
  if (stored == wanted) return convert<std::byte, std::byte>(from, to, count * bytes_of(stored));
  if (wanted == Scalar::i32) return convert<std::int16_t, std::int32_t>(from, to, count);
  if (wanted == Scalar::f32) return convert<std::int16_t, float>(from, to, count);
  if (stored == Scalar::i16) return convert<std::int16_t, double>(from, to, count);
  stored == Scalar::i32 ? convert<std::int32_t, double>(from, to, count) : convert<float, double>(from, to, count);
}

class GridReader final : public ArrayReader {
 public:
  GridReader(Grid grid, OpenFile file)
      : ArrayReader(
            {{std::ssize(grid.rows), grid.samples}, {grid.missing > 0 ? exact_precision(grid.stored) : grid.stored}}),
        rows_(std::move(grid.rows)),
        file_(std::move(file)),
        scalar_(facts().type.scalar) {}

  void read(const Slab& into) const override {
    fill_by_pieces(into, [&](const Slab& piece) {
      for (Index row = piece[0].range.begin; row < piece[0].range.end; ++row)
        read_row(rows_.begin()[row], piece.layer(row));
    });
  }

 private:
  void read_row(const std::vector<Span>& spans, const Slab& into) const {
    const auto part = [&](Range samples) {
      Slab slab = into;
      slab.narrow(0, samples);
      return slab;
    };
    const Range wanted = into[0].range;
    Index done = wanted.begin;
    auto span = std::ranges::partition_point(spans, [&](const Span& each) { return end_of(each) <= wanted.begin; });
    for (; done < wanted.end && span != spans.end() && span->start < wanted.end; ++span) {
      fill_missing(part({done, span->start}));
      read_span(*span, part({std::max(done, span->start), end_of(*span)}));
      done = end_of(*span);
    }
    fill_missing(part({done, wanted.end}));
  }

  void fill_missing(const Slab& into) const {
    if (into.values() > 0) std::memset(into.data, 0xff, static_cast<std::size_t>(into.bytes()));  // A NaN of any width.
  }

  void read_span(const Span& span, const Slab& into) const {
    const Buffer stored(span.bytes);
    file_.read_at(span.offset, stored.data(), span.bytes);
    const std::string_view bytes(reinterpret_cast<const char*>(stored.data()), static_cast<std::size_t>(span.bytes));
    const Range wanted = into[0].range;
    for (Index at = 0, first = span.start; first < wanted.end;) {
      const std::optional<Record> record =
          parse_record(bytes.substr(static_cast<std::size_t>(at)), 0, file_.path, span.offset + at);
      const std::optional<Scalar> scalar =
          record && record->is_whole() && record->is_series() ? scalar_of(record->coding) : std::nullopt;
      if (!scalar || common_scalar(scalar, scalar_) != scalar_) refuse_changed_file(file_.path);
      const Range own = intersect({first, first + record->samples}, wanted);
      if (!own.empty()) {
        std::byte* target = into.data + (own.begin - wanted.begin) * into.item_bytes;
        const bool direct = *scalar == scalar_ && own.size() == record->samples;
        const Buffer numbers(direct ? 0 : record->samples * bytes_of(*scalar));
        if (!decode(*record, direct ? target : numbers.data())) {
          refuse_damaged(file_.path,
                         fmt::format("the samples of the record at byte {} fail their check", span.offset + at));
        }
        if (!direct)
          widen(numbers.data() + (own.begin - first) * bytes_of(*scalar), *scalar, target, scalar_, own.size());
      }
      first += record->samples;
      at += record->bytes;
    }
  }

  std::vector<std::vector<Span>> rows_;
  OpenFile file_;
  Scalar scalar_;
};

}  // namespace

Grid place_channels(std::vector<Channel> channels, const std::string& path) {
  Grid grid{.start_time = std::numeric_limits<std::int64_t>::max()};
  std::optional<Scalar> stored;
  for (const Channel& channel : channels) {
    if (channel.spans.empty() || !channel.scalar) continue;
    if (!stored) grid.rate = channel.rate;
    stored = common_scalar(stored, *channel.scalar);
    grid.start_time = std::min(grid.start_time, std::ranges::min(channel.spans, {}, &Span::start).start);
  }
  if (!stored) throw RunError(path + ": holds no samples. Check that it is the right file.");
  grid.stored = *stored;
  for (Channel& channel : channels) {
    place_row(channel.spans, channel.resolution, grid, path);
    grid.rows.push_back(std::move(channel.spans));
  }
  grid.missing += array_bytes(path, {std::ssize(grid.rows), grid.samples}, 1);
  return grid;
}

ReaderPointer grid_array(Grid grid, OpenFile file) {
  return std::make_unique<GridReader>(std::move(grid), std::move(file));
}

}  // namespace framepipe::mseed
