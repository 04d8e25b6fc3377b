// Finds the block shape for one pass: halve the role that frees the most memory for the least time, until it fits.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.hpp"
#include "pipeline/engine/cut_rules.hpp"
#include "pipeline/engine/measure.hpp"

namespace framepipe {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();

/// Lanes overlap one's reading or writing with another's work.
double overlap_gain(int lanes) { return 0.5 + 0.5 / lanes; }

class Cutter {
 public:
  Cutter(const Plan& plan, const Pass& pass)
      : plan_(plan),
        pass_(pass),
        steps_(plan.steps_of(pass)),
        in_(plan.boundaries[pass.first]),
        out_(plan.boundaries[pass.last]),
        room_(plan.request.budget.blocks) {
    const Request& request = plan.request;
    if (pass.from == Place::memory && !(request.resident && pass.first == 0)) room_ -= in_.bytes(in_.needed);
    if (pass.to == Place::memory && !(request.resident && pass.last == plan.steps.size()))
      room_ -= out_.bytes(out_.needed);
    // Smaller blocks reuse warm memory and let the lanes overlap, as long as they keep all threads busy.
    const Index comfortable = request.backend == Backend::cuda ? 256 : std::clamp(8 * thread_limit(), 32, 256);
    comfortable_ = pass.from == Place::memory && pass.to == Place::memory ? room_ : comfortable << 20;
    pass_.computed = out_.needed;
    pass_.block_order = pass.to == Place::outside ? out_.order : in_.order;
    if (pass.to == Place::outside && request.portions) {
      // They should fill one after the other.
      std::stable_partition(pass_.block_order.begin(), pass_.block_order.end(),
                            [&](Role role) { return role == request.portions->along; });
    }
  }

  Pass evaluate(const Shape& halvings) const {
    Pass pass = pass_;
    pass.cut.halvings = halvings;
    pass.cost = impossible;
    pass.bytes = std::numeric_limits<Index>::max();
    if (!choose_sweeps(steps_, pass.cut)) return pass;
    const bool observes = std::ranges::any_of(steps_, &Step::observes);
    pass.cut.whole_observers = halvings == Shape{};
    if (!pass.cut.whole_observers) pass.computed = covered_for_observers(steps_, out_);
    for (const Step& step : steps_) {
      for (const Role role : all_roles) {
        if (!pass.cut.swept[role]) continue;
        if (step->need(role) == Need::carry) pass.computed[role].begin = 0;
        if (step->need(role) == Need::carry_backward) pass.computed[role].end = out_.array.shape[role];
      }
    }
    pass.block = pass.cut.block(steps_, out_.array.shape);
    for (const Role role : all_roles) pass.block[role] = std::min(pass.block[role], pass.computed[role].size());
    if (observes && !pass.cut.whole_observers &&
        !share_out_viewings(steps_, pass, pass.sweeps_of(steps_, pass.computed))) {
      return pass;
    }
    const Box strip = middle_tile(pass.computed, shape_of(pass.strips()[0]));
    const std::vector<Sweep> sweeps = pass.sweeps_of(steps_, strip);
    if (!suits_pipes(plan_, pass, sweeps)) return pass;
    measure(plan_, pass, sweeps);
    return pass;
  }

  double ideal_cost() const {
    const Pass uncut = evaluate({});
    return uncut.cost == impossible ? impossible : uncut.cost / crowding(plan_, uncut);
  }

  Pass search() const {
    Pass best = pass_;
    best.cost = impossible;
    best.bytes = std::numeric_limits<Index>::max();
    const Pass uncut = evaluate({});
    keep_if_better(uncut, best);
    if (small_enough(uncut, room_)) return best;
    // A first cut through a gathered line costs a whole sweep, which a greedy choice would never pay: try each set.
    const Shape limits = most_halvings();
    for (unsigned roles = 1; roles < 8; ++roles) {
      Shape allowed;
      for (const Role role : all_roles)
        allowed[role] = (roles >> static_cast<unsigned>(role) & 1U) != 0 ? limits[role] : -1;
      if (allowed.frame != 0 && allowed.vector != 0 && allowed.sample != 0) descend(uncut, allowed, best);
    }
    return best;
  }

 private:
  bool small_enough(const Pass& pass, Index room) const {
    return pass.cost < impossible && pass.bytes <= std::min(room, comfortable_) && crowding(plan_, pass) == 1;
  }

  Shape most_halvings() const {
    Shape limits;
    for (std::size_t i = pass_.first; i <= pass_.last; ++i) {
      for (const Role role : all_roles) {
        while ((plan_.boundaries[i].array.shape[role] - 1) >> limits[role] > 0) ++limits[role];
      }
    }
    return limits;
  }

  void descend(Pass current, const Shape& allowed, Pass& best) const {
    while (!small_enough(current, room_ / 2)) {
      std::optional<Pass> next;
      double lowest = impossible;
      for (const Role role : pass_.block_order) {
        Shape halvings = current.cut.halvings;
        if (++halvings[role] > allowed[role]) continue;
        const Pass candidate = evaluate(halvings);
        if (candidate.cost == impossible) continue;
        keep_if_better(candidate, best);
        const double freed =
            std::log1p(static_cast<double>(current.bytes)) - std::log1p(static_cast<double>(candidate.bytes));
        const double paid = current.cost == impossible ? 0 : std::log(candidate.cost / current.cost);
        if (const double price = (std::max(paid, 0.0) + 1e-3) / (std::max(freed, 0.0) + 1e-3); price < lowest) {
          lowest = price;
          next = candidate;
        }
      }
      if (!next) return;
      current = *next;
    }
  }

  void keep_if_better(Pass pass, Pass& best) const {
    if (pass.cost == impossible) return;
    if (pass.bytes > room_) {
      if (best.cost == impossible) best.bytes = std::min(best.bytes, pass.bytes);
      return;
    }
    // A resident plan only queues its work, which keeps its order within one lane alone.
    const bool transfers = !plan_.request.resident && (pass.from != Place::memory || pass.to != Place::memory);
    if (transfers && pass.blocks > pass.sweeps) {
      const Index fitting = room_ / std::max<Index>(pass.bytes, 1);
      pass.lanes = static_cast<int>(
          std::clamp<Index>(std::min(fitting, useful_lanes(plan_, pass)), 1, plan_.request.budget.lanes));
    }
    pass.lane_bytes = room_ / pass.lanes;
    const double excess = std::max(1.0, static_cast<double>(pass.bytes) / static_cast<double>(comfortable_));
    pass.cost *= overlap_gain(pass.lanes) * (1 + 0.04 * std::log2(excess));
    if (pass.cost < best.cost) best = pass;
  }

  const Plan& plan_;
  Pass pass_;
  Steps steps_;
  const Boundary& in_;
  const Boundary& out_;
  Index room_;
  Index comfortable_ = 0;
};

}  // namespace

Pass cut_pass(const Plan& plan, const Pass& pass) { return Cutter(plan, pass).search(); }

double ideal_cost(const Plan& plan, const Pass& pass) { return Cutter(plan, pass).ideal_cost(); }

}  // namespace framepipe
