// A filter on each real frame's 2-D spectrum: a transform along one role, a filter along the other, and the way back.
#pragma once

#include "kernels/fft/transform.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe::fft {

class PlaneSteps {
 public:
  /// Lines along `outer` are padded to `size`. With `centred`, a constant is taken off each first.
  PlaneSteps(const ArrayInfo& array, Role outer, Index size, bool centred)
      : array_(array), outer_(outer), transform_(size, array.type), centred_(centred) {}
  virtual ~PlaneSteps() = default;

  const ArrayInfo& array() const { return array_; }
  Role outer() const { return outer_; }
  Role inner() const { return outer_ == Role::sample ? Role::vector : Role::sample; }
  bool centred() const { return centred_; }
  const Transform& transform() const { return transform_; }

  void forward(Context& context, const View& values, const View& bins) const;
  /// The views hold whole lines along `inner`, with frames as the slowest role. They may be the same.
  virtual void filter(Context& context, const View& from, const View& to) const = 0;
  void backward(Context& context, const View& bins, const View& values) const;

  virtual Index filter_scratch_bytes(Backend backend, const Shape& bins) const = 0;
  /// Whether the input is best read in the order that it has, rather than transposed to rows of samples.
  virtual bool reads_any_order(Backend backend) const = 0;
  virtual Order bins_order(Backend backend, const Order& input) const = 0;

 private:
  ArrayInfo array_;
  Role outer_;
  Transform transform_;
  bool centred_;
};

inline constexpr Order time_major{Role::frame, Role::sample, Role::vector};

/// Gaps are bridged along the samples, and then empty vectors from their neighbours.
std::shared_ptr<const Operation> plane_filter(const std::string& name, const std::shared_ptr<const PlaneSteps>& steps);

}  // namespace framepipe::fft
