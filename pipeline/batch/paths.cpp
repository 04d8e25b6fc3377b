#include "pipeline/batch/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "base/time.hpp"
#include "io/file_stamp.hpp"
#include "io/output.hpp"
#include "io/recordings.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"
#include "pipeline/config/wildcards.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view stem_mark = "{stem}";
constexpr std::string_view time_mark = "{time}";

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return !is_standard_stream(path) && fs::is_directory(path, ignored);
}

/// One that holds recordings, and is none itself.
bool is_plain_folder(const std::string& path) { return is_folder(path) && !is_container(path); }

/// The length of the leading folders that exist, such as the config's own. They are names, whatever they hold.
std::size_t literal_folders(const std::string& pattern) {
  std::size_t end = pattern.rfind('/') + 1;
  while (end > 1 && !is_folder(pattern.substr(0, end))) end = pattern.rfind('/', end - 2) + 1;
  return end;
}

/// The character that "[*]" or "[{]" at the start of `pattern` stands for.
std::optional<char> bracketed(std::string_view pattern) {
  const bool found = pattern.size() >= 3 && pattern[0] == '[' && pattern[2] == ']' &&
                     output_wildcards.find(pattern[1]) != std::string_view::npos;
  return found ? std::optional(pattern[1]) : std::nullopt;
}

/// "20260101T120000Z", with a fraction only where there is one.
std::string compact_time(std::int64_t instant) {
  std::string text = format_time(instant);
  std::erase_if(text, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + 'Z';
}

/// Fills in the placeholders. With `keep_bracketed` false, only the wildcards that are not in brackets remain.
std::string filled_in(std::string_view pattern, std::string_view stem, std::string_view time,
                      bool keep_bracketed = true) {
  std::string path;
  while (!pattern.empty()) {
    if (const std::optional<char> literal = bracketed(pattern)) {
      if (keep_bracketed) path += *literal;
      pattern.remove_prefix(3);
    } else if (pattern.starts_with(stem_mark)) {
      path += stem;
      pattern.remove_prefix(stem_mark.size());
    } else if (pattern.starts_with(time_mark)) {
      path += time;
      pattern.remove_prefix(time_mark.size());
    } else {
      path += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return path;
}

std::vector<std::string> recordings_in(const std::string& folder, bool raw) {
  std::vector<std::string> paths = matches_of(pattern_in((fs::path(folder) / "").string(), "*"));
  std::erase_if(paths, [&](const std::string& path) { return !is_taken_from_folder(path, raw); });
  if (paths.empty()) {
    throw RunError(fmt::format("{} holds no file that ends in {}; name the files with a pattern such as '{}'", folder,
                               taken_from_folders(raw), (fs::path(folder) / "*.out").string()));
  }
  return paths;
}

std::vector<std::string> expand(const GivenPath& given, bool raw) {
  const std::string path = given.location.resolve(given.text);
  if (raw ? is_folder(path) : is_plain_folder(path)) return recordings_in(path, raw);
  if (is_folder(path)) return {path.substr(0, std::max<std::size_t>(path.find_last_not_of('/') + 1, 1))};
  std::error_code ignored;
  if (given.text.find_first_of(input_wildcards) == std::string::npos || fs::exists(path, ignored)) return {path};
  std::vector<std::string> paths = matches_of(input_pattern(given, raw));
  if (path.ends_with('/') && !path.ends_with("**/")) std::erase_if(paths, std::not_fn(is_folder));
  if (paths.empty()) {
    throw RunError(
        fmt::format("no file matches {}; check the pattern (in a config it is relative to the config)", path));
  }
  return paths;
}

/// One name for each file, through links and "..", whether or not it exists yet.
std::string identity(const std::string& path) {
  if (is_standard_stream(path)) return path;
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : resolved.string();
}

}  // namespace

InputPattern input_pattern(const GivenPath& given, bool raw) {
  std::string path = given.location.resolve(given.text);
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  const bool literal = exists || given.text.find_first_of(input_wildcards) == std::string::npos;
  // A folder may be yet to come.
  const bool folder =
      exists ? (raw ? is_folder(path) : is_plain_folder(path)) : literal && !fs::path(path).has_extension();
  if (folder) return {(fs::path(path) / "").string(), {"*"}, true};
  path.erase(path.find_last_not_of('/') + 1);
  const std::size_t end = literal ? path.rfind('/') + 1 : literal_folders(path);
  return pattern_in(path.substr(0, end), literal_pattern(path.substr(end), literal ? input_wildcards : ""));
}

std::string stem_of(const std::string& input) {
  return is_standard_stream(input) ? "stdin" : fs::path(input).stem().string();
}

std::string absolute_path(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal().string();
}

std::vector<std::string> expand_inputs(const std::vector<GivenPath>& paths, bool raw) {
  std::vector<std::string> inputs;
  std::map<std::string, std::size_t> places;
  for (const GivenPath& given : paths) {
    for (std::string& path : expand(given, raw)) {
      const std::string main = absolute_path(raw ? path : main_file(path));
      const auto [place, fresh] = places.emplace(main, inputs.size());
      if (fresh) {
        inputs.push_back(std::move(path));
      } else if (absolute_path(path) == main && absolute_path(inputs[place->second]) != main) {
        inputs[place->second] = std::move(path);
      }
    }
  }
  return inputs;
}

PathPattern::PathPattern(std::string text, const char* extension, bool by_clock) : text_(std::move(text)) {
  if (names_folder_output(text_)) {
    text_.erase(text_.find_last_not_of('/') + 1);
  } else if (const std::string folder = filled_in(text_, stem_mark, time_mark); is_plain_folder(folder)) {
    text_ = (fs::path(literal_pattern(folder, output_wildcards)) / "").string();
  }
  if (text_.ends_with('/')) text_ += std::string(by_clock ? time_mark : stem_mark) + extension;
  const std::string name = fs::path(filled_in(text_, "x", "x", false)).filename().string();
  if (name.find('*') != std::string::npos || name.find('{') < name.find('}')) {
    throw UsageError(fmt::format(
        "{} is no usable output path; the placeholders are {{stem}}, the input's name, and {{time}}. For the "
        "characters themselves, write [*] and [{{]",
        text_));
  }
}

bool PathPattern::has_stem() const { return text_.find(stem_mark) != std::string::npos; }

bool PathPattern::has_time() const { return text_.find(time_mark) != std::string::npos; }

std::string PathPattern::path_of(const OutputName& name) const {
  return filled_in(text_, name.stem, name.time && has_time() ? compact_time(*name.time) : std::string(time_mark));
}

std::string PathPattern::fixed_part() const {
  return filled_in(text_.substr(0, std::min(text_.find(stem_mark), text_.find(time_mark))), "", "");
}

std::vector<std::string> PathPattern::existing() const {
  const std::string any(1, '\0');
  const std::string path = filled_in(text_, any, any + 'Z');
  const std::size_t end = path.rfind('/', path.find(any)) + 1;
  std::string below = literal_pattern(path.substr(end), input_wildcards);
  std::ranges::replace(below, '\0', '*');
  return matches_of(pattern_in(path.substr(0, end), below));
}

std::optional<std::int64_t> PathPattern::time_in(const std::string& path) const {
  const std::size_t mark = text_.find(time_mark);
  if (mark >= text_.find(stem_mark)) return std::nullopt;
  const std::size_t begin = std::min(filled_in(text_.substr(0, mark), "", "").size(), path.size());
  return parse_time(path.substr(begin, path.find('Z', begin) - begin));
}

void PathClaims::add_inputs(const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) owners_.emplace(identity(input), "");
}

void PathClaims::claim(const std::string& path, const std::string& input) {
  const std::string file = identity(path);
  const std::scoped_lock lock(mutex_);
  const std::string& owner = owners_.emplace(file, input).first->second;
  if (owner == input) return;
  if (owner.empty())
    throw UsageError(fmt::format("the output {} would replace an input; write to another folder", path));
  throw UsageError(
      fmt::format("{} and {} would both be written to {}, since they hold the same time; run them apart, "
                  "to different folders",
                  owner, input, path));
}

void check_outputs(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                   const std::string& why_not_in_place) {
  std::map<std::string, std::size_t> writer;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto [entry, fresh] = writer.emplace(identity(outputs[i]), i);
    if (fresh) continue;
    throw UsageError(fmt::format(
        "{} and {} would both be written to {}; put {{stem}} in the output path and give the inputs different names, "
        "or set input.continuous to join them",
        inputs[entry->second], inputs[i], outputs[i]));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto entry = writer.find(identity(inputs[i]));
    if (entry == writer.end() || is_standard_stream(inputs[i]) || (entry->second == i && why_not_in_place.empty()))
      continue;
    throw UsageError(fmt::format("the output {} would replace an input, {}; write to another folder",
                                 outputs[entry->second],
                                 why_not_in_place.empty() ? "which is still needed" : why_not_in_place));
  }
}

