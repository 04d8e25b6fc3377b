#include "app/plot/picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "app/plot/gif.hpp"
#include "base/run.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/spilled.hpp"

namespace framepipe::plot {
namespace {

/// A cell, and its place in the list from which the limits are taken.
constexpr Index bytes_per_cell = sizeof(Cell) + sizeof(double);
constexpr Index ample_memory = Index{256} << 20;
constexpr Index most_animated_frames = 10000;

Box plane_of(const InputSource& recording, const PictureOptions& options) {
  Box box = whole(recording.signal().shape());
  if (count(box) == 0) throw RunError(fmt::format("{}: there are no values to draw", recording.path()));
  const Index size = box[options.fixed].size();
  if (options.index < -size || options.index >= size) {
    throw UsageError(fmt::format("{0} has no {1} {2}; use --{1} 0{3}", recording.path(), name_of(options.fixed),
                                 options.index, size == 1 ? "" : fmt::format(" to {}", size - 1)));
  }
  const Index index = options.index + (options.index < 0 ? size : 0);
  box[options.fixed] = {index, index + 1};
  return box;
}

/// Coarsens the picture until its cells fit in half of the memory.
Shape within_memory(Shape most, const Box& plane, Index memory) {
  for (const Role role : all_roles) most[role] = std::min(most[role], plane[role].size());
  while (memory > 0 && count(most) > 1 && count(most) * bytes_per_cell > memory / 2) {
    const auto coarser = [&](Role a, Role b) { return most[a] < most[b]; };
    Index& finest = most[*std::max_element(all_roles.begin(), all_roles.end(), coarser)];
    finest -= ceil_div(finest, 16);
  }
  return most;
}

std::string subtitle_of(const InputSource& recording, const Box& plane, Role fixed) {
  const Signal& signal = recording.signal();
  std::vector<std::string> parts;
  const InputFacts& facts = recording.facts();
  if (facts.format != "framepipe" && !recording.access().sequential) parts.push_back(facts.dataset.path);
  if (const Index size = signal.axes[fixed].size; size > 1) {
    parts.push_back(fmt::format("{} {} of {}", name_of(fixed), plane[fixed].begin, size));
  }
  std::vector<std::string> sizes;
  for (const Role role : all_roles) {
    const Index size = plane[role].size();
    if (role != fixed) sizes.push_back(fmt::format("{} {}{}", size, name_of(role), size == 1 ? "" : "s"));
  }
  parts.push_back(fmt::to_string(fmt::join(sizes, " × ")));
  const bool shows_time = !signal.lagged || fixed != Role::frame;
  if (signal.start_time && shows_time) {
    std::string time = format_time(*signal.start_time);
    time.pop_back();
    time.erase(time.find_last_not_of('0') + 1);
    if (time.ends_with('.')) time.pop_back();
    parts.push_back(fmt::format("time 0 is {}Z", time));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

Cells cells_of(Source& source, const Box& box, const Shape& most, Index memory) {
  Cells cells(box, most);
  read_cells(source, std::max<Index>(memory - count(cells.shape()) * Index{sizeof(Cell)}, 0), cells);
  return cells;
}

/// The point of `other` that goes with one of `own`: the nearest, or else that which is as far along its axis.
Index matching_point(const Axis& own, Index point, const Axis& other) {
  double place = (static_cast<double>(point) + 0.5) * static_cast<double>(other.size) / static_cast<double>(own.size);
  if (own.size != other.size && own.unit == other.unit && (own.step || !own.coordinates.empty()) && other.step &&
      other.coordinates.empty()) {
    place = (own.coordinate(point) - other.start) / *other.step + 0.5;
  }
  return place > 0 ? static_cast<Index>(std::min(place, static_cast<double>(other.size - 1))) : 0;
}

/// A pipe that can be read twice.
class KeptPipe final : public Source {
 public:
  KeptPipe(Source& pipe, const std::string& scratch) : pipe_(pipe), copy_(spilled(pipe, scratch)) {}

  const Signal& signal() const override { return pipe_.signal(); }
  const Decoding& decoding() const override { return pipe_.decoding(); }
  Access access() const override { return copy_->access(); }
  void read(const View& into) override { copy_->read(into); }

 private:
  Source& pipe_;
  std::unique_ptr<Source> copy_;
};

/// Draws planes of one recording, each over the matching one of another if there is one.
class Painter {
 public:
  Painter(InputSource& recording, const Signal& signal, const PictureOptions& options)
      : recording_(recording),
        signal_(signal),
        options_(options),
        depth_(options.under != nullptr ? Depth::over : Depth::alone),
        memory_(options.memory / (options.under != nullptr ? 2 : 1)),
        figure_(figure_for(options.figure)) {}

  void write_png(const Box& plane, const OpenFile& file) {
    Cells cells = cells_of(recording_, plane, within_memory(figure_.resolution(depth_), plane, memory_), memory_);
    ColourScale scale = scale_for(cells);
    const std::vector<std::byte> png = draw({std::move(cells), std::move(scale)})->png();
    file.write_at(0, png.data(), std::ssize(png));
  }

  void write_gif(const OpenFile& file) {
    const Box all = whole(recording_.signal().shape());
    const std::unique_ptr<Source> copy =
        recording_.access().sequential ? std::make_unique<KeptPipe>(recording_, folder_beside(options_.path)) : nullptr;
    Source& source = copy ? *copy : recording_;
    const Index memory = memory_ > 0 ? memory_ : ample_memory;
    Shape most = within_memory(figure_.resolution(depth_), all, memory / 2);
    most.frame = std::max<Index>(memory / 4 / (count(most) * bytes_per_cell), 1);
    const auto for_each_frame = [&](FunctionRef<void(Cells)> visit) {
      for (Index first = 0; first < all.frame.end; first += most.frame) {
        const Range frames = intersect({first, first + most.frame}, all.frame);
        const Cells batch = cells_of(source, with_range(all, Role::frame, frames), most, memory);
        for (Index frame = frames.begin; frame < frames.end; ++frame) visit(batch.frame(frame));
      }
    };

    // The scale comes from one plane's worth of cells, to which the frames contribute in turn, and the two extremes.
    Cells sample(whole({1, 1, most.vector * most.sample + 2}), {1, 1, most.vector * most.sample + 2});
    Cell total;
    for_each_frame([&](const Cells& cells) {
      for (Index i = cells.box().frame.begin; i < std::ssize(cells.all()); i += all.frame.end) {
        sample[{0, 0, i + 2}] = cells.all()[static_cast<std::size_t>(i)];
      }
      total.merge(cells.total());
    });
    FigureOptions shared = options_.figure;
    if (!total.empty()) {
      sample[{0, 0, 0}] = {total.low, total.low};
      sample[{0, 0, 1}] = {total.high, total.high};
      shared.limits = shared.limits.value_or(Limits{total.low, total.high});
    }
    const ColourScale scale = scale_for(sample);
    figure_ = figure_for(shared);

    GifWriter gif(file, options_.frames_per_second);
    for_each_frame([&](Cells cells) {
      check_interrupt();
      gif.add(*draw({std::move(cells), scale}));
    });
    gif.finish();
  }

 private:
  Figure figure_for(const FigureOptions& options) const {
    return {signal_, options_.fixed == Role::frame ? Role::vector : Role::frame, options,
            options_.under != nullptr ? &options_.under->signal() : nullptr};
  }

  ColourScale scale_for(const Cells& cells) const {
    return {cells, signal_.unit == "dB", options_.figure.limits, depth_};
  }

  /// The first plane that is read sets the grey scale.
  void read_under(InputSource& under, Index point) {
    const Role fixed = options_.fixed;
    const Index index = matching_point(signal_.axes[fixed], point, under.signal().axes[fixed]);
    const Box plane = plane_of(under, {.fixed = fixed, .index = index});
    if (under_ && under_->cells.box() == plane) return;
    Cells cells = cells_of(under, plane, within_memory(figure_.resolution(Depth::under), plane, memory_ / 2), memory_);
    ColourScale scale = under_ ? under_->scale : ColourScale(cells, under.signal().unit == "dB", {}, Depth::under);
    under_ = {std::move(cells), std::move(scale)};
  }

  std::unique_ptr<Canvas> draw(const Layer& layer) {
    const Box& plane = layer.cells.box();
    if (options_.under != nullptr) read_under(*options_.under, plane[options_.fixed].begin);
    const std::string name = input_name(recording_.path());
    const std::string title = options_.title.empty() ? name.substr(name.rfind('/') + 1) : options_.title;
    return figure_.draw(layer, under_ ? &*under_ : nullptr, title, subtitle_of(recording_, plane, options_.fixed));
  }

  InputSource& recording_;
  const Signal& signal_;
  const PictureOptions& options_;
  Depth depth_;
  Index memory_;  ///< For each recording.
  Figure figure_;
  std::optional<Layer> under_;
};

}  // namespace

bool is_animation(const std::string& path) { return lower_case(path).ends_with(".gif"); }

void write_picture(InputSource& recording, const Signal& signal, const PictureOptions& options) {
  const Box plane = plane_of(recording, options);
  if (is_animation(options.path) && signal.axes.frame.size > most_animated_frames) {
    throw UsageError(
        fmt::format("{} has {} frames, and an animation at most {}; thin them with select or stack along frame",
                    recording.path(), signal.axes.frame.size, most_animated_frames));
  }
  check_place(options.path, options.overwrite);
  Painter painter(recording, signal, options);
  std::vector<std::string> inputs;
  unsigned rights = 7;
  for (const InputSource* input : {&recording, options.under}) {
    if (input == nullptr) continue;
    inputs.push_back(input->path());
    inputs.insert(inputs.end(), input->facts().other_files.begin(), input->facts().other_files.end());
    rights &= input->facts().origin.public_rights;
  }
  PendingFile pending(options.path, inputs, rights);
  is_animation(options.path) ? painter.write_gif(pending.file()) : painter.write_png(plane, pending.file());
  pending.publish(options.overwrite, true);
}

void add_pictures(RunOptions& batch) {
  const Index memory = std::min(batch.memory / 3, ample_memory);
  batch.memory -= memory;
  batch.plot = [memory, overwrite = batch.overwrite || batch.resume, turn = std::make_shared<std::mutex>()](
                   const Target& output, const std::string& picture) {
    const std::scoped_lock one_at_a_time(*turn);
    // A copy of the input keeps its samples where the input did, and may have no place for their axes and unit.
    const bool copy = output.options.layout != OutputLayout::prodml && !has_plain_layout(output.options.path);
    const auto recording = open_input(output.options.path, copy ? output.reading : InputOptions{});
    const bool as_planned = recording->signal().shape() == output.signal.shape();
    write_picture(*recording, as_planned ? output.signal : recording->signal(),
                  {.path = picture, .overwrite = overwrite, .memory = memory});
  };
}

}  // namespace framepipe::plot
