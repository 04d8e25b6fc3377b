#include "io/drivers/tdms/reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/derived.hpp"
#include "io/hdf5_library.hpp"

namespace framepipe::tdms {
namespace {

struct Lane {
  Range vectors;
  std::vector<Run> runs;
};

class ChannelReader final : public ArrayReader {
 public:
  ChannelReader(ArrayFacts facts, OpenFile file, std::vector<Lane> lanes, bool time_major)
      : ArrayReader(std::move(facts)), file_(std::move(file)), lanes_(std::move(lanes)), time_(time_major ? 0 : 1) {}

  void read(const Slab& into) const override {
    if (!facts().lengths.empty()) fill_slab(into);
    const Range samples = into[time_].range;
    std::vector<std::pair<Range, const Run*>> parts;
    for (const Lane& lane : lanes_) {
      if (intersect(lane.vectors, into[1 - time_].range).empty()) continue;
      auto run = std::ranges::upper_bound(lane.runs, samples.begin, {}, &Run::end);
      for (; run != lane.runs.end() && run->first_sample < samples.end; ++run) parts.emplace_back(lane.vectors, &*run);
    }
    const Index grain = std::max<Index>(std::ssize(parts) / (into.bytes() / plain_piece_bytes + 1), 1);
    parallel_ranges(std::ssize(parts), grain, [&](Range numbers) {
      for (Index i = numbers.begin; i < numbers.end; ++i) {
        const auto& [vectors, run] = parts[static_cast<std::size_t>(i)];
        read_run(*run, vectors, into);
      }
    });
  }

 private:
  /// The samples that `into` wants of a run are the end of a chunk, some whole ones and the start of another.
  void read_run(const Run& run, Range vectors, const Slab& into) const {
    const Range wanted = intersect(into[time_].range, {run.first_sample, run.end()});
    for (Index at = wanted.begin; at < wanted.end;) {
      const Index chunk = (at - run.first_sample) / run.samples;
      const Index first = (at - run.first_sample) % run.samples;
      const Index samples = std::min(run.samples - first, wanted.end - at);
      const Index chunks = samples == run.samples ? (wanted.end - at) / samples : 1;
      Slab part = into;
      part.narrow(1 - time_, vectors);
      part.narrow(time_, {at, wanted.end});

      const std::size_t time = run.interleaved() ? 1 : 2;
      Slab target{part.data, into.item_bytes, 3};
      Slab stored{nullptr, run.type.bytes(), 3};
      target[0] = {{chunk, chunk + chunks}, part[time_].stride * samples};
      stored[0] = {{0, run.chunks}, run.chunk_stride};
      target[time] = {{first, first + samples}, part[time_].stride};
      stored[time] = {{0, run.samples}, run.sample_stride};
      target[3 - time] = part[1 - time_];
      stored[3 - time] = {vectors, run.channel_stride};
      read_chunks(run, stored, target);
      at += chunks * samples;
    }
  }

  void read_chunks(const Run& run, const Slab& stored, const Slab& target) const {
    const Type type = facts().type;
    if (run.type == type && !run.big_endian && run.bit < 0) return read_plain(file_, run.offset, stored, {}, target);
    fill_by_pieces(target, [&](const Slab& piece) {
      Slab narrow = piece;
      narrow.item_bytes = run.type.bytes();
      narrow = narrow.packed(piece.data);
      read_plain(file_, run.offset, stored, {}, narrow);
      // Only now are the values aligned, since segments have any length.
      Swaps{bytes_of(run.type.scalar), run.big_endian}.apply(piece.data, narrow.bytes());
      const Index values = piece.values();
      for (Index i = 0; run.bit >= 0 && i < values; ++i) piece.data[i] = piece.data[i] >> run.bit & std::byte{1};
      if (run.type != type) convert_numbers(piece.data, values * type.parts(), run.type.scalar, type.scalar);
    });
  }

  OpenFile file_;
  std::vector<Lane> lanes_;
  std::size_t time_;  ///< The dimension of the samples.
};

/// The lanes of the chosen channels, by their places among those.
std::vector<Lane> chosen_lanes(const Lanes& all, const std::vector<const Object*>& channels) {
  const auto vector_at = [&](Index place) {
    return std::ranges::lower_bound(channels, place, {}, &Object::place) - channels.begin();
  };
  std::vector<Lane> lanes;
  for (const auto& [places, runs] : all) {
    const Range vectors{vector_at(places.first), vector_at(places.second)};
    if (vectors.empty()) continue;
    const Index skipped = channels[static_cast<std::size_t>(vectors.begin)]->place - places.first;
    for (Run& run : lanes.emplace_back(Lane{vectors, runs}).runs) run.offset += skipped * run.channel_stride;
  }
  return lanes;
}

Type common_type(const std::string& path, const std::vector<Lane>& lanes) {
  Type common = lanes[0].runs[0].type;
  for (const Lane& lane : lanes) {
    for (const Run& run : lane.runs) {
      if (run.type.complex != common.complex) {
        throw UsageError(path + ": the group mixes real and complex channels. Set input.dataset to GROUP/CHANNEL.");
      }
      if (run.type != common)
        common.scalar = std::max(exact_precision(common.scalar), exact_precision(run.type.scalar));
    }
  }
  return common;
}

bool is_mostly_interleaved(const std::vector<Lane>& lanes) {
  Index lead = 0;
  for (const Lane& lane : lanes) {
    for (const Run& run : lane.runs) {
      const bool rows = run.interleaved() || run.sample_stride > run.type.bytes() || run.samples == 1;
      lead += (rows ? 1 : -1) * lane.vectors.size() * run.samples * run.chunks;
    }
  }
  return lead > 0;
}

/// Whether a channel has only a few values in one place, on average.
bool has_short_runs(const std::vector<Lane>& lanes) {
  constexpr Index short_bytes = 512;
  Index surplus = 0;
  for (const Lane& lane : lanes) {
    for (const Run& run : lane.runs) surplus += run.chunks * (run.samples * run.type.bytes() - short_bytes);
  }
  return surplus < 0;
}

}  // namespace

Channels channel_array(const OpenFile& file, const Lanes& lanes, const std::vector<const Object*>& channels,
                       ChunkCache& cache) {
  std::vector<Lane> chosen = chosen_lanes(lanes, channels);
  ArrayFacts facts{.type = common_type(file.path, chosen)};
  for (const Object* channel : channels) facts.lengths.push_back(channel->values);
  const auto [shortest, longest] = std::ranges::minmax(facts.lengths);
  if (shortest == longest) facts.lengths.clear();
  const bool time_major = shortest == longest && is_mostly_interleaved(chosen);
  facts.dims = {std::ssize(channels), longest};
  if (time_major) std::swap(facts.dims[0], facts.dims[1]);
  const Index rows = plain_piece_bytes / (std::ssize(channels) * facts.type.bytes());
  const bool splintered = !time_major && channels.size() > 1 && rows < longest && has_short_runs(chosen);
  ReaderPointer reader = std::make_unique<ChannelReader>(std::move(facts), file, std::move(chosen), time_major);
  // A few channels of such a file would take a system call for every few values.
  if (splintered) reader = cached_array(std::move(reader), {std::ssize(channels), round_up(rows + 1, 64)}, cache);
  return {std::move(reader), time_major};
}

}  // namespace framepipe::tdms
