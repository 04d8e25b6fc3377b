#include "io/array/codecs.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>

namespace framepipe {
namespace {

template <class T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* context) { Free(context); })>;

constexpr std::array<std::uint32_t, 256> crc_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1U ^ (table[byte] & 1U) * 0x82f63b78U;
  }
  return table;
}();

}  // namespace

std::size_t expand(Codec codec, const void* from, std::size_t bytes, void* to, std::size_t room) {
  if (codec == Codec::blosc) {  // Its header names the compressor and the shuffle.
    std::size_t size = 0;
    if (blosc_cbuffer_validate(from, bytes, &size) < 0 || size > room) return 0;
    return static_cast<std::size_t>(std::max(blosc_decompress_ctx(from, to, size, 1), 0));
  }
  if (codec == Codec::lzf) return lzf_decompress(from, static_cast<unsigned>(bytes), to, static_cast<unsigned>(room));
  if (codec == Codec::zstd) {
    thread_local const Owned<ZSTD_DCtx, ZSTD_freeDCtx> context(ZSTD_createDCtx());
    if (!context) return 0;
    const std::size_t produced = ZSTD_decompressDCtx(context.get(), to, room, from, bytes);
    return ZSTD_isError(produced) != 0 ? 0 : produced;
  }
  thread_local const Owned<libdeflate_decompressor, libdeflate_free_decompressor> context(
      libdeflate_alloc_decompressor());
  std::size_t produced = 0;
  if (!context) return 0;
  const auto inflate = codec == Codec::gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
  return inflate(context.get(), from, bytes, to, room, &produced) == LIBDEFLATE_SUCCESS ? produced : 0;
}

std::size_t compress(Codec codec, const void* from, std::size_t bytes, void* to, std::size_t room) {
  if (codec == Codec::blosc) {
    const int produced =
        blosc_compress_ctx(compression_level, BLOSC_NOSHUFFLE, 1, bytes, from, to, room, "blosclz", 0, 1);
    return static_cast<std::size_t>(std::max(produced, 0));
  }
  if (codec == Codec::lzf) return lzf_compress(from, static_cast<unsigned>(bytes), to, static_cast<unsigned>(room));
  if (codec == Codec::zstd) {
    thread_local const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(ZSTD_createCCtx());
    if (!context) return 0;
    const std::size_t produced = ZSTD_compressCCtx(context.get(), to, room, from, bytes, compression_level);
    return ZSTD_isError(produced) != 0 ? 0 : produced;
  }
  thread_local const Owned<libdeflate_compressor, libdeflate_free_compressor> context(
      libdeflate_alloc_compressor(compression_level));
  return context ? libdeflate_zlib_compress(context.get(), from, bytes, to, room) : 0;
}

std::uint32_t crc32c(const void* data, Index bytes, std::uint32_t before) {
  std::uint32_t sum = ~before;
  for (Index i = 0; i < bytes; ++i)
    sum = sum >> 8U ^ crc_table[(sum ^ static_cast<const std::uint8_t*>(data)[i]) & 255U];
  return ~sum;
}

}  // namespace framepipe
