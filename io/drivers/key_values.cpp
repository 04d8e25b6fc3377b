#include "io/drivers/key_values.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/fields.hpp"
#include "io/text/words.hpp"

namespace framepipe {

KeyValues::KeyValues(const OpenFile& file, char separator) : path_(file.path) {
  const std::string text = read_text(file);
  for (const std::string_view line : split(text, "\r\n")) {
    const std::size_t at = line.find(separator);
    if (at != std::string_view::npos)
      values_.emplace(lower_case(trimmed(line.substr(0, at))), trimmed(line.substr(at + 1)));
  }
}

std::string KeyValues::text(const std::string& key) const {
  const auto found = values_.find(lower_case(key));
  return found == values_.end() ? "" : found->second;
}

std::optional<double> KeyValues::number(const std::string& key) const {
  const std::string written = text(key);
  // Instruments write numbers in the locale of their computer.
  const std::optional<double> value = parse_number(written, written.find(',') == std::string::npos ? '.' : ',');
  if (!value && !written.empty()) refuse_damaged(path_, fmt::format("{} is '{:.40}', not a number", key, written));
  return value;
}

std::optional<Index> KeyValues::count(const std::string& key) const {
  const std::optional<double> value = number(key);
  if (value && !as_count(value)) refuse_damaged(path_, fmt::format("{} cannot be {}", key, *value));
  return as_count(value);
}

Index KeyValues::required_count(const std::string& key) const {
  const std::optional<Index> value = count(key);
  if (!value) refuse_damaged(path_, "it does not state " + key);
  return *value;
}

void compare_traces(const std::string& path, Index traces, const KeyValues& header, const std::string& key,
                    claims::Description& found) {
  const Index stated = header.count(key).value_or(traces);
  const std::string both = fmt::format("it holds {} traces, and {} in {} is {}", traces, key, header.path(), stated);
  if (traces < stated) refuse_truncated(path, both);
  if (traces > stated) found.notes.push_back(both + "; all are read");
}

}  // namespace framepipe
