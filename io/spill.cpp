#include "io/spill.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

constexpr Index piece_bytes = 256 << 10;

/// The longest stretch of `part` that is unbroken within `tile`.
Shape unbroken(const Box& part, const Box& tile, const Order& order) {
  Shape run{1, 1, 1};
  for (auto role = order.rbegin(); role != order.rend(); ++role) {
    run[*role] = part[*role].size();
    if (part[*role] != tile[*role]) break;
  }
  return run;
}

/// The values before the tile `at` when `box` is stored tile after tile, in `order`.
Index values_before(const Box& box, const Box& at, const Order& order) {
  Index values = 0;
  Index slower = 1;
  Index faster = count(box);
  for (const Role role : order) {
    faster /= box[role].size();
    values += slower * (at[role].begin - box[role].begin) * faster;
    slower *= at[role].size();
  }
  return values;
}

}  // namespace

Descriptor open_scratch_file(const std::string& folder) {
  std::string path = folder + "/.framepipe-scratch-XXXXXX";
  Descriptor file(mkstemp(path.data()));
  if (file) unlink(path.c_str());
  return file;
}

Spill::Spill(const std::string& folder, Type type, const Box& box, const Order& order)
    : folder_(existing_folder(folder.empty() ? "file" : folder + "/file")),
      box_(box),
      order_(order),
      tile_(shape_of(box)) {
  signal_.type = type;
  file_ = open_scratch_file(folder_);
  if (!file_) fail("create");
  if (const std::optional<Index> room = free_disk_bytes(folder_); room && *room < count(box) * type.bytes()) {
    errno = ENOSPC;  // Now, rather than after hours of work.
    fail("create");
  }
}

Spill::Spill(const std::string& folder, const Signal& signal)
    : Spill(folder, signal.type, whole(signal.shape()), signal.order()) {
  signal_ = signal;
}

void Spill::expect_reads(const Shape& block) {
  for (const Role role : all_roles) {
    if (block[role] >= tile_[role]) continue;
    tile_[role] = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::max<Index>(block[role], 1))));
  }
}

void Spill::begin(const Shape& block, Index /*cache_bytes*/) {
  for (const Role role : all_roles) tile_[role] = std::min(tile_[role], block[role]);
}

void Spill::transfer(const View& view, bool writing) const {
  Box touched;
  for (const Role role : all_roles) {
    const Index begin = box_[role].begin;
    touched[role] = {begin + (view.box[role].begin - begin) / tile_[role] * tile_[role],
                     std::min(begin + round_up(view.box[role].end - begin, tile_[role]), box_[role].end)};
  }
  const Tiling tiles(touched, tile_, order_);
  parallel_for(tiles.size(),
               [&](Index i) { transfer_tile(view.slice(intersect(view.box, tiles[i])), tiles[i], writing); });
}

void Spill::transfer_tile(const View& part, const Box& tile, bool writing) const {
  const Index bytes = part.type.bytes();
  const Index tile_start = values_before(box_, tile, order_);
  const Shape stride = dense_view(nullptr, part.type, tile, order_).stride;
  const Tiling runs(part.box, run_shape(unbroken(part.box, tile, order_), order_, piece_bytes / bytes), order_);
  std::vector<std::byte> buffer;
  for (Index i = 0; i < runs.size(); ++i) {
    check_interrupt();
    const View run = part.slice(runs[i]);
    Index start = tile_start;
    for (const Role role : all_roles) start += (run.box[role].begin - tile[role].begin) * stride[role];
    const bool direct = run.dense();
    if (!direct) buffer.resize(static_cast<std::size_t>(count(run.box) * bytes));
    const View packed = direct ? run : dense_view(buffer.data(), run.type, run.box, order_);
    if (writing && !direct) copy_values(run, packed);
    transfer_bytes(packed.data, count(run.box) * bytes, start * bytes, writing);
    if (!writing && !direct) copy_values(packed, run);
  }
}

void Spill::transfer_bytes(std::byte* data, Index bytes, Index offset, bool writing) const {
  const int descriptor = file_.number();
  for (Index done = 0; done < bytes;) {
    const auto left = static_cast<std::size_t>(bytes - done);
    errno = EIO;  // Stays if the file ends early.
    const Index moved = writing ? pwrite(descriptor, data + done, left, offset + done)
                                : pread(descriptor, data + done, left, offset + done);
    if (moved <= 0 && errno != EINTR) fail(writing ? "write" : "read");
    done += std::max<Index>(moved, 0);
  }
}

void Spill::fail(const char* action) const {
  const std::string cause = error_text(errno);
  throw RunError(fmt::format("cannot {} a scratch file of {} in {}: {}; choose another folder with {}, or raise {}",
                             action, format_bytes(count(box_) * signal_.type.bytes()), folder_, cause,
                             setting("scratch"), setting("memory")));
}

}  // namespace framepipe
