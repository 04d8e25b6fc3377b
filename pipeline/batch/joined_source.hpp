#pragma once

#include <deque>
#include <mutex>

#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {

/// The samples of one file of a series could not be read.
class PartFault : public RunError {
 public:
  PartFault(const std::string& message, std::string path) : RunError(message), path_(std::move(path)) {}
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// The files of a series, of which only the few most recently read are open.
class OpenParts {
 public:
  /// A stream, which can only be read in order, is copied to a file in `scratch` first.
  OpenParts(const Series& series, std::string scratch);

  void set_cache(Index bytes) { cache_bytes_ = bytes; }
  /// Reads from a piece, into a view in the coordinates of the line whose sample 0 is the stretch's `first_sample`.
  void read(const Piece& piece, Index first_sample, const View& into);

 private:
  std::shared_ptr<Source> open(Index place);

  const Series& series_;
  std::string scratch_;
  std::size_t most_open_;
  Index openings_ = 0;
  Index cache_bytes_ = 0;
  std::mutex mutex_;
  std::deque<std::pair<Index, std::shared_ptr<Source>>> open_;  ///< The most recently used is last.
};

/// A line as one array. Its samples that no file holds are missing.
class JoinedSource : public Source {
 public:
  /// `needed` are the samples of the stretch that will be read.
  JoinedSource(OpenParts& parts, const Series& series, const StretchPlan& plan, const Line& line, Range needed);

  const Signal& signal() const override { return widened_ ? *widened_ : signal_; }
  const Decoding& decoding() const override { return decoding_; }
  Access access() const override { return access_; }
  void set_cache(Index bytes) override { parts_.set_cache(bytes); }
  void read(const View& into) override;

 private:
  OpenParts& parts_;
  const Stretch& stretch_;
  Index first_sample_;
  Range present_;  ///< In the line's coordinates.
  const Signal& signal_;
  std::optional<Signal> widened_;  ///< To a type that has missing values.
  const Decoding& decoding_;
  Access access_;
};

}  // namespace framepipe
