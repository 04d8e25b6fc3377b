#include "pipeline/batch/series_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/rounding.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/damage.hpp"
#include "pipeline/batch/pictures.hpp"
#include "pipeline/batch/resume.hpp"
#include "pipeline/batch/tail.hpp"
#include "pipeline/batch/window.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

using Status = Outcome::Status;

/// A picture that fails costs only itself.
void draw(Batch& batch, const Target& target, bool fresh) {
  try {
    draw_picture(batch.config, batch.options, target, fresh);
  } catch (const std::exception&) {
    batch.journal.record_failure(target.input, picture_of(batch.config, target));
  }
}

/// Whether the output's interval began in inputs that have been deleted.
bool lacks_its_start(const SeriesPlan& plan, Index output) {
  const Share& first = plan.shares(output).front();
  return plan.by_clock() && first.plan->map()->result().first_point_at(first.from) < first.points.begin;
}

}  // namespace

void warn_if_short(Journal& journal, const Series& series, const StretchPlan& plan) {
  if (plan.shortfall().empty()) return;
  const Piece& first = plan.stretch().pieces.front();
  journal.warn(series.part(first.part).path,
               fmt::format("the {} samples from sample {} on are too few between gaps, so their result is missing ({})",
                           plan.stretch().samples().size(), first.in_file.begin, plan.shortfall()));
}

SeriesRun::SeriesRun(Batch& batch, Series series, Range own)
    : batch_(batch),
      series_(std::move(series)),
      plan_(batch.config, series_, batch.output, batch.longest_stretch),
      scratch_(batch.options.scratch.empty() ? folder_beside(plan_.outputs() > 0 ? plan_.path(0) : ".")
                                             : batch.options.scratch),
      parts_(series_, scratch_),
      writes_samples_(!batch.only_tables) {
  plan_tables();
  const Range all{0, plan_.outputs()};
  for (const Warning& warning : plan_.warnings()) batch.journal.warn(warning.input, warning.text);
  // Tables come from one run over the whole series, which falls to the shard that has its start.
  own = !plan_.table_holder() ? plan_.outputs_from(own) : own.begin <= 0 ? all : Range{};
  for (Index output = own.begin; output < own.end; ++output) {
    check_interrupt();
    try {
      consider(output);
    } catch (const std::exception&) {
      batch.journal.record_failure(first_part(output).path, plan_.path(output));
    }
    if (pending_.empty() || pending_.back().output != output)
      batch.journal.skip_bytes(static_cast<Index>(plan_.cutout(output).input_bytes));
  }
  if (outdated_.empty()) return;
  const std::string more = outdated_.size() > 1 ? fmt::format(" and {} more outputs", outdated_.size() - 1) : "";
  batch.journal.warn("", fmt::format("keeping {}{}, made from inputs that are gone; with those, the files that have "
                                     "come since or this version of framepipe would give another result",
                                     outdated_.front(), more));
}

Index SeriesRun::samples() const {
  Index samples = 0;
  for (const Part& part : series_.parts) samples += part.axis().size;
  return samples;
}

