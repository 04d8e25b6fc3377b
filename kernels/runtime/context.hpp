// What an operation may ask of the back end that runs it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

enum class Backend : std::uint8_t { cpu, cuda };

/// Owns memory of one back end.
using Memory = std::shared_ptr<std::byte>;

/// The copies of one array on the GPUs that have asked for it.
struct DeviceCopies {
  std::mutex mutex;
  std::map<int, Memory> by_device;
};

/// Read-only numbers of an operation (taps, gains), copied to each GPU on first use there.
template <class T>
class Table {
 public:
  Table() = default;
  explicit Table(std::vector<T> values) : shared_(std::make_shared<Shared>()) { shared_->values = std::move(values); }

  bool empty() const { return size() == 0; }
  Index size() const { return shared_ ? static_cast<Index>(shared_->values.size()) : 0; }
  const T* host() const { return shared_ ? shared_->values.data() : nullptr; }

 private:
  friend class Context;
  struct Shared {
    std::vector<T> values;
    DeviceCopies copies;
  };
  std::shared_ptr<Shared> shared_;
};

/// One queue of work on one back end, used by one thread at a time. On a GPU, work is asynchronous but in order.
class Context {
 public:
  virtual ~Context() = default;
  virtual Backend backend() const = 0;
  /// The number of the GPU; 0 on the CPU.
  virtual int device() const = 0;

  /// Uninitialised, and aligned to 256 bytes. Slow: operations use `scratch`.
  virtual Memory allocate(Index bytes) = 0;
  virtual void fill_bytes(void* data, std::uint8_t value, Index bytes) = 0;
  /// The host's memory may be reused at once.
  virtual void upload(void* to, const void* host, Index bytes) = 0;
  /// Waits for the result.
  virtual void download(void* host, const void* from, Index bytes) = 0;
  virtual void synchronize() = 0;

  /// Uninitialised, aligned to 256 bytes, and valid until the innermost `ScratchScope` ends. The engine opens one
  /// around each call of an operation, which declares what it takes in `Operation::scratch_bytes`.
  template <class T>
  T* scratch(Index values) {
    return reinterpret_cast<T*>(take_scratch(values * static_cast<Index>(sizeof(T))));
  }

  /// The table's values in this back end's memory.
  template <class T>
  const T* table(const Table<T>& table) {
    if (backend() == Backend::cpu || table.empty()) return table.host();
    const Index bytes = table.size() * static_cast<Index>(sizeof(T));
    return reinterpret_cast<const T*>(own_copy(table.shared_->copies, table.host(), bytes));
  }

  /// Between blocks: makes room for `bytes` of scratch in one piece, and gives back any beyond `most_bytes`.
  void reserve_scratch(Index bytes, Index most_bytes);
  Index scratch_capacity() const;

 private:
  friend class ScratchScope;
  struct Slab {
    Memory memory;
    Index bytes = 0;
  };
  struct Position {
    std::size_t slab = 0;
    Index offset = 0;
  };

  std::byte* take_scratch(Index bytes);
  const std::byte* own_copy(DeviceCopies& copies, const void* host, Index bytes);

  std::vector<Slab> slabs_;
  Position position_;
};

/// Gives back all scratch that was taken during its life.
class ScratchScope {
 public:
  explicit ScratchScope(Context& context) : context_(context), saved_(context.position_) {}
  ~ScratchScope() { context_.position_ = saved_; }
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;

 private:
  Context& context_;
  Context::Position saved_;
};

/// Tests set this to fill scratch and row padding with NaN, which exposes any read of it.
void poison_scratch(bool on);

std::unique_ptr<Context> make_cpu_context();

}  // namespace framepipe

/// Evaluates the call for the context's back end. Without CUDA, the GPU function need not exist.
#if FRAMEPIPE_CUDA
#define FRAMEPIPE_ON_BACKEND(context, cpu_call, gpu_call) \
  ((context).backend() == ::framepipe::Backend::cuda ? (gpu_call) : (cpu_call))
#else
#define FRAMEPIPE_ON_BACKEND(context, cpu_call, gpu_call) (static_cast<void>(context), (cpu_call))
#endif
