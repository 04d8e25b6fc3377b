#include "pipeline/engine/pass_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <mutex>

#include "base/compute_error.hpp"
#include "base/parallel.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/missing/missing.hpp"
#include "kernels/runtime/refining.hpp"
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

}  // namespace

Observers::Observers(const Plan& plan, const Pass& pass)
    : steps_(plan.steps_of(pass)), limit_(std::max(plan.request.budget.host, free_table_bytes)) {
  for (const Step& step : steps_) observers_.push_back(step->make_observer());
  check();
}

void Observers::check() const {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Observer* table = observers_[i].get();
    if (table == nullptr || table->peak_bytes() <= limit_) continue;
    throw ComputeError(
        fmt::format("the table of {} needs at least {} of memory, but the limit is {}; raise {}, or ask for "
                    "fewer rows (a higher threshold, or longer lines)",
                    steps_[i]->name(), format_bytes(table->peak_bytes()), format_bytes(limit_), setting("memory")));
  }
}

void Observers::finish(std::vector<SideArray>& side_arrays) {
  for (const auto& observer : observers_) {
    if (observer) std::ranges::move(observer->finish(), std::back_inserter(side_arrays));
  }
}

bool takes_turns(const Plan& plan, const Pass& pass) {
  return std::ranges::any_of(plan.steps_of(pass), [&](const Step& step) {
    return step.observes || (pass.cut.has_state(*step.operation) && !pass.cut.gathers(*step.operation));
  });
}

PassRunner::PassRunner(const Plan& plan, const Pass& pass, Holder& from, Holder& to, const Observers& observers,
                       const Ends& ends, Tally& tally, const EngineOptions& options)
    : plan_(plan),
      pass_(pass),
      steps_(plan.steps_of(pass)),
      from_(from),
      to_(to),
      observers_(observers),
      tally_(tally),
      reading_(pass.from == Place::outside ? ends.reading : nullptr),
      outlet_(plan.forks(pass) ? ends.outlet : nullptr),
      recomputer_(plan, pass, from, shared_, ends, options),
      lookout_(recomputer_) {
  for (std::size_t i = 0; i < steps_.size(); ++i) shared_.observers.push_back(observers.of(i));
}

void PassRunner::run(Crew& crew, FunctionRef<void()> block_done) {
  if (outlet_ != nullptr) {
    outlet_->begin(tally_, [this](Context& context, const Box& box) {
      return recomputer_.input(context, {lookout_, tally_, steps_.size() - 1}, box);
    });
  }
  const Tiling strips = pass_.strips();
  for (Index strip = 0; strip < strips.size(); ++strip) {
    Context& context = crew.lane(0).context();
    open_strip(context, strips[strip]);
    for (const Sweep& sweep : pass_.sweeps_of(steps_, strips[strip])) {
      const bool gathers = sweep.steps < steps_.size();
      const int planned = gathers ? steps_[sweep.steps]->gatherer()->rounds() : 1;
      bool wants_more = false;
      for (int round = 0; round < planned || wants_more; ++round) {
        run_sweep(crew, sweep, round, [&] {
          if (round < planned) block_done();
        });
        wants_more = gathers && end_round(context, sweep, round);
      }
    }
  }
}

void PassRunner::open_strip(Context& context, const Box& strip) {
  const std::vector<Slot> whole_lines = trace(steps_, strip, {});
  strip_ = strip;
  states_.clear();
  shared_.states.assign(steps_.size(), nullptr);
  shared_.lines.clear();
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    shared_.lines.push_back(whole_lines[i].in);
    if (!pass_.cut.has_state(*steps_[i].operation)) continue;
    const Index bytes = state_count(*steps_[i].operation, whole_lines[i].in) * steps_[i]->traits().state_bytes;
    context.fill_bytes(shared_.states[i] = states_.emplace_back(context.allocate(bytes)).get(), 0, bytes);
    context.synchronize();
  }
  first_sweep_ = true;
}

bool PassRunner::end_round(Context& context, const Sweep& sweep, int round) {
  const Step& step = steps_[sweep.steps];
  const ScratchScope scope(context);
  const Box& lines = shared_.lines[sweep.steps];
  const View no_data = dense_view(nullptr, step->input().type, lines, step.in_order);
  const Call call{no_data, {}, from_.suspects().any(), shared_.states[sweep.steps], lines, round};
  step->gatherer()->end_round(context, call);
  const auto* refining = dynamic_cast<const Refining*>(step.operation.get());
  const bool wants_more = refining != nullptr && refining->wants_another_round(context, call);
  context.synchronize();
  return wants_more;
}

void PassRunner::take(const Sweep& sweep, const Box& box, Lane& lane, Block given) {
  const bool gathers = sweep.steps < steps_.size();
  BlockRunner runner(plan_, pass_, sweep.steps, lane, shared_, {lookout_, tally_, 0}, true);
  runner.prepare(pass_.slots_of(steps_, sweep, box), Pass::wanted_by(steps_, sweep, box),
                 gathers ? std::nullopt : to_.resident);
  from_.suspect(given.suspects);
  // The margins of shared blocks are those of a few probes, which an unsteady step may exceed.
  if (!encloses(given.view.box, runner.input_box())) given = from_.supply(lane.context(), runner.input_box());
  const Block block = runner.run(given);
  observers_.check();
  gathers ? runner.gather(block, box, 0) : store(block, lane);
  lane.context().synchronize();
}