/// Takes away what an earlier run wrote for an input that has no output any more.
void SeriesRun::remove_stale(const std::string& input, const std::string& path, const char* why) {
  const RunOptions& options = batch_.options;
  const OutputName name{stem_of(input), batch_.output.time_in(path)};
  remove_output(path, options.overwrite || options.resume, options.dry_run);
  remove_tables(name, options.overwrite || options.resume);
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
  std::optional<Lineage> earlier = own.earlier;
  if (!earlier && (options.resume || empty)) earlier = read_lineage(path);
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
    draw(batch_, target, false);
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

/// Outputs that are far apart get a run each, unless those would read more than one run for both, as after `detrend`.
bool SeriesRun::continues(const Row& row, const Share& next) const {
  const Range last = row.back().second->points;
  // With tables the whole stretch is computed anyway.
  if (plan_.table_holder() || last.end == next.points.begin) return true;
  const auto read_for = [&, tables = plan_.tables()](Range points) {
    return (tables != nullptr ? tables->samples_for(*next.plan, points) : next.plan->needed_samples(points)).size();
  };
  return read_for(last) + read_for(next.points) >= read_for(hull(last, next.points));
}

void SeriesRun::run_pending(const SeriesReading& from) {
  while (std::ranges::count(pending_, false, &Pending::done) > 0) {
    Tables tables;
    run_rows(from, tables);
    for (Pending& pending : pending_) {
      if (!pending.done)
        deliver(pending, pending.output == plan_.table_holder() ? tables.joined() : std::vector<SideArray>{});
      // Its events reach further than the run has looked. Its samples wait.
      if (!pending.done) pending.tables->discard();
    }
    writes_samples_ = false;
  }
}

void SeriesRun::run_rows(const SeriesReading& from, Tables& tables) {
  std::map<const StretchPlan*, Row> shares;
  for (Pending& pending : pending_) {
    for (const Share& share : plan_.shares(pending.output)) {
      if (!share.points.empty()) shares[share.plan].emplace_back(&pending, &share);
    }
  }
  for (const StretchPlan& stretch : plan_.stretches()) {
    warn_if_short(batch_.journal, series_, stretch);
    std::vector<Row> rows;
    for (const auto& entry : shares[&stretch]) {
      if (entry.first->done) continue;
      if (rows.empty() || !continues(rows.back(), *entry.second)) rows.emplace_back();
      rows.back().push_back(entry);
    }
    if (rows.empty() && !pending_.back().done && pending_.back().output == plan_.table_holder()) rows.emplace_back();
    from.junction->run(rows.size(), [&](std::size_t i) { return errand_for(from, stretch, rows[i], tables); });
  }
}

void SeriesRun::run_tails(const SeriesReading& from) {
  std::vector<Index> outputs;
  std::vector<Pending*> all;
  for (Pending& pending : pending_) outputs.push_back(all.emplace_back(&pending)->output);
  Tails tails(from, outputs);
  const auto sink_for = [&](Pending& pending) {
    std::vector<RoutingSink::Route> routes;
    if (writes_samples_) routes.push_back({&pending.delivery, {0, pending.delivery.target().signal.axes.sample.size}});
    return std::make_unique<RoutingSink>(Role::sample, std::move(routes));
  };
  const auto all_of = [&](Pending& pending, Sink& sink) {
    const Target& target = pending.delivery.target();
    Encoding encoding = target.options.encoding;
    encoding.gauge = rounding_gauge(target.options, target.signal);
    return WantedPart{whole(target.signal.shape()), sink, encoding, pending.delivery.access(), scratch_};
  };
  for (std::size_t first = 0, end = 1; first < all.size(); first = end++) {
    const StretchPlan* stretch = tails.sole_stretch(outputs[first]);
    if (stretch == nullptr) {
      try {
        deliver(*all[first], tails.compute(outputs[first], all_of(*all[first], *sink_for(*all[first]))));
      } catch (const std::exception&) {
        give_up({{all[first], nullptr}});
      }
      continue;
    }
    while (end < all.size() && tails.sole_stretch(outputs[end]) == stretch) ++end;
    from.junction->run(end - first, [&](std::size_t i) {
      Pending& pending = *all[first + i];
      std::unique_ptr<Sink> sink = sink_for(pending);
      std::unique_ptr<Errand> errand = tails.errand(pending.output, all_of(pending, *sink));
      errand->own_sink = std::move(sink);
      errand->done = [this, &pending](std::vector<SideArray> tables) { deliver(pending, std::move(tables)); };
      errand->failed = [this, &pending] { give_up({{&pending, nullptr}}); };
      return errand;
    });
  }
}

std::string SeriesRun::name_of_row(const StretchPlan& stretch, const Row& row) const {
  const std::vector<Piece>& pieces = stretch.stretch().pieces;
  const Range own = row.empty() ? Range{0, std::ssize(pieces)}
                                : Range{row.front().second->pieces.begin, row.back().second->pieces.end};
  const std::string& first = series_.part(pieces[static_cast<std::size_t>(own.begin)].part).path;
  const std::string& last = series_.part(pieces[static_cast<std::size_t>(own.end - 1)].part).path;
  return first == last ? first : first + " to " + last;
}

std::unique_ptr<Errand> SeriesRun::errand_for(const SeriesReading& from, const StretchPlan& stretch, const Row& row,
                                              Tables& tables) {
  const std::string name = name_of_row(stretch, row);
  const Role role = stretch.role();
  const Range points = plan_.table_holder() ? Range{0, stretch.chain().signal().axes[role].size}
                                            : Range{row.front().second->points.begin, row.back().second->points.end};
  const std::shared_ptr<TableRun> rows = table_run_for(stretch, row);
  auto errand = rows ? std::make_unique<Errand>(from, stretch,
                                                joined(rows->samples(), plan_.tables()->samples_for(stretch, points)))
                     : std::make_unique<Errand>(from, stretch, points, name);
  const Line& line = errand->line;

  Delivery& leading = row.empty() ? pending_.back().delivery : row.front().first->delivery;
  Encoding encoding =
      writes_samples_ ? leading.target().options.encoding : Encoding{line.recipe.chain.input().type.scalar};
  if (writes_samples_) encoding.gauge = rounding_gauge(leading.target().options, line.recipe.chain.signal());

  double bytes = 0;
  std::vector<RoutingSink::Route> routes;
  for (const auto& [pending, share] : row) {
    bytes += plan_.cutout(pending->output).input_bytes * static_cast<double>(share->points.size()) /
             static_cast<double>(plan_.points(pending->output));
    if (!writes_samples_) continue;
    routes.push_back({&pending->delivery, stretch.box_of(share->points, line)[role], share->at});
    // Each output appears as soon as it is full, so that an interrupted run keeps it. The last waits for the run's end.
    if (pending == row.back().first) break;
    routes.back().filled = [this, gauge = encoding.gauge, done = pending, rows, entry = routes.size() - 1] {
      if (gauge) gauge->check();
      rows ? rows->samples_written(entry) : deliver(*done, {});
    };
  }
  errand->own_sink = std::make_unique<RoutingSink>(role, std::move(routes));
  errand->sink = errand->own_sink.get();
  InputSource* open = series_.parts.front().recording.get();
  const bool is_whole_file = open != nullptr && stretch.stretch().samples() == Range{0, series_.part(0).axis().size};
  Source& source = is_whole_file ? static_cast<Source&>(*open) : errand->source;
  Computation job{rows ? rows->chain() : line.recipe.chain,
                  source,
                  encoding,
                  leading.access(),
                  scratch_,
                  stretch.box_of(points, line)};
  if (row.size() > 1) job.portions = {role, std::max<Index>(points.size() / std::ssize(row), 2)};
  if (rows && !writes_samples_) rows->ask_for_no_samples(job);

  const auto exact = [&stretch, &line, steps = job.chain.steps().size()] {
    return with_tables_replaced(stretch.exact_chain(line), steps, [](const auto& operation) { return operation; });
  };
  errand->work.emplace(Work{name, bytes, job, exact});
  errand->starting = [this, &leading, &row, rows] {
    if (rows) rows->start();
    if (!writes_samples_) return;
    leading.open();
    if (row.size() <= 1) leading.throw_any_failure();
  };
  errand->failed = [this, &row] { give_up(row); };
  errand->done = [this, &stretch, &row, &tables, rows](std::vector<SideArray> own) {
    if (rows) rows->finish();
    tables.add(stretch, std::move(own));
    Pending* last = row.empty() ? nullptr : row.back().first;
    if (last == nullptr || (writes_samples_ && !last->delivery.full())) return;
    if (last->output != plan_.table_holder()) return deliver(*last, {});
    if (&stretch == &plan_.stretches().back()) deliver(*last, tables.joined());
  };
  return errand;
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
  batch_.journal.record(target, dry_run ? Status::planned : Status::written);
  pending.done = true;
  draw(batch_, target, true);
}

void SeriesRun::drop(Pending& pending) {
  pending.done = true;
  pending.delivery.discard();
  if (pending.tables) pending.tables->discard();
}

void SeriesRun::fail(Pending& pending) {
  if (pending.done) return;
  drop(pending);
  batch_.journal.record_failure(pending.delivery.target().input, pending.delivery.target().options.path);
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
    remove_output(target.options.path, true, false);
    remove_tables(target.name, true);
    batch_.journal.retract(target.options.path);
  }
  // Each round opens all files again, so many faults are better found in one reading.
  constexpr int few_rounds = 3;
  std::set<Index> later;
  for (Index each = unread.begin; each < unread.end && batch_.round >= few_rounds; ++each) later.insert(each);
  try_reading(later);
}

}  // namespace framepipe
