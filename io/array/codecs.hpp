// The compressors that chunks are stored with. Any number of threads may call at once.
#pragma once

#include <cstdint>

#include "io/array/bytes.hpp"

namespace framepipe {

enum class Codec : std::uint8_t { zlib, gzip, zstd, lzf, blosc };

/// Higher levels take several times longer and gain little on noisy samples.
inline constexpr int compression_level = 1;

/// The number of bytes produced; 0 for damaged input or too little room.
std::size_t expand(Codec codec, const void* from, std::size_t bytes, void* to, std::size_t room);

/// Likewise, for any codec but gzip.
std::size_t compress(Codec codec, const void* from, std::size_t bytes, void* to, std::size_t room);
constexpr std::size_t room_to_compress(std::size_t bytes) { return bytes + bytes / 16 + 1024; }

/// Castagnoli's checksum. `before` is that of the bytes before these.
std::uint32_t crc32c(const void* data, Index bytes, std::uint32_t before = 0);

}  // namespace framepipe
