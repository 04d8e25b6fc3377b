#include "io/hdf5/types.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/hdf5/api.hpp"

namespace framepipe::hdf5 {
namespace {

static_assert(std::endian::native == std::endian::little, "Byte swaps and the pipe format assume this");

void require(bool success) {
  if (!success) throw RunError("HDF5 could not make a data type: " + last_errors().front());
}

Handle make_scalar(Scalar scalar) {
  const std::array types{H5T_STD_I8LE,  H5T_STD_U8LE,  H5T_STD_I16LE,  H5T_STD_U16LE,  H5T_STD_I32LE, H5T_STD_U32LE,
                         H5T_STD_I64LE, H5T_STD_U64LE, H5T_IEEE_F32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
  Handle type(H5Tcopy(types.at(static_cast<std::size_t>(scalar))));
  require(type.valid());
  if (scalar == Scalar::f16) {
    require(H5Tset_fields(type, 15, 10, 5, 0, 10) >= 0 && H5Tset_size(type, 2) >= 0 && H5Tset_ebias(type, 15) >= 0);
  }
  return type;
}

std::optional<Scalar> scalar_of(hid_t type) {
  const std::size_t bytes = H5Tget_size(type);
  if (H5Tget_class(type) == H5T_FLOAT) {
    if (bytes == 2 && H5Tget_ebias(type) == 15) return Scalar::f16;
    return bytes <= 4 ? Scalar::f32 : Scalar::f64;
  }
  if (H5Tget_class(type) != H5T_INTEGER || bytes == 0 || bytes > 8) return std::nullopt;
  const auto width_rank = static_cast<int>(std::bit_width(bytes - 1));
  return static_cast<Scalar>(2 * width_rank + (H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0));
}

std::optional<StoredType> real_type(const Handle& file_type) {
  const std::optional<Scalar> scalar = scalar_of(file_type);
  if (!scalar) return std::nullopt;
  StoredType stored{.type = {*scalar}, .memory = make_scalar(*scalar)};
  const Handle standard = make_scalar(*scalar);
  const bool big_endian = H5Tget_order(file_type) == H5T_ORDER_BE;
  if (big_endian) require(H5Tset_order(standard, H5T_ORDER_BE) >= 0);
  stored.raw = H5Tequal(standard, file_type) > 0;
  if (stored.raw) stored.memory = file_type;
  stored.swaps = {.part_bytes = bytes_of(*scalar), .bytes = stored.raw && big_endian};
  return stored;
}

std::string member_name(hid_t type, unsigned member) {
  char* text = H5Tget_member_name(type, member);
  std::string name = text == nullptr ? "" : text;
  H5free_memory(text);
  return name;
}

bool names_real_then_imaginary(const std::string& first, const std::string& second) {
  const std::string pair = lower_case(first + "," + second);
  return pair == "r,i" || pair == "real,imag" || pair == "re,im" || pair == "real,imaginary" || pair == "i,q";
}

std::optional<StoredType> pair_type(const Handle& file_type) {
  if (H5Tget_nmembers(file_type) != 2) return std::nullopt;
  const unsigned real = names_real_then_imaginary(member_name(file_type, 0), member_name(file_type, 1)) ? 0 : 1;
  const std::string real_name = member_name(file_type, real);
  const std::string imaginary_name = member_name(file_type, 1 - real);
  const Handle part(H5Tget_member_type(file_type, 0));
  std::optional<StoredType> stored = real_type(part);
  if (!stored || !names_real_then_imaginary(real_name, imaginary_name) ||
      H5Tequal(part, Handle(H5Tget_member_type(file_type, 1))) <= 0) {
    return std::nullopt;
  }
  stored->type.complex = true;
  stored->real_name = real_name;
  stored->imaginary_name = imaginary_name;
  stored->raw = stored->raw && H5Tget_size(file_type) == 2 * H5Tget_size(part);
  stored->swaps.bytes = stored->raw && stored->swaps.bytes;
  stored->swaps.parts = stored->raw && H5Tget_member_offset(file_type, real) != 0;
  stored->memory = stored->raw ? file_type : make_type(stored->type, real_name, imaginary_name);
  return stored;
}

}  // namespace

Handle StoredType::widened() const {
  return real_name.empty() ? make_type({Scalar::f64, true}) : make_type({Scalar::f64, true}, real_name, imaginary_name);
}

std::optional<StoredType> stored_type(const Handle& file_type) {
  const Lock lock;
  if (H5Tget_class(file_type) == H5T_COMPOUND) return pair_type(file_type);
  const Handle part(complex_part(file_type));
  if (!part.valid()) return real_type(file_type);
  std::optional<StoredType> stored = real_type(part);
  if (!stored || !stored->raw) return std::nullopt;
  stored->type.complex = true;
  stored->memory = file_type;
  return stored;
}

std::optional<StoredType> stored_type_of(const Node& dataset) {
  const Lock lock;
  if (!dataset.is_dataset()) return std::nullopt;
  const Handle type = own(H5Dget_type(dataset.id()), dataset);
  return stored_type(H5Tget_class(type) == H5T_VLEN ? own(H5Tget_super(type), dataset) : type);
}

bool is_ragged(const Node& dataset) {
  const Lock lock;
  return H5Tget_class(own(H5Dget_type(dataset.id()), dataset)) == H5T_VLEN;
}

Handle make_type(Type type, const std::string& real_name, const std::string& imaginary_name) {
  const Lock lock;
  Handle part = make_scalar(type.scalar);
  if (!type.complex) return part;
  Handle pair(H5Tcreate(H5T_COMPOUND, static_cast<std::size_t>(type.bytes())));
  require(H5Tinsert(pair, real_name.c_str(), 0, part) >= 0 &&
          H5Tinsert(pair, imaginary_name.c_str(), static_cast<std::size_t>(bytes_of(type.scalar)), part) >= 0);
  return pair;
}

}  // namespace framepipe::hdf5
