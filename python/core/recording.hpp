#pragma once

#include <nanobind/nanobind.h>

#include "include/framepipe/framepipe.hpp"

namespace framepipe::python {

namespace nb = nanobind;

nb::list warnings_of(const Report& report);
/// The report as JSON, and its warnings.
nb::tuple saved(const Report& report, double seconds);

void bind_recording(nb::module_& module);

}  // namespace framepipe::python
