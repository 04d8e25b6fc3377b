// Detection at a constant false-alarm rate.
#pragma once

#include <optional>

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Cells on each side of the one under test, along one role.
struct CfarReach {
  Index guard = 0;
  Index train = 0;
  bool wraps = false;
};

struct CfarRule {
  double pfa = 0;
  double looks = 1;
  std::optional<double> rank;  ///< The quantile of the training cells that takes the place of their mean.
};

/// The training cells of one that is far from the edges of such a frame.
double training_cells(const Shape& shape, CfarReach vectors, CfarReach samples);

/// x over the threshold that the training cells around it give. Real only.
std::shared_ptr<const Operation> cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples,
                                      const CfarRule& rule);

}  // namespace framepipe
