#include "pipeline/engine/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/compute_error.hpp"
#include "base/parallel.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/missing/missing.hpp"
#include "pipeline/engine/backlog.hpp"
#include "pipeline/engine/block_queue.hpp"
#include "pipeline/engine/lookout.hpp"
#include "pipeline/engine/turnstile.hpp"

namespace framepipe {
namespace {

using Phase = BlockQueue::Phase;

/// Tables are held beside the blocks, and may be this large under any limit.
constexpr Index free_table_bytes = 128 << 20;
/// Reading a block keeps all threads busy if it has this much for each.
constexpr Index busy_thread_bytes = 2 << 20;
/// All lanes under way share this much for the pieces that they store, so that those stay in cache.
constexpr Index stored_piece_bytes = 16 << 20;

class PassRunner {
 public:
  PassRunner(const Plan& plan, const Pass& pass, Crew& crew, Holder& from, Holder& to, const Ends& ends, Tally& tally,
             std::function<void()> block_done)
      : plan_(plan),
        pass_(pass),
        steps_(plan.steps_of(pass)),
        crew_(crew),
        from_(from),
        to_(to),
        tally_(tally),
        reading_(pass.from == Place::outside ? ends.reading : nullptr),
        block_done_(std::move(block_done)),
        recomputer_(plan, pass, from, shared_, ends, crew.options()),
        lookout_(recomputer_) {}

  std::vector<SideArray> run() {
    std::vector<std::unique_ptr<Observer>> observers;
    for (const Step& step : steps_) {
      observers.push_back(step->make_observer());
      shared_.observers.push_back(observers.back().get());
    }
    check_tables();
    const Tiling strips = pass_.strips();
    for (Index strip = 0; strip < strips.size(); ++strip) run_strip(strips[strip]);
    std::vector<SideArray> side_arrays;
    for (const auto& observer : observers) {
      for (SideArray& array : observer ? observer->finish() : std::vector<SideArray>{})
        side_arrays.push_back(std::move(array));
    }
    return side_arrays;
  }

 private:
  void run_strip(const Box& strip) {
    Context& context = crew_.lane(0).context();
    const std::vector<Slot> whole_lines = trace(steps_, strip, {});
    std::vector<Memory> states(steps_.size());
    shared_.states.assign(steps_.size(), nullptr);
    shared_.lines.clear();
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      shared_.lines.push_back(whole_lines[i].in);
      if (!pass_.cut.has_state(*steps_[i].operation)) continue;
      const Index bytes = state_count(*steps_[i].operation, whole_lines[i].in) * steps_[i]->traits().state_bytes;
      states[i] = context.allocate(bytes);
      context.fill_bytes(shared_.states[i] = states[i].get(), 0, bytes);
      context.synchronize();
    }
    first_sweep_ = true;
    for (const Sweep& sweep : pass_.sweeps_of(steps_, strip)) {
      if (sweep.steps == steps_.size()) return run_sweep(sweep, 0);
      const Step& step = steps_[sweep.steps];
      for (int round = 0; round < step->gatherer()->rounds(); ++round) {
        run_sweep(sweep, round);
        const ScratchScope scope(context);
        const View no_data = dense_view(nullptr, step->input().type, sweep.box, step.in_order);
        step->gatherer()->end_round(
            context, {no_data, {}, from_.suspects().any(), shared_.states[sweep.steps], sweep.box, round});
        context.synchronize();
      }
    }
  }

  /// The planner measured a typical block, but one that straddles two frames of `split` needs far more.
  std::optional<Role> role_to_halve(const Box& block) const {
    const auto bytes_for = [&](const Box& box) {
      const std::vector<Slot> slots = trace(steps_, box, pass_.cut);
      return plan_.footprint(pass_, input_of(slots, box)).of(steps_, slots);
    };
    if (bytes_for(block) <= pass_.bytes) return std::nullopt;
    std::optional<Role> best;
    Index least = INT64_MAX;
    for (const Role role : pass_.block_order) {
      if (block[role].size() == 1) continue;
      if (writes_pipe()) return role;
      Box first = block;
      Box second = block;
      second[role].begin = first[role].end = block[role].begin + block[role].size() / 2;
      if (const Index bytes = std::min(bytes_for(first), bytes_for(second)); bytes < least) {
        least = bytes;
        best = role;
      }
    }
    return best;
  }

  bool writes_pipe() const { return pass_.to == Place::outside && plan_.request.sink.sequential; }

  void check_tables() const {
    const Index limit = std::max(plan_.request.budget.host, free_table_bytes);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const Observer* table = shared_.observers[i];
      if (table == nullptr || table->peak_bytes() <= limit) continue;
      throw ComputeError(
          fmt::format("the table of {} needs at least {} of memory, but the limit is {}; raise {}, or ask for "
                      "fewer rows (a higher threshold, or longer lines)",
                      steps_[i]->name(), format_bytes(table->peak_bytes()), format_bytes(limit), setting("memory")));
    }
  }

