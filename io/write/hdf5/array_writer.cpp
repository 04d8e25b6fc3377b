#include "io/write/hdf5/array_writer.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/bytes.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;

/// Mapped pages count as resident memory, so each thread maps only this much at a time.
constexpr Index window_bytes = Index{2} << 20;
constexpr Index least_mapped_bytes = Index{64} << 10;
constexpr Index page_gap = 4096;

constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack.

/// Whether room that `fallocate` reserved is certain to be there. On copy-on-write and network file systems it is
/// not, and a store to a mapped page could raise SIGBUS.
bool keeps_reservations(const OpenFile& file) {
  struct statfs system {};
  if (::fstatfs(file.descriptor, &system) != 0) return false;
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC;
}

class Window {
 public:
  Window(const OpenFile& file, Index offset, Index bytes)
      : lead_(offset % ::sysconf(_SC_PAGESIZE)),
        length_(static_cast<std::size_t>(lead_ + bytes)),
        base_(::mmap(nullptr, length_, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor, offset - lead_)) {}
  ~Window() {
    if (base_ != MAP_FAILED) ::munmap(base_, length_);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  /// Faults all pages in at once, which is faster than one by one. Old kernels say EINVAL, and fault on demand.
  bool prepare() const {
    return base_ != MAP_FAILED && (::madvise(base_, length_, populate_write) == 0 || errno == EINVAL);
  }
  std::byte* data() const { return static_cast<std::byte*>(base_) + lead_; }

 private:
  Index lead_;
  std::size_t length_;
  void* base_;
};

class ContiguousWriter final : public ArrayWriter {
 public:
  ContiguousWriter(OpenFile file, bool sync, Index offset, const Slab& array)
      : file_(std::move(file)), sync_(sync), offset_(offset), array_(array) {}

  void write(const Slab& from) override {
    const bool unbroken = array_.span_of(from) == from.bytes();
    // Mapping saves a call for each short run. For one long run it loses to `pwrite`, even on 16 threads.
    const bool map = !unbroken && reserve();
    const SlabGrid pieces = cut_by_storage(from, array_, window_bytes, map ? page_gap : 0);
    const Index piece_cost = array_.span_of(pieces[pieces.size() / 2]) + page_gap;
    const Index grain = map ? std::max<Index>(window_bytes / piece_cost, 1) : pieces.size();
    parallel_ranges(pieces.size(), grain, [&](Range numbers) {
      for (Index i = numbers.begin; i < numbers.end; ++i) {
        check_interrupt();
        if (!map || !write_mapped(pieces[i])) write_runs(pieces[i]);
      }
    });
    // Starts the disk early, so that the final flush has little left to wait for.
    if (sync_ && unbroken && from.bytes() >= window_bytes) {
      ::sync_file_range(file_.descriptor, offset_ + array_.offset_of(from), from.bytes(), SYNC_FILE_RANGE_WRITE);
    }
  }

 private:
  bool reserve() {
    const std::lock_guard lock(reserving_);
    if (!reserved_) {
      reserved_ = keeps_reservations(file_) && ::fallocate(file_.descriptor, 0, offset_, array_.bytes()) == 0;
    }
    return *reserved_;
  }

  bool write_mapped(const Slab& piece) const {
    if (array_.span_of(piece) < least_mapped_bytes && array_.span_of(piece) == piece.bytes()) return false;
    const Window window(file_, offset_ + array_.offset_of(piece), array_.span_of(piece));
    if (!window.prepare()) return false;
    copy_overlap(piece, array_.window(piece, window.data()));
    return true;
  }

  void write_runs(const Slab& piece) const {
    const SlabGrid runs = cut_by_storage(piece, array_, window_bytes, 0);
    for (Index i = 0; i < runs.size(); ++i) {
      const Slab run = runs[i];
      const Buffer buffer(run.dense() ? 0 : run.bytes());
      if (!run.dense()) copy_overlap(run, run.packed(buffer.data()));
      file_.write_at(offset_ + array_.offset_of(run), run.dense() ? run.data : buffer.data(), run.bytes());
    }
  }

  OpenFile file_;
  bool sync_;
  Index offset_;
  Slab array_;
  std::mutex reserving_;
  std::optional<bool> reserved_;
};

}  // namespace

std::unique_ptr<ArrayWriter> plain_writer(OpenFile file, bool sync, Index offset, const Slab& array) {
  return std::make_unique<ContiguousWriter>(std::move(file), sync, offset, array);
}

std::unique_ptr<ArrayWriter> create_contiguous(const Destination& destination, const Node& parent,
                                               const std::string& name, const ArrayPlan& plan) {
  const hdf5::Lock lock;
  const hdf5::Handle creation = hdf5::dataset_creation();
  check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), parent, "write");
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), parent, "write");
  const Node dataset = hdf5::create_dataset(parent, name, plan.type, plan.dims, creation);
  const Index offset =
      product(plan.dims) == 0 ? 0 : check(static_cast<Index>(H5Dget_offset(dataset.id())), dataset, "write");
  return plain_writer(destination.file, destination.sync, offset, dense_slab(nullptr, plan.item_bytes, plan.dims));
}

std::unique_ptr<ArrayWriter> create_array(const Destination& destination, const Node& parent, const std::string& name,
                                          const ArrayPlan& plan) {
  const bool chunks = (plan.compression != Compression::none || !plan.growth.empty()) && product(plan.dims) > 0;
  return (chunks ? create_chunked : create_contiguous)(destination, parent, name, plan);
}

void write_series(const Destination& destination, const Node& parent, const std::string& name, Scalar scalar,
                  Index size, FunctionRef<void(Range, std::byte*)> fill, const hdf5::Growth& growth) {
  const Index item_bytes = bytes_of(scalar);
  const Index grain = window_bytes / 2 / item_bytes;
  const auto writer = create_array(destination, parent, name,
                                   {hdf5::make_type({scalar}), item_bytes, {size}, Compression::none, {grain}, growth});
  parallel_ranges(size, grain, [&](Range range) {
    const Buffer buffer(range.size() * item_bytes);
    fill(range, buffer.data());
    writer->write(dense_slab(buffer.data(), item_bytes, {range.size()}, {range.begin}));
  });
}

}  // namespace framepipe
