// Lets the search for the ends of gaps go back and ahead in a pipe.
#pragma once

#include <mutex>

#include "io/spill.hpp"
#include "kernels/missing/suspects.hpp"
#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// Passes a pipe on while each vector has only values or none. From its first gap on, it keeps it in a scratch file.
class Backlog final : public Source {
 public:
  /// Null if no step of the plan can look beyond its blocks in a pipe.
  static std::unique_ptr<Backlog> for_plan(const Plan& plan, Source& pipe, const std::string& scratch_folder);

  Backlog(Source& pipe, std::string scratch_folder, Index cache_bytes, bool passes_empty_vectors);

  const Signal& signal() const override { return pipe_.signal(); }
  const Decoding& decoding() const override { return pipe_.decoding(); }
  Access access() const override { return pipe_.access(); }
  void read(const View& into) override;
  void read_aside(const View& into) override;
  void finish() override;

 private:
  Index offset_of(const Box& box) const;
  Index piece_at(Index offset) const;
  void pass_on(const View& into);
  void start_keeping();
  void take_in(Index end);
  void read_kept(const View& into);

  Source& pipe_;
  std::string scratch_folder_;
  View array_;  ///< Without data. Offsets count its values.
  Index cached_values_;
  Shape piece_;
  Tiling pieces_;
  bool passes_empty_vectors_;

  std::mutex mutex_;
  Index seen_ = 0;  ///< The offset up to which the pipe has been passed on, or kept.
  Index seen_vectors_ = 0;
  Suspects empty_vectors_;
  std::unique_ptr<Spill> kept_;
  Index kept_from_ = 0;
};

}  // namespace framepipe
