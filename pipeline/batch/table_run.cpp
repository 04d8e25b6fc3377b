#include "pipeline/batch/table_run.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/runtime/windowed.hpp"
#include "kernels/runtime/wrapper.hpp"
#include "pipeline/batch/scratch_file.hpp"
#include "pipeline/batch/tables.hpp"
#include "pipeline/stages/table_joins.hpp"

namespace framepipe {
namespace {

/// A first attempt looks at most this far into an output's neighbours, as a part of its own length.
constexpr Index lengths_per_margin = 8;
constexpr Index margin_growth = 4;

/// Before each entry's tile lies another, which is empty unless the run passes over some outputs.
Index tile_of(std::size_t entry) { return 2 * static_cast<Index>(entry) + 1; }

}  // namespace

class TableRun::RowsOnDisk final : public Overflow {
 public:
  explicit RowsOnDisk(const std::string& folder) : file_(folder) {}

  Index put(const void* bytes, Index size) override { return file_.put(bytes, size); }
  void get(Index offset, void* bytes, Index size) override { file_.get(offset, bytes, size); }

 private:
  ScratchFile file_;
};

/// One step's. The first and last tiles are margins.
class TableRun::Scan {
 public:
  Scan(const TablePlan& plan, const TableStep& step, const std::vector<Entry>& entries, Overflow& overflow)
      : table(step), tiles{step.time, {0}, {1, 2 * std::ssize(entries)}}, window(whole(step.head.signal().shape())) {
    const Index usual = step.tabulator->margin(step.time);
    Range points = plan.tile(*entries.front().share, step);
    for (const Entry& entry : entries) {
      const Range own = plan.tile(*entry.share, step);
      const Index margin = std::min(usual, own.size() / lengths_per_margin + 1);
      const Overhang more = usual > 0 ? entry.tables->margins : Overhang{};
      points = hull(points, {own.begin - std::max(margin, more.before), own.end + std::max(margin, more.after)});
      tiles.cuts.insert(tiles.cuts.end(), {own.begin, own.end});
    }
    points = window[step.time] = intersect(points, step.present);
    tiles.cuts.front() = points.begin;
    tiles.cuts.push_back(points.end);
    for (Index tile = 0; tile < tiles.size(); ++tile)
      unseen_.push_back(count(with_range(window, step.time, tiles[tile])));
    rows = step.tabulator->scan(tiles, &overflow);
    close_seen();
  }

  void observe(Context& context, const View& block) {
    const Box seen = intersect(block.box, window);
    if (count(seen) == 0) return;
    const Range points = seen[tiles.time];
    for (Index tile = std::ranges::upper_bound(tiles.cuts, points.begin) - tiles.cuts.begin() - 1;
         tile < tiles.size() && tiles[tile].begin < points.end; ++tile) {
      const Box part = with_range(seen, tiles.time, intersect(points, tiles[tile]));
      if (count(part) == 0) continue;
      if ((unseen_[static_cast<std::size_t>(tile)] -= count(part)) < 0)
        throw std::logic_error("a table saw a value twice");
      const ScratchScope scope(context);
      rows->observe(context, tile, block.slice(part));
    }
    close_seen();
  }

  bool settled(Index tile) const { return tile < closed && rows->settled(tile); }

  const TableStep& table;
  TimeTiles tiles;
  Box window;
  std::unique_ptr<TableScan> rows;
  Index closed = 0;

 private:
  void close_seen() {
    while (closed < tiles.size() && unseen_[static_cast<std::size_t>(closed)] == 0) rows->close(closed++);
  }

  std::vector<Index> unseen_;  ///< Values of each tile.
};

/// Takes the place of an operation that makes tables.
class TableRun::Tap final : public Wrapper<>, public Windowed {
 public:
  Tap(const std::shared_ptr<const Operation>& inner, TableRun& run, Scan& scan)
      : Wrapper(inner->name(), inner->input(), inner->output(), inner), run_(run), scan_(scan) {}

  void run(Context& /*context*/, const Call& /*call*/) const override {}
  Box window() const override { return scan_.window; }
  std::unique_ptr<Observer> make_observer() const override { return std::make_unique<Watcher>(*this); }

 private:
  class Watcher final : public Observer {
   public:
    explicit Watcher(const Tap& tap) : tap_(tap) {}
    void observe(Context& context, const View& block) override { tap_.run_.observe(tap_.scan_, context, block); }
    std::vector<SideArray> finish() override { return {}; }
    Index peak_bytes() const override {
      const std::scoped_lock lock(tap_.run_.mutex_);
      return tap_.scan_.rows->peak_bytes();
    }

   private:
    const Tap& tap_;
  };

