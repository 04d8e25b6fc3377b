#include "pipeline/watch/arrivals.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "io/posix.hpp"
#include "io/recordings.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;
using namespace std::literals;

constexpr std::size_t most_latest = 64;
constexpr std::size_t checked_in_turn = 64;
constexpr auto coarsest_tick = 1100ms;

/// Opening it makes a network file system ask its server.
FileStamp stamp_of_folder(const std::string& path) {
  return stamp_of(Descriptor(::open((path + ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).number());
}

/// The next few keys after `turn`, which moves on.
template <class Map>
std::vector<std::string> next_in_turn(const Map& map, std::string& turn) {
  std::vector<std::string> keys;
  for (auto entry = map.upper_bound(turn); keys.size() < std::min(map.size(), checked_in_turn); ++entry) {
    if (entry == map.end()) entry = map.begin();
    keys.push_back(turn = entry->first);
  }
  return keys;
}

}  // namespace

Arrivals::Arrivals(const std::vector<GivenPath>& paths, bool raw) : raw_(raw) {
  for (const GivenPath& given : paths) {
    const InputPattern& pattern = patterns_.emplace_back(input_pattern(given, raw));
    folders_[pattern.folder].rests.insert({&pattern});
  }
}

Arrivals::Changes Arrivals::look() {
  std::set<std::string> folders;
  for (const InputPattern& pattern : patterns_) folders.insert(pattern.folder);
  for (const std::string& path : latest_) {
    for (std::size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      folders.insert(path.substr(0, end + 1));
    }
  }
  std::vector<std::string> files = next_in_turn(files_, file_turn_);
  files.insert(files.end(), latest_.begin(), latest_.end());
  for (std::string& path : next_in_turn(folders_, folder_turn_)) folders.insert(std::move(path));

  for (const std::string& path : folders) check_folder(path);
  for (const std::string& path : files) check_file(path);
  if (latest_.size() > most_latest) latest_.erase(latest_.begin(), latest_.end() - most_latest);
  return std::exchange(changes_, {});
}

bool Arrivals::has_changed(const std::string& path) {
  check_file(path);
  return changes_.changed.contains(path);
}

void Arrivals::check_folder(const std::string& path) {
  const auto found = folders_.find(path);
  if (found == folders_.end()) return;
  Folder& folder = found->second;
  const auto now = std::chrono::steady_clock::now();
  if (const FileStamp stamp = stamp_of_folder(path); std::exchange(folder.stamp, stamp) != stamp) {
    folder.again = now + coarsest_tick;
    latest_.push_back(path);
  } else if (folder.again && *folder.again <= now) {
    folder.again.reset();
  } else {
    return;
  }
  list(path, folder);
}

void Arrivals::list(const std::string& path, Folder& folder) {
  const std::uint64_t listing = ++listings_;
  std::vector<std::string> fresh;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir((path + ".").c_str()), ::closedir);
  while (entries) {
    errno = 0;
    const dirent* entry = ::readdir(entries.get());
    if (entry == nullptr) break;
    if (entry->d_name == "."sv || entry->d_name == ".."sv) continue;
    Name& name = folder.names[entry->d_name];
    if (name.listing == 0 || name.inode != entry->d_ino) fresh.emplace_back(entry->d_name);
    name = {entry->d_ino, listing};
  }
  // A server that does not answer has not lost the files.
  if (errno != 0 && errno != ENOENT) {
    folder.stamp = {};
  } else {
    std::erase_if(folder.names, [&](const auto& name) {
      if (name.second.listing != listing) remove_below(path + name.first);
      return name.second.listing != listing;
    });
  }
  std::ranges::sort(fresh);
  for (const std::string& name : fresh) add_entry(path, name, folder.rests);
  // A folder may become one recording, once its header is there.
  add_recording(path.substr(0, path.size() - 1), folder.rests);
}

void Arrivals::add_entry(const std::string& folder, const std::string& name, const PatternRests& rests) {
  check_interrupt();
  const std::string path = folder + name;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  PatternRests below = rests_after(rests, folder, name, is_folder);
  if (!is_folder || below.empty()) return add_recording(path, below);
  folders_[path + '/'].rests.merge(below);
  check_folder(path + '/');
}

void Arrivals::add_recording(const std::string& path, const PatternRests& rests) {
  std::error_code ignored;
  if (std::ranges::none_of(rests, &PatternRest::is_done) || (fs::is_directory(path, ignored) && !is_container(path)))
    return;
  const std::string main = raw_ ? path : main_file(path);
  const auto takes_any = [](const PatternRest& rest) { return rest.is_done() && !rest.pattern->whole_folder; };
  if (std::ranges::none_of(rests, takes_any) && !is_taken_from_folder(path, raw_) && !is_taken_from_folder(main, raw_))
    return;
  files_[main] = {};
  check_file(main);
}

void Arrivals::check_file(const std::string& path) {
  const auto found = files_.find(path);
  if (found == files_.end()) return;
  const FileStamp stamp = stamp_of(path);
  if (stamp == FileStamp{} || std::exchange(found->second, stamp) == stamp) return;
  changes_.changed.insert(path);
  changes_.gone.erase(path);
  latest_.push_back(path);
}

void Arrivals::remove_below(const std::string& path) {
  const auto remove_file = [&](auto entry) {
    changes_.gone.insert(entry->first);
    changes_.changed.erase(entry->first);
    return files_.erase(entry);
  };
  if (const auto entry = files_.find(path); entry != files_.end()) remove_file(entry);
  const std::string first = path + '/';
  const std::string past = path + static_cast<char>('/' + 1);
  for (auto entry = files_.lower_bound(first); entry != files_.end() && entry->first < past;)
    entry = remove_file(entry);
  folders_.erase(folders_.lower_bound(first), folders_.lower_bound(past));
}

}  // namespace framepipe
