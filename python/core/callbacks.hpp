// Python functions that the engine's threads call. They are borrowed: the Python objects that hold a pipeline or a
// recording keep them alive, where the garbage collector sees them.
#pragma once

#include "pipeline/library/on_array.hpp"
#include "python/core/array.hpp"

namespace framepipe::python {

/// `step` takes an `Array` of its own, and returns one of that shape, type and device.
StepFunction step_calling(nb::handle step);

/// `read` takes the corner and the shape of a part, and returns it as an `Array` on the host.
ArrayData data_read_by(nb::handle read, Dtype dtype, std::vector<std::int64_t> shape);

}  // namespace framepipe::python
