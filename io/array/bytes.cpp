#include "io/array/bytes.hpp"

#include <algorithm>
#include <utility>

#include "io/array/vectorised.hpp"

namespace framepipe {
namespace {

constexpr Index largest_kept = Index{4} << 20;

thread_local bool spares_gone = false;

struct Spares {
  std::array<Buffer::Memory, 4> slots;
  ~Spares() { spares_gone = true; }
};

/// Null while the thread ends.
Spares* spares() {
  thread_local Spares instance;
  return spares_gone ? nullptr : &instance;
}

template <Index Width>
FRAMEPIPE_HD void interleave(const std::byte* __restrict from, std::byte* __restrict to, Index items) {
  for (Index i = 0; i < items; ++i) {
    for (Index b = 0; b < Width; ++b) to[i * Width + b] = from[b * items + i];
  }
}

template <Index Width>
FRAMEPIPE_HD void separate(const std::byte* __restrict from, std::byte* __restrict to, Index items) {
#pragma GCC ivdep
  for (Index i = 0; i < items; ++i) {
    for (Index b = 0; b < Width; ++b) to[b * items + i] = from[i * Width + b];
  }
}

template <Index Width>
FRAMEPIPE_HD void reverse_each(std::byte* data, Index size) {
  for (Index i = 0; i < size / Width; ++i) {
    for (Index b = 0; b < Width / 2; ++b) std::swap(data[i * Width + b], data[i * Width + Width - 1 - b]);
  }
}

template <Index Width>
FRAMEPIPE_HD void copy_reversed(const std::byte* __restrict from, std::byte* __restrict to, Index items) {
  for (Index i = 0; i < items; ++i) {
    for (Index b = 0; b < Width; ++b) to[i * Width + b] = from[i * Width + Width - 1 - b];
  }
}

FRAMEPIPE_VECTORISED void reverse_items(std::byte* data, Index size, Index item_bytes) {
  switch (item_bytes) {
    case 2: return reverse_each<2>(data, size);
    case 4: return reverse_each<4>(data, size);
    case 8: return reverse_each<8>(data, size);
    case 16: return reverse_each<16>(data, size);
    default: return;
  }
}

FRAMEPIPE_VECTORISED void interleave_items(const std::byte* from, std::byte* to, Index items, Index width) {
  if (width == 2) return interleave<2>(from, to, items);
  if (width == 4) return interleave<4>(from, to, items);
  if (width == 8) return interleave<8>(from, to, items);
  for (Index i = 0; i < items; ++i) {
    for (Index b = 0; b < width; ++b) to[i * width + b] = from[b * items + i];
  }
}

FRAMEPIPE_VECTORISED void separate_items(const std::byte* from, std::byte* to, Index items, Index width) {
  if (width == 2) return separate<2>(from, to, items);
  if (width == 4) return separate<4>(from, to, items);
  if (width == 8) return separate<8>(from, to, items);
  for (Index i = 0; i < items; ++i) {
    for (Index b = 0; b < width; ++b) to[b * items + i] = from[i * width + b];
  }
}

/// Fletcher's sums run over 1 ... 65535, and are 0 only while every word is.
std::uint64_t fold(std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; }

constexpr Index words_per_fold = 256;

/// The sum of a few words, and the sum of their running sums.
FRAMEPIPE_VECTORISED std::pair<std::uint32_t, std::uint32_t> sum_words(const std::byte* data, int words) {
  std::uint32_t plain = 0;
  std::uint32_t weighted = 0;
  for (int i = 0; i < words; ++i) {
    const std::byte* pair = data + Index{2} * i;
    const std::uint32_t word = std::to_integer<std::uint32_t>(pair[0]) << 8U | std::to_integer<std::uint32_t>(pair[1]);
    plain += word;
    weighted += word * static_cast<std::uint32_t>(words - i);
  }
  return {plain, weighted};
}

}  // namespace

Buffer::Buffer(Index size) : size_(size) {
  if (size == 0) return;
  if (Spares* kept = spares()) {
    for (Memory& spare : kept->slots) {
      // A much larger one would escape the count of a cache that holds this buffer.
      if (spare.capacity < size || spare.capacity > size + size / 2) continue;
      memory_ = std::exchange(spare, {});
      return;
    }
  }
  const Index capacity = round_up(size, size < 65536 ? 64 : 16384);
  const std::size_t lines = static_cast<std::size_t>(capacity) / sizeof(CacheLine);
  memory_ = {std::unique_ptr<CacheLine[]>(new CacheLine[lines]), capacity};  // NOLINT
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(memory_, other.memory_);
  size_ = other.size_;
  return *this;
}

Buffer::~Buffer() {
  Spares* kept = memory_.bytes && memory_.capacity <= largest_kept ? spares() : nullptr;
  if (kept == nullptr) return;
  // It takes the first slot. The others move up to a free slot or, without one, push the oldest out.
  for (Memory& spare : kept->slots) {
    std::swap(spare, memory_);
    if (!memory_.bytes) return;
  }
}

void Swaps::apply(std::byte* data, Index size) const {
  // Reversing a whole pair swaps its parts, and the bytes of each.
  if (parts) reverse_items(data, size, 2 * part_bytes);
  if (parts != bytes) reverse_items(data, size, part_bytes);
}

FRAMEPIPE_VECTORISED void copy_numbers(const std::byte* from, std::byte* to, Index count, Index item_bytes,
                                       bool big_endian) {
  switch (big_endian ? item_bytes : 1) {
    case 2: return copy_reversed<2>(from, to, count);
    case 4: return copy_reversed<4>(from, to, count);
    case 8: return copy_reversed<8>(from, to, count);
    default: std::copy_n(from, count * item_bytes, to);
  }
}

void shuffle(const std::byte* from, std::byte* to, Index size, Index item_bytes) {
  const Index items = size / item_bytes;
  separate_items(from, to, items, item_bytes);
  std::copy(from + items * item_bytes, from + size, to + items * item_bytes);
}

void unshuffle(const std::byte* from, std::byte* to, Index size, Index item_bytes) {
  const Index items = size / item_bytes;
  interleave_items(from, to, items, item_bytes);
  std::copy(from + items * item_bytes, from + size, to + items * item_bytes);
}

std::uint32_t fletcher32(const std::byte* data, Index size) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  for (Index done = 0; done < size / 2; done += words_per_fold) {
    const Index words = std::min(words_per_fold, size / 2 - done);
    const auto [plain, weighted] = sum_words(data + 2 * done, static_cast<int>(words));
    high = fold(high + low * static_cast<std::uint64_t>(words) + weighted);
    low = fold(low + plain);
  }
  if (size % 2 != 0) {
    low = fold(low + (std::to_integer<std::uint64_t>(data[size - 1]) << 8U));
    high = fold(high + low);
  }
  return static_cast<std::uint32_t>(high << 16U | low);
}

}  // namespace framepipe
