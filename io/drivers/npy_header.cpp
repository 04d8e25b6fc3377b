#include "io/drivers/npy_header.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/drivers/fields.hpp"

namespace framepipe {
namespace {

/// The little of Python's syntax that NumPy writes.
class Dictionary {
 public:
  Dictionary(std::string_view text, const std::string& path) : rest_(text), path_(path) {}

  NpyHeader parse() {
    NpyHeader header;
    int seen = 0;
    expect("{");
    for (; !take("}"); take(",")) {
      const std::string_view key = text();
      expect(":");
      if (key == "descr") {
        header.stored = type();
        seen |= 1;
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        if (!header.fortran_order) expect("False");
        seen |= 2;
      } else {
        if (key != "shape") refuse();
        header.shape = shape();
        seen |= 4;
      }
    }
    if (seen != 7) refuse();
    return header;
  }

 private:
  [[noreturn]] void refuse() const { refuse_damaged(path_, "its header is not one of NumPy's"); }

  bool take(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void expect(std::string_view word) {
    if (!take(word)) refuse();
  }

  std::string_view text() {
    const bool double_quotes = take("\"");
    if (!double_quotes) expect("'");
    const std::size_t end = rest_.find(double_quotes ? '"' : '\'');
    if (end == std::string_view::npos) refuse();
    const std::string_view found = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return found;
  }

  OrderedType type() {
    if (take("[")) refuse_unsupported(path_, "an array of records", "Save the field that holds the samples by itself.");
    const std::string_view code = text();
    if (const std::optional<OrderedType> known = parse_numpy_type(code)) return *known;
    refuse_unsupported(path_,
                       code.ends_with('O') ? "an array of objects" : fmt::format("the type '{}'", code.substr(0, 40)),
                       "Save an array of integers, floats or complex numbers.");
  }

  Dims shape() {
    Dims dims;
    expect("(");
    for (; !take(")"); take(",")) {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dims.emplace_back());
      if (error != std::errc()) refuse();
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // From Python 2.
    }
    return dims.empty() ? Dims{1} : dims;
  }

  std::string_view rest_;
  const std::string& path_;
};

}  // namespace

NpyHeader read_npy_header(const OpenFile& file) {
  const std::string start = read_bytes(file, 0, 12, "its header");
  if (!start.starts_with(npy_mark)) refuse_damaged(file.path, "it does not begin with NumPy's mark");
  const Fields fields(start, file.path);
  const int version = fields.at<std::uint8_t>(6);
  if (version < 1 || version > 3) {
    refuse_unsupported(file.path, fmt::format("version {} of NumPy's format", version), "Update framepipe.");
  }
  const Index begin = version == 1 ? 10 : 12;
  const Index length = version == 1 ? fields.at<std::uint16_t>(8) : fields.at<std::uint32_t>(8);
  NpyHeader header = Dictionary(read_bytes(file, begin, length, "its header"), file.path).parse();
  header.offset = begin + length;
  require_bytes(file, header.offset, array_bytes(file.path, header.shape, header.stored.type.bytes()), "its array");
  return header;
}

std::string format_npy_header(Type type, const Dims& shape) {
  constexpr Index before_text = 10;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}", numpy_code(type),
                                 fmt::join(shape, ", "));
  const Index length = round_up(before_text + std::ssize(text) + 1, 64) - before_text;
  text.resize(static_cast<std::size_t>(length - 1), ' ');
  const std::string numbers{'\1', '\0', static_cast<char>(length % 256), static_cast<char>(length / 256)};
  return std::string(npy_mark) + numbers + text + '\n';
}

}  // namespace framepipe