  void run_sweep(const Sweep& sweep, int round) {
    const Tiling blocks(sweep.box, sweep.block, pass_.block_order);
    const bool uneven =
        !pass_.cut.sweeps() && blocks.size() > 1 &&
        std::any_of(steps_.begin(), steps_.end(), [](const Step& step) { return step->traits().mixes_roles; });
    BlockQueue queue(blocks, pass_.cut.backward && sweep.steps == steps_.size(),
                     [&](const Box& block) { return uneven ? role_to_halve(block) : std::nullopt; });
    const int lanes = static_cast<int>(std::min<Index>(pass_.lanes, blocks.size()));
    crew_.lane(lanes - 1);
    queue.run_lanes(lanes, [&](int number) {
      Lane& lane = crew_.lane(number);
      BlockRunner runner(plan_, pass_, sweep.steps, lane, shared_, {lookout_, tally_, 0}, !plan_.request.resident);
      while (const auto ticket = queue.take()) {
        check_interrupt();
        run_block(sweep, round, queue, *ticket, lane, runner);
        block_done_();
      }
    });
    first_sweep_ = false;
  }

  void run_block(const Sweep& sweep, int round, BlockQueue& queue, const BlockQueue::Ticket& ticket, Lane& lane,
                 BlockRunner& runner) {
    const bool gathers = sweep.steps < steps_.size();
    const View space =
        runner.prepare(Pass::wanted_by(steps_, sweep, ticket.box), gathers ? std::nullopt : to_.resident);
    Block block{from_.resident.value_or(space), from_.suspects()};
    const bool reads_pipe = from_.source != nullptr && from_.source->access().sequential;
    queue.in_turn(ticket, Phase::read, reads_pipe, [&] {
      if (from_.source != nullptr && count(space.box) > 0) block.suspects = load(sweep, ticket.box, lane, space);
    });

    const bool carries = std::any_of(steps_.begin(), steps_.end(), [&](const Step& step) {
      return step.observes || (pass_.cut.has_state(*step.operation) && !pass_.cut.gathers(*step.operation));
    });
    queue.in_turn(ticket, Phase::compute, gathers || carries, [&] {
      block = runner.run(block);
      check_tables();
      if (gathers) runner.gather(block, ticket.box, round);
    });
    if (gathers) return;

    queue.in_turn(ticket, Phase::write, writes_pipe(), [&] { store(block, lane); });
  }

  Index lanes_under_way() const { return Index{plan_.request.budget.jobs} * pass_.lanes; }

  Suspects load(const Sweep& sweep, const Box& block, Lane& lane, const View& space) {
    // Lanes that all read at once would all compute at once too, while the storage idles. Two hide each other's pauses.
    std::optional<Turnstile::Visit> turn;
    const Access& access = plan_.request.source;
    const bool large = count(space.box) * space.type.bytes() >= thread_limit() * busy_thread_bytes;
    if (reading_ != nullptr && large && !access.compressed && !access.sequential) {
      turn.emplace(*reading_, lanes_under_way() > 2 ? 2 : 1);
    }
    const ProfileRange range("read");
    const Stopwatch stopwatch;
    const bool scans = pass_.from == Place::outside && plan_.request.missing;
    Suspects suspects = scans ? Suspects{} : from_.suspects();
    std::mutex mutex;
    lane.load(*from_.source, space, plan_.request.budget.staging, [&](const View& stored) {
      if (!scans) return;
      const auto missing_in = [&](const Box& box) {
        return find_missing(stored.slice(box), from_.source->decoding(), plan_.request.stored.shape);
      };
      const MissingValues found = missing_in(stored.box);
      if (found.count == 0) return;
      {
        const std::lock_guard lock(mutex);
        suspects.add(found.suspects);
      }
      tally_.met_missing();
      if (mark_infinities(stored, found.suspects)) tally_.met_infinities();
      if (!first_sweep_) return;
      Box fresh = intersect(stored.box, first_read(sweep, block, space.box));
      const bool all_fresh = fresh == stored.box;
      fresh.vector = intersect(fresh.vector, found.suspects.span());
      tally_.add_missing(all_fresh ? found.count : missing_in(fresh).count);
    });
    if (scans) from_.suspect(suspects);
    tally_.add_time(pass_.from == Place::outside ? "read" : "scratch", stopwatch.seconds());
    return suspects;
  }

  /// The part of a block's input that its earlier neighbours did not read as their margin.
  Box first_read(const Sweep& sweep, const Box& block, Box input) const {
    for (const Role role : all_roles) {
      if (block[role].begin == (pass_.cut.swept[role] ? sweep.box : pass_.computed)[role].begin) continue;
      Box before = block;
      before[role] = {std::max<Index>(block[role].begin - 1, 0), block[role].begin};
      const Box wanted = Pass::wanted_by(steps_, sweep, before);
      const Box read = input_of(trace(steps_.first(sweep.steps), wanted, pass_.cut), wanted);
      input[role].begin = std::clamp(read[role].end, input[role].begin, input[role].end);
    }
    return input;
  }

