// Finds the inputs that have come, changed or gone. It asks rather than listens, as network file systems send no
// events.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/file_stamp.hpp"
#include "pipeline/batch/patterns.hpp"
#include "pipeline/config/config.hpp"

namespace framepipe {

/// A look costs the same however large the archive is, but for listing the folders that have changed: it checks what
/// changed last, and a few of the rest in turn.
class Arrivals {
 public:
  struct Changes {
    std::set<std::string> changed;  ///< The first look gives all that are there.
    std::set<std::string> gone;
  };

  /// `raw` is whether `input.raw` is set.
  Arrivals(const std::vector<GivenPath>& paths, bool raw);

  Changes look();
  /// Whether a file is no longer as the last look left it. The next look then has it.
  bool has_changed(const std::string& path);

 private:
  struct Name {
    ino_t inode = 0;
    std::uint64_t listing = 0;  ///< The last that had it.
  };
  struct Folder {
    PatternRests rests;
    FileStamp stamp;
    /// A change within the same tick of its clock would not show, so it is listed once more then.
    std::optional<std::chrono::steady_clock::time_point> again;
    std::unordered_map<std::string, Name> names;
  };

  void check_folder(const std::string& path);
  void list(const std::string& path, Folder& folder);
  void add_entry(const std::string& folder, const std::string& name, const PatternRests& rests);
  /// Takes what is at `path` if one of the rests is done.
  void add_recording(const std::string& path, const PatternRests& rests);
  void check_file(const std::string& path);
  void remove_below(const std::string& path);

  bool raw_;
  std::deque<InputPattern> patterns_;
  std::map<std::string, Folder> folders_;  ///< Their paths are empty or end in a slash.
  std::map<std::string, FileStamp> files_;
  std::deque<std::string> latest_;  ///< Files and folders.
  std::string folder_turn_;
  std::string file_turn_;
  std::uint64_t listings_ = 0;
  Changes changes_;
};

}  // namespace framepipe
