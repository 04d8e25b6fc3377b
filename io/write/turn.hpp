// Runs that would make the same outputs take turns, as overlapping cron jobs must.
#pragma once

#include <string>

#include "io/posix.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {

/// Waits until no other run on this machine has the turn of that `name` in the folder of `path`, and then holds it.
/// It is a lock on the folder, so even a kill leaves nothing. A folder that cannot be locked gives the turn at once.
class Turn {
 public:
  /// It takes one of so many equal `shares` of the turn, and waits only for those that overlap it.
  Turn(const std::string& path, const std::string& name, Index share, Index shares);

 private:
  FolderUse folders_;
  Descriptor folder_;
};

}  // namespace framepipe
