#include "kernels/runtime/context.hpp"

#include <sys/mman.h>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "base/compute_error.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

constexpr Index scratch_alignment = 256;
constexpr Index huge_page_bytes = Index{2} << 20;
std::atomic<bool> poisoned{false};

class CpuContext final : public Context {
 public:
  Backend backend() const override { return Backend::cpu; }
  int device() const override { return 0; }

  Memory allocate(Index bytes) override {
    const auto size = static_cast<std::size_t>(std::max<Index>(bytes, 1));
    if (bytes < huge_page_bytes) {
      constexpr std::align_val_t alignment{scratch_alignment};
      return {static_cast<std::byte*>(::operator new(size, alignment)),
              [](std::byte* data) { ::operator delete(data, alignment); }};
    }
    // Mapped directly, so that it goes back to the system when freed, and first touches fault 2 MiB at a time.
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      throw ComputeError(
          fmt::format("out of memory when asking for {}; lower {}", format_bytes(bytes), setting("memory")));
    }
    madvise(data, size, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(data), [size](std::byte* mapped) { munmap(mapped, size); }};
  }

  void fill_bytes(void* data, std::uint8_t value, Index bytes) override {
    if (bytes > 0) std::memset(data, value, static_cast<std::size_t>(bytes));
  }
  void upload(void* to, const void* host, Index bytes) override {
    if (bytes > 0) std::memcpy(to, host, static_cast<std::size_t>(bytes));
  }
  void download(void* host, const void* from, Index bytes) override { upload(host, from, bytes); }
  void synchronize() override {}
};

}  // namespace

std::byte* Context::take_scratch(Index bytes) {
  bytes = round_up(std::max<Index>(bytes, 1), scratch_alignment);
  if (position_.slab < slabs_.size() && position_.offset > 0 &&
      position_.offset + bytes > slabs_[position_.slab].bytes) {
    position_ = {position_.slab + 1, 0};
  }
  if (position_.slab < slabs_.size() && bytes > slabs_[position_.slab].bytes) {
    synchronize();  // Queued work may still use the slabs that are too small.
    slabs_.resize(position_.slab);
  }
  if (position_.slab == slabs_.size()) {
    const Index slab_bytes = std::max<Index>(bytes, 64 << 10);
    slabs_.push_back({allocate(slab_bytes), slab_bytes});
  }
  std::byte* data = slabs_[position_.slab].memory.get() + position_.offset;
  position_.offset += bytes;
  if (poisoned) fill_bytes(data, 0xff, bytes);
  return data;
}

void Context::reserve_scratch(Index bytes, Index most_bytes) {
  const Index first = slabs_.empty() ? 0 : slabs_.front().bytes;
  if (first >= bytes && scratch_capacity() <= most_bytes) return;
  synchronize();
  slabs_.clear();
  if (bytes > 0) slabs_.push_back({allocate(bytes), bytes});
}

Index Context::scratch_capacity() const {
  Index bytes = 0;
  for (const Slab& slab : slabs_) bytes += slab.bytes;
  return bytes;
}

const std::byte* Context::own_copy(DeviceCopies& copies, const void* host, Index bytes) {
  const std::lock_guard lock(copies.mutex);
  Memory& copy = copies.by_device[device()];
  if (copy) return copy.get();
  const Memory memory = allocate(bytes);
  upload(memory.get(), host, bytes);
  synchronize();  // Other queues will read it too.
  copy = memory;
  return copy.get();
}

void poison_scratch(bool on) { poisoned = on; }

std::unique_ptr<Context> make_cpu_context() { return std::make_unique<CpuContext>(); }

}  // namespace framepipe
