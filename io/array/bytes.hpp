// Short-lived buffers, and the loops that rearrange stored bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/shape.hpp"

namespace framepipe {

/// Bytes without initial values. Each thread keeps a few for reuse, since fresh pages cost as much as decoding.
class Buffer {
 public:
  explicit Buffer(Index size = 0);
  Buffer(Buffer&& other) noexcept = default;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  std::byte* data() const { return reinterpret_cast<std::byte*>(memory_.bytes.get()); }
  Index size() const { return size_; }
  void shrink(Index size) { size_ = size; }

  /// On AMD's processors, the kernel takes four times as long to copy a page to the address that `malloc` would give.
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  struct Memory {
    std::unique_ptr<CacheLine[]> bytes;  // NOLINT(modernize-avoid-c-arrays): a vector would clear them.
    Index capacity = 0;
  };

 private:
  Memory memory_;
  Index size_;
};

/// What turns stored values into this machine's.
struct Swaps {
  Index part_bytes = 1;  ///< The size of a real number, or of half a complex one.
  bool bytes = false;    ///< Big-endian.
  bool parts = false;    ///< The imaginary part comes first.

  void apply(std::byte* data, Index size) const;
};

/// Copies numbers of 2, 4 or 8 bytes into this machine's byte order.
void copy_numbers(const std::byte* from, std::byte* to, Index count, Index item_bytes, bool big_endian);

/// HDF5's shuffle filter: the first bytes of all items, then the second bytes, and so on.
void shuffle(const std::byte* from, std::byte* to, Index size, Index item_bytes);
void unshuffle(const std::byte* from, std::byte* to, Index size, Index item_bytes);

/// HDF5's variant, over big-endian words.
std::uint32_t fletcher32(const std::byte* data, Index size);

}  // namespace framepipe
