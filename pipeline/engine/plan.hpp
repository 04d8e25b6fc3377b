// A plan: the steps of a chain, grouped into passes over the data, each with the cut that fits it in memory.
#pragma once

#include <set>

#include "kernels/convert/convert.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/trace.hpp"

namespace framepipe {

/// The array before a step, or after the last one.
struct Boundary {
  ArrayInfo array;
  Order order;
  Box needed;

  Index bytes(const Box& box) const { return pitched_bytes(array.type, box, order); }
};

/// Where an array lies between passes.
enum class Place : std::uint8_t { outside, memory, scratch };

/// One trip through the blocks of a strip: the last one writes the output, and earlier ones gather for a step.
struct Sweep {
  std::size_t steps = 0;  ///< Of the pass, that run. If there is a step after them, it gathers.
  Box box;
  Shape block;
};

/// How the blocks of one sweep share out what an observer must be shown: each takes a part in proportion to its place.
struct Viewing {
  std::size_t step = 0;
  std::size_t sweep = 0;                 ///< By its `steps`.
  Box blocks;                            ///< What they cover, in all strips.
  Box shown;                             ///< By all of them.
  PerRole<std::optional<Role>> follows;  ///< For each role of the step's input: that of the blocks, if they are cut.
};

struct Pass {
  std::size_t first = 0;  ///< Runs the steps first ... last - 1, from boundary `first` to boundary `last`.
  std::size_t last = 0;
  Place from = Place::outside;
  Place to = Place::outside;
  Cut cut;
  Box computed;  ///< Holds the needed part of the output.
  Shape block;   ///< Of the output.
  Shape read;    ///< The input of a typical block.
  Order block_order;
  int lanes = 1;
  Index lane_bytes = 0;  ///< What each lane may take.
  Index bytes = 0;       ///< What a typical block takes.
  Index blocks = 0;      ///< In all sweeps.
  int sweeps = 1;
  double cost = 0;  ///< Roughly, in seconds.
  std::vector<Viewing> viewings;

  /// A strip is the part of the output whose blocks share states: whole along the swept roles. Without those, all.
  Tiling strips() const;
  std::vector<Sweep> sweeps_of(Steps steps, const Box& strip) const;
  /// The input that a block of a sweep hands to its steps.
  static Box wanted_by(Steps steps, const Sweep& sweep, const Box& block);
  /// One for each step that runs on a block of a sweep.
  std::vector<Slot> slots_of(Steps steps, const Sweep& sweep, const Box& block) const;
};

/// One job's share of the memory limit.
struct Budget {
  Index total = 0;   ///< As the user would give it.
  Index host = 0;    ///< Of the host's memory, for all jobs.
  Index blocks = 0;  ///< In the back end's memory: all lanes, and the arrays kept between passes.
  Index source_cache = 0;
  Index sink_cache = 0;
  Index staging = 0;  ///< A lane may hold twice this much host memory to load a block, and as much to store one.
  int lanes = 1;      ///< The most that are of use.
  int jobs = 1;       ///< That have such a share.
};

/// What a plan is made from.
struct Request {
  Operations operations;
  ArrayInfo stored;
  Order in_order;
  Order out_order;
  Box wanted;
  bool missing = false;   ///< Whether the input can hold missing values at all.
  bool resident = false;  ///< Input and output both sit in the back end's memory.
  Access source;
  Access sink;
  std::optional<Portions> portions;
  Backend backend = Backend::cpu;
  bool fusion = true;
  Budget budget;
  bool forks = false;  ///< Whether the last operation stands for the branches that take the blocks.
  /// Of a branch: what makes its `stored` array from the source.
  std::shared_ptr<const Request> trunk;

  /// Whether any operation can meet missing values: the input's, or those that an earlier one makes.
  bool meets_missing() const;
};

struct Plan {
  Request request;
  std::vector<Step> steps;
  std::vector<Boundary> boundaries;
  std::vector<Pass> passes;
  std::set<std::string> rules;  ///< The fusion rules that fired.

  Steps steps_of(const Pass& pass) const { return Steps(steps).subspan(pass.first, pass.last - pass.first); }
  bool forks(const Pass& pass) const { return request.forks && pass.last == steps.size(); }
  Footprint footprint(const Pass& pass, const Box& input) const;
};

/// Fuses the operations, chooses memory orders and adds transpositions. The plan has no passes yet.
/// See `fused` for `keep_cuts`.
Plan lower(const Request& request, bool keep_cuts = false);

/// The cheapest cut for a pass whose steps and places are set. If none fits, `cost` is infinite and `bytes` the least
/// that any cut took.
Pass cut_pass(const Plan& plan, const Pass& pass);
/// The cost of the pass as one block, whatever memory that takes.
double ideal_cost(const Plan& plan, const Pass& pass);

Plan make_plan(const Request& request);
/// Where the array at a boundary would be kept.
Place place_between(const Plan& plan, std::size_t boundary);
/// The cheapest passes from an array that is kept to the end. None if they do not fit.
std::vector<Pass> passes_from(const Plan& plan, std::size_t boundary);
/// Throws RunError now for what would otherwise fail in a late pass.
void check_scratch_room(const Plan& plan, const std::string& folder);
/// The lines of `describe` that follow its first.
std::string describe_passes(const Plan& plan);

/// Decoding, the chain's operations and encoding; the caller adds what it knows of the ends and the memory.
Request request_for(const Chain& chain, const Signal& stored, const Decoding& decoding, const Encoding& encoding);

}  // namespace framepipe
