#include "pipeline/batch/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "io/input.hpp"
#include "pipeline/config/wildcards.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view any_folders = "**";

/// Whether ** enters a folder. It follows no link, which could lead in a circle.
bool is_passed_through(const std::string& folder, const std::string& name) {
  std::error_code ignored;
  return !name.starts_with('.') && !fs::is_symlink(folder + name, ignored) && !is_container(folder + name);
}

void add_matches(const std::string& folder, const PatternRests& rests, std::vector<std::string>& paths) {
  std::error_code error;
  const auto visit = [&](const std::string& name, const fs::directory_entry& entry) {
    std::error_code ignored;
    const bool is_folder = entry.is_directory(ignored);
    PatternRests below = rests_after(rests, folder, name, is_folder);
    const bool matches = std::erase_if(below, std::mem_fn(&PatternRest::is_done)) > 0;
    if (matches && (!is_folder || is_container(folder + name))) paths.push_back(folder + name);
    if (is_folder && !below.empty()) add_matches(folder + name + '/', below, paths);
  };
  // A plain name needs no listing, which a folder may forbid.
  const std::string& part = rests.begin()->pattern->parts[rests.begin()->next];
  if (rests.size() == 1 && part.find_first_of(input_wildcards) == std::string::npos) {
    if (fs::exists(fs::symlink_status(folder + part, error))) visit(part, fs::directory_entry(folder + part, error));
    return;
  }
  for (fs::directory_iterator entry(folder + ".", error), end; entry != end; entry.increment(error)) {
    visit(entry->path().filename().string(), *entry);
  }
}

}  // namespace

InputPattern pattern_in(std::string folder, const std::string& below) {
  InputPattern pattern{std::move(folder)};
  for (const fs::path& part : fs::path(below)) {
    if (!part.empty()) pattern.parts.push_back(part.string());
  }
  if (!pattern.parts.empty() && pattern.parts.back() == any_folders) pattern.parts.emplace_back("*");
  return pattern;
}

PatternRests rests_after(const PatternRests& rests, const std::string& folder, const std::string& name,
                         bool is_folder) {
  PatternRests below;
  for (PatternRest rest : rests) {
    const std::vector<std::string>& parts = rest.pattern->parts;
    for (; !rest.is_done() && parts[rest.next] == any_folders; ++rest.next) {
      if (is_folder && is_passed_through(folder, name)) below.insert(rest);
    }
    if (!rest.is_done() && ::fnmatch(parts[rest.next].c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0) {
      below.insert({rest.pattern, rest.next + 1});
    }
  }
  return below;
}

std::vector<std::string> matches_of(const InputPattern& pattern) {
  std::vector<std::string> paths;
  if (!pattern.parts.empty()) add_matches(pattern.folder, {{&pattern}}, paths);
  std::ranges::sort(paths, natural_less);
  return paths;
}

}  // namespace framepipe
