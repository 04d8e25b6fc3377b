// Stages that pick, group or regroup points.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/sites.hpp"
#include "kernels/reshape/reshape.hpp"
#include "kernels/summary/summary.hpp"
#include "pipeline/stages/groups.hpp"
#include "pipeline/stages/table_joins.hpp"
#include "pipeline/stages/time_line.hpp"

namespace framepipe {
namespace {

constexpr Index most_listed_indices = Index{1} << 20;

/// Puts each new vector at the centre of its sources. On a probe of several columns, the middle one does not lie there.
void centre_positions(const Signal& before, Geometry& after, FunctionRef<Range(Index)> sources) {
  for (const char* name : position_lists) {
    const std::vector<double> old = list_of(before.geometry, name);
    if (std::ssize(old) != before.axes.vector.size) continue;
    Index vector = 0;
    for (double& position : after[name]) {
      const Range own = sources(vector++);
      position = std::accumulate(old.begin() + own.begin, old.begin() + own.end, 0.0) / static_cast<double>(own.size());
    }
  }
}

/// Adds an operation that makes each point along a role from the points `sources(i)`, and lets the geometry follow.
void add_regrouping(Chain& chain, std::shared_ptr<const Operation> operation, Role along,
                    FunctionRef<Range(Index)> sources) {
  Geometry geometry = chain.signal().geometry;
  const Index points = operation->output().shape[along];
  if (along == Role::frame) geometry = with_frames(std::move(geometry), points, sources);
  if (along == Role::vector) {
    const auto middle = [&](Index i) { return static_cast<double>(sources(i).begin + sources(i).end - 1) / 2; };
    geometry = with_vectors(std::move(geometry), chain.signal().axes.vector.size, points, middle);
    centre_positions(chain.signal(), geometry, sources);
    if (sources(0).size() > 1) geometry.erase(delay_list);
  }
  chain.add(std::move(operation));
  chain.signal().geometry = std::move(geometry);
}

class Select final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("start", start_, "The first point, from the line's start; if negative, from its end.")
        .defaults_to("the first");
    options.add("stop", stop_, "The point after the last one, counted likewise.").defaults_to("the end");
    options.add("step", step_, "The distance between the points; if negative, they come in reverse.").defaults_to("1");
    options.add("from", from_, "Instead of start: the least coordinate to keep, or an instant along time.")
        .or_instant();
    options.add("to", to_, "Instead of stop: the coordinate or instant from which nothing is kept.").or_instant();
    options.add("indices", indices_, "Instead, these points in this order.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (from_ || to_) return plan_window(chain);
    if (indices_.empty()) return plan_slice(chain);
    if (start_ || stop_ || step_) throw OptionError("indices", "give either indices, or start, stop and step");
    const Index size = chain.signal().axes[along_].size;
    if (shared_grid(chain, along_).value_or(Range{0, size}) != Range{0, size}) {
      throw OptionError("indices", "indices cannot count across gaps; use from and to, or start and stop");
    }
    std::vector<Index> indices = indices_;
    for (Index& index : indices) {
      if (index < -size || index >= size) {
        throw OptionError("indices",
                          fmt::format("there is no point {} along {}; use 0 to {}", index, name_of(along_), size - 1));
      }
      index += index < 0 ? size : 0;
    }
    add_listed(chain, indices);
  }

 private:
  void add_listed(Chain& chain, const std::vector<Index>& indices) const {
    const auto points = static_cast<Index>(indices.size());
    const Index step = points > 1 ? indices[1] - indices[0] : 1;
    const auto uneven = [step](Index a, Index b) { return b - a != step; };
    if (step != 0 && std::adjacent_find(indices.begin(), indices.end(), uneven) == indices.end()) {
      return add_even(chain, indices[0], step, points);
    }
    const auto source = [&](Index i) { return indices[static_cast<std::size_t>(i)]; };
    add(chain, select_points(chain.array(), along_, indices), source, std::nullopt);
  }

