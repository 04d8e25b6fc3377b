// A recording in a caller's memory.
#pragma once

#include "io/claims/series.hpp"
#include "pipeline/library/subject.hpp"

namespace framepipe {

struct ArrayData {
  ArrayView view;
  /// For values that cannot be lent: fills a part of the array on the host, one call at a time. Of `view`, only the
  /// shape and the type then count.
  std::function<void(const Slab& into)> read = {};
  Dims chunk = {};        ///< What `read` must decode or compute whole, if anything.
  std::string file = {};  ///< That the values lie in, if any.
};

/// What a container says about its array. It is weighed like a file's claims, and the config overrides it.
struct ArrayLabels {
  PerRole<claims::Series> coordinates;  ///< For the roles that `input.axes` gives.
  std::string unit;
  std::vector<double> scale;
  std::vector<double> offset;
};

std::shared_ptr<const Subject> plan_on_array(std::shared_ptr<const Config> config, const ArrayData& data,
                                             const ArrayLabels& labels);

/// A subject from `plan_on_array`, with other values. Throws UsageError if their shape or type differs.
std::shared_ptr<const Subject> moved_to(const Subject& subject, ArrayData data);

}  // namespace framepipe
