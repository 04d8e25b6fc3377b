#include "io/drivers/mat/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/mat/inflate.hpp"

namespace framepipe::mat {
namespace {

constexpr Index header_bytes = 128;
constexpr Index tag_bytes = 8;

// The types of elements.
constexpr std::uint32_t matrix_code = 14;
constexpr std::uint32_t compressed_code = 15;

// The classes of matrices.
constexpr std::uint32_t cell_class = 1;
constexpr std::uint32_t struct_class = 2;
constexpr std::uint32_t text_class = 4;
constexpr std::uint32_t double_class = 6;

constexpr int deepest = 16;
constexpr std::size_t most_variables = 100'000;
constexpr Index most_name_bytes = Index{1} << 20;
constexpr std::size_t longest_name = 255;
/// No zlib stream inflates by more.
constexpr Index best_compression = 1032;

std::optional<Scalar> element_scalar(std::uint32_t code) {
  using enum Scalar;
  constexpr std::array<std::optional<Scalar>, 19> scalars{std::nullopt, i8, u8,  i16, u16, i32, u32, f32, {}, f64,
                                                          {},           {}, i64, u64, {},  {},  u8,  u16, u32};
  return code < scalars.size() ? scalars.at(code) : std::nullopt;
}

std::optional<Scalar> class_scalar(std::uint32_t code) {
  using enum Scalar;
  constexpr std::array scalars{f64, f32, i8, u8, i16, u16, i32, u32, i64, u64};
  if (code == text_class) return u32;
  return code - double_class < scalars.size() ? std::optional(scalars.at(code - double_class)) : std::nullopt;
}

/// From MATLAB's order of dimensions.
Dims reversed(Dims dims) {
  if (dims.size() != 2 || dims[0] != 1) std::ranges::reverse(dims);
  return dims;
}

struct Element {
  std::uint32_t code = 0;
  Range data;
  Index next = 0;
};

/// Reads forwards through a file, or through one zlib stream in it.
class Elements {
 public:
  Elements(const OpenFile& file, bool big_endian, Range compressed)
      : file_(file), big_endian_(big_endian), compressed_(compressed) {
    if (!compressed.empty()) inflater_.emplace(file, compressed);
  }

  /// The one whose tag is at `at`. It must lie before `end`.
  Element element(Index at, Index end) {
    if (end - at < tag_bytes) refuse("lacks a part");
    const auto first = Fields(bytes({at, at + 4}), file_.path, big_endian_).at<std::uint32_t>(0);
    // Up to four bytes fit into the tag itself.
    if (const Index size = first >> 16U; size > 0) {
      if (size > 4) refuse("has an impossible tag");
      return {first & 0xffffU, {at + 4, at + 4 + size}, at + tag_bytes};
    }
    const Index size = Fields(bytes({at + 4, at + tag_bytes}), file_.path, big_endian_).at<std::uint32_t>(0);
    at += tag_bytes;
    if (size > end - at) refuse("is longer than the room that it has");
    return {first, {at, at + size}, at + round_up(size, tag_bytes)};
  }

  Part part(const Element& element, const Variable& variable) const {
    const std::optional<Scalar> scalar = element_scalar(element.code);
    if (!scalar || element.data.size() != product(variable.dims) * bytes_of(*scalar)) {
      refuse(fmt::format("named {} does not have the values of its shape", variable.name));
    }
    return {*scalar, element.data.begin};
  }

