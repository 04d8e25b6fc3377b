#include "pipeline/engine/recompute.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/missing/missing.hpp"

namespace framepipe {
namespace {

/// A source that another run is reading too, and will finish.
class Aside final : public Source {
 public:
  explicit Aside(Source& source) : source_(source) {}
  const Signal& signal() const override { return source_.signal(); }
  const Decoding& decoding() const override { return source_.decoding(); }
  Access access() const override {
    Access own = source_.access();
    own.compressed |= std::exchange(own.sequential, false);  // Neither is best read in small pieces by all threads.
    return own;
  }
  void read(const View& into) override { source_.read_aside(into); }

 private:
  Source& source_;
};

Box input_of_parts(const Site& site, const Box& box) { return input_of(trace(site.parts, box, {}), box); }

Plan smallest_plan(Request request) {
  const Budget all = request.budget;
  request.budget.blocks /= 4;
  try {
    return make_plan(request);
  } catch (const UsageError&) {
    request.budget = all;
    return make_plan(request);
  }
}

}  // namespace

Block Recomputer::input(Context& context, const Site& site, const Box& box) {
  const Box wanted = input_of_parts(site, box);
  const std::optional<Route> route = route_to(site, wanted);
  const Block block =
      route ? follow(context, *route, site)
            : load(context, window_with(site.step, wanted), plan_.boundaries[pass_.first + site.step], wanted);
  return run_parts(context, site.parts, block, box, site.at(site.step));
}

Tiling Recomputer::pieces(const Site& site, const Box& box, Role along) const {
  const auto bytes = [&](const Shape& shape) {
    const Box piece = input_of_parts(site, Tiling(box, shape, all_roles)[0]);
    Index values = count(piece);
    const Route route = route_to(site, piece).value_or(Route{});
    for (const Slot& slot : route.slots) values += count(slot.in);
    return 2 * values * steps_[site.step]->input().type.bytes();
  };
  const Index room = pass_.lane_bytes / 4 / (plan_.request.backend == Backend::cpu ? thread_limit() : 1);
  Shape shape = shape_of(box);
  for (const Role role : steps_[site.step].in_order) {
    while (role != along && shape[role] > 1 && bytes(shape) > room) {
      Shape half = shape;
      half[role] = ceil_div(shape[role], 2);
      if (4 * bytes(half) > 3 * bytes(shape)) break;
      shape = half;
    }
  }
  return {box, shape, all_roles};
}

Index Recomputer::block_length(const Site& site, Role along) const {
  return plan_.boundaries[pass_.first + site.step].needed[along].size() >> pass_.cut.halvings[along];
}

bool Recomputer::interleaves_vectors() const {
  const Boundary& in = plan_.boundaries[pass_.first];
  return fastest_role(in.order, in.array.shape) == Role::vector;
}

std::optional<Recomputer::Route> Recomputer::route_to(const Site& site, const Box& box) const {
  const auto from = [&](std::size_t first, const Block* origin) {
    std::vector<Slot> slots = trace(steps_.subspan(first, site.step - first), box, {.swept = pass_.cut.swept});
    const Box input = input_of(slots, box);
    return Route{first, std::move(slots), input, origin};
  };
  if (site.origin != nullptr && site.origin_step <= site.step) {
    Route near = from(site.origin_step, site.origin);
    if (encloses(site.origin->view.box, near.input) && has_states_for(near)) return near;
  }
  Route far = from(0, nullptr);
  const Boundary& in = plan_.boundaries[pass_.first];
  const bool whole_array = &pass_ == &plan_.passes.front();
  if ((whole_array || count(far.input) == 0 || encloses(in.needed, far.input)) && has_states_for(far)) return far;
  return std::nullopt;
}

/// A gathered state holds anywhere along the lines of this strip, and a carried one only where the sweep stands.
bool Recomputer::has_states_for(const Route& route) const {
  for (std::size_t i = 0; i < route.slots.size(); ++i) {
    const Step& step = steps_[route.first + i];
    if (!pass_.cut.has_state(*step.operation) || count(route.slots[i].out) == 0) continue;
    if (!pass_.cut.gathers(*step.operation)) return false;
    for (const Role role : all_roles) {
      const Range lines = route.slots[i].in[role];
      if (!keeps_state(step->need(role)) && intersect(shared_.lines[route.first + i][role], lines) != lines)
        return false;
    }
  }
  return true;
}

Block Recomputer::follow(Context& context, const Route& route, const Site& site) const {
  Block block = route.origin != nullptr ? *route.origin : Block{from_.resident.value_or(View{}), Suspects::all()};
  if (route.origin == nullptr && !from_.resident && count(route.input) > 0) {
    block = from_.supply ? from_.supply(context, route.input)
                         : load(context, *from_.source, plan_.boundaries[pass_.first], route.input);
  }
  for (std::size_t i = 0; i < route.slots.size(); ++i) {
    const Step& step = steps_[route.first + i];
    const Slot& slot = route.slots[i];
    if (step.observes || count(slot.out) == 0) continue;
    const View out = scratch_view(context, step->output().type, slot.out, step.out_order);
    block = run_step(context, step, part_of(block, slot.in, step), out, states_of(context, route.first + i, slot.in),
                     site.at(route.first + i));
  }
  return block;
}

Block Recomputer::load(Context& context, Source& source, const Boundary& boundary, const Box& box) const {
  const Type type = boundary.array.type;
  const Index bytes = count(box) * type.bytes();
  const View block = dense_view(context.scratch<std::byte>(bytes), type, box, boundary.order);
  std::vector<std::byte> on_host(static_cast<std::size_t>(context.backend() == Backend::cpu ? 0 : bytes));
  const View stored = on_host.empty() ? block : dense_view(on_host.data(), type, box, boundary.order);
  source.read_aside(stored);
  mark_infinities(stored, Suspects(box.vector));
  if (!on_host.empty()) context.upload(block.data, stored.data, bytes);
  return {block, Suspects::all()};
}

/// A copy of the states of some of the strip's lines, numbered as those of a block.
std::byte* Recomputer::states_of(Context& context, std::size_t step, const Box& box) const {
  if (shared_.states[step] == nullptr) return nullptr;
  const Operation& operation = *steps_[step].operation;
  const Type word{Scalar::f64, true};
  const Range words{0, operation.traits().state_bytes / word.bytes()};
  const auto as_array = [&](const Box& lines) {
    Box states{{0, 1}, {0, 1}, words};
    for (const Role role : steps_[step].in_order) {
      if (!keeps_state(operation.need(role))) states = {states.vector, lines[role], words};
    }
    return states;
  };
  const View all = dense_view(shared_.states[step], word, as_array(shared_.lines[step]), all_roles);
  const Box own = as_array(box);
  const View copy = dense_view(context.scratch<std::byte>(count(own) * word.bytes()), word, own, all_roles);
  copy_view(context, all.slice(own), copy);
  return copy.data;
}

/// A window may cost a sweep over all that precedes it, so each reaches twice as far as the one before.
Source& Recomputer::window_with(std::size_t step, const Box& box) {
  const std::lock_guard lock(mutex_);
  std::deque<Window>& windows = windows_[step];
  for (const Window& window : windows) {
    if (encloses(window.box, box)) return *window.values;
  }
  const Boundary& boundary = plan_.boundaries[pass_.first + step];
  Box wider = box;
  for (const Role role : all_roles) {
    const Index block = std::max<Index>(boundary.needed[role].size() >> pass_.cut.halvings[role], 1);
    const Index reach = windows.empty() ? block : windows.back().box[role].size();
    wider[role] = intersect(Range{box[role].begin - reach, box[role].end + reach}, {0, boundary.array.shape[role]});
  }
  return *windows.emplace_back(Window{wider, computed_apart(pass_.first + step, wider)}).values;
}

std::unique_ptr<Spill> Recomputer::computed_apart(std::size_t boundary, const Box& box) const {
  Request request = plan_.request.trunk ? *plan_.request.trunk : plan_.request;
  std::erase_if(request.operations,
                [&](const auto& operation) { return !plan_.request.trunk || operation->make_observer(); });
  for (const Step& step : Steps(plan_.steps).first(boundary)) {
    if (!step.observes) request.operations.insert(request.operations.end(), step.parts.begin(), step.parts.end());
  }
  const Boundary& result = plan_.boundaries[boundary];
  request.out_order = result.order;
  request.wanted = box;
  request.sink = {};
  request.portions.reset();
  request.resident = false;
  request.forks = false;
  request.source.sequential = false;
  auto spill = std::make_unique<Spill>(ends_.scratch_folder, result.array.type, box, result.order);
  Aside source(*ends_.source);
  Crew crew(options_);
  run_plan(smallest_plan(request), crew,
           {.source = &source, .sink = spill.get(), .scratch_folder = ends_.scratch_folder}, {});
  return spill;
}

}  // namespace framepipe
