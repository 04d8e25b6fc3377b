#include "pipeline/batch/table_paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/config/wildcards.hpp"

namespace framepipe {
namespace {

constexpr std::string_view name_mark = "{name}";

}  // namespace

TablePaths::TablePaths(std::string text, bool by_clock) : text_(std::move(text)) {
  if (is_standard_stream(text_)) throw UsageError("output.tables writes files; give it a path such as {name}.csv");
  std::error_code ignored;
  if (text_.find(name_mark) == std::string::npos && !text_.ends_with('/') &&
      std::filesystem::is_directory(folder_of(PathPattern(text_ + "/x", "").for_stem("{stem}")), ignored)) {
    text_ += '/';
  }
  if (text_.ends_with('/')) text_ += by_clock ? "{name}-{time}.csv" : "{name}-{stem}.csv";
}

std::string TablePaths::pattern_of(const std::string& table) const {
  if (table.empty() || table == "." || table == ".." ||
      table.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    throw UsageError(fmt::format("a table named '{}' can have no file; give its stage another name", printable(table)));
  }
  const std::string literal = literal_pattern(table, output_wildcards);
  std::string pattern = text_;
  for (std::size_t at = 0; (at = pattern.find(name_mark, at)) != std::string::npos; at += literal.size()) {
    pattern.replace(at, name_mark.size(), literal);
  }
  return pattern;
}

std::string TablePaths::path_of(const std::string& table, const OutputName& name) const {
  return PathPattern(pattern_of(table), ".csv").path_of(name);
}

void TablePaths::check_tells_apart(const std::vector<std::string>& tables) const {
  if (tables.empty()) refuse_no_tables();
  if (tables.size() == 1 || text_.find(name_mark) != std::string::npos) return;
  throw UsageError(fmt::format("the tables {} would share a file; put {{name}} in output.tables",
                               printable(fmt::format("{}", fmt::join(tables, ", ")))));
}

void refuse_no_tables() {
  throw UsageError("output.tables is set, but no stage makes a table; add stats, detect or bad_vectors");
}

Lineage joint_lineage(Lineage main, const std::vector<std::string>& tables) {
  std::optional<Lineage> first;
  const bool agree = std::ranges::all_of(tables, [&](const std::string& path) {
    const std::optional<Lineage> own = read_lineage(path);
    if (!first) first = own;
    return own && own->whole == main.whole && own->beyond == first->beyond;
  });
  if (agree) return first.value_or(main);
  main.whole = main.settings = 0;
  return main;
}

}  // namespace framepipe
