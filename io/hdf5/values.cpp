// The members of Node that read attributes and small datasets, however they are stored.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/hdf5/api.hpp"
#include "io/hdf5/storage/storage.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::hdf5 {
namespace {

/// Values that are read whole are parameters and coordinates. A tiny file can declare far more.
constexpr Index most_whole_values = Index{1} << 26;

/// Reads everything, converted to a memory type.
using ReadAs = FunctionRef<void(hid_t, void*)>;

std::string trimmed(const std::string& text) {
  constexpr const char* blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::optional<double> parse_number(const std::string& text) {
  const std::string digits = trimmed(text);
  const char* end = digits.data() + digits.size();
  double number = 0;
  const auto [stop, error] = std::from_chars(digits.data() + (digits.starts_with('+') ? 1 : 0), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

void read_texts(const Node& node, hid_t type, ReadAs read, StoredValue& value) {
  const Index count = product(value.shape);
  const bool variable = check(H5Tis_variable_str(type), node) > 0;
  const std::size_t width = H5Tget_size(type);
  if (static_cast<Index>(width) > 8 * most_whole_values / count) node.fail("holds too much text to be a setting.");
  Values texts(own(H5Tcopy(type), node), count);
  read(texts.type(), texts.data());
  for (Index i = 0; i < count; ++i) {
    const char* text = variable ? *reinterpret_cast<char**>(texts.at(i)) : reinterpret_cast<char*>(texts.at(i));
    value.texts.push_back(text == nullptr ? "" : std::string(text, variable ? strlen(text) : strnlen(text, width)));
  }
}

void read_numbers(const StoredType& stored, ReadAs read, StoredValue& value) {
  const auto count = static_cast<std::size_t>(product(value.shape));
  if (stored.type.complex) {
    std::vector<double> pairs(2 * count);
    read(stored.widened(), pairs.data());
    for (std::size_t i = 0; i < count; ++i) {
      value.numbers.push_back(pairs[2 * i]);
      value.imaginary.push_back(pairs[2 * i + 1]);
    }
    return;
  }
  value.numbers.resize(count);
  if (is_integer(stored.type.scalar)) {
    read(H5T_NATIVE_INT64, value.numbers.data());
    std::memcpy(&value.integer.emplace(), value.numbers.data(), sizeof(std::int64_t));
  }
  read(H5T_NATIVE_DOUBLE, value.numbers.data());
}

std::optional<StoredValue> read_any(const Node& node, hid_t type, const Dims& dims, ReadAs read) {
  StoredValue value{dims};
  if (product(dims) == 0) return value;
  if (product(dims) > most_whole_values) {
    node.fail(fmt::format("has {} values, but at most {} can serve as a setting.", product(dims), most_whole_values));
  }
  if (H5Tget_class(type) == H5T_STRING) {
    read_texts(node, type, read, value);
  } else if (H5Tget_class(type) == H5T_BITFIELD) {  // PyTables stores flags this way.
    std::vector<std::uint64_t> bits(static_cast<std::size_t>(product(dims)));
    read(H5T_NATIVE_B64, bits.data());
    for (const std::uint64_t word : bits) value.numbers.push_back(static_cast<double>(word));
  } else if (const auto stored =
                 stored_type(own(H5Tget_class(type) == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type), node))) {
    read_numbers(*stored, read, value);
  } else {
    return std::nullopt;
  }
  return value;
}

/// Whether a dataset's numbers are in other files, which HDF5 would read as zeros if they were absent or short.
bool is_indirect(const Node& dataset) {
  const Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  return (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) && stored_type_of(dataset) &&
         !is_ragged(dataset) && !dataset.dims().empty();
}

/// Reads such a dataset as samples are read, into 64-bit numbers. Each box is a corner and a shape.
void read_indirect(const Node& dataset, const std::vector<std::pair<Dims, Dims>>& boxes, hid_t type, void* data) {
  ReadContext shared;
  StorageContext context(shared);
  const ReaderPointer array = open_array(dataset, context);
  const Type stored = array->facts().type;
  const Type wanted{H5Tget_class(type) == H5T_INTEGER ? Scalar::i64 : Scalar::f64, stored.complex};
  if (static_cast<Index>(H5Tget_size(type)) != wanted.bytes()) dataset.fail("does not hold real numbers.");
  auto* next = static_cast<std::byte*>(data);
  for (const auto& [corner, counts] : boxes) {
    const Slab box = dense_slab(next, wanted.bytes(), counts, corner);
    if (box.within(dense_slab(nullptr, 1, array->facts().dims)).values() < box.values()) {
      dataset.fail("has fewer values than it declares. Restore its sources.");
    }
    if (box.values() > 0) read_as(*array, stored.scalar, wanted.scalar, box);
    next += box.bytes();
  }
}

/// MATLAB stores text as 16-bit numbers, and an empty array as its dimensions.
void decode_matlab(const Node& node, StoredValue& value) {
  if (node.has_attribute("MATLAB_empty")) value = {{0}};
  if (node.text("MATLAB_class") != "char") return;
  std::string text;
  for (const double code : value.numbers) text += code > 0 && code < 128 ? static_cast<char>(code) : '?';
  value = {.texts = {text}};
}

}  // namespace

std::optional<StoredValue> Node::value(const std::string& attribute) const {
  const Lock lock;
  if (!attribute.empty()) {
    if (!has_attribute(attribute)) return std::nullopt;
    const Handle opened = own(H5Aopen(id(), attribute.c_str(), H5P_DEFAULT), *this);
    return read_any(*this, own(H5Aget_type(opened), *this), dims_of_space(own(H5Aget_space(opened), *this), *this),
                    [&](hid_t type, void* data) { check(H5Aread(opened, type, data), *this); });
  }
  if (!is_dataset()) return std::nullopt;
  auto content = read_any(*this, own(H5Dget_type(id()), *this), dims(), [&](hid_t type, void* data) {
    if (is_indirect(*this)) return read_indirect(*this, {{Dims(), dims()}}, type, data);
    read_values(*this, type, data);
  });
  if (content) decode_matlab(*this, *content);
  return content;
}

std::optional<StoredValue> Node::column(const std::string& field) const {
  const Lock lock;
  if (!is_dataset()) return std::nullopt;
  const Handle table = own(H5Dget_type(id()), *this);
  const int member = H5Tget_class(table) == H5T_COMPOUND ? H5Tget_member_index(table, field.c_str()) : -1;
  if (member < 0) return std::nullopt;
  const Handle member_type = own(H5Tget_member_type(table, static_cast<unsigned>(member)), *this);
  return read_any(*this, member_type, dims(), [&](hid_t type, void* data) {
    const Handle row = own(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)), *this);
    check(H5Tinsert(row, field.c_str(), 0, type), *this);
    read_values(*this, row, data);
  });
}

