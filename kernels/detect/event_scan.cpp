#include "kernels/detect/event_scan.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/time.hpp"

namespace framepipe {
namespace {

constexpr Index rows_per_piece = 1 << 14;
/// A mark, beside its next list or its columns.
constexpr Index bytes_per_row = 128;

bool is_spaced(const Axis& axis) { return axis.step || !axis.coordinates.empty(); }
bool is_time(const Axis& axis) { return is_spaced(axis) && axis.unit == "s"; }

/// A whole rate gives round numbers, where the step would not. An uneven axis goes on by its last interval.
double duration_of(const Axis& axis, const Mark& mark) {
  if (axis.step) return static_cast<double>(mark.stop - mark.start) / std::abs(1 / *axis.step);
  const Index last = axis.size - 1;
  const double beyond = mark.stop > last ? axis.coordinate(last) - axis.coordinate(std::max<Index>(last - 1, 0)) : 0;
  return std::abs(axis.coordinate(std::min(mark.stop, last)) + beyond - axis.coordinate(mark.start));
}

std::optional<std::int64_t> instant_of(const Signal& signal, Index frame, Index sample) {
  const Axis& frames = signal.axes.frame;
  if (!signal.start_time || !is_time(signal.axes.sample) || signal.lagged) return std::nullopt;
  if (frames.size > 1 && !is_time(frames)) return std::nullopt;
  const double frame_time = frames.unit == "s" ? frames.coordinate(frame) : 0;
  return add_seconds(*signal.start_time, frame_time + signal.axes.sample.coordinate(sample));
}

class Columns {
 public:
  Columns(std::string table, const std::vector<Mark>& rows) : table_(std::move(table)), rows_(rows) {}

  template <class Of>
  void add(const char* name, Of of) {
    using T = decltype(of(Mark{}));
    Type type{Scalar::i64};
    if constexpr (std::is_floating_point_v<T>) type = {sizeof(T) == 4 ? Scalar::f32 : Scalar::f64};
    arrays_.push_back({table_, name, {std::ssize(rows_)}, type, std::vector<std::byte>(rows_.size() * sizeof(T))});
    std::byte* to = arrays_.back().bytes.data();
    for (const Mark& row : rows_) {
      const T value = of(row);
      std::memcpy(std::exchange(to, to + sizeof value), &value, sizeof value);
    }
  }
  void add(const char* name, Index Mark::*field) {
    add(name, [field](const Mark& row) { return row.*field; });
  }

  void add_times(const Signal& signal) {
    if (instant_of(signal, 0, 0) && instant_of(signal, signal.axes.frame.size - 1, signal.axes.sample.size - 1)) {
      add("time", [&](const Mark& row) { return instant_of(signal, row.frame, row.start).value_or(0); });
    }
    if (is_time(signal.axes.sample))
      add("duration", [&](const Mark& row) { return duration_of(signal.axes.sample, row); });
  }

  std::vector<SideArray> take() { return std::move(arrays_); }

