#include "io/hdf5/api.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "io/hdf5/filters.hpp"

namespace framepipe::hdf5 {
namespace {

/// 64 Pi values. Sizes in bytes, and products of indices with them, then stay within 64 bits.
constexpr hsize_t most_values = hsize_t{1} << 56U;

/// Turns HDF5's printing of errors off on this thread, and then puts back whatever the host program had set.
class Silence {
 public:
  Silence() {
#ifndef H5_NO_DEPRECATED_SYMBOLS
    unsigned is_modern = 1;
    has_old_handler_ = H5Eauto_is_v2(H5E_DEFAULT, &is_modern) >= 0 && is_modern == 0;
    if (has_old_handler_) H5Eget_auto1(&old_handler_, &data_);
#endif
    if (!has_old_handler_) H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }

  ~Silence() {
    H5Eclear2(H5E_DEFAULT);  // Errors that are left on another thread keep HDF5 from closing at exit.
    H5Eset_auto2(H5E_DEFAULT, handler_, data_);
#ifndef H5_NO_DEPRECATED_SYMBOLS
    if (has_old_handler_) H5Eset_auto1(old_handler_, data_);
#endif
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  H5E_auto2_t handler_ = nullptr;
  herr_t (*old_handler_)(void*) = nullptr;  ///< From the interface of HDF5 1.6.
  bool has_old_handler_ = false;
  void* data_ = nullptr;
};

struct Library {
  std::recursive_mutex mutex;
  int locks = 0;
  std::optional<Silence> silence;
};

Library& library() {
  static Library instance;
  // A child of `fork` must not find HDF5 in the middle of another thread's call. It does not own the mutex.
  [[maybe_unused]] static const int guards_forks = pthread_atfork(
      [] { instance.mutex.lock(); }, [] { instance.mutex.unlock(); }, [] { std::construct_at(&instance.mutex); });
  return instance;
}

}  // namespace

Lock::Lock() {
  library().mutex.lock();
  if (library().locks++ == 0) library().silence.emplace();
}

Lock::~Lock() {
  if (--library().locks == 0) library().silence.reset();
  library().mutex.unlock();
}

void read_values(const Node& dataset, hid_t type, void* into, hid_t memory, hid_t selection) {
  const Lock lock;
  const auto read = [&] { return H5Dread(dataset.id(), type, memory, selection, H5P_DEFAULT, into); };
  if (read() >= 0) return;
  lend_codecs();
  check(read(), dataset);
}

std::vector<std::string> last_errors() {
  std::vector<std::string> errors;
  const auto collect = [](unsigned, const H5E_error2_t* error, void* list) -> herr_t {
    if (error->desc != nullptr) static_cast<std::vector<std::string>*>(list)->emplace_back(error->desc);
    return 0;
  };
  if (H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, collect, &errors) < 0 || errors.empty()) return {"no reason given"};
  return errors;
}

Handle::Handle(const Handle& other) : id_(other.id_) {
  if (id_ < 0) return;
  const Lock lock;
  H5Iinc_ref(id_);
}

Handle::~Handle() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);  // Failed writes are not lost here: the driver keeps them for WritableFile.
}

Values::Values(Handle type, Index count)
    : type_(std::move(type)),
      space_(make_space({count})),
      item_bytes_(H5Tget_size(type_)),
      bytes_(item_bytes_ * static_cast<std::size_t>(std::max<Index>(count, 1))) {}

Values::~Values() {
  const Lock lock;
  reclaim(type_, space_, bytes_.data());
}

Handle make_space(const Dims& dims) {
  if (dims.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(dims.size()), to_sizes(dims).data(), nullptr));
}

Dims dims_of_space(hid_t space, const Node& node) {
  if (check(H5Sget_simple_extent_type(space), node) == H5S_NULL) return {0};
  std::vector<hsize_t> sizes(static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space), node)));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr), node);
  hsize_t values = 1;
  for (const hsize_t size : sizes) {
    if (size > most_values / values) {
      node.fail(
          "declares a shape of over 2^56 values, too large for any disk. The file is damaged or was never filled.");
    }
    values *= std::max<hsize_t>(size, 1);
  }
  return {sizes.begin(), sizes.end()};
}

Handle select_box(const Node& dataset, const Dims& corner, const Dims& counts, const Dims& steps) {
  Handle space = own(H5Dget_space(dataset.id()), dataset);
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, to_sizes(corner).data(),
                            steps.empty() ? nullptr : to_sizes(steps).data(), to_sizes(counts).data(), nullptr),
        dataset);
  return space;
}

Handle copy_type_of(const Node& dataset) { return own(H5Tcopy(own(H5Dget_type(dataset.id()), dataset)), dataset); }

std::optional<Link> read_link(const Node& group, const std::string& path) {
  const Lock lock;
  H5L_info_t info{};
  if (!group || H5Lget_info(group.id(), path.c_str(), &info, H5P_DEFAULT) < 0 || info.type == H5L_TYPE_HARD) {
    return std::nullopt;
  }
  std::vector<char> content(info.u.val_size + 1);
  check(H5Lget_val(group.id(), path.c_str(), content.data(), info.u.val_size, H5P_DEFAULT), group);
  if (info.type != H5L_TYPE_EXTERNAL) return Link{"", content.data()};
  const char* file = nullptr;
  const char* object = nullptr;
  check(H5Lunpack_elink_val(content.data(), info.u.val_size, nullptr, &file, &object), group);
  return Link{file, object};
}

}  // namespace framepipe::hdf5