  void plan_window(Chain& chain) const {
    if (start_ || stop_ || !indices_.empty()) {
      throw OptionError(from_ ? "from" : "to", "give either from and to, or start and stop, or indices");
    }
    const Index step = step_ ? chain.points("step", *step_, along_) : 1;
    const std::vector<Range> runs = points_between(chain, along_, from_, to_);
    if (runs.size() == 1) return add_even(chain, runs.front().begin, step, ceil_div(runs.front().size(), step));
    std::vector<Index> indices;
    Index counted = 0;
    for (const Range run : runs) {
      for (Index point = run.begin; point < run.end; ++point) {
        if (counted++ % step == 0) indices.push_back(point);
      }
    }
    add_listed(chain, indices);
  }

  /// Python's rules for slices.
  void plan_slice(Chain& chain) const {
    const Index step = step_ ? chain.points("step", *step_, along_, INT64_MIN) : 1;
    if (step == 0) throw OptionError("step", "step comes to 0 points; make it at least 1");
    const Range line = shared_grid(chain, along_).value_or(Range{0, chain.signal().axes[along_].size});
    const Index size = line.size();
    const Range limits = step > 0 ? Range{0, size} : Range{-1, size - 1};
    const auto bound = [&](const char* option, const std::optional<Length>& given, Index absent) {
      if (!given) return absent;
      const Index point = chain.points(option, *given, along_, INT64_MIN);
      return std::clamp(point < 0 ? point + size : point, limits.begin, limits.end);
    };
    const Index start = bound("start", start_, step > 0 ? limits.begin : limits.end);
    const Index stop = bound("stop", stop_, step > 0 ? limits.end : limits.begin);
    const Axis& axis = chain.signal().axes[along_];
    if (axis.start != 0 && ((start_ && !start_->unit.empty()) || (stop_ && !stop_->unit.empty()))) {
      chain.note(fmt::format("select measures start and stop from the first point, which is at {:g} {}", axis.start,
                             axis.unit));
    }
    const Index points = ceil_div(step > 0 ? stop - start : start - stop, std::abs(step));
    if (points <= 0) {
      throw TooShort(
          along_, "",
          fmt::format("it selects none of the {} points along {}; check start and stop", size, name_of(along_)));
    }
    add_even(chain, line.begin + start, step, points);
  }

  /// On a grid that stretches share, only some of the points may lie in this one.
  void add_even(Chain& chain, Index first, Index step, Index points) const {
    if (shared_grid(chain, along_)) {
      const Index last = chain.signal().axes.sample.size - 1;
      const auto within = [&](Index distance) { return distance < 0 ? 0 : distance / std::abs(step) + 1; };
      const Index ahead = step > 0 ? -first : first - last;
      const Range own = intersect(Range{within(ahead - 1), within(ahead + last)}, {0, points});
      if (own.empty()) throw OutsideLine("", "it selects only points that lie in gaps");
      chain.place().whole = {-own.begin, points - own.begin};
      first += own.begin * step;
      points = own.size();
    }
    const auto source = [&](Index i) { return first + i * step; };
    const bool bounded = start_ || stop_ || from_ || to_ || !indices_.empty();
    add(chain, select_evenly(chain.array(), along_, first, step, points, bounded), source, step);
  }

  void add(Chain& chain, std::shared_ptr<const Operation> operation, FunctionRef<Index(Index)> source,
           std::optional<Index> step) const {
    describe(chain.signal(), operation->output().shape[along_], source, step);
    add_regrouping(chain, std::move(operation), along_, [&](Index i) { return Range{source(i), source(i) + 1}; });
  }

  void describe(Signal& signal, Index points, FunctionRef<Index(Index)> source, std::optional<Index> step) const {
    Axis& axis = signal.axes[along_];
    // Without a step, the coordinates are the input's indices: they say which channels were kept.
    const bool unknown = !axis.step && axis.coordinates.empty();
    if (unknown && step == 1 && source(0) == 0) return;
    if (unknown && points > most_listed_indices) {
      axis.regridded = true;
      return;
    }
    const Axis before = axis;
    if (before.step || !before.unit.empty()) axis.start = before.coordinate(source(0));
    axis.step = before.step && step ? std::optional(*before.step * static_cast<double>(*step)) : std::nullopt;
    axis.coordinates.clear();
    // The spectrum of complex data has a step, and yet a list, which tells where it wraps around.
    const bool listed = !axis.step || (points > 1 && !before.coordinates.empty());
    if (listed && step) {
      axis.coordinates = Coordinates::by_rule(points, [before, first = source(0), stride = *step](Index i) {
        return before.coordinate(first + i * stride);
      });
    }
    for (Index i = 0; listed && !step && i < points; ++i) axis.coordinates.push_back(before.coordinate(source(i)));
    if (axis.step || (along_ == Role::frame && step)) axis.unlist_if_even();
  }

