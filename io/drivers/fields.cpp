#include "io/drivers/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe {

void refuse_truncated(const std::string& path, const std::string& detail) {
  throw RunError(fmt::format("{}: the file is truncated: {}. Copy it again, or wait until it is complete.", path,
                             printable(detail)));
}

void refuse_damaged(const std::string& path, const std::string& detail) {
  throw RunError(fmt::format("{}: the file is damaged: {}. Copy it again from its source.", path, printable(detail)));
}

void refuse_unsupported(const std::string& path, const std::string& what, const std::string& remedy) {
  throw RunError(fmt::format("{}: {} cannot be read. {}", path, printable(what), printable(remedy)));
}

void require_bytes(const OpenFile& file, Index offset, Index bytes, std::string_view what) {
  if (offset < 0 || bytes < 0) refuse_damaged(file.path, fmt::format("the place or size of {} is impossible", what));
  const Index size = file.size();
  if (bytes <= size - offset) return;
  refuse_truncated(
      file.path, fmt::format("it has {} bytes, too few for {} ({} bytes from byte {} on)", size, what, bytes, offset));
}

std::string read_bytes(const OpenFile& file, Index offset, Index bytes, std::string_view what) {
  require_bytes(file, offset, bytes, what);
  if (bytes > most_header_bytes) {
    refuse_damaged(file.path, fmt::format("{} is too much for {}", format_bytes(bytes), what));
  }
  std::string content(static_cast<std::size_t>(bytes), '\0');
  file.read_at(offset, reinterpret_cast<std::byte*>(content.data()), bytes);
  return content;
}

Index array_bytes(const std::string& path, const Dims& dims, Index item_bytes) {
  if (dims.size() > max_rank) {
    refuse_unsupported(path, fmt::format("an array of {} dimensions", dims.size()),
                       fmt::format("Save it with at most {}.", max_rank));
  }
  if (std::ranges::count(dims, 0) > 0) {
    throw RunError(fmt::format("{}: the array is empty ({}). Choose another file.", path, to_string(dims)));
  }
  constexpr Index most_bytes = Index{1} << 58;  // Leaves room for a wider type.
  Index bytes = item_bytes;
  for (const Index size : dims) {
    if (size < 0 || size > most_bytes / bytes) refuse_damaged(path, "no array has the shape " + to_string(dims));
    bytes *= size;
  }
  return bytes;
}

Index whole_rows(const OpenFile& file, Index offset, Index row_bytes, const char* row) {
  if (row_bytes <= 0) refuse_damaged(file.path, fmt::format("a {} cannot have {} bytes", row, row_bytes));
  require_bytes(file, offset, row_bytes, fmt::format("one {}", row));
  const Index bytes = file.size() - offset;
  if (bytes % row_bytes == 0) return bytes / row_bytes;
  refuse_truncated(file.path, fmt::format("it ends inside {} {}, after {} of its {} bytes", row, bytes / row_bytes + 1,
                                          bytes % row_bytes, row_bytes));
}

std::string_view Fields::text_at(Index offset, Index bytes) const {
  if (offset < 0 || bytes < 0 || bytes > std::ssize(bytes_) - offset) {
    refuse_damaged(path_, "a field lies beyond the end of its header");
  }
  return bytes_.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(bytes));
}

std::string_view Fields::next_text(Index bytes) {
  const std::string_view text = text_at(position_, bytes);
  position_ += bytes;
  return text;
}

void Fields::copy_number(Index offset, void* number, std::size_t bytes) const {
  const std::string_view stored = text_at(offset, static_cast<Index>(bytes));
  if (big_endian_) {
    std::ranges::reverse_copy(stored, static_cast<char*>(number));
  } else {
    std::ranges::copy(stored, static_cast<char*>(number));
  }
}

}  // namespace framepipe
