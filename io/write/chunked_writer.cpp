#include "io/write/chunked_writer.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/codecs.hpp"

namespace framepipe {
namespace {

/// At most `wanted`. If it divides `block`, no chunk waits in memory for a later write.
Index chunk_extent(Index wanted, Index block, Index size) {
  if (wanted >= block) return block;
  for (Index extent = wanted; block < size && extent > wanted / 4; --extent) {
    if (block % extent == 0) return extent;
  }
  return ceil_div(block, ceil_div(block, wanted));
}

}  // namespace

Dims block_dims(const ArrayLayout& layout, Shape block) {
  Dims dims = layout.dims();
  for (std::size_t d = dims.size(); d-- > 0;) {
    if (layout.axes[d] == StoredRole::complex || dims[d] == 0) continue;
    Index& left = block[static_cast<Role>(layout.axes[d])];
    dims[d] = std::clamp<Index>(left, 1, dims[d]);
    left /= dims[d];
  }
  return dims;
}

Dims choose_chunk(const Dims& dims, const Dims& block, Index values) {
  Dims chunk(dims.size());
  for (std::size_t d = chunk.size(); d-- > 0;) {
    chunk[d] = chunk_extent(std::max<Index>(values, 1), std::clamp<Index>(block[d], 1, dims[d]), dims[d]);
    values /= chunk[d];
  }
  return chunk;
}

Buffer encode_chunk(Compression compression, const std::byte* chunk, Index bytes, Index item_bytes) {
  const Buffer shuffled(bytes);
  shuffle(chunk, shuffled.data(), bytes, item_bytes);
  const std::size_t room = room_to_compress(static_cast<std::size_t>(bytes));
  Buffer encoded(static_cast<Index>(room));
  const std::size_t produced = compress(compression == Compression::gzip ? Codec::zlib : Codec::zstd, shuffled.data(),
                                        static_cast<std::size_t>(bytes), encoded.data(), room);
  if (produced == 0) throw RunError("Compression ran out of memory. Use output.compression: none.");
  encoded.shrink(static_cast<Index>(produced));
  return encoded;
}

void ChunkedWriter::write(const Slab& from) {
  const SlabGrid parts(from, chunk_);
  parallel_for(parts.size(), [&](Index i) {
    check_interrupt();
    const Slab part = parts[i];
    const Slab chunk = parts.cell_of(part, nullptr);
    if (part.values() == chunk.values() && part.dense()) return store(part);
    const std::shared_ptr<Partial> partial = partial_for(chunk);
    copy_overlap(part, chunk.packed(partial->content.data()));
    if ((partial->missing -= part.values()) > 0) return;
    store(chunk.packed(partial->content.data()));
    const std::lock_guard lock(mutex_);
    partials_.erase(array_.offset_of(chunk));
  });
}

std::shared_ptr<ChunkedWriter::Partial> ChunkedWriter::partial_for(const Slab& chunk) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Partial>& partial = partials_[array_.offset_of(chunk)];
  if (partial) return partial;
  partial = std::make_shared<Partial>();
  partial->content = Buffer(chunk.bytes());
  Index inside = 1;
  for (std::size_t d = 0; d < chunk.rank; ++d) inside *= intersect(chunk[d].range, array_[d].range).size();
  partial->missing = inside;
  if (inside < chunk.values()) std::memset(partial->content.data(), padding_, static_cast<std::size_t>(chunk.bytes()));
  return partial;
}

}  // namespace framepipe
