#include "io/text/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/fields.hpp"
#include "io/text/rows.hpp"
#include "io/text/words.hpp"

namespace framepipe {
namespace {

/// Lower case, for the accented letters of Western Europe too.
std::string folded(std::string_view name) {
  std::string lower = lower_case(trimmed(name));
  for (std::size_t i = 1; i < lower.size(); ++i) {
    const auto byte = static_cast<unsigned char>(lower[i]);
    if (lower[i - 1] == '\xc3' && byte >= 0x80 && byte <= 0x9e && byte != 0x97)
      lower[i] = static_cast<char>(byte + 0x20);
  }
  return lower;
}

/// "delay (ms)" or "delay [ms]".
struct Heading {
  explicit Heading(std::string_view text) : name(text) {
    const std::size_t open = text.ends_with(')') ? text.rfind('(') : text.ends_with(']') ? text.rfind('[') : text.npos;
    if (open == text.npos) return;
    name = text.substr(0, open);
    const std::string inside(trimmed(text.substr(open + 1, text.size() - open - 2)));
    if (parse_stored_unit(inside) || (inside.ends_with('V') && inside.size() <= 3)) unit = inside;
  }

  std::string name;
  std::string unit;
};

/// Whether a cell that is no number was meant as a value, and not as a name.
bool stands_for_value(const std::string& cell) {
  constexpr std::array words{"n/a", "na", "nan", "null", "none", "inf", "?"};
  return cell.find_first_of("+-.#<>") == 0 || std::ranges::count(words, lower_case(cell)) > 0 ||
         (!cell.empty() && cell.find_first_not_of("0123456789.,' ") == std::string::npos);
}

bool is_digits(std::string_view text) { return !text.empty() && text.find_first_not_of("0123456789") == text.npos; }

/// "1,234", which is a thousand in one country and one in the next.
bool may_be_thousands(std::string_view cell, char mark) {
  const std::size_t at = cell.find(mark);
  const std::size_t first = cell.find_first_of("0123456789");
  return at != cell.npos && first < at && at - first <= 3 && cell[first] != '0' && cell.size() - at == 4 &&
         is_digits(cell.substr(at + 1));
}

/// Whether each comma of a row that was cut at them could as well be the decimal mark of a number between blanks.
bool commas_may_be_decimal(const Row& row) {
  const std::string line = fmt::to_string(fmt::join(row.cells, ","));
  return std::ranges::all_of(split(line, " \t"), [](std::string_view word) {
    return word.find(',') == word.npos || (parse_number(word, ',') && !word.ends_with(',') && !word.starts_with(','));
  });
}

class ColumnReader {
 public:
  ColumnReader(std::string path, std::string_view text, std::string column)
      : path_(std::move(path)), column_(std::move(column)), delimiter_(find_delimiter(text)), rows_(text, delimiter_) {}

