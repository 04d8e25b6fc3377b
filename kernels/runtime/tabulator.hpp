// Tables whose rows are divided among the outputs of a continuous recording.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "base/side_array.hpp"
#include "kernels/runtime/call.hpp"

namespace framepipe {

class Observer;

/// Holds the rows that do not fit in memory.
class Overflow {
 public:
  virtual ~Overflow() = default;
  /// Returns the offset at which `get` finds them.
  virtual Index put(const void* bytes, Index size) = 0;
  virtual void get(Index offset, void* bytes, Index size) = 0;
};

/// Ranges of points along time that follow each other. Some may be empty.
struct TimeTiles {
  Role time = Role::sample;
  std::vector<Index> cuts;  ///< One more than there are tiles.
  Range own;                ///< The tiles whose rows are wanted. The others are their margins.

  Index size() const { return std::ssize(cuts) - 1; }
  Range operator[](Index tile) const {
    return {cuts[static_cast<std::size_t>(tile)], cuts[static_cast<std::size_t>(tile) + 1]};
  }
};

/// Receives some rows of one table, as its columns.
using RowSink = FunctionRef<void(std::vector<SideArray>)>;

/// Finds the rows that start in each tile. The indices in a list count from the start of the whole array.
class TableScan {
 public:
  virtual ~TableScan() = default;
  /// The block lies in that tile. Blocks come in any order, and each value once.
  virtual void observe(Context& context, Index tile, const View& block) = 0;
  /// All of the tile has been observed. Tiles are closed in order.
  virtual void close(Index /*tile*/) {}
  /// Whether no later tile can change the rows of a closed one. After the last, none can.
  virtual bool settled(Index /*tile*/) const { return true; }
  /// The points that decide a settled tile's rows. If some were not observed, the rows are as if those were missing.
  virtual Range reach(Index tile) const = 0;
  /// Once for a settled tile. Each table gets at least one call, though it may have no row.
  virtual void take_rows(Index tile, RowSink sink) = 0;
  virtual Index peak_bytes() const = 0;
};

/// A second base of each operation that has an observer.
class Tabulator {
 public:
  virtual ~Tabulator() = default;
  /// The names of its tables.
  virtual std::vector<std::string> tables() const = 0;
  /// The roles of its columns' dimensions. None for a list, whose rows hold their own indices.
  virtual std::vector<Role> dimensions() const { return {}; }
  /// Whether all tiles give the same rows, so that an output's must be joined, and not put after each other.
  virtual bool pools(Role /*time*/) const { return false; }
  /// Tiles begin at multiples of this, and an entry along that dimension stands for as many points.
  virtual Index grain(Role /*time*/) const { return 1; }
  /// The points on each side of a tile that most likely hold its reach.
  virtual Index margin(Role /*time*/) const { return 0; }
  /// Without `overflow`, all rows stay in memory, and each table of a tile comes in one piece.
  virtual std::unique_ptr<TableScan> scan(TimeTiles tiles, Overflow* overflow) const = 0;
};

/// Gives each tile an observer of its own, to which the tile is a whole array.
std::unique_ptr<TableScan> scan_tiles_apart(TimeTiles tiles,
                                            const std::function<std::unique_ptr<Observer>(Range)>& make);

}  // namespace framepipe
