// A recording in a caller's memory.
#include "base/rounding.hpp"
#include "io/claims/reading.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/library/subject.hpp"

namespace framepipe {
namespace {

constexpr const char* array_name = "the array";

StoredValue from_named_file(const Reference& reference) {
  if (reference.file.empty()) {
    throw UsageError("an array has no datasets or attributes; add 'file:', or give the value itself");
  }
  Fingerprint unused;
  return lookup_in("", unused)(reference);
}

/// An array says nothing about itself, so the config alone describes it.
claims::Reading reading_of(const ArrayView& array, const InputOptions& options) {
  const Dims dims = slab_of(array, array_name).dims();
  claims::Description found(dims, 1, options);
  found.settle();
  return claims::decide_reading(found, {array_name, "it", dims, type_of(array.dtype)});
}

class LentSource final : public Source {
 public:
  LentSource(const ArrayView& array, const claims::Reading& reading)
      : reading_(reading), array_(array, reading.layout, reading.signal.type, whole(reading.signal.shape())) {}

  const Signal& signal() const override { return reading_.signal; }
  const Decoding& decoding() const override { return reading_.decoding; }
  Access access() const override { return {}; }
  void read(const View& into) override { array_.read(into); }
  const LentArray& array() const { return array_; }

 private:
  const claims::Reading& reading_;
  LentArray array_;
};

std::optional<Resident> resident_ends(const LentArray& in, const LentArray& out, const EngineOptions& engine) {
  const std::optional<View> input = in.view(engine.backend, engine.device);
  const std::optional<View> output = out.view(engine.backend, engine.device);
  if (!input || !output) return std::nullopt;
  return Resident{*input, *output, {in.stream(), out.stream()}};
}

class OnArray final : public Subject {
 public:
  OnArray(std::shared_ptr<const Config> config, ArrayView array)
      : config_(std::move(config)),
        array_(std::move(array)),
        input_(config_->resolve_input(from_named_file)),
        reading_(reading_of(array_, input_.options)),
        recipe_(recipe_in({})) {}

  std::shared_ptr<const Subject> replanned(std::shared_ptr<const Config> config) const override {
    return plan_on_array(std::move(config), array_);
  }
  const Config& config() const override { return *config_; }
  const Signal& signal() const override { return recipe_.chain.signal(); }
  const ArrayView* array() const override { return &array_; }

  std::vector<SideArray> compute(Executor& executor, const Box& wanted, LentArray* out) const override {
    LentSource source(array_, reading_);
    Computation job{recipe_.chain, source, {signal().type.scalar}, {}, executor.scratch_folder(), wanted};
    executor.start(recipe_.chain, 1, 1);
    if (out != nullptr) job.resident = resident_ends(source.array(), *out, executor.engine_options());
    LentSink sink(out);
    return execute(executor, job, sink);
  }

  Report save(const std::string& path, const RunOptions& options) const override {
    const PathPattern pattern(path, ".h5");
    if (path.empty() || pattern.per_input())
      throw UsageError("an array has no name for its output; give a file's path");
    Target target{array_name, recipe_.output, signal()};
    target.options.path = pattern.for_stem("");
    target.options.overwrite = options.overwrite;
    target.signal.history.push_back(recipe_.history({}, target.options.path));
    check_output(target.options, target.signal, nullptr);

    Journal journal(options.monitor);
    Executor executor(*config_, options, journal);
    LentSource source(array_, reading_);
    Computation job{recipe_.chain, source, target.options.encoding, output_access(target.options),
                    options.scratch.empty() ? folder_beside(target.options.path) : executor.scratch_folder()};
    job.encoding.gauge = rounding_gauge(target.options, target.signal);
    executor.start(recipe_.chain, 1, 1);
    const std::unique_ptr<Sink> sink =
        options.dry_run ? std::make_unique<LentSink>(nullptr) : create_output(target.options, target.signal, nullptr);
    sink->commit(execute(executor, job, *sink));
    journal.record(target, options.dry_run ? Outcome::Status::planned : Outcome::Status::written);
    return executor.take_report();
  }

 private:
  Recipe recipe_in(std::optional<Scalar> precision) const {
    return config_->recipe(reading_.signal, reading_.decoding, input_, from_named_file, precision);
  }

  std::vector<SideArray> execute(Executor& executor, const Computation& job, Sink& sink) const {
    Journal& journal = executor.journal();
    const Index bytes = count(reading_.signal.shape()) * reading_.signal.type.bytes();
    journal.tell([&](Monitor& monitor) { monitor.begin(1, bytes); });
    journal.note(array_name, recipe_.chain.notes());
    const Work work{array_name, static_cast<double>(bytes), job, [&] { return recipe_in(Scalar::f64).chain; }};
    std::optional<RunRecord> run = executor.execute(work, sink, [] {});
    if (!run) return {};
    std::vector<SideArray> tables = std::move(run->result.side_arrays);
    journal.record(std::move(*run));
    return tables;
  }

  std::shared_ptr<const Config> config_;
  ArrayView array_;
  ResolvedInput input_;
  claims::Reading reading_;
  Recipe recipe_;
};

}  // namespace

std::shared_ptr<const Subject> plan_on_array(std::shared_ptr<const Config> config, const ArrayView& array) {
  return std::make_shared<OnArray>(std::move(config), array);
}

}  // namespace framepipe