void check_apart(const std::string& option, const std::vector<std::string>& paths, const char* what,
                 const std::vector<std::string>& others) {
  if (paths.empty()) return;
  std::set<std::string> written;
  for (const std::string& path : paths) written.insert(identity(path));
  for (const std::string& other : others) {
    if (!written.contains(identity(other))) continue;
    throw UsageError(
        fmt::format("{} would replace {}, which is {} of this run; give it another path", option, other, what));
  }
}

void check_spares_companions(const std::vector<std::string>& inputs, const std::vector<std::string>& written) {
  std::map<std::string, std::string> by_recording;
  for (const std::string& path : written) {
    if (stamp_of(path).regular) by_recording.emplace(identity(main_file(path)), path);
  }
  for (std::size_t i = 0; i < inputs.size() && !by_recording.empty(); ++i) {
    const auto found = by_recording.find(identity(main_file(inputs[i])));
    if (found == by_recording.end() || same_file(found->second, inputs[i])) continue;
    throw UsageError(fmt::format("{} belongs to the input {}, and cannot be replaced; write to another file",
                                 found->second, inputs[i]));
  }
}

std::string picture_beside(const std::string& output) {
  // Only the usual extension is dropped, so that different outputs do not share a picture.
  return output.substr(0, output.size() - (output.ends_with(".h5") ? 3 : 0)) + ".png";
}

std::string folder_beside(const std::string& output) {
  if (is_standard_stream(output)) {
    std::error_code error;
    const fs::path temporary = fs::temp_directory_path(error);
    return error ? "." : temporary.string();
  }
  return existing_folder(output);
}

std::string scratch_beside(const std::string& given, const std::string& output) {
  return given.empty() ? folder_beside(output) : given;
}

void make_folder(const std::string& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw RunError(fmt::format("cannot create the folder {}: {}; choose another", folder, error.message()));
}

}  // namespace framepipe
