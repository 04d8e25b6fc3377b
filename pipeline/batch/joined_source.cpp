#include "pipeline/batch/joined_source.hpp"

#include <algorithm>

#include "pipeline/batch/dense_pieces.hpp"

namespace framepipe {
namespace {

void require_unchanged(const Part& part) {
  if (stamp_of(part.path) == part.stamp) return;
  throw RunError(part.path + " changed while it was being read; wait until it is complete, then use --resume");
}

}  // namespace

JoinedSource::JoinedSource(const Segment& segment) : segment_(segment) {
  const auto compressed = [](const Part& part) { return part.access.compressed; };
  const auto found = std::find_if(segment.parts.begin(), segment.parts.end(), compressed);
  const Part& typical = segment.parts[segment.parts.size() / 2];
  access_ = found != segment.parts.end() ? found->access : Access{{1, 1, typical.samples.size()}};
  // Open files share the cache of decoded chunks, so those that need one are few.
  most_open_ = std::min<std::size_t>(access_.compressed ? 3 : 64, segment.parts.size());
}

std::shared_ptr<Recording> JoinedSource::open(Index place) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::find_if(open_.begin(), open_.end(), [&](const auto& entry) { return entry.first == place; });
  if (found != open_.end()) {
    std::rotate(found, found + 1, open_.end());
    return open_.back().second;
  }
  const Part& part = segment_.parts[static_cast<std::size_t>(place)];
  std::shared_ptr<Recording> recording = open_recording(part.path, part.resolved.options);
  require_unchanged(part);
  recording->set_cache(cache_bytes_ / static_cast<Index>(most_open_));
  if (open_.size() == most_open_) open_.pop_front();
  open_.emplace_back(place, recording);
  return recording;
}

void JoinedSource::read(const View& into) {
  const Range places = segment_.parts_holding(into.box.sample);
  for (Index place = places.begin; place < places.end; ++place) {
    const Part& part = segment_.parts[static_cast<std::size_t>(place)];
    Box share = into.box;
    share.sample = intersect(share.sample, part.samples);
    try {
      const std::shared_ptr<Recording> recording = open(place);
      transfer_densely(into.slice(share), Role::sample, part.samples.begin, Transfer::read, part.access.compressed,
                       [&](const View& piece) { recording->read(piece); });
      // Outputs appear before the last read, so this cannot wait for `finish`.
      require_unchanged(part);
    } catch (const RunError&) {
      failed_part_ = place;
      throw;
    }
  }
}

void JoinedSource::finish() {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : open_) entry.second->finish();
}

std::optional<Index> JoinedSource::failed_part() const {
  const Index place = failed_part_;
  return place < 0 ? std::nullopt : std::optional(place);
}

}  // namespace framepipe
