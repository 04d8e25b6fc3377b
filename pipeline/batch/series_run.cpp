#include "pipeline/batch/series_run.hpp"

#include <fmt/core.h>

#include "pipeline/batch/pictures.hpp"
#include "pipeline/batch/window.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {

void warn_if_short(Journal& journal, const Series& series, const StretchPlan& plan) {
  if (plan.shortfall().empty()) return;
  const Piece& first = plan.stretch().pieces.front();
  journal.warn(series.part(first.part).path,
               fmt::format("the {} samples from sample {} on are too few between gaps, so their result is missing ({})",
                           plan.stretch().samples().size(), first.in_file.begin, plan.shortfall()));
}

SeriesRun::SeriesRun(Batch& batch, Series series, Range own, TimedOutputs& existing)
    : batch_(batch),
      series_(std::move(series)),
      plan_(batch.config, series_, batch.output, batch.longest_stretch),
      scratch_(scratch_beside(batch.options.scratch, plan_.outputs() > 0 ? plan_.path(0) : ".")),
      parts_(series_, scratch_),
      writes_samples_(!batch.only_tables) {
  plan_tables();
  for (const Warning& warning : plan_.warnings()) batch.journal.warn(warning.input, warning.text);
  choose(own);
  remove_lapsed(own, existing);
}

Index SeriesRun::samples() const {
  Index samples = 0;
  for (const Part& part : series_.parts) samples += part.axis().size;
  return samples;
}

void SeriesRun::run(Junction& junction) {
  if (!try_reading(passed_over_)) return;
  Journal& journal = batch_.journal;
  const std::string& first = series_.parts.front().path;
  for (const StretchPlan& stretch : plan_.stretches()) {
    if (stretch.shortfall().empty()) journal.note(first, stretch.chain().notes());
  }
  if (plan_.table_holder() && plan_.outputs() > 1) {
    journal.note(first, {"the tables cover the whole unbroken recording, and are in its last output"});
  }
  const SeriesReading from{batch_.executor, plan_, series_, parts_, &junction, batch_.key};
  const std::exception_ptr failure = failure_of([&] { plan_.has_tail() ? run_tails(from) : run_pending(from); });
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const PartFault& fault) {
    break_at(fault);
  } catch (const std::exception&) {
    for (Pending& pending : pending_) fail(pending);
  }
}

void SeriesRun::deliver(Pending& pending, std::vector<SideArray> tables) {
  const Target& target = pending.delivery.target();
  const bool dry_run = batch_.options.dry_run;
  if (pending.done || (pending.tables && !pending.tables->complete() && !dry_run)) return;
  try {
    const Part& own = first_part(pending.output);
    if (pending.tables && !dry_run) {
      plan_.set_overhang(pending.output, pending.tables->overhang());
      // Only now is it known how far its events reach.
      if (batch_.window != nullptr && !batch_.window->has_all_for(plan_, pending.output)) return drop(pending);
      commit_with_tables(pending, std::move(tables));
    } else if (!dry_run) {
      pending.delivery.commit(own.recording ? with_inherited(std::move(tables), *own.recording) : tables);
    }
    if (!own.earlier_path.empty() && own.earlier_path != target.options.path) {
      remove_stale(target.input, own.earlier_path, "its output has a new start");
    }
  } catch (const std::exception&) {
    return fail(pending);
  }
  batch_.journal.record(target, dry_run ? Outcome::Status::planned : Outcome::Status::written);
  pending.done = true;
  draw(target, true);
}

/// A picture that fails costs only itself.
void SeriesRun::draw(const Target& target, bool fresh) {
  try {
    draw_picture(batch_.config, batch_.options, target, fresh);
  } catch (const std::exception&) {
    batch_.journal.record_failure(target.input, picture_of(batch_.config, target));
  }
}

void SeriesRun::drop(Pending& pending) {
  pending.done = true;
  pending.delivery.discard();
  if (pending.tables) pending.tables->discard();
}

}  // namespace framepipe
