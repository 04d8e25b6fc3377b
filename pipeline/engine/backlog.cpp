#include "pipeline/engine/backlog.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "kernels/missing/missing.hpp"

namespace framepipe {
namespace {

/// How much of a pipe the steps of a plan may want to see again.
struct Hindsight {
  bool any = false;
  bool all = false;  ///< Or else only from shortly before the first gap.
  bool only_along_sample = true;

  void add(const Plan& plan, const Pass& pass, std::size_t step, Role along) {
    const Steps steps = plan.steps_of(pass);
    const Boundary& in = plan.boundaries[pass.first + step];
    const bool partial = in.needed[along].size() < in.array.shape[along];
    const bool mixes =
        std::any_of(steps.begin(), steps.end(), [](const Step& other) { return other->traits().mixes_roles; });
    if (!partial && (pass.blocks == 1 || (pass.cut.halvings[along] == 0 && !mixes))) return;
    const auto needs_a_sweep = [&](const Step& earlier) {
      return pass.cut.has_state(*earlier.operation) && earlier->need(along) != Need::statistic;
    };
    const Steps earlier = steps.first(step);
    const bool reads_pipe = pass.from == Place::outside;
    // The pipe's cache must hold a point of every line.
    const Boundary& pipe = plan.boundaries.front();
    const Index row = dense_view(nullptr, pipe.array.type, whole(pipe.array.shape), pipe.order).stride[along];
    all |= std::any_of(earlier.begin(), earlier.end(), needs_a_sweep) ||
           (reads_pipe ? 4 * row * pipe.array.type.bytes() > plan.request.budget.source_cache : partial);
    any |= all || reads_pipe;
    only_along_sample &= along == Role::sample;
  }
};

}  // namespace

std::unique_ptr<Backlog> Backlog::for_plan(const Plan& plan, Source& pipe, const std::string& scratch_folder) {
  if (!plan.request.source.sequential || !plan.request.missing) return nullptr;
  Hindsight hindsight;
  for (const Pass& pass : plan.passes) {
    for (std::size_t i = pass.first; i < pass.last; ++i) {
      for (const auto& part : plan.steps[i].parts) {
        if (const auto& bridging = part->traits().bridging) hindsight.add(plan, pass, i - pass.first, bridging->along);
      }
    }
  }
  if (!hindsight.any) return nullptr;
  auto backlog =
      std::make_unique<Backlog>(pipe, scratch_folder, plan.request.budget.source_cache, hindsight.only_along_sample);
  if (hindsight.all) backlog->start_keeping();
  return backlog;
}

Backlog::Backlog(Source& pipe, std::string scratch_folder, Index cache_bytes, bool passes_empty_vectors)
    : pipe_(pipe),
      scratch_folder_(std::move(scratch_folder)),
      array_(dense_view(nullptr, signal().type, whole(signal().shape()), signal().order())),
      cached_values_(cache_bytes / array_.type.bytes()),
      piece_(run_shape(array_.shape(), array_.order, std::min<Index>(cached_values_ / 8, 1 << 20))),
      pieces_(array_.box, piece_, array_.order),
      passes_empty_vectors_(passes_empty_vectors) {}

void Backlog::read(const View& into) {
  const std::lock_guard lock(mutex_);
  const Tiling parts(into.box, run_shape(into.shape(), into.order, count(piece_)), into.order);
  for (Index i = 0; i < parts.size(); ++i) {
    take_in(offset_of(parts[i]));
    kept_ ? read_kept(into.slice(parts[i])) : pass_on(into.slice(parts[i]));
  }
}

void Backlog::read_aside(const View& into) {
  const std::lock_guard lock(mutex_);
  if (!kept_) start_keeping();
  read_kept(into);
}

void Backlog::finish() {
  const std::lock_guard lock(mutex_);
  if (kept_from_ == 0 && kept_) take_in(count(array_.box));  // For later passes.
  pipe_.finish();
}

Index Backlog::offset_of(const Box& box) const {
  Index offset = 0;
  for (const Role role : all_roles) offset += box[role].begin * array_.stride[role];
  return offset;
}

Index Backlog::piece_at(Index offset) const {
  Index number = 0;
  for (const Role role : array_.order) {
    const Index length = array_.size(role);
    number = number * ceil_div(length, piece_[role]) + offset / array_.stride[role] % length / piece_[role];
  }
  return number;
}

void Backlog::pass_on(const View& into) {
  pipe_.read(into);
  seen_ = std::max(seen_, offset_of(into.box) + count(into.box));
  const MissingValues found = find_missing(into, decoding(), array_.shape());
  const Range vectors = into.box.vector;
  const Range known = intersect(vectors, {0, seen_vectors_});
  const Index in_empty_vectors = passes_empty_vectors_ ? count(into.box) / vectors.size() * found.suspects.size() : 0;
  if (found.count != in_empty_vectors || found.suspects.within(known) != empty_vectors_.within(known)) start_keeping();
  empty_vectors_.add(found.suspects);
  seen_vectors_ = std::max(seen_vectors_, vectors.end);
}

/// Goes back as far as the pipe's cache, which the planner has made twice the overlap of blocks.
void Backlog::start_keeping() {
  kept_ = std::make_unique<Spill>(scratch_folder_, array_.type, array_.box, array_.order);
  const Index seen = seen_;
  seen_ = kept_from_ = seen <= cached_values_ ? 0 : offset_of(pieces_[piece_at(seen - cached_values_) + 1]);
  take_in(seen);
}

/// Reads whole pieces until `end` is seen.
void Backlog::take_in(Index end) {
  std::vector<std::byte> buffer;
  while (seen_ < end) {
    check_interrupt();
    const Box box = pieces_[piece_at(seen_)];
    buffer.resize(static_cast<std::size_t>(count(box) * array_.type.bytes()));
    const View piece = dense_view(buffer.data(), array_.type, box, array_.order);
    if (!kept_) {
      pass_on(piece);
      continue;
    }
    pipe_.read(piece);
    kept_->write(piece);
    seen_ = offset_of(box) + count(box);
  }
}

/// What went by before is given as NaN. A vector had either no values there, or nearer ones in what is kept.
void Backlog::read_kept(const View& into) {
  const Role fastest = fastest_role(array_.order, array_.shape());
  Shape row{1, 1, 1};
  row[fastest] = into.size(fastest);
  const Tiling rows(into.box, row, into.order);
  take_in(offset_of(rows[rows.size() - 1]) + row[fastest]);
  kept_->read(into);
  for (Index i = 0; i < rows.size() && offset_of(rows[i]) < kept_from_; ++i) {
    const Index lost = std::min(kept_from_ - offset_of(rows[i]), row[fastest]);
    std::memset(into.slice(rows[i]).data, 0xff, static_cast<std::size_t>(lost * into.type.bytes()));
  }
}

}  // namespace framepipe
