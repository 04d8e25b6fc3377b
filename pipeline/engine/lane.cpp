#include "pipeline/engine/lane.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace framepipe {
namespace {

/// What one thread reads at a time: small enough for its core's cache, large enough to be worth a call of the driver.
constexpr Index cached_piece_bytes = Index{2} << 20;
/// What all threads share, if it is not compressed.
constexpr Index plain_piece_bytes = Index{8} << 20;

/// Whether pieces of this shape can be read in any order, and take enough of each chunk to be worth the visit.
bool suits_small_pieces(const Access& access, Shape piece, Type type) {
  constexpr Index least_visit_bytes = 256 << 10;
  if (access.compressed || access.sequential) return false;
  for (const Role role : all_roles) piece[role] = std::min(piece[role], access.chunk[role]);
  return count(access.chunk) == 1 || count(piece) * type.bytes() >= least_visit_bytes;
}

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

Lane::Lane(const EngineOptions& options, Couriers& couriers)
    : gpu_(options.backend == Backend::cuda ? open_gpu(options.device) : nullptr),
      cpu_(make_cpu_context()),
      staging_(gpu_.get()),
      couriers_(couriers) {}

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

void Lane::load(Source& source, const View& into, Index staging_bytes, FunctionRef<void(const View&)> inspect) {
  const auto read = [&](const View& piece) {
    source.read(piece);
    inspect(piece);
  };
  const Access access = source.access();
  const Index small_bytes = gpu_ ? std::min(cached_piece_bytes, staging_bytes) : cached_piece_bytes;
  const Shape small = run_shape(into.shape(), into.order, small_bytes / into.type.bytes());
  const bool shared_out = small != into.shape() && suits_small_pieces(access, small, into.type);
  if (!gpu_ && !shared_out) return read(into);

  const Index large_bytes = access.compressed ? staging_bytes : std::min(plain_piece_bytes, staging_bytes);
  const Tiling pieces = shared_out ? Tiling(into.box, small, into.order)
                                   : pieces_of(into.box, into.order, large_bytes / into.type.bytes(), access);
  if (!gpu_) {
    return parallel_for(pieces.size(), [&](Index i) {
      read(dense_view(into.slice(pieces[i]).data, into.type, pieces[i], into.order));
    });
  }

  std::atomic<Index> next{0};
  const auto upload = [&](Staging& staging) {
    for (Index turn = 0, i = next++; i < pieces.size(); ++turn, i = next++) {
      check_interrupt();
      const View piece = staging.piece(turn, into.type, intersect(pieces[i], into.box), into.order);
      read(piece);
      staging.copy(turn, piece, into.slice(piece.box));
    }
  };
  if (!shared_out) return upload(staging_);
  context().synchronize();  // Other streams are about to write the block.
  parallel_for(std::min<Index>(thread_limit(), staging_bytes / small_bytes), [&](Index /*thread*/) {
    if (next < pieces.size()) couriers_.with_one(upload);
  });
}

void Lane::store(const View& from, Sink& sink, Index staging_bytes) {
  if (!gpu_ && from.dense()) return sink.write(dense_view(from.data, from.type, from.box, from.order));
  const Tiling pieces = pieces_of(from.box, from.order, staging_bytes / from.type.bytes(), {});
  const auto fetch = [&](Index i) {
    const View piece = staging_.piece(i, from.type, pieces[i], from.order);
    staging_.copy(i, from, piece);
    return piece;
  };
  View next = fetch(0);
  for (Index i = 0; i < pieces.size(); ++i) {
    check_interrupt();
    const View piece = next;
    if (i + 1 < pieces.size()) next = fetch(i + 1);
    staging_.wait(i);
    sink.write(piece);
  }
}

Crew::Crew(const EngineOptions& options, std::shared_ptr<Couriers> couriers)
    : options_{.backend = options.backend, .device = options.device},
      couriers_(couriers ? std::move(couriers) : std::make_shared<Couriers>(options.device)) {}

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
  while (static_cast<int>(lanes_.size()) <= number) lanes_.push_back(std::make_unique<Lane>(options_, *couriers_));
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
  std::shared_ptr<Couriers> couriers = couriers_[options.device].lock();
  if (!couriers) couriers_[options.device] = couriers = std::make_shared<Couriers>(options.device);
  Crew* crew = fit != idle_.rend() ? fit->release() : std::make_unique<Crew>(options, couriers).release();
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
