// The part of a series' run that keeps a fault to its own file.
#include <algorithm>

#include "io/standard_stream.hpp"
#include "pipeline/batch/damage.hpp"
#include "pipeline/batch/series_run.hpp"

namespace framepipe {

/// Runs on other machines take no turns, and shards that saw different files have different shares.
bool SeriesRun::was_made_meanwhile(const Pending& pending) const {
  const Target& target = pending.delivery.target();
  if (!batch_.options.resume || target.options.overwrite) return false;
  check_interrupt();
  std::optional<Lineage> found = read_lineage(target.options.path);
  if (found && tables_) found = joint_lineage(*found, tables_->paths_of(target.name));
  return found && found->whole == plan_.lineage(pending.output).whole;
}

void SeriesRun::fail(Pending& pending) {
  if (pending.done) return;
  drop(pending);
  const Target& target = pending.delivery.target();
  if (was_made_meanwhile(pending)) return batch_.journal.record(target, Outcome::Status::current);
  batch_.journal.record_failure(target.input, target.options.path);
}

bool SeriesRun::breaks_at_faults() const {
  return batch_.round > 0 && series_.size() > 1 && !is_standard_stream(plan_.path(0));
}

/// Fails the outputs of a run that has failed, and the one that would hold its tables.
void SeriesRun::give_up(const Row& row) {
  if (breaks_at_faults()) {
    try {
      throw;
    } catch (const PartFault&) {
      throw;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is recorded below.
    }
  }
  for (const auto& entry : row) fail(*entry.first);
  if (pending_.back().output == plan_.table_holder()) fail(pending_.back());
}

bool SeriesRun::try_reading(const std::set<Index>& places) {
  bool sound = true;
  for (const Index place : places) {
    try {
      if (!batch_.damaged.contains(series_.part(place).path)) read_through(series_.part(place), batch_.options.memory);
    } catch (const PartFault&) {
      set_aside(place);
      sound = false;
    }
  }
  return sound;
}

void SeriesRun::set_aside(Index place) {
  const std::string& path = series_.part(place).path;
  batch_.damaged.insert(path);
  batch_.journal.record_failure(path, batch_.output.for_input(path));
  // The other shards do not know of the break, so this one keeps the outputs that it had.
  if (plan_.table_holder()) {
    for (const Part& part : series_.parts) batch_.own_inputs.insert(part.path);
  } else if (plan_.by_clock() && place + 1 < series_.size() && batch_.own_inputs.contains(path)) {
    batch_.own_inputs.insert(series_.part(place + 1).path);
  }
}

void SeriesRun::break_at(const PartFault& fault) {
  if (!breaks_at_faults()) {
    for (Pending& pending : pending_) fail(pending);
    return;
  }
  const Index place = std::ranges::find(series_.parts, fault.path(), &Part::path) - series_.parts.begin();
  set_aside(place);
  Range unread{place + 1, place + 1};
  for (Pending& pending : pending_) {
    const Range parts = plan_.reach(pending.output).parts;
    if (!pending.done) unread.end = std::max(unread.end, parts.end);
    // What was made with its sound samples, or from later ones, would look like the rest of a longer recording.
    const Target& target = pending.delivery.target();
    if (parts.end <= place || !batch_.journal.written_as(target.options.path)) continue;
    remove_files(target.name, target.options.path, true);
  }
  // Each round opens all files again, so many faults are better found in one reading.
  constexpr int few_rounds = 3;
  std::set<Index> later;
  for (Index each = unread.begin; each < unread.end && batch_.round >= few_rounds; ++each) later.insert(each);
  try_reading(later);
}

}  // namespace framepipe
