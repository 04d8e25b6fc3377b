// The one header that includes HDF5. It hides what differs between versions 1.10 and 2.x, and shortens common calls.
#pragma once

#include <hdf5.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

/// Held around every HDF5 call, since thread safety is a build option of the library. It may be nested.
/// While one is held HDF5 prints no errors, and `last_errors` has them.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

/// HDF5's own words for the last failure on this thread, innermost cause first. Call it before any other HDF5 call.
std::vector<std::string> last_errors();

/// Returns a result that is not negative. Otherwise throws a RunError that says what could not be done to `node`.
template <class Result>
Result check(Result result, const Node& node, const char* action = "read") {
  if (static_cast<std::int64_t>(result) < 0) node.fail_in_library(action);
  return result;
}

/// Likewise, and takes ownership.
inline Handle own(hid_t id, const Node& node, const char* action = "read") { return Handle(check(id, node, action)); }

/// H5Dread, with our codecs if the library turns out to lack them.
void read_values(const Node& dataset, hid_t type, void* into, hid_t memory = H5S_ALL, hid_t selection = H5S_ALL);

inline std::vector<hsize_t> to_sizes(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// Equal for all links to one object.
inline herr_t get_identity(hid_t object, Identity& identity) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  const herr_t status = H5Oget_info3(object, &info, H5O_INFO_BASIC);
  std::memcpy(&identity.second, &info.token, sizeof identity.second);
#else
  H5O_info_t info{};
  const herr_t status = H5Oget_info2(object, &info, H5O_INFO_BASIC);
  identity.second = info.addr;
#endif
  identity.first = info.fileno;
  return status;
}

inline herr_t read_chunk(hid_t dataset, const hsize_t* corner, std::uint32_t* skipped_filters, void* buffer,
                         [[maybe_unused]] std::size_t bytes) {
#if H5_VERSION_GE(2, 0, 0)
  return H5Dread_chunk2(dataset, H5P_DEFAULT, corner, skipped_filters, buffer, &bytes);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, corner, skipped_filters, buffer);
#endif
}

/// For HDF5 2's own complex types, the type of one part. Otherwise an invalid id.
inline hid_t complex_part([[maybe_unused]] hid_t type) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(type) == H5T_COMPLEX) return H5Tget_super(type);
#endif
  return H5I_INVALID_HID;
}

/// Frees the strings and sequences that a read allocated.
inline herr_t reclaim(hid_t type, hid_t space, void* buffer) {
#if H5_VERSION_GE(1, 12, 0)
  return H5Treclaim(type, space, H5P_DEFAULT, buffer);
#else
  return H5Dvlen_reclaim(type, space, H5P_DEFAULT, buffer);
#endif
}

#if H5_VERSION_GE(2, 0, 0)
using ExternalOffset = HDoff_t;
#else
using ExternalOffset = off_t;
#endif

inline void name_driver(H5FD_class_t& driver, const char* name) {
  driver.name = name;
#if H5_VERSION_GE(1, 14, 0)
  driver.value = 511;  // From the range that is free for private use.
#endif
}

/// Values of any type in memory, whose strings and sequences are freed with it.
class Values {
 public:
  Values(Handle type, Index count);
  ~Values();
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;

  hid_t type() const { return type_; }
  hid_t space() const { return space_; }
  std::byte* data() { return bytes_.data(); }
  std::byte* at(Index item) { return data() + static_cast<std::size_t>(item) * item_bytes_; }

 private:
  Handle type_;
  Handle space_;
  std::size_t item_bytes_;
  std::vector<std::byte> bytes_;
};

/// A scalar space for no dimensions.
Handle make_space(const Dims& dims);

/// Refuses shapes whose number of values would overflow.
Dims dims_of_space(hid_t space, const Node& node);

/// The space of `dataset` with `counts` points selected from `corner` on, `steps` apart if those are given.
Handle select_box(const Node& dataset, const Dims& corner, const Dims& counts, const Dims& steps = {});

/// A copy of a dataset's type. A named type itself belongs to its file, and cannot be used in another.
Handle copy_type_of(const Node& dataset);

/// Where a soft or external link leads.
struct Link {
  std::string file;  ///< Empty for a soft link.
  std::string object;
};

/// Nothing if `path` is absent, or a hard link.
std::optional<Link> read_link(const Node& group, const std::string& path);

/// For H5Literate and H5Aiterate2: adds each name to the vector of strings at `list`.
template <class Info>
herr_t collect_name(hid_t /*object*/, const char* name, const Info* /*info*/, void* list) {
  static_cast<std::vector<std::string>*>(list)->emplace_back(name);
  return 0;
}

}  // namespace framepipe::hdf5