void PassRunner::close_strip(Crew& crew, const Sweep& taken) {
  if (taken.steps == steps_.size()) return;
  end_round(crew.lane(0).context(), taken, 0);
  run_sweep(crew, {steps_.size(), strip_, shape_of(strip_)}, 0, [] {});
}

/// The planner measured a typical block, but one that straddles two frames of `split` needs far more.
std::optional<Role> PassRunner::role_to_halve(const Box& block) const {
  const auto bytes_for = [&](const Box& box) {
    const std::vector<Slot> slots = pass_.slots_of(steps_, {steps_.size()}, box);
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

void PassRunner::run_sweep(Crew& crew, const Sweep& sweep, int round, FunctionRef<void()> block_done) {
  const Tiling blocks(sweep.box, sweep.block, pass_.block_order);
  const bool last = sweep.steps == steps_.size();
  const bool forks = last && outlet_ != nullptr;
  const bool uneven = !pass_.cut.sweeps() && blocks.size() > 1 && !(forks && outlet_->takes_turns()) &&
                      std::ranges::any_of(steps_, [](const Step& step) { return step->traits().mixes_roles; });
  BlockQueue queue(blocks, pass_.cut.backward && last,
                   [&](const Box& block) { return uneven ? role_to_halve(block) : std::nullopt; });
  const int lanes = static_cast<int>(std::min<Index>(pass_.lanes, blocks.size()));
  crew.lane((forks ? 2 * lanes : lanes) - 1);
  queue.run_lanes(lanes, [&](int number) {
    Lane& lane = crew.lane(number);
    BlockRunner runner(plan_, pass_, sweep.steps - (forks ? 1 : 0), lane, shared_, {lookout_, tally_, 0},
                       !plan_.request.resident);
    while (const auto ticket = queue.take()) {
      check_interrupt();
      const Turn turn{queue, *ticket, lane, runner};
      forks ? hand_on(sweep, turn, crew.lane(lanes + number)) : run_block(sweep, round, turn);
      block_done();
    }
  });
  first_sweep_ = false;
}

Block PassRunner::compute(const Sweep& sweep, int round, const Turn& turn, const View& space) {
  const bool gathers = sweep.steps < steps_.size();
  Block block{from_.resident.value_or(space), from_.suspects()};
  const bool reads_pipe = from_.source != nullptr && from_.source->access().sequential;
  turn.queue.in_turn(turn.ticket, Phase::read, reads_pipe, [&] {
    if (from_.source != nullptr && count(space.box) > 0)
      block.suspects = load(sweep, turn.ticket.box, turn.lane, space);
  });
  turn.queue.in_turn(turn.ticket, Phase::compute, gathers || takes_turns(plan_, pass_), [&] {
    block = turn.runner.run(block);
    observers_.check();
    if (gathers) turn.runner.gather(block, turn.ticket.box, round);
  });
  return block;
}

void PassRunner::run_block(const Sweep& sweep, int round, const Turn& turn) {
  const bool gathers = sweep.steps < steps_.size();
  std::vector<Slot> slots = pass_.slots_of(steps_, sweep, turn.ticket.box);
  for (Slot& slot : slots) slot.shown = round == 0 ? slot.shown : Box{};
  const View space = turn.runner.prepare(std::move(slots), Pass::wanted_by(steps_, sweep, turn.ticket.box),
                                         gathers ? std::nullopt : to_.resident);
  const Block block = compute(sweep, round, turn, space);
  if (!gathers) turn.queue.in_turn(turn.ticket, Phase::write, writes_pipe(), [&] { store(block, turn.lane); });
}

void PassRunner::hand_on(const Sweep& sweep, const Turn& turn, Lane& side) {
  const Box& box = turn.ticket.box;
  if (!takes_turns(plan_, pass_) && !outlet_->wants(box)) {
    return turn.queue.in_turn(turn.ticket, Phase::write, outlet_->takes_turns(), [] {});
  }
  std::vector<Slot> slots = pass_.slots_of(steps_, sweep, box);
  const Box wanted = slots.back().in;
  slots.pop_back();
  const Block block = compute(sweep, 0, turn, turn.runner.prepare(std::move(slots), wanted, std::nullopt));
  turn.lane.context().synchronize();
  turn.queue.in_turn(turn.ticket, Phase::write, outlet_->takes_turns(), [&] { outlet_->take(box, block, side, true); });
  outlet_->take(box, block, side, false);
}

Suspects PassRunner::load(const Sweep& sweep, const Box& block, Lane& lane, const View& space) {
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
Box PassRunner::first_read(const Sweep& sweep, const Box& block, Box input) const {
  for (const Role role : all_roles) {
    if (block[role].begin == (pass_.cut.swept[role] ? sweep.box : pass_.computed)[role].begin) continue;
    Box before = block;
    before[role] = {std::max<Index>(block[role].begin - 1, 0), block[role].begin};
    const Box wanted = Pass::wanted_by(steps_, sweep, before);
    const Box read = input_of(pass_.slots_of(steps_, sweep, before), wanted);
    input[role].begin = std::clamp(read[role].end, input[role].begin, input[role].end);
  }
  return input;
}

void PassRunner::store(const Block& block, Lane& lane) {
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

}  // namespace framepipe
