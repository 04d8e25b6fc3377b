#include "pipeline/stages/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/groups/groups.hpp"

namespace framepipe {
namespace {

bool is_spaced(const Axis& axis) { return axis.step || !axis.coordinates.empty(); }

/// `one` is what has become of the first group's axis. Each later group's lies as much later as its frames did.
Axis moved_with_groups(const Axis& one, const Axis& frames, Index size) {
  const Index groups = frames.size / size;
  Axis all{.size = groups * one.size, .start = one.start, .unit = one.unit, .regridded = one.regridded};
  const double pitch = frames.step.value_or(1) * static_cast<double>(size);
  const double step = pitch / static_cast<double>(one.size);
  const bool seamless = one.size == 1 || (one.coordinates.empty() && std::abs(*one.step / step - 1) < 1e-12);
  if (frames.step && frames.coordinates.empty() && seamless) {
    all.start = one.coordinate(0);
    all.step = step;
    return all;
  }
  for (Index i = 0; i < all.size; ++i) {
    all.coordinates.push_back(one.coordinate(i % one.size) + frames.coordinate(i / one.size * size) -
                              frames.coordinate(0));
  }
  all.unlist_if_even();
  return all;
}

/// Whether each group takes the transmits in the same turn.
bool has_like_transmits(const Geometry& geometry, Index frames, Index size) {
  const auto within = [&](Index period) {
    return with_frames(geometry, frames, [&](Index i) { return Range{i % period, i % period + 1}; });
  };
  return within(size) == within(frames);
}

/// Plans a stage for the first group, and repeats what it does.
class Grouped final : public Stage {
 public:
  explicit Grouped(std::unique_ptr<Stage> stage) : stage_(std::move(stage)) {}

  void declare(OptionTable& options) override {
    stage_->declare(options);
    const auto along = std::ranges::find(options.options(), "along", &Option::name);
    const bool has_own = std::ranges::find(options.options(), "group", &Option::name) != options.options().end();
    if (along == options.options().end() || has_own) return;
    along_ = std::get<Choice>(along->target);
    declare_group(options, group_);
  }

  void plan(Chain& chain) const override {
    if (group_) require_along_frame(static_cast<Role>(along_.get().value_or(0)));
    const Index size = frames_per_group(chain, group_);
    const Signal before = chain.signal();
    const Index groups = before.axes.frame.size / std::max<Index>(size, 1);
    if (groups <= 1) return stage_->plan(chain);

    const Axis within = axis_within_groups(before.axes.frame, size);
    Chain one = chain;
    one.signal().resize(Role::frame, size);
    one.signal().axes.frame = within;
    stage_->plan(one);
    one.end_step("");
    const ChainStep& step = one.steps().back();
    if (!step.table.group.empty()) throw OptionError("group", "its table has no place for groups; leave out group");
    for (const auto& operation : step.operations) chain.add(in_groups(operation, groups));
    for (std::size_t i = chain.notes().size(); i < one.notes().size(); ++i) chain.note(one.notes()[i]);

    Signal after = step.output;
    after.dimensions = chain.signal().dimensions;
    after.axes.frame = all_groups(after.axes.frame, within, before.axes.frame);
    if (!has_like_transmits(before.geometry, before.axes.frame.size, size)) {
      const auto keeps_frames = [](const auto& operation) { return operation->need(Role::frame) == Need::point; };
      if (!std::ranges::all_of(step.operations, keeps_frames)) after.geometry = with_blended_frames(before.geometry);
    }
    chain.signal() = std::move(after);
    chain.place() = one.place();
  }

 private:
  /// The stage has made `one` of `within`.
  static Axis all_groups(const Axis& one, const Axis& within, const Axis& frames) {
    if (one == within) return frames;
    const Index groups = frames.size / within.size;
    if (one.unit != within.unit && is_spaced(one)) return repeated(one, groups);
    const bool placed = is_spaced(one) && (is_spaced(within) || !is_spaced(frames));
    if (!placed) return {.size = groups * one.size, .regridded = true};
    return moved_with_groups(one, frames, within.size);
  }

  std::unique_ptr<Stage> stage_;
  Choice along_;
  std::optional<Index> group_;
};

}  // namespace

void declare_group(OptionTable& options, std::optional<Index>& group) {
  options.add("group", group, "Treats each run of this many frames on its own.").at_least(1).defaults_to("all frames");
}

void require_along_frame(Role along) {
  if (along == Role::frame) return;
  throw OptionError("group", fmt::format("group counts frames, but the lines run along {}; set along: frame, or leave "
                                         "out group",
                                         name_of(along)));
}

Index frames_per_group(const Chain& chain, std::optional<Index> group) {
  const Index frames = chain.signal().axes.frame.size;
  if (!group || frames % *group == 0) return group.value_or(frames);
  const std::string remedy =
      frames < *group ? "make group smaller"
                      : fmt::format("change group, or keep the first {0} with select along=frame stop={0} before it",
                                    frames - frames % *group);
  throw OptionError("group", fmt::format("{} frames do not make whole groups of {}; {}", frames, *group, remedy));
}

Axis group_centres(const Axis& frames, Index size) {
  Axis centres{.size = frames.size / size, .start = frames.start, .unit = frames.unit, .regridded = size > 1};
  if (!is_spaced(frames)) return centres;
  const auto centre = [&](Index i) {
    return (frames.coordinate(i * size) + frames.coordinate((i + 1) * size - 1)) / 2;
  };
  centres.start = centre(0);
  if (frames.coordinates.empty()) centres.step = frames.step.value_or(1) * static_cast<double>(size);
  for (Index i = 0; !centres.step && i < centres.size; ++i) centres.coordinates.push_back(centre(i));
  centres.unlist_if_even();
  return centres;
}

Axis axis_within_groups(const Axis& frames, Index size) {
  Axis first = frames.part({0, size});
  first.regridded = frames.regridded;
  if (frames.coordinates.empty() || size == frames.size) return first;
  const double tolerance = 1e-6 * std::abs(first.coordinate(size - 1) - first.coordinate(0));
  for (Index i = size; i < frames.size; ++i) {
    const double since_start = frames.coordinate(i) - frames.coordinate(i - i % size);
    if (!(std::abs(since_start - (first.coordinate(i % size) - first.start)) <= tolerance)) return {.size = size};
  }
  first.unlist_if_even();
  return first;
}

Axis repeated(const Axis& axis, Index groups) {
  if (groups == 1) return axis;
  Axis all{.size = groups * axis.size, .start = axis.start, .step = axis.step, .unit = axis.unit, .regridded = true};
  for (Index i = 0; is_spaced(axis) && i < all.size; ++i) all.coordinates.push_back(axis.coordinate(i % axis.size));
  return all;
}

StageInfo with_groups(StageInfo stage) {
  stage.make = [make = std::move(stage.make)] { return std::make_unique<Grouped>(make()); };
  return stage;
}

}  // namespace framepipe
