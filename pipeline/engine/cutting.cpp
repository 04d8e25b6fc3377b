// Finds the block shape for one pass: halve the role that frees the most memory for the least time, until it fits.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.hpp"
#include "pipeline/engine/cost.hpp"

namespace framepipe {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();
/// Two lanes overlap one's reading or writing with the other's work.
constexpr double overlap_gain = 0.75;
constexpr double few_open_outputs = 16;
constexpr double opening_seconds = 2e-3;

bool only_points(const Step& step) {
  return std::all_of(all_roles.begin(), all_roles.end(), [&](Role role) { return step->need(role) == Need::point; });
}

/// Whether equal ranges of the step's output may need very different amounts of input.
bool varies_along(const Step& step, Role role) {
  return step->traits().mixes_roles && step->need(role) == Need::margin && step->input().shape[role] > 1;
}

/// Sets `swept` and `backward`. False if the steps cannot share their states that way in one pass.
bool choose_sweeps(Steps steps, Cut& cut) {
  for (const Step& step : steps) {
    for (const Role role : all_roles) cut.swept[role] |= cut.halvings[role] > 0 && keeps_state(step->need(role));
  }
  bool forward = false;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!cut.has_state(*steps[i].operation)) continue;
    const Steps later = steps.subspan(i + 1);
    if (std::any_of(later.begin(), later.end(), [](const Step& step) { return step->traits().mixes_roles; }))
      return false;
    for (const Role role : all_roles) {
      const Need need = steps[i]->need(role);
      if (!cut.swept[role]) continue;
      // Blocks that share a state cannot be halved when one turns out far larger than the typical one.
      const auto uneven = [&](const Step& step) { return varies_along(step, role) || varies_along(step, Role::frame); };
      if (std::any_of(steps.begin(), later.begin(), uneven)) return false;
      if (!keeps_state(need)) return false;
      if (need != Need::carry && need != Need::carry_backward) continue;
      // A carried state is that of the block's end, so the next block must start exactly there.
      const auto follows = [&](const Step& step) {
        return step->need(role) == Need::point || step->need(role) == need;
      };
      if (!std::all_of(later.begin(), later.end(), follows)) return false;
      (need == Need::carry ? forward : cut.backward) = true;
    }
  }
  return !(forward && cut.backward);
}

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
    for (const Role role : all_roles) {
      if (pass.to != Place::outside || request.sink.chunk[role] == 1) continue;
      // The sink is a row of files along this role, which should fill one after the other.
      files_along_ = role;
      std::stable_partition(pass_.block_order.begin(), pass_.block_order.end(),
                            [role](Role other) { return other == role; });
    }
    const auto observer = std::find_if(steps_.begin(), steps_.end(), [](const Step& step) { return step.observes; });
    pass_.cut.whole_observers = !std::all_of(observer, steps_.end(), only_points);
    if (observer != steps_.end() && !pass_.cut.whole_observers) pass_.computed = whole(out_.array.shape);
  }

  Pass evaluate(const Shape& halvings) const {
    Pass pass = pass_;
    pass.cut.halvings = halvings;
    pass.cost = impossible;
    pass.bytes = std::numeric_limits<Index>::max();
    if (!choose_sweeps(steps_, pass.cut)) return pass;
    for (const Step& step : steps_) {
      for (const Role role : all_roles) {
        if (!pass.cut.swept[role]) continue;
        if (step->need(role) == Need::carry) pass.computed[role].begin = 0;
        if (step->need(role) == Need::carry_backward) pass.computed[role].end = out_.array.shape[role];
      }
    }
    pass.block = pass.cut.block(steps_, out_.array.shape);
    for (const Role role : all_roles) pass.block[role] = std::min(pass.block[role], pass.computed[role].size());
    const Box strip = middle_tile(pass.computed, shape_of(pass.strips()[0]));
    const std::vector<Sweep> sweeps = pass.sweeps_of(steps_, strip);
    if (!streams(pass, sweeps)) return pass;
    measure(pass, sweeps);
    if (pass.cut.whole_observers && pass.blocks > 1) pass.cost = impossible;
    return pass;
  }

  double ideal_cost() const {
    const Pass uncut = evaluate({});
    return uncut.cost == impossible ? impossible : uncut.cost / crowding(uncut);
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
    return pass.cost < impossible && pass.bytes <= std::min(room, comfortable_) && crowding(pass) == 1;
  }

  /// The factor on the cost of a pass that keeps many outputs open.
  double crowding(const Pass& pass) const { return std::max(1.0, open_outputs(pass) / few_open_outputs); }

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
    const bool transfers = pass.from != Place::memory || pass.to != Place::memory;
    const bool threads = thread_limit() > 1 || plan_.request.backend == Backend::cuda;
    pass.lanes = transfers && threads && pass.blocks > pass.sweeps && pass.bytes <= room_ / 2 ? 2 : 1;
    pass.lane_bytes = room_ / pass.lanes;
    const double excess = std::max(1.0, static_cast<double>(pass.bytes) / static_cast<double>(comfortable_));
    pass.cost *= (pass.lanes == 2 ? overlap_gain : 1) * (1 + 0.04 * std::log2(excess));
    if (pass.cost < best.cost) best = pass;
  }

  /// Whether the blocks suit a pipe at either end.
  bool streams(const Pass& pass, const std::vector<Sweep>& sweeps) const {
    const Request& request = plan_.request;
    const Tiling blocks(pass.computed, pass.block, pass.block_order);
    const bool reads_pipe = pass.from == Place::outside && request.source.sequential;
    const bool writes_pipe = pass.to == Place::outside && request.sink.sequential;
    if (!reads_pipe && !writes_pipe) return true;
    if (pass.cut.backward && blocks.size() > 1) return false;
    bool faster = false;  // Strips must not interleave.
    for (const Role role : pass.block_order) {
      if (faster && !pass.cut.swept[role] && pass.block[role] < pass.computed[role].size()) return false;
      faster = faster || pass.cut.swept[role];
    }
    if (writes_pipe && !is_run({{shape_of(pass.computed), {}}, out_.order, {}}, blocks[0])) return false;
    return !reads_pipe || (sweeps.size() == 1 && reads_in_order(pass, blocks));
  }

  bool reads_in_order(const Pass& pass, const Tiling& blocks) const {
    const bool irregular =
        std::any_of(steps_.begin(), steps_.end(), [](const Step& step) { return step->traits().mixes_roles; });
    if (irregular && blocks.size() > 1) return false;
    const View array = dense_view(nullptr, in_.array.type, whole(in_.array.shape), in_.order);
    const auto input = [&](Index block) { return input_of(trace(steps_, blocks[block], pass.cut), blocks[block]); };
    const auto offset = [&](const Box& box) {
      return box.frame.begin * array.stride.frame + box.vector.begin * array.stride.vector +
             box.sample.begin * array.stride.sample;
    };
    // Reading jumps, if at all, where a block follows the first, or starts a new row or plane of blocks.
    std::vector<Index> later{0, 1, blocks.size() / 2, blocks.size() - 1};
    Index period = 1;
    for (auto role = pass.block_order.rbegin(); role != pass.block_order.rend(); ++role) {
      later.push_back(period *= ceil_div(pass.computed[*role].size(), pass.block[*role]));
    }
    return std::all_of(later.begin(), later.end(), [&](Index block) {
      if (block >= blocks.size()) return true;
      const Box box = input(block);
      if (block == 0) return is_run(in_, box);
      const Box before = input(block - 1);
      const Index back = offset(before) + count(before) - offset(box);
      return is_run(in_, box) && back * array.type.bytes() <= plan_.request.budget.source_cache / 2;
    });
  }

  /// Fills in the bytes, blocks and cost from each sweep's middle block.
  void measure(Pass& pass, const std::vector<Sweep>& sweeps) const {
    const Request& request = plan_.request;
    pass.cost = 0;
    pass.bytes = 0;
    pass.sweeps = 0;
    for (const Sweep& sweep : sweeps) {
      const Box block = middle_tile(sweep.box, sweep.block);
      const Box wanted = Pass::wanted_by(steps_, sweep, block);
      const Steps running = steps_.first(sweep.steps);
      const std::vector<Slot> slots = trace(running, wanted, pass.cut);
      const Box input = input_of(slots, wanted);
      if (count(input) > count(pass.read)) pass.read = shape_of(input);

      Index bytes = plan_.footprint(pass, input).of(running, slots);
      double seconds = transfer_seconds(in_, input, pass.from, request.source, request.budget.source_cache);
      if (pass.from == Place::outside) seconds += opening_seconds * inputs_touched(input);
      for (std::size_t i = 0; i < slots.size(); ++i) {
        seconds += compute_seconds(*steps_[i].operation, slots[i].in, steps_[i].in_order, request.backend);
      }
      int rounds = 1;
      if (sweep.steps < steps_.size()) {
        const Step& gathering = steps_[sweep.steps];
        rounds = gathering->gatherer()->rounds();
        const Box own_out = trace({&gathering, 1}, block, pass.cut)[0].out;
        bytes += step_scratch_bytes(gathering, {wanted, own_out}, request.backend, request.missing);
        seconds += compute_seconds(*gathering.operation, wanted, gathering.in_order, request.backend);
      } else {
        seconds += transfer_seconds(out_, block, pass.to, {}, 0);
      }
      const Index blocks = rounds * pass.strips().size() * Tiling(sweep.box, sweep.block, all_roles).size();
      const double in_full_blocks = rounds * fraction(pass.computed, sweeps.back().box) * fraction(sweep.box, block);
      pass.cost += in_full_blocks * seconds + static_cast<double>(blocks) * block_seconds;
      pass.bytes = std::max(pass.bytes, bytes);
      pass.blocks += blocks;
      pass.sweeps += rounds;
    }
    pass.cost *= crowding(pass);
    // The CPU's threads also hold their tiles.
    if (request.backend == Backend::cpu && !steps_.empty()) pass.bytes += pass.bytes / 2;
    pass.bytes += state_bytes(pass, sweeps.back().box);
  }

  /// A row of output files comes from a row of as many inputs, joined along `sample`.
  double inputs_touched(const Box& input) const {
    const Shape& share = plan_.request.sink.chunk;
    const Role role = share.frame > 1 ? Role::frame : Role::sample;
    if (share[role] == 1) return 0;
    const Index files = plan_.boundaries.back().array.shape[role] / share[role];
    return static_cast<double>(files) * static_cast<double>(input.sample.size()) /
           static_cast<double>(in_.array.shape.sample);
  }

  /// An output stays open, with its memory and its file descriptor, from its first value to its last.
  double open_outputs(const Pass& pass) const {
    if (!files_along_) return 1;
    const Role role = *files_along_;
    const bool revisits = pass.cut.swept[role] && pass.strips().size() > 1;
    const Index points = revisits ? pass.computed[role].size() : pass.block[role];
    return static_cast<double>(points) / static_cast<double>(plan_.request.sink.chunk[role]);
  }

  Index state_bytes(const Pass& pass, const Box& strip) const {
    if (!pass.cut.sweeps()) return 0;
    const std::vector<Slot> slots = trace(steps_, strip, {});
    Index bytes = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const Operation& operation = *steps_[i].operation;
      if (pass.cut.has_state(operation)) bytes += state_count(operation, slots[i].in) * operation.traits().state_bytes;
    }
    return bytes;
  }

  static double fraction(const Box& all, const Box& part) {
    return static_cast<double>(count(all)) / static_cast<double>(count(part));
  }

  const Plan& plan_;
  Pass pass_;
  Steps steps_;
  const Boundary& in_;
  const Boundary& out_;
  Index room_;
  Index comfortable_ = 0;
  std::optional<Role> files_along_;
};

}  // namespace

Pass cut_pass(const Plan& plan, const Pass& pass) { return Cutter(plan, pass).search(); }

double ideal_cost(const Plan& plan, const Pass& pass) { return Cutter(plan, pass).ideal_cost(); }

}  // namespace framepipe
