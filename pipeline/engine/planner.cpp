// Decides where one pass ends and the next begins.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "pipeline/engine/plan.hpp"

namespace framepipe {
namespace {

/// One pass is taken without looking further if it costs at most this much more than with unlimited memory.
constexpr double good_enough = 1.3;
/// An operation is decomposed if its margins make it cost this much more.
constexpr double wasteful = 6;

struct Route {
  std::vector<Pass> passes;
  double cost = INFINITY;
};

Place outer_place(const Plan& plan) { return plan.request.resident ? Place::memory : Place::outside; }

void extend(const Plan& plan, const Route& start, const Pass& uncut, Route& best) {
  if (start.cost >= best.cost) return;
  const Pass pass = cut_pass(plan, uncut);
  if (start.cost + pass.cost >= best.cost) return;
  best = {start.passes, start.cost + pass.cost};
  best.passes.push_back(pass);
}

/// The cheapest sequence of passes. A first or last pass without steps only cuts the data anew.
Route cheapest_route(const Plan& plan, std::size_t begin, Place from) {
  const std::size_t steps = plan.steps.size();
  const Place outer = outer_place(plan);
  const Route start{{}, 0};
  const Pass single{.first = begin, .last = steps, .from = from, .to = outer};
  Route best;
  extend(plan, start, single, best);
  if (std::isfinite(best.cost) && best.cost <= good_enough * ideal_cost(plan, single)) return best;

  std::vector<Route> to_boundary(steps + 1);
  for (std::size_t last = begin; last <= steps; ++last) {
    const Place to = place_between(plan, last);
    if (plan.request.resident && (last == 0 || last == steps)) continue;
    if (plan.request.forks && last == steps) continue;
    extend(plan, start, {.first = begin, .last = last, .from = from, .to = to}, to_boundary[last]);
    for (std::size_t first = begin; first < last; ++first) {
      extend(plan, to_boundary[first], {.first = first, .last = last, .from = place_between(plan, first), .to = to},
             to_boundary[last]);
    }
    extend(plan, to_boundary[last], {.first = last, .last = steps, .from = to, .to = outer}, best);
  }
  return best;
}

Route cheapest_route(const Plan& plan) { return cheapest_route(plan, 0, outer_place(plan)); }

struct Alone {
  Pass pass;
  double ideal_cost;
};

/// The best cut for one operation between two spills.
Alone plan_alone(Request request, const std::shared_ptr<const Operation>& operation) {
  request.operations = {operation};
  request.forks = false;
  request.stored = operation->input();
  request.in_order = operation->input_order(request.backend, request.in_order);
  request.out_order = operation->output_order(request.backend, request.in_order);
  request.wanted = whole(operation->output().shape);
  const Plan plan = lower(request);
  const Pass pass{.first = 0, .last = plan.steps.size(), .from = Place::scratch, .to = Place::scratch};
  return {cut_pass(plan, pass), ideal_cost(plan, pass)};
}

Operations decomposed_to_fit(const Request& request, const Operations& operations) {
  Operations result;
  for (const auto& operation : operations) {
    Operations parts = operation->decomposed();
    if (!parts.empty()) {
      const Alone alone = plan_alone(request, operation);
      parts = alone.pass.cost > wasteful * alone.ideal_cost ? decomposed_to_fit(request, parts) : Operations{};
    }
    if (parts.empty()) result.push_back(operation);
    result.insert(result.end(), parts.begin(), parts.end());
  }
  return result;
}

[[noreturn]] void refuse(const Request& request) {
  Index most = 0;
  std::string name = "the chain";
  for (const auto& operation : request.operations) {
    if (const Pass pass = plan_alone(request, operation).pass; !std::isfinite(pass.cost) && pass.bytes > most) {
      most = pass.bytes;
      name = operation->name();
    }
  }
  const Budget& budget = request.budget;
  const double share = static_cast<double>(budget.blocks) / static_cast<double>(budget.total);
  const auto needed = static_cast<Index>(1.05 * static_cast<double>(std::max(most, budget.blocks)) / share);
  throw UsageError(
      fmt::format("{} needs {} of memory for its smallest block, but the limit is {}; raise it with "
                  "{}, or cut the lines shorter with split before it",
                  name, format_bytes(needed), format_bytes(budget.total),
                  setting("memory", fmt::format("{}M", ceil_div(needed, 1 << 20)))));
}

}  // namespace

Place place_between(const Plan& plan, std::size_t boundary) {
  const Boundary& between = plan.boundaries[boundary];
  return 3 * between.bytes(between.needed) <= plan.request.budget.blocks ? Place::memory : Place::scratch;
}

std::vector<Pass> passes_from(const Plan& plan, std::size_t boundary) {
  return cheapest_route(plan, boundary, place_between(plan, boundary)).passes;
}

Plan make_plan(const Request& request) {
  Plan plan = lower(request);
  Route route = cheapest_route(plan);
  const auto reconsider = [&](Plan candidate) {
    if (Route found = cheapest_route(candidate); found.cost < route.cost) {
      plan = std::move(candidate);
      route = std::move(found);
    }
  };
  const bool one_block = route.passes.size() == 1 && route.passes[0].blocks == 1;
  Request smaller = request;
  if (!one_block) {
    if (Plan cuttable = lower(request, true); cuttable.steps.size() != plan.steps.size()) {
      reconsider(std::move(cuttable));
    }
    smaller.operations = decomposed_to_fit(request, request.operations);
  }
  if (smaller.operations != request.operations) reconsider(lower(smaller, true));
  smaller.fusion = false;
  if (route.passes.empty()) reconsider(lower(smaller));
  if (route.passes.empty()) refuse(smaller);
  plan.passes = std::move(route.passes);
  plan.request.fusion = request.fusion;
  return plan;
}

}  // namespace framepipe
