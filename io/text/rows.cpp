#include "io/text/rows.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include "io/text/words.hpp"

namespace framepipe {
namespace {

/// A spreadsheet's errors begin with # too, and stand for values.
bool starts_comment(std::string_view text) {
  constexpr std::array errors{"#N/A", "#NV", "#DIV/0!", "#VALUE!", "#WERT!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return text.starts_with('#') &&
         std::ranges::none_of(errors, [&](const char* error) { return text.starts_with(error); });
}

/// Like the unit after a name.
bool is_bracketed(std::string_view word) {
  return (word.starts_with('(') && word.ends_with(')')) || (word.starts_with('[') && word.ends_with(']'));
}

/// The last few of the first thousand, which lie below any title.
std::deque<Row> typical_rows(std::string_view text, char delimiter) {
  constexpr std::size_t kept = 16;
  std::deque<Row> last;
  Rows rows(text, delimiter);
  Row row;
  for (int seen = 0; seen < 1000 && rows.next(row);) {
    if (row.is_comment || row.empty()) continue;
    ++seen;
    last.push_back(row);
    if (last.size() > kept) last.pop_front();
  }
  return last;
}

}  // namespace

bool Row::empty() const { return std::ranges::all_of(cells, &std::string::empty); }

void Rows::skip_blanks() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(delimiter_ == '\t' ? " " : " \t"), rest_.size()));
}

/// A quote that is never closed is a character like any other.
std::string Rows::quoted() {
  std::string text;
  for (std::size_t i = 1; i < rest_.size(); ++i) {
    if (rest_[i] == '"' && rest_.substr(i++, 2) != "\"\"") {
      line_ += std::ranges::count(text, '\n');
      rest_.remove_prefix(i);
      return text;
    }
    text += rest_[i];
  }
  return "";
}

std::string Rows::cell(bool may_be_quoted) {
  skip_blanks();
  std::string text = may_be_quoted && rest_.starts_with('"') ? quoted() : "";
  const std::array ends{'\n', '\r', delimiter_, delimiter_ == ' ' ? '\t' : '\n'};
  const std::size_t end = std::min(rest_.find_first_of(ends.data(), 0, ends.size()), rest_.size());
  text += rest_.substr(0, delimiter_ == one_column ? std::min(end, rest_.substr(0, end).find(" # ")) : end);
  rest_.remove_prefix(end);
  return std::string(trimmed(text));
}

bool Rows::next(Row& row) {
  if (rest_.empty()) return false;
  skip_blanks();
  row.line = line_;
  row.is_comment = starts_comment(rest_);
  row.cells.clear();
  if (row.is_comment) rest_.remove_prefix(std::min(rest_.find_first_not_of('#'), rest_.size()));
  for (;;) {
    std::string text = cell(!row.is_comment);
    if (delimiter_ == ' ' && !row.cells.empty() && is_bracketed(text)) {
      row.cells.back() += " " + text;
    } else {
      row.cells.push_back(std::move(text));
    }
    if (delimiter_ == ' ') {
      skip_blanks();
      if (rest_.starts_with("# ")) rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    }
    if (at_line_end()) break;
    if (delimiter_ != ' ') rest_.remove_prefix(1);
  }
  rest_.remove_prefix(std::min<std::size_t>(rest_.starts_with("\r\n") ? 2 : 1, rest_.size()));
  ++line_;
  return true;
}

char find_delimiter(std::string_view text) {
  char best = one_column;
  Index most = -1;
  for (const char delimiter : {'\t', ';', ',', ' '}) {
    const std::deque<Row> rows = typical_rows(text, delimiter);
    if (rows.empty() || rows.back().cells.size() < 2 || (delimiter == ' ' && best != one_column)) continue;
    const auto is_number = [&](const std::string& cell) { return number_in_cell(cell, delimiter).has_value(); };
    Index numbers = 0;
    for (const Row& row : rows) numbers += row.cells.size() > 1 ? std::ranges::count_if(row.cells, is_number) : 0;
    if (numbers > most) best = delimiter;
    most = std::max(most, numbers);
  }
  return best;
}

std::optional<double> number_in_cell(std::string_view cell, char delimiter) {
  const bool comma = (delimiter == ';' || delimiter == '\t') && cell.find(',') != std::string_view::npos;
  return parse_number(cell, comma ? ',' : '.');
}

}  // namespace framepipe
