#include "io/watched_files.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe {

OpenFile WatchedFiles::open(const std::string& path) {
  const int number = descriptors_.emplace_back(open_to_read(path)).number();
  watch(path, stamp_of(number));
  return {number, path};
}

void WatchedFiles::watch(const OpenFile& own) {
  own_ = own;
  own_stamp_ = stamp_of(own.descriptor);
}

void WatchedFiles::watch(const std::string& path, const FileStamp& stamp) {
  if (own_.descriptor < 0 || stamp != own_stamp_) stamps_.emplace(path, stamp);
}

std::vector<std::string> WatchedFiles::besides(const std::string& input) const {
  std::vector<std::string> paths;
  for (const auto& [path, stamp] : stamps_) {
    if (path != input) paths.push_back(path);
  }
  return paths;
}

void WatchedFiles::check_unchanged() const {
  if (stamp_of(own_.descriptor) != own_stamp_) refuse_changed_file(own_.path);
  for (const auto& [path, stamp] : stamps_) {
    if (stamp_of(path) != stamp) refuse_changed_file(path);
  }
}

void refuse_changed_file(const std::string& name) {
  throw RunError(
      fmt::format("{}: the file changed while it was read. Run again once it is complete.", printable(name)));
}

}  // namespace framepipe
