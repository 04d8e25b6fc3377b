// The part of a series' run that turns its pending outputs into runs of the engine.
#include <algorithm>

#include "base/rounding.hpp"
#include "pipeline/batch/series_run.hpp"
#include "pipeline/batch/tail.hpp"

namespace framepipe {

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
  const Stretch& all = stretch.stretch();
  const Range own = row.empty() ? Range{0, std::ssize(all.pieces)}
                                : Range{row.front().second->pieces.begin, row.back().second->pieces.end};
  const std::string& first = series_.part(all.piece(own.begin).part).path;
  const std::string& last = series_.part(all.piece(own.end - 1).part).path;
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

}  // namespace framepipe
