#include "io/array/chunked.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace framepipe {
namespace {

constexpr Index task_bytes = Index{128} << 10;
constexpr Index cache_line = 64;
constexpr Index largest_band = Index{4} << 20;
/// Threads may hold this much for decoding even with a smaller cache.
constexpr Index least_working_bytes = Index{64} << 20;

}  // namespace

ChunkedReader::ChunkedReader(ArrayFacts facts, ChunkCache& cache)
    : ArrayReader(std::move(facts)),
      array_(dense_slab(nullptr, this->facts().type.bytes(), this->facts().dims)),
      cache_(cache) {}

void ChunkedReader::read(const Slab& into) const {
  Dims band = facts().chunk;
  const Index row_bytes = band.back() * into.item_bytes;
  band.back() *= ceil_div(cache_line, row_bytes);
  const bool narrow =
      row_bytes <= cache_line / 4 && into[into.rank - 1].range.size() >= 8 * band.back() && product(band) > band.back();
  const SlabGrid bands(into, band);
  if (!narrow || bands[0].bytes() > largest_band || bands[bands.size() / 2].bytes() > largest_band)
    return read_chunks(into);
  // Copied one by one, chunks of a few channels would each touch every cache line of the wide rows.
  parallel_for(bands.size(), [&](Index i) {
    const Slab part = bands[i];
    const Buffer buffer(part.bytes());
    read_chunks(part.packed(buffer.data()), true);
    copy_overlap(part.packed(buffer.data()), part);
  });
}

void ChunkedReader::read_chunks(const Slab& into, bool on_this_thread) const {
  const SlabGrid parts(into, facts().chunk);
  const Index chunk_bytes = product(facts().chunk) * into.item_bytes;
  // A thread holds up to three copies of a chunk, so huge chunks get fewer threads.
  const Index threads = std::max(cache_.limit(), least_working_bytes) / (3 * chunk_bytes) + 1;
  Index grain = std::max<Index>(task_bytes / chunk_bytes, 1);
  if (facts().compressed && threads < thread_limit()) grain = ceil_div(parts.size(), threads);
  parallel_ranges(parts.size(), on_this_thread ? parts.size() : grain, [&](Range numbers) {
    for (Index i = numbers.begin; i < numbers.end; ++i) {
      check_interrupt();
      const Slab part = parts[i];
      read_part(parts.cell_of(part, nullptr), part);
    }
  });
}

Slab ChunkedReader::inside(const Slab& chunk) const {
  Slab result = chunk;
  for (std::size_t d = 0; d < chunk.rank; ++d) result[d].range = intersect(chunk[d].range, array_[d].range);
  return result;
}

void ChunkedReader::read_part(const Slab& chunk, const Slab& part) const {
  const ChunkCache::Key key{this, array_.offset_of(chunk)};
  const auto decode_at = [&](std::byte* memory) { decode(chunk.packed(memory)); };
  if (part.values() < inside(chunk).values() || cache_.contains(key)) {
    const std::shared_ptr<const Buffer> decoded = cache_.get(key, chunk.bytes(), decode_at);
    copy_overlap(chunk.packed(decoded->data()), part);
  } else if (part.values() == chunk.values() && part.dense()) {
    decode_at(part.data);
  } else {
    const Buffer decoded(chunk.bytes());
    decode_at(decoded.data());
    copy_overlap(chunk.packed(decoded.data()), part);
  }
}

}  // namespace framepipe
