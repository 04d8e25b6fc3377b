#include "pipeline/batch/tail.hpp"

#include <algorithm>
#include <chrono>

#include "io/spill.hpp"
#include "kernels/reshape/reshape.hpp"
#include "pipeline/batch/dense_pieces.hpp"
#include "pipeline/batch/holes.hpp"
#include "pipeline/batch/junction.hpp"
#include "pipeline/batch/series_run.hpp"

namespace framepipe {
namespace {

/// Moves the blocks of one run after another to their place in the whole result.
class PlacingSink final : public Sink {
 public:
  explicit PlacingSink(Sink& sink) : sink_(sink) {}

  void move_by(Role role, Index shift) {
    role_ = role;
    shift_ = shift;
  }
  void begin(const Shape& block, Index cache_bytes) override {
    if (!std::exchange(begun_, true)) sink_.begin(block, cache_bytes);
  }
  void write(const View& from) override {
    View moved = from;
    moved.box[role_] = {from.box[role_].begin + shift_, from.box[role_].end + shift_};
    sink_.write(moved);
  }
  void commit(const std::vector<SideArray>& side_arrays) override { sink_.commit(side_arrays); }

 private:
  Sink& sink_;
  Role role_ = Role::sample;
  Index shift_ = 0;
  bool begun_ = false;
};

Range place_of(const Share& share) { return {share.at, share.at + share.points.size()}; }

/// Those of a share's points that lie at `places` in the output.
Range points_at(const Share& share, Range places) {
  const Index shift = share.points.begin - share.at;
  return intersect(share.points, {places.begin + shift, places.end + shift});
}

/// The places in a tail's input that it reads, rising. Frames that are cut around events may lie far apart.
std::vector<Range> places_read(const Chain& tail, Role role) {
  const ChainStep& first = tail.steps().front();
  if (!first.has(&Traits::cuts_into_frames)) return {dependency(tail, whole(tail.signal().shape()))[role]};
  const Operation& cutter = *first.operations.front();
  const Box all = whole(cutter.output().shape);
  std::vector<Range> read;
  for (Index frame = 0; frame < all.frame.end; ++frame) {
    read.push_back(cutter.input_box(with_range(all, Role::frame, {frame, frame + 1}))[role]);
  }
  std::ranges::sort(read, {}, &Range::begin);
  // A run of the engine costs as much as reading this many values.
  const Index near = (Index{1} << 19) / cutter.input().shape.vector;
  std::vector<Range> merged;
  for (const Range next : read) {
    if (merged.empty() || next.begin > merged.back().end + near) merged.push_back(next);
    merged.back() = hull(merged.back(), next);
  }
  return merged;
}

/// The shares of an output, cut down to what its tail reads.
std::vector<Share> shares_read(const std::vector<Share>& shares, const Chain& tail) {
  std::vector<Share> read;
  for (const Range places : places_read(tail, shares.front().plan->role())) {
    auto share =
        std::ranges::partition_point(shares, [&](const Share& each) { return place_of(each).end <= places.begin; });
    for (; share != shares.end() && share->at < places.end; ++share) {
      const Range points = points_at(*share, places);
      if (!points.empty())
        read.push_back({share->plan, share->pieces, points, share->at + points.begin - share->points.begin});
    }
  }
  return read;
}

/// Whether a run for each share would read the same samples many times, as after `detrend`.
bool reach_far(const std::vector<Share>& shares) {
  constexpr Index most_readings = 3;
  Index read = 0;
  std::map<const StretchPlan*, Range> spans;
  for (const Share& share : shares) {
    const Range needed = intersect(share.plan->needed_samples(share.points), share.plan->stretch().samples());
    read += needed.size();
    Range& span = spans.emplace(share.plan, needed).first->second;
    span = hull(span, needed);
  }
  for (const auto& [plan, span] : spans) read -= most_readings * span.size();
  return read > 0;
}

std::vector<Share> one_per_stretch(const std::vector<Share>& shares) {
  std::vector<Share> spans;
  for (const Share& share : shares) {
    if (spans.empty() || spans.back().plan != share.plan) spans.push_back(share);
    spans.back().points.end = share.points.end;
  }
  return spans;
}

const std::string& name_of(const SeriesReading& from, const Share& share) {
  return from.series.part(share.plan->stretch().piece(share.pieces.begin).part).path;
}

/// A tail's input: shares that lie in a scratch file, and missing values around them.
class SpilledShares final : public Source {
 public:
  struct Run {
    Range places;
    Index stored = 0;  ///< The place of its first point in the file.
  };

