#include "pipeline/batch/series_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/rounding.hpp"
#include "io/posix.hpp"
#include "pipeline/batch/pictures.hpp"
#include "pipeline/batch/resume.hpp"
#include "pipeline/batch/tail.hpp"

namespace framepipe {
namespace {

using Status = Outcome::Status;

/// Takes away what an earlier run wrote for an input that has no output any more.
void remove_stale(Batch& batch, const std::string& input, const std::string& path, const char* why) {
  remove_output(path, batch.options.overwrite || batch.options.resume, batch.options.dry_run);
  batch.journal.warn(input, fmt::format("{}, so {} {} removed", why, path, batch.options.dry_run ? "would be" : "is"));
  if (!batch.options.dry_run)
    remove_picture(batch.config, batch.options, {stem_of(input), batch.output.time_in(path)}, path);
}

}  // namespace

void warn_if_short(Journal& journal, const Series& series, const StretchPlan& plan) {
  if (plan.shortfall().empty()) return;
  const Piece& first = plan.stretch().pieces.front();
  journal.warn(series.part(first.part).path,
               fmt::format("the {} samples from sample {} on are too few between gaps, so their result is missing ({})",
                           plan.stretch().samples().size(), first.in_file.begin, plan.shortfall()));
}

void warn_of_deleted(Journal& journal, const std::string& name) {
  journal.warn(name, "the result also depends on earlier inputs, which are gone, and is made without them");
}

SeriesRun::SeriesRun(Batch& batch, Series series, Range own)
    : batch_(batch),
      series_(std::move(series)),
      plan_(batch.config, series_, batch.output, batch.longest_stretch),
      scratch_(batch.options.scratch.empty() ? folder_beside(plan_.outputs() > 0 ? plan_.path(0) : ".")
                                             : batch.options.scratch),
      parts_(series_, scratch_) {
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

void SeriesRun::consider(Index output) {
  const RunOptions& options = batch_.options;
  const Part& own = first_part(output);
  std::string path = plan_.path(output);
  const bool empty = plan_.points(output) == 0;
  const Lineage lineage = plan_.lineage(output);
  if (options.resume && !options.dry_run) remove_leftovers(path);
  std::optional<Lineage> earlier = own.earlier;
  if (!earlier && (options.resume || empty)) earlier = read_lineage(path);
  // Nothing tells whether a caller's function is still the same.
  const Verdict verdict = earlier && options.resume && !batch_.config.has_own_step()
                              ? judge(*earlier, lineage, plan_, output, batch_.roster, options.overwrite)
                              : Verdict::remake;
  // An output that is named by its first sample gets another name when the grid moves.
  const bool moved = !own.earlier_path.empty() && own.earlier_path != path;
  if (moved && (empty || verdict != Verdict::remake)) path = own.earlier_path;
  if (verdict == Verdict::kept_outdated) outdated_.push_back(path);
  if (empty) {
    if (verdict != Verdict::remake) return batch_.journal.record({Status::current, own.path, path});
    if (earlier && !same_file(path, own.path))
      remove_stale(batch_, own.path, path, "no point of the result falls in it any more");
    return batch_.journal.record({Status::empty, own.path});
  }

  Target target = plan_.target(output, lineage);
  target.options.path = path;
  if (batch_.output.has_time()) batch_.claims.claim(path, own.path);
  check_picture(batch_.config, options, target);
  if (verdict != Verdict::remake) {
    draw_picture(batch_.config, options, target, false);
    return batch_.journal.record(target, Status::current);
  }
  target.options.overwrite = options.overwrite || earlier;
  std::list<Pending> added;
  added.emplace_back(output, std::move(target), own, !plan_.has_tail() && plan_.shares(output).size() > 1, scratch_);
  for (const std::string& warning : added.front().delivery.check()) batch_.journal.warn("", warning);
  pending_.splice(pending_.end(), added);
}

void SeriesRun::run() {
  Journal& journal = batch_.journal;
  const std::string& first = series_.parts.front().path;
  for (const StretchPlan& stretch : plan_.stretches()) {
    if (stretch.shortfall().empty()) journal.note(first, stretch.chain().notes());
  }
  if (plan_.table_holder() && plan_.outputs() > 1) {
    journal.note(first, {"the tables cover the whole unbroken recording, and are in its last output"});
  }
  while (!pending_.empty()) {
    Row current;
    try {
      plan_.has_tail() ? run_tails(current) : run_pending(current);
    } catch (const std::exception&) {
      give_up(current);
    }
    std::erase_if(pending_, [](const Pending& pending) { return pending.done; });
    for (Pending& pending : pending_) pending.delivery.discard();
  }
}

/// Leaves the row that was under way in `current`.
void SeriesRun::run_pending(Row& current) {
  std::map<const StretchPlan*, Row> shares;
  for (Pending& pending : pending_) {
    for (const Share& share : plan_.shares(pending.output)) {
      if (!share.points.empty()) shares[share.plan].emplace_back(&pending, &share);
    }
  }
  const bool has_tables = plan_.table_holder().has_value();
  const bool writes_tables = pending_.back().output == plan_.table_holder();
  Tables tables;
  for (const StretchPlan& stretch : plan_.stretches()) {
    const Row& row = shares[&stretch];
    warn_if_short(batch_.journal, series_, stretch);
    current.clear();
    for (const auto& entry : row) {
      // With tables the whole stretch is computed anyway, so one run serves all.
      if (!current.empty() && !has_tables && current.back().second->points.end != entry.second->points.begin) {
        run_row(stretch, current, tables);
        current.clear();
      }
      current.push_back(entry);
    }
    if (!current.empty() || writes_tables) run_row(stretch, current, tables);
  }
  current.clear();
  for (Pending& pending : pending_) {
    if (!pending.done)
      deliver(pending, pending.output == plan_.table_holder() ? tables.joined() : std::vector<SideArray>{});
  }
}

void SeriesRun::run_tails(Row& current) {
  std::vector<Index> outputs;
  for (const Pending& pending : pending_) outputs.push_back(pending.output);
  Tails tails({batch_.executor, plan_, series_, parts_}, outputs);
  for (Pending& pending : pending_) {
    current = {{&pending, &plan_.shares(pending.output).front()}};
    const Target& target = pending.delivery.target();
    const Box all = whole(target.signal.shape());
    Encoding encoding = target.options.encoding;
    encoding.gauge = rounding_gauge(target.options, target.signal);
    RoutingSink sink(Role::sample, {{&pending.delivery, all.sample}});
    deliver(pending, tails.compute(pending.output, {all, sink, encoding, pending.delivery.access(), scratch_}));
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

void SeriesRun::run_row(const StretchPlan& stretch, const Row& row, Tables& tables) {
  const auto started = std::chrono::steady_clock::now();
  const std::string name = name_of_row(stretch, row);
  const Role role = stretch.role();
  const Range points = plan_.table_holder() ? Range{0, stretch.chain().signal().axes[role].size}
                                            : Range{row.front().second->points.begin, row.back().second->points.end};
  const Range needed = stretch.needed_samples(points);
  const bool needs_deleted = !needed.empty() && needed.begin < stretch.stretch().samples().begin;
  if (needs_deleted) warn_of_deleted(batch_.journal, name);
  const std::optional<Line> shortened = needs_deleted ? stretch.without_past() : std::nullopt;
  const Line& line = shortened ? *shortened : stretch.line();

  Delivery& leading = row.empty() ? pending_.back().delivery : row.front().first->delivery;
  Encoding encoding = leading.target().options.encoding;
  encoding.gauge = rounding_gauge(leading.target().options, line.recipe.chain.signal());

  double bytes = 0;
  std::vector<RoutingSink::Route> routes;
  for (const auto& [pending, share] : row) {
    bytes += plan_.cutout(pending->output).input_bytes * static_cast<double>(share->points.size()) /
             static_cast<double>(plan_.points(pending->output));
    routes.push_back({&pending->delivery, stretch.box_of(share->points, line)[role], share->at});
    // Each output appears as soon as it is full, so that an interrupted run keeps it. The last waits for the run's end.
    if (pending == row.back().first) break;
    routes.back().filled = [this, &encoding, done = pending] {
      if (encoding.gauge) encoding.gauge->check();
      deliver(*done, {});
    };
  }
  RoutingSink sink(role, std::move(routes));
  JoinedSource joined(parts_, series_, stretch, line, needed);
  InputSource* open = series_.parts.front().recording.get();
  const bool is_whole_file = open != nullptr && stretch.stretch().samples() == Range{0, series_.part(0).axis().size};
  Source& source = is_whole_file ? static_cast<Source&>(*open) : joined;
  Computation job{line.recipe.chain, source, encoding, leading.access(), scratch_, stretch.box_of(points, line)};
  if (row.size() > 1) job.portions = {role, std::max<Index>(points.size() / std::ssize(row), 2)};

  std::optional<RunRecord> run = batch_.executor.execute({name, bytes, job, [&] { return stretch.exact_chain(line); }},
                                                         sink, [&] { leading.open(); });
  if (!run) return;
  if (!stretch.shortfall().empty()) run->result.warnings.clear();  // They would blame the input.
  tables.add(stretch, std::exchange(run->result.side_arrays, {}));
  Pending* last = row.empty() ? nullptr : row.back().first;
  const bool ends_series = &stretch == &plan_.stretches().back();
  if (last != nullptr && last->delivery.full()) {
    if (last->output != plan_.table_holder()) deliver(*last, {});
    if (last->output == plan_.table_holder() && ends_series) deliver(*last, tables.joined());
  }
  run->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  batch_.journal.record(std::move(*run));
}

void SeriesRun::deliver(Pending& pending, std::vector<SideArray> tables) {
  const Target& target = pending.delivery.target();
  if (!batch_.options.dry_run) {
    const InputSource* input = first_part(pending.output).recording.get();
    pending.delivery.commit(input != nullptr ? with_inherited(std::move(tables), *input) : tables);
    draw_picture(batch_.config, batch_.options, target, true);
  }
  if (const std::string& old = first_part(pending.output).earlier_path; !old.empty() && old != target.options.path) {
    remove_stale(batch_, target.input, old, "its output has a new start");
  }
  batch_.journal.record(target, batch_.options.dry_run ? Status::planned : Status::written);
  pending.done = true;
}

/// Fails the outputs that need a bad file, or else those of the row. The others are tried again.
void SeriesRun::give_up(const Row& row) {
  std::vector<Pending*> failed;
  const auto fail_if = [&](auto test) {
    for (Pending& pending : pending_) {
      if (!pending.done && test(pending)) failed.push_back(&pending);
    }
  };
  if (const std::optional<Index> bad = parts_.take_failed_part()) {
    fail_if([&](const Pending& pending) {
      return !intersect(plan_.reach(pending.output).parts, {*bad, *bad + 1}).empty();
    });
  }
  if (failed.empty() && !row.empty()) {
    const Range outputs{row.front().first->output, row.back().first->output + 1};
    fail_if([&](const Pending& pending) { return pending.output >= outputs.begin && pending.output < outputs.end; });
  }
  if (failed.empty()) fail_if([](const Pending& /*pending*/) { return true; });
  for (Pending* pending : failed) {
    batch_.journal.record_failure(pending->delivery.target().input, pending->delivery.target().options.path);
    pending->done = true;
  }
}

}  // namespace framepipe
