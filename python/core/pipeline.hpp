#pragma once

#include <nanobind/nanobind.h>

#include "include/framepipe/framepipe.hpp"

namespace framepipe::python {

namespace nb = nanobind;

/// An instance of `framepipe.Error`.
nb::object exception_for(const Error& error);

void bind_pipeline(nb::module_& module);

}  // namespace framepipe::python
