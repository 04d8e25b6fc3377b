// CFAR on the CPU. A tile is one flat array, in which sums of 2, 4, 8 ... cells are made by adding it to itself at an
// offset, across rows or along them. A box of any size then takes a few SIMD passes in cache.
#include <bit>

#include "kernels/cfar/ring.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cfar/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

/// `to` may be `a`, with `b` ahead of it in the same array.
template <class T>
void add(const T* a, const T* b, Index size, T* to) {
  const hn::CappedTag<T, ring::CpuTile::lanes> d;
  for (Index i = 0; i < size; i += static_cast<Index>(hn::Lanes(d))) {
    hn::StoreU(hn::Add(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, to + i);
  }
}

/// Up to this many cells, one pass with more loads beats several passes.
constexpr int most_direct_cells = 8;

template <int most, class T>
void sum_directly(const T* from, Index size, Index cells, Index stride, T* to) {
  if constexpr (most > 1) {
    if (cells < most) return sum_directly<most - 1>(from, size, cells, stride, to);
  }
  const hn::CappedTag<T, ring::CpuTile::lanes> d;
  for (Index i = 0; i < size; i += static_cast<Index>(hn::Lanes(d))) {
    auto sum = hn::LoadU(d, from + i);
    for (int cell = 1; cell < most; ++cell) sum = hn::Add(sum, hn::LoadU(d, from + i + cell * stride));
    hn::StoreU(sum, d, to + i);
  }
}

/// A tile's rows are too short for the hardware to prefetch.
template <class T>
void prefetch(const T* row, Index size) {
  constexpr Index per_cache_line = 64 / sizeof(T);
  for (Index i = 0; i < size; i += per_cache_line) __builtin_prefetch(row + i, 0, 2);
}

/// to[i] = the sum of `cells` values from from[i] on, `stride` apart. Each bit of `cells` doubles the length summed.
template <class T>
void sum_cells(const T* from, Index size, Index cells, Index stride, T* to) {
  if (cells == 0) return static_cast<void>(std::fill_n(to, size, T{0}));
  if (cells <= most_direct_cells) return sum_directly<most_direct_cells>(from, size, cells, stride, to);
  const T* halves = from;
  for (int bit = std::bit_width(static_cast<std::uint64_t>(cells)) - 2; bit >= 0; --bit, halves = to) {
    const Index half = cells >> (bit + 1);
    add(halves, halves + half * stride, size + (cells - 2 * half) * stride, to);
    if ((cells >> bit & 1) != 0) add(to, from + 2 * half * stride, size + (cells - 2 * half - 1) * stride, to);
  }
}

template <class T>
class TileWork {
 public:
  TileWork(Context& context, const ring::Job<T>& job) : job_(job), tile_(job.x, job.y) {
    cells_ = context.scratch<T>(tile_.scratch(job.missing));
    std::fill_n(cells_, tile_.scratch(job.missing), T{0});
    first_ = cells_ + tile_.values;
    second_ = first_ + tile_.values;
    bands_ = second_ + tile_.values;
    whole_ = bands_ + tile_.values;
    factors_ = whole_ + tile_.values;
    if (!job.missing) return;
    present_ = factors_ + tile_.columns;
    counts_ = present_ + tile_.values;
  }

  void run() {
    // The sums of a few rows stay in the nearest cache, but a tall ring would repeat too much work.
    constexpr Index few_rows = 4;
    const Index at_once = job_.y.reach() <= few_rows ? few_rows : tile_.rows;
    for (Index frame = 0; frame < job_.frames; ++frame) {
      for (Index row = 0; row < job_.y.outputs; row += tile_.rows) {
        for (Index column = 0; column < job_.x.outputs; column += tile_.columns) {
          const Range rows{row, std::min(row + tile_.rows, job_.y.outputs)};
          const Range columns{column, std::min(column + tile_.columns, job_.x.outputs)};
          const T* in = job_.in + frame * job_.in_frame_stride;
          T* out = job_.out + frame * job_.out_frame_stride;
          load(in, rows, columns, 0);
          if (job_.missing && any_missing()) {
            skip_missing(in, out, rows, columns);
            continue;
          }
          for (Index first = rows.begin; first < rows.end; first += at_once) {
            const Range some{first, std::min(first + at_once, rows.end)};
            const T* cells = cells_ + (first - rows.begin) * tile_.pitch;
            sum_ring(cells, some.size());
            store(out, cells, some, columns, first == rows.begin);
          }
        }
      }
    }
  }

 private:
  void load(const T* frame, Range rows, Range columns, T outside) {
    const ring::Direction& x = job_.x;
    const ring::Direction& y = job_.y;
    const Range wanted{x.offset + columns.begin - x.reach(), x.offset + columns.end + x.reach()};
    const Range inside = intersect(wanted, {0, x.inputs});
    for (Index r = 0; r < rows.size() + 2 * y.reach(); ++r) {
      T* to = cells_ + r * tile_.pitch;
      const Index source = y.source(y.offset + rows.begin - y.reach() + r);
      if (source < 0 || source >= y.inputs) {
        std::fill_n(to, wanted.size(), outside);
        continue;
      }
      const T* from = frame + source * y.in_stride;
      prefetch(from + inside.end, std::min(tile_.columns, x.inputs - inside.end));
      std::copy_n(from + inside.begin, inside.size(), to + (inside.begin - wanted.begin));
      for (const Range edge : {Range{wanted.begin, inside.begin}, Range{inside.end, wanted.end}}) {
        for (Index c = edge.begin; c < edge.end; ++c) to[c - wanted.begin] = x.wraps ? from[x.source(c)] : outside;
      }
    }
  }

  bool any_missing() const {
    int found = 0;
    for (Index i = 0; i < tile_.values; ++i) found |= is_missing(cells_[i]) ? 1 : 0;
    return found != 0;
  }

  /// A tile with missing cells: the ring is summed once more, to count the others.
  void skip_missing(const T* in, T* out, Range rows, Range columns) {
    load(in, rows, columns, missing_value<T>());
    for (Index i = 0; i < tile_.values; ++i) {
      present_[i] = is_missing(cells_[i]) ? 0 : 1;
      cells_[i] = is_missing(cells_[i]) ? 0 : cells_[i];
    }
    const Index to_right = job_.x.train + job_.x.guarded();
    const auto ring_sum = [&](Index i) { return first_[i] + second_[i] + first_[i + to_right]; };
    sum_ring(present_, rows.size());
    for (Index i = 0; i < (rows.size() - 1) * tile_.pitch + columns.size(); ++i) counts_[i] = ring_sum(i);
    sum_ring(cells_, rows.size());
    const Index to_centre = job_.y.reach() * tile_.pitch + job_.x.reach();
    T count = -1;
    T factor = 0;
    for (Index r = 0; r < rows.size(); ++r) {
      const Index start = r * tile_.pitch;
      for (Index c = 0; c < columns.size(); ++c) {
        if (counts_[start + c] != count) factor = job_.factor(static_cast<Index>(count = counts_[start + c]));
        factors_[c] = factor;
      }
      T* HWY_RESTRICT to = out + (rows.begin + r) * job_.y.out_stride + columns.begin;
      for (Index c = 0; c < columns.size(); ++c) {
        const T threshold = ring_sum(start + c) * factors_[c];
        const T result = threshold == 0 ? 0 : cells_[start + c + to_centre] / threshold;
        to[c] = present_[start + c + to_centre] == 0 ? missing_value<T>() : result;
      }
    }
  }

  /// Leaves the sums of the boxes beside the guard cells in `first_`, and of those above and below them in `second_`.
  void sum_ring(const T* cells, Index rows) {
    const ring::Direction& x = job_.x;
    const ring::Direction& y = job_.y;
    const Index pitch = tile_.pitch;
    const Index size = rows * pitch;
    const Index to_lower_band = (y.train + y.guarded()) * pitch;
    if (y.train > 0) {  // Otherwise the bands stay zero.
      sum_cells(cells, size + to_lower_band, y.train, pitch, first_);
      add(first_, first_ + to_lower_band, size, bands_);
    }
    sum_cells(cells + y.train * pitch, size, y.guarded(), pitch, second_);
    add(bands_, second_, size, whole_);
    sum_cells(whole_, size + 1 - x.train, x.train, 1, first_);
    sum_cells(bands_ + x.train, size - 2 * x.reach(), x.guarded(), 1, second_);
  }

  void store(T* frame, const T* cells, Range rows, Range columns, bool new_tile) {
    const ring::Direction& x = job_.x;
    const ring::Direction& y = job_.y;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const bool like_last = (row > rows.begin || !new_tile) &&
                             y.cells(row, y.reach()) == y.cells(row - 1, y.reach()) &&
                             y.cells(row, y.guard) == y.cells(row - 1, y.guard);
      if (!like_last) find_factors(row, columns);
      const Index start = (row - rows.begin) * tile_.pitch;
      const T* left = first_ + start;
      const T* right = left + x.train + x.guarded();
      const T* middle = second_ + start;
      const T* values = cells + start + y.reach() * tile_.pitch + x.reach();
      const T* factors = factors_;
      T* HWY_RESTRICT to = frame + row * y.out_stride + columns.begin;
      prefetch(to + columns.size(), std::min(tile_.columns, x.outputs - columns.end));
      for (Index c = 0; c < columns.size(); ++c) {
        const T threshold = (left[c] + middle[c] + right[c]) * factors[c];
        to[c] = threshold == 0 ? 0 : values[c] / threshold;
      }
    }
  }

  void find_factors(Index row, Range columns) {
    const Index last_interior = job_.x.inputs - job_.x.reach() - job_.x.offset - 1;
    for (Index column = columns.begin; column < columns.end;) {
      const bool interior = job_.x.offset + column >= job_.x.reach() && column <= last_interior;
      const Index end = interior ? std::min(last_interior + 1, columns.end) : column + 1;
      std::fill_n(factors_ + (column - columns.begin), end - column, job_.factor(job_.training_cells(row, column)));
      column = end;
    }
  }

  ring::Job<T> job_;
  ring::CpuTile tile_;
  T* cells_;
  T* first_;
  T* second_;
  T* bands_;  ///< Per column: the training rows above and below.
  T* whole_;  ///< Per column: all rows of the box.
  T* factors_;
  T* present_ = nullptr;  ///< 1 for each cell that has a value, else 0.
  T* counts_ = nullptr;   ///< Of each output's training cells that have one.
};

template <class T>
void run_tiles(Context& context, const ring::Job<T>& job) {
  TileWork<T>(context, job).run();
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::ring {

template <class T>
void run_on_cpu(Context& context, const Job<T>& job) {
  FRAMEPIPE_DISPATCH(run_tiles<T>)(context, job);
}

template void run_on_cpu(Context&, const Job<float>&);
template void run_on_cpu(Context&, const Job<double>&);

}  // namespace framepipe::ring
#endif