  void store(const Block& block, Lane& lane) {
    if (tally_.losses().missing > 0) {
      throw ComputeError(
          "the result has missing values, which an integer output cannot hold; end the chain with fill, or "
          "choose a floating-point output.dtype");
    }
    const Boundary& boundary = plan_.boundaries[pass_.last];
    const Box box = intersect(block.view.box, boundary.needed);
    if (count(box) == 0) return;
    View view = block.view.slice(box);
    view.order = boundary.order;
    to_.suspect(block.suspects);
    if (to_.resident) {
      if (to_.resident->slice(box).data != view.data) copy_view(lane.context(), view, to_.resident->slice(box));
      if (!plan_.request.resident) lane.context().synchronize();
      return;
    }
    const ProfileRange range("write");
    const Stopwatch stopwatch;
    const Index piece_bytes = stored_piece_bytes / std::max<Index>(lanes_under_way(), 2);
    lane.store(view, *to_.sink, std::min(piece_bytes, plan_.request.budget.staging));
    tally_.add_time(pass_.to == Place::outside ? "write" : "scratch", stopwatch.seconds());
  }

  const Plan& plan_;
  const Pass& pass_;
  Steps steps_;
  Crew& crew_;
  Holder& from_;
  Holder& to_;
  Tally& tally_;
  Turnstile* reading_;
  std::function<void()> block_done_;
  Shared shared_;
  Recomputer recomputer_;
  Lookout lookout_;
  bool first_sweep_ = true;
};

std::unique_ptr<Holder> destination(const Plan& plan, std::size_t number, Crew& crew, const Ends& ends) {
  const Pass& pass = plan.passes[number];
  const Boundary& boundary = plan.boundaries[pass.last];
  auto holder = std::make_unique<Holder>();
  if (number + 1 == plan.passes.size()) {
    holder->sink = ends.sink;
    if (plan.request.resident) holder->resident = ends.output;
  } else if (pass.to == Place::memory) {
    holder->memory = crew.lane(0).context().allocate(boundary.bytes(boundary.needed));
    holder->resident = pitched_view(holder->memory.get(), boundary.array.type, boundary.needed, boundary.order);
  } else {
    holder->spill = std::make_unique<Spill>(ends.scratch_folder, boundary.array.type, boundary.needed, boundary.order);
    holder->spill->expect_reads(plan.passes[number + 1].read);
    holder->source = holder->spill.get();
    holder->sink = holder->spill.get();
  }
  if (holder->sink != nullptr) holder->sink->begin(pass.block, plan.request.budget.sink_cache);
  return holder;
}

}  // namespace

RunResult run_plan(const Plan& plan, Crew& crew, const Ends& given, const std::function<void(double)>& progress) {
  Ends ends = given;
  const auto backlog = ends.source != nullptr ? Backlog::for_plan(plan, *ends.source, ends.scratch_folder) : nullptr;
  if (backlog) ends.source = backlog.get();
  Tally tally;
  Losses& losses = tally.losses();
  losses.gauge = ends.gauge;
  std::vector<SideArray> side_arrays;
  double total_cost = 0;
  for (const Pass& pass : plan.passes) total_cost += pass.cost;
  std::atomic<double> done{0};

  auto from = std::make_unique<Holder>();
  if (plan.request.resident) {
    from->resident = ends.input;
    from->suspect(ends.findings.suspects);
    tally.add_missing(ends.findings.missing);
    if (ends.findings.missing > 0) tally.met_missing();
    if (ends.findings.infinite) tally.met_infinities();
  } else {
    from->source = ends.source;
  }
  for (std::size_t i = 0; i < plan.passes.size(); ++i) {
    const Pass& pass = plan.passes[i];
    crew.trim(pass.lanes, pass.lane_bytes);
    std::unique_ptr<Holder> to = destination(plan, i, crew, ends);
    const auto block_done = [&] {
      if (progress) progress(std::min(1.0, done += pass.cost / total_cost / static_cast<double>(pass.blocks)));
    };
    for (SideArray& array : PassRunner(plan, pass, crew, *from, *to, ends, tally, block_done).run()) {
      side_arrays.push_back(std::move(array));
    }
    // A later pass may have read on, to the end of a gap.
    const bool read_on = i + 1 == plan.passes.size() && from->suspects().any();
    if ((i == 0 || read_on) && ends.source != nullptr) ends.source->finish();
    from = std::move(to);
  }
  RunResult result = tally.result();
  result.side_arrays = std::move(side_arrays);
  result.clipped_values = losses.clipped;
  result.coarse = losses.rounded && !losses.large;
  return result;
}

}  // namespace framepipe