  StoredValue read() {
    Row row = is_digits(column_) ? first_row_by_number() : first_row_by_name();
    const Row first = row;
    do {
      if (row.is_comment || row.empty()) continue;
      check_width(row, first);
      if (has_instant(row) != has_instant(first)) refuse_cell(has_instant(row) ? row : first);
      has_instant(row) ? value_.texts.push_back(row.cells[place_]) : add(row);
    } while (rows_.next(row));
    check_decimal_marks();
    if (header_ && place_ < header_->cells.size()) value_.unit = Heading(header_->cells[place_]).unit;
    value_.shape = {std::ssize(value_.numbers) + std::ssize(value_.texts)};
    value_.files = {path_};
    return std::move(value_);
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const { throw UsageError(path_ + ": " + printable(problem)); }

  [[noreturn]] void refuse_cell(const Row& row) const {
    refuse(fmt::format("line {} has '{:.60}' in column {}, which is no number. Correct it, or put # before the line.",
                       row.line, place_ < row.cells.size() ? row.cells[place_] : "", column_));
  }

  bool has_separators() const { return delimiter_ != ' ' && delimiter_ != one_column; }
  bool is_number(const std::string& cell) const { return number_in_cell(cell, delimiter_).has_value(); }
  bool has_value(const Row& row) const { return place_ < row.cells.size() && is_number(row.cells[place_]); }
  bool has_instant(const Row& row) const {
    return header_ && !is_digits(column_) && place_ < row.cells.size() && !has_value(row) &&
           parse_time(row.cells[place_]);
  }
  bool has_number(const Row& row) const {
    return std::ranges::any_of(row.cells, [&](const std::string& cell) { return is_number(cell); });
  }

  bool finds_name_in(const Row& row) {
    const std::string wanted = folded(column_);
    for (const bool whole : {true, false}) {
      const auto name_of = [&](const std::string& cell) { return folded(whole ? cell : Heading(cell).name); };
      const auto found = std::ranges::find(row.cells, wanted, name_of);
      if (found == row.cells.end()) continue;
      if (std::ranges::count(row.cells, wanted, name_of) > 1) {
        refuse(fmt::format("line {} has several columns named {}. Give the number of one.", row.line, column_));
      }
      place_ = static_cast<std::size_t>(found - row.cells.begin());
      return true;
    }
    return false;
  }

  /// A title or a comment may hold the name too. The header is the last row with it before any number.
  Row first_row_by_name() {
    Row row;
    Row names;
    std::optional<Row> stray;
    bool numbers_seen = false;
    while (rows_.next(row)) {
      if (row.empty()) continue;
      const bool numeric = !row.is_comment && (has_number(row) || has_instant(row));
      const bool is_value = header_ && has_value(row);
      if (!is_value && (!row.is_comment || !has_plain_header()) && finds_name_in(row)) {
        header_ = row;
        stray.reset();
      } else if (header_ && !row.is_comment) {
        if (numeric && !stray) return row;
        if (!stray) stray = row;
        if (numeric) break;
      }
      numbers_seen = numbers_seen || numeric;
      if (!numbers_seen) names = row;
    }
    if (stray) refuse_cell(*stray);
    if (header_) refuse(fmt::format("the column {} is empty. Check the file.", column_));
    refuse(fmt::format("has no column named {}. Give its number{}{:.300}.", column_,
                       names.empty() ? "" : ", or one of: ", fmt::to_string(fmt::join(names.cells, ", "))));
  }

  /// The values begin at the column's first number, unless a row before that shows itself to be one of them.
  Row first_row_by_number() {
    const Index number = as_count(parse_number(column_)).value_or(0);
    if (number == 0) refuse(fmt::format("has no column {}. They are counted from 1.", column_));
    place_ = static_cast<std::size_t>(number - 1);
    constexpr std::size_t most_kept = 1000;
    std::deque<Row> before;
    Row row;
    while (rows_.next(row)) {
      if (row.empty()) continue;
      if (!row.is_comment && has_value(row)) {
        find_header(before, row);
        return row;
      }
      before.push_back(row);
      if (before.size() > most_kept) before.pop_front();
    }
    if (!before.empty() && place_ < before.back().cells.size()) refuse_cell(before.back());
    refuse(fmt::format("has no column {}. Check the file.", column_));
  }

  bool has_plain_header() const { return header_ && !header_->is_comment; }

  /// Whether a row before the `first` number is one of the table's, and only lacks its number.
  bool lacks_its_value(const Row& row, const Row& first) const {
    if (row.cells.size() != first.cells.size()) return has_plain_header() && has_number(row);
    bool like_first = has_number(row);
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      like_first = like_first && (i == place_ || is_number(row.cells[i]) == is_number(first.cells[i]));
    }
    // Between blanks, a title looks just like a header.
    const bool follows_header = has_separators() && has_plain_header() && header_->line + 1 == row.line;
    return like_first || follows_header || stands_for_value(row.cells[place_]);
  }

  bool may_be_header(const Row& row, const Row& first) const {
    const bool same_width = row.cells.size() == first.cells.size();
    if (row.is_comment) return same_width && !has_plain_header();
    if (!has_separators()) return same_width;
    // A spreadsheet pads a title with empty cells.
    const bool is_title = std::all_of(row.cells.begin() + 1, row.cells.end(), std::mem_fn(&std::string::empty));
    return !is_title && (same_width || row.line + 1 == first.line);
  }

