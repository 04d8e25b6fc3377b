#include "io/drivers/zarr/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "io/array/chunked.hpp"
#include "io/array/permuted.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::zarr {
namespace {

/// Blosc's limit.
constexpr Index most_decoded_bytes = Index{2} << 30;
/// No codec shrinks more, so a smaller file is refused before its chunk is allocated.
constexpr Index best_compression = 50'000;
/// Of a larger array only the folders are watched. They change too where a chunk is replaced, as Zarr's writers do.
constexpr Index most_watched_chunks = 20'000;

class ZarrReader final : public ChunkedReader {
 public:
  ZarrReader(Array array, ChunkCache& cache)
      : ChunkedReader({array.shape, array.stored.type, array.chunk, !is_plain(array)}, cache),
        array_(std::move(array)) {}

  static bool is_plain(const Array& array) { return array.steps.empty() && std::ranges::is_sorted(array.order); }

 private:
  /// None for an absent chunk.
  Descriptor open_chunk(const std::string& path, Index bytes) const {
    Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!descriptor && errno == ENOENT) return descriptor;
    if (!descriptor) descriptor = open_to_read(path);  // It says why not.
    const OpenFile file{descriptor.number(), path};
    require_bytes(file, 0, array_.steps.empty() ? bytes : bytes / best_compression + 1, "its chunk");
    if (file.size() > (array_.steps.empty() ? bytes : 2 * bytes + 4096))
      refuse_damaged(path, "it is longer than a chunk");
    return descriptor;
  }

  void read_part(const Slab& chunk, const Slab& part) const override {
    const std::string path = array_.chunk_path(chunk.corner());
    const Descriptor file = open_chunk(path, chunk.bytes());
    if (!file) return fill_slab(part, array_.fill.data());
    if (is_plain(array_)) return read_plain({file.number(), path}, 0, chunk, array_.stored.swaps(), part);
    ChunkedReader::read_part(chunk, part);
  }

  void decode(const Slab& chunk) const override {
    const std::string path = array_.chunk_path(chunk.corner());
    const Descriptor descriptor = open_chunk(path, chunk.bytes());
    if (!descriptor) refuse_changed_file(path);
    const OpenFile file{descriptor.number(), path};
    Buffer stored(file.size());
    file.read_at(0, stored.data(), stored.size());
    const bool in_order = std::ranges::is_sorted(array_.order);
    const Buffer unordered(in_order ? 0 : chunk.bytes());
    std::byte* values = in_order ? chunk.data : unordered.data();
    if (!undo_steps(std::move(stored), values, chunk.bytes())) {
      refuse_damaged(path, "the chunk is truncated, or does not decode");
    }
    array_.stored.swaps().apply(values, chunk.bytes());
    const Slab target = permuted(chunk, array_.order);
    if (!in_order) copy_overlap(target.packed(values), target);
  }

  /// False unless they give `bytes`.
  bool undo_steps(Buffer stored, std::byte* into, Index bytes) const {
    for (std::size_t i = array_.steps.size(); i-- > 0;) {
      const Step& step = array_.steps[i];
      if (step.kind == Step::Kind::checksum) {
        if (stored.size() < 4) return false;
        stored.shrink(stored.size() - 4);
        const std::uint32_t sum = crc32c(stored.data(), stored.size());
        if (std::memcmp(&sum, stored.data() + stored.size(), sizeof sum) != 0) return false;
        continue;
      }
      const bool shuffled = step.kind == Step::Kind::shuffle;
      const bool last = i == 0 && (!shuffled || stored.size() == bytes);
      Buffer next(last ? 0 : shuffled ? stored.size() : bytes + 4 * static_cast<Index>(i));
      std::byte* target = last ? into : next.data();
      Index size = stored.size();
      if (shuffled) {
        unshuffle(stored.data(), target, size, step.item_bytes);
      } else {
        size = static_cast<Index>(expand(step.codec, stored.data(), static_cast<std::size_t>(size), target,
                                         static_cast<std::size_t>(last ? bytes : next.size())));
      }
      if (last) return size == bytes;
      next.shrink(size);
      stored = std::move(next);
    }
    if (stored.size() == bytes) std::copy_n(stored.data(), bytes, into);
    return stored.size() == bytes;
  }

  Array array_;
};

}  // namespace

ReaderPointer open_array(const Array& array, ChunkCache& cache) {
  if (!array.unknown_codec.empty()) {
    refuse_unsupported(array.folder, "the Zarr codec " + array.unknown_codec,
                       "Save the array in plain chunks, with zstd, blosc, gzip or no compressor.");
  }
  if (!ZarrReader::is_plain(array) && product(array.chunk) * array.stored.type.bytes() > most_decoded_bytes) {
    refuse_unsupported(array.folder, "an encoded chunk of over 2 GiB", "Save the array in smaller chunks.");
  }
  return std::make_unique<ZarrReader>(array, cache);
}

Index watch_chunks(const Array& array, WatchedFiles& files) {
  namespace fs = std::filesystem;
  const Index chunks = SlabGrid(dense_slab(nullptr, 1, array.shape), array.chunk).size();
  Index present = 0;
  files.watch(array.folder, stamp_of(array.folder));
  std::error_code error;
  for (fs::recursive_directory_iterator entry(array.folder, error), end; entry != end; entry.increment(error)) {
    check_interrupt();
    const std::string name = entry->path().filename();
    if (!is_store_file(name) || name.starts_with('.') || name.ends_with("json")) continue;
    std::error_code unknown;
    const bool is_folder = entry->is_directory(unknown);
    if (is_folder || chunks <= most_watched_chunks) files.watch(entry->path(), stamp_of(entry->path()));
    present += is_folder ? 0 : 1;
  }
  if (error)
    throw RunError(fmt::format("{}: cannot list it: {}. Check its permissions.", array.folder, error.message()));
  return std::max<Index>(chunks - present, 0);
}

}  // namespace framepipe::zarr
