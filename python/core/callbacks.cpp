#include "python/core/callbacks.hpp"

#include <nanobind/stl/vector.h>

#include <mutex>

#include "base/error.hpp"
#include "pipeline/library/own_step.hpp"

namespace framepipe::python {
namespace {

/// Keeps the last block's memory for the next, since freeing on a GPU waits for the whole device.
class Blocks : public std::enable_shared_from_this<Blocks> {
 public:
  /// The memory comes back when Python drops the array, so a function may keep or change its block.
  Array copy_of(const ArrayView& in) {
    Array block = in.gpu ? on_gpu_like(in) : new_array(in.dtype, in.shape, {});
    block.view.stream = in.stream;
    copy_array(in, block.view);
    return block;
  }

 private:
  struct Spare {
    Memory memory;
    Index bytes = 0;
    int gpu = 0;
  };

  Spare exchange(Spare other) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(spare_, std::move(other));
  }

  Array on_gpu_like(const ArrayView& in) {
    Spare spare = exchange({});
    if (spare.gpu != in.gpu || spare.bytes < dense_bytes(in)) {
      spare = {};
      spare = {new_array(in.dtype, in.shape, in.gpu).memory, dense_bytes(in), *in.gpu};
    }
    const auto give_back = [home = weak_from_this(), spare](std::byte* /*data*/) {
      if (const auto blocks = home.lock()) blocks->exchange(spare);
    };
    return {{spare.memory.get(), in.dtype, in.shape, {}, in.gpu}, {}, Memory(spare.memory.get(), give_back)};
  }

  std::mutex mutex_;
  Spare spare_;
};

/// Calls into Python for an `Array`, and hands that to `use` without the GIL.
template <class Call, class Use>
void with_result(const Call& call, const Use& use) {
  const nb::gil_scoped_acquire gil;
  if (!gil) throw Interrupted();  // The interpreter is ending.
  const nb::object result = call();
  const ArrayView& view = nb::cast<const Array&>(result).view;
  const nb::gil_scoped_release others_may_run;
  use(view);
}

}  // namespace

StepFunction step_calling(nb::handle step) {
  return [step, blocks = std::make_shared<Blocks>()](const ArrayView& in, const ArrayView& out) {
    Array block = blocks->copy_of(in);
    const Memory until_the_result_is_there = block.memory;
    with_result([&] { return step(nb::cast(std::move(block))); },
                [&](const ArrayView& made) { copy_array(made, out); });
  };
}

ArrayData data_read_by(nb::handle read, Dtype dtype, std::vector<std::int64_t> shape) {
  const auto fill = [read, dtype](const Slab& into) {
    const auto copy = [&](const ArrayView& part) {
      Slab from = slab_of(part, "the part that was read");
      if (from.dims() != into.dims() || part.dtype != dtype || part.gpu) {
        throw Error(Error::Kind::config, "a slice of the array has another shape or type than it; pass its values");
      }
      for (std::size_t d = 0; d < from.rank; ++d) from[d].range = into[d].range;
      copy_overlap(from, into);
    };
    try {
      with_result([&] { return read(into.corner(), into.dims()); }, copy);
    } catch (const nb::python_error&) {
      throw OwnStepFailure{std::current_exception()};
    }
  };
  return {{.dtype = dtype, .shape = std::move(shape)}, fill};
}

}  // namespace framepipe::python
