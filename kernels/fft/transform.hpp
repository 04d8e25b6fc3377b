// A transform of one size and type, which runs jobs by the fastest means that the back end has for it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <typeindex>

#include "kernels/fft/jobs.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe::fft {

class Transform {
 public:
  /// `type` is that of the points: complex if the input or the output is.
  Transform(Index size, Type type) : size_(size), type_(type) {}

  Index size() const { return size_; }
  /// Real data of an even size goes through a complex transform of half that size.
  bool paired() const { return !type_.complex && size_ % 2 == 0 && size_ >= 4; }
  Index points() const { return paired() ? size_ / 2 : size_; }
  /// The bins that are not mirror images of others.
  Index bins() const { return type_.complex ? size_ : size_ / 2 + 1; }
  Index slot_bytes() const { return type_.as_complex().bytes(); }

  template <class T>
  void run(Context& context, const Job<T>& job) const;

  /// For a job of up to `rows` rows, with or without running sums.
  Index scratch_bytes(Backend backend, Index rows, bool sums = false) const;
  /// As `LineOperation::fewest_columns`.
  Index fewest_columns(Backend backend) const;
  /// Whether spectra and their inverses are as quick with either end in columns, whatever the other is in.
  bool transposes_freely(Backend backend) const;

  /// Tables and plans, made as `Plan(*this)` when first asked for.
  template <class Plan>
  const Plan& plan() const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const void>& entry = plans_[typeid(Plan)];
    if (!entry) entry = std::make_shared<const Plan>(*this);
    return *static_cast<const Plan*>(entry.get());
  }

 private:
  bool has_own_kernels(Index most_points) const;
  bool suits_lanes(Index rows) const;
  /// Returns false if the job is for cuFFT.
  bool run_with_own_gpu_kernels(Context& context, const Job<float>& job) const;

  Index size_;
  Type type_;
  mutable std::mutex mutex_;
  mutable std::map<std::type_index, std::shared_ptr<const void>> plans_;
};

}  // namespace framepipe::fft
