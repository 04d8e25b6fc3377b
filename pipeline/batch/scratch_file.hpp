#pragma once

#include <string>

#include "io/posix.hpp"

namespace framepipe {

/// Takes bytes out of memory. The file has no name, and exists from the first of them on.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& folder);

  /// Returns their offset.
  Index put(const void* bytes, Index size);
  void get(Index offset, void* bytes, Index size) const;

 private:
  OpenFile open() const { return {file_.number(), "a scratch file in " + folder_}; }

  std::string folder_;
  Descriptor file_;
  Index size_ = 0;
};

}  // namespace framepipe
