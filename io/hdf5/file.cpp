#include "io/hdf5/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/file_stamp.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/vfd.hpp"

namespace framepipe::hdf5 {
namespace {

bool mentions(const std::vector<std::string>& errors, const char* words) {
  return std::any_of(errors.begin(), errors.end(),
                     [&](const std::string& error) { return error.find(words) != std::string::npos; });
}

void require_regular_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    throw RunError(fmt::format("{}: cannot open: {}. Check the path.", path, error_text(errno)));
  }
  if (!S_ISREG(status.st_mode)) {
    throw RunError(fmt::format("{}: is a {}, not an HDF5 file. Name a file.", path,
                               S_ISDIR(status.st_mode) ? "folder" : "pipe or device"));
  }
}

std::string why_not_open(const std::string& path, const std::vector<std::string>& errors) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    const int error = errno;
    return fmt::format("cannot open: {}. {}", error_text(error),
                       error == EMFILE ? "Raise the limit (ulimit -n)." : "Check that you have permission to read it.");
  }
  if (::flock(file.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return "the file is locked: another program has it open for writing. Wait until that program closes it.";
  }
  if (mentions(errors, "already open for write")) {
    return "the file is marked as open for writing. Wait for its writer to finish; if that crashed, run `h5clear -s` "
           "on a copy.";
  }
  if (mentions(errors, "truncated file")) {
    return "the file is truncated: it is shorter than its header says. Copy it again, or wait until it is complete.";
  }
  if (mentions(errors, "signature not found")) {
    if (stamp_of(file.number()).bytes == 0) return "the file is empty. Copy it again, or wait until it is complete.";
    return "not an HDF5 file. Check the path, or convert the file to HDF5.";
  }
  return fmt::format("cannot open ({}). {}", printable(errors.front()),
                     sounds_too_new(errors) ? too_new_remedy
                                            : "The HDF5 file is truncated or damaged: copy it again from its source.");
}

}  // namespace

bool sounds_too_new(const std::vector<std::string>& errors) {
  return mentions(errors, "version number") || mentions(errors, "version out of bounds") ||
         mentions(errors, "unknown datatype class");
}

Node open_file(const std::string& path) {
  require_regular_file(path);
  const Lock lock;
  const Handle access = file_access();
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (!file.valid()) throw RunError(fmt::format("{}: {}", path, why_not_open(path, last_errors())));
  return {own(H5Gopen2(file, "/", H5P_DEFAULT), Node({}, path, "/"), "open"), path, "/"};
}

Index user_block_bytes(const Node& node) {
  const Lock lock;
  const Handle file = own(H5Iget_file_id(node.id()), node);
  hsize_t bytes = 0;
  check(H5Pget_userblock(own(H5Fget_create_plist(file), node), &bytes), node);
  return static_cast<Index>(bytes);
}

Handle creation_like(std::int64_t kind, const Node& model) {
  const Lock lock;
  Handle creation = own(H5Pcreate(kind), model);
  check(H5Pset_obj_track_times(creation, false), model);  // Equal results then give equal bytes.
  if (!model) return creation;
  const Handle old = own(H5Gget_create_plist(model.id()), model);
  unsigned links = 0;
  unsigned attributes = 0;
  check(H5Pget_link_creation_order(old, &links), model);
  check(H5Pget_attr_creation_order(old, &attributes), model);
  check(H5Pset_link_creation_order(creation, links), model);
  check(H5Pset_attr_creation_order(creation, attributes), model);
  return creation;
}

WritableFile::WritableFile(const std::string& location, const std::string& shown_path, const Node& model)
    : path_(shown_path), root_({}, shown_path, "/") {
  const Lock lock;
  const Handle access = file_access();
  // 1.8 allows large attributes; a bound of 1.10 keeps the file readable by every library still in use.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110), root_, "write");
  const Handle creation = creation_like(H5P_FILE_CREATE, model);
  if (model) check(H5Pset_userblock(creation, static_cast<hsize_t>(user_block_bytes(model))), root_, "write");
  const NamelessOpening nameless;
  file_ = own(H5Fcreate(location.c_str(), H5F_ACC_TRUNC, creation, access), root_, "write");
  root_ = Node(own(H5Gopen2(file_, "/", H5P_DEFAULT), root_, "write"), shown_path, "/");
  descriptor_ = file_holding(root_).value_or(OpenFile{}).descriptor;
}

WritableFile::~WritableFile() {
  const Lock lock;
  if (!file_.valid()) return;
  root_ = {};
  file_ = {};
  take_write_error(descriptor_);
}

void WritableFile::check_writes() const {
  if (const int error = take_write_error(descriptor_)) fail_to_write(path_, error);
}

void WritableFile::close() {
  const Lock lock;
  check_writes();
  check(H5Fflush(file_, H5F_SCOPE_LOCAL), root_, "write");
  root_ = {};
  const bool last_user = H5Fget_obj_count(file_, H5F_OBJ_ALL | H5F_OBJ_LOCAL) == 1;
  file_ = {};
  check_writes();
  if (!last_user) throw RunError(fmt::format("{}: internal error: the file is still in use", path_));
}

}  // namespace framepipe::hdf5
