#include "app/plot/cells.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/parallel.hpp"
#include "io/standard_stream.hpp"
#include "kernels/values/values.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe::plot {
namespace {

constexpr Index values_per_task = Index{1} << 18;

/// Comparisons with NaN are false, so missing values leave the extremes alone.
template <class T>
void take_in(const T* values, Index count, Index stride, Cell& cell) {
  Cell sum = cell;
  for (Index i = 0; i < count; ++i) {
    const double value = values[i * stride];
    sum.low = value < sum.low ? value : sum.low;
    sum.high = value > sum.high ? value : sum.high;
    sum.missing += std::isnan(value) ? 1 : 0;
  }
  cell = sum;
}

class CellSink final : public Sink {
 public:
  explicit CellSink(Cells& cells) : cells_(cells) {}

  void write(const View& from) override {
    const Box box = intersect(from.box, cells_.box());
    if (count(box) == 0) return;
    const Order order = with_fastest(from.order, fastest_role(from.order, shape_of(box)));
    const Tiling tiles(box, run_shape(shape_of(box), order, values_per_task), order);
    parallel_for(tiles.size(), [&](Index i) {
      const View tile = from.slice(tiles[i]);
      for (Index outer = tile.box[order[0]].begin; outer < tile.box[order[0]].end; ++outer) {
        for (Index line = tile.box[order[1]].begin; line < tile.box[order[1]].end;) {
          Box band = tile.box;
          band[order[0]] = {outer, outer + 1};
          band[order[1]] = intersect(points_of(order[1], cell_of(order[1], line)), tile.box[order[1]]);
          add_band(tile.slice(band), order[1], order[2]);
          line = band[order[1]].end;
        }
      }
    });
  }

  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

 private:
  Index cell_of(Role role, Index point) const { return (point - cells_.box()[role].begin) / cells_.group()[role]; }

  Range points_of(Role role, Index cell) const {
    const Index first = cells_.box()[role].begin + cell * cells_.group()[role];
    return {first, first + cells_.group()[role]};
  }

  /// A band is the lines that fall in one row of cells. They are gathered apart, so that the lock is brief.
  void add_band(const View& band, Role across, Role along) {
    const Range points = band.box[along];
    const Index first = cell_of(along, points.begin);
    std::vector<Cell> row(static_cast<std::size_t>(cell_of(along, points.end - 1) - first + 1));
    const auto gather = [&](const auto* values) {
      for (Index line = 0; line < band.size(across); ++line) {
        for (Index i = 0; i < std::ssize(row); ++i) {
          const Range run = intersect(points_of(along, first + i), points);
          take_in(values + line * band.stride[across] + (run.begin - points.begin) * band.stride[along], run.size(),
                  band.stride[along], row[static_cast<std::size_t>(i)]);
        }
      }
    };
    if (band.type.scalar == Scalar::f32) {
      gather(reinterpret_cast<const float*>(band.data));
    } else {
      gather(reinterpret_cast<const double*>(band.data));
    }

    PerRole<Index> place;
    for (const Role role : all_roles) place[role] = cell_of(role, band.box[role].begin);
    const std::scoped_lock lock(mutex_);
    for (const Cell& cell : row) {
      cells_[place].merge(cell);
      ++place[along];
    }
  }

  Cells& cells_;
  std::mutex mutex_;
};

}  // namespace

void Cell::merge(const Cell& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  missing += other.missing;
}

Cells::Cells(const Box& box, const Shape& most) : box_(box) {
  for (const Role role : all_roles) {
    group_[role] = ceil_div(box[role].size(), most[role]);
    shape_[role] = ceil_div(box[role].size(), group_[role]);
  }
  cells_.resize(static_cast<std::size_t>(count(shape_)));
}

Cell Cells::total() const {
  Cell sum;
  for (const Cell& cell : cells_) sum.merge(cell);
  return sum;
}

Cells Cells::frame(Index frame) const {
  Cells one(with_range(box_, Role::frame, {frame, frame + 1}), shape_);
  one.group_ = group_;
  const auto first = cells_.begin() + static_cast<Index>(offset({frame - box_.frame.begin, 0, 0}));
  std::copy_n(first, one.cells_.size(), one.cells_.begin());
  return one;
}

void read_cells(Source& source, Index memory, Cells& cells) {
  const Scalar precision = exact_precision(source.signal().type.scalar);
  Chain chain(source.signal(), precision);
  if (chain.signal().type.complex) {
    chain.add(real_function(chain.array(), ValueFunction::abs));
    chain.end_step("abs");
  }
  Engine engine({.memory = memory});
  // All of a pipe has to be read in any case.
  const Box wanted = source.access().sequential ? whole(source.signal().shape()) : cells.box();
  const Computation job{chain, source, {precision}, {}, folder_beside(standard_stream), wanted};
  CellSink sink(cells);
  engine.run(job, *engine.plan(job), sink);
}

}  // namespace framepipe::plot
