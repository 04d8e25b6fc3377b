#include "pipeline/engine/branch.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/engine/cost.hpp"
#include "pipeline/engine/cut_rules.hpp"
#include "pipeline/engine/measure.hpp"

namespace framepipe {
namespace {

/// The states by which the steps can follow the shared blocks in one sweep. Only the last step may gather.
std::optional<Cut> cut_to_follow(Steps steps, const PerRole<bool>& shared) {
  Cut cut;
  for (const Role moving : all_roles) {
    std::optional<Role> role = shared[moving] ? std::optional(moving) : std::nullopt;
    for (std::size_t i = 0; i < steps.size() && role; ++i) {
      if (steps[i]->input().shape[*role] == 1) break;
      const Need need = steps[i]->need(*role);
      const bool ends_in_state = need == Need::reduction && steps[i]->gatherer()->rounds() == 1;
      if (need == Need::carry || ends_in_state) {
        cut.halvings[*role] = 1;
        cut.swept[*role] = true;
      } else if (need != Need::point && need != Need::margin) {
        return std::nullopt;
      }
      role = role_after(steps.subspan(i, 1), *role, cut);
    }
  }
  if (!choose_sweeps(steps, cut) || cut.backward) return std::nullopt;
  for (const Step& step : steps) {
    if (!cut.gathers(*step.operation)) continue;
    const auto reads_again = [&](Role role) { return cut.swept[role] && step->need(role) != Need::reduction; };
    if (&step != &steps.back() || std::ranges::any_of(all_roles, reads_again)) return std::nullopt;
  }
  return cut;
}

void lay_track(Branch& branch, Role shared, bool cut) {
  const Pass& pass = branch.pass();
  const Steps steps = branch.steps();
  const Range needed = branch.needed[shared];
  const Track still{.origin = static_cast<double>(needed.begin + needed.end) / 2,
                    .slope = static_cast<double>(needed.size())};
  Track& track = branch.tracks[shared] = still;
  const std::optional<Role> role = cut ? role_after(steps.first(branch.sweep.steps), shared, pass.cut) : std::nullopt;
  if (!role || branch.sweep.box[*role].size() == 1) return;
  if (branch.gathers() && !pass.cut.swept[*role] && steps.back()->need(*role) != Need::point) return;
  track.role = role;
  track.points = branch.sweep.box[*role];
  // Margins are cut off at the ends, so the line goes through two inner points.
  const Index early = track.points.begin + track.points.size() / 4;
  const Index late = track.points.end - 1 - track.points.size() / 4;
  const auto middle = [&](Index point) {
    const Range range = branch.needed_at(shared, point);
    return static_cast<double>(range.begin + range.end) / 2;
  };
  track.slope = (middle(late) - middle(early)) / static_cast<double>(late - early);
  track.origin = middle(early) - track.slope * static_cast<double>(early);
  if (track.slope <= 0) track = still;
}

/// Makes the steps before boundary `last` the branch's first pass, if they can be.
bool follow_up_to(Branch& branch, std::size_t last, const PerRole<bool>& shared) {
  Plan& plan = branch.plan;
  const Steps steps = Steps(plan.steps).first(last);
  const std::optional<Cut> cut = cut_to_follow(steps, shared);
  if (!cut) return false;
  const Boundary& out = plan.boundaries[last];
  const Place to = last == plan.steps.size() ? Place::outside : place_between(plan, last);
  plan.passes = {{.last = last, .from = Place::memory, .to = to, .cut = *cut, .block_order = out.order}};
  Pass& pass = plan.passes.front();
  pass.computed = covered_for_observers(steps, out);
  const bool gathers = last > 0 && cut->gathers(*steps.back().operation);
  for (const Role role : all_roles) {
    if (cut->swept[role] && !gathers) pass.computed[role].begin = 0;
  }
  pass.block = shape_of(pass.computed);
  Sweep& sweep = branch.sweep = {last, pass.computed};
  if (gathers) sweep = {last - 1, slot_for(steps.back(), pass.computed, {}).in};
  sweep.block = shape_of(sweep.box);

  branch.needed = branch.needed_by(sweep.box);
  for (const Role role : all_roles) lay_track(branch, role, shared[role]);
  // The shared blocks are not known yet, so the tables must suit the smallest.
  for (const Role role : all_roles) {
    const std::optional<Role> along = branch.tracks[role].role;
    if (along) sweep.block[*along] = 1;
    if (along && !(gathers && cut->swept[*along])) pass.block[*along] = 1;
  }
  if (!share_out_viewings(steps, pass, {sweep})) return false;
  branch.needed = branch.needed_by(sweep.box);
  return true;
}

}  // namespace

Box Branch::needed_by(const Box& box) const {
  return input_of(pass().slots_of(steps(), sweep, box), Pass::wanted_by(steps(), sweep, box));
}

Range Branch::needed_at(Role role, Index point) const {
  const std::optional<Role> along = tracks[role].role;
  return along ? needed_by(with_range(sweep.box, *along, {point, point + 1}))[role] : needed[role];
}

Box Branch::strip_of(const Box& box) const {
  Box strip = pass().computed;
  for (const Role role : all_roles) {
    const std::optional<Role> along = tracks[role].role;
    if (along && pass().cut.sweeps() && !pass().cut.swept[*along]) strip[*along] = box[*along];
  }
  return strip;
}

Index Branch::block_bytes(const Box& box) const {
  const Request& request = plan.request;
  const Index bytes = plan.footprint(pass(), {}).of(steps().first(sweep.steps), pass().slots_of(steps(), sweep, box));
  if (!gathers()) return bytes;
  const Slot slot{Pass::wanted_by(steps(), sweep, box), slot_for(steps().back(), strip_of(box), pass().cut).out};
  return bytes + step_scratch_bytes(steps().back(), slot, request.backend, request.meets_missing());
}

Index Branch::held_bytes() const {
  const Boundary& out = plan.boundaries[pass().last];
  const Index array = pass().to == Place::memory || gathers() ? out.bytes(out.needed) : 0;
  return array + state_bytes(steps(), pass(), pass().computed);
}

double Branch::block_seconds(const Box& box) const {
  std::vector<Slot> slots = pass().slots_of(steps(), sweep, box);
  if (gathers()) slots.push_back({box});
  double seconds = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    seconds += compute_seconds(*steps()[i].operation, slots[i].in, steps()[i].in_order, plan.request.backend);
  }
  return seconds;
}