 private:
  std::string table_;
  const std::vector<Mark>& rows_;
  std::vector<SideArray> arrays_;
};

std::vector<SideArray> event_columns(const Detection& detection, const std::vector<Mark>& rows) {
  const Signal& signal = detection.signal;
  const Axis& samples = signal.axes.sample;
  Columns columns(detection.rule.table, rows);
  columns.add("frame", &Mark::frame);
  columns.add("vector", &Mark::vector);
  columns.add("start", &Mark::start);
  columns.add("stop", &Mark::stop);
  columns.add("peak", &Mark::peak);
  if (signal.type.scalar == Scalar::f32) {
    columns.add("value", [](const Mark& row) { return static_cast<float>(row.value); });
  } else {
    columns.add("value", [](const Mark& row) { return row.value; });
  }
  columns.add_times(signal);
  columns.add("position", [&](const Mark& row) { return signal.axes.vector.coordinate(row.vector); });
  if (is_spaced(samples) && (!is_time(samples) || signal.lagged)) {
    columns.add("coordinate", [&](const Mark& row) { return samples.coordinate(row.peak); });
  }
  return columns.take();
}

std::vector<SideArray> coincidence_columns(const Detection& detection, const std::vector<Mark>& rows) {
  Columns columns(detection.rule.coincidence_table(), rows);
  columns.add("frame", &Mark::frame);
  columns.add("start", &Mark::start);
  columns.add("stop", &Mark::stop);
  columns.add("vectors", &Mark::vector);
  columns.add_times(detection.signal);
  return columns.take();
}

}  // namespace

EventScan::Tile::Tile(MarkPool& pool, MarkList::Sorting found_sorting, Range points)
    : found(pool, found_sorting),
      events(pool, MarkList::Sorting::by_vector),
      coincidences(pool, MarkList::Sorting::by_time),
      reach(points) {}

EventScan::EventScan(std::shared_ptr<const Detection> detection, TimeTiles tiles, Overflow* overflow,
                     MarkList::Sorting found_sorting)
    : detection_(std::move(detection)), cuts_(std::move(tiles)), pool_{overflow} {
  for (Index number = 0; number < cuts_.size(); ++number) tiles_.emplace_back(pool_, found_sorting, cuts_[number]);
}

Index EventScan::peak_bytes() const { return pool_.held * bytes_per_row; }

Index EventScan::tile_of(const Mark& mark) const {
  const Index point = cuts_.time == Role::frame ? mark.frame : mark.start;
  return std::ranges::upper_bound(cuts_.cuts, point) - cuts_.cuts.begin() - 1;
}

void EventScan::take_rows(Index number, RowSink sink) {
  const auto take = [&](MarkList& list, auto columns_of) {
    Index left = list.size();
    const Index most = pool_.overflow != nullptr ? std::min(left, rows_per_piece) : left;
    std::vector<Mark> rows;
    rows.reserve(static_cast<std::size_t>(most));
    list.drain([&](const Mark& row) {
      rows.push_back(row);
      if (--left == 0 || std::ssize(rows) < most) return;
      sink(columns_of(*detection_, rows));
      rows.clear();
    });
    sink(columns_of(*detection_, rows));
  };
  take(tile(number).events, event_columns);
  if (rule().coincidence) take(tile(number).coincidences, coincidence_columns);
}

void EventScan::find_coincidences(MarkList& events, std::optional<Index> open_at) {
  const auto end_all_before = [&](Index frame) {
    std::erase_if(open_, [&](const auto& entry) {
      const bool ends = entry.first < frame && entry.second.span.stop != open_at;
      if (ends) end(entry.second);
      return ends;
    });
  };
  events.drain([&](const Mark& event) {
    const auto [place, is_first] = open_.try_emplace(event.frame, Coincidence{event, {}});
    if (is_first && !open_at) end_all_before(event.frame);
    Coincidence& current = place->second;
    if (event.start >= current.span.stop) end(std::exchange(current, {event, {}}));
    current.span.stop = std::max(current.span.stop, event.stop);
    current.vectors.insert(event.vector);
  });
  end_all_before(INT64_MAX);
}

void EventScan::end(const Coincidence& coincidence) {
  const Index number = tile_of(coincidence.span);
  if (!is_own(number)) return;
  Tile& holder = tile(number);
  // A peak is over after its one sample, whatever follows.
  if (cuts_.time == Role::sample && !rule().peaks)
    holder.reach.end = std::max(holder.reach.end, coincidence.span.stop + 1);
  Mark row = coincidence.span;
  row.vector = std::ssize(coincidence.vectors);
  if (row.vector >= rule().coincidence) holder.coincidences.add(row);
}

bool EventScan::has_open_coincidence(Index tile) const {
  return std::ranges::any_of(open_, [&](const auto& entry) { return tile_of(entry.second.span) == tile; });
}

}  // namespace framepipe
