#include "io/drivers/zarr/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/permuted.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/fields.hpp"
#include "io/hdf5_library.hpp"
#include "io/json_attributes.hpp"

namespace framepipe::zarr {
namespace {

using nlohmann::json;

constexpr std::array metadata_names{"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"};

/// Null if there is no such file.
json read_json(const std::string& path, WatchedFiles& files) {
  const FileStamp stamp = stamp_of(path);
  if (!stamp.regular) return {};
  files.watch(path, stamp);
  const Descriptor file = open_to_read(path);
  return parse_json_object(read_text({file.number(), path}), path);
}

/// -1 stands for an item that is no count.
Dims counts_of(const json& list) {
  Dims counts;
  for (const json& item : list) counts.push_back(item.is_number_integer() ? item.get<Index>() : -1);
  return counts;
}

/// xarray writes the marker of floats as the bytes of a float64, in base 64.
std::optional<double> from_base64(const std::string& text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < 10; ++i) bits = bits << 6U | digits.find(text[i]);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4U | digits.find(text[10]) >> 2U));
}

/// As the type `scalar`.
void put_number(const json& value, Scalar scalar, std::byte* into) {
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  std::uint64_t bits = 0;
  Scalar type = scalar;
  if (text.starts_with("0x")) {
    std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
  } else if (value.is_number_integer()) {
    bits = value.get<std::uint64_t>();
    type = value.is_number_unsigned() ? Scalar::u64 : Scalar::i64;
  } else if (const std::vector<double> numbers = numbers_of(value); !numbers.empty()) {
    bits = std::bit_cast<std::uint64_t>(numbers[0]);
    type = Scalar::f64;
  }
  if (bits != 0 && type != scalar) convert_numbers(reinterpret_cast<std::byte*>(&bits), 1, type, scalar);
  std::memcpy(into, &bits, static_cast<std::size_t>(bytes_of(scalar)));
}

class ArrayParser {
 public:
  ArrayParser(const json& metadata, std::string path, Attributes attributes)
      : metadata_(metadata),
        path_(std::move(path)),
        array_{.folder = folder_of(path_), .attributes = std::move(attributes)} {}

  std::optional<Array> second_version() {
    if (!read_type(text_in(metadata_, "dtype")) || !read_shape(member(metadata_, "chunks"))) return std::nullopt;
    if (text_in(metadata_, "order") == "F") array_.order = fortran_order(array_.shape.size());
    for (const json& filter : member(metadata_, "filters")) add_step(text_in(filter, "id"), filter);
    if (const json& compressor = member(metadata_, "compressor"); !compressor.is_null()) {
      add_step(text_in(compressor, "id"), compressor);
    }
    if (text_in(metadata_, "dimension_separator") == "/") array_.separator = '/';
    array_.dimensions = texts_of(member(*array_.attributes, "_ARRAY_DIMENSIONS"));
    // Zarr's own default is 0, which only xarray would take for a marker.
    const std::optional<double> fill = number_in(metadata_, "fill_value");
    if (fill && (*fill != 0 || !array_.dimensions.empty())) array_.markers.emplace_back(*fill, "fill_value");
    return finished();
  }

  std::optional<Array> third_version() {
    const json& type = member(metadata_, "data_type");
    const json& grid = member(metadata_, "chunk_grid");
    const std::string name = type.is_string() ? type.get<std::string>() : text_in(type, "name");
    const json& time = member(type, "configuration");
    const std::string unit = fmt::format("8[{}{}]", number_in(time, "scale_factor").value_or(1), text_in(time, "unit"));
    if (!read_type(name == "numpy.datetime64" ? "<M" + unit : name == "numpy.timedelta64" ? "<m" + unit : name)) {
      return std::nullopt;
    }
    const bool regular = text_in(grid, "name") == "regular";
    if (!read_shape(regular ? member(member(grid, "configuration"), "chunk_shape") : member(metadata_, "shape"))) {
      return std::nullopt;
    }
    if (!regular) array_.unknown_codec = text_in(grid, "name") + " chunk grid";
    for (const json& codec : member(metadata_, "codecs")) add_codec(codec);
    if (!member(metadata_, "storage_transformers").empty()) array_.unknown_codec = "storage_transformers";
    const json& keys = member(metadata_, "chunk_key_encoding");
    const bool old_keys = text_in(keys, "name") == "v2";
    const std::string separator = text_in(member(keys, "configuration"), "separator");
    array_.separator = separator == "/" || (separator.empty() && !old_keys) ? '/' : '.';
    if (!old_keys) array_.key_prefix = "c";
    array_.dimensions = texts_of(member(metadata_, "dimension_names"));
    return finished();
  }

 private:
  /// False for what is no number.
  bool read_type(std::string code) {
    if (const std::size_t kind = code.find("8[");
        kind == 2 && code.ends_with(']') && (code[1] == 'M' || code[1] == 'm')) {
      const std::string tick = code.substr(4, code.size() - 5);
      const std::size_t digits = std::min(tick.find_first_not_of("0123456789"), tick.size());
      const std::string unit = tick.substr(digits);
      const std::string factor = digits == 0 || tick.substr(0, digits) == "1" ? "" : tick.substr(0, digits) + " ";
      array_.time_units = factor +
                          (unit == "m"   ? "minutes"
                           : unit == "D" ? "days"
                                         : unit) +
                          (code[1] == 'M' ? " since 1970-01-01" : "");
      code = code.substr(0, 1) + "i8";
    }
    const std::optional<OrderedType> stored = parse_numpy_type(code);
    array_.stored = stored.value_or(OrderedType{});
    return stored.has_value();
  }