std::vector<double> Node::numbers(const std::string& attribute) const {
  std::optional<StoredValue> stored = value(attribute);
  if (!stored) return {};
  for (const std::string& text : stored->texts) {
    const std::optional<double> number = parse_number(text);
    if (!number) return {};
    stored->numbers.push_back(*number);
  }
  return std::move(stored->numbers);
}

std::optional<double> Node::number(const std::string& attribute) const {
  const std::vector<double> all = numbers(attribute);
  return !all.empty() && std::isfinite(all[0]) ? std::optional(all[0]) : std::nullopt;
}

std::vector<std::string> Node::texts(const std::string& attribute) const {
  std::vector<std::string> all = value(attribute).value_or(StoredValue{}).texts;
  for (std::string& text : all) text = trimmed(text);
  return all;
}

std::string Node::text(const std::string& attribute) const {
  const std::vector<std::string> all = texts(attribute);
  return all.empty() ? "" : all[0];
}

template <class T>
std::vector<T> Node::points(Index first, Index count, Index step) const {
  const Lock lock;
  const Dims sizes = dims();
  if (sizes.empty()) fail("is not an array.");
  const auto longest = static_cast<std::size_t>(std::max_element(sizes.begin(), sizes.end()) - sizes.begin());
  Dims starts(sizes.size(), 0);
  Dims steps(sizes.size(), 1);
  Dims counts(sizes.size(), 1);
  starts[longest] = first;
  steps[longest] = step;
  counts[longest] = count;
  std::vector<T> result(static_cast<std::size_t>(count));
  const hid_t type = std::is_integral_v<T> ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
  if (is_indirect(*this)) {
    std::vector<std::pair<Dims, Dims>> boxes;
    if (step > 1) counts[longest] = 1;
    for (Index i = 0; i < count; i += counts[longest], starts[longest] += step) boxes.emplace_back(starts, counts);
    read_indirect(*this, boxes, type, result.data());
  } else {
    read_values(*this, type, result.data(), make_space(counts), select_box(*this, starts, counts, steps));
  }
  return result;
}

template std::vector<double> Node::points(Index, Index, Index) const;
template std::vector<std::int64_t> Node::points(Index, Index, Index) const;

}  // namespace framepipe::hdf5
