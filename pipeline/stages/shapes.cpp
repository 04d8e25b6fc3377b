// Stages that pick, group or regroup points.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/reshape/reshape.hpp"
#include "kernels/summary/summary.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

constexpr Index most_listed_indices = Index{1} << 20;

/// Keeps the lists that run along a role (elements along vectors, angles along frames) true, or drops them.
void pick_geometry(Signal& signal, Role along, Index points, const std::function<Index(Index)>& source) {
  const auto pick = [&](const char* name) {
    const auto known = signal.geometry.find(name);
    if (known == signal.geometry.end() || known->second.size() <= 1) return;
    std::vector<double> picked;
    for (Index i = 0; source && i < points; ++i) {
      picked.push_back(known->second[static_cast<std::size_t>(source(i)) % known->second.size()]);
    }
    const std::size_t period = known->second.size();
    const bool repeats = along == Role::frame && picked.size() > period && picked.size() % period == 0 &&
                         std::equal(picked.begin() + static_cast<Index>(period), picked.end(), picked.begin());
    if (repeats) picked.resize(period);
    known->second = picked;
    if (picked.empty()) signal.geometry.erase(known);
  };
  if (along == Role::vector) pick("elements");
  if (along != Role::frame) return;
  pick("angles");
  pick("delays");
}

class Select final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("start", start_, "The first point, from the line's start; if negative, from its end.")
        .defaults_to("the first");
    options.add("stop", stop_, "The point after the last one, counted likewise.").defaults_to("the end");
    options.add("step", step_, "The distance between the points; if negative, they come in reverse.").defaults_to("1");
    options.add("indices", indices_, "Instead, these points in this order.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (indices_.empty()) return plan_slice(chain);
    if (start_ || stop_ || step_) throw OptionError("indices", "give either indices, or start, stop and step");
    const Index size = chain.signal().axes[along_].size;
    std::vector<Index> indices = indices_;
    for (Index& index : indices) {
      if (index < -size || index >= size) {
        throw OptionError("indices",
                          fmt::format("there is no point {} along {}; use 0 to {}", index, name_of(along_), size - 1));
      }
      index += index < 0 ? size : 0;
    }
    const auto points = static_cast<Index>(indices.size());
    const Index step = points > 1 ? indices[1] - indices[0] : 1;
    const auto uneven = [step](Index a, Index b) { return b - a != step; };
    if (step != 0 && std::adjacent_find(indices.begin(), indices.end(), uneven) == indices.end()) {
      return add_even(chain, indices[0], step, points);
    }
    describe(
        chain.signal(), points, [&](Index i) { return indices[static_cast<std::size_t>(i)]; }, std::nullopt);
    chain.add(select_points(chain.array(), along_, std::move(indices)));
  }

 private:
  /// Python's rules for slices.
  void plan_slice(Chain& chain) const {
    const Index size = chain.signal().axes[along_].size;
    const Index step = step_ ? chain.points("step", *step_, along_, INT64_MIN) : 1;
    if (step == 0) throw OptionError("step", "step comes to 0 points; make it at least 1");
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
    add_even(chain, start, step, points);
  }

  void add_even(Chain& chain, Index first, Index step, Index points) const {
    describe(
        chain.signal(), points, [&](Index i) { return first + i * step; }, step);
    chain.add(select_evenly(chain.array(), along_, first, step, points));
  }

  void describe(Signal& signal, Index points, const std::function<Index(Index)>& source,
                std::optional<Index> step) const {
    pick_geometry(signal, along_, points, source);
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
    for (Index i = 0; !axis.step && i < points; ++i) axis.coordinates.push_back(before.coordinate(source(i)));
  }

  std::optional<Length> start_;
  std::optional<Length> stop_;
  std::optional<Length> step_;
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
    const Index points = axis.size;
    const Index size = size_ ? chain.points("size", *size_, along_) : points;
    const auto centre = [&](Index first) {
      return (axis.coordinate(first) + axis.coordinate(std::min(first + size, points) - 1)) / 2;
    };
    std::vector<double> centres;
    for (Index first = 0; !axis.coordinates.empty() && first < points; first += size) centres.push_back(centre(first));
    if (axis.step || !centres.empty()) axis.start = centre(0);
    if (axis.step) *axis.step *= static_cast<double>(size);
    axis.coordinates = std::move(centres);
    axis.regridded = axis.regridded || size > 1;
    if (size > 1) pick_geometry(chain.signal(), along_, 0, nullptr);
    chain.add(stack_points(chain.array(), along_, size));
  }

 private:
  std::optional<Length> size_;
  Role along_ = Role::sample;
};

class Stats final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("name", name_, "The group of the output that holds the table.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.claim_group(name_);
    chain.add(line_statistics(chain.array(), along_, name_));
  }

 private:
  std::string name_ = "stats";
  Role along_ = Role::sample;
};

class Split final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("size", size_, "The length of the new frames.").required().above(0);
    options.add("overlap", overlap_, "How much neighbouring frames share.").at_least(0);
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    const Axis samples = signal.axes.sample;
    const Index size = chain.points("size", size_, Role::sample);
    const Index hop = size - chain.points("overlap", overlap_, Role::sample, 0);
    if (size > samples.size) {
      throw TooShort(Role::sample, "size",
                     fmt::format("size is {} points, but a vector has only {}; make it smaller", size, samples.size));
    }
    if (hop < 1) throw OptionError("overlap", fmt::format("overlap must be less than size ({} points)", size));
    if (const Index dropped = (samples.size - size) % hop; dropped > 0) {
      chain.note(fmt::format("split drops the last {} samples of each vector, which do not fill a frame", dropped));
    }
    if (samples.size - size >= hop) {
      Axis& frames = signal.axes.frame;
      if (frames.size > 1 && (frames.step || !frames.coordinates.empty())) {
        chain.note("split spaces all new frames one hop apart, so those of later input frames lose their true times");
      }
      // A value's instant is its frame's coordinate plus its sample's.
      frames.start = frames.unit == samples.unit ? frames.start : 0;
      frames.step = samples.step ? std::optional(*samples.step * static_cast<double>(hop)) : std::nullopt;
      frames.unit = samples.step ? samples.unit : "";
      frames.coordinates.clear();
      pick_geometry(signal, Role::frame, 0, nullptr);
    }
    if (!samples.coordinates.empty()) signal.axes.sample = {.size = samples.size};
    chain.add(split_frames(chain.array(), size, hop));
  }

 private:
  Length size_;
  Length overlap_;
};

}  // namespace

std::vector<StageInfo> shape_stages() {
  return {
      {"select", StageGroup::levels, "Keeps some of the points.", "`x[start:stop:step]`, or `x[indices]`.",
       maker<Select>()},
      {"stack", StageGroup::levels, "Averages groups of points.",
       "The mean of each `size` points. A short last group counts. The axis starts at the first group's centre.",
       maker<Stack>()},
      {"stats", StageGroup::levels, "Writes a table of each line's statistics, and passes the data on.",
       "`/NAME/mean`, `rms`, `min`, `max` and `missing`, with the other two roles as dimensions, in the order frame, "
       "vector, "
       "sample. For complex data, `min` and `max` are of the magnitude.",
       maker<Stats>()},
      {"split", StageGroup::filters, "Cuts each frame along sample into shorter frames.",
       "Frames of `size` samples that start `size - overlap` apart. An incomplete last one is dropped.",
       maker<Split>()},
  };
}

}  // namespace framepipe
