#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "pipeline/batch/timeline.hpp"

namespace framepipe {

/// The files of a segment as one array. Only the few most recently read are open.
class JoinedSource : public Source {
 public:
  explicit JoinedSource(const Segment& segment);

  const Signal& signal() const override { return segment_.signal; }
  const Decoding& decoding() const override { return segment_.parts.front().decoding; }
  Access access() const override { return access_; }
  void set_cache(Index bytes) override { cache_bytes_ = bytes; }
  void read(const View& into) override;
  void finish() override;

  /// The place in the segment of a file whose reading failed, if any did.
  std::optional<Index> failed_part() const;

 private:
  std::shared_ptr<Recording> open(Index place);

  const Segment& segment_;
  Access access_;
  std::size_t most_open_;
  Index cache_bytes_ = 0;
  std::atomic<Index> failed_part_{-1};
  std::mutex mutex_;
  std::deque<std::pair<Index, std::shared_ptr<Recording>>> open_;  ///< The most recently used is last.
};

}  // namespace framepipe
