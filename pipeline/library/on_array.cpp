#include "pipeline/library/on_array.hpp"

#include "base/rounding.hpp"
#include "io/array/chunked.hpp"
#include "io/claims/reading.hpp"
#include "io/write/writer.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/batch/output_tables.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/engine/precedent.hpp"
#include "pipeline/library/stretches.hpp"

namespace framepipe {
namespace {

constexpr const char* array_name = "the array";
/// A reader makes each piece in memory of its own.
constexpr Index read_piece_bytes = Index{32} << 20;

StoredValue from_named_file(const Reference& reference) {
  if (reference.file.empty()) {
    throw UsageError("an array has no datasets or attributes; add 'file:', or give the value itself");
  }
  Fingerprint unused;
  return lookup_in("", unused)(reference);
}

claims::Reading reading_of(const ArrayView& array, const ArrayLabels& labels, const InputOptions& options) {
  const Dims dims = dims_of(array, array_name);
  claims::Description found(dims, 1, options);
  found.set_axes(options.axes);
  for (const Role role : all_roles) found.set_coordinates(role, labels.coordinates[role]);
  found.set_unit(labels.unit, array_name);
  found.set_calibration(labels.scale, labels.offset, array_name);
  found.settle();
  return claims::decide_reading(found, {array_name, "it", dims, type_for(array.dtype)});
}

/// Blocks cut across chunks, each of which should still be decoded or computed once.
class LentChunks final : public ChunkedReader {
 public:
  LentChunks(const ArrayData& data, ChunkCache& cache)
      : ChunkedReader({data.view.shape, type_for(data.view.dtype), data.chunk}, cache), data_(data) {}

 private:
  void decode(const Slab& chunk) const override {
    const std::scoped_lock lock(mutex_);
    data_.read(inside(chunk));
  }

  const ArrayData& data_;
  mutable std::mutex mutex_;
};

class LentSource final : public InputSource {
 public:
  LentSource(const ArrayData& data, const claims::Reading& reading) : data_(data), reading_(reading) {
    if (!data.read) array_.emplace(data.view, reading.layout, reading.signal.type, whole(reading.signal.shape()));
  }

  const Signal& signal() const override { return reading_.signal; }
  const Decoding& decoding() const override { return reading_.decoding; }
  Access access() const override {
    if (data_.chunk.empty()) return {.compressed = !array_};  // A caller's function is best asked for much at once.
    return {.chunk = reading_.layout.chunk_shape(data_.chunk), .compressed = true};
  }
  const std::string& path() const override { return name_; }
  const InputFacts& facts() const override { return facts_; }

  void set_cache(Index bytes) override {
    if (data_.chunk.empty() || product(data_.chunk) * signal().type.bytes() > bytes) return;
    cache_.set_limit(bytes);
    chunks_.emplace(data_, cache_);
  }

  void read(const View& into) override {
    if (array_) return array_->read(into);
    if (chunks_) {
      for (const Slab& slab : reading_.layout.slabs(into)) chunks_->read(slab);
      return;
    }
    const std::scoped_lock lock(mutex_);
    const Tiling pieces = pieces_within(into, read_piece_bytes);
    for (Index i = 0; i < pieces.size(); ++i) {
      check_interrupt();
      for (const Slab& slab : reading_.layout.slabs(into.slice(pieces[i]))) data_.read(slab);
    }
  }

  /// If this array and `out` both lie in the back end's memory.
  std::optional<Resident> resident_with(const LentArray& out, const EngineOptions& engine) const {
    const std::optional<View> input = array_ ? array_->view(engine.backend, engine.device) : std::nullopt;
    const std::optional<View> output = out.view(engine.backend, engine.device);
    if (!input || !output) return std::nullopt;
    return Resident{*input, *output, {array_->stream(), out.stream()}};
  }

