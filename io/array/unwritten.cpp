#include "io/array/unwritten.hpp"

#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/hdf5_library.hpp"

namespace framepipe {
namespace {

constexpr Index piece_bytes = Index{256} << 10;

class ConstantReader final : public ArrayReader {
 public:
  ConstantReader(ArrayFacts facts, const Item& value) : ArrayReader(std::move(facts)), value_(value) {}

  void read(const Slab& into) const override { fill_slab(into, value_.data()); }
  ReaderPointer mask() const override {
    return constant_array(mask_facts(facts()), facts().incomplete ? unwritten_mark : Item{});
  }

 private:
  Item value_;
};

template <class T>
void put_where_marked(T value, const Buffer& mask, std::byte* numbers) {
  for (Index i = 0; i < mask.size(); ++i) {
    if (mask.data()[i] != std::byte{0}) std::memcpy(numbers + i * Index{sizeof value}, &value, sizeof value);
  }
}

void put_nan_where_marked(Scalar type, const Buffer& mask, std::byte* numbers) {
  constexpr std::uint16_t half_nan = 0x7e00;
  if (type == Scalar::f16) put_where_marked(half_nan, mask, numbers);
  if (type == Scalar::f32) put_where_marked(std::numeric_limits<float>::quiet_NaN(), mask, numbers);
  if (type == Scalar::f64) put_where_marked(std::numeric_limits<double>::quiet_NaN(), mask, numbers);
}

Slab with_items_of(Slab slab, Index bytes) {
  slab.item_bytes = bytes;
  return slab;
}

}  // namespace

ReaderPointer ArrayReader::mask() const { return constant_array(mask_facts(facts()), {}); }

const char* fate_of_unwritten(bool has_fill_value) { return has_fill_value ? "as its fill value" : "as missing"; }

ArrayFacts mask_facts(ArrayFacts facts) {
  facts.type.scalar = Scalar::u8;
  facts.incomplete = false;
  return facts;
}

ReaderPointer constant_array(ArrayFacts facts, const Item& value) {
  return std::make_unique<ConstantReader>(std::move(facts), value);
}

Scalar type_to_read(const ArrayFacts& facts, Scalar stored) {
  return facts.incomplete && is_integer(stored) ? exact_precision(stored) : stored;
}

void read_as(const ArrayReader& array, Scalar stored, Scalar wanted, const Slab& into) {
  // Each stored value first lands at the start of its wider place, so that the array is read in one call.
  const Type type = array.facts().type;
  array.read(with_items_of(into, type.bytes()));
  if (stored == wanted && !array.facts().incomplete) return;
  const ReaderPointer mask = array.mask();
  const SlabGrid pieces = cut_by_storage(into, into.packed(nullptr), piece_bytes, 0);
  parallel_for(pieces.size(), [&](Index i) {
    check_interrupt();
    const Slab piece = pieces[i];
    const Slab narrow = with_items_of(piece, type.bytes());
    const Buffer numbers(piece.bytes());
    const Buffer marks(piece.values() * type.parts());
    copy_overlap(narrow, narrow.packed(numbers.data()));
    convert_numbers(numbers.data(), marks.size(), stored, wanted);
    mask->read(with_items_of(piece, type.parts()).packed(marks.data()));
    put_nan_where_marked(wanted, marks, numbers.data());
    copy_overlap(piece.packed(numbers.data()), piece);
  });
}

}  // namespace framepipe
