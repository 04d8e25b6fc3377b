#include "pipeline/engine/block.hpp"

#include <algorithm>
#include <mutex>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace framepipe {

BlockRunner::BlockRunner(const Plan& plan, const Pass& pass, std::size_t steps, Lane& lane, const Shared& shared,
                         const Site& site, bool timed)
    : plan_(plan),
      pass_(pass),
      steps_(plan.steps_of(pass).first(steps)),
      lane_(lane),
      shared_(shared),
      site_(site),
      timed_(timed) {}

View BlockRunner::prepare(std::vector<Slot> slots, const Box& wanted, const std::optional<View>& destination) {
  buffers_.reset();
  const Request& request = plan_.request;
  const bool cpu = request.backend == Backend::cpu;
  wanted_ = wanted;
  slots_ = std::move(slots);
  input_box_ = input_of(slots_, wanted);
  std::vector<Shape> shapes{shape_of(input_box_)};
  for (const Slot& slot : slots_) shapes.push_back(shape_of(slot.out));
  if (shapes != grouped_for_) groups_ = group_steps(steps_, slots_, pass_.cut, request.backend, request.fusion);
  grouped_for_ = std::move(shapes);

  // On the CPU, files read into and write from these buffers directly, so the outer ones are dense.
  const Boundary& first = plan_.boundaries[pass_.first];
  View input = (cpu ? dense_view : pitched_view)(nullptr, first.array.type, input_box_, first.order);
  PingPong sizes;
  const std::size_t input_buffer = sizes.add(pass_.from == Place::memory ? 0 : span_bytes(input));
  std::vector<std::size_t> buffer_of(groups_.size());
  Index scratch = 0;
  outputs_.assign(groups_.size(), {});
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    const Step& step = steps_[groups_[g].last - 1];
    const Slot& slot = slots_[groups_[g].last - 1];
    const bool last = g + 1 == groups_.size();
    if (!groups_[g].tiled)
      scratch = std::max(scratch, step_scratch_bytes(step, slot, request.backend, request.meets_missing()));
    if (step.observes) continue;
    const bool last_to_write = std::ranges::all_of(steps_.subspan(groups_[g].last), &Step::observes);
    if (last_to_write && destination && intersect(destination->box, slot.out) == slot.out) {
      outputs_[g] = destination->slice(slot.out);
      continue;
    }
    outputs_[g] = (cpu && last ? dense_view : pitched_view)(nullptr, step->output().type, slot.out, step.out_order);
    buffer_of[g] = sizes.add(span_bytes(outputs_[g]));
  }

  Context& context = lane_.context();
  const Index bytes = sizes.total() + scratch + 1024;
  if (context.scratch_capacity() < bytes) lane_.trim(pass_.lane_bytes - bytes + context.scratch_capacity());
  context.reserve_scratch(bytes, std::max(bytes, cpu ? pass_.lane_bytes / 3 * 2 : pass_.lane_bytes));
  buffers_.emplace(context);
  const std::array buffers{context.scratch<std::byte>(sizes.bytes(0)), context.scratch<std::byte>(sizes.bytes(1))};
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    if (outputs_[g].data == nullptr) outputs_[g].data = buffers.at(buffer_of[g]);
  }
  input.data = buffers.at(input_buffer);
  return input;
}

Block BlockRunner::run(Block block) {
  GpuQueue* gpu = timed_ ? lane_.gpu() : nullptr;
  const auto mark = [](std::size_t group) { return Lane::first_free_mark + static_cast<int>(group); };
  if (gpu != nullptr) gpu->set_mark(mark(0));
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    check_interrupt();
    const std::string name = groups_[g].name(steps_);
    const ProfileRange range(name.c_str());
    const Stopwatch stopwatch;
    block = run_group(groups_[g], block, outputs_[g]);
    if (gpu != nullptr) {
      gpu->set_mark(mark(g + 1));
    } else if (timed_) {
      site_.tally.add_time(name, stopwatch.seconds());
    }
  }
  for (std::size_t g = 0; gpu != nullptr && g < groups_.size(); ++g) {
    site_.tally.add_time(groups_[g].name(steps_), gpu->seconds_between(mark(g), mark(g + 1)));
  }
  block.view = block.view.slice(wanted_);
  return block;
}