  void find_header(const std::deque<Row>& before, const Row& first) {
    for (const Row& row : before) {
      if (!row.is_comment && lacks_its_value(row, first)) refuse_cell(row);
      if (may_be_header(row, first)) header_ = row;
      is_under_one_name_ = row.cells.size() == 1 && row.line + 1 == first.line && split(row.cells[0], " ").size() == 1;
    }
  }

  /// A cell too many or too few would move another column's number into this one.
  void check_width(const Row& row, const Row& first) const {
    const bool named = !is_digits(column_) || (has_separators() && has_plain_header());
    const Row& model = named && header_ ? *header_ : first;
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    const auto used = std::find_if(row.cells.rbegin(), row.cells.rend(), is_filled).base() - row.cells.begin();
    const bool must_equal = delimiter_ == ' ' || (delimiter_ == ',' && !named);
    if (must_equal ? row.cells.size() == model.cells.size() : !named || used <= std::ssize(model.cells)) return;
    refuse(
        fmt::format("line {} has {} cells, but line {} has {}. Put quotes around text that holds the delimiter, and "
                    "separate numbers that have decimal commas by semicolons.",
                    row.line, row.cells.size(), model.line, model.cells.size()));
  }

  void add(const Row& row) {
    const std::string cell = place_ < row.cells.size() ? row.cells[place_] : "";
    const std::optional<double> number = number_in_cell(cell, delimiter_);
    if (!number) refuse_cell(row);
    value_.numbers.push_back(*number);
    for (const char mark : {',', '.'}) {
      if (cell.find(mark) == std::string::npos) continue;
      Mark& use = mark == ',' ? commas_ : points_;
      if (use.line == 0) use = {row.line, cell};
      use.surely_decimal = use.surely_decimal || !may_be_thousands(cell, mark);
    }
    if (delimiter_ != ',' || header_) return;
    const auto has_blank = [](const std::string& text) { return text.find_first_of(" \t") != std::string::npos; };
    cuts_numbers_ = cuts_numbers_ && (is_under_one_name_ || std::ranges::any_of(row.cells, has_blank)) &&
                    commas_may_be_decimal(row);
  }

  void check_decimal_marks() const {
    if (delimiter_ == ',' && !header_ && cuts_numbers_) {
      refuse("its commas may be decimal marks, or lie between columns. Add a header with commas, or use semicolons.");
    }
    if (commas_.line > 0 && points_.line > 0) {
      refuse(fmt::format("line {} has '{:.60}' and line {} has '{:.60}'. Use one decimal mark, and none for thousands.",
                         commas_.line, commas_.cell, points_.line, points_.cell));
    }
    if (delimiter_ == '\t' && commas_.line > 0 && !commas_.surely_decimal) {
      refuse(
          fmt::format("the comma of '{:.60}' in line {} may mark decimals or thousands. Write the numbers with points.",
                      commas_.cell, commas_.line));
    }
  }

  /// The first use of a decimal mark.
  struct Mark {
    Index line = 0;
    std::string cell;
    bool surely_decimal = false;
  };

  std::string path_;
  std::string column_;
  char delimiter_;
  Rows rows_;
  std::size_t place_ = 0;
  std::optional<Row> header_;
  bool is_under_one_name_ = false;
  bool cuts_numbers_ = true;  ///< Whether all rows so far would also be a table with decimal commas.
  Mark commas_;
  Mark points_;
  StoredValue value_;
};

}  // namespace

StoredValue read_column(const std::string& path, const std::string& column) {
  const Descriptor descriptor = open_to_read(path);
  const OpenFile file{descriptor.number(), path};
  if (file.size() > most_header_bytes) {
    throw UsageError(fmt::format("{}: a table may have {}. Keep longer lists in an HDF5 file.", path,
                                 format_bytes(most_header_bytes)));
  }
  const std::string text = read_text(file);
  if (text.find('\0') != std::string::npos) throw UsageError(path + ": is no text in UTF-8. Save it as CSV UTF-8.");
  return ColumnReader(path, text, column).read();
}

}  // namespace framepipe
