#include "kernels/runtime/tabulator.hpp"

#include <utility>

#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace {

class TilesApart final : public TableScan {
 public:
  TilesApart(TimeTiles tiles, const std::function<std::unique_ptr<Observer>(Range)>& make) : tiles_(std::move(tiles)) {
    for (Index tile = tiles_.own.begin; tile < tiles_.own.end; ++tile) entries_.push_back({make(tiles_[tile])});
  }

  void observe(Context& context, Index tile, const View& block) override {
    if (tile < tiles_.own.begin || tile >= tiles_.own.end) return;
    const Range points = block.box[tiles_.time];
    View moved = block;
    moved.box[tiles_.time] = {points.begin - tiles_[tile].begin, points.end - tiles_[tile].begin};
    Entry& own = entry(tile);
    bytes_ -= std::exchange(own.bytes, own.observer->peak_bytes());
    bytes_ += own.bytes;
    own.observer->observe(context, moved);
  }

  Range reach(Index tile) const override { return tiles_[tile]; }

  void take_rows(Index tile, RowSink sink) override {
    const Entry own = std::move(entry(tile));
    bytes_ -= own.bytes;
    sink(own.observer->finish());
  }

  Index peak_bytes() const override { return bytes_; }

 private:
  struct Entry {
    std::unique_ptr<Observer> observer;
    Index bytes = 0;
  };

  Entry& entry(Index tile) { return entries_[static_cast<std::size_t>(tile - tiles_.own.begin)]; }

  TimeTiles tiles_;
  std::vector<Entry> entries_;
  Index bytes_ = 0;
};

}  // namespace

std::unique_ptr<TableScan> scan_tiles_apart(TimeTiles tiles,
                                            const std::function<std::unique_ptr<Observer>(Range)>& make) {
  return std::make_unique<TilesApart>(std::move(tiles), make);
}

}  // namespace framepipe
