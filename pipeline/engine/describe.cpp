#include <fmt/format.h>

#include "base/text.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/engine/tiles.hpp"

namespace framepipe {
namespace {

std::string place_name(Place place, const char* outside) {
  return place == Place::outside ? outside : place == Place::memory ? "memory" : "scratch file";
}

std::string counted(Index number, const char* noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string describe_pass(const Plan& plan, const Pass& pass) {
  const bool forks = plan.forks(pass);
  const bool is_branch = plan.request.trunk && &pass == &plan.passes.front();
  const Boundary& out = plan.boundaries[pass.last];
  std::string text = fmt::format("{} -> {}", is_branch ? "shared blocks" : place_name(pass.from, "input"),
                                 forks ? "branches" : place_name(pass.to, "output"));
  if (pass.to != Place::outside) text += fmt::format(" ({})", format_bytes(out.bytes(out.needed)));
  if (!is_branch) {
    text += fmt::format(", {}, {} reading {}, memory {}", counted(pass.sweeps, "sweep"), counted(pass.blocks, "block"),
                        to_string(pass.read), format_bytes(pass.lanes * pass.bytes));
  }
  text += '\n';
  Steps steps = plan.steps_of(pass);
  const std::vector<Slot> slots = trace(steps, middle_tile(pass.computed, pass.block), pass.cut);
  if (forks) steps = steps.first(steps.size() - 1);
  for (const Group& group : group_steps(steps, slots, pass.cut, plan.request.backend, plan.request.fusion)) {
    const Step& last = steps[group.last - 1];
    const Order& order = last.out_order;
    text += fmt::format("  {}: {} {}, order {},{},{}\n", group.name(steps), to_string(last->output().shape),
                        name_of(last->output().type), name_of(order[0]), name_of(order[1]), name_of(order[2]));
  }
  return text;
}

}  // namespace

std::string describe(const Plan& plan) {
  return fmt::format("back end {}, memory limit {}; shapes are frames x vectors x samples, + joins fused steps\n{}",
                     plan.request.backend == Backend::cuda ? "cuda" : "cpu", format_bytes(plan.request.budget.total),
                     describe_passes(plan));
}

std::string describe_passes(const Plan& plan) {
  std::string text;
  if (!plan.rules.empty()) text += fmt::format("fusion rules: {}\n", fmt::join(plan.rules, ", "));
  for (std::size_t i = 0; i < plan.passes.size(); ++i) {
    text += fmt::format("pass {} of {}: {}", i + 1, plan.passes.size(), describe_pass(plan, plan.passes[i]));
  }
  return text;
}

}  // namespace framepipe
