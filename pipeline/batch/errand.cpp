#include "pipeline/batch/errand.hpp"

#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

std::optional<Line> shortened_for(Journal& journal, const StretchPlan& stretch, Range needed, const std::string& name) {
  if (needed.empty() || needed.begin >= stretch.stretch().samples().begin) return std::nullopt;
  warn_of_deleted(journal, name);
  return stretch.without_past();
}

}  // namespace

void warn_of_deleted(Journal& journal, const std::string& name) {
  journal.warn(name, "the result also depends on earlier inputs, which are gone, and is made without them");
}

Errand::Errand(const SeriesReading& reading, const StretchPlan& plan, Range samples)
    : from(reading),
      stretch(plan),
      needed(samples),
      line(plan.line()),
      source(reading.parts, reading.series, plan, line, needed) {}

Errand::Errand(const SeriesReading& reading, const StretchPlan& plan, Range points, const std::string& name)
    : from(reading),
      stretch(plan),
      needed(plan.needed_samples(points)),
      shortened(shortened_for(reading.executor.journal(), plan, needed, name)),
      line(shortened ? *shortened : plan.line()),
      source(reading.parts, reading.series, plan, line, needed) {}

void Errand::run() {
  if (!shared) {
    started = std::chrono::steady_clock::now();
    failure = failure_of([&] { finish(from.executor.execute(*work, *sink, starting)); });
  }
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const std::exception&) {
    failed();
  }
}

void Errand::finish(std::optional<RunRecord> record) {
  if (!record) return done({});
  if (!stretch.shortfall().empty()) record->result.warnings.clear();  // They would blame the input.
  done(std::move(record->result.side_arrays));
  record->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  from.executor.journal().record(std::move(*record));
}

}  // namespace framepipe
