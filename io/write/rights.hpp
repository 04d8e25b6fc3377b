// Who may use a file that is written: nobody whom its inputs keep out, and the same people as the file it replaces.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "io/posix.hpp"

namespace framepipe {

/// The rights (4 read, 2 write) that all of `inputs` give to everyone. Only files and folders set a limit.
unsigned public_rights(const std::vector<std::string>& inputs);

/// The bits of a mode for group and others that the new `file` may have, if it is made from `inputs`.
mode_t allowed_mode(const Descriptor& file, const std::vector<std::string>& inputs);

/// The bits of a mode that give `rights` to group and others.
constexpr mode_t mode_for_all(unsigned rights) { return rights << 3U | rights; }

/// Gives `file` the owner, group, mode and extended attributes of the file at `old`, as far as the user may.
/// Returns false unless both are regular files, or both folders.
bool take_over_rights(const Descriptor& file, const std::string& old);

}  // namespace framepipe
