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

/// One more than the numbers in the last rows of the first thousand. 0 unless the delimiter cuts the very last.
Index count_numbers(std::string_view text, char delimiter) {
  constexpr std::size_t rows_counted = 16;
  std::deque<Row> last;
  Rows rows(text, delimiter);
  const auto is_number = [&](const std::string& cell) { return number_in_cell(cell, delimiter).has_value(); };
  Row row;
  for (int seen = 0; seen < 1000 && rows.next(row);) {
    if (row.is_comment || row.empty()) continue;
    ++seen;
    last.push_back(row);
    if (last.size() > rows_counted) last.pop_front();
  }
  if (last.empty() || last.back().cells.size() < 2) return 0;
  Index numbers = 1;
  for (const Row& kept : last) numbers += kept.cells.size() > 1 ? std::ranges::count_if(kept.cells, is_number) : 0;
  return numbers;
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
  text += rest_.substr(0, end);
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
    row.cells.push_back(cell(!row.is_comment));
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
  char best = ' ';
  Index most = 0;
  for (const char delimiter : {'\t', ';', ','}) {
    if (const Index numbers = count_numbers(text, delimiter); numbers > most) {
      best = delimiter;
      most = numbers;
    }
  }
  return best;
}

std::optional<double> number_in_cell(std::string_view cell, char delimiter) {
  const bool comma = (delimiter == ';' || delimiter == '\t') && cell.find(',') != std::string_view::npos;
  return parse_number(cell, comma ? ',' : '.');
}

}  // namespace framepipe