 private:
  const ArrayData& data_;
  const claims::Reading& reading_;
  std::string name_ = array_name;
  InputFacts facts_;
  std::optional<LentArray> array_;
  ChunkCache cache_;
  std::optional<LentChunks> chunks_;
  std::mutex mutex_;
};

/// All that does not depend on the values, or on where they lie.
struct ArrayPlan {
  ArrayPlan(std::shared_ptr<const Config> given, const ArrayView& array, ArrayLabels stated)
      : config(std::move(given)),
        labels(std::move(stated)),
        input(config->resolve_input(from_named_file)),
        reading(reading_of(array, labels, input.options)) {
    if (reading.signal.axes.sample.breaks.empty()) {
      recipe = recipe_in({});
      return;
    }
    series.timed = true;
    series.fills_gaps = config->fills_gaps();
    Part& part = series.parts.emplace_back();
    part.path = array_name;
    part.bytes = bytes();
    part.describe(reading.signal, reading.decoding, input);
    stretches.emplace(*config, series);
  }

  Recipe recipe_in(std::optional<Scalar> precision) const {
    return config->recipe(reading.signal, reading.decoding, input, from_named_file, precision);
  }
  Index bytes() const { return count(reading.signal.shape()) * reading.signal.type.bytes(); }

  std::shared_ptr<const Config> config;
  ArrayLabels labels;
  ResolvedInput input;
  claims::Reading reading;
  // The first for one unbroken stretch, the others if the coordinates show gaps.
  std::optional<Recipe> recipe;
  Series series;
  std::optional<Stretches> stretches;
  mutable Precedent precedent;
};

class OnArray final : public Subject {
 public:
  OnArray(std::shared_ptr<const ArrayPlan> plan, ArrayData data) : plan_(std::move(plan)), data_(std::move(data)) {}

  std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const override {
    return plan_on_array(std::move(config), data_, plan_->labels);
  }
  std::shared_ptr<const Subject> with(ArrayData data) const {
    if (data.view.shape != data_.view.shape || data.view.dtype != data_.view.dtype) {
      throw UsageError("the array has changed its shape or type since its stages were added; start from it again");
    }
    return std::make_shared<OnArray>(plan_, std::move(data));
  }

  const Config& config() const override { return *plan_->config; }
  const Signal& signal() const override { return plan_->stretches ? plan_->stretches->signal() : chain().signal(); }
  const Chain& chain() const override { return recipe().chain; }
  const ArrayView* array() const override { return data_.read ? nullptr : &data_.view; }

  std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const override {
    LentSink sink(out);
    return deliver(executor, {wanted, sink, {signal().type.scalar}, {}, executor.scratch_folder()}, out);
  }

