// Refuses, before any work, a result that a format cannot hold.
#pragma once

#include <initializer_list>

#include "io/output.hpp"

namespace framepipe {

/// Its arguments must outlive it. Each check throws UsageError.
class FormatLimits {
 public:
  FormatLimits(const char* format, const OutputOptions& options, const Signal& signal)
      : format_(format), options_(options), signal_(signal) {}

  /// "PATH: FORMAT cannot hold WHAT. REMEDY, or write to an .h5 file."
  [[noreturn]] void refuse(const std::string& what, const std::string& remedy) const;
  [[noreturn]] void refuse_table(const std::string& name) const;

  void require_plain_layout() const;
  /// Also no tables and no compression.
  void require_only_samples() const;
  void require_numpy_type() const;
  void require_real() const;
  void require_type(std::initializer_list<Scalar> types) const;
  void require_unscaled() const;
  void require_one_frame() const;
  void require_no_gaps() const;

  /// In seconds, of a sample axis that is time running forwards.
  double time_step() const;
  /// Likewise for a format whose times are whole microseconds.
  double step_in_microsecond_stamps() const;

  /// Whether `stored` stands for `step` but for rounding, up to the last sample.
  bool is_same_step(double step, double stored) const;

  /// That of a sample in nanoseconds, counted from 1970 if the result has no start time.
  std::int64_t instant(Index sample) const;

 private:
  const char* format_;
  const OutputOptions& options_;
  const Signal& signal_;
};

}  // namespace framepipe
