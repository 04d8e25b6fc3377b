#include "app/plot/picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/time.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe::plot {
namespace {

/// A cell, and its place in the list from which the limits are taken.
constexpr Index bytes_per_cell = sizeof(Cell) + sizeof(double);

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
  while (memory > 0 && count(most) * bytes_per_cell > memory / 2) {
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

}  // namespace

void write_picture(InputSource& recording, const Signal& signal, const PictureOptions& options) {
  const Box plane = plane_of(recording, options);
  check_place(options.path, options.overwrite);
  const Figure figure(signal, options.fixed == Role::frame ? Role::vector : Role::frame, options.figure);
  Cells cells(plane, within_memory(figure.resolution(), plane, options.memory));
  read_cells(recording, std::max<Index>(options.memory - count(cells.shape()) * Index{sizeof(Cell)}, 0), cells);

  const std::string name = input_name(recording.path());
  const std::string title = options.title.empty() ? name.substr(name.rfind('/') + 1) : options.title;
  const std::vector<std::byte> png = figure.draw(cells, title, subtitle_of(recording, plane, options.fixed));
  std::vector<std::string> inputs = recording.facts().other_files;
  inputs.insert(inputs.begin(), recording.path());
  PendingFile pending(options.path, inputs, recording.facts().origin.public_rights);
  pending.file().write_at(0, png.data(), std::ssize(png));
  pending.publish(options.overwrite, true);
}

void add_pictures(RunOptions& batch) {
  constexpr Index ample_memory = Index{256} << 20;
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