  Report save(const std::string& path, const RunOptions& options) const override {
    std::optional<OutputTables::Setting> setting;
    const std::optional<TablePaths> paths = table_paths();
    if (paths) setting.emplace(OutputTables::Setting{*paths, options, table_shapes(chain())});
    const bool only_tables = path.empty() && setting;
    const PathPattern pattern = only_tables ? PathPattern(paths->pattern_of(config().first_table()), ".csv")
                                            : PathPattern(path, output_suffix(config().output_format()));
    if ((path.empty() && !only_tables) || pattern.per_input() || config().every() > 0) throw UsageError(no_name);
    Target target{array_name, recipe().output, signal()};
    target.options.path = pattern.for_stem("");
    target.options.overwrite = options.overwrite;
    target.options.inputs = config().named_files();
    // An array has no input of its own, which an output could replace by a copy.
    target.options.inputs.insert(target.options.inputs.begin(), {"", data_.file});
    target.signal.history.push_back(recipe().history({}, only_tables ? "" : target.options.path));
    if (only_tables) target.options.format = "csv";
    std::optional<OutputTables> tables;
    if (setting) {
      setting->copied = !only_tables && writer_for(target.options).holds_tables;
      if (!setting->copied) target.options.tables.clear();
      if (!only_tables) check_apart("output.tables", setting->paths_of({}), "the output", {target.options.path});
      tables.emplace(*setting, target, nullptr, 0, false);
    }

    Journal journal(options.monitor);
    if (!only_tables) {
      for (const std::string& warning : check_output(target.options, target.signal, nullptr)) journal.warn("", warning);
    }
    Executor executor(config(), options, journal);
    executor.start(chain(), 1, 1);
    Encoding encoding = target.options.encoding;
    encoding.gauge = rounding_gauge(target.options, target.signal);
    const std::unique_ptr<Sink> sink = options.dry_run || only_tables
                                           ? std::make_unique<LentSink>(nullptr)
                                           : create_output(target.options, target.signal, nullptr);
    const std::string scratch =
        options.scratch.empty() ? folder_beside(target.options.path) : executor.scratch_folder();
    std::vector<SideArray> columns =
        deliver(executor, {whole(signal().shape()), *sink, encoding, output_access(target.options), scratch});
    const bool writes_csv = tables && !options.dry_run;
    sink->commit(writes_csv ? tables->finish(std::move(columns)) : columns);
    if (writes_csv) tables->publish("");
    journal.record(target, options.dry_run ? Outcome::Status::planned : Outcome::Status::written);
    return executor.take_report();
  }

 private:
  const Recipe& recipe() const { return plan_->stretches ? plan_->stretches->recipe() : *plan_->recipe; }

  static constexpr const char* no_name = "an array has no name for its output; give a file's path";

  std::optional<TablePaths> table_paths() const {
    if (config().tables_path().empty()) return std::nullopt;
    TablePaths paths(config().tables_path(), false);
    paths.check_tells_apart(recipe().output.tables);
    if (PathPattern(paths.pattern_of(config().first_table()), ".csv").per_input()) throw UsageError(no_name);
    return paths;
  }

  /// `out` is the sink's array, if it has one.
  std::vector<SideArray> deliver(Executor& executor, const WantedPart& to, const LentArray* out = nullptr) const {
    if (plan_->stretches) {
      Series series = plan_->series;
      series.parts.front().recording = std::make_shared<LentSource>(data_, plan_->reading);
      return plan_->stretches->compute(executor, series, to);
    }
    LentSource source(data_, plan_->reading);
    Computation job{chain(), source, to.encoding, to.access, to.scratch_folder, to.wanted};
    executor.start(chain(), 1, 1);
    if (out != nullptr) job.resident = source.resident_with(*out, executor.engine_options());
    if (out != nullptr && executor.engine_options().backend == Backend::cuda) out->map_pages();
    if (job.resident) {
      job.resident->repeatable = !config().has_own_step();
      job.resident->precedent = &plan_->precedent;
    }
    Journal& journal = executor.journal();
    journal.tell([&](Monitor& monitor) { monitor.begin(1, plan_->bytes()); });
    journal.note(array_name, chain().notes());
    const Work work{array_name, static_cast<double>(plan_->bytes()), job,
                    [&] { return plan_->recipe_in(Scalar::f64).chain; }};
    std::optional<RunRecord> run = executor.execute(work, to.sink, [] {});
    if (!run) return {};
    std::vector<SideArray> tables = std::move(run->result.side_arrays);
    journal.record(std::move(*run));
    return tables;
  }

  std::shared_ptr<const ArrayPlan> plan_;
  ArrayData data_;
};

}  // namespace

std::shared_ptr<const Subject> plan_on_array(std::shared_ptr<const Config> config, const ArrayData& data,
                                             const ArrayLabels& labels) {
  return std::make_shared<OnArray>(std::make_shared<const ArrayPlan>(std::move(config), data.view, labels), data);
}

std::shared_ptr<const Subject> moved_to(const Subject& subject, ArrayData data) {
  return dynamic_cast<const OnArray&>(subject).with(std::move(data));
}

}  // namespace framepipe
