// Cuts the text of a table into rows and cells.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

struct Row {
  Index line = 0;  ///< From 1.
  bool is_comment = false;
  std::vector<std::string> cells;  ///< Without their quotes, or blanks at their ends.

  bool empty() const;
};

/// The delimiter of a table that has none.
inline constexpr char one_column = '\n';

class Rows {
 public:
  /// A space as the `delimiter` stands for any run of blanks.
  Rows(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  /// Gives false at the end of the text. Lines end in LF, CR LF or CR.
  bool next(Row& row);

 private:
  bool at_line_end() const { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r'; }
  void skip_blanks();
  std::string quoted();
  std::string cell(bool may_be_quoted);

  std::string_view rest_;
  char delimiter_;
  Index line_ = 1;
};

/// The one by which the rows hold the most numbers: a tab, a semicolon, a comma, or else a space or none.
char find_delimiter(std::string_view text);

/// Between tabs and semicolons, a number may have a decimal comma.
std::optional<double> number_in_cell(std::string_view cell, char delimiter);

}  // namespace framepipe
