// Reads the headers of files that cannot be trusted: no field beyond their bytes, and no size that a file cannot hold.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "io/array/slab.hpp"
#include "io/posix.hpp"

namespace framepipe {

/// Throws RunError: "PATH: the file is truncated: DETAIL. REMEDY".
[[noreturn]] void refuse_truncated(const std::string& path, const std::string& detail);

/// Throws RunError: "PATH: the file is damaged: DETAIL. REMEDY".
[[noreturn]] void refuse_damaged(const std::string& path, const std::string& detail);

/// Throws RunError: "PATH: WHAT cannot be read. REMEDY", for a sound file that uses what no driver has.
[[noreturn]] void refuse_unsupported(const std::string& path, const std::string& what, const std::string& remedy);

/// Refuses a file that does not hold `bytes` at `offset`. `what` names them: "its header".
void require_bytes(const OpenFile& file, Index offset, Index bytes, std::string_view what);

/// Likewise before it allocates, and refuses more than `most_header_bytes`.
std::string read_bytes(const OpenFile& file, Index offset, Index bytes, std::string_view what);
inline constexpr Index most_header_bytes = Index{64} << 20;

/// The size of an array. Refuses too many dimensions, an empty or negative one, and a size that no file has.
Index array_bytes(const std::string& path, const Dims& dims, Index item_bytes);

/// The number of rows that fill the file from `offset` on. Refuses none, and a cut one. `row` names them: "trace".
Index whole_rows(const OpenFile& file, Index offset, Index row_bytes, const char* row);

/// Numbers and text in bytes that someone else owns. Reading beyond them refuses the file as damaged.
class Fields {
 public:
  Fields(std::string_view bytes, std::string path, bool big_endian = false)
      : bytes_(bytes), path_(std::move(path)), big_endian_(big_endian) {}

  template <class Number>
  Number at(Index offset) const {
    Number number{};
    copy_number(offset, &number, sizeof number);
    return number;
  }
  std::string_view text_at(Index offset, Index bytes) const;

  // These read on from the last of them.
  template <class Number>
  Number next() {
    skip(sizeof(Number));
    return at<Number>(position_ - Index{sizeof(Number)});
  }
  std::string_view next_text(Index bytes);
  void skip(Index bytes) { next_text(bytes); }
  Index position() const { return position_; }
  Index left() const { return std::ssize(bytes_) - position_; }

  const std::string& path() const { return path_; }
  bool big_endian() const { return big_endian_; }

 private:
  void copy_number(Index offset, void* number, std::size_t bytes) const;

  std::string_view bytes_;
  std::string path_;
  bool big_endian_;
  Index position_ = 0;
};

}  // namespace framepipe