  TableRun& run_;
  Scan& scan_;
};

TableRun::TableRun(const TablePlan& plan, const StretchPlan& stretch, std::vector<Entry> entries, bool with_samples,
                   const std::string& scratch, std::function<void(std::size_t)> finished)
    : stretch_(stretch),
      entries_(std::move(entries)),
      finished_(std::move(finished)),
      overflow_(std::make_unique<RowsOnDisk>(scratch)) {
  for (const TableStep& step : plan.steps(stretch))
    scans_.push_back(std::make_unique<Scan>(plan, step, entries_, *overflow_));
  auto next = scans_.begin();
  chain_ = with_tables_replaced(stretch.chain(),
                                with_samples ? stretch.chain().steps().size() : scans_.back()->table.step + 1,
                                [&](const auto& operation) -> std::shared_ptr<const Operation> {
                                  return std::make_shared<Tap>(operation, *this, **next++);
                                });
  for (std::size_t entry = 0; !with_samples && entry + 1 < entries_.size(); ++entry) waiting_.insert(entry);
}

TableRun::~TableRun() = default;

Range TableRun::samples() const {
  Range all;
  for (const auto& scan : scans_)
    all = joined(all, TablePlan::samples_for(stretch_, scan->table, scan->window[scan->tiles.time]));
  return all;
}

void TableRun::ask_for_no_samples(Computation& job) const {
  const Role time = scans_.back()->tiles.time;
  const Range points = scans_.back()->window[time];
  const Index point = std::min(points.begin, chain().signal().axes[time].size - 1);
  job.wanted = with_range(whole({1, 1, 1}), time, {point, point + 1});
  job.sink_access = {};
  if (job.portions) job.portions = {time, std::max<Index>(points.size() / std::ssize(entries_), 2)};
}

void TableRun::start() { started_ = true; }

void TableRun::observe(Scan& scan, Context& context, const View& block) {
  if (!started_) return;
  std::unique_lock lock(mutex_);
  const Index closed = scan.closed;
  scan.observe(context, block);
  if (scan.closed > closed) hand_out(std::move(lock));
}

void TableRun::samples_written(std::size_t entry) {
  std::unique_lock lock(mutex_);
  waiting_.insert(entry);
  hand_out(std::move(lock));
}

void TableRun::finish() {
  if (!started_) return;
  for (const auto& scan : scans_) {
    if (scan->closed < scan->tiles.size()) throw std::logic_error("a table did not see all its values");
  }
  hand_out(std::unique_lock(mutex_));
  take_rows(entries_.size() - 1);
}

void TableRun::hand_out(std::unique_lock<std::mutex> lock) {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const std::size_t entry = *next;
    const Index tile = tile_of(entry);
    if (std::ranges::any_of(scans_, [&](const auto& scan) { return scan->closed <= tile; })) return;
    if (std::ranges::all_of(scans_, [&](const auto& scan) { return scan->settled(tile); })) {
      waiting_.erase(next);
      if (take_rows(entry)) {
        lock.unlock();
        finished_(entry);
        lock.lock();
      }
    }
    next = waiting_.upper_bound(entry);
  }
}

bool TableRun::take_rows(std::size_t entry) {
  const Index tile = tile_of(entry);
  OutputTables& output = *entries_[entry].tables;
  Overhang overhang;
  bool certain = true;
  for (const auto& scan : scans_) {
    const Range own = scan->tiles[tile];
    const Range reach = scan->rows->reach(tile);
    const Range possible = intersect(reach, scan->table.present);
    const Range seen = scan->window[scan->tiles.time];
    const auto widen = [&](Index& margin, Index to) {
      margin = std::max(margin, margin_growth * to);
      certain = false;
    };
    if (possible.begin < seen.begin)
      widen(output.margins.before, std::max(own.begin - reach.begin, own.size() / margin_growth));
    if (possible.end > seen.end) widen(output.margins.after, std::max(reach.end - own.end, own.size() / margin_growth));
    overhang = {std::max(overhang.before, own.begin - reach.begin), std::max(overhang.after, reach.end - own.end)};
  }
  for (const auto& scan : scans_) {
    const TableStep& table = scan->table;
    const Range own = scan->tiles[tile];
    // Rows that nobody takes go too, so that they hold no memory.
    if (entry > 0 && !scan->tiles[tile - 1].empty() && scan->settled(tile - 1)) {
      scan->rows->take_rows(tile - 1, [](const std::vector<SideArray>& /*columns*/) {});
    }
    scan->rows->take_rows(tile, [&](std::vector<SideArray> columns) {
      if (!certain) return;
      set_true_times(columns, stretch_, table.step);
      move_rows(columns, table.time, table.shift);
      output.add(stretch_.chain().steps()[table.step], std::move(columns), table.time,
                 {own.begin + table.shift, own.end + table.shift});
    });
  }
  if (certain) output.end_share(overhang);
  return certain;
}

}  // namespace framepipe