  /// False for an array without values.
  bool read_shape(const json& chunk) {
    if (!member(metadata_, "shape").is_array()) refuse_damaged(path_, "it states no shape");
    array_.shape = counts_of(member(metadata_, "shape"));
    array_.chunk = counts_of(chunk);
    if (std::ranges::count(array_.shape, 0) > 0) return false;
    if (array_.chunk.size() != array_.shape.size() || std::ranges::count(array_.chunk, 0) > 0) {
      refuse_damaged(path_, "its chunks do not fit its shape");
    }
    for (const Dims& dims : {array_.shape, array_.chunk}) array_bytes(path_, dims, array_.stored.type.bytes());
    while (array_.order.size() < array_.shape.size()) array_.order.push_back(array_.order.size());
    return true;
  }

  void add_codec(const json& codec) {
    const std::string name = codec.is_string() ? codec.get<std::string>() : text_in(codec, "name");
    const json& settings = member(codec, "configuration");
    if (name == "bytes") {
      array_.stored.big_endian = text_in(settings, "endian") == "big";
    } else if (name == "transpose") {
      const Dims stated = counts_of(member(settings, "order"));
      std::vector<std::size_t> order(stated.begin(), stated.end());
      if (!std::ranges::is_permutation(order, array_.order))
        refuse_damaged(path_, "its transposition does not fit its shape");
      for (std::size_t& place : order) place = array_.order[place];
      array_.order = order;
    } else {
      add_step(name.starts_with("numcodecs.") ? name.substr(name.find('.') + 1) : name, settings);
    }
  }

  void add_step(const std::string& name, const json& settings) {
    static const std::map<std::string, Codec> compressors{
        {"blosc", Codec::blosc}, {"gzip", Codec::gzip}, {"zlib", Codec::zlib}, {"zstd", Codec::zstd}};
    const double width = number_in(settings, "elementsize").value_or(4);
    const bool compressed = std::ranges::count(array_.steps, Step::Kind::compress, &Step::kind) > 0;
    if (compressors.contains(name) && !compressed) {
      array_.steps.push_back({Step::Kind::compress, compressors.at(name)});
    } else if (name == "shuffle" && width >= 1 && width <= 1024) {
      array_.steps.push_back({Step::Kind::shuffle, {}, static_cast<Index>(width)});
    } else if (name == "crc32c" && text_in(settings, "location") != "start") {
      array_.steps.push_back({Step::Kind::checksum});
    } else if (name != "bitround" && array_.unknown_codec.empty()) {
      array_.unknown_codec = name.empty() ? "without a name" : name;
    }
  }

  Array finished() {
    const json& fill = member(metadata_, "fill_value");
    const Type type = array_.stored.type;
    const bool is_pair = type.complex && fill.is_array() && fill.size() == 2;
    put_number(is_pair ? fill[0] : fill, type.scalar, array_.fill.data());
    if (is_pair) put_number(fill[1], type.scalar, array_.fill.data() + bytes_of(type.scalar));
    for (const char* key : {"_FillValue", "missing_value"}) {
      for (const double marker : numbers_of(member(*array_.attributes, key))) array_.markers.emplace_back(marker, key);
      if (const auto marker = from_base64(text_in(*array_.attributes, key))) array_.markers.emplace_back(*marker, key);
    }
    if (array_.shape.empty()) {  // A single number.
      array_.shape = array_.chunk = {1};
      array_.order = {0};
      if (!array_.key_prefix.empty()) array_.separator = '\0';
    }
    array_.dimensions.resize(array_.shape.size());
    return std::move(array_);
  }

  const json& metadata_;
  std::string path_;
  Array array_;
};

}  // namespace

std::string Array::chunk_path(const Dims& corner) const {
  std::string key = key_prefix;
  for (std::size_t d = 0; d < chunk.size() && separator != '\0'; ++d) {
    if (!key.empty()) key += separator;
    key += std::to_string(corner[d] / chunk[d]);
  }
  return folder + "/" + key;
}

bool is_node(const std::string& folder) {
  return std::any_of(metadata_names.begin(), metadata_names.begin() + 3,
                     [&](const char* name) { return stamp_of(folder + "/" + name).regular; });
}

Node read_node(const std::string& folder, WatchedFiles& files) {
  const bool third = stamp_of(folder + "/zarr.json").regular;
  const std::string path = folder + (third ? "/zarr.json" : "/.zarray");
  const json metadata = read_json(path, files);
  Node node{std::make_shared<json>(third ? member(metadata, "attributes") : read_json(folder + "/.zattrs", files)),
            metadata.is_null() || text_in(metadata, "node_type") == "group"};
  if (node.is_group) return node;
  if (number_in(metadata, "zarr_format") != (third ? 3 : 2)) {
    refuse_unsupported(path, "this version of Zarr", "Save the array in version 2 or 3.");
  }
  ArrayParser parser(metadata, path, node.attributes);
  node.array = third ? parser.third_version() : parser.second_version();
  return node;
}

std::vector<std::string> members_of(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (is_node(entry->path())) names.push_back(entry->path().filename());
  }
  if (error) throw RunError(fmt::format("{}: cannot list it: {}. Check its permissions.", folder, error.message()));
  std::ranges::sort(names, natural_less);
  return names;
}

bool is_store_file(const std::string& name) {
  return std::ranges::count(metadata_names, name) > 0 ||
         name.find_first_not_of("0123456789.", name.starts_with('c') ? 1 : 0) == std::string::npos;
}

}  // namespace framepipe::zarr