  std::optional<Length> start_;
  std::optional<Length> stop_;
  std::optional<Length> step_;
  std::optional<Length> from_;
  std::optional<Length> to_;
  std::vector<Index> indices_;
  Role along_ = Role::sample;
};

class Stack final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("size", size_, "The points in each group.").above(0).defaults_to("whole line");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    Axis& axis = chain.signal().axes[along_];
    const Index size = size_ ? chain.points("size", *size_, along_) : axis.size;
    if (size_) start_on_grid(chain, along_, size);
    rescale_grid(chain, along_, 1, size);
    const Index points = axis.size;
    if (!size_ && along_ == Role::frame) chain.signal().stacked = points;
    const auto centre = [&](Index first) {
      return (axis.coordinate(first) + axis.coordinate(std::min(first + size, points) - 1)) / 2;
    };
    std::vector<double> centres;
    for (Index first = 0; !axis.coordinates.empty() && first < points; first += size) centres.push_back(centre(first));
    if (axis.step || !centres.empty()) axis.start = centre(0);
    if (axis.step) *axis.step *= static_cast<double>(size);
    axis.coordinates = std::move(centres);
    axis.regridded = axis.regridded || size > 1;
    if (along_ == Role::frame) axis.unlist_if_even();
    const auto group = [&](Index i) { return Range{i * size, std::min((i + 1) * size, points)}; };
    const std::optional<Index> given = size_ ? std::optional(size) : std::nullopt;
    add_regrouping(chain, stack_points(chain.array(), along_, given, given && keeps_apart(chain, size)), along_, group);
  }

 private:
  /// An archive's outputs must not depend on all its files, unless a group is too long to hold.
  bool keeps_apart(const Chain& chain, Index size) const {
    constexpr Index most_samples = Index{1} << 22;
    constexpr Index most_frames = 4096;
    if (!chain.place().recording_start) return false;
    return chain.place().frame_origin ? along_ == Role::frame && size <= most_frames
                                      : along_ == Role::sample && size <= most_samples;
  }

  std::optional<Length> size_;
  Role along_ = Role::sample;
};

class Stats final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("name", name_, "The group of the output that holds the table.");
    options.along(along_);
    declare_group(options, group_);
  }

  void plan(Chain& chain) const override {
    if (group_) require_along_frame(along_);
    frames_per_group(chain, group_);
    chain.claim_group(name_, [along = along_](const std::vector<TablePart>& parts, Role time) {
      return join_statistics(parts, time, along);
    });
    chain.add(line_statistics(chain.array(), along_, group_, name_));
  }

 private:
  std::string name_ = "stats";
  std::optional<Index> group_;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> shape_stages() {
  return {
      {"select", StageGroup::levels, "Keeps some of the points.",
       "`x[start:stop:step]`, `x[indices]`, or the points whose coordinate c, as `plot` shows it, has `from <= c < "
       "to`.",
       maker<Select>()},
      {"stack", StageGroup::levels, "Averages groups of points.",
       "The mean of each `size` points. A short last group counts. The axis starts at the first group's centre.",
       maker<Stack>()},
      {"stats", StageGroup::levels, "Writes a table of each line's statistics, and passes the data on.",
       "`/NAME/mean`, `rms`, `min`, `max` and `missing`, with the other two roles as dimensions, in the order frame, "
       "vector, "
       "sample. For complex data, `min` and `max` are of the magnitude. With `group`, a first dimension counts the "
       "groups.",
       maker<Stats>()},
  };
}

}  // namespace framepipe