  SpilledShares(const Signal& signal, Role role, Source& file, std::vector<Run> runs)
      : signal_(signal), role_(role), file_(file), runs_(std::move(runs)) {}

  const Signal& signal() const override { return signal_; }
  const Decoding& decoding() const override { return file_.decoding(); }
  Access access() const override { return {}; }

  void read(const View& into) override {
    Range left = into.box[role_];
    const auto take = [&](Index end) {
      const View taken = into.slice(with_range(into.box, role_, {left.begin, std::min(end, left.end)}));
      left.begin = taken.box[role_].end;
      return taken;
    };
    auto run = std::ranges::partition_point(runs_, [&](const Run& each) { return each.places.end <= left.begin; });
    for (; run != runs_.end() && run->places.begin < left.end; ++run) {
      if (left.begin < run->places.begin) mark_missing(take(run->places.begin));
      transfer_densely(take(run->places.end), role_, run->places.begin - run->stored, Transfer::read, false,
                       [&](const View& dense) { file_.read(dense); });
    }
    if (!left.empty()) mark_missing(take(left.end));
  }

 private:
  const Signal& signal_;
  Role role_;
  Source& file_;
  std::vector<Run> runs_;
};

}  // namespace

void compute_shares(const SeriesReading& from, const std::vector<Share>& shares, double input_bytes,
                    const WantedPart& to, Tables* tables) {
  Journal& journal = from.executor.journal();
  PlacingSink sink(to.sink);
  for (const Share& share : shares) {
    const StretchPlan& stretch = *share.plan;
    const Role role = stretch.role();
    const Range points = points_at(share, to.wanted[role]);
    if (points.empty()) continue;
    const std::string& name = name_of(from, share);
    Errand errand(from, stretch, points, name);
    const Line& line = errand.line;
    const Box box = with_range(to.wanted, role, stretch.box_of(points, line)[role]);
    const Computation job{line.recipe.chain, errand.source, to.encoding, to.access, to.scratch_folder, box};
    const double bytes = input_bytes * static_cast<double>(points.size()) / static_cast<double>(to.wanted[role].size());
    sink.move_by(role, share.at - share.points.begin + line.first_point);
    warn_if_short(journal, from.series, stretch);
    if (stretch.shortfall().empty()) journal.note(name, stretch.chain().notes());
    errand.work.emplace(Work{name, bytes, job, [&] { return stretch.exact_chain(line); }});
    errand.sink = &sink;
    errand.done = [&](std::vector<SideArray> own) {
      if (tables != nullptr) tables->add(stretch, std::move(own));
    };
    // The other outputs read a stretch once, so only the larger part of it should go with them.
    const bool joins = from.junction != nullptr && 2 * errand.needed.size() > stretch.stretch().samples().size();
    joins ? from.junction->run(errand) : errand.run();
  }
}

/// Some points of the stretches' results, one after the other in a scratch file.
class Tails::Gathered final : private Sink {
 public:
  /// The shares rise, and none is empty.
  Gathered(const SeriesReading& from, std::vector<Share> shares, double input_bytes, const std::string& scratch)
      : shares_(stored_in_a_row(std::move(shares))), file_(scratch, description()) {
    const Signal& stored = file_.signal();
    compute_shares(from, shares_, input_bytes, {whole(stored.shape()), *this, {stored.type.scalar}, {}, scratch},
                   nullptr);
    for (std::size_t i = shares_.size(); i-- > 0;) firsts_[shares_[i].plan] = i;
  }

  /// `shares` lie within the gathered ones.
  SpilledShares as_input(const Signal& signal, const std::vector<Share>& shares) {
    std::vector<SpilledShares::Run> runs;
    for (const Share& share : shares) {
      const auto stored = std::partition_point(
          shares_.begin() + static_cast<Index>(firsts_.at(share.plan)), shares_.end(),
          [&](const Share& each) { return each.plan == share.plan && each.points.end <= share.points.begin; });
      runs.push_back({place_of(share), stored->at + share.points.begin - stored->points.begin});
    }
    return {signal, shares_.front().plan->role(), file_, std::move(runs)};
  }

 private:
  // The runs' blocks differ, so the file has no tiles.
  void write(const View& from) override { file_.write(from); }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

  static std::vector<Share> stored_in_a_row(std::vector<Share> shares) {
    Index next = 0;
    for (Share& share : shares) share.at = std::exchange(next, next + share.points.size());
    return shares;
  }