double Branch::other_seconds() const {
  const Boundary& out = plan.boundaries[pass().last];
  // An array in memory is new pages, which cost about as much as those of a file.
  double seconds = transfer_seconds(out, out.needed, pass().to == Place::memory ? Place::outside : pass().to, {}, 0);
  // Work that is put off escapes the charge on large shared blocks, which must not count as a gain.
  constexpr double put_off = 1.5;
  for (const Pass& each : plan.passes) seconds += put_off * each.cost;
  return seconds;
}

std::optional<Branch> plan_branch(std::size_t job, const Request& request, const PerRole<bool>& cut) {
  Branch branch{job, lower(request, cut != PerRole<bool>{})};
  const Plan& plan = branch.plan;
  // All the way if it can, and else to where the least must be kept.
  std::vector<std::size_t> ends(plan.boundaries.size());
  std::iota(ends.rbegin(), ends.rend(), 0);
  std::ranges::stable_sort(ends.begin() + 1, ends.end(), {},
                           [&](std::size_t end) { return plan.boundaries[end].bytes(plan.boundaries[end].needed); });
  const auto last = std::ranges::find_if(ends, [&](std::size_t end) { return follow_up_to(branch, end, cut); });
  if (last == ends.end()) return std::nullopt;
  if (*last == plan.steps.size()) return branch;
  const std::vector<Pass> later = passes_from(plan, *last);
  if (later.empty()) return std::nullopt;
  branch.plan.passes.insert(branch.plan.passes.end(), later.begin(), later.end());
  return branch;
}

}  // namespace framepipe
