#include "io/drivers/mseed/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::mseed {
namespace {

Index end_of(const Span& span) { return span.start + span.samples; }

/// Leaves only spans that reach beyond those before them.
void place_row(std::vector<Span>& spans, double resolution, Grid& grid, const std::string& path) {
  if (!std::ranges::is_sorted(spans, {}, &Span::start)) std::ranges::stable_sort(spans, {}, &Span::start);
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

/// Where the records of channels take turns, a box of all channels costs little more than one of a few. Gives one that
/// holds several turns, or nothing for a file of long stretches of each channel.
Dims turns_of(const Grid& grid) {
  Index turns = 0;
  Index samples = 0;
  Index bytes = 0;
  for (const std::vector<Span>& spans : grid.rows) {
    for (std::size_t i = 0; i < spans.size(); ++i) {
      if (i == 0 || spans[i - 1].offset + spans[i - 1].bytes != spans[i].offset) ++turns;
      samples += spans[i].samples;
      bytes += spans[i].bytes;
    }
  }
  const Index rows = std::ssize(grid.rows);
  constexpr Index least_turns = 8;  // The records at a box's ends are read twice.
  if (rows == 1 || turns < rows * least_turns || bytes / turns > 2 * plain_cheap_gap) return {};
  constexpr Index most_box_bytes = Index{2} << 20;
  const Index turns_in_box = std::max(plain_piece_bytes / (bytes / turns) / rows, least_turns);
  return {std::min(rows, most_box_bytes / (turns_in_box * bytes / turns)), turns_in_box * (samples / turns)};
}

ArrayFacts facts_of(const Grid& grid) {
  const Dims chunk = turns_of(grid);
  const Scalar scalar = grid.missing > 0 ? exact_precision(grid.stored) : grid.stored;
  return {{std::ssize(grid.rows), grid.samples}, {scalar}, chunk, !chunk.empty()};
}

class GridReader final : public ArrayReader {
 public:
  GridReader(Grid grid, OpenFile file)
      : ArrayReader(facts_of(grid)),
        rows_(std::move(grid.rows)),
        file_(std::move(file)),
        scalar_(facts().type.scalar) {}

  void read(const Slab& into) const override {
    if (facts().chunk.empty() || into[1].stride != into.item_bytes) {
      return fill_by_pieces(into, [&](const Slab& piece) { read_tile(piece); });
    }
    const SlabGrid tiles(into, facts().chunk);
    parallel_for(tiles.size(), [&](Index i) {
      check_interrupt();
      read_tile(tiles[i]);
    });
  }

 private:
  /// What a span gives to a tile.
  struct Share {
    Index offset = 0;
    const Span* span = nullptr;
    Range samples;
    std::byte* target = nullptr;
  };

  /// The samples of each of its rows are adjacent.
  void read_tile(const Slab& tile) const {
    std::vector<Share> shares = share_out(tile);
    std::stable_sort(shares.begin(), shares.end(), [](const Share& a, const Share& b) { return a.offset < b.offset; });
    for (auto first = shares.begin(), next = first; first != shares.end(); first = next) {
      // Neighbours in the file are read in one call.
      Range stored{first->offset, first->offset};
      for (; next != shares.end() && next->offset - stored.end <= plain_cheap_gap &&
             stored.size() < plain_piece_bytes / 2;
           ++next) {
        stored.end = next->offset + next->span->bytes;
      }
      const Buffer window(stored.size());
      file_.read_at(stored.begin, window.data(), window.size());
      for (auto share = first; share != next; ++share)
        decode_share(*share, window.data() + (share->offset - stored.begin));
    }
  }

  /// What no span gives is marked as missing.
  std::vector<Share> share_out(const Slab& tile) const {
    std::vector<Share> shares;
    const Range wanted = tile[1].range;
    for (Index row = tile[0].range.begin; row < tile[0].range.end; ++row) {
      const std::vector<Span>& spans = rows_.begin()[row];
      std::byte* const first = tile.layer(row).data;
      const auto place = [&](Index sample) { return first + (sample - wanted.begin) * tile.item_bytes; };
      constexpr std::byte missing{0xff};  // A NaN of any width.
      Index done = wanted.begin;
      auto span = std::ranges::partition_point(spans, [&](const Span& each) { return end_of(each) <= wanted.begin; });
      for (; done < wanted.end && span != spans.end() && span->start < wanted.end; ++span) {
        const Range samples{std::max(done, span->start), std::min(end_of(*span), wanted.end)};
        std::fill(place(done), place(samples.begin), missing);
        shares.push_back({span->offset, &*span, samples, place(samples.begin)});
        done = samples.end;
      }
      std::fill(place(done), place(wanted.end), missing);
    }
    return shares;
  }

  void decode_share(const Share& share, const std::byte* stored) const {
    const Span& span = *share.span;
    const std::string_view bytes(reinterpret_cast<const char*>(stored), static_cast<std::size_t>(span.bytes));
    const Range wanted = share.samples;
    for (Index at = 0, first = span.start; first < wanted.end;) {
      const std::optional<Record> record =
          parse_record(bytes.substr(static_cast<std::size_t>(at)), 0, file_.path, span.offset + at);
      const std::optional<Scalar> scalar =
          record && record->is_whole() && record->is_series() ? scalar_of(record->coding) : std::nullopt;
      if (!scalar || common_scalar(scalar, scalar_) != scalar_) refuse_changed_file(file_.path);
      const Range own = intersect({first, first + record->samples}, wanted);
      if (!own.empty()) {
        std::byte* target = share.target + (own.begin - wanted.begin) * bytes_of(scalar_);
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
