#include "io/formats/zeros.hpp"

#include <algorithm>

#include "io/hdf5/storage/storage.hpp"

namespace framepipe::formats {

bool is_all_zero(const hdf5::Node& dataset) {
  constexpr Index scan_bytes = Index{1} << 20;
  ReadContext shared;
  StorageContext context(shared);
  const ReaderPointer reader = open_array(dataset, context);
  const Type type = reader->facts().type;
  const Slab array = dense_slab(nullptr, type.bytes(), reader->facts().dims);
  if (array.bytes() == 0) return true;
  const SlabGrid pieces = cut_by_storage(array, array, scan_bytes, 0);
  const Buffer buffer(scan_bytes);
  const Index width = bytes_of(type.scalar);
  const std::byte sign{is_integer(type.scalar) ? std::uint8_t{0} : std::uint8_t{0x80}};
  for (Index i = 0; i < pieces.size(); ++i) {
    const Slab piece = pieces[i].packed(buffer.data());
    reader->read(piece);
    const Index bytes = piece.bytes();
    for (Index last = width - 1; last < bytes; last += width) piece.data[last] &= ~sign;
    if (std::any_of(piece.data, piece.data + bytes, [](std::byte b) { return b != std::byte{0}; })) return false;
  }
  return true;
}

}  // namespace framepipe::formats