  /// Adds the matrix whose content is `data`, or those inside it. At the top it has its own name.
  void collect(Range data, std::string name, int depth, std::vector<Variable>& found) {
    check_interrupt();
    if (data.empty() || depth > deepest) return;
    Element next = element(data.begin, data.end);
    const auto flags = Fields(bytes(next.data), file_.path, big_endian_).at<std::uint32_t>(0);
    const std::uint32_t kind = flags & 0xffU;
    const std::optional<Scalar> scalar = class_scalar(kind);
    if (!scalar && kind != cell_class && kind != struct_class) return;
    next = element(next.next, data.end);
    const Dims dims = sizes(next);
    next = element(next.next, data.end);
    if (depth == 0) name = bytes(next.data).substr(0, longest_name);
    // The variable without a name holds the insides of objects.
    if (name.empty() || dims.empty() || dims.size() > max_rank || std::ranges::count(dims, 0) > 0) return;
    const Index count = array_bytes(file_.path, dims, 1);
    if (!scalar) return collect_members({next.next, data.end}, name, count, kind == struct_class, depth, found);

    Variable variable{name,        reversed(dims), {*scalar, (flags & 0x800U) != 0}, kind == text_class,
                      big_endian_, compressed_};
    next = element(next.next, data.end);
    // Beyond ASCII, text has more bytes than characters.
    if (variable.is_text && element_scalar(next.code) == Scalar::u8) variable.dims = {1, next.data.size()};
    if (variable.is_text && (next.data.empty() || dims[0] != 1)) return;
    variable.real = part(next, variable);
    variable.imaginary_tag = next.next;
    variable.end = data.end;
    if (found.size() == most_variables) refuse_unsupported(file_.path, "a file of so many arrays", "Save fewer.");
    found.push_back(std::move(variable));
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const { refuse_damaged(file_.path, "a variable " + problem); }

  std::string bytes(Range range) {
    if (range.size() > most_name_bytes) refuse("has an impossible header");
    if (!inflater_) return read_bytes(file_, range.begin, range.size(), "a variable");
    std::string content(static_cast<std::size_t>(range.size()), '\0');
    inflater_->skip_to(range.begin);
    inflater_->read(reinterpret_cast<std::byte*>(content.data()), range.size());
    return content;
  }

  Dims sizes(const Element& element) {
    const std::string content = bytes(element.data);
    Fields fields(content, file_.path, big_endian_);
    Dims dims;
    while (fields.left() > 0) dims.push_back(fields.next<std::int32_t>());
    return dims;
  }

  /// The fields' names, each after a slash. `data` then begins behind them.
  std::vector<std::string> field_names(Range& data) {
    const Element width = element(data.begin, data.end);
    const Dims widths = sizes(width);
    const Element names = element(width.next, data.end);
    const std::string all = bytes(names.data);
    if (widths.size() != 1 || (widths[0] <= 0 && !all.empty())) refuse("has impossible names of fields");
    std::vector<std::string> fields;
    for (std::size_t at = 0; at < all.size(); at += static_cast<std::size_t>(widths[0])) {
      const std::string padded = all.substr(at, static_cast<std::size_t>(widths[0]));
      fields.push_back("/" + padded.substr(0, std::min(padded.find('\0'), longest_name)));
    }
    data.begin = names.next;
    return fields;
  }

  void collect_members(Range data, const std::string& name, Index count, bool is_struct, int depth,
                       std::vector<Variable>& found) {
    const std::vector<std::string> fields = is_struct ? field_names(data) : std::vector<std::string>(1);
    for (Index i = 0; i < count && !fields.empty(); ++i) {
      const std::string owner = is_struct && count == 1 ? name : fmt::format("{}/{}", name, i + 1);
      for (const std::string& field : fields) {
        const Element member = element(data.begin, data.end);
        if (member.code != matrix_code) refuse(fmt::format("named {} has a member that is no array", name));
        collect(member.data, owner + field, depth + 1, found);
        data.begin = member.next;
      }
    }
  }

  const OpenFile& file_;
  bool big_endian_;
  Range compressed_;
  std::optional<Inflater> inflater_;
};

std::vector<Variable> variables_of_version_5(const OpenFile& file, bool big_endian) {
  std::vector<Variable> found;
  for (Index at = header_bytes; at < file.size();) {
    const std::string bytes = read_bytes(file, at, tag_bytes, "a variable");
    const Fields tag(bytes, file.path, big_endian);
    const auto code = tag.at<std::uint32_t>(0);
    const Range data{at + tag_bytes, at + tag_bytes + tag.at<std::uint32_t>(4)};
    if ((code != matrix_code && code != compressed_code) || data.empty()) {
      refuse_damaged(file.path, fmt::format("no variable begins at byte {}", at));
    }
    require_bytes(file, data.begin, data.size(), "a variable");
    Elements elements(file, big_endian, code == compressed_code ? data : Range{});
    const Range content = code == compressed_code ? elements.element(0, best_compression * data.size()).data : data;
    const std::size_t known = found.size();
    elements.collect(content, "", 0, found);
    for (std::size_t i = known; i < found.size(); ++i) found[i].inflated_bytes = content.end;
    at = data.end;
  }
  return found;
}

/// Each has five numbers, its name, and its values. The first number's decimal digits give the byte order, 0, the type,
/// and whether it is dense, text or sparse.
std::vector<Variable> variables_of_version_4(const OpenFile& file) {
  using enum Scalar;
  constexpr std::array scalars{f64, f32, i32, i16, u16, u8};
  constexpr Index head_bytes = 20;
  std::vector<Variable> found;
  for (Index at = 0; at < file.size() && found.size() < most_variables;) {
    const std::string bytes = read_bytes(file, at, head_bytes, "a variable");
    const bool big_endian = Fields(bytes, file.path).at<std::uint32_t>(0) >= 1000;
    const Fields head(bytes, file.path, big_endian);
    const std::uint32_t digits = head.at<std::uint32_t>(0) - (big_endian ? 1000 : 0);
    const auto complex = head.at<std::uint32_t>(12);
    const Index name_bytes = head.at<std::uint32_t>(16);
    if (digits / 10 >= scalars.size() || digits % 10 > 2 || complex > 1 || name_bytes == 0 || name_bytes > 4096) {
      throw RunError(file.path + ": not a MAT file, or a damaged one. In Octave, save it with -v7.");
    }
    const Scalar scalar = scalars.at(digits / 10);
    const Dims dims{head.at<std::int32_t>(4), head.at<std::int32_t>(8)};
    const Index part_bytes = product(dims) == 0 ? 0 : array_bytes(file.path, dims, bytes_of(scalar));
    const std::string name = read_bytes(file, at + head_bytes, name_bytes, "a variable");
    const Index offset = at + head_bytes + name_bytes;
    require_bytes(file, offset, part_bytes * (complex + 1), "a variable");
    at = offset + part_bytes * (complex + 1);
    if (part_bytes == 0 || digits % 10 == 2) continue;
    found.push_back({name.substr(0, name.find('\0')),
                     reversed(dims),
                     {scalar, complex == 1},
                     digits % 10 == 1,
                     big_endian,
                     {},
                     {scalar, offset},
                     Part{scalar, offset + part_bytes}});
  }
  return found;
}

/// That of versions 5 to 7.
bool has_header(std::string_view head) {
  using namespace std::string_view_literals;
  const std::string_view end = head.substr(std::min<std::size_t>(head.size(), header_bytes - 4), 4);
  return head.starts_with("MATLAB 5.0 MAT-file") || end == "\0\1IM"sv || end == "\1\0MI"sv;
}

ReaderPointer open_in_stream(const OpenFile& file, const Variable& variable,
                             const std::shared_ptr<IndexedStream>& stream, ChunkCache& cache) {
  std::vector<Part> parts{variable.real};
  if (variable.type.complex && variable.imaginary) {
    parts.push_back(*variable.imaginary);
  } else if (variable.type.complex) {
    Elements elements(file, variable.big_endian, variable.compressed);
    parts.push_back(elements.part(elements.element(variable.imaginary_tag, variable.end), variable));
  }
  std::vector<ReaderPointer> readers;
  for (const auto& [scalar, offset] : parts) {
    if (bytes_of(scalar) > bytes_of(variable.type.scalar)) {
      refuse_damaged(file.path, fmt::format("{} of class {} is stored as {}", variable.name,
                                            name_of(variable.type.scalar), name_of(scalar)));
    }
    const ArrayFacts facts{variable.dims, {scalar}};
    const Swaps swaps{bytes_of(scalar), variable.big_endian};
    readers.push_back(widened_array(
        stream ? inflated_array(facts, stream, offset, swaps, cache) : plain_array(facts, file, offset, swaps),
        variable.type.scalar));
  }
  return readers.size() == 1 ? std::move(readers[0]) : pair_arrays(std::move(readers[0]), std::move(readers[1]));
}

}  // namespace

std::vector<Variable> find_variables(const OpenFile& file) {
  const std::string head = read_bytes(file, 0, std::min(file.size(), header_bytes), "its header");
  if (head.starts_with("MATLAB 7.3")) refuse_truncated(file.path, "no HDF5 follows the header of version 7.3");
  if (!has_header(head)) return variables_of_version_4(file);
  require_bytes(file, 0, header_bytes, "its header");
  return variables_of_version_5(file, head.ends_with("MI"));
}

ReaderPointer open_variable(const OpenFile& file, const Variable& variable, ChunkCache& cache) {
  return std::move(open_members(file, {variable}, cache).front());
}

std::vector<ReaderPointer> open_members(const OpenFile& file, const std::vector<Variable>& members, ChunkCache& cache) {
  const Variable& first = members.front();
  const auto stream =
      first.compressed.empty() ? nullptr : indexed_stream(file, first.compressed, first.inflated_bytes, cache);
  std::vector<ReaderPointer> readers;
  readers.reserve(members.size());
  for (const Variable& member : members) readers.push_back(open_in_stream(file, member, stream, cache));
  return readers;
}

}  // namespace framepipe::mat
