#include "io/drivers/tdms/metadata.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/time.hpp"

namespace framepipe::tdms {
namespace {

constexpr std::uint32_t text_code = 0x20;
constexpr std::uint32_t time_code = 0x44;
constexpr Index time_bytes = 16;

constexpr std::uint32_t no_data = 0xffffffff;
constexpr std::uint32_t as_before = 0;
constexpr std::uint32_t daqmx_numbers = 0x1269;
constexpr std::uint32_t daqmx_line = 0x126a;

/// Far beyond any chunk, and small enough that the sizes of all add up without overflow.
constexpr Index most_bytes = Index{1} << 40;
constexpr std::size_t most_objects = std::size_t{1} << 20U;

std::optional<Type> number_type(std::uint32_t code) {
  using enum Scalar;
  constexpr std::array plain{i8, i16, i32, i64, u8, u16, u32, u64, f32, f64};
  if (code >= 1 && code <= plain.size()) return Type{plain.at(code - 1)};
  switch (code) {
    case 0x19: return Type{f32};  // These two have a unit in a property.
    case 0x1a: return Type{f64};
    case 0x21: return Type{u8};
    case 0x08000c: return Type{f32, true};
    case 0x10000d: return Type{f64, true};
    default: return std::nullopt;
  }
}

/// Of a type whose values have one size.
Index bytes_of_code(std::uint32_t code, const Fields& fields) {
  if (const std::optional<Type> type = number_type(code)) return type->bytes();
  if (code == time_code || code == 0) return code == 0 ? 0 : time_bytes;
  refuse_unsupported(fields.path(), fmt::format("the TDMS type {:#x}", code),
                     "Write it with a standard type, or copy the file again if it is damaged.");
}

std::string_view next_text(Fields& fields) { return fields.next_text(fields.next<std::uint32_t>()); }

Index next_size(Fields& fields) {
  const auto size = fields.next<std::uint64_t>();
  if (size > most_bytes) refuse_damaged(fields.path(), fmt::format("no chunk has a size of {}", size));
  return static_cast<Index>(size);
}

Time next_time(Fields& fields) {
  constexpr double from_1904_to_1970 = 2082844800;
  constexpr double year = 31536000;
  auto fraction = fields.next<std::uint64_t>();
  auto whole = fields.next<std::uint64_t>();
  if (fields.big_endian()) std::swap(fraction, whole);
  const auto seconds = static_cast<double>(static_cast<std::int64_t>(whole));
  const Time second = seconds < year ? std::nullopt : add_seconds(0, seconds - from_1904_to_1970);
  return second ? add_seconds(*second, std::ldexp(static_cast<double>(fraction), -64)) : std::nullopt;
}

double next_number(Fields& fields, Scalar scalar) {
  switch (scalar) {
    case Scalar::i8: return fields.next<std::int8_t>();
    case Scalar::u8: return fields.next<std::uint8_t>();
    case Scalar::i16: return fields.next<std::int16_t>();
    case Scalar::u16: return fields.next<std::uint16_t>();
    case Scalar::i32: return fields.next<std::int32_t>();
    case Scalar::u32: return fields.next<std::uint32_t>();
    case Scalar::i64: return static_cast<double>(fields.next<std::int64_t>());
    case Scalar::u64: return static_cast<double>(fields.next<std::uint64_t>());
    case Scalar::f32: return fields.next<float>();
    default: return fields.next<double>();
  }
}

Property next_property(Fields& fields) {
  const auto code = fields.next<std::uint32_t>();
  if (code == text_code) return {std::string(next_text(fields))};
  if (code == time_code) return {next_time(fields)};
  if (const std::optional<Type> type = number_type(code); type && !type->complex) {
    return {next_number(fields, type->scalar)};
  }
  fields.skip(bytes_of_code(code, fields));
  return {std::string()};
}

void read_scalers(Fields& fields, bool is_line, RawIndex& index) {
  using enum Scalar;
  constexpr std::array types{u8, i8, u16, i16, u32, i32, u64, i64, f32, f64};
  const auto scalers = fields.next<std::uint32_t>();
  index.combined = scalers != 1;
  for (std::uint32_t i = 0; i < scalers; ++i) {
    const auto code = fields.next<std::uint32_t>();
    index.type = code < types.size() ? std::optional(Type{types.at(code)}) : std::nullopt;
    index.buffer = fields.next<std::uint32_t>();
    index.byte = fields.next<std::uint32_t>();
    fields.skip(is_line ? 5 : 8);
  }
  if (is_line && index.type) {
    index.bit = static_cast<int>(index.byte % 8);
    index.byte = index.byte / 8 + (fields.big_endian() ? index.type->bytes() - 1 : 0);
    index.type = Type{u8};
  }
  for (auto widths = fields.next<std::uint32_t>(); widths > 0; --widths) {
    index.row_widths.push_back(fields.next<std::uint32_t>());
  }
  if (index.buffer >= index.row_widths.size() ||
      index.byte + (index.type ? index.type->bytes() : 1) > index.row_widths[index.buffer] ||
      index.count > most_bytes / index.row_widths[index.buffer]) {
    refuse_damaged(fields.path(), "a DAQmx channel lies outside its rows");
  }
}

RawIndex next_index(Fields& fields, std::uint32_t kind) {
  const auto code = fields.next<std::uint32_t>();
  if (fields.next<std::uint32_t>() != 1) refuse_damaged(fields.path(), "a channel does not have one dimension");
  RawIndex index{.type = number_type(code), .count = next_size(fields), .is_text = code == text_code};
  if (kind == daqmx_numbers || kind == daqmx_line) {
    read_scalers(fields, kind == daqmx_line, index);
  } else {
    index.bytes = index.is_text ? next_size(fields) : index.count * bytes_of_code(code, fields);
    if (index.bytes > most_bytes) refuse_damaged(fields.path(), fmt::format("no chunk has {} bytes", index.bytes));
  }
  return index;
}

void set_property(Object& object, std::string_view name, Property property) {
  const auto known = object.properties.find(name);
  if (known != object.properties.end() && known->second.value == property.value) return;
  if (const Time* time = std::get_if<Time>(&property.value); time != nullptr && name == "wf_start_time") {
    std::vector<Restart>& restarts = object.restarts;
    const Index point = restarts.empty() ? 0 : object.values;
    if (!restarts.empty() && (restarts.back().point == point || (object.place > 0 && restarts.size() > 1))) {
      restarts.pop_back();
    }
    restarts.push_back({point, *time});
  }
  if (known != object.properties.end()) property.since = object.values;
  object.properties.insert_or_assign(std::string(name), std::move(property));
}

/// The last name of "/'group'/'it''s'", and the path before it. Nothing if it is no path.
std::optional<std::pair<std::string, std::string>> split_path(std::string_view path) {
  std::pair<std::string, std::string> parts;
  std::size_t at = 0;
  for (int depth = 0; depth < 2 && path.substr(at).starts_with("/'"); ++depth) {
    parts = {at == 0 ? "/" : std::string(path.substr(0, at)), ""};
    for (at += 2; at < path.size() && (path[at] != '\'' || path.substr(at).starts_with("''")); ++at) {
      parts.second += path[at];
      if (path[at] == '\'') ++at;
    }
    if (at++ == path.size()) return std::nullopt;
  }
  return at > 0 && at == path.size() ? std::optional(parts) : std::nullopt;
}

template <class Value>
Value value_in(const Property* property, Value absent) {
  const Value* value = property == nullptr ? nullptr : std::get_if<Value>(&property->value);
  return value == nullptr ? absent : *value;
}

}  // namespace

const Property* Object::find(std::string_view key) const {
  const auto found = properties.find(key);
  return found == properties.end() ? nullptr : &found->second;
}

std::optional<double> Object::number(std::string_view key) const {
  const double value = value_in<double>(find(key), NAN);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string Object::text(std::string_view key) const { return value_in<std::string>(find(key), ""); }

Time Object::time(std::string_view key) const { return value_in<Time>(find(key), {}); }

Metadata::Entry& Metadata::entry_at(const std::string& path, const Fields& fields) {
  if (const auto known = objects_.find(path); known != objects_.end()) return known->second;
  const auto parts = split_path(path);
  if (!parts) refuse_damaged(fields.path(), fmt::format("'{:.60}' is no path of a group or channel", path));
  if (objects_.size() >= most_objects) refuse_unsupported(fields.path(), "over a million channels", "Split the file.");
  Object& parent = entry_at(parts->first, fields).object;
  Entry& entry = objects_[path];
  entry.object = {.name = parts->second, .parent = &parent, .place = std::ssize(parent.children)};
  parent.children.push_back(&entry.object);
  return entry;
}

bool Metadata::update(Fields fields, bool new_list) {
  bool changed = new_list;
  if (new_list) {
    for (Entry* entry : std::exchange(list_, {})) entry->listed = entry->has_data = false;
  }
  std::string path;
  for (auto objects = fields.next<std::uint32_t>(); objects > 0; --objects) {
    Entry& entry = entry_at(path = next_text(fields), fields);
    Object& object = entry.object;
    if (!std::exchange(entry.listed, true)) list_.push_back(&entry);
    const auto kind = fields.next<std::uint32_t>();
    changed = changed || entry.has_data != (kind != no_data);
    entry.has_data = kind != no_data;
    if (kind != no_data && kind != as_before) {
      RawIndex index = next_index(fields, kind);
      changed = changed || index != object.index;
      object.index = std::move(index);
    }
    if (entry.has_data && (!object.index || object.parent == nullptr || object.parent == root_)) {
      refuse_damaged(fields.path(), fmt::format("{:.60} has values, but is no channel with a known type", path));
    }
    for (auto properties = fields.next<std::uint32_t>(); properties > 0; --properties) {
      const std::string_view name = next_text(fields);
      set_property(object, name, next_property(fields));
    }
  }
  return changed;
}

std::vector<Object*> Metadata::stored() const {
  std::vector<Object*> channels;
  for (Entry* entry : list_) {
    if (entry->has_data && entry->object.index->count > 0) channels.push_back(&entry->object);
  }
  return channels;
}

}  // namespace framepipe::tdms
