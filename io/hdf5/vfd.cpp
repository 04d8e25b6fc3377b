#include "io/hdf5/vfd.hpp"

#include <sys/file.h>

#include <cerrno>
#include <map>

#include "base/error.hpp"
#include "io/array/bytes.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/trail.hpp"

namespace framepipe::hdf5 {
namespace {

/// All of it is guarded by the library's lock.
struct DriverState {
  H5FD_class_t posix{};
  const void* decoy = nullptr;  ///< A read into this buffer only notes its address.
  std::optional<haddr_t> noted_address;
  bool nameless = false;
  std::map<int, int> write_errors;
};

DriverState& state() {
  static DriverState instance;
  return instance;
}

int descriptor_of(H5FD_t* file) {
  void* handle = nullptr;
  return state().posix.get_handle(file, H5P_DEFAULT, &handle) < 0 ? -1 : *static_cast<int*>(handle);
}

H5FD_t* open_and_note(const char* path, unsigned flags, hid_t access, haddr_t last_address) {
  H5FD_t* file = state().posix.open(path, flags, access, last_address);
  if (file != nullptr) Trail::add_file(path, descriptor_of(file));
  return file;
}

herr_t read_or_note(H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t address, std::size_t bytes, void* buffer) {
  if (buffer != state().decoy) return state().posix.read(file, kind, transfer, address, bytes, buffer);
  state().noted_address = address;
  return 0;
}

herr_t keep_error(H5FD_t* file, FunctionRef<herr_t()> action) {
  errno = 0;
  if (action() < 0) {
    const int error = errno == 0 ? EIO : errno;
    state().write_errors.emplace(descriptor_of(file), error);
  }
  return 0;
}

herr_t write_quietly(H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t address, std::size_t bytes,
                     const void* buffer) {
  return keep_error(file, [&] { return state().posix.write(file, kind, transfer, address, bytes, buffer); });
}

herr_t truncate_quietly(H5FD_t* file, hid_t transfer, hbool_t closing) {
  return keep_error(file, [&] { return state().posix.truncate(file, transfer, closing); });
}

/// Outputs are private until they are complete, so only readers lock. They fail only if a writer holds the file.
herr_t lock_if_possible(H5FD_t* file, hbool_t writing) {
  return writing || ::flock(descriptor_of(file), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK ? 0 : -1;
}

herr_t query_features(const H5FD_t* file, unsigned long* features) {
  const herr_t status = state().posix.query(file, features);
  // With this feature HDF5 resolves the file's real name.
  if (state().nameless) *features &= ~static_cast<unsigned long>(H5FD_FEAT_POSIX_COMPAT_HANDLE);
  return status;
}

hid_t register_driver() {
  // A driver's table of functions can only be had from a file that it opened.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5FD_t* probe = H5Pset_fapl_sec2(access) < 0 ? nullptr : H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
  if (probe == nullptr) return H5I_INVALID_HID;
  H5FD_class_t driver = state().posix = *probe->cls;
  if (H5FDclose(probe) < 0) return H5I_INVALID_HID;
  name_driver(driver, "framepipe");
  driver.terminate = nullptr;
  driver.open = open_and_note;
  driver.read = read_or_note;
  driver.write = write_quietly;
  driver.truncate = truncate_quietly;
  driver.lock = lock_if_possible;
  driver.unlock = nullptr;
  driver.query = query_features;
  return H5FDregister(&driver);
}

hid_t driver_id() {
  static const hid_t id = register_driver();
  return id;
}

/// Nothing if the chunk was never written. Its size alone does not tell: without filters, an absent one has a size too.
std::optional<ChunkPlace> pretend_to_read(const Node& dataset, const Dims& corner) {
  const std::vector<hsize_t> offsets = to_sizes(corner);
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset.id(), offsets.data(), &bytes) < 0 || bytes == 0) return std::nullopt;
  // Never touched, but of full size in case a version of HDF5 should copy into it.
  static Buffer decoy;
  if (decoy.size() < static_cast<Index>(bytes)) decoy = Buffer(static_cast<Index>(bytes));
  state().decoy = decoy.data();
  state().noted_address.reset();
  ChunkPlace place{.bytes = static_cast<Index>(bytes)};
  const herr_t status = read_chunk(dataset.id(), offsets.data(), &place.skipped_filters, decoy.data(), bytes);
  state().decoy = nullptr;
  return status < 0 ? std::nullopt : std::optional(place);
}

}  // namespace

Handle file_access() {
  const Lock lock;
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  if (driver_id() < 0 || H5Pset_driver(access, driver_id(), nullptr) < 0) {
    throw RunError("The HDF5 library did not start: " + last_errors().front());
  }
  return access;
}

std::optional<OpenFile> file_holding(const Node& node) {
  const Lock lock;
  const Handle file = own(H5Iget_file_id(node.id()), node);
  if (H5Pget_driver(own(H5Fget_access_plist(file), node)) != driver_id()) return std::nullopt;
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle), node);
  std::string path(static_cast<std::size_t>(check(H5Fget_name(file, nullptr, 0), node)), '\0');
  check(H5Fget_name(file, path.data(), path.size() + 1), node);
  return OpenFile{*static_cast<int*>(handle), path};
}

std::string path_holding(const Node& node) {
  const std::optional<OpenFile> file = file_holding(node);
  return file ? file->path : node.file();
}

bool has_chunk(const Node& dataset, const Dims& corner) {
  const Lock lock;
  return pretend_to_read(dataset, corner).has_value();
}

std::optional<ChunkPlace> locate_chunk(const Node& dataset, const Dims& corner) {
  const Lock lock;
  std::optional<ChunkPlace> place = pretend_to_read(dataset, corner);
  const std::optional<haddr_t> address = state().noted_address;
  if (!place || !address) return std::nullopt;
  place->offset = static_cast<Index>(*address);
  return place;
}

NamelessOpening::NamelessOpening() { state().nameless = true; }
NamelessOpening::~NamelessOpening() { state().nameless = false; }

int take_write_error(int descriptor) {
  const Lock lock;
  const auto entry = state().write_errors.extract(descriptor);
  return entry.empty() ? 0 : entry.mapped();
}

}  // namespace framepipe::hdf5
