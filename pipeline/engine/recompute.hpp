// Makes a box of any step's input outside the plan's own blocks. Only gaps that reach beyond a block ask for that.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "pipeline/engine/holder.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/engine/run.hpp"

namespace framepipe {

/// Serves one pass, from any thread. It takes the cheapest way that gives the values of the uncut array: from the
/// block at hand, from the pass's input, or by a plan of its own from the job's input.
class Recomputer {
 public:
  Recomputer(const Plan& plan, const Pass& pass, const Holder& from, const Shared& shared, const Ends& ends,
             const EngineOptions& options)
      : plan_(plan),
        pass_(pass),
        steps_(plan.steps_of(pass)),
        from_(from),
        shared_(shared),
        ends_(ends),
        options_(options) {}

  /// The result is in the context's scratch.
  Block input(Context& context, const Site& site, const Box& box);
  /// Cuts `box` across its lines, so that `input` takes little memory for each piece.
  Tiling pieces(const Site& site, const Box& box, Role along) const;

  Index block_length(const Site& site, Role along) const;
  bool interleaves_vectors() const;

 private:
  /// The steps from `first` up to a site, and the input that they start from.
  struct Route {
    std::size_t first;
    std::vector<Slot> slots;
    Box input;
    const Block* origin;  ///< Null for the pass's input.
  };
  struct Window {
    Box box;
    std::unique_ptr<Spill> values;
  };

  std::optional<Route> route_to(const Site& site, const Box& box) const;
  bool has_states_for(const Route& route) const;
  Block follow(Context& context, const Route& route, const Site& site) const;
  Block load(Context& context, Source& source, const Boundary& boundary, const Box& box) const;
  std::byte* states_of(Context& context, std::size_t step, const Box& box) const;
  Source& window_with(std::size_t step, const Box& box);
  std::unique_ptr<Spill> computed_apart(std::size_t boundary, const Box& box) const;

  const Plan& plan_;
  const Pass& pass_;
  Steps steps_;
  const Holder& from_;
  const Shared& shared_;
  const Ends& ends_;
  EngineOptions options_;
  std::mutex mutex_;
  std::map<std::size_t, std::deque<Window>> windows_;
};

}  // namespace framepipe
