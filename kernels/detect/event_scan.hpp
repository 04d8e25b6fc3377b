// What the searches for runs and for peaks share: the lists of each tile, coincidences, and the tables' columns.
#pragma once

#include <deque>
#include <map>

#include "kernels/detect/detect.hpp"
#include "kernels/detect/marks.hpp"

namespace framepipe {

/// A `detect` stage as planned.
struct Detection {
  EventRule rule;
  Signal signal;
};

class EventScan : public TableScan {
 public:
  Range reach(Index tile) const final { return tiles_[static_cast<std::size_t>(tile)].reach; }
  void take_rows(Index tile, RowSink sink) final;
  Index peak_bytes() const final;

 protected:
  struct Tile {
    Tile(MarkPool& pool, MarkList::Sorting found_sorting, Range points);

    MarkList found;  ///< What the blocks gave.
    MarkList events;
    MarkList coincidences;  ///< `vector` is their count of vectors.
    Range reach;
  };

  EventScan(std::shared_ptr<const Detection> detection, TimeTiles tiles, Overflow* overflow,
            MarkList::Sorting found_sorting);

  const EventRule& rule() const { return detection_->rule; }
  const Signal& signal() const { return detection_->signal; }
  const TimeTiles& cuts() const { return cuts_; }
  MarkPool& pool() { return pool_; }
  Tile& tile(Index number) { return tiles_[static_cast<std::size_t>(number)]; }
  bool is_own(Index tile) const { return tile >= cuts_.own.begin && tile < cuts_.own.end; }
  /// The tile that holds its start.
  Index tile_of(const Mark& mark) const;

  /// Takes a tile's events by time, those from earlier tiles that last into it included. Coincidences that last until
  /// sample `open_at` may go on in the next.
  void find_coincidences(MarkList& events, std::optional<Index> open_at);
  /// Whether a coincidence that starts in the tile may go on.
  bool has_open_coincidence(Index tile) const;

 private:
  struct Coincidence {
    Mark span;
    std::set<Index> vectors;
  };

  void end(const Coincidence& coincidence);

  std::shared_ptr<const Detection> detection_;
  TimeTiles cuts_;
  MarkPool pool_;
  std::deque<Tile> tiles_;
  std::map<Index, Coincidence> open_;  ///< By frame.
};

std::unique_ptr<TableScan> scan_for_runs(std::shared_ptr<const Detection> detection, TimeTiles tiles,
                                         Overflow* overflow);
std::unique_ptr<TableScan> scan_for_peaks(std::shared_ptr<const Detection> detection, TimeTiles tiles,
                                          Overflow* overflow, const Neighbourhood& near);

}  // namespace framepipe
