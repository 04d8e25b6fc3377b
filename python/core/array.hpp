// Memory that Python lends to the library, or the library to Python.
#pragma once

#include <nanobind/nanobind.h>

#include "include/framepipe/framepipe.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe::python {

namespace nb = nanobind;

struct Array {
  ArrayView view;
  /// One of these keeps the memory alive.
  nb::object owner = {};
  Memory memory = {};
};

/// In C order, and not initialised. Needs no GIL.
Array new_array(Dtype dtype, const std::vector<std::int64_t>& shape, std::optional<int> gpu);
std::int64_t dense_bytes(const ArrayView& view);

void bind_array(nb::module_& module);

}  // namespace framepipe::python
