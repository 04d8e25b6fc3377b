// The part of a series' run that decides which outputs are made, kept or removed.
#include <fmt/core.h>

#include <algorithm>

#include "io/posix.hpp"
#include "pipeline/batch/damage.hpp"
#include "pipeline/batch/pictures.hpp"
#include "pipeline/batch/resume.hpp"
#include "pipeline/batch/series_run.hpp"
#include "pipeline/batch/window.hpp"

namespace framepipe {
namespace {

using Status = Outcome::Status;

/// Whether the output's interval began in inputs that have been deleted.
bool lacks_its_start(const SeriesPlan& plan, Index output) {
  const Share& first = plan.shares(output).front();
  return plan.by_clock() && first.plan->map()->result().first_point_at(first.from) < first.points.begin;
}

}  // namespace

void SeriesRun::choose(Range own) {
  const Range all{0, plan_.outputs()};
  // Tables come from one run over the whole series, which falls to the shard that has its start.
  own = !plan_.table_holder() ? plan_.outputs_from(own) : own.begin <= 0 ? all : Range{};
  for (Index output = own.begin; output < own.end; ++output) {
    check_interrupt();
    try {
      consider(output);
    } catch (const std::exception&) {
      batch_.journal.record_failure(first_part(output).path, plan_.path(output));
    }
    if (pending_.empty() || pending_.back().output != output)
      batch_.journal.skip_bytes(static_cast<Index>(plan_.cutout(output).input_bytes));
  }
  if (outdated_.empty()) return;
  const std::string more = outdated_.size() > 1 ? fmt::format(" and {} more outputs", outdated_.size() - 1) : "";
  batch_.journal.warn("", fmt::format("keeping {}{}, made from inputs that are gone; with those, the files that have "
                                      "come since or this version of framepipe would give another result",
                                      outdated_.front(), more));
}

/// A late file may move the grid, so that an interval loses its only point, or a second file of one its start.
void SeriesRun::remove_lapsed(Range own, TimedOutputs& existing) {
  if (!plan_.by_clock() || plan_.outputs() == 0) return;
  const auto list = [&] { return existing.within(times_spanned(plan_)); };
  const std::vector<std::string> paths = batch_.window != nullptr ? batch_.window->may_have_lapsed(list) : list();
  for (const auto& [path, input] : lapsed_among(paths, plan_, batch_.output, own, batch_.roster)) {
    try {
      remove_stale(input, path, "the result no longer has points for that name");
    } catch (const std::exception&) {
      batch_.journal.record_failure(input, path);
    }
  }
}

/// Takes away an earlier output that this run does not have.
void SeriesRun::remove_stale(const std::string& input, const std::string& path, const char* why) {
  const RunOptions& options = batch_.options;
  const OutputName name{stem_of(input), batch_.output.time_in(path)};
  remove_files(name, path, options.overwrite || options.resume);
  batch_.journal.warn(input, fmt::format("{}, so {} {} removed", why, path, options.dry_run ? "would be" : "is"));
  if (!options.dry_run) remove_picture(batch_.config, options, name, path);
}

void SeriesRun::consider(Index output) {
  const RunOptions& options = batch_.options;
  const Part& own = first_part(output);
  std::string path = plan_.path(output);
  const bool empty = plan_.points(output) == 0;
  const Lineage lineage = plan_.lineage(output);
  const std::optional<Digest> written = batch_.journal.written_as(path);
  if (written == Fingerprint().add(lineage.text()).value()) return;
  if (options.resume && !options.dry_run) remove_leftovers(path);
  std::optional<Lineage> earlier = own.earlier               ? *own.earlier
                                   : options.resume || empty ? read_lineage(path)
                                                             : std::nullopt;
  const Lineage now = tables_ && earlier && options.resume ? recall_tables(output, *earlier) : lineage;
  if (batch_.window != nullptr && !batch_.window->is_due(plan_, output)) return;
  // Nothing tells whether a caller's function is still the same.
  const Verdict verdict = earlier && options.resume && !written && !batch_.config.has_own_step()
                              ? judge(*earlier, now, plan_, output, batch_.roster, options.overwrite)
                              : Verdict::remake;
  // An output that is named by its first sample gets another name when the grid moves.
  const bool moved = !own.earlier_path.empty() && own.earlier_path != path;
  if (moved && (empty || verdict != Verdict::remake)) path = own.earlier_path;
  if (verdict == Verdict::kept_outdated) outdated_.push_back(path);
  if (empty) {
    if (verdict != Verdict::remake) return batch_.journal.record({Status::current, own.path, path});
    if (earlier && !same_file(path, own.path))
      remove_stale(own.path, path, "no point of the result falls in it any more");
    return batch_.journal.record({Status::empty, own.path});
  }

  if (verdict == Verdict::remake) plan_.set_overhang(output, {});
  Target target = plan_.target(output, lineage, batch_.only_tables);
  if (batch_.only_tables) target.options.format = "csv";
  if (tables_ && !tables_->copied) target.options.tables.clear();
  target.options.path = path;
  if (batch_.output.has_time()) batch_.claims.claim(path, own.path);
  check_picture(batch_.config, options, target);
  if (verdict != Verdict::remake) {
    draw(target, false);
    return batch_.journal.record(target, Status::current);
  }
  if (lacks_its_start(plan_, output)) warn_of_deleted(batch_.journal, own.path);
  target.options.overwrite = options.overwrite || earlier || written;
  if (earlier && options.resume && breaks_at_faults() && batch_.round == 1) {
    for (const Index place : parts_passed_over(plan_, output, *earlier, path)) passed_over_.insert(place);
  }
  std::list<Pending> added;
  added.emplace_back(output, std::move(target), own, !plan_.has_tail() && plan_.shares(output).size() > 1, scratch_);
  Pending& pending = added.front();
  if (writes_samples_) {
    for (const std::string& warning : pending.delivery.check()) batch_.journal.warn("", warning);
  }
  if (tables_) {
    const auto has_points = [](const Share& share) { return !share.points.empty(); };
    const Index shares = plan_.tables() != nullptr ? std::ranges::count_if(plan_.shares(output), has_points) : 0;
    pending.tables.emplace(*tables_, pending.delivery.target(), own.recording.get(), shares,
                           options.resume || batch_.round > 1);
  }
  pending_.splice(pending_.end(), added);
}

}  // namespace framepipe
