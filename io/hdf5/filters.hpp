// HDF5's filter pipelines, decoded and encoded without the library so that all cores can work at once.
#pragma once

#include <cstdint>
#include <vector>

#include "io/array/bytes.hpp"
#include "io/hdf5/node.hpp"
#include "io/output.hpp"

namespace framepipe::hdf5 {

struct Filter {
  int id = 0;
  std::vector<unsigned> settings;
};

/// Teaches the library those of zstd, LZF and Blosc that neither the host program nor a plugin has. Only for when the
/// library itself must run one; `decode_chunk` and `encode_chunk` need none.
void lend_codecs();

/// Whether `dataset` is stored with one of those.
bool needs_codec(const Node& dataset);

/// In the order of writing. Throws if the dataset needs a filter that is not installed.
std::vector<Filter> filters_of(const Node& dataset);

/// Whether `decode_chunk` knows them all, in this order.
bool can_decode(const std::vector<Filter>& filters);

/// Undoes the filters whose bit in `skipped` is clear. False if the chunk is damaged, or not `bytes` long.
bool decode_chunk(const std::vector<Filter>& filters, std::uint32_t skipped, Buffer stored, std::byte* into,
                  Index bytes);

/// Adds shuffling and `compression` to dataset creation properties, for chunks from `encode_chunk`.
void set_compression(const Handle& creation, Compression compression, const Node& blamed);

}  // namespace framepipe::hdf5
