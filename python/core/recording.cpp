#include "python/core/recording.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "kernels/groups/groups.hpp"
#include "pipeline/describe/facts.hpp"
#include "pipeline/describe/report.hpp"
#include "pipeline/engine/tally.hpp"
#include "pipeline/library/internals.hpp"
#include "python/core/callbacks.hpp"
#include "python/core/job.hpp"
#include "python/core/text.hpp"

namespace framepipe::python {
namespace {

using Part = std::array<std::pair<Index, Index>, 3>;

/// Whether a point of the result may depend on any point along the role.
bool needs_whole(const Chain& chain, Role role) {
  return std::ranges::any_of(chain.steps(), [&](const ChainStep& step) {
    return std::ranges::any_of(step.operations, [&](const auto& operation) {
      return operation->need(role) != Need::point && operation->need(role) != Need::margin;
    });
  });
}

bool is_swapped(const Chain& chain, Role role) {
  return std::ranges::any_of(chain.steps(), [&](const ChainStep& step) {
    return std::ranges::any_of(step.operations, [&](const auto& operation) { return swaps(*operation, role); });
  });
}

nb::dict axis_dict(const AxisInfo& info, const Subject& subject, Role role) {
  nb::dict axis;
  axis["size"] = info.size;
  axis["start"] = info.start;
  axis["step"] = nb::cast(info.step);
  axis["unit"] = str_of(info.unit);
  axis["listed"] = info.coordinates;
  axis["breaks"] = info.breaks;
  axis["regridded"] = subject.signal().axes[role].regridded;
  axis["swapped"] = is_swapped(subject.chain(), role);
  axis["relabelled"] = subject.signal().relabelled[role];
  axis["needed_whole"] = needs_whole(subject.chain(), role);
  return axis;
}

nb::dict describe(const Recording& recording) {
  const Description& description = recording.description();
  const Subject& subject = Internals::subject(recording);
  const PerRole<const AxisInfo*> infos{&description.frame, &description.vector, &description.sample};
  nb::dict axes;
  for (const Role role : all_roles) axes[name_of(role)] = axis_dict(*infos[role], subject, role);
  nb::list names;
  for (const std::string& name : subject.signal().vector_ids) names.append(str_of(name));
  nb::dict all;
  all["shape"] = nb::tuple(nb::cast(description.shape));
  all["roles"] = nb::tuple(nb::cast(description.roles));
  all["code"] = static_cast<int>(description.dtype);
  all["axes"] = axes;
  all["unit"] = str_of(description.unit);
  all["start_time"] = nb::cast(description.start_time);
  all["same_quantity"] = subject.signal().same_quantity;
  all["lagged"] = subject.signal().lagged;
  all["split"] = std::ranges::any_of(subject.chain().steps(),
                                     [](const ChainStep& step) { return step.has(&Traits::cuts_into_frames); });
  all["vector_names"] = names;
  return all;
}

/// `data` is None for files, else an `Array`, or a function that reads one with the array's type, shape and chunk.
Recording holding(const Recording& recording, nb::handle data, const std::string& file = {}) {
  if (data.is_none()) return recording;
  ArrayData values;
  if (nb::isinstance<Array>(data)) {
    values.view = nb::cast<const Array&>(data).view;
  } else {
    auto [read, dtype, shape, chunk] = nb::cast<std::tuple<nb::handle, int, Dims, Dims>>(data);
    values = data_read_by(read, static_cast<Dtype>(dtype), std::move(shape));
    values.chunk = std::move(chunk);
  }
  values.file = file;
  return briefly([&] { return Internals::on(recording, std::move(values)); });
}

nb::list compute(const Recording& planned, nb::handle data, const Array& out, Flags& flags, std::optional<Part> part) {
  const Recording recording = holding(planned, data);
  Slices slices;
  if (part) {
    const auto slice = [&](std::size_t role) { return Slice{part->at(role).first, part->at(role).second}; };
    slices = {slice(0), slice(1), slice(2)};
  }
  Report report;
  patiently(flags, [&](const RunOptions& options) { report = recording.compute(out.view, options, slices); });
  return warnings_of(report);
}

nb::tuple tables(const Recording& planned, nb::handle data, Flags& flags) {
  const Recording recording = holding(planned, data);
  Report report;
  patiently(flags, [&](const RunOptions& options) { report = recording.tables(options); });
  nb::list columns;
  for (const Column& column : report.tables) {
    columns.append(nb::make_tuple(str_of(column.table), str_of(column.name), static_cast<int>(column.dtype),
                                  column.shape, nb::bytearray(column.bytes.data(), column.bytes.size())));
  }
  return nb::make_tuple(columns, warnings_of(report));
}

nb::tuple save(const Recording& planned, nb::handle data, const nb::str& source, const nb::str& path, Flags& flags) {
  const Recording recording = holding(planned, data, bytes_of(source));
  const std::string file = bytes_of(path);
  const Stopwatch stopwatch;
  Report report;
  patiently(flags, [&](const RunOptions& options) { report = recording.save(file, {}, options); });
  return saved(report, stopwatch.seconds());
}

}  // namespace

nb::list warnings_of(const Report& report) {
  nb::list texts;
  for (const Warning& warning : report.warnings) texts.append(str_of(remark_text(warning.input, warning.text)));
  return texts;
}

nb::tuple saved(const Report& report, double seconds) {
  return nb::make_tuple(json_text(report_json(report, {}, seconds)), warnings_of(report));
}

void bind_recording(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Recording>(module, "Recording")
      .def("describe", describe)
      .def("info", [](const Recording& self) { return json_text(facts_json(Internals::subject(self).signal())); })
      .def("compute", compute, "data"_a.none(), "out"_a, "flags"_a, "part"_a.none())
      .def("tables", tables, "data"_a.none(), "flags"_a)
      .def("save", save, "data"_a.none(), "source"_a, "path"_a, "flags"_a);
}

}  // namespace framepipe::python