  Signal description() const {
    const StretchPlan& first = *shares_.front().plan;
    Signal signal = first.result();
    signal.resize(first.role(), place_of(shares_.back()).end);
    return signal;
  }

  std::vector<Share> shares_;
  Spill file_;
  std::map<const StretchPlan*, std::size_t> firsts_;
};

Tails::Tails(const SeriesReading& from, const std::vector<Index>& outputs) : from_(from) {
  for (const Index output : outputs) {
    input_bytes_ += from.plan.cutout(output).input_bytes;
    std::ranges::copy_if(from.plan.shares(output), std::back_inserter(shares_),
                         [](const Share& share) { return !share.points.empty(); });
  }
  shares_head_ = reach_far(shares_);
}

Tails::~Tails() = default;

Line Tails::tail_of(Index output) const {
  Line tail = from_.plan.tail(output);
  from_.executor.journal().note(name_of(from_, from_.plan.shares(output).front()), tail.recipe.chain.notes());
  return tail;
}

const StretchPlan* Tails::sole_stretch(Index output) const {
  const Cutout& cutout = from_.plan.cutout(output);
  return cutout.shares.size() == 1 && cutout.holes().empty() && !shares_head_ ? cutout.shares.front().plan : nullptr;
}

std::vector<SideArray> Tails::compute(Index output, const WantedPart& to) {
  std::vector<SideArray> tables;
  if (sole_stretch(output) != nullptr) {
    const std::unique_ptr<Errand> own = errand(output, to);
    own->done = [&](std::vector<SideArray> made) { tables = std::move(made); };
    own->run();
    return tables;
  }
  const auto started = std::chrono::steady_clock::now();
  std::optional<RunRecord> run = through_scratch(output, tail_of(output), to);
  if (!run) return {};
  tables = std::move(run->result.side_arrays);
  run->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  from_.executor.journal().record(std::move(*run));
  return tables;
}

std::unique_ptr<Errand> Tails::errand(Index output, const WantedPart& to) {
  const Cutout& cutout = from_.plan.cutout(output);
  const Share& share = cutout.shares.front();
  const StretchPlan& stretch = *share.plan;
  auto own = std::make_unique<Errand>(from_, stretch, share.points, name_of(from_, share));
  const Line& line = own->line;
  const auto joined = [&share, &line](Chain head, const Chain& rest) {
    const Index first = share.points.begin - line.first_point;
    head.add(select_evenly(head.array(), share.plan->role(), first, 1, share.points.size(), true));
    head.end_step("select");
    head.append(rest);
    return head;
  };
  const auto exact = [this, &stretch, &line, joined, output] {
    return joined(stretch.exact_chain(line), from_.plan.tail(output, Scalar::f64).recipe.chain);
  };
  own->chain = joined(line.recipe.chain, tail_of(output).recipe.chain);
  const Computation job{*own->chain, own->source, to.encoding, to.access, to.scratch_folder, to.wanted};
  own->work.emplace(Work{name_of(from_, share), cutout.input_bytes, job, exact});
  own->sink = &to.sink;
  warn_if_short(from_.executor.journal(), from_.series, stretch);
  return own;
}

std::optional<RunRecord> Tails::through_scratch(Index output, const Line& tail, const WantedPart& to) {
  const Cutout& cutout = from_.plan.cutout(output);
  if (shares_head_ && !for_all_) {
    for_all_ = std::make_unique<Gathered>(from_, one_per_stretch(shares_), input_bytes_, to.scratch_folder);
  }
  const std::vector<Share> read = shares_read(cutout.shares, tail.recipe.chain);
  std::optional<Gathered> own;
  if (!for_all_) {
    // The file needs a point, even if the tail reads only gaps.
    Share any = *std::ranges::find_if(cutout.shares, [](const Share& share) { return !share.points.empty(); });
    any.points.end = any.points.begin + 1;
    own.emplace(from_,
                read.empty()      ? std::vector{any}
                : reach_far(read) ? one_per_stretch(read)
                                  : read,
                cutout.input_bytes, to.scratch_folder);
  }
  SpilledShares source = (own ? *own : *for_all_).as_input(tail.signal, read);
  const Computation job{tail.recipe.chain, source, to.encoding, to.access, to.scratch_folder, to.wanted};
  const auto exact = [&] { return from_.plan.tail(output, Scalar::f64).recipe.chain; };
  return from_.executor.execute({name_of(from_, cutout.shares.front()), 0, job, exact}, to.sink, [] {});
}

}  // namespace framepipe
