#include "pipeline/engine/lane.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace framepipe {
namespace {

/// Cuts a box into pieces of at most `values`. Pieces of a compressed source are made of whole chunks, if they fit.
Tiling pieces_of(const Box& box, const Order& order, Index values, const Access& access) {
  if (!access.compressed || count(access.chunk) > values) return {box, run_shape(shape_of(box), order, values), order};
  Box aligned = box;
  Shape chunks;
  for (const Role role : all_roles) {
    aligned[role].begin -= box[role].begin % access.chunk[role];
    chunks[role] = ceil_div(aligned[role].size(), access.chunk[role]);
  }
  Shape piece = run_shape(chunks, order, values / count(access.chunk));
  for (const Role role : all_roles) piece[role] *= access.chunk[role];
  return {aligned, piece, order};
}

}  // namespace

Lane::Lane(const EngineOptions& options)
    : gpu_(options.backend == Backend::cuda ? open_gpu(options.device) : nullptr), cpu_(make_cpu_context()) {}

std::span<const std::unique_ptr<Context>> Lane::workers(Index count, Index bytes_each, Index most_bytes) {
  const auto wanted = static_cast<std::size_t>(count);
  while (workers_.size() < wanted) workers_.push_back(make_cpu_context());
  const Index share = std::max(most_bytes / static_cast<Index>(workers_.size()), bytes_each);
  if (share * static_cast<Index>(workers_.size()) > most_bytes) workers_.resize(wanted);
  for (std::size_t i = 0; i < workers_.size(); ++i) workers_[i]->reserve_scratch(i < wanted ? bytes_each : 0, share);
  return std::span(workers_).first(wanted);
}

void Lane::trim(Index bytes) {
  Index held = context().scratch_capacity();
  for (const auto& worker : workers_) held += worker->scratch_capacity();
  if (held <= bytes) return;
  workers_.clear();
  context().reserve_scratch(0, 0);
}

View Lane::staging(Index piece, Type type, const Box& box, const Order& order) {
  const auto slot = static_cast<std::size_t>(piece % 2);
  if (gpu_) gpu_->wait_for_mark(static_cast<int>(slot));
  if (const Index bytes = count(box) * type.bytes(); bytes > staging_bytes_.at(slot)) {
    staging_.at(slot).reset();
    staging_.at(slot) = gpu_ ? gpu_->allocate_pinned(bytes) : cpu_->allocate(bytes);
    staging_bytes_.at(slot) = bytes;
  }
  return dense_view(staging_.at(slot).get(), type, box, order);
}

void Lane::load(Source& source, const View& into, Index staging_bytes, FunctionRef<void(const View&)> inspect) {
  if (!gpu_) {
    source.read(into);
    inspect(into);
    return;
  }
  // Pinning costs more than a copy, so blocks go through two small pieces: one fills while the other is on the bus.
  const Tiling pieces = pieces_of(into.box, into.order, staging_bytes / into.type.bytes(), source.access());
  for (Index i = 0; i < pieces.size(); ++i) {
    check_interrupt();
    const View piece = staging(i, into.type, intersect(pieces[i], into.box), into.order);
    source.read(piece);
    inspect(piece);
    gpu_->copy(piece, into.slice(piece.box));
    gpu_->set_mark(static_cast<int>(i % 2));
  }
}

void Lane::store(const View& from, Sink& sink, Index staging_bytes) {
  if (!gpu_ && from.dense()) return sink.write(dense_view(from.data, from.type, from.box, from.order));
  const Tiling pieces = pieces_of(from.box, from.order, staging_bytes / from.type.bytes(), {});
  const auto fetch = [&](Index i) {
    const View piece = staging(i, from.type, pieces[i], from.order);
    if (!gpu_) {
      copy_values(from, piece);
      return piece;
    }
    gpu_->copy(from, piece);
    gpu_->set_mark(static_cast<int>(i % 2));
    return piece;
  };
  View next = fetch(0);
  for (Index i = 0; i < pieces.size(); ++i) {
    check_interrupt();
    const View piece = next;
    if (i + 1 < pieces.size()) next = fetch(i + 1);
    if (gpu_) gpu_->wait_for_mark(static_cast<int>(i % 2));
    sink.write(piece);
  }
}

Crew::~Crew() {
  if (lanes_.empty() || options_.backend != Backend::cuda) return;
  // Any thread may end a session, and handing back memory would start whichever GPU is current there.
  const CurrentGpuGuard callers_gpu;
  try {
    lane(0);
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): a lost GPU has nothing to take back.
  }
  lanes_.clear();
}

Lane& Crew::lane(int number) {
  while (static_cast<int>(lanes_.size()) <= number) lanes_.push_back(std::make_unique<Lane>(options_));
  Lane& lane = *lanes_[static_cast<std::size_t>(number)];
  if (lane.gpu() != nullptr) lane.gpu()->bind_thread();
  return lane;
}

void Crew::trim(int lanes, Index bytes_each) {
  for (int i = 0; i < static_cast<int>(lanes_.size()); ++i) lane(i).trim(i < lanes ? bytes_each : 0);
}

Index Crew::gpu_bytes_at_hand() {
  Index bytes = lane(0).gpu()->free_bytes();
  for (const auto& each : lanes_) bytes += each->context().scratch_capacity();
  return bytes;
}

void Crew::synchronize() {
  for (const auto& each : lanes_) each->context().synchronize();
}

std::shared_ptr<Crew> Crews::hire(const EngineOptions& options) {
  const std::lock_guard lock(mutex_);
  // The one that came back last has the warmest buffers.
  auto fit = std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& crew) {
    return crew->options().backend == options.backend && crew->options().device == options.device;
  });
  Crew* crew = fit != idle_.rend() ? fit->release() : std::make_unique<Crew>(options).release();
  std::erase(idle_, nullptr);
  return {crew, [this](Crew* returned) {
            const std::lock_guard return_lock(mutex_);
            idle_.emplace_back(returned);
          }};
}

void Crews::dismiss_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace framepipe
