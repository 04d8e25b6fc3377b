#include "io/write/rights.hpp"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <tuple>

#include "base/function_ref.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {
namespace {

constexpr const char* access_list = "system.posix_acl_access";
constexpr unsigned all_rights = 7;

/// For calls that tell the size when given no buffer. Nothing if they fail.
std::optional<std::string> fetched(FunctionRef<ssize_t(char*, std::size_t)> call) {
  const ssize_t size = call(nullptr, 0);
  if (size < 0) return std::nullopt;
  std::string bytes(static_cast<std::size_t>(size), '\0');
  if (call(bytes.data(), bytes.size()) != size) return std::nullopt;
  return bytes;
}

std::optional<std::string> extended_attribute(const std::string& path, const char* name) {
  return fetched([&](char* into, std::size_t size) { return ::getxattr(path.c_str(), name, into, size); });
}

/// Those whom the group bits of a file's mode speak of.
struct Audience {
  gid_t group = 0;
  /// From an access control list: the kind, id and rights of the owning group and of named users and groups.
  std::vector<std::tuple<unsigned, unsigned, unsigned>> entries;
  bool operator==(const Audience&) const = default;
};

Audience audience_of(gid_t group, const std::optional<std::string>& stored_list) {
  Audience audience{group};
  const std::string list = stored_list.value_or("");
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= list.size(); at += sizeof entry) {
    std::memcpy(&entry, list.data() + at, sizeof entry);
    const unsigned kind = le16toh(entry.e_tag);
    if (kind != ACL_USER && kind != ACL_GROUP && kind != ACL_GROUP_OBJ) continue;
    audience.entries.emplace_back(kind, le32toh(entry.e_id), le16toh(entry.e_perm));
  }
  return audience;
}

struct Rights {
  mode_t mode = 0;
  Audience audience;

  unsigned of_everyone() const {
    unsigned least = mode >> 3U & mode & all_rights;
    for (const auto& [kind, id, rights] : audience.entries) least &= rights;
    return least;
  }
};

std::optional<Rights> rights_of(const std::string& input) {
  const std::string path = is_standard_stream(input) ? "/dev/stdin" : input;
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) return std::nullopt;
  return Rights{status.st_mode, audience_of(status.st_gid, extended_attribute(path, access_list))};
}

Audience audience_of(const Descriptor& file) {
  struct stat status {};
  if (::fstat(file.number(), &status) != 0) status.st_gid = static_cast<gid_t>(-1);
  return audience_of(status.st_gid, fetched([&](char* into, std::size_t size) {
                       return ::fgetxattr(file.number(), access_list, into, size);
                     }));
}

void copy_extended_attribute(const std::string& from, const Descriptor& to, const char* name) {
  if (const auto value = extended_attribute(from, name))
    ::fsetxattr(to.number(), name, value->data(), value->size(), 0);
}

}  // namespace

unsigned public_rights(const std::vector<std::string>& inputs) {
  unsigned least = all_rights;
  for (const std::string& input : inputs) {
    if (const std::optional<Rights> rights = rights_of(input)) least &= rights->of_everyone();
  }
  return least;
}

mode_t allowed_mode(const Descriptor& file, const std::vector<std::string>& inputs) {
  const Audience audience = audience_of(file);
  mode_t allowed = mode_for_all(all_rights);
  for (const std::string& input : inputs) {
    const std::optional<Rights> rights = rights_of(input);
    // Anyone at all may be in another group.
    if (rights) allowed &= rights->audience == audience ? rights->mode : mode_for_all(rights->of_everyone());
  }
  return allowed;
}

bool take_over_rights(const Descriptor& file, const std::string& old) {
  struct stat status {};
  struct stat own {};
  if (::lstat(old.c_str(), &status) != 0 || ::fstat(file.number(), &own) != 0) return false;
  if ((status.st_mode & S_IFMT) != (own.st_mode & S_IFMT)) return false;
  const Rights rights{status.st_mode, audience_of(status.st_gid, extended_attribute(old, access_list))};
  const bool same_owners = ::fchown(file.number(), status.st_uid, status.st_gid) == 0;
  const bool same_group = same_owners || ::fchown(file.number(), static_cast<uid_t>(-1), status.st_gid) == 0;

  const std::string names =
      fetched([&](char* into, std::size_t size) { return ::listxattr(old.c_str(), into, size); }).value_or("");
  for (const char* name = names.c_str(); name < names.c_str() + names.size(); name += std::strlen(name) + 1) {
    if (std::strcmp(name, access_list) != 0) copy_extended_attribute(old, file, name);
  }
  // This one comes last, as it may take away the right to set the others. The folder may have given its own.
  ::fremovexattr(file.number(), access_list);
  if (same_group) copy_extended_attribute(old, file, access_list);

  mode_t mode = status.st_mode & (same_owners ? ALLPERMS : ACCESSPERMS);
  if (audience_of(file) != rights.audience) mode &= S_IRWXU | mode_for_all(rights.of_everyone());
  ::fchmod(file.number(), mode);  // Some file systems have no modes.
  return true;
}

}  // namespace framepipe