Block BlockRunner::run_group(const Group& group, const Block& in, const View& out) {
  const Step& step = steps_[group.first];
  Block input = part_of(in, slots_[group.first].in, step);
  if (step.observes) {
    const Box& shown = slots_[group.first].shown;
    if (count(shown) > 0) observe_step(lane_.context(), step, input.view.slice(shown), *shared_.observers[group.first]);
    return input;
  }
  const Site site = site_of(group.first, input);
  if (group.tiled) return run_tiled(group, input, out, site);
  return run_step(lane_.context(), step, input, out, shared_.states[group.first], site);
}

Block BlockRunner::run_tiled(const Group& group, const Block& in, const View& out, const Site& site) {
  const Steps steps = group.of(steps_);
  const Footprint footprint{Backend::cpu, in.suspects.any(), 0, false};
  const Index bytes = footprint.of(steps, trace(steps, middle_tile(out.box, group.tile), pass_.cut));
  Block result{out};
  std::mutex mutex;
  for_each_tile(Tiling(out.box, group.tile, out.order), bytes, [&](Context& context, const Box& tile) {
    const std::vector<Slot> slots = trace(steps, tile, pass_.cut);
    PingPong sizes;
    for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
      sizes.add(pitched_bytes(steps[i]->output().type, slots[i].out, steps[i].out_order));
    }
    const std::array buffers{context.scratch<std::byte>(sizes.bytes(0)), context.scratch<std::byte>(sizes.bytes(1))};
    Block block = in;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      if (count(slots[i].out) == 0) continue;
      check_interrupt();
      const Block from = part_of(block, slots[i].in, step);
      const View to = i + 1 == steps.size()
                          ? out.slice(tile)
                          : pitched_view(buffers.at(i % 2), step->output().type, slots[i].out, step.out_order);
      std::byte* state = shared_.states[group.first + i];
      if (state != nullptr) state += state_offset(step, in.view.box, from.view.box);
      block = run_step(context, step, from, to, state, site.at(group.first + i));
    }
    if (!block.suspects.any()) return;
    const std::lock_guard lock(mutex);
    result.suspects.add(block.suspects);
  });
  return result;
}

void BlockRunner::gather(const Block& block, const Box& own, int round) {
  const Step& step = plan_.steps_of(pass_)[steps_.size()];
  std::byte* state = shared_.states[steps_.size()];
  const Stopwatch stopwatch;
  const auto gather_part = [&](Context& context, const Box& part) {
    gather_step(context, step, part_of(block, step->gatherer()->gather_box(part), step),
                {.state = state + state_offset(step, own, part), .own = part, .round = round},
                site_of(steps_.size(), block));
  };
  if (lane_.gpu() != nullptr) {
    gather_part(lane_.context(), own);
    lane_.context().synchronize();
  } else {
    for_each_tile(Tiling(own, gathering_tile(step, own), step.in_order), 0, gather_part);
  }
  site_.tally.add_time(step->name(), stopwatch.seconds());
}

void BlockRunner::for_each_tile(const Tiling& tiles, Index bytes_each, FunctionRef<void(Context&, const Box&)> task) {
  const Index spare = pass_.lane_bytes - lane_.context().scratch_capacity();
  const Index threads =
      std::clamp<Index>(spare / std::max<Index>(bytes_each, 1), 1, std::min<Index>(thread_limit(), tiles.size()));
  const auto workers = lane_.workers(threads, bytes_each, spare);
  std::atomic<Index> next{0};
  parallel_for(threads, [&](Index worker) {
    Context& context = *workers[static_cast<std::size_t>(worker)];
    for (Index tile = next++; tile < tiles.size(); tile = next++) {
      check_interrupt();
      const ScratchScope scope(context);
      task(context, tiles[tile]);
    }
  });
}

}  // namespace framepipe
