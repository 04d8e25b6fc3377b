#include "pipeline/batch/strays.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "io/posix.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;

/// "p#.h#" for "raw/p03.h5".
std::string name_pattern(const std::string& path) {
  std::string pattern;
  for (const char c : fs::path(path).filename().string()) {
    const char symbol = c >= '0' && c <= '9' ? '#' : c;
    if (symbol != '#' || !pattern.ends_with('#')) pattern += symbol;
  }
  return pattern;
}

void mark_odd_names(std::vector<Part>& parts) {
  std::map<std::string, Index> uses;
  Index most = 0;
  for (const Part& part : parts) most = std::max(most, ++uses[name_pattern(part.path)]);
  for (Part& part : parts) {
    const Index alike = uses[name_pattern(part.path)];
    part.odd_name = alike < most || alike == 1;
  }
}

/// A few small pieces of a file, or of a folder's largest, which tell most files apart without reading them.
std::string glance_at(const Part& part) {
  constexpr Index pieces = 4;
  constexpr Index piece_bytes = 256;
  const auto size = [](const auto& file) { return file.second.regular ? file.second.bytes : 0; };
  const auto& [path, stamp] =
      part.files[0].second.regular ? part.files[0] : *std::ranges::max_element(part.files, {}, size);
  std::ifstream file(path, std::ios::binary);
  std::string bytes(pieces * piece_bytes, '\0');
  for (Index i = 0; i < pieces; ++i) {
    file.seekg(stamp.bytes / (pieces + 1) * (i + 1)).read(bytes.data() + i * piece_bytes, piece_bytes);
  }
  return bytes;
}

/// Measured samples hold most byte values, while silence and HDF5's own records hold few.
bool looks_like_noise(const std::string& bytes) { return std::set(bytes.begin(), bytes.end()).size() > 128; }

bool same_bytes(const std::string& a, const std::string& b) {
  std::array files{std::ifstream(a, std::ios::binary), std::ifstream(b, std::ios::binary)};
  std::array<std::string, 2> pieces;
  while (files[0] && files[1] && pieces[0] == pieces[1]) {
    check_interrupt();
    for (std::size_t i = 0; i < files.size(); ++i) {
      pieces.at(i).assign(1 << 16, '\0');
      files.at(i).read(pieces.at(i).data(), std::ssize(pieces.at(i)));
    }
  }
  return files[0].eof() && files[1].eof() && pieces[0] == pieces[1];
}

std::set<fs::path> names_in(const fs::path& folder, std::error_code& error) {
  std::set<fs::path> names;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (std::error_code unknown; entry->is_symlink(unknown) || !entry->is_directory(unknown)) {
      names.insert(entry->path().lexically_relative(folder));
    }
  }
  return names;
}

/// Of two files, or of two folders.
bool same_content(const fs::path& a, const fs::path& b) {
  if (same_file(a, b)) return true;
  std::error_code error;
  if (!fs::is_directory(a, error)) return same_bytes(a, b);
  std::error_code other_error;
  const std::set<fs::path> names = names_in(a, error);
  if (names != names_in(b, other_error) || error || other_error) return false;
  return std::ranges::all_of(names, [&](const fs::path& name) { return same_bytes(a / name, b / name); });
}

/// Equal files hold other samples if these lie in other files beside each.
bool same_other_files(const Part& a, const Part& b) {
  return std::equal(a.files.begin() + 1, a.files.end(), b.files.begin() + 1, b.files.end(),
                    [](const auto& one, const auto& other) { return same_content(one.first, other.first); });
}

bool is_link(const Part& a, const Part& b) {
  return a.files[0].second == b.files[0].second && same_file(a.path, b.path);
}

/// The places in `parts`, with those first that should stay if another repeats them.
std::vector<std::size_t> by_precedence(const std::vector<Part>& parts) {
  std::vector<std::tuple<bool, bool, std::size_t, std::size_t>> ranks;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::error_code ignored;
    const Part& part = parts[i];
    const bool numbered = fs::path(part.path).stem().string().find_first_of("0123456789") != std::string::npos;
    const std::size_t oddness = !part.odd_name ? 0 : numbered ? part.path.size() : SIZE_MAX;
    ranks.emplace_back(part.odd_name, fs::is_symlink(part.path, ignored), oddness, i);
  }
  std::ranges::sort(ranks);
  std::vector<std::size_t> order(ranks.size());
  std::ranges::transform(ranks, order.begin(), [](const auto& rank) { return std::get<3>(rank); });
  return order;
}

}  // namespace

bool is_named_after_neighbour(const std::vector<std::string>& paths, std::size_t place) {
  if (place == 0 || place + 1 >= paths.size()) return false;
  const std::string usual = name_pattern(paths[place - 1]);
  if (usual != name_pattern(paths[place + 1]) || usual == name_pattern(paths[place])) return false;
  const std::string own = stem_of(paths[place]);
  return own.starts_with(stem_of(paths[place - 1])) || own.starts_with(stem_of(paths[place + 1]));
}

std::vector<Stray> set_aside_strays(std::vector<Part>& parts) {
  mark_odd_names(parts);
  using Likeness = std::tuple<Index, std::optional<std::int64_t>, double>;
  const auto likeness = [](const Part& part) { return Likeness{part.bytes, part.start_time, part.axis().start}; };
  std::map<Likeness, std::size_t> alike;
  for (const Part& part : parts) ++alike[likeness(part)];

  // Files that do not say when they start may be equal by chance, as silent ones are, or a test signal in all.
  const std::size_t few = std::max<std::size_t>(parts.size() / 2, 1);
  std::vector<Digest> glances(parts.size());
  std::vector<bool> noisy(parts.size());
  std::map<Digest, std::size_t> same_glance;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (alike[likeness(parts[i])] == 1) continue;
    const std::string glance = glance_at(parts[i]);
    glances[i] = Fingerprint().add(glance).value();
    noisy[i] = looks_like_noise(glance);
    ++same_glance[glances[i]];
  }

  std::vector<Stray> strays;
  std::vector<bool> aside(parts.size());
  std::map<std::pair<Likeness, Digest>, std::vector<const Part*>> kept;
  for (const std::size_t place : by_precedence(parts)) {
    const Part& part = parts[place];
    if (alike[likeness(part)] == 1) continue;
    const bool may_be_copy =
        part.odd_name || alike[likeness(part)] <= few || (noisy[place] && same_glance[glances[place]] <= few);
    std::vector<const Part*>& candidates = kept[{likeness(part), glances[place]}];
    const auto original = std::ranges::find_if(candidates, [&](const Part* other) {
      return is_link(*other, part) ||
             (may_be_copy && same_content(other->path, part.path) && same_other_files(*other, part));
    });
    if (original == candidates.end()) {
      candidates.push_back(&part);
      continue;
    }
    strays.push_back({part.path, (*original)->path, is_link(**original, part)});
    aside[place] = true;
  }

  std::vector<Part> others;
  others.reserve(parts.size() - strays.size());
  bool hole = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    hole = hole || parts[i].follows_hole;
    if (!aside[i]) others.emplace_back(std::move(parts[i])).follows_hole = std::exchange(hole, false);
  }
  parts = std::move(others);
  return strays;
}

}  // namespace framepipe
