// framepipe._core: the library, as thinly as it can be bound. The package around it is what users call.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "pipeline/config/memory_size.hpp"
#include "python/core/array.hpp"
#include "python/core/job.hpp"
#include "python/core/pipeline.hpp"
#include "python/core/recording.hpp"
#include "python/core/values.hpp"

namespace framepipe::python {
namespace {

void make_flags(Flags* flags, std::optional<bool> gpu, std::optional<int> device, int threads,
                const std::optional<std::string>& memory, const nb::str& scratch, bool overwrite, bool resume,
                bool watch, std::optional<double> idle, const Session* session, nb::object progress) {
  RunOptions options{.device = device,
                     .threads = threads,
                     .scratch = bytes_of(scratch),
                     .overwrite = overwrite,
                     .resume = resume,
                     .watch = watch,
                     .idle = idle};
  if (gpu) options.backend = *gpu ? Processor::cuda : Processor::cpu;
  if (memory) options.memory = briefly([&] { return parse_memory(*memory); });
  if (session != nullptr) options.session = *session;
  new (flags) Flags{std::move(options), std::move(progress)};
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = exception_for(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

void bind(nb::module_& module) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);  // A notebook's globals outlive the module.
  nb::register_exception_translator(translate);
  module.attr("version") = FRAMEPIPE_VERSION;
  module.def("option_tables", option_tables);
  module.def("stop_all_work", stop_all_work);
  nb::class_<Session>(module, "Session").def(nb::init<>());
  nb::class_<Flags>(module, "Flags")
      .def("__init__", make_flags, "gpu"_a.none(), "device"_a.none(), "threads"_a, "memory"_a.none(), "scratch"_a,
           "overwrite"_a, "resume"_a, "watch"_a, "idle"_a.none(), "session"_a.none(), "progress"_a.none());
  bind_array(module);
  bind_recording(module);
  bind_pipeline(module);
}

}  // namespace
}  // namespace framepipe::python

NB_MODULE(_core, module) { framepipe::python::bind(module); }
