#include "python/core/pipeline.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "pipeline/batch/input.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/describe/facts.hpp"
#include "pipeline/engine/tally.hpp"
#include "pipeline/library/internals.hpp"
#include "python/core/callbacks.hpp"
#include "python/core/job.hpp"
#include "python/core/recording.hpp"
#include "python/core/values.hpp"

namespace framepipe::python {
namespace {

/// A name, the numbers, their unit, their relative rounding, and the instant of 0.
using Coordinates = std::tuple<nb::str, nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>, nb::str,
                               double, std::optional<std::int64_t>>;

/// For work that opens files, which may be thousands.
template <class Work>
auto with_files(const Work& work) {
  Flags flags;
  std::optional<decltype(work())> result;
  patiently(flags, [&](const RunOptions& options) { result = as_run(options, work); });
  return std::move(*result);
}

std::vector<std::string> paths_of(const nb::list& paths) {
  std::vector<std::string> all;
  for (const nb::handle path : paths) all.push_back(bytes_of(path));
  return all;
}

nb::list expand(const nb::list& patterns, bool raw) {
  std::vector<GivenPath> given;
  for (std::string& pattern : paths_of(patterns)) given.push_back({std::move(pattern), {}});
  nb::list paths;
  for (const std::string& path : with_files([&] { return expand_inputs(given, raw); })) paths.append(str_of(path));
  return paths;
}

claims::Series series_of(const Coordinates& coordinates) {
  const auto& [name, numbers, unit, rounding, epoch] = coordinates;
  claims::Series series = claims::series_of({numbers.data(), numbers.data() + numbers.size()}, bytes_of(name));
  series.rounding = rounding;
  if (nb::len(unit) > 0) series = series.in(bytes_of(unit));
  return epoch ? series.since(static_cast<claims::Instant>(*epoch)) : series;
}

Recording on_array(const Pipeline& pipeline, int dtype, std::vector<Index> shape,
                   const std::array<std::optional<Coordinates>, 3>& coordinates, const nb::str& unit,
                   std::vector<double> scale, std::vector<double> offset) {
  ArrayLabels labels{{}, bytes_of(unit), std::move(scale), std::move(offset)};
  for (const Role role : all_roles) {
    if (const auto& given = coordinates.at(static_cast<std::size_t>(role)))
      labels.coordinates[role] = series_of(*given);
  }
  const ArrayData data{{.dtype = static_cast<Dtype>(dtype), .shape = std::move(shape)}};
  return briefly([&] { return Internals::array(pipeline, data, labels); });
}

/// The failure that decides the command's exit status, or None.
nb::object failure_in(const Report& report) {
  for (const Outcome& outcome : report.outcomes) {
    if (!outcome.error) continue;
    if (outcome.error->kind() != Error::Kind::config || fits_no_input(report)) return exception_for(*outcome.error);
  }
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.error) return exception_for({Error::Kind::run, failure_text(*outcome.error)});
  }
  return nb::none();
}

nb::tuple run(const Pipeline& pipeline, const nb::list& inputs, const nb::str& output, Flags& flags) {
  const std::vector<std::string> paths = paths_of(inputs);
  const std::string pattern = bytes_of(output);
  const Stopwatch stopwatch;
  Report report;
  patiently(flags, [&](const RunOptions& options) {
    report = pipeline.run(paths, pattern, options);
    if (report.interrupted) throw as_error(Interrupted());
  });
  return nb::make_tuple(saved(report, stopwatch.seconds()), failure_in(report));
}

/// Each stage's name, and its options as YAML.
nb::list stages_in(const Pipeline& pipeline) {
  nb::list stages;
  const ConfigNode* list = Internals::config(pipeline).tree().find("stages");
  for (const ConfigNode& stage : list != nullptr ? list->items : std::vector<ConfigNode>{}) {
    const bool bare = stage.keys.empty() || stage.items.front().items.empty();
    stages.append(nb::make_tuple(str_of((stage.keys.empty() ? stage : stage.keys.front()).text),
                                 str_of(bare ? "" : to_yaml(stage.items.front()))));
  }
  return stages;
}

nb::list input_keys(const Pipeline& pipeline) {
  nb::list keys;
  const ConfigNode* input = Internals::config(pipeline).tree().find("input");
  for (const ConfigNode& key : input != nullptr ? input->keys : std::vector<ConfigNode>{})
    keys.append(str_of(key.text));
  return keys;
}

nb::list named_files(const Pipeline& pipeline) {
  nb::list paths;
  for (const std::string& path : Internals::config(pipeline).named_files()) paths.append(str_of(path));
  return paths;
}

}  // namespace

nb::object exception_for(const Error& error) {
  const char* kind = error.kind() == Error::Kind::config ? "config"
                     : error.kind() == Error::Kind::file ? "file"
                                                         : "run";
  return nb::module_::import_("framepipe._errors")
      .attr("exception_for")(kind, str_of(failure_text(error)), !error.location().empty());
}

void bind_pipeline(nb::module_& module) {
  module.def("expand", expand);
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<>())
      .def_static("load",
                  [](const nb::str& path) { return briefly([file = bytes_of(path)] { return Pipeline::load(file); }); })
      .def_static(
          "from_yaml",
          [](const nb::str& text) { return briefly([yaml = bytes_of(text)] { return Internals::from_yaml(yaml); }); })
      .def(
          "then",
          [](const Pipeline& self, const nb::str& stage, const nb::dict& options) {
            return briefly([&, name = bytes_of(stage), given = options_of(options)] { return self.then(name, given); });
          })
      .def("map",
           [](const Pipeline& self, nb::handle step, const nb::dict& margin) {
             return briefly([&, given = options_of(margin)] { return self.map(step_calling(step), given); });
           })
      .def("set",
           [](const Pipeline& self, const std::string& section, const nb::dict& keys) {
             return briefly([&, given = options_of(keys)] { return Internals::with(self, section, given); });
           })
      .def("joined", [](const Pipeline& self,
                        const Pipeline& next) { return briefly([&] { return Internals::joined(self, next); }); })
      .def("branch",
           [](const Pipeline& self, const Pipeline& output) { return briefly([&] { return self.branch(output); }); })
      .def("to_yaml", [](const Pipeline& self) { return str_of(self.to_yaml()); })
      .def("stages", stages_in)
      .def("input_keys", input_keys)
      .def("named_files", named_files)
      .def("open",
           [](const Pipeline& self, const nb::list& paths) {
             return with_files([&, files = paths_of(paths)] { return Internals::open(self, files); });
           })
      .def("on_files_of",
           [](const Pipeline& self, const Recording& opened) {
             return with_files([&] { return Internals::replanned(opened, self); });
           })
      .def("info",
           [](const Pipeline& self, const nb::str& path) {
             return with_files([&, file = bytes_of(path)] {
               return json_text(facts_json(*Input(Internals::config(self), file).recording));
             });
           })
      .def("on_array", on_array)
      .def("run", run);
}

}  // namespace framepipe::python
