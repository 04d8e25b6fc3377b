#include "io/hdf5/filters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "base/error.hpp"
#include "io/array/codecs.hpp"
#include "io/hdf5/api.hpp"

namespace framepipe::hdf5 {
namespace {

constexpr int lzf_id = 32000;
constexpr int blosc_id = 32001;
constexpr int zstd_id = 32015;
constexpr std::size_t largest_chunk = UINT_MAX;

bool is_compressor(int id) { return id == H5Z_FILTER_DEFLATE || id == zstd_id || id == lzf_id || id == blosc_id; }

Codec codec_of(int id) {
  return id == blosc_id ? Codec::blosc : id == lzf_id ? Codec::lzf : id == zstd_id ? Codec::zstd : Codec::zlib;
}

/// HDF5's filter interface. It does not pass the decoded size, so the room doubles until it is enough.
template <int Id>
std::size_t library_filter(unsigned flags, std::size_t, const unsigned*, std::size_t bytes, std::size_t* capacity,
                           void** buffer) {
  const bool decoding = (flags & H5Z_FLAG_REVERSE) != 0;
  for (std::size_t room = room_to_compress(bytes); room <= largest_chunk; room *= 2) {
    void* result = H5allocate_memory(room, false);
    if (result == nullptr) break;
    const std::size_t produced = (decoding ? expand : compress)(codec_of(Id), *buffer, bytes, result, room);
    H5free_memory(produced == 0 ? result : std::exchange(*buffer, result));
    if (produced == 0) continue;
    *capacity = room;
    return produced;
  }
  return 0;
}

/// After a failure, the call that needs the filter reports it as missing.
template <int Id>
void lend(const char* name) {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, Id, 1, 1, name, nullptr, nullptr, library_filter<Id>};
  if (H5Zfilter_avail(Id) <= 0) H5Zregister(&filter);
}

bool checksum_holds(const Buffer& chunk) {
  std::uint32_t stored = 0;
  if (chunk.size() < 4) return false;
  std::memcpy(&stored, chunk.data() + chunk.size() - 4, 4);
  const std::uint32_t sum = fletcher32(chunk.data(), chunk.size() - 4);
  // Before 1.6.3, HDF5 swapped the bytes of each half.
  return stored == sum || stored == ((sum & 0x00ff00ffU) << 8U | (sum & 0xff00ff00U) >> 8U);
}

/// The usual name of a filter, else the one that the file gives it.
const char* filter_name(int id, const char* stored) {
  switch (id) {
    case H5Z_FILTER_SZIP: return "szip";
    case 307: return "bzip2";
    case 32004: return "lz4";
    case 32008: return "bitshuffle";
    case 32013: return "zfp";
    case 32026: return "blosc2";
    default: return stored;
  }
}

}  // namespace

void lend_codecs() {
  const Lock lock;
  lend<lzf_id>("lzf");
  lend<zstd_id>("zstd");
  lend<blosc_id>("blosc");
}

bool needs_codec(const Node& dataset) {
  const Lock lock;
  const Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  return std::ranges::any_of(std::array{lzf_id, zstd_id, blosc_id}, [&](int id) {
    return H5Pget_filter_by_id2(creation, id, nullptr, nullptr, nullptr, 0, nullptr, nullptr) >= 0;
  });
}

std::vector<Filter> filters_of(const Node& dataset) {
  const Lock lock;
  const Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  std::vector<Filter> filters(static_cast<std::size_t>(check(H5Pget_nfilters(creation), dataset)));
  for (unsigned i = 0; i < filters.size(); ++i) {
    Filter& filter = filters[i];
    std::array<char, 64> name{};
    std::size_t settings = 4;
    filter.settings.resize(settings);
    filter.id = check(
        H5Pget_filter2(creation, i, nullptr, &settings, filter.settings.data(), name.size() - 1, name.data(), nullptr),
        dataset);
    if (!is_compressor(filter.id) && H5Zfilter_avail(filter.id) <= 0) {
      dataset.fail(
          fmt::format("needs the HDF5 filter plugin {} (number {}), which is not installed. Install it, for example "
                      "with `pip install hdf5plugin`, and set HDF5_PLUGIN_PATH to its folder.",
                      filter_name(filter.id, name.data()), filter.id));
    }
  }
  return filters;
}

bool can_decode(const std::vector<Filter>& filters) {
  const auto known = [](const Filter& filter) {
    return is_compressor(filter.id) || filter.id == H5Z_FILTER_FLETCHER32 ||
           (filter.id == H5Z_FILTER_SHUFFLE && filter.settings[0] > 0);
  };
  const auto compresses = [](const Filter& filter) { return is_compressor(filter.id); };
  return std::all_of(filters.begin(), filters.end(), known) &&
         std::count_if(filters.begin(), filters.end(), compresses) <= 1;
}

bool decode_chunk(const std::vector<Filter>& filters, std::uint32_t skipped, Buffer stored, std::byte* into,
                  Index bytes) {
  // The filters that were applied, each with the size of its input.
  std::vector<std::pair<const Filter*, Index>> applied;
  Index size = bytes;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    if ((skipped >> i & 1U) != 0) continue;
    applied.emplace_back(&filters[i], size);
    if (filters[i].id == H5Z_FILTER_FLETCHER32) size += 4;
  }
  for (; !applied.empty(); applied.pop_back()) {
    const auto [filter, expected] = applied.back();
    if (filter->id == H5Z_FILTER_FLETCHER32) {
      if (!checksum_holds(stored)) return false;
      stored.shrink(stored.size() - 4);
      continue;
    }
    const bool last = applied.size() == 1;
    const bool shuffled = filter->id == H5Z_FILTER_SHUFFLE;
    if (last && shuffled && stored.size() != bytes) return false;
    Buffer next(last ? 0 : shuffled ? stored.size() : expected);
    std::byte* target = last ? into : next.data();
    if (shuffled) {
      unshuffle(stored.data(), target, stored.size(), filter->settings[0]);
    } else if (expand(codec_of(filter->id), stored.data(), static_cast<std::size_t>(stored.size()), target,
                      static_cast<std::size_t>(expected)) != static_cast<std::size_t>(expected)) {
      return false;
    }
    if (last) return true;
    stored = std::move(next);
  }
  if (stored.size() != bytes) return false;
  std::memcpy(into, stored.data(), static_cast<std::size_t>(bytes));
  return true;
}

void set_compression(const Handle& creation, Compression compression, const Node& blamed) {
  const Lock lock;
  const unsigned setting = compression_level;
  if (compression == Compression::zstd) lend<zstd_id>("zstd");
  check(H5Pset_shuffle(creation), blamed, "write");
  check(compression == Compression::gzip ? H5Pset_deflate(creation, compression_level)
                                         : H5Pset_filter(creation, zstd_id, H5Z_FLAG_OPTIONAL, 1, &setting),
        blamed, "write");
}

}  // namespace framepipe::hdf5
