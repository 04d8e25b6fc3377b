// The files that an input depends on, each with the stamp that it had when it was opened.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/file_stamp.hpp"
#include "io/posix.hpp"

namespace framepipe {

class WatchedFiles {
 public:
  /// Opens a file for as long as this lives, and watches it.
  OpenFile open(const std::string& path);

  /// For the input's own file, which someone else keeps open. It may be renamed or replaced meanwhile.
  void watch(const OpenFile& own);
  void watch(const std::string& path, const FileStamp& stamp);

  /// All but the input's own.
  std::vector<std::string> besides(const std::string& input) const;

  /// A file that was cut short or rewritten can read as plausible values, so this must follow the last read.
  void check_unchanged() const;

 private:
  std::vector<Descriptor> descriptors_;
  OpenFile own_;
  FileStamp own_stamp_;
  std::map<std::string, FileStamp> stamps_;
};

[[noreturn]] void refuse_changed_file(const std::string& name);

}  // namespace framepipe
