#include <fmt/core.h>

#include <algorithm>

#include "pipeline/library/entry.hpp"
#include "pipeline/library/internals.hpp"

namespace framepipe {
namespace {

AxisInfo info_of(const Axis& axis) {
  AxisInfo info{axis.size, axis.coordinate(0), axis.step, axis.unit, axis.coordinates.list()};
  for (const Break& next : axis.breaks) info.breaks.emplace_back(next.point, next.coordinate);
  return info;
}

Description description_of(const Signal& signal) {
  const auto& [frame, vector, sample] = signal.axes;
  Description description{
      {}, {}, dtype_of(signal.type), info_of(frame), info_of(vector), info_of(sample), signal.unit, signal.start_time};
  for (const Dimension& dimension : signal.dimensions) {
    description.shape.push_back(dimension.size);
    description.roles.emplace_back(name_of(dimension.role));
  }
  return description;
}

Box box_of(const Slices& part, const Shape& shape) {
  const PerRole<Slice> slices{part.frame, part.vector, part.sample};
  Box box;
  for (const Role role : all_roles) {
    const Range points = box[role] = {slices[role].begin, slices[role].end.value_or(shape[role])};
    if (points.begin >= 0 && !points.empty() && points.end <= shape[role]) continue;
    throw UsageError(fmt::format("the slice {}:{} along {} is empty or out of range; choose points within 0:{}",
                                 points.begin, points.end, name_of(role), shape[role]));
  }
  return box;
}

/// Checks that `out` can take a box of the result.
ArrayLayout layout_for(const ArrayView& out, const Subject& subject, const Box& box) {
  Signal part{.axes = subject.signal().axes, .dimensions = subject.signal().dimensions};
  for (const Role role : all_roles) {
    if (box[role].size() != part.axes[role].size) part.resize(role, box[role].size());
  }
  ArrayLayout layout(part.dimensions);
  const Slab slab = slab_of(out, "out");
  const Type type = subject.signal().type;
  if (slab.dims() != layout.dims() || type_for(out.dtype) != type) {
    throw UsageError(fmt::format("out is {}, {}, but the result is {}, {}; make it like that", to_string(slab.dims()),
                                 name_of(type_for(out.dtype)), to_string(layout.dims()), name_of(type)));
  }
  for (std::size_t d = 0; d < slab.rank; ++d) {
    if (slab[d].stride == 0 && slab[d].range.size() > 1)
      throw UsageError("out has a stride of 0; give it room for each value");
  }
  if (subject.array() != nullptr && may_overlap(*subject.array(), out)) {
    throw UsageError("out overlaps the input, which is never written to; give it memory of its own");
  }
  return layout;
}

/// Unless told otherwise, work stays on the GPU that has the data.
RunOptions near_data(RunOptions options, const Subject& subject, const ArrayView* out) {
  for (const ArrayView* array : {subject.array(), out}) {
    if (array == nullptr || !array->gpu) continue;
    options.backend = options.backend.value_or(Processor::cuda);
    options.device = options.device.value_or(*array->gpu);
  }
  return options;
}

Report computed(const Subject& subject, const RunOptions& options, const Box& wanted, LentArray* out) {
  Journal journal(options.monitor);
  Executor executor(subject.config(), options, journal);
  std::vector<SideArray> tables = subject.compute(executor, wanted, out);
  Report report = executor.take_report();
  if (wanted != whole(subject.signal().shape())) return report;
  for (SideArray& column : tables) {
    report.tables.push_back({column.group, column.name, dtype_of(column.type), column.shape, std::move(column.bytes)});
  }
  return report;
}

}  // namespace

Recording::Recording(Pipeline pipeline, const std::function<std::shared_ptr<const Subject>(const Pipeline&)>& plan)
    : pipeline_(std::move(pipeline)),
      subject_(as_run({}, [&] { return plan(pipeline_); })),
      description_(std::make_shared<const Description>(description_of(subject_->signal()))) {}

Recording Recording::open(const std::vector<std::string>& paths, const Options& input) {
  return Internals::open(Pipeline().with("input.", input), paths);
}

Recording Recording::array(const ArrayView& array, const Options& input) { return Pipeline()(array, input); }

Recording Recording::with(const Pipeline& pipeline) const {
  return {pipeline, [&](const Pipeline& all) { return subject_->replanned(all.config_); }};
}

Recording Recording::then(const std::string& stage, const Options& options) const {
  return with(pipeline_.then(stage, options));
}

Recording Recording::map(StepFunction function, const Options& margin) const {
  return with(pipeline_.map(std::move(function), margin));
}

Recording Recording::set(const std::string& key, const Value& value) const { return with(pipeline_.set(key, value)); }

Report Recording::compute(const ArrayView& out, const RunOptions& options, const Slices& part) const {
  return as_run(options, [&] {
    const Box wanted = box_of(part, subject_->signal().shape());
    LentArray lent(out, layout_for(out, *subject_, wanted), subject_->signal().type, wanted);
    return computed(*subject_, near_data(options, *subject_, &out), wanted, &lent);
  });
}

Report Recording::tables(const RunOptions& options) const {
  return as_run(options, [&] {
    return computed(*subject_, near_data(options, *subject_, nullptr), whole(subject_->signal().shape()), nullptr);
  });
}

Report Recording::save(const std::string& path, const Options& output, const RunOptions& options) const {
  const Recording all = output.empty() ? *this : with(pipeline_.with("output.", output));
  return as_run(options, [&] {
    Report report = all.subject_->save(path, near_data(options, *subject_, nullptr));
    if (report.interrupted) throw Interrupted();
    throw_any_failure(report);
    return report;
  });
}

Recording Internals::open(const Pipeline& pipeline, const std::vector<std::string>& paths) {
  return {pipeline, [&](const Pipeline& all) { return plan_on_files(all.config_, paths); }};
}

Recording Internals::array(const Pipeline& pipeline, const ArrayData& data, const ArrayLabels& labels) {
  return {pipeline, [&](const Pipeline& all) { return plan_on_array(all.config_, data, labels); }};
}

Recording Internals::on(Recording recording, ArrayData data) {
  recording.subject_ = moved_to(*recording.subject_, std::move(data));
  return recording;
}

}  // namespace framepipe
